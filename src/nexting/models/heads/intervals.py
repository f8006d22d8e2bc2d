"""Prediction intervals that stay calibrated under drift, by tracking quantiles of the error.

A half-width is the error's expected size times a multiplier for the level. Each multiplier rises
after a miss and falls after a hit, in the ratio that balances at its level, so coverage holds in
the long run whatever the errors do (Gibbs and Candès 2021, "Adaptive conformal inference").

The expected size is the series' recent mean absolute error, times a factor for each of two things
that it may vary with, such as the prediction's height and the hour.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.errors import InputError
from nexting.state import array

LEVELS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.999)
SPREAD_RATE, FACTOR_RATE = 0.05, 0.01
LEAST_FACTOR = 0.02
STEP = 0.04
BINS = 25
NO_INTERVAL = np.zeros(0)  # the blend to give when no interval is wanted


def _normal_quantile(level: float) -> float:
    """Of |error| over its mean, were errors normal."""
    return NormalDist().inv_cdf((1 + level) / 2) * math.sqrt(math.pi / 2)


QUANTILES = tuple(map(_normal_quantile, LEVELS))


def check_level(level: float) -> float:
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
    return float(level)


def blend_for(level: float) -> Any:
    """Weights on the tracked multipliers that give this level's."""
    return _blend(_normal_quantile(min(check_level(level), 1 - 1e-15)))


@lru_cache(maxsize=64)
def _blend(quantile: float) -> Any:
    weights = np.array([np.interp(quantile, QUANTILES, row) for row in np.eye(len(LEVELS))])
    return weights * quantile / (weights @ QUANTILES)  # beyond the ends, a normal's tails


@inline
def track_quantiles(multipliers: Floats, size: float, spread: float, step: float) -> None:
    for i in range(len(LEVELS)):
        is_miss = size > multipliers[i] * spread
        multipliers[i] = max(multipliers[i] * (1 + step * (is_miss - (1 - LEVELS[i]))), 1e-3)


class Intervals(Struct):
    usual_factor: float = 1.0
    spreads: Floats = array("series")
    errors: Floats = array("series")  # how many each spread has seen
    multipliers: Floats = array("series", len(LEVELS), fill=QUANTILES)
    factors: Floats = array(2, BINS, fill=1.0)
    counts: Floats = array(2, BINS)

    def __init__(self) -> None:
        self.allocate(series=1)

    @inline
    def spread(self, series: int, bins: tuple[int, int]) -> float:
        """A spread from few errors is widened, as Student's t widens a normal's quantiles."""
        factor = self.factors[0, bins[0]] * self.factors[1, bins[1]]
        return float(self.spreads[series] * factor * (1 + 2 / (1 + self.errors[series] ** 2 / 4)))

    @inline
    def learn(self, series: int, bins: tuple[int, int], size: float, spread: float) -> None:
        """From an error's size, and the spread as it stood when the prediction was made."""
        usual, factor = self.spreads[series], self.factors[0, bins[0]] * self.factors[1, bins[1]]
        self.usual_factor += FACTOR_RATE * (factor - self.usual_factor)
        weight = min(factor / self.usual_factor, 1.0)
        if spread > 0:  # a narrow interval that always holds must not excuse the wide ones
            track_quantiles(self.multipliers[series], size, spread, STEP * weight)
        self.errors[series] += weight
        rate = max(1 / max(self.errors[series], 1.0), SPREAD_RATE)
        self.spreads[series] += rate * (size - factor * usual) / max(factor, self.usual_factor)
        for k in range(2 if usual > 0 else 0):
            own = self.factors[k, bins[k]]
            self.counts[k, bins[k]] += 1
            ratio = min(size / (usual * factor), 4 + 1 / factor)
            own *= 1 + max(1 / (self.counts[k, bins[k]] + 10), FACTOR_RATE) * (ratio - 1)
            self.factors[k, bins[k]] = min(max(own, LEAST_FACTOR), 1 / LEAST_FACTOR)
