"""Rows of several series as arrays, and their order in time."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct
from nexting.models.encoding.frames import as_plain
from nexting.state import array

STRAY, MOST_TRIED = 15.0, 20  # times the interval between its neighbours


class Rows(Struct):
    """NaN is a missing target or value. A missing time is a step after its series' last."""

    series: Indices = array("rows", dtype=np.int64)
    times: Floats = array("rows")
    targets: Floats = array("rows")
    values: Floats = array("rows", "inputs")

    def __init__(self, series: Indices, times: Floats, targets: Floats, values: Floats) -> None:
        self.series = np.require(series, np.int64, ["C", "W"])
        self.times, self.targets, self.values = map(as_plain, (times, targets, values))

    def where(self, chosen: Any, inputs: int | None = None) -> "Rows":
        """Some of the rows, with only so many of the inputs, or with more that are missing."""
        values = self.values[chosen, :inputs]
        if inputs and (more := inputs - values.shape[1]):
            values = np.pad(values, ((0, 0), (0, more)), constant_values=np.nan)
        return Rows(self.series[chosen], self.times[chosen], self.targets[chosen], values)

    def then(self, later: "Rows") -> "Rows":
        both = self.where(slice(None), later.values.shape[1]), later
        return Rows(*(np.concatenate([getattr(r, name) for r in both]) for name in self.arrays))

    def by_series(self) -> Indices:
        """The order that takes one series after another, each in time order."""
        order = np.argsort(self.series, kind="stable")
        series, times = self.series[order], self.times[order]
        # A row with no time stays behind the one before it.
        is_placed = ~np.isnan(times) | (np.diff(series, prepend=-1) != 0)
        times = times[np.maximum.accumulate(np.arange(times.size) * is_placed)]
        if ((np.diff(times) < 0) & (np.diff(series) == 0)).any():
            return order[np.lexsort((np.nan_to_num(times, nan=-np.inf), series))]
        return order

    def in_time_order(self) -> tuple["Rows", int]:
        """With the series taking the same turns; and how many targets share an earlier's time."""
        order = self.by_series()
        labelled = order[~np.isnan(self.targets[order])]
        repeats = (np.diff(self.series[labelled]) == 0) & (np.diff(self.times[labelled]) == 0)
        places = np.empty_like(order)
        places[np.argsort(self.series, kind="stable")] = order
        return self.where(places), int(repeats.sum())

    def stray_time(self) -> float:
        """One that is out of order, and lies far beyond all the rest of its series; or NaN."""
        rows = np.flatnonzero(~np.isnan(self.times + self.targets))
        rows = rows[np.argsort(self.series[rows], kind="stable")]
        series, times = self.series[rows], self.times[rows]
        is_inner = (series[:-2] == series[2:]) & (times[:-2] < times[2:])
        leaps = (times[1:-1] - times[2:]) / np.where(is_inner, times[2:] - times[:-2], np.inf)
        for k in np.flatnonzero(leaps > STRAY)[:MOST_TRIED] + 1:
            *others, latest = np.sort(times[series == series[k]])
            if latest - others[-1] > STRAY * (times[k + 1] - times[k - 1]):
                return float(latest)
        return np.nan

    def coming(self, last_times: Floats, steps: int) -> "Rows":
        """Up to so many of each series' rows after its last time and its last target, in order.

        Of two rows with one time, the later stands.
        """
        rows = self.where(self.by_series())
        places, last_targets = np.arange(rows.series.size), np.full(last_times.size, -1)
        labelled = np.flatnonzero(~np.isnan(rows.targets))
        last_targets[rows.series[labelled]] = labelled
        is_repeated = (np.diff(rows.series, append=-1) == 0) & (np.diff(rows.times, append=0) == 0)
        is_past = (rows.times <= last_times[rows.series]) | (places <= last_targets[rows.series])
        rows = rows.where(~(is_past | is_repeated))
        return rows.where(rows.ranks() < steps)

    def ranks(self) -> Indices:
        """Each row's place in its series, where one series follows another."""
        return np.arange(self.series.size) - np.searchsorted(self.series, self.series)
