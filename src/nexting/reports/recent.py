"""Single rows that a report shows: the last of each series, and the worst misses."""

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.state import Saveable, array

FIELDS = ROW, TIME, SERIES, ACTUAL, PREDICTION, LOWER, UPPER = range(7)
MOST_ROWS, FEWEST_ROWS, ROWS_IN_ALL = 256, 8, 1 << 15
MISSES = 10


class RecentRows(Saveable):
    """The more series there are, the fewer rows each keeps."""

    rings: Floats = array("series", "length", len(FIELDS))
    counts: Indices = array("series", dtype=np.int64)

    def __init__(self) -> None:
        self.allocate(series=1, length=MOST_ROWS)

    def _restore(self) -> None:
        if self.rings.shape[1] != _length(len(self.rings)):
            raise ValueError("the recent rows do not fit their series")

    def add(self, rows: Floats) -> Indices:
        """Returns how many rows of its series came before each."""
        series = rows[:, SERIES].astype(np.int64)
        self._make_room(int(series.max(initial=0)) + 1)
        order, length = np.argsort(series, kind="stable"), self.rings.shape[1]
        series = series[order]
        places = self.counts[series] + np.arange(len(series)) - np.searchsorted(series, series)
        np.add.at(self.counts, series, 1)
        kept = places >= self.counts[series] - length
        self.rings[series[kept], places[kept] % length] = rows[order[kept]]
        return np.asarray(places[np.argsort(order)])

    def _make_room(self, series: int) -> None:
        old, length = self.rings.shape[1], _length(max(series, len(self.rings)))
        if length < old:
            places = (
                self.counts[:, None] - length + (np.arange(length) - self.counts[:, None]) % length
            )
            self.rings = np.take_along_axis(self.rings, places[:, :, None] % old, axis=1)
        self.make_room_for(series=series)

    def of(self, series: int) -> Floats:
        """Oldest first."""
        count, length = self.counts[series] if series < len(self.counts) else 0, self.rings.shape[1]
        places = np.arange(max(count - length, 0), count) % length
        return np.asarray(self.rings[series * bool(count), places])


def _length(series: int) -> int:
    return min(max(ROWS_IN_ALL >> (series - 1).bit_length(), FEWEST_ROWS), MOST_ROWS)


class Misses(Saveable):
    """The worst first."""

    rows: Floats = array("misses", len(FIELDS))
    losses: Floats = array("misses")

    def __init__(self) -> None:
        self.allocate(misses=0)

    def add(self, rows: Floats, losses: Floats) -> None:
        is_worse = losses > (self.losses[-1] if len(self.losses) == MISSES else 0)
        if is_worse.any():
            losses = np.concatenate([self.losses, losses[is_worse]])
            worst = np.argsort(-losses, kind="stable")[:MISSES]
            self.rows, self.losses = np.vstack([self.rows, rows[is_worse]])[worst], losses[worst]
