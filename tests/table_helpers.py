"""Reading a table the way the command does, from a file or a pipe."""

import os
import sys
import threading
from contextlib import contextmanager, suppress
from unittest import mock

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
        reading = ReadOptions((target,) if target else (), **options)
        reader = TableReader(reading, block_bytes=block_bytes, encoding=encoding)
        self.rows = rows_of(reader.read(path if isinstance(path, list) else [path]))
        self.schema = reader.schema
        self.notes = " ".join(facts(reader.schema))
        self.warnings = " ".join([*warnings(reader.schema, reading), *reader.remarks])

    def column(self, name):
        return [row.get(name) for row in self.rows]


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
