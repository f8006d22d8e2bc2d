"""The time and the series of a table to forecast, whose rows may be in any order.

A forecaster takes one row for each time of a series, so it must find more than `learn` needs to.
"""

import re
from dataclasses import replace
from itertools import combinations

import polars as pl

from nexting.runs.series import STRAYS, TRIED, Names, candidates_in, clocks_in, series_in
from nexting.runs.split_time import SplitTime, is_whole, split_times
from nexting.tables.cells import column_of
from nexting.tables.options import ReadOptions

_names_a_series = re.compile(
    r"(series|unique|shop|store|branch|site|sku|item|product|sensor|meter|device|station|machine"
    r"|host|region|country|city|ticker|symbol)(.?(id|name|code|no|nbr|number))?",
    re.I,
).fullmatch

Layout = tuple[ReadOptions, SplitTime | None]


def layout_of(sample: pl.DataFrame, options: ReadOptions, infer: bool) -> Layout:
    """The options with the `series` and any single `time`, and the time if it is split."""
    irregular: Layout | None = None
    for split in split_times(sample, options):
        joined, time = split.joined(sample), split.names[0]
        shown = _shown(joined, replace(options, time=""), infer, time)
        is_needed = _repeats(sample, (*split.names[:-1], *shown.series)) or len(sample) == 1
        if is_needed and not _repeats(joined, (time, *shown.series)):
            layout = replace(options, series=shown.series), split
            if shown.time:
                return layout
            irregular = irregular or layout
    shown = _shown(sample, options, infer)
    is_enough = shown.time and not _repeats(sample, (shown.time, *shown.series))
    return irregular if irregular and not is_enough else (shown, None)


def missed_series(sample: pl.DataFrame, options: ReadOptions, time: str | None) -> Names:
    """The columns that tell the rows' series apart, if those of the options do not."""
    if not (time and time in sample and _repeats(sample, (time, *options.series))):
        return ()
    found = _shown(sample, replace(options, series=(), time=time), True).series
    return () if set(found) <= set(options.series) else found


def _shown(sample: pl.DataFrame, options: ReadOptions, infer: bool, time: str = "") -> ReadOptions:
    """With a `time`, no other column is taken for it."""
    others = {name for clock in clocks_in(sample, options) for name in clock} - {time}
    sample = pl.DataFrame([cells for cells in sample if not (time and cells.name in others)])
    shown = series_in(sample, options, infer)
    if not (shown.time and (shown.series or not _repeats(sample, (shown.time,)))):
        shown = series_in(sample, options, infer, loosely=True)
    clocks = clocks_in(sample, options)
    if not (infer and clocks):
        return shown
    if not shown.series and sample[[*clocks[0]]].n_unique() == 1:
        shown = replace(shown, series=_of_one_time(sample, options))
    return replace(shown, series=(*_lone(sample, options), *shown.series))


def _of_one_time(sample: pl.DataFrame, options: ReadOptions) -> Names:
    """The fewest columns that tell apart the rows of a first export. A number might by chance."""
    names = [
        name
        for name in candidates_in(sample, options)
        if (sample[name].dtype == pl.String or _names_a_series(name))
        and column_of(sample, name).n_unique() > 1
    ]
    names.sort(key=lambda name: not _names_a_series(name))
    choices = (c for size, tried in TRIED.items() for c in combinations(names[:tried], size))
    return next((choice for choice in choices if not _repeats(sample, choice)), ())


def _lone(sample: pl.DataFrame, options: ReadOptions) -> Names:
    """Columns such as `shop` that have one value so far, and in which a second is a new series."""
    columns = {
        n: column_of(sample, n) for n in candidates_in(sample, options) if _names_a_series(n)
    }
    return tuple(
        name
        for name, cells in columns.items()
        if cells.n_unique() == 1 and cells.count() and (cells.dtype == pl.String or is_whole(cells))
    )


def _repeats(sample: pl.DataFrame, names: Names) -> bool:
    """Whether more than strays have the same values as another row."""
    rows = pl.DataFrame([sample[name] for name in dict.fromkeys(names) if name in sample])
    rows = rows.filter(rows.to_series().is_not_null())
    return len(rows) - rows.n_unique() > STRAYS * len(rows)
