"""Columns of dates, read by Polars."""

import re
from contextlib import suppress

import polars as pl

from nexting.values.dates import (
    NUMERIC_CLOCKS,
    SURROUNDINGS,
    ZONE,
    is_plausible,
    read_date,
    resolution,
)


def read_dates(cells: pl.Series, text: str, kind: pl.DataType) -> pl.Series:
    """Many cells by one format. Those left null may yet be read by another."""
    if text in NUMERIC_CLOCKS:
        return _from_numbers(cells.cast(pl.Float64, strict=False), *NUMERIC_CLOCKS[text])
    spelled = text.replace(".%f", "%.f")
    with suppress(pl.exceptions.PolarsError):  # a format that only Python knows
        if not re.search("%[fzZsqG]", spelled):  # these mean otherwise to Polars
            moments = _by_polars(cells, spelled, kind)
            if moments.null_count() > cells.null_count():
                tidy = cells.str.replace_all(SURROUNDINGS, "").str.replace(ZONE, "$1")
                moments = _by_polars(tidy, spelled, kind)
            if moments.count():
                return moments
    distinct = cells.drop_nulls().unique()
    moments = pl.Series([read_date(cell, text) for cell in distinct], dtype=pl.Datetime("us"))
    return cells.replace_strict(distinct, moments, default=None, return_dtype=moments.dtype).cast(
        kind
    )


def _by_polars(cells: pl.Series, text: str, kind: pl.DataType) -> pl.Series:
    if kind == pl.Time:
        return cells.str.to_time(text, strict=False, cache=False)
    moments = cells.str.to_datetime(text, time_unit="us", strict=False, cache=False)
    # Polars takes a year of two digits for one of the first century.
    return moments.set((moments.dt.year() < 1000).fill_null(False), None)


def _from_numbers(numbers: pl.Series, unit: float, origin: float) -> pl.Series:
    microseconds, step = (numbers - origin) * unit, resolution(unit)
    microseconds = microseconds.set(~is_plausible(microseconds, origin).fill_null(True), None)
    return ((microseconds / step).round().cast(pl.Int64) * step).cast(pl.Datetime("us"))
