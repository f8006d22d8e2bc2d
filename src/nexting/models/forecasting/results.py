"""Forecasts as a dataframe, with series and times in the form that the rows had."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.columns import Name
from nexting.models.forecasting.frames import PanelFormat


def frame_of(form: PanelFormat, series: Indices, times: Floats, results: dict[str, Any]) -> Any:
    labels = dict(zip(form.series.names, map(list, zip(*form.labels, strict=True)), strict=True))
    moments: Any = times.astype(np.int64) if np.all(times % 1 == 0) else times
    if form.is_dated:
        moments = np.round(times * 1e6).astype("timedelta64[us]") + np.datetime64(0, "us")
    make = _pandas if form.library == "pandas" else _polars
    return make(form, labels, series, moments, results)


def _pandas(
    form: PanelFormat, labels: dict[Name, Any], series: Indices, times: Any, results: dict[str, Any]
) -> Any:
    import pandas as pd

    columns = {name: pd.Series(cells).array[series] for name, cells in labels.items()}
    if form.zone:
        is_first = np.ones(len(times), bool)  # of an hour that comes twice
        times = pd.DatetimeIndex(times).tz_localize(form.zone, is_first, "shift_forward")
    return pd.DataFrame(columns | ({} if form.time is None else {form.time: times}) | results)


def _polars(
    form: PanelFormat, labels: dict[Name, Any], series: Indices, times: Any, results: dict[str, Any]
) -> Any:
    import polars as pl

    columns = {str(name): pl.Series(cells, strict=False)[series] for name, cells in labels.items()}
    moments = pl.Series(times, nan_to_null=True)
    if form.zone:
        exact, shifted = (
            each.dt.replace_time_zone(form.zone, ambiguous="earliest", non_existent="null")
            for each in (moments, moments.dt.offset_by("1h"))
        )
        moments = exact.fill_null(shifted)
    if form.time is not None:
        is_date = form.has_dates and form.time_of_day is None
        columns[str(form.time)] = moments.cast(pl.Date) if is_date else moments
    return pl.DataFrame(columns | results)
