"""Explicit vector instructions, on 64 bytes at a time: eight float64 or sixteen float32.

LLVM splits them to fit any processor. Unlike automatic vectorisation they cannot silently fall
back to a scalar loop, are quick on short rows, and fix the order of every sum.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from nexting.compiler.hashing import mix32

VECTOR_BYTES = 64
NO_UNROLLING = "llvm.loop.unroll.disable"
DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)

# exp(r) to rounding for |r| ≤ ln(2)/2: the polynomial that meets it at eleven Chebyshev points.
EXP_SERIES = (
    1.0, 1.0000000000000067, 0.5000000000000006, 0.16666666666554406,
    0.04166666666657314, 0.008333333385667782, 0.0013888888932488599, 0.00019841170270440067,
    2.4801504346997686e-05, 2.764018079620985e-06, 2.7626357241447223e-07,
)  # fmt: skip


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """A loop that stays as written. LLVM would unroll it again for each caller that inlines it."""
    module = builder.module
    with cgutils.for_range_slice(builder, start, stop, INT64(step)) as (i, _):
        yield i
        last = builder.block
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = hints, module.add_metadata([ir.MetaDataString(module, NO_UNROLLING)])
    last.terminator.set_metadata("llvm.loop", hints)


class Lanes:
    """Emits operations on vectors. They carry the names that NumPy gives them."""

    def __init__(self, builder: Any, dtype: Any = float, count: int = 0) -> None:
        """Only `multiply_add` rounds a·b + c once, so no result depends on LLVM's choices."""
        self.builder, self.info = builder, np.finfo(dtype)
        self.count = count or 8 * VECTOR_BYTES // self.info.bits
        self.element = DOUBLE if self.info.bits == 64 else ir.FloatType()
        self.vector = ir.VectorType(self.element, self.count)
        self.integers = ir.VectorType(ir.IntType(self.info.bits), self.count)
        self.add, self.subtract, self.multiply = builder.fadd, builder.fsub, builder.fmul
        self.divide, self.negative, self.where = builder.fdiv, builder.fneg, builder.select
        self.logical_and, self.logical_or = builder.and_, builder.or_
        self.logical_not = builder.not_
        self.less, self.less_equal, self.equal = (
            partial(builder.fcmp_ordered, sign) for sign in ("<", "<=", "==")
        )
        self.not_equal = partial(builder.fcmp_unordered, "!=")
        self.abs, self.sqrt, self.floor, self.multiply_add = (
            partial(self._call, name, self.vector) for name in ("fabs", "sqrt", "floor", "fmuladd")
        )

    def _call(self, name: str, result: Any, *args: Any) -> Any:
        name = f"llvm.{name}.v{self.count}f{self.info.bits}" + ".p0" * ("masked" in name)
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )

    def constant(self, value: float, kind: Any = None) -> Any:
        return ir.Constant(kind or self.vector, [value] * self.count)

    def shuffle(self, order: Sequence[int], a: Any, b: Any = None) -> Any:
        """Some lanes of a followed by b."""
        return self.builder.shuffle_vector(a, b or a, ir.VectorType(INT32, len(order))(order))

    def splat(self, scalar: Any) -> Any:
        """A number or a truth in every lane."""
        b = self.builder
        if not isinstance(scalar.type, ir.IntType):
            scalar = (b.fptrunc if scalar.type == DOUBLE else b.fpext)(scalar, self.element)
        single = b.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
        return self.shuffle([0] * self.count, single)

    def first(self, vector: Any) -> Any:
        return self.builder.extract_element(vector, INT32(0))

    def reduce(self, vector: Any, combine: Callable[[Any, Any], Any] | None = None) -> Any:
        """The sum of the lanes as a float64, or what `combine` makes of them."""
        distance = self.count
        while distance := distance // 2:
            other = self.shuffle([i ^ distance for i in range(self.count)], vector)
            vector = (combine or self.add)(vector, other)
        return self.builder.fpext(self.first(vector), DOUBLE)

    def maximum(self, a: Any, b: Any) -> Any:
        return self.where(self.less(a, b), b, a)

    def minimum(self, a: Any, b: Any) -> Any:
        return self.where(self.less(b, a), b, a)

    def _polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        """Estrin's scheme, whose chain of dependent operations is short."""
        terms = [self.constant(coefficient) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            left_over = terms[-1:] if len(terms) % 2 else []
            terms = [self.multiply_add(high, x, low) for low, high in pairs] + left_over
            x = self.multiply(x, x)
        return terms[0]

    def exp(self, x: Any) -> Any:
        """2ᵏ exp(r) with |r| ≤ ln(2)/2, good to rounding. The C library's is one lane at a time."""
        b, constant, info = self.builder, self.constant, self.info
        # Adding this leaves a number's nearest integer, as an exponent, in the low bits.
        rounder = constant(1.5 * 2.0**info.nmant + info.maxexp - 1)
        shifted = self.multiply_add(x, constant(1 / math.log(2)), rounder)
        r = self.multiply_add(self.subtract(shifted, rounder), constant(-math.log(2)), x)
        bits = b.shl(b.bitcast(shifted, self.integers), constant(info.nmant, self.integers))
        too_large = self.less(constant(math.floor(math.log(info.max))), x)
        too_small = self.less(x, constant(math.ceil(math.log(info.tiny))))
        beyond = self.where(too_large, constant(math.inf), constant(0.0))
        usual = self.multiply(self._polynomial(r, EXP_SERIES), b.bitcast(bits, self.vector))
        return self.where(self.logical_or(too_large, too_small), beyond, usual)

    def log(self, x: Any) -> Any:
        """k ln(2) + ln(m) with m within √2 of 1, where ln(m) = 2 artanh((m - 1)/(m + 1))."""
        b, constant = self.builder, self.constant
        bits, root_half = (b.bitcast(v, self.integers) for v in (x, constant(math.sqrt(0.5))))
        mantissa = constant(self.info.nmant, self.integers)
        k = b.ashr(b.sub(bits, root_half), mantissa)
        m = b.bitcast(b.sub(bits, b.shl(k, mantissa)), self.vector)
        u = self.divide(self.subtract(m, constant(1.0)), self.add(m, constant(1.0)))
        series = self._polynomial(self.multiply(u, u), [2 / n for n in range(1, 22, 2)])
        usual = self.multiply_add(
            b.sitofp(k, self.vector), constant(math.log(2)), self.multiply(u, series)
        )
        edge = self.where(self.equal(x, constant(0.0)), constant(-math.inf), constant(math.nan))
        large = self.where(self.less(x, constant(math.inf)), usual, x)
        return self.where(self.less(constant(0.0), x), large, edge)

    def positions(self, i: Any, step: int = 1) -> Any:
        """i, i + step and so on, in 32 bits."""
        steps = ir.VectorType(INT32, self.count)([k * step for k in range(self.count)])
        return self.builder.add(self.splat(self.builder.trunc(i, INT32)), steps)

    def uniform(self, places: Any, t: Any, seed: Any) -> Any:
        """A number in (0, 1) for each of the `positions`, fixed by whole float64 numbers.

        t and seed are vectors with one lane, or with all.
        """
        b, words = self.builder, ir.VectorType(INT32, self.count)
        mix = partial(
            mix32, xor=b.xor, shift=b.lshr, times=b.mul, word=lambda n: self.constant(n, words)
        )
        order = [k % t.type.count for k in range(self.count)]
        wide = ir.VectorType(INT64, t.type.count)
        t, seed = (b.trunc(self.shuffle(order, b.fptosi(key, wide)), words) for key in (t, seed))
        bits = b.lshr(mix(b.xor(mix(places), mix(b.add(mix(seed), t)))), self.constant(9, words))
        return self.multiply_add(b.sitofp(bits, self.vector), *map(self.constant, (2**-23, 2**-24)))

    # Memory. A pointer is to single elements, and `i` counts them.

    def pointer(self, address: Any, i: Any = None) -> Any:
        start = self.builder.inttoptr(address, self.element.as_pointer())
        return start if i is None else self.builder.gep(start, [i])

    def _at(self, pointer: Any, i: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(pointer, [i]), self.vector.as_pointer())

    def load(self, pointer: Any, i: Any, mask: Any = None) -> Any:
        if mask is None:
            return self.builder.load(self._at(pointer, i), align=4)
        args = self._at(pointer, i), INT32(4), mask, self.constant(0.0)
        return self._call("masked.load", self.vector, *args)

    def store(self, value: Any, pointer: Any, i: Any, mask: Any = None) -> None:
        if mask is None:
            self.builder.store(value, self._at(pointer, i), align=4)
        else:
            self._call("masked.store", ir.VoidType(), value, self._at(pointer, i), INT32(4), mask)

    def _places(self, i: Any, mask: Any) -> list[Any]:
        """Each lane's position. Those past the end repeat the first."""
        b, places = self.builder, [self.builder.add(i, INT64(k)) for k in range(self.count)]
        if mask is None:
            return places
        return [b.select(b.extract_element(mask, INT32(k)), at, i) for k, at in enumerate(places)]

    def scattered(self, pointer: Any, indices: Any, i: Any, mask: Any) -> list[Any]:
        b = self.builder
        return [b.gep(pointer, [b.load(b.gep(indices, [at]))]) for at in self._places(i, mask)]

    def gather(self, pointer: Any, indices: Any, i: Any, mask: Any = None) -> Any:
        """One load at a time, which is quicker than x86's own gather."""
        vector = self.constant(0.0)
        for lane, address in enumerate(self.scattered(pointer, indices, i, mask)):
            vector = self.builder.insert_element(vector, self.builder.load(address), INT32(lane))
        return vector

    def scatter(self, values: Any, pointer: Any, indices: Any, i: Any, mask: Any = None) -> None:
        """As whole numbers, of which a processor can load and store more at once."""
        b, word = self.builder, self.integers.element.as_pointer()
        addresses = self.scattered(b.bitcast(pointer, word), indices, i, mask)
        for at, address in zip(self._places(i, mask), addresses, strict=True):
            b.store(b.load(b.gep(b.bitcast(values, word), [at])), address)

    def prefetch(self, pointer: Any, i: Any, once: bool = False) -> None:
        """Ask for a cache line, which evicts less if it is needed `once`. Any address will do."""
        b = self.builder
        for_reading = INT32(0)
        locality = INT32(0 if once else 2)
        as_data = INT32(1)
        address = b.bitcast(b.gep(pointer, [i]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        prefetch = cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
        b.call(prefetch, [address, for_reading, locality, as_data])

    def below(self, n: Any) -> Any:
        """The mask of the first n lanes."""
        return self.builder.icmp_signed("<", self.positions(INT64(0)), self.positions(n, 0))

    def each_block(self, n: Any, body: Callable[[Any, Any], None]) -> None:
        """Emit `body(i, mask)` for whole blocks below n, with no mask, and for what is left."""
        b = self.builder
        whole = b.and_(n, INT64(-self.count))
        with loop(b, INT64(0), whole, self.count) as i:
            body(i, None)
        with b.if_then(b.icmp_signed("<", whole, n)):
            body(whole, self.below(b.sub(n, whole)))

    def accumulator(self, start: float = 0.0) -> Any:
        return cgutils.alloca_once_value(self.builder, self.constant(start))

    def accumulate(self, accumulator: Any, value: Any, combine: Any = None) -> None:
        self.builder.store(
            (combine or self.add)(self.builder.load(accumulator), value), accumulator
        )
