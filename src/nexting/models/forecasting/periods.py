"""Finds the lengths of a panel's seasons where no calendar gives them, by autocorrelation."""

import numpy as np

from nexting.compiler.sparse import Floats

SIGNIFICANT = 4.8  # standard errors
NEARLY = 0.7  # of the best multiple's score, at which a period is preferred to it
USUAL_MULTIPLES = {24: 7, 48: 7, 96: 7, 144: 7, 288: 7, 7: 52}


def find_periods(series: Floats) -> list[int]:
    """At most two, shortest first, from a row of values for each series. NaN is unknown."""
    counts = np.isfinite(series).sum(axis=1)
    series, longest = series[counts >= 8], int(counts.max(initial=0) * 0.55)
    if longest < 4:
        return []
    changes, pairs = _autocorrelation(np.diff(series), longest + 2)
    levels, _ = _autocorrelation(_detrended(series), longest + 2)
    # A sharp season shows in the changes, and a smooth one as a peak in the levels.
    lags = np.arange(longest + 2)
    rise = levels - np.array([levels[max(lag // 2, 1) : lag + 1].min(initial=1) for lag in lags])
    smooth = _peaks(levels) * np.minimum(rise / 2, levels).clip(0)
    smooth *= smooth**2 * pairs > lags  # a random walk seems to swing too, but only a few times
    scores = (_peaks(changes) * changes.clip(0) + smooth).round(6)
    scores *= scores * np.sqrt(pairs) > SIGNIFICANT
    if not scores.any():
        return []
    best = int((scores * (pairs / pairs[1]) ** 0.25).argmax())
    short = next((m for m in range(2, best) if _is_fundamental(m, best, scores)), best)
    if short in USUAL_MULTIPLES:
        return [short, short * USUAL_MULTIPLES[short]]
    gain = scores[best] - scores[short]
    is_another = best % short == 0 and gain > max(
        0.15 * scores[short], SIGNIFICANT / pairs[best] ** 0.5
    )
    return [short, best] if is_another else [short]


def _is_fundamental(period: int, best: int, scores: Floats) -> bool:
    """Whether the best lag is only a multiple of this period, which if long may be a step out."""
    if min(best % period, -best % period) > (period > 10):
        return False
    is_usual = USUAL_MULTIPLES.get(period) == best / period and scores[period] > 0
    return bool(is_usual or scores[period] >= NEARLY * scores[best])


def _peaks(values: Floats) -> Floats:
    inner = values[2:-1]
    return np.pad(1.0 * ((inner > values[1:-2]) & (inner >= values[3:])), (2, 1))


def _detrended(series: Floats) -> Floats:
    known = np.isfinite(series)
    t = np.where(known, np.arange(series.shape[1]), np.nan)
    t, y = (values - np.nanmean(values, axis=1, keepdims=True) for values in (t, series))
    slopes = np.nansum(t * y, axis=1) / np.nansum(t * t, axis=1)
    return np.asarray(y - slopes[:, None] * t)


def _autocorrelation(series: Floats, lags: int) -> tuple[Floats, Floats]:
    """Pooled over the series, with extremes pulled in; and the number of pairs at each lag."""
    known = np.isfinite(series)
    counts = known.sum(axis=1, keepdims=True).clip(1)
    z = np.where(known, series, 0)
    z = (z - z.sum(axis=1, keepdims=True) / counts) * known
    z = (z / (np.abs(z).sum(axis=1, keepdims=True) / counts + 1e-300)).clip(-4, 4)
    size = 2 * series.shape[1]
    sums, pairs = (
        np.fft.irfft((np.abs(np.fft.rfft(values, size)) ** 2).sum(axis=0), size)[:lags]
        for values in (z, known)
    )
    means = sums / pairs.clip(1)
    return means / (means[0] + 1e-300), pairs.clip(0).round()
