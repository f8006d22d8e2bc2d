"""A NumPy generator's whole numbers, drawn inside a kernel through NumPy's C interface.

`Generator.integers` lets go of the GIL even for a few numbers, and a thread that loses it there
waits longer to get it back than a short run takes.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nexting.compiler.jit import inline
from nexting.compiler.lanes import INT32, INT64

STATE, NEXT_UINT32 = 0, 2  # the places of these in NumPy's `bitgen_t`

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_of(rng: np.random.Generator) -> int:
    """For `integer_below`, while `rng` lives and no other thread uses it."""
    return int(_pointer_in(rng.bit_generator.capsule, b"BitGenerator"))


def _next_word(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = builder.inttoptr(args[0], INT64.as_pointer())
        state, draw = (builder.load(builder.gep(words, [INT64(k)])) for k in (STATE, NEXT_UINT32))
        function = builder.inttoptr(draw, ir.FunctionType(INT32, [INT64]).as_pointer())
        return builder.zext(builder.call(function, [state]), INT64)

    return types.int64(types.int64), emit


next_word: Callable[[int], int] = intrinsic(_next_word)  # 32 random bits


@inline
def integer_below(address: int, n: int) -> int:
    """What `rng.integers(n)` would give, for n below 2³¹, by Lemire's method (2019)."""
    while True:
        product = next_word(address) * n
        if product & 0xFFFFFFFF >= n or product & 0xFFFFFFFF >= 2**32 % n:
            return product >> 32
