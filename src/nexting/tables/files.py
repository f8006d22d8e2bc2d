"""One file in any format, as blocks of cells. A None says that there are no more for now."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import polars as pl

from nexting.errors import InputError
from nexting.sources import formats
from nexting.sources.bookmarks import Bookmark
from nexting.sources.following import Source
from nexting.sources.lines import Lines
from nexting.tables import names
from nexting.tables.arff import arff_layout, is_arff
from nexting.tables.cells import Cells, Parsed, contains, frame_of
from nexting.tables.columns import Context
from nexting.tables.delimited import Delimited
from nexting.tables.descriptions import counted
from nexting.tables.header import HEADER_LINES, Layout, find_layout
from nexting.tables.json_lines import JsonLines, is_json
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema
from nexting.values.numbers import decimal_marks

BLOCK_ROWS, BLOCK_CELLS = 16_000, 1 << 21  # enough to spread the fixed cost of each column
LARGEST_BLOCK = 16 << 20
ROWS_TO_FIND_A_KEY = 1000
CODE = r'(?m)(?:^|[,;\t| "])0[0-9]+(?:$|[,;\t| "])'
PANDAS_INDEX = "__index_level_"


class TableFile:
    """`schema` gives what is known by now. With `only_named`, other columns are left out."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        schema: Callable[[], Schema],
        only_named: bool = False,
        sizes_blocks: bool = True,
    ) -> None:
        self.source, self.options, self.schema = source, options, schema
        self.only_named, self.sizes_blocks = only_named, sizes_blocks
        self.context = Context(options)
        self.header: tuple[str, ...] = ()  # the separator and the names
        self.parser: Delimited | JsonLines | None = None
        self.held: Lines | None = None  # waiting for a header, or for the rest of their row
        self.keys: dict[str, None] = {}
        self.rows = 0
        self.notes: list[int] = []  # the lines of totals and footnotes
        self.unfinished = 0

    def blocks(self) -> Generator[Cells | None]:
        if self.source.stream.format() == formats.PARQUET and not self.source.follow:
            yield from self._from_parquet()
            return
        if self.source.found:
            self._reread_header()
        with closing(self.source.lines()) as blocks:
            for lines in blocks:
                yield from self._parse(lines, ended=False) if lines else [None]
        if not self.source.rewritten:
            yield from self._parse(None, ended=True)
        if self.rows:
            self._check_keys()

    def remarks(self) -> Iterator[str]:
        if self.notes:
            yield (
                f"{counted(len(self.notes), 'row')} held totals or notes, and no data. "
                f"The first is line {self.notes[0]:,} of {self.source.name}."
            )
        if self.unfinished:
            line = f"Line {self.unfinished:,} of {self.source.name}"
            yield f"{line} looks unfinished, and was not read."

    def _columns(self, found: Sequence[str]) -> list[str]:
        """The column that each name in the file stands for; "" if it is left out."""
        options, schema = self.options, self.schema()
        columns = names.renamed(found, schema.columns, options.named, self.source.name)
        dropped = {name for wanted in options.drop for name in names.matches(wanted, columns)}
        if needed := dropped.intersection(options.named):
            raise InputError(f"{needed.pop()!r} is needed, so it cannot be given to --drop.")
        dropped.difference_update(schema.identity.columns)  # the reader drops these later
        if self.only_named:
            return [name if name in options.named else "" for name in columns]
        return ["" if name in dropped else name for name in columns]

    def _check_names(self, found: Sequence[str], written: Sequence[str] = ()) -> None:
        for wanted in self.options.named:
            names.find(
                wanted, written if names.matches(wanted, written) else found, self.source.name
            )
        for wanted in self.options.drop if not self.schema().rows else ():
            if not names.matches(wanted, [*found, *written]):
                raise names.unknown(wanted, found, self.source.name)

    def _from_parquet(self) -> Iterator[Cells]:
        from nexting.sources.parquet import unread_frames

        with closing(unread_frames(self.source.stream, self.source.start)) as frames:
            types = next(frames)[0].schema
            self._check_names(types.names())
            # The index that pandas saves is of no use unless it has a name, or holds dates.
            found = [n * (t.is_temporal() or PANDAS_INDEX not in n) for n, t in types.items()]
            columns = self._columns(found)
            names.check_width(len(columns), self.source.name)
            is_text = [
                kind in (pl.String, pl.Categorical, pl.Enum, pl.Null) for kind in types.values()
            ]
            declared = frozenset(name for name, text in zip(columns, is_text, strict=True) if text)
            context = replace(self.context, declared=declared)
            for frame, mark in frames:
                kept = [
                    (cells.cast(pl.String) if name in declared else cells).alias(name)
                    for cells, name in zip(frame, columns, strict=True)
                    if name
                ]
                yield Cells(frame_of(kept, len(frame)), context, mark, self.source.stream.share)

    def _reread_header(self) -> None:
        with closing(self.source.first_lines()) as blocks:
            for lines in filter(None, blocks):
                self.held = self.held.plus(lines) if self.held else lines
                if self._find_header(ended=False):
                    break
            else:
                self._find_header(ended=True)
        self.held = None

    def _find_header(self, ended: bool) -> bool:
        lines = self.held
        if lines is None or (not lines.data.strip() and len(lines.data) < HEADER_LINES):
            return False
        if is_json(lines.data):
            self.parser = JsonLines(self._rename_keys)
            return True
        wanted, known = next(iter(self.options.named), ""), self.schema().header
        is_declared = is_arff(lines.data)
        layout = (
            arff_layout(lines, ended) if is_declared else find_layout(lines, wanted, known, ended)
        )
        if layout:
            self._take_on(layout)
            rest = b"".join(lines.data.split(b"\n", layout.last_line)[layout.last_line :])
            self.held = lines.after(len(lines.data) - len(rest))
        return bool(layout)

    def _take_on(self, layout: Layout) -> None:
        self._check_names(layout.names, layout.header)
        columns = self._columns(layout.names)
        self.parser, self.header = Delimited(layout, columns), (layout.separator, *layout.names)
        pairs = zip(layout.names, columns, strict=True)
        declared = frozenset(column for name, column in pairs if name in layout.declared)
        commas = layout.separator == ";" and decimal_marks(layout.first_row) == {","}
        self.context = Context(self.options, layout.separator == ";", commas, declared, blank="?")

    def _rename_keys(self, keys: list[str]) -> list[str]:
        self.keys |= dict.fromkeys(keys)
        return self._columns(keys)

    def _check_keys(self) -> None:
        """JSON has no header, so a column is known to be mistyped only by its long absence."""
        for wanted in self.options.named if self.keys else ():
            if not self.schema().counts.get(wanted) and not names.matches(wanted, self.keys):
                raise names.unknown(wanted, self.keys, self.source.name)

    def _parse(self, more: Lines | None, ended: bool) -> Iterator[Cells]:
        if more:
            self.held = self.held.plus(more) if self.held and self.held.data else more
        if self.parser is None and not self._find_header(ended):
            return
        while (lines := self.held) and lines.data and self.parser:
            if not ended and not lines.data.endswith(b"\n"):
                return  # the very last line, which is taken at the end
            parsed = self.parser.parse(_decodable(lines), partial(self._plain, lines), ended)
            self.rows, self.notes = self.rows + len(parsed.frame), self.notes + parsed.notes
            if self.rows >= ROWS_TO_FIND_A_KEY:
                self._check_keys()
            if len(parsed.frame):
                yield self._cells(lines, parsed, self.parser.width)
            whole = parsed.size == len(lines.data)
            self.held = replace(lines, data=b"") if whole else lines.after(parsed.size)
            if not parsed.size:
                self.unfinished = lines.first_line if ended else 0
                # An open quote is parsed again with each block, so the blocks must grow with it.
                follower = self.source.follower
                follower.block_bytes = max(follower.block_bytes, len(lines.data))
                return

    def _plain(self, lines: Lines, columns: list[str]) -> list[str]:
        """Parsing a new column as floats would hide that it holds codes such as 02134."""
        schema = self.schema()
        plain = schema.plain_numbers(self.context, columns)
        known = [name for name in plain if name in schema.columns and schema.columns[name].kind]
        return known if len(known) < len(plain) and contains(lines.text(), CODE) else plain

    def _cells(self, lines: Lines, parsed: Parsed, width: int) -> Cells:
        if self.sizes_blocks:  # memory goes by cells, which may take two bytes or hundreds
            size = parsed.size / len(parsed.frame) * min(BLOCK_ROWS, BLOCK_CELLS // width)
            self.source.follower.block_bytes = int(min(size, LARGEST_BLOCK))
        end = parsed.ends[-1] if parsed.ends else parsed.size
        is_cut = isinstance(self.parser, Delimited) and lines.data[end - 1] != ord("\n")

        def mark(rows: int) -> Bookmark | None:
            if not (rows and lines.start):
                return None
            is_all = rows == len(parsed.frame)
            return lines.mark(end if is_all else int((parsed.ends or lines.ends())[rows - 1]))

        accented = not lines.data.isascii() or b"\\" in lines.data  # as JSON escapes them
        spaced = accented or any(space in lines.data for space in (b" ", b"\t", b'"'))
        context = replace(self.context, spaced=spaced, accented=accented)
        return Cells(parsed.frame, context, mark, lines.share, parsed.faults, is_cut)


def _decodable(lines: Lines) -> Lines:
    """Without a last line that has been cut within a character."""
    last = lines.data.rfind(b"\n") + 1
    try:
        lines.data[last:].decode()
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data" and lines.start:
            return replace(lines, data=lines.data[:last])
    return lines
