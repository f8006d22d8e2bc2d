"""Features of the numeric columns: each one's level, change, and departure from its trend.

Levels are standardised over all series together. Changes and trends are each series' own.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.features.scaling import LIMIT, MOMENTS, clip, is_known, standardized, track_robustly
from nexting.state import array

FORGETTING = 0.001
TREND_RATE = 0.04
MOVEMENTS = 4  # features for each column, besides its level


class Movements(Struct):
    """A power is a mean square, and a gain is one over its root."""

    moments: Any = array("columns", dtype=MOMENTS)
    is_numeric: Any = array("columns", dtype=np.bool_)
    missing: Floats = array("columns")
    seen: Floats = array("columns")
    level_power: Floats = array("columns")
    step_power: Floats = array("columns")
    change_power: Floats = array("columns")
    departure_power: Floats = array("columns")
    change_gain: Floats = array("columns")
    departure_gain: Floats = array("columns")
    last: Floats = array("series", "columns")
    labelled: Floats = array("series", "columns")  # in the row of the last target, or its stand-in
    trend: Floats = array("series", "columns")
    usual: Floats = array("series", "columns")

    def __init__(self) -> None:
        self.allocate(series=1, columns=0)

    @inline
    def write_levels(self, series: int, values: Floats, levels: Floats) -> None:
        """Standardise a row. A missing value is the last one, shrunk by its autocorrelation."""
        for i in range(levels.size):
            levels[i] = clip(standardized(self.moments[i], values[i]), LIMIT)
            if not is_known(values[i]) and self.level_power[i] > 0:
                correlation = 1 - self.step_power[i] / (2 * self.level_power[i])
                levels[i] = max(correlation, 0.0) * self.last[series, i]

    @inline
    def write(
        self, series: int, levels: Floats, before: Floats, height: float, out: Floats
    ) -> None:
        """All the changes, then departures, then changes and levels times the target's `height`.

        A change is measured from the levels `before`, in the row of the last target, so that the
        two match. The products let a column's effect be in proportion to the target, as it is for
        most counts. There a level is taken from its usual value: one that only climbs stays far
        above its centre, and would stand in for the height itself.
        """
        n, trend, usual = out.size // MOVEMENTS, self.trend[series], self.usual[series]
        changes, departures, products, raised = out, out[n:], out[2 * n :], out[3 * n :]
        for i in range(n):
            changes[i] = clip((levels[i] - before[i]) * self.change_gain[i], LIMIT)
            products[i] = changes[i] * height / 2
        for i in range(n):
            departures[i] = clip((levels[i] - trend[i]) * self.departure_gain[i], LIMIT)
            raised[i] = (levels[i] - usual[i]) * height / 2

    @inline
    def absorb_values(self, values: Floats) -> None:
        for i in range(values.size):
            if not is_known(values[i]):
                self.missing[i] += 1
            elif self.is_numeric[i]:
                track_robustly(self.moments[i], values[i], FORGETTING)

    @inline
    def absorb_levels(self, series: int, levels: Floats, rates: Floats, with_trends: bool) -> None:
        """A level of exactly 0 is a column with nothing to say yet, and leaves the powers alone.

        `rates` is scratch. Each loop touches few arrays, so that LLVM vectorises it.
        """
        n, seen, last = levels.size, self.seen, self.last[series]
        for i in range(n):
            seen[i] += levels[i] != 0
            rates[i] = (levels[i] != 0) * max(FORGETTING, 1 / (seen[i] + 1))
        for i in range(n):
            z = levels[i]
            self.level_power[i] += rates[i] * (z * z - self.level_power[i])
            self.step_power[i] += rates[i] * ((z - last[i]) ** 2 - self.step_power[i])
            last[i] = z
        if with_trends:
            trend, usual = self.trend[series], self.usual[series]
            _track_power(self.change_power, self.change_gain, levels, self.labelled[series], rates)
            _track_power(self.departure_power, self.departure_gain, levels, trend, rates)
            for i in range(n):
                usual[i] += rates[i] * (levels[i] - usual[i])
                trend[i] += TREND_RATE * (levels[i] - trend[i])


@inline
def _track_power(power: Floats, gain: Floats, levels: Floats, base: Floats, rates: Floats) -> None:
    for i in range(levels.size):
        power[i] += rates[i] * ((levels[i] - base[i]) ** 2 - power[i])
        # Levels have no units, so a floor is sound. It keeps a smooth column's jitter small.
        gain[i] = 1 / math.sqrt(power[i] + 1e-4)
