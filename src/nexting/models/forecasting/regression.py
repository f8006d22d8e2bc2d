"""Each series as a level, times a season, times the exponential of its inputs' effects.

That is how prices, promotions and closures act, and it keeps them out of the level. It is a dynamic
generalised linear model (West, Harrison and Migon 1985) with quasi-Poisson noise. The effects are
those that all series share, plus a series' own, and a Kalman filter learns each.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot, local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip
from nexting.models.example import copy
from nexting.rules.kalman import Kalman
from nexting.rules.state import RuleState
from nexting.state import array

RATES = (0.3, 0.1, 0.025)  # of the levels. The effects are learned against the middle one.
FORECASTS = 2 * len(RATES)  # without the season, and with it
SEASON_RATE, SEASON_PRIOR = 0.06, 0.5  # in cycles
LARGEST_EFFECT = 7.0

SERIES = np.dtype([(name, np.float64) for name in ("count", "dispersion", "updates")])


class Regression(Struct):
    """A level or a season is a mean of the targets, over a mean of what else explains them."""

    shared: RuleState
    own: RuleState  # that of a series which has learned nothing
    series: Any = array("series", dtype=SERIES)
    rows: Floats = array("series", "rule rows", "padded width")
    usual: Floats = array("series", "effects")  # the regressors' recent means
    totals: Floats = array("series", len(RATES))
    exposures: Floats = array("series", FORECASTS)
    errors: Floats = array("series", FORECASTS)
    seasons: Floats = array("series", "slots", 2)

    def __init__(self, series: int, slots: int, width: int) -> None:
        self.shared = RuleState(Kalman(1e-8, 1.0, 0.1), width)
        self.own = RuleState(Kalman(1e-7, 1.0, 0.002), width)
        height, padded = self.own.rows.shape
        self.allocate(
            series=series,
            slots=slots,
            effects=width,
            **{"rule rows": height, "padded width": padded},
        )

    def _restore(self) -> None:
        widths = self.shared.width, self.own.width, self.usual.shape[1]
        if self.rows.shape[1:] != self.own.rows.shape or len(set(widths)) > 1:
            raise ValueError("the regression's weights do not fit its inputs")

    def start_again(self, slots: int) -> None:
        """With another season. The effects stay."""
        self.seasons = np.zeros((len(self.series), slots, 2))
        for values in self.totals, self.exposures, self.errors, self.series["count"]:
            values[:] = 0.0

    @inline
    def factors(self, series: int, slot: int, x: Floats) -> tuple[float, float]:
        """That of the inputs, and that of the season."""
        effect = dot(self.shared.rows[0][: x.size], x) + dot(self.rows[series, 0][: x.size], x)
        prior = SEASON_PRIOR * self.totals[series, -1] + 1e-300
        total, expected = self.seasons[series, slot, 0], self.seasons[series, slot, 1]
        return math.exp(clip(effect, LARGEST_EFFECT)), (total + prior) / (expected + prior)

    @inline
    def forecast(self, series: int, factor: float, season: float, out: Floats) -> None:
        for i in range(FORECASTS):
            level = self.totals[series, i % len(RATES)] / (self.exposures[series, i] + 1e-300)
            out[i] = level * factor * (season if i >= len(RATES) else 1.0)

    @virtual
    def average(self, series: int, slot: int, x: Floats) -> float:
        """Of the forecasts, each by its recent error."""
        forecasts, errors = local(FORECASTS, x), self.errors[series]
        factor, season = self.factors(series, slot, x)
        self.forecast(series, factor, season, forecasts)
        least, mean, total = self.least_error(series), 0.0, 0.0
        for i in range(FORECASTS):
            weight = ((least + 1e-300) / (errors[i] + 1e-300)) ** 12
            mean, total = mean + weight * forecasts[i], total + weight
        return mean / total

    @inline
    def least_error(self, series: int) -> float:
        least = math.inf
        for error in self.errors[series]:
            least = min(least, error)
        return least

    @virtual
    def update(
        self, series: int, slot: int, x: Floats, y: float, error_rate: float, teaches: bool
    ) -> None:
        own, errors, forecasts = self.series[series], self.errors[series], local(FORECASTS, x)
        factor, season = self.factors(series, slot, x)
        self.forecast(series, factor, season, forecasts)
        for i in range(FORECASTS if own.count else 0):
            errors[i] += max(2 / (own.count + 1), error_rate) * (abs(y - forecasts[i]) - errors[i])
        plain, seasonal = 1, 1 + len(RATES)
        mean = forecasts[seasonal if errors[seasonal] < errors[plain] else plain]
        if teaches and own.count > 2 and mean > 0:
            self.learn(series, x, y, mean)
        sums = self.seasons[series, slot]
        if own.count and self.seasons.shape[1] > 1:
            sums[0] += y - SEASON_RATE * sums[0]
            sums[1] += forecasts[len(RATES) - 1] - SEASON_RATE * sums[1]
        own.count += 1
        for i in range(FORECASTS):
            rate = max(RATES[i % len(RATES)], 1 / own.count)
            exposure = factor * (season if i >= len(RATES) else 1.0)
            self.exposures[series, i] += rate * (exposure - self.exposures[series, i])
            if i < len(RATES):
                self.totals[series, i] += rate * (y - self.totals[series, i])
        share = min(max(RATES[1], 1 / own.count) * factor / self.exposures[series, 1], 1.0)
        combine(self.usual[series], 1 - share, self.usual[series], share, x)

    @inline
    def learn(self, series: int, x: Floats, y: float, mean: float) -> None:
        """One step of Fisher scoring, on the regressors less what the level already follows."""
        own, rows, size = self.series[series], self.rows[series], mean / self.totals[series, -1]
        for row in range(0 if own.updates else len(rows)):
            copy(rows[row], self.own.rows[row])
        own.updates += 1
        error = min(y / mean - 1, 2 + 2 / min(size, 1.0) + 4 * own.dispersion)
        own.dispersion += max(1 / own.updates, 0.02) * (size * error * error - own.dispersion)
        root = math.sqrt(min(size, 4.0) / (own.dispersion + 0.1 / own.updates + 1e-4))
        centered = local(x.size, x)
        combine(centered, root, x, -root, self.usual[series])
        self.shared.signals.error = self.own.signals.error = root * error
        self.shared.apply(self.shared.rows, x.size, centered, centered, 0)
        self.own.apply(rows, x.size, centered, centered, 0)
