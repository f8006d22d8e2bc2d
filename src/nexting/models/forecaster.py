"""The state behind a ready-made model, and the chores that its compiled loop leaves to Python.

Chores allocate: placing new columns, growing tables and searching for contexts. Each falls due at
a fixed event of the stream, so results do not depend on how its rows are grouped.
"""

from typing import Any

import numpy as np

from nexting.compiler.jit import chunks
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import DivergenceError, InputError
from nexting.features.scaling import LARGEST
from nexting.models.encoding.columns import Column, Table
from nexting.models.encoding.contexts import FIRST_COLUMN, UNUSED, Cross, definition, replay
from nexting.models.encoding.encoder import Assembly
from nexting.models.encoding.history import unit_of
from nexting.models.encoding.journal import COLUMNS, Journal, is_due
from nexting.models.encoding.search import find_contexts
from nexting.models.events import ACTION, NOTE, OBSERVE, STATUS, Examples, Parts, run_events
from nexting.models.intervals import new_calibration
from nexting.models.least_squares import COLUMNS_AT, INPUT, Fit
from nexting.models.mixture import Mixture
from nexting.models.recipe import build, instil, knowledge_of, unlearn
from nexting.models.relevance import NOBODY, PART, SAVING, Relevance
from nexting.models.seats import EMPTY, SEATS, Seats
from nexting.rules.contract import MatrixRule, Rule
from nexting.state import Saveable

MAX_COLUMNS = 100_000
MAX_MATRIX_COLUMNS = 2_000
SEARCHED = 6  # contexts, besides one for each text column
REPLAYED = 256  # lines at a time, between which the table may grow
PROVEN = 30.0  # a context whose seats are worth this χ² stays, whatever the search prefers
NOW = 0  # the slot of an example that does not wait


class Forecaster(Saveable):
    def __init__(self, binary: bool, history: bool, rule: Rule | None) -> None:
        self.binary, self.rule = binary, rule
        self.columns: list[Column] = []
        self.searched = SEARCHED if rule is None else 0
        self.adoptions = 0  # of searched contexts, each of which needs keys of its own
        assembly = Assembly.empty(binary, history, rule is not None, self.searched)
        width, seats = assembly.width, SEATS if rule is None else 0
        self.parts = Parts(
            np.zeros(1, STATUS),
            Examples(np.zeros(1, NOTE), np.zeros((1, FIRST_COLUMN)), np.zeros((1, width))),
            assembly,
            Journal.empty(kept=rule is None),
            build(binary, rule, 1, width),
            Fit.empty(COLUMNS_AT if rule is None and not binary else 0),
            Seats(np.full(seats, EMPTY), np.zeros((2, width)), np.zeros(seats)),
            Relevance(np.full((width, 2), NOBODY), np.zeros((SAVING + 1, 1))),
            new_calibration(),
        )
        self.parts.seats.offer(range(assembly.layout[0]["movements_at"]))
        self._lookup: tuple[list[Column], Indices, list[int]] | None = None

    @property
    def rows(self) -> int:
        return int(self.parts.assembly.layout[0]["rows"])

    def run(self, plan: Indices, labels: Floats, table: Table, blend: Floats, out: Floats) -> None:
        """Run a plan's events, placing each new column after the first row that has it."""
        arrivals = self._arrivals(plan, table)
        first = 0
        for last in sorted({*arrivals, len(plan)}):
            sources = self.locate(table.columns)[0]
            for span in chunks(last - first, self._work()) if last - first > 1 else [slice(0, 1)]:
                event, end = first + span.start, min(first + span.stop, last)
                while event < end:
                    given = plan[event:end], labels[event:end], table.values, sources, blend, out
                    if not (ran := run_events(*given, self.parts)):
                        break
                    self.do_chores()
                    event += ran
            if last in arrivals:
                self._place(arrivals[last])
            first = last

    def locate(self, columns: list[Column]) -> tuple[Indices, list[int]]:
        """Where each of the model's columns is among these, and which of these are new."""
        if self._lookup is None or self._lookup[0] != columns:
            positions = {column: j for j, column in enumerate(columns)}
            sources = np.array([positions.pop(column, -1) for column in self.columns], np.int64)
            self._lookup = columns, sources, list(positions.values())
        return self._lookup[1:]

    def new_columns(self, table: Table) -> dict[Column, int]:
        """The first row with a value, for each column that has no place. Too many are refused."""
        if not (new := self.locate(table.columns)[1]) or not len(table.values):
            return {}
        present = ((table.values < LARGEST) & (table.values > -LARGEST))[:, new]
        rows = np.where(present.any(0), present.argmax(0), -1).tolist()
        firsts = {table.columns[j]: t for j, t in zip(new, rows, strict=True) if t >= 0}
        limit = MAX_MATRIX_COLUMNS if isinstance(self.rule, MatrixRule) else MAX_COLUMNS
        if (total := len(self.columns) + len(firsts)) > limit:
            raise InputError(
                f"This model takes at most {limit:,} columns, but would have {total:,}."
            )
        return firsts

    def reserve(self, slots: int) -> None:
        """Have at least this many slots for examples."""
        if (now := len(self.parts.examples.notes)) < slots:
            more = max(slots - now, now // 2)
            grown = (
                np.concatenate([array, np.zeros((more, *array.shape[1:]), array.dtype)])
                for array in self.parts.examples
            )
            self.parts = self.parts._replace(examples=Examples(*grown))

    def worth_of(self, context: int) -> float:
        parts = self.parts
        return parts.seats.worth(parts.mixture.filters, parts.assembly.features_of(context))

    def do_chores(self) -> None:
        if self.parts.status[0]["diverged"]:
            self._give_up()
        self._make_room()
        if is_due(self.parts.journal):
            self._search()

    def _mixture_for(self, assembly: Assembly) -> Mixture:
        return build(self.binary, self.rule, assembly.layout[0]["history_at"], assembly.width)

    def _work(self) -> int:
        width = self.parts.assembly.width
        return 200 + width * (width if isinstance(self.rule, MatrixRule) else 4)

    def _arrivals(self, plan: Indices, table: Table) -> dict[int, list[Column]]:
        """New columns, by the number of events up to their first value."""
        arrivals: dict[int, list[Column]] = {}
        if (new := self.new_columns(table)) and (
            observed := np.flatnonzero(plan[:, ACTION] & OBSERVE)
        ).size:
            for column, t in new.items():
                arrivals.setdefault(int(observed[t]) + 1, []).append(column)
        return arrivals

    def _place(self, columns: list[Column]) -> None:
        # In an order of their own, as a frame may list them otherwise than a dict.
        columns = sorted(columns, key=lambda c: (len(str(c.name)), str(c.name), c.kind))
        old, more = self.parts, len(columns)
        assembly, growth = old.assembly.widened([column.kind for column in columns])
        mixture = self._mixture_for(assembly)
        instil(mixture, knowledge_of(old.mixture), growth.moved)
        notes, rows, features = old.examples
        rows = np.hstack([rows, np.full((len(rows), more), np.nan)])
        self.parts = old._replace(
            examples=Examples(notes, rows, growth.spread(features)),
            assembly=assembly,
            journal=old.journal.widened(more),
            mixture=mixture,
            fit=old.fit.widened(more),
            seats=old.seats.widened(growth),
            relevance=old.relevance.widened(growth, more),
        )
        self.parts.seats.offer(growth.first)
        self.columns, self._lookup = self.columns + columns, None

    def _make_room(self) -> None:
        assembly = self.parts.assembly
        assembly = assembly._replace(contexts=assembly.contexts.with_room())
        self.parts = self.parts._replace(assembly=assembly)

    def _search(self) -> None:
        """Adopt the contexts that the journal favours, in place of the least useful others."""
        lines, assembly = self.parts.journal.take(), self.parts.assembly
        current = assembly.contexts.in_use()[: self.searched]
        kept = [context for context in current if context[0] != UNUSED]
        kinds = [column.kind for column in self.columns[:COLUMNS]]
        history = assembly.layout[0]["history"]
        chosen = find_contexts(lines[:, :-1], lines[:, -1], kinds, kept, self.searched, history)
        worths = {
            c: self.worth_of(c) if context in kept else -1.0
            for c, context in enumerate(current)
            if context not in chosen
        }
        free = sorted((c for c in worths if worths[c] < PROVEN), key=worths.__getitem__)
        for c, context in zip(free, (new for new in chosen if new not in kept), strict=False):
            self._adopt(c, context, lines)

    def _adopt(self, c: int, context: Cross, lines: Floats) -> None:
        assembly, features = self.parts.assembly, self.parts.assembly.features_of(c)
        self.adoptions += 1
        assembly.contexts.definitions[c] = definition(context, salt=-1 - self.adoptions)
        owners = [max(part.place - FIRST_COLUMN, NOBODY) for part in context if part != UNUSED]
        self.parts.relevance.owners[features] = owners[0], owners[-1]
        unlearn(self.parts.mixture, self.parts.seats, features)
        lowest = assembly.history.past[0]["lowest"]
        unit = 1.0 if self.binary else unit_of(assembly.history)
        for first in range(0, len(lines), REPLAYED):
            replay(self.parts.assembly.contexts, c, lines[first:][:REPLAYED], lowest, unit)
            self._make_room()

    def _give_up(self) -> None:
        """Only a rule that the user chose can diverge. Its weights start again."""
        assembly, step = self.parts.assembly, int(self.parts.mixture.vote[0]["updates"])
        self.parts.status[0]["diverged"] = False
        self.parts = self.parts._replace(mixture=self._mixture_for(assembly))
        raise DivergenceError(
            f"{type(self.rule).__name__} diverged at step {step:,}. Lower its step sizes, or "
            "leave the rule out: the default model cannot diverge.",
            step,
        )

    def _portable_parts(self) -> Any:
        knowledge: Any = knowledge_of(self.parts.mixture)
        return self.parts._replace(mixture=knowledge, fit=self.parts.fit._replace(address=0))

    def __getstate__(self) -> dict[str, Any]:
        parts = self.parts
        for array in parts.examples:  # what is only scratch must not make equal states differ
            array[NOW] = 0
        parts.seats.values[:] = parts.fit.frame[INPUT] = parts.relevance.tally[PART] = 0
        saved = _as_dicts(self._portable_parts())
        columns = [tuple(column) for column in self.columns]
        return {**vars(self), "parts": saved, "columns": columns, "_lookup": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.columns = [Column(*column) for column in attributes["columns"]]
        blank = Forecaster(self.binary, True, self.rule)._portable_parts()
        parts = _from_dicts(blank, attributes["parts"])
        mixture = self._mixture_for(parts.assembly)
        instil(mixture, parts.mixture, np.arange(parts.assembly.width))
        self.parts = parts._replace(mixture=mixture, fit=parts.fit.widened(0))


def _as_dicts(part: Any) -> Any:
    if not hasattr(part, "_asdict"):
        return part
    return {name: _as_dicts(value) for name, value in part._asdict().items()}


def _from_dicts(like: Any, saved: Any) -> Any:
    """Undo `_as_dicts`, given parts of the same types. Arrays become this model's own."""
    if isinstance(saved, dict):
        return type(like)(**{name: _from_dicts(getattr(like, name), saved[name]) for name in saved})
    return np.array(saved, order="C") if isinstance(saved, np.ndarray) else saved
