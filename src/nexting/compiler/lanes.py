"""Explicit vector instructions, eight float64 at a time.

LLVM splits them to fit any processor. Unlike automatic vectorisation they cannot silently fall
back to a scalar loop, are quick on short rows, and fix the order of every sum.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 8
DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
VECTOR, INTEGERS = ir.VectorType(DOUBLE, LANES), ir.VectorType(INT64, LANES)

# exp(r) to rounding for |r| ≤ ln(2)/2: the polynomial that meets it at eleven Chebyshev points.
EXP_SERIES = (
    1.0, 1.0000000000000067, 0.5000000000000006, 0.16666666666554406,
    0.04166666666657314, 0.008333333385667782, 0.0013888888932488599, 0.00019841170270440067,
    2.4801504346997686e-05, 2.764018079620985e-06, 2.7626357241447223e-07,
)  # fmt: skip
ROUNDER = 1.5 * 2.0**52  # adding this leaves a number's nearest integer in the low bits


def constant(value: float, kind: Any = VECTOR) -> Any:
    return ir.Constant(kind, [value] * LANES)


class Lanes:
    """Emits operations on vectors. They carry the names that NumPy gives them."""

    def __init__(self, builder: Any, fuse: bool = False) -> None:
        """With `fuse`, LLVM may round a·b + c once, so the code must not be inlined twice."""
        self.builder = b = builder
        self.add, self.subtract, self.multiply = (
            partial(op, flags=["contract"] * fuse) for op in (b.fadd, b.fsub, b.fmul)
        )
        self.divide, self.negative, self.where = b.fdiv, b.fneg, b.select
        self.logical_and, self.logical_or, self.logical_not = b.and_, b.or_, b.not_

    def _call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )

    def _shuffle(self, vector: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INT32, LANES)(order))

    def splat(self, scalar: Any) -> Any:
        blank = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        return self._shuffle(self.builder.insert_element(blank, scalar, INT32(0)), [0] * LANES)

    def first(self, vector: Any) -> Any:
        return self.builder.extract_element(vector, INT32(0))

    def sum(self, vector: Any) -> Any:
        """The sum of the lanes, in every lane."""
        for distance in 4, 2, 1:
            vector = self.add(vector, self._shuffle(vector, [i ^ distance for i in range(LANES)]))
        return vector

    def less(self, a: Any, b: Any) -> Any:
        return self.builder.fcmp_ordered("<", a, b)

    def less_equal(self, a: Any, b: Any) -> Any:
        return self.builder.fcmp_ordered("<=", a, b)

    def equal(self, a: Any, b: Any) -> Any:
        return self.builder.fcmp_ordered("==", a, b)

    def not_equal(self, a: Any, b: Any) -> Any:
        return self.builder.fcmp_unordered("!=", a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return self.where(self.less(a, b), b, a)

    def minimum(self, a: Any, b: Any) -> Any:
        return self.where(self.less(b, a), b, a)

    def abs(self, x: Any) -> Any:
        return self._call("llvm.fabs.v8f64", VECTOR, x)

    def sqrt(self, x: Any) -> Any:
        return self._call("llvm.sqrt.v8f64", VECTOR, x)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self._call("llvm.fmuladd.v8f64", VECTOR, a, b, c)

    def _polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        """Estrin's scheme, whose chain of dependent operations is short."""
        terms = [constant(coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            left_over = terms[-1:] if len(terms) % 2 else []
            terms = [self.multiply_add(high, x, low) for low, high in pairs] + left_over
            x = self.multiply(x, x)
        return terms[0]

    def exp(self, x: Any) -> Any:
        """2ᵏ exp(r) with |r| ≤ ln(2)/2, good to rounding. The C library's is one lane at a time."""
        b = self.builder
        shifted = self.multiply_add(x, constant(1 / math.log(2)), constant(ROUNDER + 1023))
        k = self.subtract(shifted, constant(ROUNDER + 1023))
        r = self.multiply_add(k, constant(-math.log(2)), x)
        power = b.bitcast(b.shl(b.bitcast(shifted, INTEGERS), constant(52, INTEGERS)), VECTOR)
        series = self._polynomial(r, EXP_SERIES)
        too_large = self.less(constant(709.0), x)
        beyond = self.where(too_large, constant(math.inf), constant(0.0))
        outside = self.logical_or(too_large, self.less(x, constant(-708.0)))
        return self.where(outside, beyond, self.multiply(series, power))

    def log(self, x: Any) -> Any:
        """k ln(2) + ln(m) with m within √2 of 1, where ln(m) = 2 artanh((m - 1)/(m + 1))."""
        b = self.builder
        bits, root_half = b.bitcast(x, INTEGERS), b.bitcast(constant(math.sqrt(0.5)), INTEGERS)
        k = b.ashr(b.sub(bits, root_half), constant(52, INTEGERS))
        m = b.bitcast(b.sub(bits, b.shl(k, constant(52, INTEGERS))), VECTOR)
        u = self.divide(self.subtract(m, constant(1.0)), self.add(m, constant(1.0)))
        series = self._polynomial(self.multiply(u, u), [2 / n for n in range(1, 22, 2)])
        usual = self.multiply_add(
            b.sitofp(k, VECTOR), constant(math.log(2)), self.multiply(u, series)
        )
        edge = self.where(self.equal(x, constant(0.0)), constant(-math.inf), constant(math.nan))
        large = self.where(self.less(x, constant(math.inf)), usual, x)
        return self.where(self.less(constant(0.0), x), large, edge)

    # Memory. A pointer is to float64, and `i` counts them.

    def _at(self, pointer: Any, i: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(pointer, [i]), VECTOR.as_pointer())

    def load(self, pointer: Any, i: Any, mask: Any = None) -> Any:
        if mask is None:
            return self.builder.load(self._at(pointer, i), align=8)
        args = self._at(pointer, i), INT32(8), mask, constant(0.0)
        return self._call("llvm.masked.load.v8f64.p0", VECTOR, *args)

    def store(self, value: Any, pointer: Any, i: Any, mask: Any = None) -> None:
        if mask is None:
            self.builder.store(value, self._at(pointer, i), align=8)
        else:
            args = value, self._at(pointer, i), INT32(8), mask
            self._call("llvm.masked.store.v8f64.p0", ir.VoidType(), *args)

    def gather(self, pointer: Any, indices: Any, i: Any, mask: Any = None) -> Any:
        """pointer[indices[i:i + 8]], one load at a time, which is quicker than x86's own gather."""
        b, vector = self.builder, constant(0.0)
        for lane in range(LANES):
            at = b.add(i, INT64(lane))
            if mask is not None:  # lanes past the end read the block's first entry again
                at = b.select(b.extract_element(mask, INT32(lane)), at, i)
            value = b.load(b.gep(pointer, [b.load(b.gep(indices, [at]))]))
            vector = b.insert_element(vector, value, INT32(lane))
        return vector

    def prefetch(self, pointer: Any, i: Any) -> None:
        """Ask for a cache line. The address need not be valid."""
        for_reading, into_level_2, as_data = INT32(0), INT32(2), INT32(1)
        args = self._at(pointer, i), for_reading, into_level_2, as_data
        self._call("llvm.prefetch.p0", ir.VoidType(), *args)

    def each_block(self, n: Any, body: Callable[[Any, Any], None]) -> None:
        """Emit `body(i, mask)` for whole blocks below n, with no mask, and for what is left."""
        b = self.builder
        whole = b.and_(n, INT64(-LANES))
        with cgutils.for_range_slice(b, INT64(0), whole, INT64(LANES)) as (i, _):
            body(i, None)
        with b.if_then(b.icmp_signed("<", whole, n)):
            left = self.splat(b.sub(n, whole))
            body(whole, b.icmp_signed("<", INTEGERS(list(range(LANES))), left))

    def accumulator(self) -> Any:
        return cgutils.alloca_once_value(self.builder, constant(0.0))

    def accumulate(self, accumulator: Any, value: Any) -> None:
        self.builder.store(self.add(self.builder.load(accumulator), value), accumulator)
