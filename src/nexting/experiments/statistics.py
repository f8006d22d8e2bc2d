"""Intervals and paired comparisons over seeds.

A diverged run's loss is NaN, and makes NaN of every mean that it belongs to. Leaving it out would
flatter exactly the settings that are least safe.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit  # scipy.stats takes half a second to import

from nexting.compiler.sparse import Floats
from nexting.errors import InputError


class Interval(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


class Comparison(NamedTuple):
    """The mean of a - b with its interval, Cohen's d for pairs, and a two-sided p-value."""

    difference: float
    low: float
    high: float
    effect_size: float
    p: float


def interval(samples: ArrayLike, axis: int = 0, level: float = 0.95) -> Interval:
    """The mean along `axis` and its Student's t interval, whose ends are NaN for one sample."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    values = np.asarray(samples, dtype=np.float64)
    count = values.shape[axis]
    with np.errstate(over="ignore", invalid="ignore"):  # a curve on its way to diverging is huge
        mean = values.mean(axis=axis)
        error = values.std(axis=axis, ddof=1) / math.sqrt(count) if count > 1 else math.nan
        reach = stdtrit(count - 1, (1 + level) / 2) * error
        return Interval(mean, mean - reach, mean + reach)


def paired(a: ArrayLike, b: ArrayLike, level: float = 0.95) -> Comparison:
    """Compare two settings' losses, where a[i] and b[i] come from the same seed."""
    differences = np.subtract(a, b, dtype=np.float64)
    mean, low, high = map(float, interval(differences, level=level))
    if math.isnan(low):
        return Comparison(mean, low, high, math.nan, math.nan)
    if not differences.any():
        return Comparison(mean, low, high, 0.0, 1.0)
    with np.errstate(divide="ignore"):
        effect_size = float(mean / differences.std(ddof=1))
    t = effect_size * math.sqrt(differences.size)
    p = float(2 * stdtr(differences.size - 1, -abs(t)))
    return Comparison(mean, low, high, effect_size, p)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's (1979) adjusted p-values. A NaN stays NaN, and still counts among the tests."""
    p = np.asarray(p_values, dtype=np.float64)
    order, adjusted = np.argsort(p), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(p.size, 0, -1))
    return np.minimum(adjusted, 1.0)


def pick(losses: Floats) -> int:
    """The best row of settings × seeds: the fewest diverged runs, then the least loss."""
    return int(np.lexsort((np.nansum(losses, axis=1), np.isnan(losses).sum(axis=1)))[0])
