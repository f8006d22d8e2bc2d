"""Finding a table in the first lines of a text: its header, its separator and its columns."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from nexting.errors import InputError
from nexting.sources.lines import LONGEST_LINE, Lines, count_lines
from nexting.sources.source import undecodable
from nexting.tables import names
from nexting.tables.annotations import unit_rows
from nexting.tables.columns import DATE, NUMBER, TEXT, kind_of

HEADER_LINES = 100  # the header is among these, so that a mistyped target on a pipe fails soon
ROWS_COMPARED = 100
SPACE = " "
ONE_COLUMN = "\x1f"  # a separator that text does not hold
SEPARATORS = (",;\t|", SPACE, ONE_COLUMN)  # a title can pass for one of the later kinds


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]  # one for each field of a row; "" is a field to leave out
    header: tuple[str, ...]  # as written, in case it is written again further down
    last_line: int  # of the header, or of the units below it
    first_row: tuple[str, ...]  # all of the data that a pipe is sure to have shown by now


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """The fields of each record."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_LINE))
    if separator == SPACE:
        lines = (line.replace("\t", SPACE).strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(start: Lines, wanted: str | None, ended: bool) -> Layout | None:
    """The header is the first row that names `wanted` and fits the rows below. None if too soon."""
    sample = b"\n".join(start.data.split(b"\n", HEADER_LINES + ROWS_COMPARED)[:-1] or [b""])
    whole = ended and count_lines(start.data) <= HEADER_LINES + ROWS_COMPARED
    text = replace(start, data=start.data if whole else sample).text()
    lines = [line + "\n" for line in text.split("\n")]
    if "\0" in lines[0]:
        raise undecodable(start.name)
    if found := _search(lines, wanted, ended):
        units = unit_rows(found.rows, ended or len(lines) > HEADER_LINES)
        return None if units is None else found.layout(start.name, units)
    if not ended and len(lines) <= HEADER_LINES and len(start.data) <= 2 * LONGEST_LINE:
        return None
    raise _no_header(lines, wanted, start.name)


def _search(lines: list[str], wanted: str | None, ended: bool) -> "_Candidate | None":
    for separators in SEPARATORS:
        for index, line in enumerate(lines[:HEADER_LINES]):
            tried = (_Candidate(lines, index, s) for s in separators if s in line + ONE_COLUMN)
            fitting = [candidate for candidate in tried if candidate.fits(wanted, ended)]
            if fitting:
                return max(fitting, key=lambda one: (one.width == len(one.header), one.width))
    return None


def _no_header(lines: list[str], wanted: str | None, place: str) -> InputError:
    if wanted and (found := _search(lines, None, True)):
        return names.unknown(wanted, found.header, place)
    naming = f" that names {wanted!r}" if wanted else " of names"
    return InputError(
        f"Found no header in the first {HEADER_LINES} lines of {place}: "
        f"a row{naming}, as wide as the rows below it. "
        f"The first line is {names.quoted(lines[0].strip())}."
    )


class _Candidate:
    """A line, tried as the header under one separator."""

    def __init__(self, lines: list[str], index: int, separator: str) -> None:
        self.separator = separator
        self.records = split(lines[index:], separator)
        self.header = [field.strip() for field in next(self.records, [])]
        self.index = index
        self.last_lines = [self._line()]  # of the header, and of each row
        self.named = max((i + 1 for i, name in enumerate(self.header) if name), default=0)
        self.rows: list[list[str]] = []
        self.width = len(self.header)

    def _line(self) -> int:
        return int(self.index + self.records.line_num)  # type: ignore[attr-defined]

    def fits(self, wanted: str | None, ended: bool) -> bool:
        if not self.named or (wanted and not names.matches(wanted, self.header)):
            return False
        filled = (row for row in self.records if any(map(str.strip, row)) and not is_remark(row))
        for row in islice(filled, ROWS_COMPARED):
            self.rows.append(row)
            self.last_lines.append(self._line())
        if not self.rows:
            return ended and (wanted is not None or (self.named > 1 and self._reads_as_names()))
        widths = Counter(len(row) for row in reversed(self.rows))
        self.width = max(widths, key=lambda width: (widths[width], width == len(self.header)))
        if self.separator == ONE_COLUMN:
            return self._is_one_column() and (wanted is not None or self._reads_as_names())
        if min(self.width, len(self.rows[0])) < 2 or self.width > len(self.header) + 1:
            return False
        lacking = sum(map(bool, self.header)) < self.width  # as a title is, and R's header too
        if wanted is None:
            wide_enough = self.width >= self.named > self.width / 2
            return wide_enough and self._reads_as_names() and not (lacking and self._names_below())
        if self.separator == SPACE and self.width < self.named:
            return False
        return not (lacking and any(names.matches(wanted, row) for row in self._others()))

    def _others(self) -> Iterator[list[str]]:
        rows = ([field.strip() for field in row] for row in self.rows[:10])
        return (row for row in rows if row != self.header)

    def _names_below(self) -> bool:
        """Whether a full row of words comes next, above rows that hold more than words."""
        full = [row for row in self._others() if len(row) == self.width]
        words = [all(cell and kind_of(cell)[0] == TEXT for cell in row) for row in full]
        return any(words) and not words[-1]

    def _is_one_column(self) -> bool:
        cell = self.rows[0][0].strip()
        return kind_of(cell)[0] != TEXT or not any(s in cell for s in SEPARATORS[0])

    def _reads_as_names(self) -> bool:
        """Mostly named, and either all words, or words where the rows below have values."""
        given = [name for name in self.header if name]
        kinds = [kind_of(name)[0] for name in given]
        counting = [str(i) for i in range(len(given) + 1)]
        if 2 * len(given) <= self.named and self.named > 2:
            return False
        if set(kinds) == {TEXT} or given in (counting[:-1], counting[1:]):
            return len(set(given)) > len(given) / 2
        below = (kind_of(cell.strip())[0] for cell in self.rows[-1]) if self.rows else ()
        return any(a == TEXT and b in (NUMBER, DATE) for a, b in zip(kinds, below, strict=False))

    def layout(self, place: str, units: int) -> Layout:
        names.check_width(len(self.header), place)
        first = tuple(cell.strip() for cell in self.rows[units]) if self.rows else ()
        given = self.header[: self.named]
        overhanging = sum(any(map(str.strip, row[len(self.header) :])) for row in self.rows)
        if 2 * overhanging > len(self.rows):
            given = ["", *given]  # R gives each row a name, and that column none
        unique: dict[str, None] = {}
        for position, name in enumerate(given, 1):
            unique[_unused(name or f"column {position}", unique)] = None
        found = list(unique)
        if not given[0] and not (first and kind_of(first[0])[0] == DATE):
            found[0] = ""  # row names or an index, of no use unless they are dates
        found += [""] * (self.width - len(found))
        return Layout(
            self.separator, tuple(found), tuple(self.header), self.last_lines[units], first
        )


def _unused(name: str, taken: dict[str, None]) -> str:
    """A repeated name gets its column's number."""
    while name in taken:
        name = f"{name} ({len(taken) + 1})"
    return name


def is_remark(row: list[str]) -> bool:
    """A comment, or the fence of a block copied from Markdown."""
    return len(row) == 1 and row[0].startswith(("# ", "```"))
