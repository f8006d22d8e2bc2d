"""Functions that are compiled once, and that kernels call by their address.

Numba optimises a callee again for every caller. A call by address costs a nanosecond, and nothing
to compile. Such a function takes a tuple of whole numbers and addresses, and returns a float.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from nexting.compiler.jit import OPTIONS, cached
from nexting.compiler.lanes import DOUBLE, INT64
from nexting.compiler.simd import array_at, unpack


def native(function: Callable[[Any], float], count: int, key: str) -> Any:
    """Compile a function of `count` words. Its `address` holds while the result is kept."""
    function.__qualname__ = f"native_{key or id(function)}"  # the linker goes by name
    signature = (types.UniTuple(types.int64, count),), types.float64
    compiled = CFunc(function, signature, locals={}, options=OPTIONS)
    cached(compiled, function, key).compile()
    return compiled


def emitted(emit: Callable[..., Any], count: int, key: str) -> Any:
    """As `native`, for the code that `emit(builder, *words)` writes."""

    def typed(_: Any, words: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = (builder.extract_value(args[0], k) for k in range(count))
            return emit(builder, *given) or DOUBLE(0)

        return types.float64(words), lower

    body = intrinsic(typed)

    def function(words: Any) -> Any:
        return body(words)

    return native(function, count, key)


def _call(_: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.ArrayType(INT64, len(arguments))(ir.Undefined)
        for k, kind in enumerate(arguments):
            word = builder.extract_value(args[1], k)
            if isinstance(kind, types.Array):
                word = context.make_array(kind)(context, builder, word).data
            if isinstance(word.type, ir.PointerType):
                word = builder.ptrtoint(word, INT64)
            words = builder.insert_value(words, word, k)
        kind = ir.FunctionType(DOUBLE, [words.type]).as_pointer()
        return builder.call(builder.inttoptr(args[0], kind), [words])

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
