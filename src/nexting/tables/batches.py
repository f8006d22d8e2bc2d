"""Rows typed and handed on in batches, each with the schema and the position that follow it."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from nexting.compiler.sparse import Indices
from nexting.sources.bookmarks import Bookmark
from nexting.sources.digests import Digests
from nexting.sources.following import Follower, Source
from nexting.sources.position import Batch
from nexting.sources.seen import SeenRows
from nexting.tables.cells import rows_of
from nexting.tables.columns import Context, Quotes
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema


@dataclass(frozen=True)
class TableBatch(Batch):
    """There may be no rows, and only a position."""

    schema: Schema
    frames: list[pl.DataFrame] = field(default_factory=list)  # Float64, String, Datetime or Time
    rows: Indices = field(default_factory=lambda: np.zeros(0, np.int64))  # their numbers
    newest_first: bool = False  # their file is, so their numbers fall
    late: bool = False  # they have been predicted before, and only now have their targets
    future: bool = False  # they have no targets, end their series, and will be read again

    @property
    def is_empty(self) -> bool:
        return not (self.frames or self.retracts)


@dataclass(frozen=True)
class Rows:
    """Cleaned cells that have yet to be typed."""

    frame: pl.DataFrame
    numbers: Indices
    digests: Digests | None  # if a position is being kept
    source: Source
    context: Context
    faults: dict[int, tuple[str, int]] = field(default_factory=dict)  # by the rows' numbers
    newest_first: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    def where(self, chosen: np.ndarray) -> "Rows":
        if chosen.all():
            return self
        places = np.flatnonzero(chosen)
        digests = None if self.digests is None else self.digests[places]
        frame = rows_of(self.frame, places)
        return replace(self, frame=frame, numbers=self.numbers[places], digests=digests)


@dataclass
class Batcher:
    """Keeps the schema, and the follower's position, in step with the rows that are handed on."""

    options: ReadOptions
    schema: Schema
    follower: Follower
    settled: tuple[Schema, SeenRows] | None  # as they were before the provisional rows
    quotes: Quotes = field(default_factory=dict)
    retracts: bool = False

    def final(self, rows: Rows, mark: Bookmark | None = None) -> TableBatch:
        """These settle any provisional rows before them."""
        position = self.follower.position
        return self._new(rows, mark, position.provisional if position and not len(rows) else 0)

    def provisional(self, rows: Rows, mark: Bookmark | None, joins: bool) -> TableBatch:
        """These stand or fall with the last provisional rows if they `join` them, or it is safe."""
        position = self.follower.position
        assert position
        earlier = position.provisional if joins or position.are_provisional_blank() else 0
        if not earlier:
            self.settled = self.schema, position.seen
        return self._new(rows, mark, earlier + len(rows))

    def future(self, rows: Rows) -> TableBatch:
        return self._batch(rows, self._typed(rows)[1], future=True)

    def revised(self, rows: Rows, labelled: np.ndarray) -> TableBatch:
        """Remember rows as they are now, and hand on those that have gained their targets.

        Their `numbers` count among the rows seen.
        """
        position, target = self.follower.position, self.options.target
        assert position and rows.digests  # noqa: PT018
        seen = position.seen.revised(rows.numbers - 1, rows.digests.rows)
        self.follower.position, late = replace(position, seen=seen), rows.where(labelled)
        frames = self._typed(late)[1]
        counts = {target: self.schema.counts.get(target, 0) + len(late)} if len(late) else {}
        self.schema = replace(self.schema, counts=self.schema.counts | counts)
        return self._batch(late, frames, late=True)

    def retract(self) -> None:
        """Go back to before the provisional rows. The next batch says so."""
        position = self.follower.position
        assert self.settled and position  # noqa: PT018
        (schema, seen), self.settled = self.settled, None
        self.schema = replace(schema, identity=self.schema.identity).told(self.options)
        self.follower.position, self.retracts = position.retracted(seen), True

    def _new(self, rows: Rows, mark: Bookmark | None, provisional: int) -> TableBatch:
        if position := self.follower.position:
            seen = position.seen
            seen = seen.plus(rows.digests, rows.source.serial) if rows.digests else seen
            position = replace(position, seen=seen, provisional=provisional)
            self.follower.position = position.marked([mark])
        numbers = rows.numbers.tolist() if rows.faults else []
        faults = [rows.faults[number] for number in numbers if number in rows.faults]
        schema, frames = self._typed(rows)
        self.schema = schema.with_faults(faults, rows.source.name)
        return self._batch(rows, frames)

    def _typed(self, rows: Rows) -> tuple[Schema, list[pl.DataFrame]]:
        if not len(rows):
            return self.schema, []
        return self.schema.read(rows.frame, rows.numbers, rows.context, self.quotes)

    def _batch(
        self, rows: Rows, frames: list[pl.DataFrame], late: bool = False, future: bool = False
    ) -> TableBatch:
        retracts, self.retracts = self.retracts, False
        batch = TableBatch(self.schema, frames, rows.numbers, rows.newest_first, late, future)
        return replace(batch, position=self.follower.position, retracts=retracts)
