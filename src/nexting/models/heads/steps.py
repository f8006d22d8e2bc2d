"""The head for many steps ahead: a robust loss in each series' own spread, and intervals by step.

An error's expected size is the smoothers' own, times a factor for the series. Each range of steps
keeps a histogram of past errors over that, whose quantiles give its intervals. That is conformal
prediction (Vovk, Gammerman and Shafer 2005), with later errors counting for more.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.models.example import Example
from nexting.models.heads.number import Squared
from nexting.state import array

HUBER, SPARSE_HUBER = 0.4, 8.0  # in spreads: near the median, or for sparse counts near the mean
BINS, BIN_WIDTH, FINEST = 256, 0.055, 0.25  # of asinh(ratio / FINEST)
RANGES = 16
PRIOR_ERRORS = 10.0
FACTOR_RATE, LONGEST_MEMORY = 0.003, 50_000.0
LEVEL = 0.9  # of the intervals that are scored

EDGES = FINEST * np.sinh((np.arange(BINS + 1) - BINS / 2) * BIN_WIDTH)
PRIOR = PRIOR_ERRORS * np.diff([NormalDist(0, 1.6).cdf(edge) for edge in EDGES])
PRIOR_BELOW = np.cumsum(PRIOR) - PRIOR / 2
SCORE = np.dtype([(name, np.float64) for name in ("count", "error", "naive_error", "covered")])


class StepsHead(Squared):
    has_dispersion = False  # each example comes with its spread
    huber: float = HUBER  # for the example in hand
    factor: float = 1.0  # that of a new series
    counts: Floats = array("series")
    factors: Floats = array("series")
    weights: Floats = array(2 * RANGES)  # of the last error in each histogram
    totals: Floats = array(2 * RANGES)
    histograms: Floats = array(2 * RANGES, BINS)
    by_step: Any = array("steps", dtype=SCORE)
    by_series: Any = array("series", dtype=SCORE)

    def __init__(self, steps: int) -> None:
        self.allocate(series=1, steps=steps)

    def weigh(self, example: Example, recent_power: float, usual_power: float) -> None:
        example.limit, example.precision = self.huber / example.gain, example.gain**2
        example.precision *= min(self.huber, 1.0)

    def compare(self, example: Example, first: int, residuals: Floats) -> None:
        error = example.gain * abs(example.target - example.votes[first + residuals.size, 0])
        root = example.gain * math.sqrt(min(self.huber / (error + 1e-12), 1.0))
        for m in range(residuals.size):
            residuals[m] = root * (example.target - example.votes[first + m, 0])

    @inline
    def factor_of(self, series: int) -> float:
        return float(self.factors[series]) if self.counts[series] else self.factor

    @inline
    def score(self, step: Any, forecast: float, spread: float) -> None:
        """Learn from a forecast whose error was expected to be of this size."""
        ratio, k = (step.y - forecast) / spread, histogram_of(step.steps, step.is_sparse)
        place = int(min(max(math.asinh(ratio / FINEST) / BIN_WIDTH + BINS / 2, 0), BINS - 1))
        histogram, below = self.histograms[k], 0.0
        for i in range(place):
            below += histogram[i]
        weight = max(self.weights[k], 1.0)
        share = below + histogram[place] / 2 + weight * PRIOR_BELOW[place]
        share /= self.totals[k] + weight * PRIOR_ERRORS
        is_covered = abs(share - 0.5) <= LEVEL / 2 or (step.y == step.floor and share < 0.5)
        for tally in self.by_step[step.steps - 1], self.by_series[step.series]:
            if step.is_settled:
                tally.count += 1
                tally.error += abs(step.y - forecast)
                tally.naive_error += abs(step.y - step.naive)
                tally.covered += is_covered
        self.weights[k] = max(self.weights[k] + 1, self.weights[k] * (1 + 1 / LONGEST_MEMORY))
        histogram[place] += self.weights[k]
        self.totals[k] += self.weights[k]
        if self.weights[k] > 1e100:
            self.weights[k], self.totals[k] = self.weights[k] / 1e90, self.totals[k] / 1e90
            for i in range(BINS):
                histogram[i] /= 1e90

        if not step.is_sparse:
            self.learn_factor(step, abs(step.y - forecast) / (step.unit * step.spread))

    @inline
    def learn_factor(self, step: Any, size: float) -> None:
        factor = self.factor_of(step.series)
        self.counts[step.series] += 1
        rate = max(1 / (self.counts[step.series] + self.by_step.size + 10), FACTOR_RATE)
        self.factors[step.series] = max(factor + rate * (min(size, 8 * factor) - factor), 0.01)
        self.labels += 1
        self.factor += max(1 / (self.labels + 20), 1e-4) * (min(size, 8.0) - self.factor)

    def quantiles(self, level: float) -> Floats:
        """For each histogram, the ratios between which that share of errors fall."""
        bounds, prior = np.zeros((2 * RANGES, 2)), PRIOR
        for k in range(2 * RANGES):
            counts = prior if k % RANGES else PRIOR
            counts = counts + self.histograms[k] / max(self.weights[k], 1.0)
            shares = np.r_[0, np.cumsum(counts + 1e-12)] / counts.sum()
            bounds[k] = np.interp([(1 - level) / 2, (1 + level) / 2], shares, EDGES)
            prior = counts * PRIOR_ERRORS / counts.sum()  # a far step starts from a nearer one's
        return np.column_stack([bounds[:, 0].clip(max=0), bounds[:, 1].clip(min=0)])


@inline
def histogram_of(steps: Any, is_sparse: Any) -> Any:
    """Steps 1, 2, 3 to 4, 5 to 8, and so on each have one, and another for sparse series."""
    return np.int64(np.minimum(1.9 * np.log(steps), RANGES - 1)) + RANGES * is_sparse
