"""Calls a rule's `update` on symbols, and so records it as a program."""

import inspect
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.arithmetic import Node, Tape, where
from nexting.compiler.program import Program
from nexting.errors import InputError
from nexting.rules.contract import Rule, learns_at_start
from nexting.rules.inactive import Inactive, analyze
from nexting.rules.settings import require_fields
from nexting.rules.signals import INPUTS, SIGNALS

# A trace below this becomes 0, long before it can reach the slow, denormal numbers.
SMALLEST_TRACE = {"float64": 1e-150, "float32": 1e-30}
UPDATED = "_updated"  # in a lazy program, the field that says how many updates a weight has had

OFFERED = {key: Node("input" if key in INPUTS else "signal", (), key) for key in INPUTS + SIGNALS}


class Traced(NamedTuple):
    program: Program
    constants: np.ndarray  # what "constant" nodes read
    vectors: np.ndarray  # what "vector" nodes read, a row for each
    fields: dict[str, Any]  # each one's initial value: a number, or one for each weight
    shared: dict[str, float]
    inactive: Inactive


def initial_state(rule: Rule, width: int) -> Any:
    """The rule's own NamedTuple, once its settings are known to suit `width` weights."""
    if not isinstance(rule, Rule):
        raise InputError(f"Expected a rule, such as nx.IDBD(), not {rule!r}.")
    require_fields(rule)
    for name, value in vars(rule).items():
        if isinstance(value, tuple) and len(value) != width:
            raise InputError(f"{name} has {len(value)} values, but there are {width} weights.")
    s = rule.with_arrays().initial()
    if getattr(s, "_fields", ())[:1] != ("w",) or "w" in rule.shared:
        raise InputError(
            "`initial` must return a NamedTuple whose first field is each weight's `w`."
        )
    for kind in "traces", "shared":
        if unknown := set(getattr(rule, kind)) - set(s._fields):
            name = type(rule).__name__
            raise InputError(f"{name}'s {kind} {sorted(unknown)} are not fields of its state.")
    return s


@lru_cache(256)
def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


def requested(update: Any, tape: Tape, offered: dict[str, Node]) -> dict[str, Any]:
    """A symbol for each parameter that an update names, given the leaves on offer."""
    wanted = (
        _parameters(update.__func__)[2:] if inspect.ismethod(update) else _parameters(update)[1:]
    )
    for name in set(wanted) - offered.keys():
        raise InputError(
            f"{type(update.__self__).__name__}.update asks for {name!r}, "
            f"but can have only: {', '.join(offered)}."
        )
    return {name: tape.add(offered[name]) for name in wanted}


def recorded(update: Any, tape: Tape, s: Any, given: dict[str, Any]) -> dict[str, Any]:
    """A symbol for each field of the state that follows s."""
    with tape.recording():
        new = update(s, **given)
    if not isinstance(new, type(s)):
        name, record = type(update.__self__).__name__, type(s).__name__
        raise InputError(f"{name}.update must return a {record}, as `initial` does.")
    return {field: tape.number(value) for field, value in new._asdict().items()}


def trace(
    rule: Rule,
    width: int,
    supervised: bool = False,
    dtype: str = "float64",
    has_groups: bool = False,
    lazy: bool = False,
) -> Traced:
    """A supervised example is an episode of its own, so its traces start at 0 and are not kept.

    A `lazy` program first makes up for the decay that a weight missed while it was skipped.
    """
    tape, initial, name = Tape(has_groups), initial_state(rule, width), type(rule).__name__
    if not hasattr(rule, "update"):
        raise InputError(f"{name} needs an `update` method.")
    fields = {k: value for k, value in initial._asdict().items() if k not in rule.shared}
    shared = {k: value for k, value in initial._asdict().items() if k in rule.shared}
    old = {field: tape.leaf("field", row) for row, field in enumerate(fields)}
    old |= {field: tape.leaf("shared", place) for place, field in enumerate(shared)}
    given = requested(rule.update, tape, OFFERED)
    active = None
    if getattr(rule.update, "skips_inactive", False):
        inputs = [given[key] for key in INPUTS if key in given] or [tape.leaf("input", "x")]
        live = [old[field] for field in rule.traces if field in fields and not supervised]
        active = reduce(or_, (value != 0 for value in inputs + live))

    cleared = dict.fromkeys(rule.traces if supervised else (), tape.number(0.0))
    start, stamp = old | cleared, {}
    if lazy:
        inactive = trace(rule, width, supervised).inactive
        t = tape.leaf("signal", "t")
        missed, stamp[UPDATED] = t - tape.leaf("field", len(fields)), t + 1
        start |= {field: old[field] * rate**missed for field, rate in inactive.decays.items()}
    new = recorded(rule.with_arrays().update, tape, type(initial)(**start), given)
    new |= {field: old[field] for field in cleared}
    if not lazy:
        before, after = ({field: s[field].index for field in old} for s in (old, new))
        inactive = analyze(tape, before, after, () if supervised else rule.traces)

    if active is not None:
        inactive = inactive._replace(can_be_skipped=True, decays={})
    elif inactive.decays and learns_at_start(given):  # t does not count its starts
        inactive = inactive._replace(can_be_skipped=False, decays={})
    for field, value in new.items():
        is_trace = field in rule.traces
        may_decay = is_trace or field in inactive.decays or not inactive.can_be_skipped
        if may_decay and value.index != old[field].index:
            least = SMALLEST_TRACE[dtype] if is_trace else float(np.finfo(dtype).tiny)
            new[field] = where(abs(value) < least, 0.0, value)

    results = [*(new[field] for field in fields), *stamp.values()], [new[key] for key in shared]
    mask = None if active is None else active.index
    program = Program.of(tape, *results, active=mask, inputs=INPUTS, signals=SIGNALS)
    for field, k in zip(shared, program.shared, strict=True):
        if program.varies[k] or np.ndim(shared[field]):
            raise InputError(
                f"{name}'s {field} is shared, so it cannot depend on one weight's state, input "
                "or setting, except through a total."
            )
    vectors = np.reshape(tape.vectors, (-1, width))
    fields |= dict.fromkeys(stamp, 0.0)
    return Traced(program, np.array(tape.constants), vectors, fields, shared, inactive)
