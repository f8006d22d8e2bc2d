"""A user's file as a task for a sweep. Every setting reads every row, so it is held in memory."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.experiments.protocol import check_whole
from nexting.features.scaling import Standardizer
from nexting.runs.target import BinaryLabels, label
from nexting.tables import descriptions
from nexting.tables.columns import NUMBER
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader
from nexting.tasks import Recording, Table

MOST_CATEGORIES = 50
MOST_CELLS = 2**27  # a gigabyte


def read_task(
    file: str | Path,
    target: str,
    drop: Sequence[str] = (),
    missing: Sequence[str] = (),
    shuffle: bool = False,
    timescale: int | None = None,
    encoding: str = "utf-8",
    date_format: str = "",
    decimal: str = "",
    *,
    warn: Callable[[str], object] = warnings.warn,
) -> Table | Recording:
    """Predict `target` from its row's other columns or, with a `timescale`, its coming average.

    The inputs are a constant 1, then each numeric column standardised by the rows so far, then an
    indicator for each of the first 50 values of each text column. Dates and times are left out.
    """
    if not isinstance(shuffle, bool):
        raise InputError(f"shuffle must be true or false, not {shuffle!r}.")
    try:
        options = _texts(drop), _texts(missing), str(date_format), str(decimal)
        reader = TableReader(ReadOptions((), *options, target=target), encoding=str(encoding))
        frame = _read(Path(file), reader)
    except InputError as error:
        raise InputError(_with_keys(str(error))) from error
    for doubt in (
        *reader.remarks,
        *descriptions.warnings(reader.schema, reader.options, reader.quotes),
    ):
        warn(_with_keys(doubt))
    if target not in frame.columns or not frame[target].count():
        raise InputError(f"{file} has no value of {target!r} to learn from.")
    frame = frame.with_columns(_as_numbers(frame[target]))
    if timescale is None:
        frame = frame.drop_nulls(target)
        return Table(_inputs(frame.drop(target)), frame[target].to_numpy(), shuffle)
    check_whole("timescale", timescale, 1)
    if shuffle:
        raise InputError("A timescale looks ahead in the file's order, so it cannot be shuffled.")
    frame = frame.with_columns(pl.col(target).forward_fill()).drop_nulls(target)
    discounts = np.full(len(frame), 1 - 1 / timescale)
    return Recording(_inputs(frame), frame[target].to_numpy() / timescale, discounts)


KEYS = inspect.getfullargspec(read_task).args


def _with_keys(message: str) -> str:
    """The reader's advice names the flags of `nexting learn`, which here are keys."""
    flag = r"--(drop|missing|encoding|date-format|decimal)\b"
    return re.sub(flag, lambda found: f"the key {found[1].replace('-', '_')}", message)


def _texts(values: object) -> tuple[str, ...]:
    return tuple(map(str, values if isinstance(values, list | tuple) else [values]))


def _read(file: Path, reader: TableReader) -> pl.DataFrame:
    frames, cells = [], 0
    for block in reader.read([file]):
        frames += block.frames
        cells += sum(frame.height * frame.width for frame in block.frames)
        _check_size(cells)
    # A stray word in its first rows makes a column text, until numbers outweigh it.
    numeric = [name for name, column in reader.schema.columns.items() if column.kind == NUMBER]
    as_numbers = pl.selectors.by_name(numeric, require_all=False).cast(pl.Float64, strict=False)
    frames = [frame.with_columns(as_numbers) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def _as_numbers(target: pl.Series) -> pl.Series:
    if target.dtype.is_numeric():
        return target
    if target.dtype != pl.String or len(set(map(label, target.drop_nulls().unique()))) != 2:
        raise InputError(f"The target {target.name!r} must hold numbers, or one of two words.")
    return pl.Series(
        target.name, BinaryLabels().encode(target, np.arange(len(target)) + 1), nan_to_null=True
    )


def _inputs(frame: pl.DataFrame) -> Floats:
    numbers = frame.select(pl.selectors.numeric())
    if not numbers.width and pl.String not in frame.dtypes:
        raise InputError("The table has no numeric or text column to predict the target from.")
    parts = [np.ones(len(frame))]
    if numbers.width:
        parts += list(Standardizer(numbers.width).learn_many(numbers.to_numpy()).T)
    for indicator in _indicators(frame):
        parts.append(indicator)
        _check_size(len(parts) * len(frame))
    return np.column_stack(parts)


def _indicators(frame: pl.DataFrame) -> Iterator[Floats]:
    for column in frame.select(pl.selectors.string()):
        for value in column.drop_nulls().unique(maintain_order=True).head(MOST_CATEGORIES):
            yield column.eq_missing(value).to_numpy()


def _check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(
            f"A sweep holds its table in memory, up to {MOST_CELLS:,} inputs in all. "
            "Drop columns, or use fewer rows."
        )
