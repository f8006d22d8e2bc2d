"""Matrix products for networks, in tiles whose sums stay in registers.

Each entry is summed in the same order whatever its tile, so a row's result does not depend on the
rows beside it. Kernels `call` these by address. A stride counts entries from one row to the next.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.lanes import INT64, Lanes, loop
from nexting.compiler.native import emitted

SOURCES = source_digest(__name__)
DOTS = 8  # dot products for each row of a tile


def _each_tile(builder: Any, m: Any, height: int, tile: Callable[[list[Any]], None]) -> None:
    """Emit `tile(rows)` for `height` rows at a time, and for each row that is left."""
    whole = builder.and_(m, INT64(-height))
    for start, stop, step in (INT64(0), whole, height), (whole, m, 1):
        with loop(builder, start, stop, step) as i:
            tile([builder.add(i, INT64(row)) for row in range(step)])


def _add_product(lanes: Lanes, total: Any, u: Any, v: Any) -> None:
    lanes.accumulate(total, v, lambda so_far, _: lanes.multiply_add(u, v, so_far))


def _sums(lanes: Lanes, vectors: list[Any]) -> Any:
    """One vector of each vector's sum. Halves are added, two vectors at a time."""
    count, group = len(vectors), lanes.count
    while half := group // 2:
        pairs = zip(vectors[::2], vectors[1::2] or [None], strict=True)
        low = [i for i in range(min(count * group, 2 * lanes.count)) if i % group < half]
        high = [i + half for i in low]
        vectors = [lanes.add(lanes.shuffle(low, *ab), lanes.shuffle(high, *ab)) for ab in pairs]
        group = half
    return vectors[0]


def _emit_affine(lanes: Lanes, *words: Any) -> None:
    C, c_stride, X, x_stride, W, m, n, k = words
    b, short = lanes.builder, Lanes(lanes.builder, lanes.info.dtype, count=DOTS)
    with loop(b, INT64(0), n, DOTS) as j:
        # A tile that runs past the last row of W repeats it.
        last, mask = b.sub(n, INT64(1)), short.below(b.sub(n, j))
        units = [b.add(j, INT64(unit)) for unit in range(DOTS)]
        units = [b.select(b.icmp_signed("<", unit, last), unit, last) for unit in units]
        weights = [lanes.pointer(W, b.mul(unit, k)) for unit in units]
        biases = short.load(lanes.pointer(W, b.mul(n, k)), j, mask)

        def tile(rows: list[Any]) -> None:
            totals = [[lanes.accumulator() for _ in weights] for _ in rows]

            def block(i: Any, within: Any) -> None:
                xs = [lanes.load(lanes.pointer(X, b.mul(row, x_stride)), i, within) for row in rows]
                for unit, w in enumerate(lanes.load(each, i, within) for each in weights):
                    for x, sums in zip(xs, totals, strict=True):
                        _add_product(lanes, sums[unit], x, w)

            lanes.each_block(k, block)
            for row, sums in zip(rows, totals, strict=True):
                result = b.fadd(_sums(lanes, [b.load(total) for total in sums]), biases)
                short.store(result, lanes.pointer(C, b.mul(row, c_stride)), j, mask)

        _each_tile(b, m, 2, tile)


def _emit_product(lanes: Lanes, *words: Any) -> None:
    C, c_stride, A, a_stride, a_step, B, b_stride, m, n, k = words
    b = lanes.builder

    def tile(rows: list[Any]) -> None:
        blocks = 2 if len(rows) > 1 else 8  # enough sums at once to hide each one's latency
        with loop(b, INT64(0), n, blocks * lanes.count) as j:
            columns = [b.add(j, INT64(block * lanes.count)) for block in range(blocks)]
            masks = [lanes.below(b.sub(n, column)) for column in columns]
            totals = [[lanes.accumulator() for _ in columns] for _ in rows]
            with loop(b, INT64(0), k, 1) as i:
                start = lanes.pointer(B, b.mul(i, b_stride))
                vs = [lanes.load(start, *place) for place in zip(columns, masks, strict=True)]
                for row, sums in zip(rows, totals, strict=True):
                    a = b.load(lanes.pointer(A, b.add(b.mul(row, a_stride), b.mul(i, a_step))))
                    for total, v in zip(sums, vs, strict=True):
                        _add_product(lanes, total, lanes.splat(a), v)
            for row, sums in zip(rows, totals, strict=True):
                for total, column, mask in zip(sums, columns, masks, strict=True):
                    lanes.store(b.load(total), lanes.pointer(C, b.mul(row, c_stride)), column, mask)

    _each_tile(b, m, 8, tile)


def _compiled(emit: Callable[..., None], count: int, dtype: str) -> Any:
    def with_lanes(builder: ir.IRBuilder, *words: Any) -> None:
        emit(Lanes(builder, dtype), *words)

    return emitted(with_lanes, [types.int64] * count, digest(SOURCES, emit.__name__, dtype))


@cache
def affine(dtype: str) -> Any:
    """(C, its stride, X, its stride, W, m, n, k): C = X Wᵀ + b, for W of n × k and then b."""
    return _compiled(_emit_affine, 8, dtype)


@cache
def product(dtype: str) -> Any:
    """(C, its stride, A, its stride, its step, B, its stride, m, n, k): C = A B, where B is k × n.

    A's step is from one column to the next, so exchanging it with the stride transposes A.
    """
    return _compiled(_emit_product, 10, dtype)
