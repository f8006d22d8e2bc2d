"""The parts of a ready-made model, and what its compiled loop leaves to Python.

That is whatever allocates: placing new columns, growing tables and searching for contexts. Each
falls due at a fixed event of the stream, so results do not depend on how its rows are grouped.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nexting.compiler.jit import CHUNK, uninterrupted
from nexting.errors import InputError
from nexting.features.scaling import LARGEST
from nexting.models import adoption, recipe
from nexting.models.encoding.columns import Column, Name, Table
from nexting.models.encoding.contexts import UNUSED, Part
from nexting.models.encoding.encoder import ITSELF, MOST_TOKENS, WORDS, Encoder
from nexting.models.encoding.history import History
from nexting.models.encoding.replay_buffer import (
    ReplayBuffer,
)
from nexting.models.ensemble import Ensemble
from nexting.models.events import OBSERVE, Batch, Parts, run_events
from nexting.models.example import FIRST_COLUMN, Example, Slots
from nexting.models.heads.head import Head
from nexting.models.members.kalman import KalmanFilters
from nexting.models.members.linear import LinearMember
from nexting.models.members.member import Member
from nexting.models.relevance import Relevance
from nexting.models.vote import Voting
from nexting.rules.contract import MatrixRule, Rule
from nexting.state.shapes import Sizes

FIRST_SEARCH, LONGEST_WAIT = 64, 1 << 16
SEARCH_GROWTH = 0.6  # searches thin out in step with the stream's length
MOST_COLUMNS, MOST_MATRIX_COLUMNS = 100_000, 2_000
NEVER = 1 << 62
MOST_WAITING_BYTES = 1 << 30


class Predictor(Parts):
    transient = ("example",)

    def __init__(
        self, head: Head, history: bool, horizon: int, rule: Rule | None, time: Name | None
    ) -> None:
        self.head, self.horizon, self.rule, self.time = head, horizon, rule, time
        self.uses_history = history
        self.columns: list[Column] = []
        past = History(history and head.outputs == 1, recipe.LAGS, recipe.TREND_RATES)
        self.encoder = Encoder(head, past, rule is None, 0 if rule else recipe.SEARCHED_CONTEXTS)
        rows = 0 if rule else recipe.REPLAYED_ROWS
        self.ensemble = Ensemble(ReplayBuffer(rows, self.encoder.inputs.size, head.outputs))
        self.relevance, self.search_at = Relevance(), NEVER if rule else FIRST_SEARCH
        self.slots = Slots(**self.sizes(tokens=0), slots=1 + horizon)
        if rule:
            self.add(LinearMember(type(rule).__name__, rule, is_alone=True), "linear")
            self.ensemble.stages[0].vote.shares[:] = 0, 1
        self._restore()
        if not rule and head.outputs == 1:  # with no record to go by, they start level
            shares = self.ensemble.stages[0].vote.shares
            shares[:] = 1 / shares.size

    def sizes(self, **others: int) -> Sizes:
        """The dimensions that the parts share."""
        encoder, buffer = self.encoder, self.ensemble.buffer
        return {
            "columns": len(self.columns),
            "row": FIRST_COLUMN + len(self.columns),
            "features": encoder.features,
            "inputs": encoder.inputs.size,
            "series": encoder.clock.times.size,
            "lags": encoder.history.lags.shape[1],
            "trends": encoder.history.trend_rates.size,
            "outputs": self.head.outputs,
            "voters": self.ensemble.number_voters(),
            "capacity": len(buffer.inputs),
            "encoded": buffer.encoding.size,
            "tokens": others["tokens"] if others else self.slots.tokens.shape[1],
        }

    def check_shapes(self, given: Sizes | None = None) -> Sizes:
        sizes = self.sizes()
        if len(self.slots.origins) < 1 + self.horizon * sizes["series"]:
            raise ValueError("there are too few slots for the horizon")
        return super().check_shapes(sizes)

    def _restore(self) -> None:
        self.columns = [Column(*column) for column in self.columns]
        self._refresh()
        self.finish_growth()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"columns": [tuple(column) for column in self.columns]}

    def _refresh(self) -> None:
        """After any array has been replaced."""
        sizes = self.sizes()
        for member in self.ensemble.members():
            member.allocate(**sizes)
            member.attach(self.head, self.ensemble.buffer, self.encoder)
        self.example = Example(**sizes)

    def grow(self, dimension: str, size: int) -> None:
        self.resize(dimension, size)
        self._refresh()

    def add(self, member: Member, stage: str) -> None:
        """Let a member join, with no vote."""
        voting = Voting(0.0) if self.rule and not self.ensemble.stages else recipe.STAGES[stage]
        voting = replace(voting, is_relative=voting.is_relative and self.head.has_dispersion)
        member.allocate(**self.sizes())
        member.attach(self.head, self.ensemble.buffer, self.encoder)
        sources = self.ensemble.add(member, stage, voting, list(recipe.STAGES))
        self.slots.votes = np.ascontiguousarray(self.slots.votes[:, sources])
        self._refresh()

    def _recruit(self) -> None:
        names = {member.name for member in self.ensemble.members()}
        for stage, name, make in (
            () if self.rule else recipe.members(self.head, self.encoder, self.uses_history)
        ):
            if name not in names:
                self.add(make(), stage)

    def waiting_bytes(self, slots: int, more_columns: int) -> int:
        sizes, encoder = self.sizes(), self.encoder
        numbers = sizes["row"] + sizes["features"] + sizes["inputs"] + 2 * sizes["tokens"]
        numbers += sizes["voters"] * sizes["outputs"] + more_columns * (2 + encoder.movement_count)
        return 8 * slots * numbers

    def require_room(self, slots: int, more_columns: int = 0) -> None:
        if (size := self.waiting_bytes(slots, more_columns)) > MOST_WAITING_BYTES:
            remedy = "a shorter horizon" if self.horizon else "a lower max_waiting"
            raise InputError(
                f"{slots - 1:,} examples would wait for their targets, in {size / 2**30:.1f} GB, "
                f"which is over the limit of 1 GB. Use {remedy}, or fewer columns."
            )

    @uninterrupted()
    def reserve(self, slots: int, series: int) -> None:
        """Have room for at least so many waiting examples and series."""
        if series > self.encoder.clock.times.size:
            self.grow("series", max(series, self.encoder.clock.times.size * 5 // 4))
        slots = max(slots, 1 + self.horizon * self.encoder.clock.times.size)
        if slots > len(self.slots.origins):
            self.slots.resize("slots", slots if self.horizon else 1 << (slots - 1).bit_length())

    def batch_for(self, table: Table, results: int = 1) -> Batch:
        places = {column: j for j, column in enumerate(table.columns)}
        sources = np.array([places.get(column, -1) for column in self.columns], np.int64)
        return Batch(table, sources, results)

    def new_columns(self, table: Table) -> dict[Column, int]:
        """The first row with a value, for each column that has no place. Too many are refused."""
        known = set(self.columns)
        new = [j for j, column in enumerate(table.columns) if column not in known]
        if not (new and len(table.values)):
            return {}
        present = np.abs(table.values[:, new]) < LARGEST
        rows = np.where(present.any(0), present.argmax(0), -1).tolist()
        firsts = {table.columns[j]: t for j, t in zip(new, rows, strict=True) if t >= 0}
        limit = MOST_MATRIX_COLUMNS if isinstance(self.rule, MatrixRule) else MOST_COLUMNS
        if (total := len(self.columns) + len(firsts)) > limit:
            raise InputError(
                f"This model takes at most {limit:,} columns, but would have {total:,}."
            )
        return firsts

    def run(
        self, batch: Batch, table: Table, new: dict[Column, int], example: Example | None = None
    ) -> None:
        """Run a batch's events, placing each new column after the first row that has it.

        With an `example` of their own, events that only predict may run beside others that do.
        """
        arrivals: dict[int, list[Column]] = {}
        observed = np.flatnonzero(batch.events["action"] & OBSERVE) if new else np.zeros(0)
        for column, t in new.items() if observed.size else ():
            arrivals.setdefault(int(observed[t]) + 1, []).append(column)
        event = 0
        for last in sorted({*arrivals, len(batch.events)}):
            while event < last:
                stop = min(last, event + max(CHUNK // self._work(), 1))
                event = run_events(self, example or self.example, batch, event, stop)
                if event < 0:
                    event = ~event
                    self.maintain()
            if last in arrivals:
                self.place(arrivals[last])
                batch.sources = self.batch_for(table._replace(values=table.values[:0])).sources

    def _work(self) -> int:
        width = self.encoder.features
        return (
            2000
            + width * (width if isinstance(self.rule, MatrixRule) else 4)
            + 500 * self.head.outputs
        )

    @uninterrupted()
    def place(self, columns: list[Column]) -> None:
        """Take on columns whose first values were in the last row observed."""
        # In an order of their own, as a frame may list them otherwise than a dict.
        columns = sorted(columns, key=lambda c: (len(str(c.name)), str(c.name), c.kind))
        numbered = list(enumerate(columns, len(self.columns)))
        self.grow_features(columns, [j for j, c in numbered if c.kind == "category"])
        encoder = self.encoder
        for j, (name, kind) in numbered:
            if kind == "words":
                encoder.tokens[j] = WORDS
            is_time = kind == "timestamp" if self.time is None else name == self.time
            if is_time and kind in ("timestamp", "number") and encoder.time_place < 0:
                encoder.time_place, encoder.clock.is_dated = FIRST_COLUMN + j, kind == "timestamp"
            if kind == "time of day" and encoder.time_of_day_place < 0:
                encoder.time_of_day_place = FIRST_COLUMN + j
        self.finish_growth()

    def grow_features(self, columns: Sequence[Column], categories: list[int]) -> None:
        """With these columns, and a context for each of the columns numbered in `categories`."""
        encoder, kinds = self.encoder, [column.kind for column in columns]
        contexts = encoder.contexts.salts.size
        more = len(categories) if encoder.context_width else 0
        growth = encoder.plan_growth(kinds, more)
        self.columns = [*self.columns, *columns]
        self.resize("columns", len(self.columns))
        self.resize("row", FIRST_COLUMN + len(self.columns))
        self.resize("features", growth.width, growth.moved)
        self.resize("contexts", contexts + more)
        encoder.describe_columns(kinds, growth)
        for member in self.ensemble.members():
            member.grow(growth)
        for c, j in enumerate(categories, contexts):
            if more:
                encoder.define_context(c, (Part(FIRST_COLUMN + j), UNUSED), salt=FIRST_COLUMN + j)
            else:
                encoder.tokens[j] = ITSELF

    def finish_growth(self) -> None:
        if inputs := self.encoder.missing_inputs([column.kind for column in self.columns]):
            self.resize("inputs", self.encoder.inputs.size + len(inputs))
            self.encoder.inputs[-len(inputs) :] = inputs
        tokens = self.encoder.tokens
        count = MOST_TOKENS if (tokens == WORDS).any() else min((tokens > 0).sum(), MOST_TOKENS)
        self.grow("tokens", int(count))
        self._recruit()

    @uninterrupted()
    def maintain(self) -> None:
        if self.head.is_full:
            old = self.head.outputs
            self.head.outputs, self.head.is_full = 4 * -(-old * 3 // 8), False
            self.grow("outputs", self.head.outputs)
            self.ensemble.buffer.baselines[:, old:] = -np.log1p(self.head.labels)  # as in `unlink`
        if self.clock_changes != self.encoder.clock.changes:
            self.clock_changes = self.encoder.clock.changes
            self._refresh()
            self._recruit()
        self.encoder.contexts.make_room()
        if self.ensemble.updates >= self.search_at:
            self.search_at += min(int(self.search_at * SEARCH_GROWTH), LONGEST_WAIT)
            adoption.search(self)
        self.ensemble.maintain(self.encoder.inputs, self.grow)

    def worth_of(self, context: int) -> float:
        filters = (m for m in self.ensemble.members() if isinstance(m, KalmanFilters))
        return sum(each.worth_of(self.encoder.features_of(context)) for each in filters)
