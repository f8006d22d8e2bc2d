"""A rule's update, recorded once in a form that every back end runs."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.arithmetic import Node, Tape
from nexting.compiler.contract import INPUTS, SIGNALS, Rule
from nexting.errors import InputError

LEAVES_BY_WEIGHT = ("field", "input", "vector")
# A trace below this becomes 0, before it can reach the slow, denormal numbers.
SMALLEST_TRACE = 1e-150


@dataclass(frozen=True)
class Program:
    """Operations in order. It is equal for rules that differ only in the values of settings."""

    nodes: tuple[Node, ...]
    results: tuple[int, ...]  # the node that gives each field's next value
    active: int  # the node that says whether a weight takes part

    @cached_property
    def reads(self) -> frozenset[str]:
        """The inputs and signals that the rule asks for."""
        return frozenset(str(node.source) for node in self.nodes if node.op in ("input", "signal"))

    @cached_property
    def varies(self) -> list[bool]:
        """Whether each node differs from weight to weight."""
        varies: list[bool] = []
        for op, args, _ in self.nodes:
            varies.append(op in LEAVES_BY_WEIGHT or (op != "sum" and any(varies[a] for a in args)))
        return varies


class Traced(NamedTuple):
    program: Program
    constants: np.ndarray  # what "constant" nodes read
    vectors: np.ndarray  # what "vector" nodes read, a row for each


def initial_state(rule: Rule, width: int) -> Any:
    """The rule's own NamedTuple, with an array of `width` in each field."""
    if not isinstance(rule, Rule):
        raise InputError(f"Expected a rule, such as nx.IDBD(), not {rule!r}.")
    for name, value in vars(rule).items():
        if name not in rule.__dataclass_fields__:  # it would be lost when the rule is saved
            raise InputError(
                f"{type(rule).__name__} must declare {name} as a field of a "
                "@dataclass(frozen=True), not set it in __init__."
            )
        if isinstance(value, tuple) and len(value) != width:
            raise InputError(f"{name} has {len(value)} values, but there are {width} weights.")
    s = rule.with_arrays().initial()
    if getattr(s, "_fields", ())[:1] != ("w",):
        raise InputError("`initial` must return a NamedTuple whose first field is `w`.")
    return type(s)(*(np.full(width, value, np.float64) for value in s))


def trace(rule: Rule, width: int, supervised: bool = False) -> Traced:
    """A supervised example is an episode of its own, so its traces start at 0 and are not kept."""
    tape, name = Tape(), type(rule).__name__
    record = type(rule.with_arrays().initial())
    if not hasattr(rule, "update"):
        raise InputError(f"{name} needs an `update` method.")
    if unknown := set(rule.traces) - set(record._fields):
        raise InputError(f"{name}'s traces {sorted(unknown)} are not fields of its state.")
    old = record(*(tape.add(Node("field", source=row)) for row in range(len(record._fields))))
    given: dict[str, Any] = {}
    for wanted in list(inspect.signature(rule.update).parameters)[1:]:
        if wanted not in INPUTS + SIGNALS:
            offered = ", ".join(INPUTS + SIGNALS)
            raise InputError(f"{name}.update asks for {wanted!r}, but can have only: {offered}.")
        given[wanted] = tape.add(Node("input" if wanted in INPUTS else "signal", source=wanted))

    inputs = [given[key] for key in INPUTS if key in given] or [tape.add(Node("input", (), "x"))]
    active = inputs[0] != 0
    cleared = {field: tape.number(0.0) for field in rule.traces if supervised}
    for other in *inputs[1:], *(getattr(old, field) for field in rule.traces if not supervised):
        active = active | (other != 0)

    with tape.recording():
        new = rule.with_arrays().update(old._replace(**cleared), **given)
    if not isinstance(new, record):
        raise InputError(f"{name}.update must return a {record.__name__}, as `initial` does.")
    results = []
    for field, before, value in zip(record._fields, old, map(tape.number, new), strict=True):
        after = value
        if field in rule.traces:
            after = tape.apply("where", abs(value) < SMALLEST_TRACE, 0.0, value)
        is_unchanged = value is before or field in cleared
        results.append(before if is_unchanged else tape.apply("where", active, after, before))
    program = Program(tuple(tape.nodes), tuple(result.index for result in results), active.index)
    return Traced(program, np.array(tape.constants), np.reshape(tape.vectors, (-1, width)))
