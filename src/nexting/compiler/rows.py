"""Dense and sparse examples, as kernels see them.

A *row* is a 1-D array, or a pair (indices, values). *Rows* are a 2-D array, or a tuple (starts,
ends, indices, values). Each loop is written once, and compiled for the layouts that it meets.
"""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.extending import intrinsic, overload

from nexting.compiler.jit import OPTIONS, Function, kernel
from nexting.compiler.simd import array_at, dot

Row = Any
Rows = Any

MAX_SQUARE = 1e300  # of a row's length, so that a rule can square its inputs


def by_layout(dense: Function, sparse: Function) -> Function:
    """For kernels: `dense` where the first argument is an array, and otherwise `sparse`."""

    def either(*args: Any) -> Any:
        raise NotImplementedError("This runs only inside a kernel.")

    def choose(first: Any, *_: Any) -> Any:
        return dense if isinstance(first, types.Array) else sparse

    options = OPTIONS | {"forceinline": True}
    overload(either, jit_options=options, strict=False)(choose)
    return cast(Function, either)


def _row_at(_: Any, rows: Any, t: Any) -> Any:
    """An intrinsic, because a compiled function without the runtime cannot return a view."""
    is_dense = isinstance(rows, types.Array)
    kind = rows.copy(ndim=1) if is_dense else types.Tuple(rows.types[2:])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if is_dense:
            X = context.make_array(rows)(context, builder, args[0])
            width = builder.extract_value(X.shape, 1)
            start = builder.gep(X.data, [builder.mul(args[1], width)])
            return array_at(context, builder, kind, start, [width])
        parts = [
            context.make_array(part)(context, builder, builder.extract_value(args[0], k)).data
            for k, part in enumerate(rows)
        ]
        start, end = (builder.load(builder.gep(part, [args[1]])) for part in parts[:2])
        views = [
            array_at(context, builder, part, builder.gep(data, [start]), [builder.sub(end, start)])
            for part, data in zip(kind, parts[2:], strict=True)
        ]
        return context.make_tuple(builder, kind, views)

    arrays = [rows] if is_dense else rows
    return (kind(rows, types.int64), emit) if all(a.layout == "C" for a in arrays) else None


row_at: Callable[[Rows, int], Row] = intrinsic(_row_at)


def _dense_is_valid(x: Row, width: int) -> bool:
    return x.size == width and dot(x, x) < MAX_SQUARE


def _sparse_is_valid(x: Row, width: int) -> bool:
    indices, values = x
    outside = 0
    for k in range(indices.size):
        outside |= indices[k] | (width - 1 - indices[k])  # negative if either is
    return outside >= 0 and indices.size == values.size and dot(values, values) < MAX_SQUARE


# Nothing else checks bounds, so every row passes this before a loop sees it.
is_valid = by_layout(_dense_is_valid, _sparse_is_valid)


@kernel
def first_invalid(rows: Rows, count: int, width: int) -> int:
    """The number of valid rows before the first that is not."""
    for t in range(count):
        if not is_valid(row_at(rows, t), width):
            return t
    return count
