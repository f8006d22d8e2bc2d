"""Arithmetic on many weights at once, recorded in a form that every back end runs.

Its leaves are a weight's own "field", "input" and "vector" (a setting with a value for each), and
what all weights have in common: a "signal", a "constant" and a "shared" number that it may change.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nexting.compiler.arithmetic import Node, Tape

BY_WEIGHT = ("field", "input", "vector", "uniform")
REDUCTIONS = ("sum", "max")


@dataclass(frozen=True)
class Program:
    """Operations in order. It is equal for rules that differ only in the values of settings."""

    nodes: tuple[Node, ...]
    results: tuple[int, ...]  # the node that gives each field's next value
    shared: tuple[int, ...] = ()  # and each shared number's
    active: int | None = None  # the node that says whether a weight takes part, if not all do
    inputs: tuple[str, ...] = ()  # the names of those that a caller passes, in order
    signals: tuple[str, ...] = ()  # likewise

    @classmethod
    def of(cls, tape: Tape, results: Iterable[Any], shared: Iterable[Any] = (), **rest: Any) -> Any:
        own, common = [
            tuple(tape.number(value).index for value in each) for each in (results, shared)
        ]
        return cls(tuple(tape.nodes), own, common, **rest)

    @cached_property
    def reads(self) -> frozenset[str]:
        """The inputs and signals that it asks for."""
        return frozenset(str(node.source) for node in self.nodes if node.op in ("input", "signal"))

    @cached_property
    def changed(self) -> list[int]:
        """The fields that it writes."""
        return [row for row, k in enumerate(self.results) if self.nodes[k] != ("field", (), row)]

    @cached_property
    def fields_read(self) -> set[int]:
        used = [k for node in self.nodes for k in node.args]
        used += [self.results[row] for row in self.changed]
        return {int(self.nodes[k].source) for k in used if self.nodes[k].op == "field"}

    @cached_property
    def varies(self) -> list[bool]:
        """Whether each node differs from weight to weight."""
        varies: list[bool] = []
        for op, args, source in self.nodes:
            inherited = bool(source) if op in REDUCTIONS else any(varies[arg] for arg in args)
            varies.append(op in BY_WEIGHT or inherited)
        return varies
