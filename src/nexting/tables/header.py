"""Finding a table in the first lines of a text: its header, its separator and its columns."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

from nexting.errors import InputError
from nexting.sources.lines import LONGEST_LINE, Lines
from nexting.sources.streams import undecodable
from nexting.tables import names
from nexting.tables.annotations import header_rows, is_sum, is_words, kinds_in
from nexting.tables.columns import DATE, NUMBER, TEXT, kind_of

HEADER_LINES = 100  # the header is among these, so that a mistyped target on a pipe fails soon
ROWS_COMPARED, ROWS_TYPED = 100, 10
SPACE = " "
ONE_COLUMN = "\x1f"  # a separator that text does not hold
SEPARATORS = (",;\t|", SPACE, ONE_COLUMN)  # a title can pass for one of the later kinds
MARKERS = "#", "%", "//"  # of a comment


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]  # one for each field of a row; "" is a field to leave out
    last_line: int  # of the header, however many rows it has
    header: tuple[str, ...] = ()  # as written, in case it is written again further down
    first_row: tuple[str, ...] = ()  # all of the data that a pipe is sure to have shown by now
    comment: str = ""  # what a line that is no row starts with
    quote: str = '"'
    declared: frozenset[str] = frozenset()  # the columns that are said to be text


def split(
    lines: Iterable[str], separator: str, strict: bool = False, quote: str = '"'
) -> Iterator[list[str]]:
    """The fields of each record."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_LINE))
    if separator == SPACE:
        lines = (line.replace("\t", SPACE).strip(" \n") + "\n" for line in lines)
    escape = None if quote == '"' else "\\"
    options = {"quotechar": quote, "escapechar": escape, "strict": strict}
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)  # type: ignore[arg-type]


def is_remark(row: Sequence[str], comment: str = "", has_values: bool = True) -> bool:
    """A comment, or the fence of a block copied from Markdown. A cell may start as they do."""
    is_marked = row[0].startswith(("# ", "```")) and (
        len(row) == 1 or (has_values and is_words(row))
    )
    return is_marked or bool(comment and row[0].startswith(comment))


def find_layout(start: Lines, wanted: str, known: Sequence[str], ended: bool) -> Layout | None:
    """The header is the first row that names `wanted` and fits the rows below. None if too soon.

    Rows that have no header take the `known` separator and names if those fit, or else numbers.
    """
    most = HEADER_LINES + ROWS_COMPARED
    *whole, rest = start.data.split(b"\n", most)
    sample = b"\n".join([*whole, rest] if ended and len(whole) < most else whole)
    lines = [line + "\n" for line in replace(start, data=sample).text().split("\n")]
    if "\0" in lines[0]:
        raise undecodable(start.name)
    ended = ended or len(lines) > HEADER_LINES
    found = _search(lines, wanted, ended)
    if found and found.is_header(wanted):
        return found.layout(start.name)
    is_sure = found and (ended or wanted or known or len(found.rows) > 2)
    if found and is_sure and (given := found.given_names(wanted, known)):
        return Layout(found.separator, given, found.index, first_row=tuple(found.header))
    if not ended and len(start.data) <= 2 * LONGEST_LINE:
        return None
    raise _no_header(lines, wanted, start.name)


def _search(lines: list[str], wanted: str, ended: bool) -> "_Candidate | None":
    """The header, or else the first row of data, which no header can follow."""
    data = None
    for separators in SEPARATORS:
        for index, line in enumerate(lines[: data.index if data else HEADER_LINES]):
            tried = [
                _Candidate(lines, index, s, ended) for s in separators if s in line + ONE_COLUMN
            ]
            if len(tried) > 1:
                tried.sort(key=lambda one: (one.width != len(one.header), -one.width))
            if header := next((one for one in tried if one.is_header(wanted)), None):
                return header
            if first := next((one for one in tried if one.is_first_row()), None):
                data = first
                break
    return data


def _no_header(lines: list[str], wanted: str, place: str) -> InputError:
    if wanted and (found := _search(lines, "", True)):
        if found.is_header(""):
            return names.unknown(wanted, found.header, place)
        return InputError(
            f"{place} has no header, so no column is {wanted!r}. Name one by its position, "
            f"from 1 to {len(found.header):,}."
        )
    naming = f" that names {wanted!r}" if wanted else " of names"
    return InputError(
        f"Found no header in the first {HEADER_LINES} lines of {place}: "
        f"a row{naming}, as wide as the rows below it. "
        f"The first line is {names.quoted(lines[0].strip())}."
    )


class _Candidate:
    """A line, tried as the header under one separator. If `ended`, no more lines will help."""

    def __init__(self, lines: list[str], index: int, separator: str, ended: bool) -> None:
        self.separator, self.index, self.ended = separator, index, ended
        self.records = split(lines[index:], separator)
        self.written = self.header = [field.strip() for field in next(self.records, [])]
        self.last_lines = [self._line()]  # of the header, and of each row
        first = self.header[0] if self.header else ""
        self.comment = "#" if first.startswith("#") else first if first in MARKERS else ""
        if self.comment:  # a marker is never a column, but "#" may name one
            named = [first.lstrip("# ") or first, *self.header[1:]]
            self.header = self.header[1:] if len(self.header) == self.width + 1 else named
        self.named = max((i + 1 for i, name in enumerate(self.header) if name), default=0)

    def _line(self) -> int:
        return int(self.index + self.records.line_num)  # type: ignore[attr-defined]

    @cached_property
    def rows(self) -> list[list[str]]:
        filled = (row for row in self.records if any(map(str.strip, row)) and not is_remark(row))
        found = [(row, self._line()) for row in islice(filled, ROWS_COMPARED)]
        if (rows := [r for r in found if not is_remark(r[0], self.comment)]) or len(
            found
        ) < ROWS_TYPED:
            found = rows
        else:  # the marker starts every row, so it is none
            self.comment = ""
        self.last_lines += [line for _, line in found]
        return [row for row, _ in found]

    @cached_property
    def width(self) -> int:
        widths, own = Counter(len(row) for row in reversed(self.rows)), len(self.written)
        return max(widths, key=lambda width: (widths[width], width == own), default=own)

    def is_header(self, wanted: str) -> bool:
        if not self.named or (wanted and not names.matches(wanted, self.header)):
            return False
        if not self.rows:
            is_names = self._reads_as_names() and (wanted or self.named > 1)
            return self.ended and bool(is_names or (wanted and not wanted.isdecimal()))
        if self._reads_as_data() and not (wanted.isdecimal() and int(wanted) > self.width):
            return False
        if self.separator == ONE_COLUMN:
            return self._is_one_column() and bool(wanted or self._reads_as_names())
        if min(self.width, len(self.rows[0])) < 2 or self.width > len(self.header) + 1:
            return False
        if self.comment and self.width != len(self.header):
            return False
        # As a title is, and R's header too.
        doubtful = self.comment or sum(map(bool, self.header)) != self.width
        if not wanted:
            wide_enough = self.width >= self.named > self.width / 2
            return wide_enough and self._reads_as_names() and not (doubtful and self._names_below())
        if self.separator == SPACE and self.width < self.named:
            return False
        return not (doubtful and any(names.matches(wanted, row) for row in self._others()))

    def is_first_row(self) -> bool:
        """Whether this is data already, with no header further down."""
        has_values = set(kinds_in(self.header)) - {"", TEXT}
        if self.comment or not has_values or self.width != len(self.header):
            return False
        if self.separator == ONE_COLUMN and not self._is_one_column():
            return False
        if not self.rows:
            return True
        return self._reads_as_data() and not any(map(is_words, self.rows))

    def given_names(self, wanted: str, known: Sequence[str]) -> tuple[str, ...]:
        """Those for a table that has no header, if `wanted` is among them."""
        if known and (known[0], len(known) - 1) == (self.separator, self.width):
            return tuple(known[1:])
        numbers = tuple(str(place + 1) for place in range(self.width))
        return numbers if not wanted or wanted in numbers else ()

    def _others(self) -> Iterator[list[str]]:
        rows = ([field.strip() for field in row] for row in self.rows[:ROWS_TYPED])
        return (row for row in rows if row != self.written)

    def _names_below(self) -> bool:
        """Whether a full row of words comes next, above rows that hold more than words."""
        full = [row for row in self._others() if len(row) == self.width]
        words = [all(row) and is_words(row) for row in full]
        return any(words) and not words[-1]

    def _is_one_column(self) -> bool:
        cell = (self.rows[0] if self.rows else self.header)[0].strip()
        return kind_of(cell)[0] != TEXT or not any(s in cell for s in SEPARATORS[0])

    def _reads_as_data(self) -> bool:
        """Values where the rows below have values, and no word, nor years or other counting."""
        kinds = kinds_in(self.header)
        if set(kinds) <= {"", TEXT} or self._counts():
            return False
        pairs = set(zip(kinds, kinds_in(self.rows[-1]), strict=False))
        return all(above == below or not (above and below) for above, below in pairs)

    def _counts(self) -> bool:
        numbers = [name for name in self.header if name and kind_of(name)[0] != TEXT]
        if len(numbers) < 2 or not all(map(str.isdecimal, numbers)):
            return False
        steps = {int(b) - int(a) for a, b in pairwise(numbers)}
        first, is_whole = int(numbers[0]), self.rows and all(map(str.isdecimal, self.rows[0]))
        may_be_data = is_whole and (first == 1 or len(numbers) == 2)
        return steps == {1} and (first > 1000 or (first <= 1 and not may_be_data))

    def _reads_as_names(self) -> bool:
        """Mostly named, and either all words, or words where the rows below have values."""
        given = [name for name in self.header if name]
        kinds = [kind_of(name)[0] for name in given]
        if 2 * len(given) <= self.named and self.named > 2:
            return False
        if set(kinds) == {TEXT} or self._counts():
            return len(set(given)) > len(given) / 2
        below = kinds_in(self.rows[-1]) if self.rows else ()
        pairs = zip(kinds_in(self.header), below, strict=False)
        return any(above == TEXT and below in (NUMBER, DATE) for above, below in pairs)

    def layout(self, place: str) -> Layout | None:
        names.check_width(len(self.header), place)
        if (more := header_rows(self.rows, self.ended)) is None:
            return None
        data = (row for row in self.rows[more:] if not is_sum(row[0].strip()))
        first = tuple(cell.strip() for cell in next(data, ()))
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
        line, header = self.last_lines[more], tuple(self.header)
        return Layout(self.separator, tuple(found), line, header, first, self.comment)


def _unused(name: str, taken: dict[str, None]) -> str:
    """A repeated name gets its column's number."""
    while name in taken:
        name = f"{name} ({len(taken) + 1})"
    return name
