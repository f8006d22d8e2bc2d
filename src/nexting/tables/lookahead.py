"""What a column's first cells show together, and none of them would alone."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.tables.cells import as_declared, as_text, usable
from nexting.tables.columns import DATE, NUMBER, TEXT, TIME, TYPES, ColumnType, Context, kind_of
from nexting.tables.dates import read_dates
from nexting.values.dates import DIGIT_FORMATS, NUMERIC_CLOCKS, SERIAL, read_date, swappable
from nexting.values.numbers import BOOLEANS, is_code, number_and_unit
from nexting.values.units import conversion

ROWS = 1000
FEWEST_TELLING = 10  # distinct cells, or steps
ISO = "%Y-%m-%d %H:%M:%S"
SMALLEST_CLOCK = 20_000  # 1954 in a spreadsheet
YEARS = {SERIAL: (1954, 2060)}  # in which a number may be a time, unless its digits spell it
UNIX_YEARS, DIGIT_YEARS = (1980, 2060), (1800, 2100)

_has_points_and_a_comma = re.compile(r"\D*\d{1,3}(\.\d{3})+,\d+\D*").fullmatch

_DAYS = "date|datum|fecha|yyyymm(dd)?(hh)?(mm)?(ss)?"
_names_a_moment = re.compile(rf"\b({_DAYS}|time ?stamp|datetime|epoch|unix\w*|ts)\b| at$").search
_names_a_time = re.compile(r"time\b|\b(t|ds|dt|day|month|period|utc|when|created|zeit)\b").search
_names_a_day = re.compile(rf"\b({_DAYS}|datetime|timestamp|day)\b").search
_names_an_id = re.compile(r"\b(id|no|number|serial|count|bytes)\b").search


def is_ordinary_number(first: object, context: Context) -> bool:
    """Whether a column's first value settles its type, as most do."""
    is_small = isinstance(first, float) and abs(first) < SMALLEST_CLOCK
    return is_small and first not in context.options.missing_numbers


def first_type(cells: pl.Series, name: str, context: Context) -> ColumnType:
    """The type of a new column, from cells that are not missing."""
    options, cells = context.options, cells[:ROWS]
    is_input = name != options.target and name not in options.required
    if cells.dtype == pl.String:
        column = _type_of_text(cells, name, context)
        cells = (
            usable(cells.cast(pl.Float64, strict=False), []).drop_nulls()
            if column.kind == NUMBER
            else cells
        )
    elif cells.dtype == pl.Boolean and name == options.target:
        return ColumnType(TEXT, final=True)
    else:
        cells = as_declared(cells)
        kind = next(kind for kind, dtype in TYPES.items() if dtype == cells.dtype)
        column = ColumnType(kind, formats={DATE: (ISO,), TIME: ("%H:%M:%S",)}.get(kind, ()))
    may_be_clock = is_input and column.kind == NUMBER and len(cells) and cells[0] >= SMALLEST_CLOCK
    if may_be_clock and (text := _clock_format(cells, name, name == options.time)):
        return ColumnType(DATE, formats=(text,))
    return column


def _type_of_text(cells: pl.Series, name: str, context: Context) -> ColumnType:
    given = context.options.date_format
    words = cells.unique(maintain_order=True).to_list()
    kind, formats = kind_of(words[0], given)
    column = ColumnType(kind, formats=formats)
    is_target, category = name == context.options.target, ColumnType(TEXT, final=True)
    if column.kind in (DATE, TIME):
        return column
    if all(word.lower() in BOOLEANS for word in words):
        return category if is_target else column  # a label keeps its spelling
    if name in context.declared and name != context.options.time:
        return category
    if not is_target and name != context.options.time and _are_codes(words):
        return category
    if column.kind == NUMBER and any(_has_points_and_a_comma(word) for word in words):
        return replace(column, decimal=",")  # or an earlier 1.234 would pass for a fraction
    if not all(word[-1].isalpha() for word in words):
        return column
    # No cell is a bare number: these are all quantities, or else words that look like some.
    unit = number_and_unit(words[0])[1]
    if all(values and conversion(u, unit) for values, u in map(number_and_unit, words)):
        is_number = column.kind == NUMBER or len(words) >= FEWEST_TELLING
        return ColumnType(NUMBER, unit=unit) if is_number else column
    misfits = sum(kind_of(word)[0] != NUMBER for word in words)
    return category if column.kind == NUMBER and 4 * misfits >= len(words) else column


def _are_codes(words: list[str]) -> bool:
    return any(map(is_code, words)) and not any(re.search(r"^-|\d[.,]\d", word) for word in words)


def _clock_format(cells: pl.Series, name: str, is_the_time: bool) -> str:
    """Numbers are times if they fit a clock, and their name or their steps bear that out."""
    name = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    steps = np.diff(cells.to_numpy())
    is_ordered = runs_one_way(steps)
    is_named = is_the_time or _names_a_moment(name) or (_names_a_time(name) and is_ordered)
    may_tell = is_ordered and np.count_nonzero(steps) >= FEWEST_TELLING and not _names_an_id(name)
    if not (is_named or may_tell):
        return ""
    text = as_text(cells)
    spelled = DIGIT_FORMATS.get(len(text[0]), "")
    for form in (spelled, *NUMERIC_CLOCKS) if spelled else NUMERIC_CLOCKS:
        first, last = DIGIT_YEARS if form == spelled else YEARS.get(form, UNIX_YEARS)
        moments = read_dates(text, form, TYPES[DATE])
        if moments.has_nulls() or not moments.dt.year().is_between(first, last).all():
            continue
        seconds = np.diff(moments.to_physical().to_numpy()) / 1e6
        if form == SERIAL:  # a meter's readings are of this size too
            is_timed = (may_tell or is_named) and _are_seconds_in_days(cells.to_numpy())
            return form if is_timed or _names_a_day(name) else ""
        if form == spelled:  # ids count on where the calendar carries
            may_tell &= _most_common(steps) < _most_common(seconds) or len(text[0]) > 6
        if is_named or (may_tell and _is_regular(seconds)):
            return form
    return ""


def _are_seconds_in_days(days: Floats) -> bool:
    """Whole seconds make long fractions of a day, which few other quantities have."""
    seconds, is_long = days * 86_400, days != days.round(4)
    return bool(is_long.sum() > 2 and np.abs(seconds - seconds.round()).max() < 0.05)


def _most_common(steps: Floats) -> int:
    return int(np.unique(steps[steps != 0], return_counts=True)[1].max(initial=0))


def _is_regular(seconds: Floats) -> bool:
    """Mostly one step, of whole minutes or longer."""
    whole = seconds[(seconds != 0) & (seconds % 60 == 0)]
    is_monthly = (np.abs(whole) >= 28 * 86_400) & (np.abs(whole) <= 31 * 86_400)
    return bool(2 * max(_most_common(whole), is_monthly.sum()) > np.count_nonzero(seconds))


def runs_one_way(steps: Floats) -> bool:
    forwards, backwards = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(3 * min(forwards, backwards) <= max(forwards, backwards))


def with_new_format(column: ColumnType, cells: pl.Series, given: str) -> ColumnType:
    """Another file may write its dates in another way."""
    sample = as_text(cells[:FEWEST_TELLING])
    kind, formats = kind_of(sample[0], given)
    fits = any(read_date(cell, text) for cell in sample for text in column.formats)
    if kind == NUMBER and not fits:  # as a spreadsheet's serials, or Unix times
        numbers = usable(sample.cast(pl.Float64, strict=False), []).drop_nulls()
        text = _clock_format(numbers, "date", is_the_time=True) if len(numbers) else ""
        return replace(column, formats=(text,)) if text else column
    if kind != DATE or fits or (swappable(formats[0]) and swappable(column.formats[0])):
        return column
    return replace(column, formats=formats)


def with_order_settled(column: ColumnType, cells: pl.Series) -> ColumnType:
    """Day or month first: the order that reads more dates, or else makes far more even steps."""
    readings = [read_dates(cells, text, TYPES[DATE]) for text in column.formats]
    first_alone = [
        (a.is_not_null() & b.is_null()).arg_true() for a, b in (readings, readings[::-1])
    ]
    if any(map(len, first_alone)):
        places = [alone[0] if len(alone) else len(cells) for alone in first_alone]
        return replace(column, formats=(column.formats[int(np.argmin(places))],))
    steps = [np.abs(np.diff(r.drop_nulls().unique().sort().to_physical())) for r in readings]
    if len(steps[0]) < FEWEST_TELLING:
        return column
    spreads = [some.max() / np.median(some) for some in steps]
    if max(spreads) < 10 * min(spreads):
        return column
    return replace(column, formats=(column.formats[int(np.argmin(spreads))],), by_steps=True)
