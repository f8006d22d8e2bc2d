"""Each series' past targets: their usual level and change, and lags and trends as features.

Where a target is missing, its prediction stands in for it, so a run of them is a true forecast.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct
from nexting.features.scaling import MOMENTS, clip, track_robustly
from nexting.models.example import Example
from nexting.state import array

FORGETTING = 0.001
REACH = 50.0  # features are cut here, in units, where they can still undo any step that is not wild
FEWEST_CHANGES = 5


class History(Struct):
    is_used: bool  # or else the rows are independent, and only the usual level counts
    trend_rates: Floats = array("trends")
    lags: Floats = array("series", "lags")  # the latest first
    trends: Floats = array("series", "trends")
    levels: Any = array("series", dtype=MOMENTS)
    changes: Any = array("series", dtype=MOMENTS)  # from a prediction's starting point
    lowest: Floats = array("series")  # of late
    unknown: Indices = array("series", dtype=np.int64)  # how many of the lags were not targets

    def __init__(self, is_used: bool, lags: int, trend_rates: tuple[float, ...]) -> None:
        self.is_used, self.trend_rates = is_used, np.array(trend_rates, np.float64)
        self.allocate(series=1, lags=lags, trends=len(trend_rates))

    @inline
    def unit(self, series: int) -> float:
        """The usual distance of a target from its starting point. 0 until it has varied a while."""
        change = self.changes[series]
        return math.hypot(change.scale, change.center) if change.count >= FEWEST_CHANGES else 0.0

    @inline
    def write(self, example: Example, unit: float, out: Floats) -> None:
        """As many as fit of: the way back to the centre, the last changes, the ways to trends."""
        lags, gain = example.lags, 1 / unit if unit > 0 else 0.0
        for i in range(out.size):
            if i == 0:
                distance = self.levels[example.series].center - lags[0]
            elif i < lags.size:
                distance = lags[i - 1] - lags[i]
            else:
                distance = example.trends[i - lags.size] - lags[0]
            out[i] = clip(distance * gain, REACH)

    @inline
    def push(self, lags: Floats, trends: Floats, y: float, count: float) -> None:
        """Make y the latest of some lags, of a series that has had `count` targets."""
        for i in range(lags.size - 1, 0, -1):
            lags[i] = lags[i - 1]
        lags[0] = y
        for i in range(trends.size):
            trends[i] += max(self.trend_rates[i], 1 / count) * (y - trends[i])

    @inline
    def impute(self, series: int, y: float) -> None:
        count = self.levels[series].count
        if count:
            self.push(self.lags[series], self.trends[series], y, count)
            self.unknown[series] += 1

    @inline
    def absorb(self, series: int, y: float, start: float, is_glitch: bool) -> None:
        """Take in a target. A glitch only widens the scales, lest they be wrong."""
        level = self.levels[series]
        is_first = level.count == 0
        for moments, value in (level, y), (self.changes[series], 0.0 if is_first else y - start):
            track_robustly(moments, value, FORGETTING)
        if is_glitch:
            return
        if is_first:
            self.lags[series], self.lowest[series] = y, y
        self.push(self.lags[series], self.trends[series], y, level.count)
        lowest, self.unknown[series] = self.lowest[series], 0
        self.lowest[series] = min(y, lowest + 0.1 * FORGETTING * (level.mean - lowest))
