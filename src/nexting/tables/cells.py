"""What a parser makes of a block of a file, and those cells cleaned of what marks them missing."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl

from nexting.compiler.sparse import Indices
from nexting.sources.bookmarks import Bookmark
from nexting.tables.columns import Context
from nexting.values.missing import MISSING_MARKS

MOST_CELLS, FEWEST_ROWS = 1 << 17, 50
FEW_COLUMNS = 16

PlainNumbers = Callable[[list[str]], list[str]]  # which of these columns may be parsed as floats
Fault = tuple[str, int, int]  # what was wrong, on what line, and in which of the rows


@dataclass(frozen=True)
class Parsed:
    """Rows as text, but for the columns that were asked for as plain numbers and proved to be."""

    frame: pl.DataFrame
    size: int  # bytes of the block that were taken; the rest waits for more lines
    ends: Sequence[int] | None = None  # of each row, unless each line is one
    faults: list[Fault] = field(default_factory=list)
    notes: list[int] = field(default_factory=list)  # the lines of totals and footnotes


@dataclass(frozen=True)
class Cells:
    """Rows of a file in any format, as text or in the types that it declares."""

    frame: pl.DataFrame
    context: Context
    mark: Callable[[int], Bookmark | None]  # the place after so many of the rows
    share: float | None  # of the file that has been read
    faults: list[Fault] = field(default_factory=list)
    is_cut: bool = False  # the last row has no line end, so its writer may yet add to it
    places: Indices | None = None  # of the rows in their file, if they come in another order


def text_frame(columns: Mapping[str, Sequence[str | None]], height: int) -> pl.DataFrame:
    return frame_of([pl.Series(name, cells, pl.String) for name, cells in columns.items()], height)


def is_full(rows: int, width: int) -> bool:
    """Whether to end a frame that is being built in Python, where a cell is costly."""
    return rows >= FEWEST_ROWS and rows * width > MOST_CELLS


def contains(text: str, pattern: str) -> bool:
    """By Polars's regular expressions, which take linear time and release the GIL."""
    return bool(pl.Series([text]).str.contains(pattern).item())


def frame_of(columns: list[pl.Series], height: int) -> pl.DataFrame:
    """Rows are rows even when no column is left."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def without(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """As `drop`, which takes some names for patterns, and time for each column that is kept."""
    if len(names) >= min(frame.width, FEW_COLUMNS):
        gone = set(names)
        return frame_of(
            [cells for cells in frame.get_columns() if cells.name not in gone], len(frame)
        )
    frame = frame.clone()
    for name in names:
        frame.drop_in_place(name)
    return frame


def rows_of(frame: pl.DataFrame, places: Indices) -> pl.DataFrame:
    return frame[places] if frame.width else pl.DataFrame(height=len(places))


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """Without its name, which Polars would take for a pattern if it were such as ^a$."""
    return frame.get_column(name).alias("")


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of a declared type, as a CSV file would spell them."""
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def as_declared(cells: pl.Series) -> pl.Series:
    """In the one type that stands for their kind."""
    if cells.dtype == pl.Float32:  # so that 0.1 is the 0.1 of other formats
        return cells.cast(pl.String).cast(pl.Float64)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    if cells.dtype in (pl.Date, pl.Datetime):
        return (cells if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)).cast(
            pl.Datetime("us")
        )
    return cells if cells.dtype == pl.Time else cells.cast(pl.String)


def unmarked(cells: pl.Series, name: str, context: Context, declared: bool) -> pl.Series:
    """Text without its padding, and with a null for each mark of a missing value."""
    options, cells = context.options, cells.str.strip_chars() if context.spaced else cells
    usual = ("", context.blank) if declared or name in options.series else MISSING_MARKS
    marked = cells.is_in(_as_list(*options.missing_text(name, usual)))
    if options.missing_numbers:
        marked |= cells.cast(pl.Float64, strict=False).is_in(options.missing_numbers)
    return cells.set(marked.fill_null(False), None) if marked.any() else cells


@lru_cache(maxsize=16)
def _as_list(*words: str) -> pl.Series:
    return pl.Series(words).implode()


def usable(cells: pl.Series, marks: list[float]) -> pl.Series:
    """With a null for each number that is not finite, or is one of `marks`."""
    if cells.dtype != pl.Float64 or (not marks and math.isfinite(cells.sum())):
        return cells
    values = cells.to_numpy()
    return cells.set(pl.Series(~np.isfinite(values) | np.isin(values, marks)), None)
