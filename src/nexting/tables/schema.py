"""All that has been inferred about a table, and the typing of each new block by it."""

import math
import re
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise

import numpy as np
import polars as pl

from nexting.state import Settings
from nexting.tables.cells import frame_of
from nexting.tables.columns import NUMBER, ColumnType, Context, read_column
from nexting.tables.names import check_width
from nexting.tables.options import ReadOptions
from nexting.values.dates import day_first

# Numbers under these names, such as Unix seconds, are watched for their order as dates are.
_is_time = re.compile(r"(unix.?)?(time(.?stamp)?|date(.?time)?|ts|epoch|year)", re.I).fullmatch


@dataclass(frozen=True)
class TimeOrder(Settings):
    """Which way a column of times runs."""

    last: float | None = None
    forwards: int = 0
    backwards: int = 0

    @property
    def newest_first(self) -> bool:
        return self.backwards > 2 * self.forwards

    def after(self, dates: pl.Series) -> "TimeOrder":
        ticks = dates.drop_nulls().to_physical().to_numpy()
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
class Schema(Settings):
    """Never changed in place, so the reader can run ahead of the state that is being saved."""

    rows: int = 0
    columns: dict[str, ColumnType] = field(default_factory=dict)
    clocks: dict[str, TimeOrder] = field(default_factory=dict)
    faults: dict[str, BadLines] = field(default_factory=dict)

    def told(self, reading: ReadOptions) -> "Schema":
        """With the order of day and month settled, if the user has now given it."""
        given, columns = reading.date_format, dict(self.columns)
        for name, column in self.columns.items():
            if len(column.formats) > 1 and "%d" in given and "%m" in given:
                agreeing = (f for f in column.formats if day_first(f) == day_first(given))
                columns[name] = replace(column, formats=tuple(agreeing))
        return replace(self, columns=columns)

    def with_faults(self, found: list[tuple[str, int]], file: str) -> "Schema":
        faults = dict(self.faults)
        for what, line in found:
            fault = faults.get(what, BadLines(0, line, file))
            faults[what] = replace(fault, count=fault.count + 1)
        return replace(self, faults=faults)

    def plain_numbers(self, context: Context, names: list[str]) -> list[str]:
        """Those of the columns in which a plain float needs no second look."""
        new = ColumnType()
        return [name for name in names if context.takes_plain_numbers(self.columns.get(name, new))]

    def read(self, cells: pl.DataFrame, context: Context) -> tuple["Schema", list[pl.DataFrame]]:
        """The rows as values: one frame, or several if a column changes its kind among them."""
        columns = self.columns | {n: ColumnType() for n in cells.columns if n not in self.columns}
        check_width(len(columns), "The input")
        plain = set(self.plain_numbers(context, cells.columns))
        known = []
        for series in _cleaned(cells, plain, context):
            name = series.name
            columns[name], parts = _typed(columns[name], series, self.rows + 1, context)
            if columns[name].kind:  # until then, a column has no type to be given in
                known.append(parts)
        frames = _aligned(known, len(cells))
        clocks = dict(self.clocks)
        for part in chain.from_iterable(known):
            if part.dtype == pl.Datetime or (_is_time(part.name) and part.dtype == pl.Float64):
                clocks[part.name] = clocks.get(part.name, TimeOrder()).after(part)
        return replace(self, rows=self.rows + len(cells), columns=columns, clocks=clocks), frames


def _cleaned(cells: pl.DataFrame, plain: set[str], context: Context) -> list[pl.Series]:
    """Text without its padding and missing marks; as floats where it is all plain numbers."""
    if pl.String not in cells.dtypes:
        return cells.get_columns()
    text = pl.col(pl.String)
    marked = text.is_in(context.reading.missing_text)
    if marks := context.reading.missing_numbers:
        marked |= text.cast(pl.Float64, strict=False).is_in(marks).fill_null(False)
    unmarked = pl.when(marked.not_()).then(text)
    columns = cells.with_columns(text.str.strip_chars()).with_columns(unmarked).get_columns()
    for index, series in enumerate(columns):
        if series.dtype == pl.String and series.name in plain:
            numbers = series.cast(pl.Float64, strict=False)
            columns[index] = numbers if numbers.null_count() == series.null_count() else series
    return columns


def _typed(
    column: ColumnType, cells: pl.Series, first_row: int, context: Context
) -> tuple[ColumnType, list[pl.Series]]:
    marks = context.reading.missing_numbers
    if cells.dtype != pl.String:
        numbers = _without(cells, marks)
        if count := numbers.count():
            column = replace(column, kind=NUMBER, values=column.values + count)
        return column, [numbers]
    steps = list(read_column(column, cells, first_row, context))
    column, parts = steps[-1][0], _joined([part for _, part in steps])
    usable = [_without(part, marks) for part in parts]
    lost = sum(a.null_count() - b.null_count() for a, b in zip(usable, parts, strict=True))
    return replace(column, unusable=column.unusable + lost), usable


def _joined(parts: list[pl.Series]) -> list[pl.Series]:
    """Neighbours of one type as one piece. Accents are given one spelling."""
    joined: list[pl.Series] = []
    for part in filter(len, parts):
        if part.dtype == pl.String and part.str.len_bytes().sum() != part.str.len_chars().sum():
            part = part.str.normalize("NFC")  # slow, and of no use on ASCII
        if joined and joined[-1].dtype == part.dtype:
            part = pl.concat([joined.pop(), part])
        joined.append(part)
    return joined


def _aligned(columns: list[list[pl.Series]], height: int) -> list[pl.DataFrame]:
    """Frames that end wherever a piece of any column does."""
    ends = [list(accumulate(map(len, parts))) for parts in columns if len(parts) > 1]
    if not ends:
        return [frame_of([parts[0] for parts in columns], height)]
    cuts = sorted({0}.union(*ends))
    return [
        pl.DataFrame([_stretch(parts, start, stop) for parts in columns])
        for start, stop in pairwise(cuts)
    ]


def _stretch(parts: list[pl.Series], start: int, stop: int) -> pl.Series:
    for part in parts:
        if stop <= len(part):
            break
        start, stop = start - len(part), stop - len(part)
    return part[start:stop]


def _without(series: pl.Series, marks: list[float]) -> pl.Series:
    """With a null for each number that is not finite, or is one of `marks`."""
    if series.dtype != pl.Float64 or (not marks and math.isfinite(series.sum())):
        return series
    values = series.to_numpy()
    return series.set(pl.Series(~np.isfinite(values) | np.isin(values, marks)), None)
