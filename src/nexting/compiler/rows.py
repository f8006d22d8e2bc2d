"""Dense and sparse examples, as kernels see them.

A *row* is a 1-D array, or a pair (indices, values). *Rows* are a 2-D array, or a tuple (starts,
indices, values). Each loop is written once, and compiled for the layouts that it meets.
"""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.extending import intrinsic, overload

from nexting.compiler.jit import OPTIONS, Function, kernel
from nexting.compiler.native import at, view
from nexting.compiler.simd import all_below, array_at, dot, gathered_dot, prefetch_after

Row = Any
Rows = Any


def by_layout(dense: Function, sparse: Function) -> Function:
    """For kernels: `dense` where the first argument is an array, and otherwise `sparse`."""

    def either(*args: Any) -> Any:
        raise NotImplementedError("This runs only inside a kernel.")

    def choose(first: Any, *_: Any) -> Any:
        return dense if isinstance(first, types.Array) else sparse

    options = OPTIONS | {"forceinline": True, "no_cfunc_wrapper": True}
    overload(either, jit_options=options, strict=False)(choose)
    return cast(Function, either)


def _row_at(_: Any, rows: Any, t: Any) -> Any:
    """An intrinsic, because a compiled function without the runtime cannot return a view."""
    is_dense = isinstance(rows, types.Array)
    kind = rows.copy(ndim=1) if is_dense else types.Tuple(rows.types[1:])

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
        places = args[1], builder.add(args[1], args[1].type(1))
        start, end = (builder.load(builder.gep(parts[0], [place])) for place in places)
        views = [
            array_at(context, builder, part, builder.gep(data, [start]), [builder.sub(end, start)])
            for part, data in zip(kind, parts[1:], strict=True)
        ]
        return context.make_tuple(builder, kind, views)

    arrays = [rows] if is_dense else rows
    return (kind(rows, types.int64), emit) if all(a.layout == "C" for a in arrays) else None


row_at: Callable[[Rows, int], Row] = intrinsic(_row_at)


def _dense_is_valid(x: Row, width: int, largest_square: float) -> bool:
    return x.size == width and dot(x, x) < largest_square


def _sparse_is_valid(x: Row, width: int, largest_square: float) -> bool:
    indices, values = x
    is_placed = width > 0 and indices.size == values.size and all_below(indices, width)
    return is_placed and dot(values, values) < largest_square


def _prefetch_sparse(x: Row) -> None:
    prefetch_after(x[0])
    prefetch_after(x[1])


# Nothing else checks bounds, so every row passes this before a loop sees it.
is_valid = by_layout(_dense_is_valid, _sparse_is_valid)
# For a loop over rows. A rule's step fetches the dense ones that are coming.
prefetch_rows: Any = by_layout(lambda x: None, _prefetch_sparse)
inner: Any = by_layout(lambda x, w: dot(w, x), lambda x, w: gathered_dot(w, x[0], x[1]))  # w·x

# These take a number, or an array with one number for all predictions or one for each.
for_prediction: Any = by_layout(lambda a, k: a[min(k, a.size - 1)], lambda a, k: a)


def _largest(values: Any) -> float:
    largest = values[0]
    for k in range(1, values.size):
        largest = max(largest, values[k])
    return float(largest)


largest_of: Any = by_layout(_largest, lambda values: values)


def _may_be_too_large(X: Rows, largest_square: float) -> bool:
    """One long sum is quicker than one for each short row."""
    flat = view(at(X, 0), (X.size,), X)
    return not dot(flat, flat) < largest_square


_may_be_invalid: Any = by_layout(_may_be_too_large, lambda rows, largest_square: True)


@kernel
def first_invalid(rows: Rows, count: int, width: int, largest_square: float) -> int:
    """The number of valid rows before the first that is not. Dense ones must have that width."""
    for t in range(count * _may_be_invalid(rows, largest_square)):
        if not is_valid(row_at(rows, t), width, largest_square):
            return t
    return count
