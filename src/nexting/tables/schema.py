"""All that has been inferred about a table, and the typing of each new block by it."""

import math
import re
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.state import Settings
from nexting.tables import lookahead, sentinels
from nexting.tables.cells import (
    as_declared,
    as_text,
    column_of,
    unmarked,
    usable,
    without,
)
from nexting.tables.columns import (
    DATE,
    NUMBER,
    TEXT,
    TYPES,
    ColumnType,
    Context,
    Quotes,
    Stretch,
    read_column,
)
from nexting.tables.names import check_width, quoted
from nexting.tables.options import ReadOptions
from nexting.tables.sentinels import Extremes
from nexting.values.dates import day_first, ending_of

_NEW, _NUMBERS = ColumnType(), ColumnType(NUMBER)
_names_time = re.compile(r"(unix.?)?(time(.?stamp)?|date(.?time)?|ts|epoch|year)", re.I).fullmatch


@dataclass(frozen=True)
class TimeOrder(Settings):
    """Which way a column of times runs."""

    last: float | None = None
    forwards: int = 0
    backwards: int = 0

    @property
    def newest_first(self) -> bool:
        return self.backwards > 2 * self.forwards

    def after(self, times: pl.Series) -> "TimeOrder":
        ticks = times.drop_nulls().to_physical().to_numpy()
        if not len(ticks):
            return self
        steps = np.diff(ticks, prepend=ticks[0] if self.last is None else self.last)
        forwards, backwards = int((steps > 0).sum()), int((steps < 0).sum())
        return TimeOrder(ticks[-1].item(), self.forwards + forwards, self.backwards + backwards)


@dataclass(frozen=True)
class BadLines(Settings):
    """Lines that had the same thing wrong with them."""

    count: int
    first_line: int
    file: str


@dataclass(frozen=True)
class RowIdentity(Settings):
    """The columns that rows are told apart by. Fixed at the start, so that digests stay alike."""

    columns: tuple[str, ...] = ()
    times: tuple[str, ...] = ()  # among those
    dated: bool = False  # the times are not mere steps


@dataclass(frozen=True)
class Schema(Settings):
    """Never changed in place, so the reader can run ahead of the state that is being saved."""

    rows: int = 0
    last_row: int = 0  # the highest number that a row has had
    columns: dict[str, ColumnType] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # of cells that were not marked as missing
    orders: dict[str, TimeOrder] = field(default_factory=dict)
    extremes: dict[str, Extremes] = field(default_factory=dict)
    faults: dict[str, BadLines] = field(default_factory=dict)
    header: tuple[str, ...] = ()  # the latest file's separator and names, for one that has none
    reversed_by: str = ""  # the column by which a file ran newest first
    identity: RowIdentity = RowIdentity()

    def told(self, options: ReadOptions) -> "Schema":
        """With what the user has now said: columns of text, and the order of day and month."""
        given, columns = options.date_format, dict(self.columns)
        for name, column in self.columns.items():
            if len(column.formats) > 1 and "%d" in given and "%m" in given:
                agreeing = (f for f in column.formats if day_first(f) == day_first(given))
                columns[name] = replace(column, formats=tuple(agreeing))
        for name in (*options.series, *options.text):
            if columns.get(name, _NEW).kind != TEXT or not columns[name].final:
                columns[name] = ColumnType(TEXT, final=True)
        return replace(self, columns=columns)

    def for_other_rows(self) -> "Schema":
        """With each column's type settled, and nothing counted."""
        columns = {
            name: replace(column, final=True, unusable=0, strays=0, first=0, first_stray=0)
            for name, column in self.columns.items()
            if column.kind
        }
        return Schema(columns=columns, header=self.header)

    def with_faults(self, found: list[tuple[str, int]], file: str) -> "Schema":
        faults = dict(self.faults)
        for what, line in found:
            fault = faults.get(what, BadLines(0, line, file))
            faults[what] = replace(fault, count=fault.count + 1)
        return replace(self, faults=faults)

    def plain_numbers(self, context: Context, names: list[str]) -> list[str]:
        """Those of the columns in which a plain float needs no second look."""
        takes, columns = context.takes_plain_numbers, self.columns
        return [n for n in names if takes(columns.get(n, _NEW)) and n not in context.declared]

    def foreseen(self, cells: pl.DataFrame, context: Context, new_file: bool = False) -> "Schema":
        """With a type for each column that has its first values here."""
        columns = self.columns | {name: _NEW for name in cells.columns if name not in self.columns}
        check_width(len(columns), "The input")
        first: dict[str, Any] = {}
        for name in cells.columns:
            column = columns[name]
            if column.kind and not (column.kind == DATE and new_file):
                continue
            first = first or cells.row(0, named=True)
            if not column.kind and lookahead.is_ordinary_number(first[name], context):
                columns[name] = _NUMBERS
                continue
            values = column_of(cells, name)
            if values.dtype == pl.String:
                values = unmarked(values, name, context, name in context.declared)
            if not len(values := usable(values, context.options.missing_numbers).drop_nulls()):
                continue
            if not column.kind:
                columns[name] = lookahead.first_type(values, name, context)
            elif not values.dtype.is_temporal():
                given = context.options.date_format
                columns[name] = lookahead.with_new_format(column, values, given)
            if name == context.options.time and columns[name].kind == TEXT:
                raise InputError(
                    f"{quoted(name)} cannot be the time: it holds {quoted(values[0])}, which is "
                    "no date or number. If it is a date, say how it is written with --date-format."
                )
        return replace(self, columns=columns)

    def cleaned(self, cells: pl.DataFrame, context: Context) -> pl.DataFrame:
        """With nulls for missing cells. Each column is text, or else has its kind's type."""
        cleaned, has_marks = cells.clone(), bool(context.options.missing_numbers)
        for place, (name, series) in enumerate(
            zip(cells.columns, cells.get_columns(), strict=True)
        ):
            is_plain = isinstance(series.dtype, pl.Float64) and self.columns[name].kind == NUMBER
            if not is_plain or has_marks or not math.isfinite(series.sum()):
                series = self._cleaned(series.alias(""), name, context)
                cleaned.replace_column(place, series.alias(name))
        return cleaned

    def _cleaned(self, cells: pl.Series, name: str, context: Context) -> pl.Series:
        column, marks = self.columns[name], context.options.missing_numbers
        if cells.dtype != pl.String:
            values = usable(cells if cells.dtype == pl.Float64 else as_declared(cells), marks)
            if values.dtype == TYPES.get(column.kind):
                return values
            cells = as_text(cells).set(values.is_null(), None)
        cells = unmarked(cells, name, context, column.kind == TEXT and name in context.declared)
        if column.kind == NUMBER and context.takes_plain_numbers(column):
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers.null_count() == cells.null_count():
                return usable(numbers, marks)
        return cells

    def read(
        self, cells: pl.DataFrame, rows: Indices, context: Context, quotes: Quotes
    ) -> tuple["Schema", list[pl.DataFrame]]:
        """Cleaned cells as values: one frame, or several if a column changes kind among them."""
        columns, counts, pieces = dict(self.columns), dict(self.counts), {}
        nulls = cells.null_count().row(0) if cells.width else ()
        for name, dtype, missing in zip(cells.columns, cells.dtypes, nulls, strict=True):
            is_read = columns[name].kind == TEXT and columns[name].final and not context.accented
            if columns[name].kind and isinstance(dtype, pl.String) and not is_read:
                stretch = Stretch(name, counts.get(name, 0), rows, quotes)
                steps = read_column(columns[name], column_of(cells, name), stretch, context)
                columns[name], pieces[name] = _typed(list(steps), context)
                if columns[name].kind == DATE:
                    columns[name] = _with_ending(
                        columns[name], column_of(cells, name), pieces[name]
                    )
            counts[name] = counts.get(name, 0) + len(rows) - missing
        # Until a column has a kind, it has no type to be given in.
        frames = _aligned(without(cells, [n for n in cells.columns if not columns[n].kind]), pieces)
        schema = replace(self, columns=columns, counts=counts, rows=self.rows + len(rows))
        for frame in frames:
            schema = schema._watching(frame, context.options.target)
        return replace(schema, last_row=max(self.last_row, int(rows.max()))), frames

    def _watching(self, frame: pl.DataFrame, target: str) -> "Schema":
        """With the order of these times, and the extremes of these numbers, taken in."""
        orders, extremes = dict(self.orders), dict(self.extremes)
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
            is_number = isinstance(dtype, pl.Float64)
            if isinstance(dtype, pl.Datetime) or (is_number and _names_time(name)):
                orders[name] = orders.get(name, TimeOrder()).after(column_of(frame, name))
            has_room = name in extremes or len(extremes) < sentinels.MOST_COLUMNS
            if is_number and (has_room or name == target):
                extremes[name] = extremes.get(name, Extremes()).after(column_of(frame, name))
        return replace(self, orders=orders, extremes=extremes)


def _typed(
    steps: list[tuple[ColumnType, pl.Series]], context: Context
) -> tuple[ColumnType, list[pl.Series]]:
    """A column's values in as few pieces as their types allow. Accents are given one spelling."""
    column, lost, pieces = steps[-1][0], 0, list[pl.Series]()
    for piece in (piece for _, piece in steps if len(piece)):
        if context.accented and piece.dtype == pl.String and _has_accents(piece):
            piece = piece.str.normalize("NFC")
        values = usable(piece, context.options.missing_numbers)
        lost += values.null_count() - piece.null_count()
        is_alike = pieces and pieces[-1].dtype == values.dtype
        pieces.append(pl.concat([pieces.pop(), values]) if is_alike else values)
    return replace(column, unusable=column.unusable + lost), pieces


def _with_ending(column: ColumnType, cells: pl.Series, pieces: list[pl.Series]) -> ColumnType:
    dates = cells[len(cells) - len(pieces[-1]) :].filter(pieces[-1].is_not_null())
    return replace(column, ending=ending_of(dates[-1])) if len(dates) else column


def _has_accents(text: pl.Series) -> bool:
    return text.str.len_bytes().sum() != text.str.len_chars().sum()


def _aligned(frame: pl.DataFrame, pieces: dict[str, list[pl.Series]]) -> list[pl.DataFrame]:
    """The frame with these columns in place, cut wherever a piece of any of them ends."""
    cuts = {0, len(frame)}.union(*(accumulate(map(len, parts)) for parts in pieces.values()))
    frames = []
    for start, stop in pairwise(sorted(cuts)):
        frames.append(frame[start:stop] if len(cuts) > 2 else frame)
        for name, parts in pieces.items():
            values = _stretch(parts, start, stop).alias(name)
            frames[-1].replace_column(frame.get_column_index(name), values)
    return frames


def _stretch(parts: list[pl.Series], start: int, stop: int) -> pl.Series:
    for part in parts:
        if stop <= len(part):
            break
        start, stop = start - len(part), stop - len(part)
    return part[start:stop]
