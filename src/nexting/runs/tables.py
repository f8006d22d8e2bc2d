"""What the runs that read a table have in common."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import takewhile
from threading import Event
from typing import Any, ClassVar

import polars as pl

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.runs.run import PREDICTIONS, Files, Outputs, Reader, Run
from nexting.sources.following import BLOCK_BYTES
from nexting.sources.streams import is_file
from nexting.tables import descriptions
from nexting.tables.batches import TableBatch
from nexting.tables.columns import ColumnType, Quotes
from nexting.tables.names import MOST_COLUMNS
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader
from nexting.tables.schema import Schema

LATE_COLUMNS = 300  # more than these, after the first rows, suggest keys that never repeat
ALL_ROWS = 1 << 62
CHANGEABLE = "drop", "missing", "date_format", "decimal", "sheet"


def preview(
    files: Files, options: ReadOptions, rows: int, only_named: bool = False
) -> Generator[tuple[pl.DataFrame, Schema]]:
    """The first rows, as far as they are in files: a pipe cannot be read twice."""
    reader = TableReader(options, None, None, None, files.encoding, BLOCK_BYTES, only_named)
    reader.needs_targets = False  # which is for the run itself to judge
    with closing(reader.read(list(takewhile(is_file, files.inputs)))) as batches:
        for frame in (frame for batch in batches for frame in batch.frames):
            yield frame[:rows], reader.schema
            if (rows := rows - len(frame)) <= 0:
                return


def are_alike(frame: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Whether no column has changed its kind."""
    kinds = frame.schema
    return all(
        len({kind, kinds.get(n, kind)} - {pl.Null()}) < 2 for n, kind in other.schema.items()
    )


class TableRun(Run):
    """A subclass gives `_learn` and `no_predictions`. `columns` are those whose types are known."""

    block_bytes: ClassVar[int | None] = None  # None suits the block to the table
    takes_future: ClassVar[bool] = False  # see `TableReader`
    skips_repeats: ClassVar[bool] = True  # rows that another of the files has had

    def __init__(self, options: ReadOptions, columns: dict[str, ColumnType] | None = None) -> None:
        super().__init__()
        self.options = options
        self.schema = Schema(columns=columns or {})
        self.model: Any = None  # made at the first row, if not before

    @property
    def rows(self) -> int:
        return self.schema.rows

    @property
    def restarts(self) -> float:
        """How often the time may step back with no row out of order."""
        return 0

    def reader(self, files: Files, stop: Event) -> Reader:
        return _Reader(self, files, stop)

    def learn(self, batch: TableBatch) -> Outputs:
        parts, start = [], 0
        for frame in batch.frames:
            parts.append(self._learn(frame, batch.rows[start : start + len(frame)], batch))
            start += len(frame)
        self.schema = batch.schema
        return {PREDICTIONS: lambda: pl.concat(parts)} if parts and not batch.late else {}

    def _learn(self, frame: pl.DataFrame, rows: Indices, batch: TableBatch) -> pl.DataFrame:
        """Learn one of the batch's frames, whose rows have these numbers. Returns their lines."""
        raise NotImplementedError

    def no_predictions(self) -> pl.DataFrame:
        """The columns of the predictions file, with no rows."""
        raise NotImplementedError

    def headers(self) -> Outputs:
        return {PREDICTIONS: self.no_predictions} if self.rows else {}

    def describe(self, quotes: Quotes | None = None) -> dict[str, Any]:
        return self.describe_table(quotes) | {"model": self.model.describe() if self.model else {}}

    def describe_table(self, quotes: Quotes | None) -> dict[str, Any]:
        return {
            "rows": self.schema.rows,
            "columns": descriptions.describe_columns(self.schema),
            "notes": list(descriptions.facts(self.schema, self.restarts)),
            "warnings": list(descriptions.warnings(self.schema, self.options, quotes or {})),
        }

    def resume(self, options: ReadOptions) -> None:
        """How cells are read may change. A flag that is left out keeps its saved value."""
        changes = {name: value for name in CHANGEABLE if (value := getattr(options, name))}
        for run in filter(None, [self, self.settled]):
            run.options = replace(run.options, **changes)


class _Reader:
    def __init__(self, run: TableRun, files: Files, stop: Event) -> None:
        self.files, self.stop = files, stop
        may_repeat = files.is_lasting or (len(files.inputs) > 1 and run.skips_repeats)
        self.table = TableReader(
            run.options,
            run.schema,
            run.position if may_repeat else None,
            stop,
            files.encoding,
            run.block_bytes,
            settled=(run.settled.schema, run.settled.position.seen) if run.settled else None,
            future=run.takes_future,
        )

    def batches(self) -> Generator[TableBatch]:
        usual_width, has_future = 0.0, False
        with closing(self.table.read(self.files.inputs, self.files.follow)) as batches:
            for batch in batches:
                width = len(batch.schema.columns) if batch.frames else 0
                has_future |= batch.future
                usual_width = usual_width or (width and width + LATE_COLUMNS)
                if width > usual_width:
                    usual_width = math.inf
                    self._meet_the_limit()
                yield batch
        if not (self.table.schema.rows or has_future or self.stop.is_set()):
            raise InputError(" ".join(["The input has no rows.", *self.table.remarks]))

    def _meet_the_limit(self) -> None:
        """A model is slow to take on a late column, so find out first if there are too many."""
        for _ in preview(self.files, self.table.options, 2 * MOST_COLUMNS):
            if self.stop.is_set():
                return

    def summary(self, run: TableRun, new: int) -> dict[str, Any]:
        summary = run.describe(self.table.quotes)
        summary["warnings"] += self.table.remarks
        new -= summary.get("left_out_rows", 0)
        return summary | {"new_rows": new, "repeated_rows": self.table.repeated}
