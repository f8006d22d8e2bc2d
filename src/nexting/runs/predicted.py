"""A ready-made model's predictions for a frame, each with its series and its place in time."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.calendar import DAY
from nexting.models.encoding.columns import seconds_of
from nexting.models.encoding.frames import read_table
from nexting.models.events import Batch
from nexting.models.example import FIRST_COLUMN
from nexting.tables.cells import column_of


class Predicted(NamedTuple):
    values: Floats  # for each row: a number and its bounds, a probability, or one for each class
    series: Indices  # numbered from 1, or all 0 in a table of one series
    ticks: Indices  # steps from the start of the series
    times: Floats  # Unix seconds, or an index
    for_times: Floats  # a horizon later

    @classmethod
    def of(cls, batch: Batch) -> "Predicted":
        ticks, times, for_times = batch.moments.T
        series = batch.series if batch.series.size else np.zeros(len(ticks), np.int64)
        return cls(batch.out, series, ticks.astype(np.int64), times, for_times)

    @classmethod
    def joined(cls, parts: "list[Predicted]") -> "Predicted":
        width = max(part.values.shape[1] for part in parts)
        parts = [part._replace(values=widened(part.values, width)) for part in parts]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def widened(table: Floats, width: int) -> Floats:
    """Classes that had not come yet had no chance."""
    return (
        table if table.shape[1] >= width else np.pad(table, ((0, 0), (0, width - table.shape[1])))
    )


def time_columns(model: Any) -> list[str]:
    """The column that the model counts its steps by, and any that gives the time of day."""
    columns, encoder = model.predictor.columns, model.predictor.encoder
    places = (encoder.time_place, encoder.time_of_day_place) if encoder.time_place >= 0 else ()
    return [columns[place - FIRST_COLUMN].name for place in places if place >= 0]


def times_in(frame: pl.DataFrame, model: Any) -> Floats:
    """Each row's time, as the model reads it."""
    times = np.full(len(frame), np.nan)
    for cells in (column_of(frame, name) for name in time_columns(model) if name in frame):
        if cells.dtype == pl.Time:
            times = np.where(times % DAY == 0, times + cells.to_physical().to_numpy() / 1e9, times)
        elif cells.dtype != pl.String:
            times = seconds_of(cells.to_numpy()) if cells.dtype == pl.Datetime else cells.to_numpy()
    return times


def as_times(times: Floats, model: Any) -> pl.Series:
    """The reverse: dates, or an index."""
    cells = pl.Series(times, nan_to_null=True)
    is_dated = model.predictor.encoder.clock.is_dated
    return (cells * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")) if is_dated else cells


def series_keys(frame: pl.DataFrame, model: Any) -> Indices:
    """What `model.series.numbers` knows each row's series by."""
    if not model.series.names:
        return np.zeros(len(frame), np.int64)
    columns = pl.DataFrame([frame[name] for name in model.series.names])
    return np.asarray(model.series.keys_of(read_table(columns, None, model.reader.draft())))


def series_numbers(frame: pl.DataFrame, model: Any) -> Indices:
    """0 for a series that the model does not know."""
    keys, places = np.unique(series_keys(frame, model), return_inverse=True)
    return np.array([model.series.numbers.get(key, 0) for key in keys.tolist()], np.int64)[places]


def with_series_columns(frame: pl.DataFrame, model: Any) -> pl.DataFrame:
    """A record may leave out a key, which is as if it were blank."""
    blank = pl.Series(dtype=pl.String).extend_constant(None, len(frame))
    absent = [blank.alias(name) for name in model.series.names if name not in frame]
    return pl.DataFrame([*frame, *absent]) if absent else frame
