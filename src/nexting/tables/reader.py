"""Files and pipes as one table: typed frames of bounded size, oldest first, with each row once."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event

import numpy as np

from nexting.sources.digests import Mask
from nexting.sources.following import BLOCK_BYTES, Follower, Source
from nexting.sources.overlap import Match, Overlap
from nexting.sources.pipes import StoppedError
from nexting.sources.position import Position
from nexting.sources.seen import SeenRows
from nexting.sources.streams import Name, is_file
from nexting.tables import identity, names
from nexting.tables.batches import Batcher, Rows, TableBatch
from nexting.tables.cells import Cells, without
from nexting.tables.files import TableFile
from nexting.tables.options import ReadOptions
from nexting.tables.order import in_time_order
from nexting.tables.schema import Schema
from nexting.tables.waiting import Waiting

MOST_REMARKS = 100


class TableReader:
    """Reads inputs in turn. With a `position`, rows that it has passed are left out.

    `settled` is the schema and the rows seen before the position's provisional rows. With
    `future`, rows with no target at the end of a series come marked so, and are not remembered.
    """

    def __init__(
        self,
        options: ReadOptions,
        schema: Schema | None = None,
        position: Position | None = None,
        stop: Event | None = None,
        encoding: str = "utf-8",
        block_bytes: int | None = None,
        only_named: bool = False,
        settled: tuple[Schema, SeenRows] | None = None,
        future: bool = False,
    ) -> None:
        self.options, self.future = options, future
        self.needs_targets = not future  # in later files too, which may otherwise be all future
        self.only_named, self.sizes_blocks = only_named, block_bytes is None
        size = block_bytes or BLOCK_BYTES
        self.follower = Follower(position, stop or Event(), encoding, options.sheet, size)
        self.batcher = Batcher(options, (schema or Schema()).told(options), self.follower, settled)
        # About this reading only, so not for the saved state.
        self.quotes = self.batcher.quotes
        self.remarks: list[str] = []
        self.repeated = 0  # rows that were left out, having been read in another file

    @property
    def schema(self) -> Schema:
        return self.batcher.schema

    def read(self, paths: Sequence[Name], follow: bool = False) -> Generator[TableBatch]:
        """The last file is the live one: it brings along its rotations, and may be followed."""
        follower, has_live = self.follower, bool(paths) and is_file(paths[-1])
        if follower.position and has_live:
            follower.watch(paths[-1])
            yield TableBatch(self.schema, position=follower.position)
        for done, path in enumerate(paths):
            is_live = has_live and done == len(paths) - 1
            sources = follower.sources(path, follow) if is_live else follower.one(path)
            with closing(sources), suppress(StoppedError):
                for file in (_FileReader(self, source) for source in sources):
                    for batch in file.batches():
                        share = None if file.share is None else (done + file.share) / len(paths)
                        yield replace(batch, share=share)
                    self.remarks += list(file.remarks())[: MOST_REMARKS - len(self.remarks)]
            if follower.stop.is_set():
                break
        self.remarks += [f"Passed over {path}: {why}" for path, why in follower.passed_over.items()]


class _FileReader:
    """One file's new rows. Those that may yet change come last, as provisional ones."""

    def __init__(self, table: TableReader, source: Source) -> None:
        self.table, self.source, self.batcher = table, source, table.batcher
        options = table.options
        if table.schema.rows and not table.needs_targets:
            options = replace(options, needs_target=False)
        self.file = TableFile(
            source, options, lambda: table.schema, table.only_named, table.sizes_blocks
        )
        self.overlap: Overlap | None = None
        self.waiting = Waiting()
        self.revisions: list[tuple[Rows, Mask]] = []  # held, since a retraction would undo them
        self.cells: Cells | None = None  # the latest
        self.share: float | None = None
        self.new = self.torn_line = self.first_row = 0

    def batches(self) -> Iterator[TableBatch]:
        self._mend_torn_line()
        with closing(self.file.blocks()) as blocks:
            for cells in in_time_order(blocks, self.source, self.batcher):
                if cells:
                    self.cells, self.share = cells, cells.share
                    yield from self._take(cells)
                if self.waiting.is_full or (self.source.follow and not cells):
                    yield from self._flush()
        yield from self._flush()

    def remarks(self) -> Iterator[str]:
        yield from self.file.remarks()
        yield from self.overlap.remarks() if self.overlap else ()
        if self.torn_line:
            yield (
                f"Line {self.torn_line:,} of {self.source.name} has grown since it was learned as "
                "a whole row, which can no longer be undone. The added text was left out."
            )

    def _mend_torn_line(self) -> None:
        found, position = self.source.found, self.table.follower.position
        if position and found and found[-1].torn:
            if found[-1].mark.rows_seen > position.settled:
                self.source.found = [f for f in found if f.mark.rows_seen <= position.settled]
                self.batcher.retract()
            else:
                self.torn_line = found[-1].mark.lines

    def _take(self, cells: Cells) -> Iterator[TableBatch]:
        rows, match = self._matched(cells)
        is_new = np.ones(len(rows), np.bool_) if match is None else match.new
        if match and match.changed.any():
            changed = replace(rows, numbers=match.indices + 1).where(match.changed)
            self.revisions.append((changed, match.labelled[match.changed]))
        rows = self._numbered(rows, cells, is_new)
        if not (self.table.future or (match and self.source.stream.is_file)):
            yield from self._revise()
            yield self.batcher.final(rows)
            return
        is_cut = bool(match and cells.is_cut and is_new[-1])
        released, waits = self.waiting.add(rows, self.batcher.schema, is_cut)
        settled = rows.where(~waits)
        if released or len(settled) or not self._may_retract():
            yield from self._revise()
        yield from map(self.batcher.final, released)
        # A bookmark must have every settled row before it, and no row that is being held.
        is_clear = len(self.waiting) == waits.sum() and not waits[: len(settled)].any()
        before = np.append(np.flatnonzero(is_new), len(is_new))[len(settled)]
        before -= cells.is_cut and not is_new[-1] and before == len(is_new)
        mark = cells.mark(int(before)) if is_clear and not self.revisions else None
        yield self.batcher.final(settled, mark)

    def _matched(self, cells: Cells) -> tuple[Rows, Match | None]:
        """The cleaned rows, and which of them have been seen."""
        options, position = self.table.options, self.table.follower.position
        schema = self.batcher.schema.foreseen(cells.frame, cells.context)
        frame = schema.cleaned(cells.frame, cells.context)
        if position and not schema.identity.columns:
            schema = replace(schema, identity=identity.choose_identity(schema, cells, frame))
        self.batcher.schema = replace(schema, header=self.file.header or schema.header)
        digests = identity.row_digests(frame, schema, cells.context) if position else None
        frame = without(
            frame, {n for name in options.drop for n in names.matches(name, frame.columns)}
        )
        rows = Rows(frame, np.zeros(len(frame), np.int64), digests, self.source, cells.context)
        if not position or digests is None:
            return rows, None
        self.overlap = self.overlap or Overlap(self.source, schema.identity.dated)
        match = self.overlap.match(digests, position, cells.is_cut)
        if match.supersedes:
            self.batcher.retract()
            return self._matched(cells)
        return rows, match

    def _numbered(self, rows: Rows, cells: Cells, is_new: Mask) -> Rows:
        """The new rows, numbered in the order of their file."""
        if not self.new:
            self.first_row = self.batcher.schema.last_row + 1
        places = self.new + np.cumsum(is_new) - 1 if cells.places is None else cells.places
        numbers = self.first_row + places
        faults = {
            int(numbers[row]): (what, line) for what, line, row in cells.faults if is_new[row]
        }
        rows = replace(rows, numbers=numbers, faults=faults, newest_first=cells.places is not None)
        self.new += int(is_new.sum())
        self.table.repeated += int((~is_new).sum())
        return rows.where(is_new)

    def _may_retract(self) -> bool:
        position = self.table.follower.position
        return bool(position and position.provisional)

    def _revise(self) -> Iterator[TableBatch]:
        while self.revisions:
            yield self.batcher.revised(*self.revisions.pop(0))

    def _flush(self) -> Iterator[TableBatch]:
        yield from self._revise()
        parts, coming = self.waiting.take(), []
        if self.table.future:
            coming = [blank for part in parts for blank in part.where(~part.labelled)]
            parts = [cut for part in parts for cut in part.where(part.labelled)]
        for index, part in enumerate(parts):
            assert self.cells
            is_end = index == len(parts) - 1 and not coming
            mark = self.cells.mark(len(self.cells.frame)) if is_end else None
            yield self.batcher.provisional(part.rows, mark, joins=index > 0)
        yield from (self.batcher.future(part.rows) for part in coming)
