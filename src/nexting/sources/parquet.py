"""Parquet, in frames of plain columns that keep their declared types."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from io import BytesIO

import numpy as np
import polars as pl

from nexting.errors import InputError
from nexting.sources.bookmarks import Bookmark
from nexting.sources.lines import count_lines
from nexting.sources.pipes import StoppedError
from nexting.sources.streams import Stream, plain_line_ends

CELLS_IN_A_FRAME, MOST_ROWS = 1 << 20, 1 << 15


def parquet_frames(stream: Stream) -> Generator[pl.DataFrame]:
    """First one with no rows, and then the rows."""
    try:
        table = pl.scan_parquet(str(stream.path), glob=False)
        rows, done = table.select(pl.len()).collect().item(), 0
        columns = enumerate(table.collect_schema().items())
        table = table.select(cells for i, column in columns for cells in _flat(pl.nth(i), *column))
        yield table.clear().collect()
        height = min(MOST_ROWS, 1 + CELLS_IN_A_FRAME // (1 + len(table.collect_schema())))
        for frame in table.collect_batches(chunk_size=height):
            if stream.stop.is_set():
                raise StoppedError
            done += len(frame)
            stream.share = done / rows
            yield frame
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{stream.name} cannot be read as Parquet: {error}") from error


def unread_frames(
    stream: Stream, start: Bookmark | None
) -> Generator[tuple[pl.DataFrame, Callable[[int], Bookmark | None]]]:
    """The same from a bookmark on, each with a function for the place after so many of its rows."""
    known = start.lines if start else 0
    for index, frame in enumerate(parquet_frames(stream)):
        if known > 0:
            texts = (s.alias("") for s in frame if s.dtype in (pl.String, pl.Categorical, pl.Enum))
            breaks = sum(
                s.cast(pl.String).str.count_matches("\r\n?|\n").fill_null(0) for s in texts
            )
            lines = np.cumsum(np.ones(len(frame), np.int64) + np.asarray(breaks, np.int64))
            frame = frame[int(np.searchsorted(lines, known, side="right")) :]
            known -= int(lines[-1]) if index else count_lines(as_text(frame, header=True))
        elif not index:
            start = _after(start, frame, 0, header=True)
        if len(frame) or not index:
            yield frame, partial(_after, start, frame)
            start = _after(start, frame, len(frame))


def _after(
    start: Bookmark | None, frame: pl.DataFrame, rows: int, header: bool = False
) -> Bookmark | None:
    text = as_text(frame[:rows], header) if start else b""
    return start and start.plus(text, count_lines(text))


def parquet_text(stream: Stream) -> Generator[bytes]:
    """For bookmarks: a file that has grown shares no bytes with the old one, but this text does."""
    for index, frame in enumerate(parquet_frames(stream)):
        yield as_text(frame, header=not index)


def as_text(frame: pl.DataFrame, header: bool = False) -> bytes:
    text = BytesIO()
    frame.write_csv(text, include_header=header, null_value="NA")
    return plain_line_ends(text.getvalue())


def _flat(cells: pl.Expr, name: str, kind: object) -> Iterator[pl.Expr]:
    """A column as plain columns, named as those of nested JSON are."""
    if isinstance(kind, pl.Struct):
        for index, (field, inner) in enumerate(kind.to_schema().items()):
            yield from _flat(cells.struct[index], f"{name}.{field}", inner)
    elif isinstance(kind, pl.Array):
        for index in range(kind.size):
            yield from _flat(cells.arr.get(index), f"{name}.{index}", kind.inner)
    elif isinstance(kind, pl.List):  # of no fixed length, so it is one category
        listed = pl.struct(_printable(cells, kind).alias("list")).struct.json_encode()
        yield listed.alias(name)
    elif kind == pl.Duration:
        yield (cells.dt.total_microseconds() / 1e6).alias(name)
    else:
        yield _printable(cells, kind).alias(name)


def _printable(cells: pl.Expr, kind: object) -> pl.Expr:
    """With bytes in hexadecimal, however deep they lie."""
    if kind == pl.Binary:
        return cells.bin.encode("hex")
    if "Binary" not in repr(kind):
        return cells
    if isinstance(kind, pl.Struct):
        inner = enumerate(kind.to_schema().items())
        return pl.struct(_printable(cells.struct[i], k).alias(name) for i, (name, k) in inner)
    assert isinstance(kind, pl.List | pl.Array)
    items = cells.arr.to_list() if isinstance(kind, pl.Array) else cells
    return items.list.eval(_printable(pl.element(), kind.inner))
