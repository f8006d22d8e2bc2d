"""A program as a step for eight runs at once, with a run in each lane.

A short row leaves lanes empty, and each step waits for the last one's sums. Eight runs fill the
lanes and need no sum across them. Every array gains a last axis of eight. The operations and the
order of sums are those of one run's step, so each run's results are the same to the last bit.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.lanes import INT64, VECTOR_BYTES, Lanes, loop
from nexting.compiler.native import emitted
from nexting.compiler.passes import KINDS, Arguments, Passes, Reduction
from nexting.compiler.program import Program
from nexting.compiler.simd import unpack

RUNS = VECTOR_BYTES // 8
SOURCES = source_digest(__name__)


class RunReduction(Reduction):
    """A vector for each lane of each part that one run's sum would have."""

    def __init__(self, lanes: Lanes, op: str) -> None:
        super().__init__(lanes, op)
        self.count = len(self.parts) * RUNS
        self.slots = cgutils.alloca_once(lanes.builder, lanes.vector, self.count)
        for k in range(self.count):
            lanes.builder.store(lanes.constant(self.neutral), self._slot(INT64(k)))

    def _slot(self, k: Any) -> Any:
        return self.lanes.builder.gep(self.slots, [k])

    def add(self, i: Any, added: Callable[[Any], Any]) -> None:
        b = self.lanes.builder
        slot = self._slot(b.urem(b.udiv(i, INT64(RUNS)), INT64(self.count)))
        b.store(added(b.load(slot)), slot)

    def result(self, scalars: Lanes) -> Any:
        values = [self.lanes.builder.load(self._slot(INT64(k))) for k in range(self.count)]
        return _halving(self.combine, values)


class RunPasses(Passes):
    """It takes no groups and no first signal. `upcoming` is where it keeps each largest Σ|w|."""

    reduction = RunReduction

    def __init__(self, builder: Any, program: Program, given: Arguments) -> None:
        super().__init__(builder, program, float, given)
        self.scalars = self.lanes

    def each_block(self, body: Callable[[Any, Any], None]) -> None:
        with loop(self.builder, INT64(0), self.builder.mul(self.given.n, INT64(RUNS)), RUNS) as i:
            body(i, None)

    def spread(self, common: Any) -> Any:
        return common

    def weights_at(self, i: Any) -> Any:
        return self.lanes.positions(self.builder.udiv(i, INT64(RUNS)), 0)

    def signal(self, place: int) -> Any:
        return self.lanes.load(*self.number_at(self.given.signals, place))

    def look_ahead(self, i: Any) -> None:
        pass

    def finish(self, sizes: Any) -> None:
        lanes, place = self.lanes, self.number_at(self.given.upcoming, 0)
        largest = lanes.maximum(lanes.load(*place), sizes)  # which keeps a NaN in its first
        lanes.store(lanes.where(lanes.not_equal(sizes, sizes), sizes, largest), *place)


@cache
def compile_for_runs(program: Program) -> Any:
    def emit(builder: Any, *words: Any) -> Any:
        return RunPasses(builder, program, Arguments(*words)).emit()

    return emitted(emit, KINDS, digest(SOURCES, program))


def _dots(_: Any, out: Any, u: Any, v: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes, (out, u, v) = Lanes(builder), unpack(context, builder, signature, args)
        parts = [lanes.accumulator() for _ in range(RUNS)]
        with loop(builder, INT64(0), v.nitems, RUNS * RUNS) as first:
            for k, part in enumerate(parts):
                i = builder.add(first, INT64(k * RUNS))
                lanes.accumulate(part, lanes.multiply(lanes.load(u.data, i), lanes.load(v.data, i)))
        lanes.store(_halving(lanes.add, [*map(builder.load, parts)]), out.data, INT64(0))

    return types.void(out, u, v), emit


def _halving(combine: Callable[[Any, Any], Any], values: list[Any]) -> Any:
    """In the order of `Lanes.reduce`."""
    while half := len(values) // 2:
        values = list(map(combine, values[:half], values[half:]))
    return values[0]


def _interleave(_: Any, out: Any, addresses: Any, start: Any, n: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes, (out, table, start, n) = Lanes(builder), unpack(context, builder, signature, args)
        places = (builder.load(builder.gep(table.data, [INT64(k)])) for k in range(RUNS))
        rows, half = [lanes.pointer(address, start) for address in places], RUNS // 2
        zipped = [k // 2 + k % 2 * RUNS for k in range(2 * RUNS)]

        def block(i: Any, mask: Any) -> None:
            vectors = [lanes.load(row, i, mask) for row in rows]
            for _ in range(RUNS.bit_length() - 1):  # so many perfect shuffles transpose a square
                pairs = zip(vectors[:half], vectors[half:], strict=True)
                orders = zipped[:RUNS], zipped[RUNS:]
                vectors = [lanes.shuffle(order, *pair) for pair in pairs for order in orders]
            for k, vector in enumerate(vectors):
                lanes.store(vector, out.data, builder.mul(builder.add(i, INT64(k)), INT64(RUNS)))

        lanes.each_block(n, block)

    return types.void(out, addresses, types.int64, types.int64), emit


# For kernels. Rows are weights × runs, padded with zeros to whole blocks of eight weights.
dots: Callable[..., None] = intrinsic(_dots)  # dots(out, u, v) sets out[run] to that run's u·v
# interleave(out, addresses, start, n) sets out[i, run] to entry start + i at addresses[run].
interleave: Callable[..., None] = intrinsic(_interleave)
