"""CSV and its dialects. Polars reads a block whose every line is one tidy row; Python any other."""

import csv
from collections.abc import Collection, Iterator
from dataclasses import replace
from io import BytesIO

import polars as pl

from nexting.errors import InputError
from nexting.sources.lines import LONGEST_LINE, Lines
from nexting.tables.annotations import TOTALS, is_totals
from nexting.tables.cells import Cells, PlainNumbers, contains, frame_of, is_full, text_frame
from nexting.tables.header import SPACE, Layout, is_remark, split
from nexting.tables.names import MOST_COLUMNS
from nexting.values.numbers import decimal_marks

SHORT = "had too few fields; the cells that they lacked counted as missing"
LONG = "had too many fields to tell which was which, so all their cells counted as missing"
SUMMED = "held totals of other rows, which counted as missing"


class Delimited:
    """Parses the rows below a header. `names` has one for each field, "" to leave it out."""

    def __init__(self, layout: Layout, names: list[str]) -> None:
        self.layout = layout
        self.separator = layout.separator
        self.commas = decimal_marks(layout.first_row) == {","}
        self.fields = {name: index for index, name in enumerate(names) if name}
        self.width = len(names)
        self.needed = max((i + 1 for i, name in enumerate(layout.names) if name), default=0)
        mark = rf"\x{ord(self.separator):02x}"
        field = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
        self.tidy_lines = rf"\A(?:{field}(?:{mark}{field})*\n)*\z"
        self.blank_line = rf'(?m)^[\s"{mark}&&[^\n]]*\n'

    def parse(self, lines: Lines, plain: PlainNumbers, ended: bool) -> Cells:
        floats = plain(list(self.fields))
        frame = self._tidy(lines, floats) if lines.data.endswith(b"\n") else None
        return self._untidy(lines, ended) if frame is None else Cells(frame, len(lines.data))

    def _tidy(self, lines: Lines, floats: Collection[str]) -> pl.DataFrame | None:
        if self.separator == SPACE:
            lines = replace(lines, data=_single_spaces(lines))
        data = lines.data
        if b'"' in data and not contains(lines.text(), self.tidy_lines):
            return None
        if data.count(self.separator.encode(), 0, data.find(b"\n")) > MOST_COLUMNS:
            return None  # Polars would make a column for each field of the first line
        # Polars pads a short row in silence, so each row gets a last field that must be there.
        data = data.replace(b"\n", self.separator.encode() + b"1\n")
        if (len(data) - len(lines.data)) // 2 * self.width > len(lines.data):
            return None  # too few bytes for full rows, and padding them could take any memory
        frame = self._read(data, floats) if floats else None
        if frame is None and (frame := self._read(data, ())) is None:
            return None
        if frame.to_series(self.width).has_nulls() or self._has_row_to_skip(frame, lines):
            return None
        columns = frame.get_columns()
        kept = [columns[index].alias(name) for name, index in self.fields.items()]
        return frame_of(kept, len(frame))

    def _read(self, data: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        schema: dict[str, pl.DataType] = dict.fromkeys(map(str, range(self.width + 1)), pl.String())
        schema.update({str(self.fields[name]): pl.Float64() for name in floats})
        try:
            # The first line is skipped, so that Polars takes no first bytes for compression's.
            return pl.read_csv(
                b"\n" + data,
                has_header=False,
                skip_lines=1,
                schema=schema,
                separator=self.separator,
                null_values="NA" if floats else None,
            )
        except pl.exceptions.PolarsError:
            return None

    def _has_row_to_skip(self, frame: pl.DataFrame, lines: Lines) -> bool:
        """Totals, bare separators or the header again. The first column shows if there may be."""
        first, header = frame.to_series(0), self.layout.header
        if first.dtype == pl.String:
            first = first.str.strip_chars().replace(list({"", header[0]}), None)
            if first.str.contains(TOTALS).any():
                return True
        if not first.has_nulls():
            return False
        again = r'[\s"]*.[\s"]*'.join(map(pl.escape_regex, header[:2]))
        return contains(lines.text(), rf'{self.blank_line}|^[\s"]*{again}')

    def _untidy(self, lines: Lines, ended: bool) -> Cells:
        rows: list[list[str]] = []
        faults, size, unfinished = [], 0, 0
        for row, line, size in self._records(lines, ended):
            filled = [field.strip() for field in row]
            if not any(filled) or is_remark(row) or tuple(filled) == self.layout.header:
                continue
            if lines.start and len(row) < self.needed and lines.data[size - 1] != ord("\n"):
                size, unfinished = lines.data.rfind(b"\n") + 1, line  # left for the next run
                break
            if any(filled[self.width :]):
                faults.append((LONG, line))
                row = []
            elif is_totals(filled, self.layout.first_row):
                faults.append((SUMMED, line))
                row = []
            elif len(row) < self.needed:
                faults.append((SHORT, line))
            rows.append(row[: self.width] + [""] * (self.width - len(row)))
            if is_full(len(rows), self.width):
                break
        columns = list(zip(*rows, strict=True)) or [()] * self.width
        kept = {name: columns[index] for name, index in self.fields.items()}
        return Cells(text_frame(kept, len(rows)), size, faults, unfinished)

    def _records(self, lines: Lines, ended: bool) -> Iterator[tuple[list[str], int, int]]:
        """Each whole record, with its first line's number and the offset of its end."""
        lines.text()
        taken = size = 0

        def feed() -> Iterator[str]:
            nonlocal taken, size
            for piece in BytesIO(lines.data):
                taken, size = taken + 1, size + len(piece)
                yield piece.decode()
            taken = -1  # the parser asks for more only while a quote is open

        line = start = 0
        for row in split(feed(), self.separator):
            if taken < 0 and not ended and size - start <= LONGEST_LINE:
                return
            if taken < 0 or (taken > line + 1 and not self._closes_well(lines.data[start:size])):
                raise InputError(
                    f"A quote that opens on line {lines.first_line + line:,} of {lines.name} is "
                    "not closed."
                )
            yield row, lines.first_line + line, size
            line, start = taken, size

    def _closes_well(self, record: bytes) -> bool:
        """Otherwise two stray quotes have swallowed the rows between them."""
        try:
            return bool(
                list(split(map(bytes.decode, BytesIO(record)), self.separator, strict=True))
            )
        except csv.Error:
            return False


def _single_spaces(lines: Lines) -> bytes:
    """Columns lined up with spaces, as columns parted by one space each."""
    text = pl.Series([lines.text()]).str.replace_all(r"[ \t]{2,}|\t", " ")
    return str(text.str.replace_all(r"(?m)^ | $", "").item()).encode()
