"""What a column holds, inferred from its cells so far, and its cells as values.

Most cells are read by one vectorised call and teach nothing. The others are taken one by one, in
order, and only they can change what is known. So the result never depends on how rows were grouped.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import polars as pl

from nexting.compiler.sparse import Indices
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
from nexting.values.numbers import BOOLEANS, number_and_unit, readings
from nexting.values.units import conversion

NUMBER, TEXT, DATE, TIME = "number", "text", "date", "time"
TYPES: dict[str, pl.DataType] = {
    NUMBER: pl.Float64(),
    TEXT: pl.String(),
    DATE: pl.Datetime("us"),
    TIME: pl.Time(),
}
EVIDENCE = 40  # distinct cells, after which a column's kind is final
LONGEST_WORD = 100

_is_plain_number = re.compile(r"-?[0-9]+(\.[0-9]+)?").fullmatch
_is_plain_name = re.compile(r"(?i)(?!true|false|kr|chf|ft)[a-z_][a-z0-9_]*").fullmatch

Quotes = dict[tuple[str, int], str]  # cells that a warning may show, by column and row


@dataclass(frozen=True)
class ColumnType(Settings):
    """A column takes its first cell's kind, until another kind has shown more distinct cells."""

    kind: str = ""
    final: bool = False
    seen: tuple[tuple[str, int], ...] = ()  # the distinct words and misfits: kinds and checksums
    formats: tuple[str, ...] = ()  # two while the day and the month could be swapped
    by_steps: bool = False  # no day above 12 has settled their order, but the steps have
    ending: str = ""  # the last date's fraction of a second, as zeros, and its zone
    decimal: str = ""
    doubt: str = ""  # the first cell such as 1,234 that had to be read by a guess
    guess: str = ""  # the decimal mark that was guessed
    unit: str = ""
    unusable: int = 0  # numbers that were infinite or equal to a missing mark
    strays: int = 0  # cells of another kind
    first: int = 0  # the row of the first word, in case that is the stray
    first_stray: int = 0


@dataclass(frozen=True)
class Context:
    """What bears on a file's cells from outside their column."""

    options: ReadOptions
    semicolons: bool = False  # such files come from where 1.234 may be over a thousand
    commas: bool = False  # the file's first row has a decimal comma, and no decimal point
    declared: frozenset[str] = frozenset()  # the columns that the file says are text
    blank: str = ""  # how it writes a missing cell in those
    spaced: bool = True  # False promises that no cell of a block is padded
    accented: bool = True  # False promises that they are all ASCII

    def takes_plain_numbers(self, column: ColumnType) -> bool:
        """Whether a cell that is a plain float is just that, with nothing to learn from it."""
        if column.kind != NUMBER and (column.kind or self.options.date_format):
            return False
        return (self.options.decimal or column.decimal or ("" if self.semicolons else ".")) == "."


@lru_cache(maxsize=1 << 12)
def kind_of(cell: str, date_format: str = "") -> tuple[str, tuple[str, ...]]:
    """The kind of one cell, with the formats that fit it."""
    if len(cell) > LONGEST_WORD or (not date_format and _is_plain_name(cell)):
        return TEXT, ()
    if not date_format and _is_plain_number(cell):
        return NUMBER, ()
    is_number = readings(cell) or cell.lower() in BOOLEANS
    if is_number and not (date_format and read_date(cell, date_format)):
        return NUMBER, ()
    if formats := date_formats(cell, date_format):
        return DATE, formats
    if formats := time_formats(cell):
        return TIME, formats
    return TEXT, ()


class Stretch(NamedTuple):
    """Where in a table some cells lie."""

    name: str
    earlier: int  # cells of the column that were not missing
    rows: Indices  # their numbers
    quotes: Quotes  # to be added to


def read_column(
    column: ColumnType, cells: pl.Series, stretch: Stretch, context: Context
) -> Iterator[tuple[ColumnType, pl.Series]]:
    """The values of stripped cells, null where missing: a piece for each way of reading them."""
    while len(cells):
        column, values = _Pass(column, cells, stretch, context).run()
        yield column, values
        earlier = stretch.earlier + cells[: len(values)].count()
        stretch = stretch._replace(earlier=earlier, rows=stretch.rows[len(values) :])
        cells = cells[len(values) :]


class _TurnError(Exception):
    """The column is to be read in another way, from the present cell on."""


class _Pass:
    """Reads cells in one way, for as long as that way holds."""

    def __init__(
        self, column: ColumnType, cells: pl.Series, stretch: Stretch, context: Context
    ) -> None:
        self.column: Any = SimpleNamespace(**vars(column))
        self.cells, self.context, self.options = cells, context, context.options
        self.name, self.values, self.rows, self.quotes = stretch

    def run(self) -> tuple[ColumnType, pl.Series]:
        column, cells = self.column, self.cells
        kind, formats = column.kind, column.formats
        values, odd = self._quickly()
        read = {NUMBER: self._number, TEXT: self._word, DATE: self._date, TIME: self._time}[kind]
        earlier, found, end = self.values, [], len(cells)
        present = np.cumsum(cells.is_not_null().to_numpy()) if len(odd) else np.zeros(0)
        for place, cell in zip(odd.to_list(), cells.gather(odd).to_list(), strict=True):
            if kind == TEXT and column.final:
                break
            self.row, self.values = int(self.rows[place]), earlier + int(present[place]) - 1
            try:
                if (value := read(cell)) is None:
                    self._stray(cell)
            except _TurnError:
                end = place
                break
            found.append(value)
        if found and kind != TEXT:
            values = values.scatter(odd[: len(found)], pl.Series(found, dtype=TYPES[kind]))
        if len(formats) > 1:  # only the time of day is the same either way
            values = values.dt.time() if "%M" in formats[0] else values.clear(end)
        return ColumnType(**vars(column)), values[:end]

    def _quickly(self) -> tuple[pl.Series, pl.Series]:
        """The values that are plain, and the places of the cells that must be taken one by one."""
        column, cells = self.column, self.cells
        if column.kind == TEXT:
            return cells, self._telling_words()
        if column.kind == NUMBER:
            values = self._plain_numbers()
        else:
            values, *others = (read_dates(cells, f, TYPES[column.kind]) for f in column.formats)
            for other in others:
                values = values.set(other.is_null(), None)
        return values, (values.is_null() & cells.is_not_null()).arg_true()

    def _telling_words(self) -> pl.Series:
        """The first of each word, and every cell that is not one."""
        if self.column.final:
            return pl.Series(dtype=pl.UInt32)
        cells, given = self.cells, self.options.date_format
        firsts = cells.arg_unique()[: 2 * EVIDENCE]
        firsts = firsts.filter(cells.gather(firsts).is_not_null())
        misfits = [cell for cell in cells.gather(firsts) if kind_of(cell, given)[0] != TEXT]
        return firsts.append(cells.is_in(misfits).arg_true()).unique().sort() if misfits else firsts

    def _plain_numbers(self) -> pl.Series:
        cells = self.cells
        if not self.context.takes_plain_numbers(self.column):
            cells = cells.set(cells.str.contains(".", literal=True).fill_null(False), None)
        if (self.options.decimal or self.column.decimal) == ",":
            cells = cells.str.replace(",", ".", literal=True)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            values = values.fill_null(
                cells.str.to_lowercase().replace_strict(BOOLEANS, default=None)
            )
        return values

    def _number(self, cell: str) -> float | None:
        values, unit = number_and_unit(cell)
        if values and unit and not self.column.unit and kind_of(cell)[0] == NUMBER:
            self.column.unit = unit
        factor = conversion(unit, self.column.unit) if unit else 1
        return None if not values or factor is None else factor * self._chosen(values, cell)

    def _chosen(self, values: dict[str, float], cell: str) -> float:
        """One of a number's readings."""
        column = self.column
        point, comma = values.get(".", math.nan), values.get(",", math.nan)
        is_open = "," in cell or self.context.semicolons or self.options.decimal or column.decimal
        if point == comma or not is_open:
            return values.get(".", comma)
        if len(values) == 1:
            (mark,) = values
            self._settle_decimal(mark, cell)
            return values[mark]
        if mark := self.options.decimal or column.decimal:
            return values[mark]
        # With nothing to go by, a comma groups thousands, except where semicolons part the fields.
        likely = self.context.semicolons and ("," in cell or self.context.commas)
        mark = column.guess or ("," if likely else ".")
        column.doubt, column.guess = column.doubt or cell, mark
        return values[mark]

    def _settle_decimal(self, mark: str, cell: str) -> None:
        column = self.column
        if column.decimal or self.options.decimal:
            return
        if column.guess not in ("", mark):
            raise InputError(
                f"Column {quoted(self.name)}: {quoted(column.doubt)} was read as "
                f"{number_and_unit(column.doubt)[0][column.guess]:.12g}, but {quoted(cell)} in row "
                f"{self.row:,} shows another decimal mark. Say which with --decimal '{mark}'."
            )
        column.decimal, column.doubt, column.guess = mark, "", ""
        raise _TurnError

    def _time(self, cell: str) -> time | None:
        moments = [read_date(cell, text) for text in time_formats(cell)]
        return moments[0].time() if moments and moments[0] else None

    def _date(self, cell: str) -> datetime | None:
        known, formats = self.column.formats, date_formats(cell, self.options.date_format)
        if formats and swappable(formats[0]) and swappable(known[0]):
            orders = set(map(day_first, known))
            formats = tuple(text for text in formats if day_first(text) in orders)
            if 0 < len(formats) < len(known):
                self.column.formats = formats
                raise _TurnError
        return read_date(cell, formats[0]) if len(formats) == len(known) else None

    def _word(self, cell: str) -> str:
        if not self.values:
            self.column.first = self.row
            self.quotes[self.name, self.row] = quoted(cell)
        if self._weigh(cell) != TEXT:
            self._count_stray(cell)
        self.column.final |= len(cell) > LONGEST_WORD
        return cell

    def _stray(self, cell: str) -> None:
        if not self.column.final and self.values - self.column.strays < EVIDENCE:
            self._weigh(cell)
        self._count_stray(cell)

    def _count_stray(self, cell: str) -> None:
        self.column.strays += 1
        if self.column.strays == 1:
            self.column.first_stray = self.row
            self.quotes[self.name, self.row] = quoted(cell)

    def _weigh(self, cell: str) -> str:
        """Count a cell as evidence of its kind, and turn to that kind once it leads."""
        column, checksum = self.column, crc32(cell[:LONGEST_WORD].encode())
        for kind, known in column.seen:
            if known == checksum:
                return str(kind)
        kind, formats = kind_of(cell, self.options.date_format)
        kinds = [kind for kind, _ in column.seen]
        fitting = self.values - column.strays
        support = kinds.count(TEXT) if column.kind == TEXT else fitting
        if kind != column.kind and kinds.count(kind) + 1 > support:
            # What had seemed to fit were the strays.
            column.first, column.first_stray = column.first_stray, column.first
            column.kind, column.formats, column.strays = kind, formats, fitting
            raise _TurnError
        column.seen += ((kind, checksum),)
        column.final = len(column.seen) >= EVIDENCE
        return kind
