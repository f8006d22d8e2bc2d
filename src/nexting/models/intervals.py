"""Prediction intervals that stay calibrated under drift, by tracking quantiles of the error.

A half-width is the recent mean absolute error times a multiplier for the level. Each multiplier
rises after a miss and falls after a hit, in the ratio that balances at its level, so coverage holds
in the long run whatever the errors do.
"""

from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.errors import InputError

LEVELS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.999)
SPREAD_RATE = 0.05
STEP = 0.04
LARGEST_ERROR = 30.0  # in units, so that one wild target does not widen intervals for long
NO_INTERVAL = np.zeros(0)  # the blend to give when no interval is wanted

CALIBRATION = np.dtype([("spread", "f8"), ("errors", "f8"), ("multipliers", "f8", len(LEVELS))])


def _normal_quantile(level: float) -> float:
    """Of |error| over its mean, were errors normal."""
    return NormalDist().inv_cdf((1 + level) / 2) * (np.pi / 2) ** 0.5  # type: ignore[no-any-return]


_QUANTILES = [_normal_quantile(level) for level in LEVELS]


def new_calibration() -> Any:
    return np.array([(0.0, 0.0, _QUANTILES)], CALIBRATION)


def blend_for(level: float) -> Any:
    """Weights on the tracked multipliers that give this level's."""
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
    return _blend(_normal_quantile(min(float(level), 1 - 1e-15)))


@lru_cache(maxsize=64)
def _blend(quantile: float) -> Any:
    weights = np.array([np.interp(quantile, _QUANTILES, row) for row in np.eye(len(LEVELS))])
    return weights * quantile / (weights @ _QUANTILES)  # beyond the ends, a normal's tails


@inline
def calibrate(calibration: Any, error: float, unit: float, spread: float) -> None:
    """Learn from an error in units, given the spread as it stood when the prediction was made."""
    multipliers, size = calibration["multipliers"], min(abs(error), LARGEST_ERROR) * unit
    if spread > 0:
        for i in range(len(LEVELS)):
            multipliers[i] *= 1 + STEP * ((size > multipliers[i] * spread) - (1 - LEVELS[i]))
            multipliers[i] = max(multipliers[i], 1e-3)
    calibration["errors"] += 1
    calibration["spread"] += max(1 / calibration["errors"], SPREAD_RATE) * (
        size - calibration["spread"]
    )
