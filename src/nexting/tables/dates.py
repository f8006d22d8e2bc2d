"""Columns of dates, read and written by Polars."""

import re
from contextlib import suppress
from datetime import datetime
from fractions import Fraction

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


def written_dates(moments: pl.Series, text: str, ending: str = "") -> pl.Series:
    """The reverse, with an `ending_of` a cell. A format that is too coarse gives way to ISO."""
    zone = ending.lstrip("0")
    distinct, decimals = moments.drop_nulls().unique(), len(ending) - len(zone)
    if text in NUMERIC_CLOCKS:
        unit, origin = NUMERIC_CLOCKS[text]
        cells = [_number(ticks, unit, origin) for ticks in distinct.to_physical()]
    else:
        is_daily = (distinct.dt.truncate("1d") == distinct).all()
        if not (text and (is_daily or re.search("%[HIT]", text))):
            has_fractions = distinct.dt.microsecond().sum()
            text = "%Y-%m-%d" + " %H:%M:%S" * (not is_daily) + ".%f" * bool(has_fractions)
        text = re.sub("%:?[zZ]", "", text).rstrip() + zone
        cells = [_spelled(moment, text, decimals or 6) for moment in distinct]
    return moments.replace_strict(distinct, cells, default=None, return_dtype=pl.String)


def _number(microseconds: int, unit: float, origin: float) -> str:
    number = Fraction(microseconds) / Fraction(str(unit)) + Fraction(origin)
    return str(number if number.denominator == 1 else float(number))


def _spelled(moment: datetime, text: str, decimals: int) -> str:
    fraction = f"{moment.microsecond:06}".ljust(decimals, "0")[:decimals]
    return moment.strftime(text.replace("%q", str((moment.month + 2) // 3)).replace("%f", fraction))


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
