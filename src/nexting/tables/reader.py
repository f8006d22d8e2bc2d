"""Files and pipes as typed frames, in blocks of bounded size."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

import polars as pl

from nexting.errors import InputError
from nexting.sources.bookmarks import Bookmark, Bookmarks
from nexting.sources.lines import LineReader, Lines
from nexting.sources.source import Name
from nexting.tables import names
from nexting.tables.columns import Context
from nexting.tables.delimited import Delimited
from nexting.tables.header import HEADER_LINES, find_layout
from nexting.tables.json_lines import JsonLines, is_json
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema

FIRST_BLOCK = 1 << 18
BLOCK_ROWS, BLOCK_CELLS = 16_000, 1 << 20  # enough to spread the fixed cost of each column
LARGEST_BLOCK = 6 << 20
OPENING_ROWS = 3  # these and the header tell an edited file from another of the same name
ROWS_TO_FIND_A_KEY = 1000

Parser = Delimited | JsonLines


@dataclass(frozen=True)
class Batch:
    """Rows, with what a state that has learned them must remember."""

    frames: list[pl.DataFrame]  # of Float64, String, Datetime and Time columns; null is missing
    schema: Schema
    mark: Bookmark | None = None
    share: float | None = None  # of all the input that has been read


class TableReader:
    """Reads inputs in turn as one table. Required columns come under the names asked for."""

    def __init__(
        self,
        reading: ReadOptions,
        schema: Schema | None = None,
        bookmarks: Bookmarks | None = None,
        stop: Event | None = None,
        encoding: str = "utf-8",
        block_bytes: int | None = None,
        only_required: bool = False,
    ) -> None:
        self.reading = reading
        self.schema = (schema or Schema()).told(reading)
        self.block_bytes = block_bytes
        self.only_required = only_required
        # A copy, which runs ahead with the reader.
        self.lines = LineReader(deepcopy(bookmarks), stop, encoding, block_bytes or FIRST_BLOCK)
        self.remarks: list[str] = []  # about this reading only, so not for the saved state

    def read(self, paths: Sequence[Name], follow: bool = False) -> Generator[Batch]:
        """The rows that the bookmarks do not cover. `follow` is for the last file."""
        for index, path in enumerate(paths):
            for block in self._blocks(path, follow and index == len(paths) - 1):
                if self.lines.bookmarks:
                    self.lines.bookmarks.advance(block.mark)
                share = None if block.share is None else (index + block.share) / len(paths)
                yield replace(block, share=share)

    def _blocks(self, path: Name, follow: bool) -> Iterator[Batch]:
        file: _File | None = None
        with closing(self.lines.read(path, follow)) as blocks:
            for lines in blocks:
                if file is None or lines.first_line == 1:  # or a followed file's successor
                    yield from file.finish() if file else ()
                    file = _File(self, path if lines.first_line > 1 else None)
                yield from file.add(lines)
        if file and not (self.lines.stop and self.lines.stop.is_set()):
            yield from file.finish()

    def size_blocks(self, bytes_in_a_row: float, width: int) -> None:
        """Memory goes by cells, which may take two bytes of a file or hundreds."""
        size = bytes_in_a_row * min(BLOCK_ROWS, BLOCK_CELLS // width)
        self.lines.block_bytes = self.block_bytes or int(min(size, LARGEST_BLOCK))

    def rename(self, found: Sequence[str], place: str) -> list[str]:
        """The column that each name in a file stands for; "" if it is dropped."""
        renamed = {}
        if missed := self.schema.columns.keys() - set(found):
            earlier = {names.fold(name): name for name in missed}
            new = (name for name in found if name not in self.schema.columns)
            renamed = {name: earlier.pop(names.fold(name), name) for name in new}
        for wanted in self.reading.drop:
            renamed |= dict.fromkeys(names.matches(wanted, found), "")
        for wanted in self.reading.required:
            if names.matches(wanted, found):
                name = names.find(wanted, found, place)
                if renamed.get(name) == "":
                    raise InputError(f"{wanted!r} is needed, so it cannot be given to --drop.")
                renamed[name] = wanted
        columns = [renamed.get(name, name) if name else "" for name in found]
        return [c if c in self.reading.required or not self.only_required else "" for c in columns]


class _File:
    """One file's header, and the lines that wait for the rest of their row."""

    def __init__(self, table: TableReader, resumed: Name | None) -> None:
        self.table = table
        self.held: Lines | None = None
        self.parser: Parser | None = None
        self.header_lines = self.rows = 0
        self.keys: dict[str, None] = {}
        if resumed is not None:
            self._reread_header(resumed)

    def add(self, lines: Lines) -> Iterator[Batch]:
        if lines.torn:
            self.table.remarks.append(
                f"Line {lines.first_line - 1:,} of {lines.name} has grown since an earlier run "
                "learned it as a whole row. The added text was left out."
            )
        self._hold(lines)
        return self._parse(ended=False)

    def finish(self) -> Iterator[Batch]:
        yield from self._parse(ended=True)
        if self.rows:
            self._check_keys()

    def _hold(self, lines: Lines) -> None:
        if self.held and self.held.data:
            data = self.held.data + lines.data
            lines = replace(
                lines, data=data, first_line=self.held.first_line, start=self.held.start
            )
        self.held = lines

    def _reread_header(self, path: Name) -> None:
        with closing(replace(self.table.lines, bookmarks=None).read(path)) as blocks:
            for lines in blocks:
                self._hold(lines)
                if self._find_header(ended=False):
                    break
            else:
                self._find_header(ended=True)
        self.held = None

    def _find_header(self, ended: bool) -> bool:
        lines, table, reading = self.held, self.table, self.table.reading
        if lines is None or (not lines.data.strip() and len(lines.data) < HEADER_LINES):
            return False
        if is_json(lines.data):
            self.parser = JsonLines(self._rename_keys)
            return True
        layout = find_layout(lines, next(iter(reading.required), None), ended)
        if layout is None:
            return False
        for wanted in reading.required:
            names.find(wanted, layout.header, lines.name)
        for wanted in reading.drop if not table.schema.rows else ():
            if not names.matches(wanted, layout.names + layout.header):
                raise names.unknown(wanted, layout.names, lines.name)
        self.parser = Delimited(layout, table.rename(layout.names, lines.name))
        self.header_lines = layout.last_line
        rest = b"".join(lines.data.split(b"\n", layout.last_line)[layout.last_line :])
        self.held = lines.after(len(lines.data) - len(rest))
        return True

    def _rename_keys(self, keys: list[str]) -> list[str]:
        assert self.held
        self.keys |= dict.fromkeys(keys)
        return self.table.rename(keys, self.held.name)

    def _check_keys(self) -> None:
        """JSON has no header, so a column is known to be mistyped only by its long absence."""
        table = self.table
        for wanted in table.reading.required if self.held and self.keys else ():
            column = table.schema.columns.get(wanted)
            if (
                self.held
                and not (column and column.values)
                and not names.matches(wanted, self.keys)
            ):
                raise names.unknown(wanted, self.keys, self.held.name)

    def _parse(self, ended: bool) -> Iterator[Batch]:
        if self.parser is None and not self._find_header(ended):
            return
        while self.held and self.held.data and self.parser:
            if not ended and not self.held.data.endswith(b"\n"):
                return  # the very last line, which `finish` takes
            lines, table = self.held, self.table
            context = Context(table.reading, self.parser.separator == ";", self.parser.commas)
            cells = self.parser.parse(lines, partial(table.schema.plain_numbers, context), ended)
            schema = table.schema.with_faults(cells.faults, lines.name)
            table.schema, frames = (
                schema.read(cells.frame, context) if len(cells.frame) else (schema, [])
            )
            self.rows += len(cells.frame)
            if self.rows >= ROWS_TO_FIND_A_KEY:
                self._check_keys()
            if frames:
                table.size_blocks(cells.size / len(cells.frame), self.parser.width)
                mark = lines.mark(cells.size, self.header_lines + OPENING_ROWS)
                yield Batch(frames, table.schema, mark, lines.share)
            whole = cells.size == len(lines.data)
            self.held = replace(lines, data=b"") if whole else lines.after(cells.size)
            if cells.unfinished:
                table.remarks.append(
                    f"Line {cells.unfinished:,} of {lines.name} looks unfinished, and was not read."
                )
            if cells.unfinished or not cells.size:
                # An open quote is parsed again with each block, so the blocks must grow with it.
                table.lines.block_bytes = max(table.lines.block_bytes, len(self.held.data))
                return
