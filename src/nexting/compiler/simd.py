"""Operations on whole vectors, for kernels to call. None of them checks bounds."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from nexting.compiler.lanes import INT64, Lanes, loop


def are_alike(*kinds: Any) -> bool:
    """Whether Numba types are contiguous vectors, all of float64 or all of float32."""
    found = {tuple(getattr(k, name, None) for name in ("dtype", "ndim", "layout")) for k in kinds}
    return found in ({(types.float64, 1, "C")}, {(types.float32, 1, "C")})


def _is_indices(kind: Any) -> bool:
    return kind.dtype in (types.int64, types.int32) and kind.layout == "C"


def unpack(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """An intrinsic's arguments, with arrays as structures that have `data` and `nitems`."""
    return [
        context.make_array(kind)(context, builder, arg) if isinstance(kind, types.Array) else arg
        for kind, arg in zip(signature.args, args, strict=True)
    ]


def array_at(context: Any, builder: Any, kind: Any, pointer: Any, sizes: list[Any]) -> Any:
    """A contiguous array, which owns nothing."""
    array = context.make_array(kind)(context, builder)
    strides = [INT64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in reversed(sizes[1:]):
        strides.insert(0, builder.mul(size, strides[0]))
    populate_array(array, pointer, sizes, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def _local(_: Any, size: Any, like: Any) -> Any:
    kind = types.Array(like.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        memory = builder.alloca(context.get_data_type(kind.dtype), args[0])
        memory.align = 64
        return array_at(context, builder, kind, memory, [args[0]])

    return kind(types.int64, like), emit


def _inner(lanes: Lanes, block_of_u: Callable[[Any, Any], Any], v: Any) -> Any:
    total = lanes.accumulator()

    def block(i: Any, mask: Any) -> None:
        lanes.accumulate(total, lanes.multiply(block_of_u(i, mask), lanes.load(v.data, i, mask)))

    lanes.each_block(v.nitems, block)
    return lanes.reduce(lanes.builder.load(total))


def _dot(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, (u, v) = Lanes(builder, a.dtype.name), unpack(context, builder, signature, args)
        return _inner(lanes, partial(lanes.load, u.data), v)

    return (types.float64(a, b), emit) if are_alike(a, b) else None


def _gathered_dot(_: Any, a: Any, indices: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, (u, at, v) = Lanes(builder, a.dtype.name), unpack(context, builder, signature, args)
        return _inner(lanes, partial(lanes.gather, u.data, at.data), v)

    is_typed = are_alike(a, b) and _is_indices(indices)
    return (types.float64(a, indices, b), emit) if is_typed else None


def _gather(_: Any, out: Any, a: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = Lanes(builder, a.dtype.name)
        out, u, at = unpack(context, builder, signature, args)

        def block(i: Any, mask: Any) -> None:
            lanes.store(lanes.gather(u.data, at.data, i, mask), out.data, i, mask)

        lanes.each_block(at.nitems, block)

    is_typed = are_alike(out, a) and _is_indices(indices)
    return (types.void(out, a, indices), emit) if is_typed else None


def _scatter(_: Any, out: Any, a: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = Lanes(builder, a.dtype.name)
        out, u, at = unpack(context, builder, signature, args)
        lanes.each_block(at.nitems, partial(lanes.scatter, u.data, out.data, at.data))

    is_typed = are_alike(out, a) and _is_indices(indices)
    return (types.void(out, a, indices), emit) if is_typed else None


def _all_indices(builder: Any, kind: Any, n: Any, holds: Callable[..., Any]) -> Any:
    """Whether `holds(lanes, load)` in the first n places, where `load` gives a block of indices."""
    lanes = Lanes(builder, f"float{kind.dtype.bitwidth}")
    fails = cgutils.alloca_once_value(builder, lanes.below(INT64(0)))

    def block(i: Any, mask: Any) -> None:
        def load(pointer: Any, offset: int = 0) -> Any:
            return builder.bitcast(
                lanes.load(pointer, builder.add(i, INT64(offset)), mask), lanes.integers
            )

        failing = builder.not_(holds(lanes, load))
        lanes.accumulate(fails, builder.and_(failing, mask) if mask else failing, builder.or_)

    lanes.each_block(n, block)
    bits = ir.IntType(lanes.count)
    return builder.icmp_unsigned("==", builder.bitcast(builder.load(fails), bits), bits(0))


def _all_below(_: Any, indices: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at, end = unpack(context, builder, signature, args)

        def holds(lanes: Lanes, load: Any) -> Any:
            return builder.icmp_unsigned("<", load(at.data), lanes.splat(end))

        return _all_indices(builder, indices, at.nitems, holds)

    return (types.boolean(indices, indices.dtype), emit) if _is_indices(indices) else None


def _is_rising(_: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (at,) = unpack(context, builder, signature, args)

        def holds(lanes: Lanes, load: Any) -> Any:
            return builder.icmp_signed("<", load(at.data), load(at.data, 1))

        pairs = builder.sub(at.nitems, builder.zext(cgutils.is_not_null(builder, at.nitems), INT64))
        return _all_indices(builder, indices, pairs, holds)

    return (types.boolean(indices), emit) if _is_indices(indices) else None


def _prefetch(_: Any, a: Any, i: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        u, at = unpack(context, builder, signature, args)
        Lanes(builder).prefetch(u.data, at)

    return types.void(a, types.int64), emit


def _prefetch_after(_: Any, a: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = Lanes(builder, f"float{a.dtype.bitwidth}")
        (u,) = unpack(context, builder, signature, args)
        ahead = builder.gep(u.data, [builder.add(u.nitems, INT64(32 * lanes.count))])
        with loop(builder, INT64(0), u.nitems, lanes.count) as i:
            lanes.prefetch(ahead, i, once=True)

    return types.void(a), emit


def _copy(_: Any, out: Any, a: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if a.dtype != out.dtype:
            return context.compile_internal(builder, _convert, signature, args)
        lanes = Lanes(builder, f"float{a.dtype.bitwidth}")  # whole numbers' bits move the same way
        to, u = unpack(context, builder, signature, args)
        lanes.each_block(
            u.nitems, lambda i, mask: lanes.store(lanes.load(u.data, i, mask), to.data, i, mask)
        )
        return None

    return (types.void(out, a), emit) if out.layout == a.layout == "C" else None


def _convert(out: Any, a: Any) -> None:
    for i in range(a.size):
        out[i] = a[i]


def _combine(_: Any, out: Any, a: Any, u: Any, b: Any, v: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = Lanes(builder, signature.args[0].dtype.name)
        out, a, u, b, v = unpack(context, builder, signature, args)
        a, b = lanes.splat(a), lanes.splat(b)

        def block(i: Any, mask: Any) -> None:
            first = lanes.multiply(a, lanes.load(u.data, i, mask))
            lanes.store(
                lanes.multiply_add(b, lanes.load(v.data, i, mask), first), out.data, i, mask
            )

        lanes.each_block(v.nitems, block)

    signature = types.void(out, types.float64, u, types.float64, v)
    return (signature, emit) if are_alike(out, u, v) else None


# For kernels, in float64 or float32. Each runs for the length of its last argument;
# the others may be longer.
dot: Callable[[Any, Any], float] = intrinsic(_dot)  # dot(u, v) is u·v
combine: Callable[..., None] = intrinsic(_combine)  # combine(out, a, u, b, v) sets out = a u + b v
copy: Callable[[Any, Any], None] = intrinsic(_copy)  # copy(out, u) sets out = u, in any types
gather: Callable[..., None] = intrinsic(_gather)  # gather(out, u, at) sets out = u[at]
scatter: Callable[..., None] = intrinsic(_scatter)  # scatter(out, u, at) sets out[at] = u
all_below: Callable[[Any, int], bool] = intrinsic(_all_below)  # all_below(at, n): 0 ≤ at < n
is_rising: Callable[[Any], bool] = intrinsic(_is_rising)  # is_rising(at): strictly
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)  # prefetch(u, i) asks for u[i]
prefetch_after: Callable[[Any], None] = intrinsic(_prefetch_after)  # as much again, 2 kB further on
gathered_dot: Callable[..., float] = intrinsic(_gathered_dot)  # gathered_dot(u, at, v) is u[at]·v
# local(n, like) is n unset items of that array's or class's type, on the stack. Threads need not
# share it. It lasts until its function returns, so keep it small, and out of loops.
local: Callable[[int, Any], Any] = intrinsic(_local)
