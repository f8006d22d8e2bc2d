"""A function with an output for each action, seen by its method as a single prediction.

The method gets a row whose value is slopes·outputs. For a linear function that row is the features
in each output's block of weights, times its slope: x(s, a) in Sutton and Barto (2018), 10.1.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.approximators.network import NO_DROPOUT
from nexting.compiler.generic import Generic
from nexting.compiler.jit import inline
from nexting.compiler.rows import Row
from nexting.compiler.simd import combine, copy, dot
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import aligned
from nexting.features.compiled import CompiledMap
from nexting.learners.method import LEARNED, Method
from nexting.state import array


class Heads(Generic):
    """A subclass has these `@inline` methods:

    observe(features)
        Takes on the state that a `CompiledMap`'s last features lead to.
    evaluate(is_actor)
        Sets `outputs` for that state.
    row()
        The method's row for that state and `slopes`, alone in a tuple.
    peek(features, out)
        Writes the outputs for other features, and changes nothing that learning reads.
    """

    method: Method
    outputs: Floats = array("outputs")
    slopes: Floats = array("outputs")

    def __init__(self, method: Method, outputs: int) -> None:
        self.method, self.outputs, self.slopes = method, np.zeros(outputs), np.ones(outputs)
        self.specialize()

    if TYPE_CHECKING:

        def observe(self, features: CompiledMap) -> None: ...

        def evaluate(self, is_actor: bool) -> None: ...

        def row(self) -> tuple[Row]: ...

        def peek(self, features: CompiledMap, out: Floats) -> None: ...

    @inline
    def end_episode(self) -> bool:
        return self.method.end_episode(self.row()[0])

    @inline
    def forget(self) -> None:
        """Clear the memory of past inputs, if there is one."""

    @inline
    def clear_others(self, chosen: int) -> None:
        """Clear the traces that this state's features have in every other output's block."""

    @inline
    def arrive(self, chosen: int, reward: float, discount: float) -> bool:
        """Tell the method that this state and action have arrived. False on divergence."""
        for k in range(self.slopes.size):
            self.slopes[k] = k == chosen
        return self.method.arrive(self.row()[0], reward, discount, 1.0) == LEARNED

    def fields(self) -> dict[str, Any]:
        """A view of each array that lasts from one step to the next."""
        return {"outputs": self.outputs}


class Blocks(Heads):
    """A linear function. It keeps the state's features, since an actor learns a step later."""

    block: int  # the number of weights for each output
    count: int
    indices: Indices = array("entries", dtype=np.int64)
    values: Floats = array("entries")

    def __init__(self, method: Method, outputs: int, entries: int) -> None:
        self.block = method.core.width // outputs
        self.indices, self.values = np.arange(entries), aligned(entries)
        super().__init__(method, outputs)

    @inline
    def clear_others(self, chosen: int) -> None:
        for k in range(self.outputs.size):
            for i in range(self.count if k != chosen else 0):
                if self.values[i]:
                    self.method.clear_trace(k * self.block + self.indices[i])

    def fields(self) -> dict[str, Any]:
        kept = {"indices": self.indices, "values": self.values}
        return super().fields() | {name: view[: self.count] for name, view in kept.items()}


class DenseBlocks(Blocks):
    spread: Floats = array("width")  # the row
    peeked: Floats = array("entries")

    def __init__(self, method: Method, outputs: int) -> None:
        self.count = block = method.core.width // outputs
        self.spread, self.peeked = aligned(method.core.width), aligned(block)
        super().__init__(method, outputs, block)

    @inline
    def observe(self, features: CompiledMap) -> None:
        features.write_dense(self.values)

    @inline
    def evaluate(self, is_actor: bool) -> None:
        self.forward(self.values, self.outputs)

    @inline
    def peek(self, features: CompiledMap, out: Floats) -> None:
        features.write_dense(self.peeked)
        self.forward(self.peeked, out)

    @inline
    def forward(self, x: Floats, out: Floats) -> None:
        for k in range(out.size):
            out[k] = dot(self.method.core.rules[0].rows[0, k * self.block :], x)

    @inline
    def row(self) -> tuple[Row]:
        for k in range(self.slopes.size):
            combine(self.spread[k * self.block :], self.slopes[k], self.values, 0.0, self.values)
        return (self.spread,)


class SparseBlocks(Blocks):
    row_indices: Indices = array("row entries", dtype=np.int64)
    row_values: Floats = array("row entries")

    def __init__(self, method: Method, outputs: int, entries: int) -> None:
        self.row_indices = np.zeros(outputs * entries, np.int64)
        self.row_values = np.zeros(outputs * entries)
        super().__init__(method, outputs, entries)

    @inline
    def observe(self, features: CompiledMap) -> None:
        count = self.count = features.count
        copy(self.indices, features.indices[:count])
        copy(self.values, features.values[:count])

    @inline
    def evaluate(self, is_actor: bool) -> None:
        self.forward(self.indices[: self.count], self.values[: self.count], self.outputs)

    @inline
    def peek(self, features: CompiledMap, out: Floats) -> None:
        self.forward(features.indices[: features.count], features.values[: features.count], out)

    @inline
    def forward(self, indices: Indices, values: Floats, out: Floats) -> None:
        core = self.method.core
        for k in range(out.size):
            f: Any = core.approximators[0]
            out[k] = f.block_value(core.rules[0].rows[0], k * self.block, indices, values)

    @inline
    def row(self) -> tuple[Row]:
        indices, values, size = self.row_indices, self.row_values, 0
        for k in range(self.slopes.size):
            first, slope = k * self.block, self.slopes[k]
            count = self.count if slope else 0
            for i in range(count):
                place = np.uint64(size + i)
                indices[place], values[place] = first + self.indices[i], slope * self.values[i]
            size += count
        return ((indices[:size], values[:size]),)


class NetworkHeads(Heads):
    """The method's approximator is a `Projection`."""

    state: Floats = array("row size")  # and after it the slopes, which makes it the row
    peek_memory: Floats = array("memory")

    def __init__(self, method: Method, outputs: int) -> None:
        projection: Any = method.core.approximators[0]
        self.projection = projection
        self.state = aligned(method.state_size)
        self.peek_memory = np.zeros(projection.network.memory.size)
        super().__init__(method, outputs)

    @inline
    def observe(self, features: CompiledMap) -> None:
        f: Any = self.method.core.approximators[0]
        w = self.method.core.rules[0].rows[0]
        copy(self.state, f.network.advance(w, features.values, f.network.memory))

    @inline
    def evaluate(self, is_actor: bool) -> None:
        """It is the method's next forward pass: an actor leaves this state, and others arrive."""
        f: Any = self.method.core.approximators[0]
        w, state = self.method.core.rules[0].rows[0], self.state[: -self.slopes.size]
        f.network.forward(w, state, f.scratch[1 - is_actor], f.each, NO_DROPOUT)
        copy(self.outputs, f.each)
        f.is_ahead = not (is_actor and f.has_dropout)

    @inline
    def peek(self, features: CompiledMap, out: Floats) -> None:
        f: Any = self.method.core.approximators[0]
        w = self.method.core.rules[0].rows[0]
        state = f.network.advance(w, features.values, self.peek_memory)
        f.network.forward(w, state, f.scratch[1], out, NO_DROPOUT)

    @inline
    def row(self) -> tuple[Row]:
        copy(self.state[-self.slopes.size :], self.slopes)
        return (self.state,)

    @inline
    def forget(self) -> None:
        f: Any = self.method.core.approximators[0]
        f.network.memory[:] = 0.0

    def fields(self) -> dict[str, Any]:
        kept = {"state": self.state[: -self.slopes.size], "peek_memory": self.peek_memory}
        return super().fields() | kept
