"""Functions that are compiled once, and that kernels call by their address.

Numba optimises a callee again for every caller. A call by address costs a nanosecond, and nothing
to compile. Such a function takes a tuple of int64 and float64, and returns a float.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from nexting.compiler.jit import OPTIONS, cached
from nexting.compiler.lanes import DOUBLE, INT64, VECTOR_BYTES
from nexting.compiler.simd import array_at, unpack


class Native(NamedTuple):
    address: int
    compiled: Any  # what keeps the code alive


def native(function: Callable[[Any], float], kinds: Sequence[Any], key: str) -> Native:
    """Compile a function of one tuple of `kinds`, and keep it on disk under `key`."""
    function.__qualname__ = f"native_{key or id(function)}"  # the linker goes by name
    dispatcher = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    cached(dispatcher, function, key).compile(types.float64(types.BaseTuple.from_types(kinds)))
    (compiled,) = dispatcher.overloads.values()
    return Native(
        compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), compiled
    )


def emitted(emit: Callable[..., Any], kinds: Sequence[Any], key: str) -> Any:
    """As `native`, for the code that `emit(builder, *words)` writes."""

    def typed(_: Any, words: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # Otherwise a vector that is put on the stack may lie across two pages, which is slow.
            builder.function.attributes.alignstack = VECTOR_BYTES
            builder.function.attributes.add("nounwind")  # llvmlite omits the above if it is alone
            given = (builder.extract_value(args[0], k) for k in range(len(kinds)))
            return emit(builder, *given) or DOUBLE(0)

        return types.float64(words), lower

    body = intrinsic(typed)

    def function(words: Any) -> Any:
        return body(words)

    return native(function, kinds, key)


def _call(_: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kinds = [kind if kind == types.float64 else types.int64 for kind in arguments]
        words = context.get_value_type(types.BaseTuple.from_types(kinds))(ir.Undefined)
        for k, kind in enumerate(arguments):
            word = builder.extract_value(args[1], k)
            if isinstance(kind, types.Array):
                word = context.make_array(kind)(context, builder, word).data
            if isinstance(word.type, ir.PointerType):
                word = builder.ptrtoint(word, INT64)
            words = builder.insert_value(words, word, k)
        signature = types.float64, [types.BaseTuple.from_types(kinds)]
        callee = builder.inttoptr(
            args[0], context.call_conv.get_function_type(*signature).as_pointer()
        )
        return context.call_conv.call_function(builder, callee, *signature, [words])[1]

    return types.float64(types.int64, arguments), emit


def _at(_: Any, array: Any, i: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, i = unpack(context, builder, signature, args)
        return builder.ptrtoint(builder.gep(values.data, [i]), INT64)

    return (types.int64(array, types.int64), emit) if array.layout == "C" else None


def _view(_: Any, address: Any, shape: Any, like: Any) -> Any:
    kind = types.Array(like.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sizes = [builder.extract_value(args[1], k) for k in range(kind.ndim)]
        data = builder.inttoptr(args[0], context.get_data_type(kind.dtype).as_pointer())
        return array_at(context, builder, kind, data, sizes)

    return kind(types.int64, types.UniTuple(types.int64, kind.ndim), like), emit


# For kernels. call(address, arguments) passes an array or a struct as its address.
call: Callable[[int, Any], float] = intrinsic(_call)
at: Callable[[Any, int], int] = intrinsic(_at)  # at(array, i) is the address of its flat entry i
view: Callable[[int, Any, Any], Any] = intrinsic(_view)  # view(address, shape, like) is an array
