"""Several outputs as one: their component along a direction that comes with the state.

With a one-hot direction it is q(s, a). With ∂ln π/∂outputs, its gradient is that of ln π(a|s). So
a method that learns one prediction serves for action values and for policies.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nexting.approximators.base import Approximator, Architecture
from nexting.approximators.renewal import Tester
from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.state import array


@dataclass(frozen=True)
class Projected(Architecture):
    """Its input is the network's state, which the caller advances, and then the direction."""

    network: Architecture
    outputs = 1

    def __post_init__(self) -> None:
        if not isinstance(self.network, Architecture):
            raise InputError(f"Expected a network, not {self.network!r:.60}.")

    @cached_property
    def inputs(self) -> int:  # type: ignore[override]
        network = self.network
        return (network.approximator().memory.size or network.inputs) + network.outputs

    @property
    def width(self) -> int:
        return self.network.width

    @property
    def precision(self) -> str:
        return getattr(self.network, "precision", "float64")

    def initial_weights(self) -> Floats:
        return self.network.initial_weights()

    def groups(self) -> tuple[Indices, Indices]:
        return self.network.groups()

    def approximator(self) -> Approximator:
        kind = Projection if self.precision == "float64" else Projection32
        return kind(self.network.approximator())


class AnyProjection(Approximator):
    network: Approximator
    # Set when the caller has just made the next forward pass itself, in `each` and that scratch.
    is_ahead: bool
    each: Floats = array("network outputs")

    def __init__(self, network: Approximator) -> None:
        self.network, self.each, self.outputs = network, np.zeros(network.outputs), 1
        self.scratch, self.gradients = network.scratch, network.gradients
        self.has_dropout, self.testers = network.has_dropout, network.testers
        self.memory = np.zeros(0)
        self.specialize()

    @inline
    def forward(self, w: Floats, state: Floats, scratch: Floats, outputs: Floats, t: int) -> None:
        each, size = self.each, state.size - self.each.size
        if not self.is_ahead:
            self.network.forward(w, state[:size], scratch, each, t)
        self.is_ahead, outputs[0] = False, 0.0
        for k in range(each.size):
            outputs[0] += state[size + k] * each[k]

    @inline
    def gradient(
        self, w: Floats, state: Floats, scratch: Floats, slopes: Floats, buffer: Floats
    ) -> Floats:
        size = state.size - self.each.size
        self.network.gradient(w, state[:size], scratch, state[size:], buffer)
        return buffer

    @inline
    def measure(self, layer: int, w: Floats, scratch: Floats, tester: Tester) -> None:
        self.network.measure(layer, w, scratch, tester)  # type: ignore[attr-defined]

    @inline
    def renew(self, layer: int, unit: int, rules: Any, t: int) -> None:
        self.network.renew(layer, unit, rules, t)  # type: ignore[attr-defined]

    def fields(self) -> dict[str, Floats]:
        return self.network.fields()


class Projection(AnyProjection):
    scratch: Floats = array(2, "scratch")
    gradients: Floats = array(2, "gradient")


class Projection32(AnyProjection):
    scratch: Floats = array(2, "scratch", dtype=np.float32)
    gradients: Floats = array(2, "gradient", dtype=np.float32)
