"""Columns of dates, read by Polars."""

import re
from contextlib import suppress

import polars as pl

from nexting.values.dates import ZONE


def read_dates(cells: pl.Series, text: str, kind: pl.DataType) -> pl.Series:
    """Many cells by one format, quickly. Those left null may yet be read by `read_date`."""
    text = text.replace(".%f", "%.f")
    with suppress(pl.exceptions.PolarsError):  # a format that only Python knows
        if not re.search("%[fzZs]", text):  # these mean otherwise to Polars
            moments = _by_polars(cells, text, kind)
            if moments.null_count() > cells.null_count():
                moments = _by_polars(cells.str.replace(ZONE, "$1"), text, kind)
            return moments
    return pl.Series(cells.name, dtype=kind).extend_constant(None, len(cells))


def _by_polars(cells: pl.Series, text: str, kind: pl.DataType) -> pl.Series:
    if kind == pl.Time:
        return cells.str.to_time(text, strict=False, cache=False)
    moments = cells.str.to_datetime(text, time_unit="us", strict=False, cache=False)
    # Polars takes a year of two digits for one of the first century.
    return moments.set((moments.dt.year() < 1000).fill_null(False), None)
