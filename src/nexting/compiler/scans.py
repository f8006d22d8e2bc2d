"""Passes over long arrays that LLVM would leave scalar, for kernels. None checks bounds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nexting.compiler.lanes import INT32, INT64, Lanes
from nexting.compiler.simd import array_at, unpack

BLOCK = 64  # points whose distances are found together
BYTES, SHORTS = (ir.VectorType(ir.IntType(bits), BLOCK) for bits in (8, 16))


def _exponentiate(_: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes, (u,) = Lanes(builder), unpack(context, builder, signature, args)

        def block(i: Any, mask: Any) -> None:
            lanes.store(lanes.exp(lanes.load(u.data, i, mask)), u.data, i, mask)

        lanes.each_block(u.nitems, block)

    return (types.void(values), emit) if values == types.float64[::1] else None


def _flat_rows(_: Any, matrix: Any, first: Any, count: Any) -> Any:
    kind = matrix.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrix, first, count = unpack(context, builder, signature, args)
        width = builder.extract_value(matrix.shape, 1)
        start = builder.gep(matrix.data, [builder.mul(first, width)])
        return array_at(context, builder, kind, start, [builder.mul(count, width)])

    return (kind(matrix, types.int64, types.int64), emit) if matrix.layout == "C" else None


def _block_distances(_: Any, out: Any, points: Any, first: Any, terms: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, points, first, terms = unpack(context, builder, signature, args)

        def called(name: str, result: Any, *given: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in given])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
            return builder.call(function, given)

        def term(j: Any, k: int) -> Any:
            return builder.load(
                builder.gep(terms.data, [builder.add(builder.mul(j, INT64(3)), INT64(k))])
            )

        def splat(value: Any, kind: Any) -> Any:
            one = builder.insert_element(kind(None), builder.trunc(value, kind.element), INT32(0))
            return builder.shuffle_vector(one, one, ir.VectorType(INT32, BLOCK)(None))

        total = cgutils.alloca_once_value(builder, SHORTS(None))
        with cgutils.for_range(builder, builder.extract_value(terms.shape, 0)) as loop:
            start = builder.mul(term(loop.index, 0), builder.extract_value(points.shape, 1))
            place = builder.gep(points.data, [builder.add(start, first)])
            a = builder.load(builder.bitcast(place, BYTES.as_pointer()), align=1)
            b = splat(term(loop.index, 1), BYTES)
            gap = builder.sub(*(called(f"{op}.v{BLOCK}i8", BYTES, a, b) for op in ("umax", "umin")))
            weighted = builder.mul(builder.zext(gap, SHORTS), splat(term(loop.index, 2), SHORTS))
            builder.store(builder.add(builder.load(total), weighted), total)
        distances = builder.load(total)
        place = builder.bitcast(builder.gep(out.data, [first]), SHORTS.as_pointer())
        builder.store(distances, place, align=2)
        least = called(f"vector.reduce.umin.v{BLOCK}i16", SHORTS.element, distances)
        return builder.zext(least, INT64)

    return types.int64(
        types.uint16[::1], types.uint8[:, ::1], types.int64, types.int64[:, ::1]
    ), emit


exponentiate: Callable[[Any], None] = intrinsic(_exponentiate)  # in place, in float64
flat_rows: Callable[..., Any] = intrinsic(_flat_rows)  # (matrix, first, count), as one vector
# block_distances(out, points, first, terms) sets out[i] = Σ weight × |points[row, i] - value| for
# the BLOCK points from `first`, and returns the least. Each of `terms` is (row, value, weight).
block_distances: Callable[..., int] = intrinsic(_block_distances)
