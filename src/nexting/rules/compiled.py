"""A rule made ready to run: the address of its step, and how its state is laid out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple
from functools import cache, lru_cache
from typing import Any

import numpy as np

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.native import native, view
from nexting.compiler.passes import KINDS, Arguments
from nexting.compiler.plans import plan
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import compile_program
from nexting.compiler.structs import Struct
from nexting.errors import InputError
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.inactive import Fading, Inactive
from nexting.rules.signals import SIGNALS, SUPERVISED
from nexting.rules.tracing import initial_state, trace
from nexting.state import array

SOURCES = source_digest(__name__)
MAX_MATRIX_WIDTH = 20_000  # 3.2 GB
PREVIOUS_DISCOUNT, DISCOUNT = map(SIGNALS.index, ("previous_discount", "discount"))


class CompiledRule(Struct):
    """Rules that differ only in their settings' values share an address, in this process."""

    address: int
    # A row for each field, and then for each setting that differs between weights or for a matrix's
    # diagonal. It has a column for each weight, or one for all.
    initial: Floats = array("rule fields", "rule columns")
    used: Indices = array("used rows", dtype=np.int64)  # those that a step reads or changes
    changed: Indices = array("changed rows", dtype=np.int64)
    traces: Indices = array("trace rows", dtype=np.int64)
    shared_traces: Indices = array("shared traces", dtype=np.int64)  # their places in `settings`

    settings: Floats  # the shared numbers as they start, and then the constants
    names: tuple[str, ...]  # of the first rows
    shared: tuple[str, ...] = ()
    height: int  # rows in all
    reads: frozenset[str]
    inactive: Inactive

    def __init__(self, rule: Rule, fields: Mapping[str, Any], further_rows: Iterable[Any]) -> None:
        rows = np.broadcast_arrays(*fields.values(), *further_rows)
        self.names, self.initial = tuple(fields), np.array(rows, np.float64).reshape(len(rows), -1)
        self.traces = np.flatnonzero([name in rule.traces for name in fields])
        self.shared_traces = np.zeros(0, np.int64)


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
    compiled = CompiledRule(rule, fields, vectors)
    compiled.address, compiled.height = compile_program(program, dtype).address, plan(program).rows
    compiled.settings, compiled.shared = np.r_[[*shared.values()], constants], tuple(shared)
    compiled.shared_traces = np.flatnonzero([name in rule.traces for name in shared])
    settings = range(len(fields), len(compiled.initial))
    compiled.used = np.array(sorted({0, *program.changed, *program.fields_read, *settings}))
    compiled.changed = np.array(program.changed, np.int64)
    compiled.reads, compiled.inactive = program.reads, inactive
    return compiled


_remembered, _traced = lru_cache(256)(_compile), lru_cache(256)(trace)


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
    fields = initial_state(rule, width)._asdict()
    compiled = CompiledRule(rule, fields, [rule.diagonal()])
    compiled.settings = np.array([np.mean(value) for value in astuple(rule)], np.float64)
    compiled.address = _matrix_step(rule.update, compiled.settings.size, len(fields)).address
    compiled.height = len(fields) + width
    compiled.reads = frozenset({"x", "error", *("next_x", "discount") * bool(rule.traces)})
    compiled.inactive = Inactive(False, {}, Fading(1.0, False, False), bool(rule.traces))
    return compiled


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
