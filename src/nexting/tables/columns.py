"""What a column holds, inferred from its cells so far, and its cells as values.

Most cells are read by one vectorised call and teach nothing. The others are taken one by one, in
order, and only they can change what is known. So the result never depends on how rows were grouped.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from nexting.errors import InputError
from nexting.state import Settings
from nexting.tables.dates import read_dates
from nexting.tables.names import quoted
from nexting.tables.options import ReadOptions
from nexting.values.dates import (
    date_formats,
    day_first,
    read_date,
    swappable,
    time_formats,
)
from nexting.values.numbers import readings

NUMBER, TEXT, DATE, TIME = "number", "text", "date", "time"
TYPES: dict[str, pl.DataType] = {
    NUMBER: pl.Float64(),
    TEXT: pl.String(),
    DATE: pl.Datetime("us"),
    TIME: pl.Time(),
}
EVIDENCE = 40  # distinct cells, after which a column's kind is final
LONGEST_WORD = 100


@dataclass(frozen=True)
class ColumnType(Settings):
    """A column takes its first cell's kind, until another kind has shown more distinct cells."""

    kind: str = ""
    final: bool = False
    seen: tuple[tuple[str, str], ...] = ()  # the distinct words and misfits, with their kinds
    formats: tuple[str, ...] = ()  # two while the day and the month could be swapped
    decimal: str = ""
    doubt: str = ""  # the first cell such as 1,234 that had to be read by a guess
    guess: str = ""  # the decimal mark that was guessed
    values: int = 0  # cells that were not marked as missing
    unusable: int = 0  # of those, numbers that were infinite or equal to a missing mark
    strays: int = 0  # and cells of another kind
    first: tuple[int, str] = (0, "")  # row and cell; kept for text, in case that is the stray
    first_stray: tuple[int, str] = (0, "")


@dataclass(frozen=True)
class Context:
    """What bears on a cell from outside its column."""

    reading: ReadOptions
    semicolons: bool = False  # such files come from where 1.234 may be over a thousand
    commas: bool = False  # the file's first row has a decimal comma, and no decimal point

    def takes_plain_numbers(self, column: ColumnType) -> bool:
        """Whether a cell that is a plain float is just that, with nothing to learn from it."""
        if column.kind != NUMBER and (column.kind or self.reading.date_format):
            return False
        return (self.reading.decimal or (column.decimal if self.semicolons else ".")) == "."


def kind_of(cell: str, date_format: str = "") -> tuple[str, tuple[str, ...]]:
    """The kind of one cell, with the formats that fit it."""
    if not (date_format and read_date(cell, date_format)) and readings(cell):
        return NUMBER, ()
    if formats := date_formats(cell, date_format):
        return DATE, formats
    if formats := time_formats(cell):
        return TIME, formats
    return TEXT, ()


def read_column(
    column: ColumnType, cells: pl.Series, first_row: int, context: Context
) -> Iterator[tuple[ColumnType, pl.Series]]:
    """The values of stripped cells, null where missing: a piece for each way of reading them."""
    while len(cells):
        if not column.kind:
            if cells.null_count() == len(cells):
                yield column, cells
                return
            kind, formats = kind_of(cells.drop_nulls()[0], context.reading.date_format)
            column = replace(column, kind=kind, formats=formats)
        column, values = _Pass(column, cells, first_row, context).run()
        yield column, values
        cells, first_row = cells[len(values) :], first_row + len(values)


class _TurnError(Exception):
    """The column is to be read in another way, from the present cell on."""


class _Pass:
    """Reads cells in one way, for as long as that way holds."""

    def __init__(
        self, column: ColumnType, cells: pl.Series, first_row: int, context: Context
    ) -> None:
        self.column: Any = SimpleNamespace(**vars(column))
        self.cells = cells
        self.first_row = first_row
        self.context = context
        self.reading = context.reading

    def run(self) -> tuple[ColumnType, pl.Series]:
        column, cells = self.column, self.cells
        kind, formats = column.kind, column.formats
        values, odd = self._quickly()
        rows = odd.arg_true()
        read = {NUMBER: self._number, TEXT: self._word, DATE: self._date, TIME: self._time}[kind]
        earlier, found, end = column.values, [], len(cells)
        present = np.cumsum(cells.is_not_null().to_numpy()) if len(rows) else np.zeros(0)
        for row, cell in zip(rows.to_list(), cells.gather(rows).to_list(), strict=True):
            if kind == TEXT and column.final:
                break
            self.row, column.values = self.first_row + row, earlier + int(present[row]) - 1
            try:
                if (value := read(cell)) is None:
                    self._stray(cell)
            except _TurnError:
                end = row
                break
            found.append(value)
        if found and kind != TEXT:
            values = values.scatter(rows[: len(found)], pl.Series(found, dtype=TYPES[kind]))
        column.values = earlier + cells[:end].count()
        if len(formats) > 1:  # only the time of day is the same either way
            values = values.dt.time() if "%M" in formats[0] else values.clear(end)
        return ColumnType(**vars(column)), values[:end]

    def _quickly(self) -> tuple[pl.Series, pl.Series]:
        """The values that are plain, and which cells must be taken one by one."""
        column, cells = self.column, self.cells
        if column.kind == TEXT:
            words = [cell for kind, cell in column.seen if kind == TEXT]
            return cells, (cells.clear() if column.final else cells).is_in(words).not_()
        if column.kind == NUMBER:
            values = self._plain_numbers()
        else:
            values, *others = (read_dates(cells, f, TYPES[column.kind]) for f in column.formats)
            for other in others:
                values = values.set(other.is_null(), None)
        return values, values.is_null() & cells.is_not_null()

    def _plain_numbers(self) -> pl.Series:
        cells = self.cells
        if not self.context.takes_plain_numbers(self.column):
            cells = cells.set(cells.str.contains(".", literal=True).fill_null(False), None)
        if (self.reading.decimal or self.column.decimal) == ",":
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(pl.Float64, strict=False)

    def _number(self, cell: str) -> float | None:
        column, values = self.column, readings(cell)
        if not values:
            return None
        point, comma = values.get(".", math.nan), values.get(",", math.nan)
        if point == comma or not ("," in cell or self.context.semicolons or self.reading.decimal):
            return values.get(".", comma)
        if len(values) == 1:
            (mark,) = values
            self._settle_decimal(mark, cell)
            return values[mark]
        if mark := self.reading.decimal or column.decimal:
            return values[mark]
        # With nothing to go by, a comma groups thousands, except where semicolons part the fields.
        likely = self.context.semicolons and ("," in cell or self.context.commas)
        mark = column.guess or ("," if likely else ".")
        column.doubt, column.guess = column.doubt or cell, mark
        return values[mark]

    def _settle_decimal(self, mark: str, cell: str) -> None:
        column = self.column
        if column.decimal or self.reading.decimal:
            return
        if column.guess not in ("", mark):
            raise InputError(
                f"Column {quoted(self.cells.name)}: {quoted(column.doubt)} was read as "
                f"{readings(column.doubt)[column.guess]:.12g}, but {quoted(cell)} in row "
                f"{self.row:,} shows another decimal mark. Say which with --decimal '{mark}'."
            )
        column.decimal, column.doubt, column.guess = mark, "", ""
        raise _TurnError

    def _time(self, cell: str) -> time | None:
        moments = [read_date(cell, text) for text in time_formats(cell)]
        return moments[0].time() if moments and moments[0] else None

    def _date(self, cell: str) -> datetime | None:
        known, formats = self.column.formats, date_formats(cell, self.reading.date_format)
        if formats and swappable(formats[0]) and swappable(known[0]):
            orders = set(map(day_first, known))
            formats = tuple(text for text in formats if day_first(text) in orders)
            if 0 < len(formats) < len(known):
                self.column.formats = formats
                raise _TurnError
        return read_date(cell, formats[0]) if len(formats) == len(known) else None

    def _word(self, cell: str) -> str:
        if not self.column.values:
            self.column.first = self.row, cell[:LONGEST_WORD]
        if self._weigh(cell) != TEXT:
            self._count_stray(cell)
        self.column.final |= len(cell) > LONGEST_WORD
        return cell

    def _stray(self, cell: str) -> None:
        if not self.column.final and self.column.values - self.column.strays < EVIDENCE:
            self._weigh(cell)
        self._count_stray(cell)

    def _count_stray(self, cell: str) -> None:
        self.column.strays += 1
        if self.column.strays == 1:
            self.column.first_stray = self.row, cell[:LONGEST_WORD]

    def _weigh(self, cell: str) -> str:
        """Count a cell as evidence of its kind, and turn to that kind once it leads."""
        column = self.column
        for kind, known in column.seen:
            if known == cell:
                return str(kind)
        kind, formats = kind_of(cell, self.reading.date_format)
        kinds = [kind for kind, _ in column.seen]
        support = kinds.count(TEXT) if column.kind == TEXT else column.values - column.strays
        if kind != column.kind and kinds.count(kind) + 1 > support:
            # What had seemed to fit were the strays.
            column.first, column.first_stray = column.first_stray, column.first
            column.kind, column.formats, column.strays = (
                kind,
                formats,
                column.values - column.strays,
            )
            raise _TurnError
        column.seen += ((kind, cell[:LONGEST_WORD]),)
        column.final = len(column.seen) >= EVIDENCE
        return kind
