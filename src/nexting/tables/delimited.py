"""CSV and its dialects. Polars reads a block whose every line is one tidy row; Python any other."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from io import BytesIO, StringIO

import polars as pl

from nexting.errors import InputError
from nexting.sources.lines import LONGEST_LINE, Lines, count_bytes
from nexting.tables.annotations import TOTALS, is_note, is_sum, kinds_in
from nexting.tables.cells import (
    Fault,
    Parsed,
    PlainNumbers,
    contains,
    is_full,
    text_frame,
    without,
)
from nexting.tables.columns import DATE, TEXT
from nexting.tables.header import SPACE, Layout, is_remark, split
from nexting.tables.names import MOST_COLUMNS

SHORT = "had too few fields; the cells that they lacked counted as missing"
LONG = "had too many fields to tell which was which, so all their cells counted as missing"
ZEEK_HEADER = "#fields"
_STRING: pl.DataType = pl.String()
_FLOAT: pl.DataType = pl.Float64()
FEWEST_SWALLOWED = 5  # lines of words within one pair of quotes, before they are taken for rows


class Delimited:
    """Parses the rows below a header. `names` has one for each field, "" to leave it out."""

    def __init__(self, layout: Layout, names: list[str]) -> None:
        self.layout = layout
        self.separator = layout.separator
        self.kinds = kinds_in(layout.first_row)
        self.values = [place for place, kind in enumerate(self.kinds) if kind not in ("", TEXT)]
        self.rows, self.has_sums = 0, False  # so far, and whether a word for a sum has led one
        self.fields = {name: index for index, name in enumerate(names) if name}
        self.columns = [name or f"\0{index}" for index, name in enumerate(names)]
        self.left_out = [column for column in self.columns if column not in self.fields]
        self.width = len(names)
        self.needed = max((i + 1 for i, name in enumerate(layout.names) if name), default=0)
        mark = rf"\x{ord(self.separator):02x}"
        field = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        self.tidy_lines = rf"\A(?:{field}(?:{mark}{field})*\n)*\z"
        comment, header = layout.comment or "```", [*map(pl.escape_regex, layout.header[:2]), ""]
        self.suspect_start = rf"^\s*(?:# |{comment}|(?:{header[0]})?\s*$|{TOTALS})"
        again = r'[\s"]*.[\s"]*'.join(header[:2]) or "\0"
        self.suspect_line = rf'(?m)^[\s"{mark}&&[^\n]]*(?:\n|{again}|{TOTALS})'

    def parse(self, lines: Lines, plain: PlainNumbers, ended: bool) -> Parsed:
        floats = plain(list(self.fields))
        frame = self._tidy(lines, floats) if lines.data.endswith(b"\n") else None
        if frame is None:
            return self._untidy(lines, ended)
        self.rows += len(frame)
        return Parsed(frame, len(lines.data))

    def _tidy(self, lines: Lines, floats: Collection[str]) -> pl.DataFrame | None:
        if self.separator == SPACE:
            lines = replace(lines, data=_single_spaces(lines))
        data = lines.data
        if self.layout.quote != '"' and self.layout.quote.encode() in data:
            return None
        if b'"' in data and not contains(lines.text(), self.tidy_lines):
            return None
        separator, rows = self.separator.encode(), lines.count
        if data.count(separator, 0, data.find(b"\n")) > MOST_COLUMNS:
            return None  # Polars would make a column for each field of the first line
        if rows * self.width > len(data):
            return None  # too few bytes for full rows, and padding them could take any memory
        frame = self._read(data, floats) if floats else None
        if frame is None and (frame := self._read(data, ())) is None:
            return None
        if len(frame) != rows or self._has_short_row(frame, data):
            return None
        if self._has_row_to_skip(frame, lines):
            return None
        return without(frame, self.left_out)

    def _read(self, data: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        schema = dict.fromkeys(self.columns, _STRING) | dict.fromkeys(floats, _FLOAT)
        # After a skipped line, Polars takes no first bytes for those of compression.
        is_guarded = data[:1] in b"x(\x1f"
        try:
            return pl.read_csv(
                b"\n" + data if is_guarded else data,
                has_header=False,
                skip_lines=int(is_guarded),
                schema=schema,
                separator=self.separator,
                null_values=dict.fromkeys(floats, "NA") if floats and b"N" in data else None,
            )
        except pl.exceptions.PolarsError:
            return None

    def _has_short_row(self, frame: pl.DataFrame, data: bytes) -> bool:
        """Polars pads one in silence, so if a last cell is missing the separators are counted."""
        if not frame.to_series(-1).has_nulls():
            return False
        separators = count_bytes(data, self.separator)
        for cells in frame if b'"' in data else ():
            if cells.dtype == pl.String:
                separators -= int(
                    cells.alias("").str.count_matches(self.separator, literal=True).sum()
                )
        return separators != len(frame) * (self.width - 1)

    def _has_row_to_skip(self, frame: pl.DataFrame, lines: Lines) -> bool:
        """Notes, bare separators or the header again. The first column shows if there may be."""
        first = frame.to_series(0).alias("")
        if first.dtype == pl.String:
            suspect = first.str.contains(self.suspect_start)
            if self.width > 1 and self.kinds[:1] != [TEXT] and frame.to_series(1).has_nulls():
                suspect |= frame.to_series(1).is_null() & first.str.contains(r"^\pL")
            if suspect.any():
                return True
        return first.has_nulls() and contains(lines.text(), self.suspect_line)

    def _untidy(self, lines: Lines, ended: bool) -> Parsed:
        rows: list[list[str]] = []
        faults: list[Fault] = []
        ends, notes, size = [], [], 0
        for row, line, end in self._records(lines, ended):
            filled = [field.strip() for field in row]
            if filled[:1] == [ZEEK_HEADER] and tuple(filled[1:]) != self.layout.header:
                raise InputError(
                    f"Line {line:,} names other columns than the first {ZEEK_HEADER} line. "
                    "Give logs of different kinds as separate files."
                )
            is_blank = not any(filled) or is_remark(row, self.layout.comment, bool(self.values))
            if is_blank or tuple(filled) == self.layout.header:
                pass
            elif is_note(filled, self.kinds):
                notes.append(line)
            elif self._may_be_last_total(filled) and _only_totals(lines.data[end:].decode()):
                if ended:
                    notes.append(line)
                    size = len(lines.data)
                break
            else:
                if any(filled[self.width :]):
                    faults.append((LONG, line, len(rows)))
                    row = []
                elif len(row) < self.needed:
                    faults.append((SHORT, line, len(rows)))
                rows.append(row[: self.width] + [""] * (self.width - len(row)))
                ends.append(end)
                self.rows, self.has_sums = self.rows + 1, self.has_sums or bool(is_sum(filled[0]))
            size = end
            if is_full(len(rows), self.width):
                break
        columns = list(zip(*rows, strict=True)) or [()] * self.width
        kept = {name: columns[index] for name, index in self.fields.items()}
        return Parsed(text_frame(kept, len(rows)), size, ends, faults, notes)

    def _may_be_last_total(self, row: list[str]) -> bool:
        """Among categories, a sum shows itself only by coming once, at the end."""
        is_first = self.rows > 1 and not self.has_sums
        return is_first and DATE not in self.kinds and bool(is_sum(row[0]))

    def _records(self, lines: Lines, ended: bool) -> Iterator[tuple[list[str], int, int]]:
        """Each whole record, with its first line's number and the offset of its end."""
        lines.text()
        pieces = BytesIO(lines.data)
        taken = line = start = 0

        def feed() -> Iterator[str]:
            nonlocal taken
            for piece in pieces:
                text, taken = piece.decode(), taken + 1
                if self.separator == "\t" and taken == line + 1 and '"' in text:
                    text = self._with_plain_quotes(text, lines.data, pieces.tell(), ended)
                yield text
            taken = -1  # the parser asks for more only while a quote is open

        for row in split(feed(), self.separator, quote=self.layout.quote):
            end, opening = pieces.tell(), f"line {lines.first_line + line:,} of {lines.name}"
            is_cut = taken < 0 and lines.start and b"\n" not in lines.data[start:end]
            if taken < 0 and (not ended or is_cut) and end - start <= LONGEST_LINE:
                return
            if taken < 0:
                raise InputError(f"A quote that opens on {opening} is not closed.")
            if taken > line + 1 and self._swallows_rows(lines.data[start:end].decode()):
                raise InputError(
                    f"A quote that opens on {opening} runs on to another on line "
                    f"{lines.first_line + taken - 1:,}, over what look like rows. Remove the two."
                )
            yield row, lines.first_line + line, end
            line, start = taken, end

    def _with_plain_quotes(self, text: str, data: bytes, end: int, ended: bool) -> str:
        """Most programs write tabs with no quoting, so a quote in a full line may be only text."""
        fields, following = (
            text.rstrip("\n").split("\t"),
            data[end : data.find(b"\n", end) + 1 or None],
        )
        is_followed = following.count(b"\t") == self.width - 1 if following else ended
        if len(fields) != self.width or not is_followed or self._width_of(text) == self.width:
            return text
        return "\t".join('"' + field.replace('"', '""') + '"' for field in fields) + "\n"

    def _width_of(self, record: str) -> int:
        """0 if its quotes do not close as they should."""
        try:
            lines = StringIO(record)
            return len(next(split(lines, self.separator, True, self.layout.quote)))
        except csv.Error:
            return 0

    def _swallows_rows(self, record: str) -> bool:
        """Whether two stray quotes have made one record of several rows."""
        rows = [line.split(self.separator) for line in record.rstrip("\n").split("\n")]
        full = (kinds_in(row) for row in rows if len(row) == self.width == len(self.kinds))
        fitting = sum(all(kinds[place] != TEXT for place in self.values) for kinds in full)
        enough = len(rows) >= FEWEST_SWALLOWED or (
            self.values and (len(rows) > 2 or '"' in rows[0])
        )
        looks_like_rows = self.width > 1 and enough and fitting >= 0.9 * len(rows)
        return bool(looks_like_rows) or not self._width_of(record)


def _only_totals(text: str) -> bool:
    return all(re.match(TOTALS, line) for line in text.split("\n") if line.strip(" ,;\t"))


def _single_spaces(lines: Lines) -> bytes:
    """Columns lined up with spaces, as columns parted by one space each."""
    text = pl.Series([lines.text()]).str.replace_all(r"[ \t]{2,}|\t", " ")
    return str(text.str.replace_all(r"(?m)^ | $", "").item()).encode()
