"""A rule's step as bare arrays, for the loops that do not hold a `RuleState`."""

from typing import Any, NamedTuple

from nexting.compiler.jit import inline
from nexting.compiler.native import call
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.compiler.step import after
from nexting.rules.contract import Rule
from nexting.rules.state import RuleState


class Step(NamedTuple):
    address: int
    settings: Floats
    state: Floats
    fields: tuple[str, ...]
    rows: int  # how many rows carry something from one step to the next
    reads: frozenset[str]


def step_of(rule: Rule, width: int, supervised: bool = True) -> Step:
    state = RuleState(rule, width, supervised)
    rows = len(state.rows) if "_matrix" in state.fields() else len(state.compiled.initial)
    return Step(
        state.compiled.address, state.settings, state.rows, state.names, rows, state.compiled.reads
    )


@inline
def call_step(
    address: int,
    settings: Floats,
    state: Floats,
    x: Floats,
    next_x: Floats,
    n: int,
    signals: Any,
    upcoming: int,
) -> float:
    given = local(10, settings)
    given[3] = 1.0
    for k in range(9):
        given[k + (k > 2)] = signals[k]
    return call(
        address, (given, settings, state, state.shape[1], n, x, next_x, upcoming, 0, given[0])
    )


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
    signals = (float(error), float(curvature), float(t), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    return call_step(address, settings, state, x, x, n, signals, after(x))
