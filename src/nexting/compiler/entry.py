"""Calls from Python that take well under a microsecond.

Numba's choice of a compiled version, Python's checks of an array, and handing over the GIL would
each take longer than a short update does.
"""

import sys
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from nexting.compiler.jit import brief_kernel
from nexting.compiler.lanes import DOUBLE, INT32, INT64
from nexting.compiler.simd import array_at
from nexting.compiler.structs import Struct

VECTOR = types.float64[::1]
SPARSE_ROW = types.Tuple([types.int64[::1], VECTOR])

# The public beginnings of NumPy's PyArrayObject and PyArray_Descr.
_BYTE = ir.IntType(8)
_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)
_DTYPE = ir.LiteralStructType([_HEAD, _BYTE.as_pointer(), _BYTE, _BYTE, _BYTE])
_ARRAY = ir.LiteralStructType(
    [_HEAD, DOUBLE.as_pointer(), INT32, *[INT64.as_pointer()] * 3, _DTYPE.as_pointer()]
)


class AnyArray(types.Type):  # type: ignore[misc]
    """An `np.ndarray` of any shape and type, which `as_row` examines."""


ANY_ARRAY = AnyArray("any array")
register_model(AnyArray)(models.OpaqueModel)
unbox(AnyArray)(lambda _, array, c: NativeValue(array))


def _as_row(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if x != ANY_ARRAY:
            return args[0]
        array = builder.load(builder.bitcast(args[0], _ARRAY.as_pointer()))
        data, ndim, shape, strides, dtype = (
            builder.extract_value(array, k) for k in (1, 2, 3, 4, 6)
        )
        code, order = (builder.extract_value(builder.load(dtype), k) for k in (3, 4))
        is_typed = builder.and_(
            builder.icmp_signed("==", code, _BYTE(ord(np.dtype(float).char))),
            builder.icmp_signed("!=", order, _BYTE(ord(">" if sys.byteorder == "little" else "<"))),
        )
        outside = builder.block
        with builder.if_then(builder.and_(is_typed, builder.icmp_signed("==", ndim, INT32(1)))):
            length, stride = builder.load(shape), builder.load(strides)
            is_single = builder.icmp_signed("==", length, INT64(1))
            is_packed = builder.or_(is_single, builder.icmp_signed("==", stride, INT64(8)))
            inside, found = builder.block, builder.select(is_packed, length, INT64(0))
        size = builder.phi(INT64)
        size.add_incoming(INT64(0), outside)
        size.add_incoming(found, inside)
        return array_at(context, builder, VECTOR, data, [size])

    return (VECTOR if x == ANY_ARRAY else x)(x), emit


# For kernels: any row as it is, but for `ANY_ARRAY` a vector, empty unless it is packed float64.
as_row: Any = intrinsic(_as_row)


def entry_point(kernel: Any, struct: Struct, *kinds: Any, is_brief: bool = False) -> Any:
    """`kernel(struct, ...)` for arguments of these Numba types, which a call will not check.

    It holds only while the caller keeps the struct. A call that `is_brief` keeps the GIL.
    """
    kernel, signature = _keeping_gil(kernel) if is_brief else kernel, (struct._numba_type_, *kinds)
    found = kernel.overloads.get(signature)
    return partial(found.entry_point if found else kernel.compile(signature), struct._address)


@cache
def _keeping_gil(kernel: Any) -> Any:
    return brief_kernel(kernel.py_func)
