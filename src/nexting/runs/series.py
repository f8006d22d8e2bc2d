"""Which column of a table is its time, and which columns tell its series apart.

Rows are out of order if they come no later than an earlier row of their series. Where many are,
the series are told apart by the fewest columns that put them in order, and a regular step apart.
Sparse series have no such step, but repeat a time far less often than chance would have it.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.encoding.clock import COMMON, JITTER
from nexting.runs.run import Files
from nexting.runs.split_time import PARTS, SLOTS_IN_A_DAY, is_whole, part_of_a_date
from nexting.runs.tables import ALL_ROWS, preview
from nexting.tables.cells import column_of
from nexting.tables.names import listed, quoted
from nexting.tables.options import ReadOptions

FIRST_ROWS = 100  # which show whether there is a time at all
ROWS, MOST_ROWS, MOST_CELLS = 50_000, 400_000, 1 << 22  # that are judged by
FEWEST_STEPS = 3
STRAYS = 0.02  # the share of rows that may be out of order, as duplicates are
TRIED = {1: 200, 2: 14, 3: 9, 4: 7}  # how many columns are tried, alone and so many at a time
CLOSE = 0.98  # a choice with this share of the best one's regular steps is its rival
FEWEST_AVOIDED = 8  # repeats that chance would give, for their absence to show sparse series
LARGEST_EXACT = 2.0**53  # whole number in a float

_names_an_index = re.compile(
    r"(time.?)?(step|idx|index)|time(.?stamp)?|date(.?time)?|t|ts|ds|epoch|cycle|frame|tick", re.I
).fullmatch

Names = tuple[str, ...]


def with_series(files: Files, options: ReadOptions, infer: bool = True) -> ReadOptions:
    """The options, with the `time` and the `series` that the files show and the user has not given.

    There is no series in a table of one, or of rows with no regular step, and no time unless one
    column has such a step. Without `infer`, only the time is looked for. A pipe shows nothing.
    """
    if options.time and (options.series or not infer):
        return options
    infer = infer and not options.series
    return series_in(sample_of(files, options, infer), options, infer)


def sample_of(files: Files, options: ReadOptions, infer: bool) -> pl.DataFrame:
    """The rows to judge by. Ids that are too long for a float come as text."""
    with closing(preview(files, options, ALL_ROWS)) as previewed:
        sample = _sample((frame for frame, _ in previewed), options, infer)
    names = candidates_in(sample, options) if infer and clocks_in(sample, options) else []
    numbers = [name for name in names if sample[name].dtype == pl.Float64]
    ids = [n for n in numbers if (column_of(sample, n).abs() >= LARGEST_EXACT).any()]
    return sample_of(files, replace(options, text=(*options.text, *ids)), infer) if ids else sample


def series_in(
    sample: pl.DataFrame, options: ReadOptions, infer: bool = True, loosely: bool = False
) -> ReadOptions:
    """The same, from rows that have been read. `loosely`, they may be unsorted or sparse."""
    clocks = clocks_in(sample, options)
    if any(len(c) > 1 and _Steps.of(_times(sample, c)).is_in_order for c in clocks):
        return options  # one series, whose dates repeat because its hours are in another column
    for clock in clocks:
        times = _times(sample, clock)
        known = np.flatnonzero(~np.isnan(times))
        known = known[np.argsort(times[known], kind="stable")] if loosely else known
        rows, times = sample[known], times[known]
        series = options.series
        if infer and len(times):
            series = find_series(rows, times, candidates_in(rows, options), options.target, loosely)
        is_found = loosely and series != options.series
        if is_found or _Steps.of(times, _numbered(rows, series)).is_regular:
            time = clock[0] if len(clock) == 1 else ""
            return replace(options, series=series, time=options.time or time)
    return options


def find_series(
    rows: pl.DataFrame,
    times: Floats,
    candidates: Sequence[str],
    target: str = "",
    loosely: bool = False,
) -> Names:
    """Those of the candidates that tell series apart. Of equally good ones, the earliest."""
    whole = _Steps.of(times)
    if whole.is_in_order:
        return _staggered(rows, times, candidates, whole)
    codes = {name: _codes(rows, name) for name in candidates[: TRIED[1]]}
    codes = {name: code for name, code in codes.items() if 0 < code.max() < len(times) / 2}
    most_disorder = min(STRAYS * len(times), whole.disorder / 10)
    fewest = np.unique(times, return_counts=True)[1].mean() / 2  # series that there can be
    for size, tried in TRIED.items():
        found: dict[Names, tuple[int, Indices]] = {}
        for names in combinations(list(codes)[:tried], size):
            if math.prod(int(codes[name].max()) + 1 for name in names) < fewest:
                continue
            series = _combined([codes[name] for name in names])
            if (repeats := _repeats(times, series)) <= most_disorder:
                steps = _Steps.of(times, series)
                is_sparse = loosely and _by_chance(times, series) > FEWEST_AVOIDED + 10 * repeats
                if steps.disorder <= most_disorder and (steps.is_regular or is_sparse):
                    found[names] = steps.regular, series
        if found:
            best = _clear_choice(found)
            return () if _is_time_of_day(rows, best, found[best][1], target) else best
    return ()


class _Steps(NamedTuple):
    """From each row to the next of its series."""

    rows: int
    disorder: int  # rows that are out of order
    step: float  # the commonest
    regular: int  # how many there are of that size

    @classmethod
    def of(cls, times: Floats, series: Indices | int = 0) -> "_Steps":
        rows = pl.DataFrame({"time": times, "series": series})
        ahead = pl.col("time") - pl.col("time").cum_max().shift().over("series")
        steps = rows.select(ahead).to_series().drop_nulls().to_numpy()
        forwards = np.sort(steps[steps > 0])
        if not len(forwards):
            return cls(len(times), len(steps), 0.0, 0)
        alike = np.searchsorted(forwards, forwards * (1 + 2 * JITTER)) - np.arange(len(forwards))
        step = float(forwards[alike.argmax()])
        return cls(len(times), len(steps) - len(forwards), step, int(alike.max()))

    @property
    def is_in_order(self) -> bool:
        return self.disorder < max(FEWEST_STEPS, STRAYS * self.rows / 2)

    @property
    def is_regular(self) -> bool:
        return self.regular >= max(COMMON * self.rows, 1) and self.disorder < self.rows / 10


def _repeats(times: Floats, series: Indices) -> int:
    """Far quicker than the steps, and enough to rule out most choices."""
    return len(times) - pl.DataFrame({"time": times, "series": series}).hash_rows().n_unique()


def _by_chance(times: Floats, series: Indices) -> int:
    """How many times would repeat in their series, if rows fell to series at random."""
    shuffled = np.random.default_rng(0).permutation(series)
    return _repeats(times, shuffled)


def _clear_choice(found: dict[Names, tuple[int, Indices]]) -> Names:
    best = max(found, key=lambda names: found[names][0])
    most, chosen = found[best]
    for names, (regular, series) in found.items():
        is_a_division = _combined([chosen, series]).max() == series.max()
        if regular >= CLOSE * most and not is_a_division:
            raise InputError(
                f"The table holds several series, which either {listed(best)} or {listed(names)} "
                f"could tell apart. Say which, as in --series {quoted(best[0])}, or pass "
                "--series '' to learn all rows as one series."
            )
    return best


def _staggered(
    rows: pl.DataFrame, times: Floats, candidates: Sequence[str], whole: _Steps
) -> Names:
    """Sensors that are polled in a burst have times that nearly repeat."""
    gaps = np.diff(times)
    if whole.regular > CLOSE * len(gaps) or len(gaps) < 4 * FEWEST_STEPS:
        return ()
    for name in [name for name in candidates if rows[name].dtype == pl.String][: TRIED[2]]:
        series = _codes(rows, name)
        steps, count = _Steps.of(times, series), series.max() + 1
        is_burst = 4 * count * np.quantile(gaps, 0.25) < steps.step
        if count > 1 and is_burst and steps.regular > 0.8 * len(times):
            return (name,)
    return ()


def _is_time_of_day(rows: pl.DataFrame, names: Names, series: Indices, target: str) -> bool:
    """Hours under a name that is not known are like shops, but each follows from the one before."""
    is_numeric = all(name in rows and rows[name].dtype == pl.Float64 for name in (*names, target))
    if not is_numeric or len(names) > 1 or series.max() + 1 not in SLOTS_IN_A_DAY:
        return False
    y = pl.DataFrame({"y": column_of(rows, target), "series": series})
    change = pl.col("y").diff().abs()
    across, within = y.select(across=change.mean(), within=change.over("series").mean()).row(0)
    return bool(np.mean(np.diff(series) == 1) > 0.5 and (across or 0) < 2 * (within or 0))


def _codes(rows: pl.DataFrame, name: str) -> Indices:
    """A column's values, numbered from 0. A missing one is a value too."""
    ranks = column_of(rows, name).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.asarray(ranks - ranks.min(initial=1))


def _combined(codes: Sequence[Indices]) -> Indices:
    """Each combination's number, in the order of the first code, then of the second, and so on."""
    combined = codes[0]
    for code in codes[1:]:
        combined = _codes(pl.DataFrame({"": combined * (code.max(initial=0) + 1) + code}), "")
    return combined


def _numbered(rows: pl.DataFrame, names: Names) -> Indices:
    codes = [_codes(rows, name) for name in names if name in rows]
    return _combined(codes) if codes else np.zeros(len(rows), np.int64)


def clocks_in(rows: pl.DataFrame, options: ReadOptions) -> list[Names]:
    """What may be the time, likeliest first: one column, or a date and hour that are apart."""
    columns = {
        name: column_of(rows, name)
        for name, dtype in zip(rows.columns, rows.dtypes, strict=True)
        if name == options.time or _is_named_as_a_time(name) or dtype.is_temporal()
        if name not in (options.target, *options.text)
    }
    found, ranks = {name: part_of_a_date(name) for name in columns}, list(PARTS)
    parts = {name: ranks.index(p) for name, p in found.items() if p and is_whole(columns[name])}
    ordered = sorted(parts, key=parts.__getitem__)
    hours = [name for name, cells in columns.items() if cells.dtype == pl.Time][:1]
    finer = hours or [name for name in ordered if parts[name] > ranks.index("day")]
    dates = [name for name, cells in columns.items() if cells.dtype == pl.Datetime]
    if options.time:
        dates = [options.time] if options.time in columns else []
    if dates or options.time:
        apart = [(name, *finer) for name in dates if finer and name not in finer]
        return [(name,) for name in dates] + apart
    indices = [(name,) for name in columns if _names_an_index(name) and is_whole(columns[name])]
    return indices + ([(*ordered, *hours)] if ordered or hours else [])


@lru_cache(1 << 12)
def _is_named_as_a_time(name: str) -> bool:
    return bool(part_of_a_date(name) or _names_an_index(name))


def _times(rows: pl.DataFrame, clock: Names) -> Floats:
    if len(clock) > 1:
        return _numbered(rows, clock).astype(np.float64)
    return np.asarray(column_of(rows, clock[0]).to_physical().cast(pl.Float64).to_numpy())


def candidates_in(rows: pl.DataFrame, options: ReadOptions) -> list[str]:
    """Text first, then whole numbers, then others, such as a latitude."""
    ranks = {
        cells.name: 0 if cells.dtype == pl.String else 1 if is_whole(cells.alias("")) else 2
        for cells in rows
        if cells.dtype in (pl.String, pl.Float64)
        and cells.name not in (options.target, options.time)
        and part_of_a_date(cells.name) is None
        and not _names_an_index(cells.name)
    }
    return sorted(ranks, key=ranks.__getitem__)


def _sample(frames: Iterator[pl.DataFrame], options: ReadOptions, infer: bool) -> pl.DataFrame:
    """The first rows, and those around the first change in each column that is constant there.

    So a series that is longer than the first rows is seen to end.
    """
    kept: list[pl.DataFrame] = []
    for frame in frames:
        kept.append(frame)
        clocks, rows = clocks_in(frame, options), sum(map(len, kept))
        if not clocks and rows >= FIRST_ROWS:
            break
        has_moved = not clocks or sum(np.unique(_times(f, clocks[0])).size - 1 for f in kept) > 2
        if rows >= (ROWS if has_moved else MOST_ROWS) or rows * frame.width > MOST_CELLS:
            break
    sample = _joined(kept)
    names = candidates_in(sample, options) if infer and clocks_in(sample, options) else []
    firsts = {name: sample[name][0] for name in names if column_of(sample, name).n_unique() == 1}
    before: list[pl.DataFrame] = []
    is_after = False
    while (firsts or is_after) and (later := next(frames, None)) is not None:
        changed = [
            n for n, cell in firsts.items() if n in later and set(later[n].unique()) != {cell}
        ]
        if (changed or is_after) and sum(f.height * f.width for f in kept) < 4 * MOST_CELLS:
            kept += [*before, later]
        firsts = {name: cell for name, cell in firsts.items() if name not in changed}
        before, is_after = [] if changed or is_after else [later], bool(changed)
    return _joined(kept)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """A column that has changed its kind is taken as it ended."""
    if frames and all(frame.schema == frames[0].schema for frame in frames[1:]):
        return pl.concat(frames)
    types = {name: dtype for frame in frames for name, dtype in frame.schema.items()}
    columns = (
        pl.concat(
            column_of(frame, name)
            if name in frame and frame[name].dtype == dtype
            else pl.Series(dtype=dtype).extend_constant(None, len(frame))
            for frame in frames
        ).alias(name)
        for name, dtype in types.items()
    )
    return pl.DataFrame(list(columns))
