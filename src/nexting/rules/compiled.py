"""A rule made ready to run: the address of its step, and how its state is laid out."""

from collections.abc import Callable, Collection
from dataclasses import astuple
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.native import native, view
from nexting.compiler.passes import KINDS, Arguments, plan
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import compile_program
from nexting.errors import InputError
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.inactive import Fading, Inactive
from nexting.rules.signals import SIGNALS, SUPERVISED
from nexting.rules.tracing import initial_state, trace

SOURCES = source_digest(__name__)
MAX_MATRIX_WIDTH = 20_000  # 3.2 GB
PREVIOUS_DISCOUNT, DISCOUNT = map(SIGNALS.index, ("previous_discount", "discount"))


class CompiledRule(NamedTuple):
    """The address holds in this process only. Rules that differ in settings' values share it."""

    address: int
    settings: Floats  # the shared numbers as they start, and then the constants
    names: tuple[str, ...]  # of the first rows
    shared: tuple[str, ...]
    # A row for each field and each setting that differs between weights, and for a matrix's
    # diagonal. It has a column for each weight, or one for all.
    initial: Floats
    used: Indices  # the rows that a step reads or changes
    changed: Indices
    traces: Indices
    height: int  # rows in all
    reads: frozenset[str]
    inactive: Inactive


def compile_rule(rule: Rule, width: int, **options: Any) -> CompiledRule:
    """`options` are those of `trace`."""
    is_small = _is_built_in(rule) and (width <= 128 or tuple not in map(type, vars(rule).values()))
    return (_remembered if is_small else _compile)(rule, width, **options)


def needs_only_targets(rule: Rule) -> bool:
    """Whether a transition teaches it just what a supervised example would."""
    settings = vars(rule).values() if isinstance(rule, Rule) else ()
    width = max((len(value) for value in settings if isinstance(value, tuple)), default=1)
    if isinstance(rule, MatrixRule):
        return not rule.traces
    traced = _traced(rule, width) if _is_built_in(rule) and width == 1 else trace(rule, width)
    return traced.program.reads <= SUPERVISED and not traced.inactive.keeps_traces


def _is_built_in(rule: object) -> bool:
    """A sweep makes many learners. Users' rules are not remembered: they may read any global."""
    return isinstance(rule, Rule) and type(rule).__module__.startswith("nexting.")


def _compile(rule: Rule, width: int, dtype: str = "float64", **options: Any) -> CompiledRule:
    if isinstance(rule, MatrixRule):
        return _compile_matrix_rule(rule, width, dtype)
    program, constants, vectors, fields, shared, inactive = trace(
        rule, width, dtype=dtype, **options
    )
    settings_rows = range(len(fields), len(fields) + len(vectors))
    return CompiledRule(
        compile_program(program, dtype).address,
        np.array([*shared.values(), *constants], np.float64),
        tuple(fields),
        tuple(shared),
        _stacked([*fields.values(), *vectors]),
        np.array(sorted({0, *program.changed, *program.fields_read, *settings_rows})),
        np.array(program.changed, np.int64),
        _rows_of(rule.traces, fields),
        plan(program).rows,
        program.reads,
        inactive,
    )


_remembered, _traced = lru_cache(256)(_compile), lru_cache(256)(trace)


def _rows_of(traces: Collection[str], names: Collection[str]) -> Indices:
    return np.flatnonzero([name in traces for name in names])


def _stacked(rows: list[Any]) -> Floats:
    return np.array(np.broadcast_arrays(*rows), np.float64).reshape(len(rows), -1)


def _compile_matrix_rule(rule: MatrixRule, width: int, dtype: str) -> CompiledRule:
    name = type(rule).__name__
    if width > MAX_MATRIX_WIDTH:
        raise InputError(
            f"{name} keeps a square matrix, so it takes at most "
            f"{MAX_MATRIX_WIDTH:,} features, not {width:,}. Use a rule such as Autostep."
        )
    if dtype != "float64":
        raise InputError(f"{name} keeps a square matrix, which needs float64.")
    for setting, value in vars(rule).items():
        if isinstance(value, tuple) and setting not in rule.by_weight:
            raise InputError(f"{name}'s {setting} must be one number.")
    settings = np.array([np.mean(value) for value in astuple(rule)], np.float64)
    initial = initial_state(rule, width)
    address = _matrix_step(rule.update, len(settings), len(initial)).address
    reads = frozenset({"x", "error", *("next_x", "discount") * bool(rule.traces)})
    inactive = Inactive(False, {}, Fading(1.0, False, False), bool(rule.traces))
    rows, values = np.arange(len(initial) + width), _stacked([*initial, rule.diagonal()])
    names = initial._fields
    return CompiledRule(
        address,
        settings,
        names,
        (),
        values,
        rows,
        rows,
        _rows_of(rule.traces, names),
        rows.size,
        reads,
        inactive,
    )


@cache
def _matrix_step(update: Callable[..., None], count: int, vectors: int) -> Any:
    def step(words: Any) -> float:
        given, like = Arguments(*words), np.float64
        rows = view(given.state, (vectors + given.n, given.stride), like)
        signals = view(given.signals, (len(SIGNALS),), like)
        update(
            view(given.settings, (count,), like), rows[:vectors], rows[vectors:],
            view(given.first_input, (given.n,), like), view(given.second_input, (given.n,), like),
            given.first_signal, signals[PREVIOUS_DISCOUNT], signals[DISCOUNT],
        )  # fmt: skip
        size = 0.0
        for i in range(given.n):
            size += abs(rows[0, i])
        return size

    sources = source_digest(update.__module__)
    key = sources and digest(SOURCES, sources, update.__qualname__, count, vectors)
    return native(step, KINDS, key)
