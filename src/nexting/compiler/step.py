"""A rule as a *step*: one native function that loops call by its address.

So a loop is compiled once for all rules, and a rule once for all loops and all its settings.
"""

import math
from collections.abc import Callable
from dataclasses import astuple
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.contract import INPUTS, SIGNALS, SUPERVISED, MatrixRule, Rule
from nexting.compiler.jit import OPTIONS, cached, inline
from nexting.compiler.lanes import DOUBLE, LANES
from nexting.compiler.passes import Passes, plan
from nexting.compiler.program import Program, initial_state, trace
from nexting.compiler.simd import array_at, is_floats, unpack
from nexting.compiler.sparse import Floats
from nexting.errors import InputError

POINTER = types.CPointer(types.float64)
NAMES = ("settings", "state", "stride", "n", *INPUTS, "upcoming", *SIGNALS)
ARGUMENTS = (POINTER, POINTER, types.int64, types.int64, POINTER, POINTER, POINTER)
SIGNATURE = types.float64(*ARGUMENTS, *[types.float64] * len(SIGNALS))
SOURCES = source_digest(__name__)

SMALL = 128
MAX_MATRIX_WIDTH = 20_000  # 3.2 GB
TOO_LARGE = 1e100  # weights that add up to this have diverged


class Step(NamedTuple):
    """A rule, ready to run. `state` has a row for each field, and row 0 is w."""

    address: int
    settings: Floats
    state: Floats
    fields: tuple[str, ...]
    rows: int  # how many rows carry something from one step to the next
    reads: frozenset[str]


def step_of(rule: Rule, width: int, supervised: bool = True) -> Step:
    """The compiled step, and a fresh state for `width` weights.

    The address holds in this process only. Rules that differ in their settings' values share it.
    """
    if width <= SMALL and isinstance(rule, Rule) and type(rule).__module__.startswith("nexting."):
        step = _remembered(rule, width, supervised)
        state = padded(*step.state.shape)
        state[:] = step.state
        return step._replace(settings=step.settings.copy(), state=state)
    return _new_step(rule, width, supervised)


def _new_step(rule: Rule, width: int, supervised: bool) -> Step:
    if isinstance(rule, MatrixRule):
        return _matrix_step(rule, width)
    initial = initial_state(rule, width)
    program, constants, vectors = trace(rule, width, supervised)
    state, rows = padded(plan(program).rows, width), len(initial) + len(vectors)
    state[:rows, :width] = [*initial, *vectors]
    address = compile_program(program).address
    return Step(address, constants, state, initial._fields, rows, program.reads)


# A sweep makes many small learners. Users' rules are left out: they may read globals that change.
_remembered = lru_cache(256)(_new_step)


def padded(*shape: int) -> Floats:
    """Zeros in rows of whole SIMD blocks, each on its own cache line."""
    blocks = -(-shape[-1] // LANES)
    if blocks % 64 == 0:  # rows a multiple of 4 kB apart would compete for the same cache sets
        blocks += 1
    size = math.prod(shape[:-1]) * blocks * LANES
    memory = np.zeros(size + LANES)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + size].reshape(*shape[:-1], blocks * LANES)


def _native(function: Callable[..., float], key: str) -> Any:
    function.__qualname__ = f"step_{key}"  # the linker tells functions apart by name
    native = CFunc(function, (SIGNATURE.args, types.float64), locals={}, options=OPTIONS)
    cached(native, function, key).compile()
    return native


@cache
def compile_program(program: Program) -> Any:
    def typed(_: Any, args: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = {name: builder.extract_value(values[0], k) for k, name in enumerate(NAMES)}
            return Passes(builder, program, given).emit()

        return types.float64(args), emit

    passes = intrinsic(typed)

    def step(a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q):  # type: ignore[no-untyped-def]
        return passes((a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q))

    return _native(step, digest(SOURCES, program))


def _matrix_step(rule: MatrixRule, width: int) -> Step:
    if width > MAX_MATRIX_WIDTH:
        raise InputError(
            f"{type(rule).__name__} keeps a square matrix, so it takes at most "
            f"{MAX_MATRIX_WIDTH:,} features, not {width:,}. Use a rule such as Autostep."
        )
    for name, value in vars(rule).items():
        if isinstance(value, tuple) and name not in rule.by_weight:
            raise InputError(f"{type(rule).__name__}'s {name} must be one number.")
    settings = np.array([np.mean(value) for value in astuple(rule)], np.float64)
    initial = initial_state(rule, width)
    state = padded(len(initial) + width, width)
    state[: len(initial), :width] = initial
    np.fill_diagonal(state[len(initial) :], rule.diagonal())
    address = _compile_matrix(rule.update, len(settings), len(initial)).address
    reads = SUPERVISED - {"curvature"} | ({"next_x"} if rule.traces else set())
    return Step(address, settings, state, initial._fields, len(state), reads)


def _view(_: Any, pointer: Any, shape: Any) -> Any:
    """An array at a pointer. Numba's `carray` needs the runtime that kernels go without."""
    kind = types.Array(types.float64, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sizes = [builder.extract_value(args[1], k) for k in range(kind.ndim)]
        return array_at(context, builder, kind, args[0], sizes)

    return kind(pointer, types.UniTuple(types.int64, kind.ndim)), emit


view = intrinsic(_view)


@cache
def _compile_matrix(update: Callable[..., None], count: int, vectors: int) -> Any:
    def step(  # type: ignore[no-untyped-def]
        settings, state, stride, n, x, next_x, _u, error, _c, _t, previous, discount, _r, _v, _n, _o
    ):
        rows = view(state, (vectors + n, stride))
        s, matrix = rows[:vectors], rows[vectors:]
        update(
            view(settings, (count,)), s, matrix, view(x, (n,)), view(next_x, (n,)),
            error, previous, discount,
        )  # fmt: skip
        size = 0.0
        for i in range(n):
            size += abs(s[0, i])
        return size

    sources = source_digest(update.__module__)
    key = sources and digest(SOURCES, sources, update.__qualname__, count, vectors)
    return _native(step, key)


def _call_step(
    _: Any,
    address: Any,
    settings: Any,
    state: Any,
    x: Any,
    next_x: Any,
    n: Any,
    signals: Any,
    upcoming: Any,
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, settings, state, x, next_x, n, signals, upcoming = unpack(
            context, builder, signature, args
        )
        values = [settings.data, state.data, builder.extract_value(state.shape, 1), n]
        values += [x.data, next_x.data, builder.inttoptr(upcoming, x.data.type)]
        values += [builder.extract_value(signals, k) for k in range(len(SIGNALS))]
        kind = ir.FunctionType(DOUBLE, [value.type for value in values])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), values)

    if not (is_floats(state, 2) and all(map(is_floats, (settings, x, next_x)))):
        return None
    all_signals = types.UniTuple(types.float64, len(SIGNALS))
    return types.float64(
        types.int64, settings, state, x, next_x, types.int64, all_signals, types.uintp
    ), emit


# For kernels: call_step(address, settings, state, x, next_x, n, signals, upcoming) updates the
# first n weights, given a tuple of all the `SIGNALS`, and returns Σ|w|. Meanwhile it fetches n
# numbers into the cache from the address `upcoming`, which need not be valid.
call_step: Callable[..., float] = intrinsic(_call_step)


@inline
def after(array: Floats) -> int:
    """An address in what follows an array, far enough on to cover the memory's latency."""
    return array.ctypes.data + np.uint64(max(array.nbytes, 4096))  # type: ignore[return-value]


@inline
def run_step(
    address: int,
    settings: Floats,
    state: Floats,
    x: Floats,
    n: int,
    error: float,
    curvature: float,
    t: float,
) -> float:
    """One supervised update of the first n weights (all of them, for a matrix). Returns Σ|w|."""
    signals = (float(error), float(curvature), float(t), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    return call_step(address, settings, state, x, x, n, signals, after(x))
