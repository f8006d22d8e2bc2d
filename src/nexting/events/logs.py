"""Event logs, as the reader of logs takes them: JSON Lines, or any table."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import numpy as np
import polars as pl

from nexting.errors import InputError
from nexting.events.cells import MALFORMED
from nexting.events.order import Parsed, Rows, oldest_first
from nexting.events.profile import Profile
from nexting.events.records import EventReader, Events, Row
from nexting.sources import formats
from nexting.sources.bookmarks import Bookmark
from nexting.sources.following import Source
from nexting.sources.lines import Lines, count_lines
from nexting.sources.merging import ParsedLines
from nexting.tables.cells import Cells, as_declared, as_text, unmarked
from nexting.tables.columns import Context
from nexting.tables.files import TableFile
from nexting.tables.json_lines import ARRAY_ADVICE, decode, is_json
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema
from nexting.values.numbers import readings

MOST_LINES = 1 << 14  # at a time
CHUNK_BYTES = 1 << 16
FIRST_LINES = 20  # of which one must be a JSON object


class EventFormat:
    def __init__(self, profile: Profile, options: ReadOptions | None = None) -> None:
        self.profile, self.live_name = profile, profile.live_name
        self.options = replace(options or ReadOptions(), required=(profile.time,), drop=())
        self.reader = EventReader(profile, self.options.date_format)
        self.unfinished: set[str] = set()  # the files whose last line may still be being written

    def parse(self, source: Source) -> Parsed:
        with closing(self._in_file_order(source)) as blocks:
            # A pipe may never end, so it is not held for being only partly out of order.
            slack = self.profile.slack if source.stream.is_file else math.inf
            yield from blocks if source.follow else oldest_first(blocks, slack)

    def join(self, records: list[Events]) -> Events:
        return Events.joined(records)

    def _in_file_order(self, source: Source) -> Parsed:
        if not self.live_name and _is_table(source):
            yield from self._table(source)
            return
        with closing(source.lines()) as blocks:
            for first in blocks:
                if first and (first.data.strip() or first.too_long):
                    break
                yield None
            else:
                return
            if first.first_line == 1 and b"".join(first.data[:200].split()).startswith(b'[{"'):
                raise InputError(f"{first.name} is a JSON array. {ARRAY_ADVICE}")
            if self.live_name or first.first_line > FIRST_LINES or _holds_json(first):
                for lines in chain([first], blocks):
                    yield from map(self._json, _bounded(lines)) if lines else [None]
            else:
                yield from self._table(cast(Source, _Resumed(source, chain([first], blocks))))

    def _json(self, lines: Lines) -> ParsedLines:
        """Lines that were too long count as malformed."""
        events = parse(self.reader, b"?\n" * lines.too_long + lines.data)
        ends = np.concatenate([np.zeros(lines.too_long, np.int64), lines.ends()])
        self.unfinished.discard(lines.name)
        if lines.data[-1:] not in b"\n" and events.records["flags"][-1] & MALFORMED:
            events, ends = events[:-1], ends[:-1]
            self.unfinished.add(lines.name)
        return ParsedLines(events, events.records["time"], lines, ends)

    def _table(self, source: Source) -> Parsed:
        table = TableFile(source, self.options, _AllText, sizes_blocks=False)
        with closing(table.blocks()) as blocks:
            for cells in blocks:
                if cells is None:
                    yield None
                    continue
                last = len(cells.frame) - 1
                if cells.is_cut and any(row == last for *_, row in cells.faults):
                    cells = replace(cells, frame=cells.frame[:last])
                    self.unfinished.add(source.name)
                for start in range(0, len(cells.frame), MOST_LINES):
                    yield self._rows(cells, start, source)

    def _rows(self, cells: Cells, start: int, source: Source) -> ParsedLines:
        columns = [_as_text(series, cells.context) for series in cells.frame[start:][:MOST_LINES]]
        frame = pl.DataFrame(columns)
        rows = [
            {k: v for k, v in row.items() if v is not None} for row in frame.iter_rows(named=True)
        ]
        events = self.reader.read([rows])
        ends = events.cells["start"][events.records["stop"]].astype(np.int64)

        def mark(size: int) -> Bookmark | None:
            return cells.mark(start + int(np.searchsorted(ends, size, side="right")))

        data, name = events.text.tobytes(), source.name
        lines = Rows(data, name, start + 1, cells.share, None, place=mark)
        return ParsedLines(events, events.records["time"], lines, ends)


def parse(reader: EventReader, data: bytes) -> Events:
    """An event for each line. A stray byte within a field does not make its line malformed."""
    blank: list[int] = []
    return reader.read(_chunks(data, blank), blank)


def _chunks(data: bytes, blank: list[int]) -> Iterator[list[Row]]:
    start = count = 0
    while start < len(data):
        stop = data.find(b"\n", start + CHUNK_BYTES) + 1 or len(data)
        lines = data[start:stop].decode(errors="replace").removesuffix("\n").split("\n")
        rows = []
        with suppress(ValueError, RecursionError):
            rows = decode(f"[{','.join(lines)}]")  # twice as quick as line by line
        if len(rows) != len(lines) or set(map(type, rows)) != {dict}:
            rows = list(map(_row, lines))
            blank += (count + k for k, line in enumerate(lines) if not line.strip())
        yield rows
        start, count = stop, count + len(lines)


def _row(line: str) -> Row:
    with suppress(ValueError, RecursionError):
        if isinstance(row := decode(line.lstrip("\ufeff")), dict):
            return row
    return {}


def _is_table(source: Source) -> bool:
    """As far as can be told without reading on: a pipe or an empty file must be waited for."""
    if not source.stream.is_file:
        return False
    if source.stream.format() == formats.PARQUET:
        return True
    with closing(source.first_lines()) as blocks:
        first = next((lines for lines in blocks if lines and lines.data.strip()), None)
    return bool(first and not _holds_json(first))


def _holds_json(lines: Lines) -> bool:
    """A log that was cut from a longer one may start within a line."""
    first = lines.data[: 1 << 16].split(b"\n")[:FIRST_LINES]
    return is_json(lines.data) or any(_row(line.decode(errors="replace")) for line in first)


def _bounded(lines: Lines) -> Generator[Lines]:
    """Split blocks of short lines, since even a blank one takes an event's worth of memory."""
    while count_lines(lines.data) > MOST_LINES:
        size = int(lines.ends()[MOST_LINES - 1])
        yield replace(lines, data=lines.data[:size])
        lines = lines.after(size)
    yield lines


def _as_text(cells: pl.Series, context: Context) -> pl.Series:
    if cells.dtype == pl.String:
        is_declared = cells.name in context.declared
        cells = unmarked(cells, cells.name, context, is_declared)
        return cells if is_declared else _without_commas(cells, context)
    if cells.dtype == pl.Datetime:
        return cells.dt.epoch("us").cast(pl.Datetime("us")).dt.to_string("%FT%T%.6fZ")
    is_exact = cells.dtype.is_integer() or cells.dtype == pl.Boolean
    return as_text(cells if is_exact else as_declared(cells))


def _without_commas(cells: pl.Series, context: Context) -> pl.Series:
    """Numbers such as 12,5 and 1,234.5, spelled as JSON would."""
    mark = context.options.decimal or ("," if context.semicolons else ".")
    written = cells.filter(cells.str.contains(r"^-?\d[\d.]*,[\d.,]*\d$")).unique().to_list()
    found = {text: each for text in written if (each := readings(text))}
    numbers = {text: each.get(mark, next(iter(each.values()))) for text, each in found.items()}
    return cells.replace({text: f"{x:.15g}" for text, x in numbers.items()}) if numbers else cells


class _AllText(Schema):
    """So that no cell is parsed as a float: an id would lose digits."""

    def plain_numbers(self, context: Context, names: list[str]) -> list[str]:
        return []


class _Resumed:
    """A source whose first lines have been looked at. A pipe could not be opened again."""

    def __init__(self, source: Source, blocks: Iterator[Lines | None]) -> None:
        self.source, self.blocks = source, blocks

    def lines(self) -> Generator[Lines | None]:
        yield from self.blocks

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)
