"""Summaries of an endless stream that never outgrow a fixed size."""

from collections.abc import Mapping
from heapq import nlargest
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.state import Saveable, array

STRETCHES = 512
SNAPSHOTS = 96
NAMES_IN_A_SNAPSHOT = 24
NEGLIGIBLE = 0.01  # of the leading name's share
LARGEST = 1e290  # of a value that is counted, so that no sum overflows


class Timeline(Saveable):
    """The means of some series over equal stretches of rows, leaving out what is not finite.

    When the stretches run out, neighbours merge and each covers twice the rows. Sums are taken in
    row order, so the result does not depend on how the rows were split between calls.
    """

    sums: Floats = array("series", STRETCHES)
    counts: Floats = array("series", STRETCHES)

    def __init__(self, series: int) -> None:
        self.rows = 0
        self.span = 1
        self.allocate(series=series)

    def extend(self, values: Floats) -> None:
        """Add rows, given as one line of `values` for each series."""
        while values.shape[1]:
            if self.rows == self.span * STRETCHES:
                self._merge_neighbours()
            room = self.span * STRETCHES - self.rows
            self._add(values[:, :room])
            values = values[:, room:]

    def _add(self, values: Floats) -> None:
        stretches = np.arange(self.rows, self.rows + values.shape[1]) // self.span
        in_all = np.bincount(stretches, minlength=STRETCHES)
        for sums, counts, series in zip(self.sums, self.counts, values, strict=True):
            known = np.abs(series) < LARGEST
            np.add.at(sums, stretches, np.where(known, series, 0))
            counts += in_all - np.bincount(stretches[~known], minlength=STRETCHES)
        self.rows += values.shape[1]

    def _merge_neighbours(self) -> None:
        for table in (self.sums, self.counts):
            table[:, : STRETCHES // 2] = table[:, ::2] + table[:, 1::2]
            table[:, STRETCHES // 2 :] = 0
        self.span *= 2

    def means(self, at_most: int = STRETCHES) -> tuple[Floats, Floats]:
        """The middle row of up to `at_most` stretches, and each series' mean there (or NaN)."""
        used = -(-self.rows // self.span)
        if not used:
            return np.zeros(0), self.sums[:, :0]
        starts = np.linspace(0, used, min(used, at_most), endpoint=False).astype(int)
        edges = np.append(starts * self.span, self.rows)
        sums, counts = (np.add.reduceat(t, starts, axis=1) for t in (self.sums, self.counts))
        return (edges[:-1] + edges[1:] + 1) / 2, ratio(sums, counts)

    def overall(self) -> Floats:
        """Each series' mean over all rows."""
        return ratio(self.sums.sum(axis=1), self.counts.sum(axis=1))


class Snapshots(Saveable):
    """Named shares, such as relevance, at evenly spaced rows that thin out as the stream grows."""

    def __init__(self) -> None:
        self.interval = 16
        self.rows: list[int] = []
        self.shares: list[dict[str, float]] = []

    @property
    def due(self) -> int:
        """The row after which the next snapshot should be taken."""
        return (self.rows[-1] if self.rows else 0) + self.interval

    def add(self, row: int, shares: Mapping[str, float]) -> None:
        largest = nlargest(NAMES_IN_A_SNAPSHOT, shares, key=shares.__getitem__)
        self.rows.append(row)
        self.shares.append({name: float(shares[name]) for name in largest if shares[name] > 0})
        if len(self.rows) == SNAPSHOTS:
            self.rows, self.shares = self.rows[1::2], self.shares[1::2]
            self.interval *= 2

    def leading(self, count: int) -> dict[str, Floats]:
        """The history of the `count` names that have mattered most, the greatest now first."""
        names = dict.fromkeys(name for shares in self.shares for name in shares)
        histories = {name: np.array([s.get(name, 0.0) for s in self.shares]) for name in names}
        # Both what mattered for long and what matters now deserve a place.
        weights = {name: history.mean() + history[-1] / 2 for name, history in histories.items()}
        least = NEGLIGIBLE * max(weights.values(), default=0)
        chosen = [
            n for n in nlargest(count, weights, key=weights.__getitem__) if weights[n] > least
        ]
        return {
            name: histories[name]
            for name in sorted(chosen, key=lambda n: -round(histories[n][-1], 1))
        }


def ratio(sums: Any, counts: Any) -> Floats:
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
