"""Parquet as CSV text, so that one reader types its cells and one bookmark keeps its place.

Numbers survive exactly. A grown Parquet file shares no bytes with the old one, but this text does.
"""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import polars as pl

from nexting.errors import InputError

CELLS_IN_A_BATCH, MOST_ROWS = 1 << 17, 8192


def parquet_as_csv(path: Path) -> Iterator[tuple[bytes, float]]:
    """Pieces of text, each with the share of the rows that has been read."""
    try:
        table = pl.scan_parquet(path, glob=False)
        rows, done = table.select(pl.len()).collect().item(), 0
        columns = enumerate(table.collect_schema().items())
        table = table.select(cells for i, column in columns for cells in _flat(pl.nth(i), *column))
        yield _text(table.clear().collect(), header=True), 0.0
        height = min(MOST_ROWS, 1 + CELLS_IN_A_BATCH // (1 + len(table.collect_schema())))
        for batch in table.collect_batches(chunk_size=height):
            done += len(batch)
            yield _text(batch, header=False), done / rows
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error


def _flat(cells: pl.Expr, name: str, kind: object) -> Iterator[pl.Expr]:
    """A column as plain columns, named as those of nested JSON are."""
    if isinstance(kind, pl.Struct):
        for index, (field, inner) in enumerate(kind.to_schema().items()):
            yield from _flat(cells.struct[index], f"{name}.{field}", inner)
    elif isinstance(kind, pl.Array):
        for index in range(kind.size):
            yield from _flat(cells.arr.get(index), f"{name}.{index}", kind.inner)
    elif isinstance(kind, pl.List):  # of no fixed length, so it is one category
        yield pl.struct(cells.alias("list")).struct.json_encode().alias(name)
    elif kind == pl.Duration:
        yield (cells.dt.total_microseconds() / 1e6).alias(name)
    elif kind == pl.Binary:
        yield cells.bin.encode("hex").alias(name)
    else:
        yield cells.alias(name)


def _text(frame: pl.DataFrame, header: bool) -> bytes:
    text = BytesIO()
    frame.write_csv(text, include_header=header, null_value="NA")
    return text.getvalue()
