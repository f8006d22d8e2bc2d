"""Reading a table the way the command does, from a file or a pipe."""

import os
import sys
import threading
from contextlib import contextmanager, suppress
from unittest import mock

from nexting.sources.position import Position
from nexting.tables.descriptions import facts, warnings
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader


def rows_of(blocks):
    """Each row as a dict of the cells that are not missing."""
    frames = (frame for block in blocks for frame in block.frames)
    rows = (row for frame in frames for row in frame.to_dicts() or [{}] * len(frame))
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


class Table:
    """A file, read to its end."""

    def __init__(self, path, target="y", block_bytes=None, encoding="utf-8", **options):
        options = ReadOptions(target=target or "", **options)
        reader = TableReader(options, block_bytes=block_bytes, encoding=encoding)
        self.rows = rows_of(reader.read(path if isinstance(path, list) else [path]))
        self.schema = reader.schema
        self.notes = " ".join(facts(reader.schema))
        self.warnings = " ".join(
            [*warnings(reader.schema, options, reader.quotes), *reader.remarks]
        )

    def column(self, name):
        return [row.get(name) for row in self.rows]


class Resumed:
    """Reads as a command with `--state` does, and keeps the rows that such a run has learned."""

    def __init__(self, block_bytes=None, future=False, **options):
        self.options = ReadOptions(**{"target": "y"} | options)
        self.block_bytes, self.future = block_bytes, future
        self.schema, self.position, self.settled = None, Position(), None
        self.rows, self.late, self.coming = [], [], []

    def reader(self, stop=None):
        settled = self.settled and self.settled[:2]
        known = self.options, self.schema, self.position, stop
        return TableReader(
            *known, block_bytes=self.block_bytes, settled=settled, future=self.future
        )

    def take(self, batch):
        if batch.retracts:
            self.schema, _, self.rows = self.settled
            self.settled = None
        if not batch.position.provisional:
            self.settled = None
        elif not self.settled or self.settled[1].count != batch.position.settled:
            self.settled = self.schema or batch.schema, self.position.seen, self.rows.copy()
        kept = self.late if batch.late else self.coming if batch.future else self.rows
        kept += rows_of([batch])
        self.schema, self.position = batch.schema, batch.position

    def read(self, *paths):
        """The targets of the rows that were handed on."""
        reader, targets, self.coming = self.reader(), [], []
        for batch in reader.read(paths):
            self.take(batch)
            targets += [row.get("y") for row in rows_of([batch])]
        self.remarks = " ".join(reader.remarks)
        return targets

    @property
    def targets(self):
        return [row.get("y") for row in self.rows]


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@contextmanager
def piped(content):
    """Standard input is a real pipe, which a thread fills."""
    reading_end, writing_end = os.pipe()

    def fill():
        with suppress(BrokenPipeError), os.fdopen(writing_end, "wb") as pipe:
            pipe.write(content.encode() if isinstance(content, str) else content)

    filler = threading.Thread(target=fill)
    filler.start()
    with os.fdopen(reading_end) as pipe, mock.patch.object(sys, "stdin", pipe):
        yield "-"
    filler.join()
