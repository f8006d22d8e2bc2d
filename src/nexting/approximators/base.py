"""The one interface of a function whose weights any rule can train."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.approximators.renewal import NoTesters, Testers
from nexting.compiler.generic import Generic
from nexting.compiler.jit import inline
from nexting.compiler.rows import Row
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.rules.settings import CheckedSettings
from nexting.state import array


class Architecture(CheckedSettings):
    """The settings of an approximator, as a frozen dataclass. They go where features go."""

    if TYPE_CHECKING:
        inputs: int
        outputs: int
        seed: int

    @property
    def width(self) -> int:
        """The number of weights, biases included."""
        raise NotImplementedError

    def initial_weights(self) -> Floats:
        raise NotImplementedError

    def groups(self) -> tuple[Indices, Indices]:
        """The number of each weight's unit, and of its layer."""
        raise NotImplementedError

    def approximator(self) -> "Approximator":
        raise NotImplementedError


class Approximator(Generic):
    """Kernels give it the weights w, which a rule's state holds, and call these `@inline` methods:

    advance(w, x, memory)
        The *state* that the input x leads to: x itself or, if recurrent, `memory` moved on.
    forward(w, state, scratch, outputs, t)
        Writes the outputs. It changes nothing else but `scratch`, so threads with their own can
        share it. Units drop out by the pattern of update t, unless t is `NO_DROPOUT`.
    gradient(w, state, scratch, slopes, buffer)
        After `forward`: ∂(slopes·outputs)/∂w, as a dense or sparse row. It may be `buffer`.
    measure(layer, w, scratch, tester)
        After `forward`: tells a layer's `Tester` about each unit. Needed only with `testers`.
    renew(layer, unit, rules, t)
        Makes a unit a new one, through `renewal.reset`. Needed only with `testers`.

    A subclass declares `scratch` and `gradients`, in its weights' precision. Each has a row for
    the state being left, and one for the state arrived at.
    """

    outputs: int
    has_dropout: bool
    is_recurrent: bool
    memory: Floats = array("memory")
    testers: NoTesters
    if TYPE_CHECKING:
        scratch = gradients = np.zeros(0)

    def __init__(
        self, outputs: int, scratch: int, width: int, memory: int = 0, testers: Iterable[Any] = ()
    ) -> None:
        dtype, layers = self.arrays["scratch"].dtype, list(testers)
        self.outputs, self.memory, self.is_recurrent = outputs, np.zeros(memory), memory > 0
        self.scratch, self.gradients = (padded(2, size, dtype=dtype) for size in (scratch, width))
        self.testers = Testers(layers) if layers else NoTesters()
        self.specialize()

    @inline
    def advance(self, w: Floats, x: Row, memory: Floats) -> Row:
        return x

    if TYPE_CHECKING:

        def forward(
            self, w: Floats, state: Row, scratch: Floats, outputs: Floats, t: int
        ) -> None: ...

        def gradient(
            self, w: Floats, state: Row, scratch: Floats, slopes: Floats, buffer: Floats
        ) -> Row: ...

    def new_scratch(self, rows: int) -> Floats:
        return padded(rows, self.scratch.shape[-1], dtype=self.scratch.dtype)

    def activations(self, scratch: Floats) -> list[Floats]:
        """Each hidden layer's outputs, given a row of scratch for each example."""
        return []

    def fields(self) -> dict[str, Floats]:
        """A view of each array that changes as it learns, by name."""
        views = {"memory": self.memory} if self.is_recurrent else {}
        for k, tester in enumerate(self.testers.layers):
            views |= {f"layer {k} {name}": view for name, view in tester.fields().items()}
        return views
