"""Scoring predictions of coming averages, exactly, without keeping them.

The realised average of row t is G(t) = (1 − γ) Σ γᵏ s(t+1+k), with the latest reading standing in
for those still to come. When the reading moves by d, each G(t) moves by γ^age · d. So the sum of
squared errors needs only two traces: z = Σ γ^age · error and q = Σ γ^(2 age).
"""

from collections.abc import Sequence

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats
from nexting.state import Saveable, array, require_shape

MODEL, READING, ROWS = range(3)  # the sums
WEIGHT = 2  # the trace q, after z for the model and for the reading
MOST_EARLIER = 32
TINY = 1e-150  # below this a trace is dropped, before it can turn denormal and slow


class AverageScores(Saveable):
    """For each signal and timescale, the squared errors of the model and of the current reading."""

    discounts: Floats = array("timescales")
    last: Floats = array("signals", fill=np.nan)
    sums: Floats = array("signals", "timescales", 3)
    traces: Floats = array("signals", "timescales", 3)

    def __init__(self, signals: int, timescales: Sequence[float]) -> None:
        self.discounts = 1 - 1 / np.array(timescales, dtype=np.float64)
        self.allocate(signals=signals, timescales=len(timescales))
        self.rows, self.interval = 0, 16
        self.earlier: dict[int, Floats] = {}  # the sums at evenly spaced rows, which thin out

    def _restore(self) -> None:
        for sums in self.earlier.values():
            require_shape("AverageScores's earlier sums", sums, self.sums.shape)

    def add(self, readings: Floats, predictions: Floats) -> None:
        """Rows × signals, and rows × signals × timescales. A missing reading holds the last."""
        readings, predictions = (
            np.require(a, np.float64, ["C", "W"]) for a in (readings, predictions)
        )
        while count := min(len(readings), self.interval - self.rows % self.interval):
            state = self.discounts, self.last, self.sums, self.traces
            _score(readings[:count], predictions[:count], *state)
            readings, predictions, self.rows = (
                readings[count:],
                predictions[count:],
                self.rows + count,
            )
            if self.rows % self.interval == 0:
                self.earlier[self.rows] = self.sums.copy()
            if len(self.earlier) == MOST_EARLIER:
                self.earlier = dict(list(self.earlier.items())[1::2])
                self.interval *= 2

    def second_half(self) -> Floats:
        """The sums over about the later half of the rows."""
        first_half = [sums for row, sums in self.earlier.items() if 2 * row <= self.rows]
        return self.sums - first_half[-1] if first_half else self.sums


@kernel
def _score(
    readings: Floats, predictions: Floats, discounts: Floats, last: Floats, sums: Floats, z: Floats
) -> None:
    for t in range(len(readings)):
        for s in range(len(last)):
            now = readings[t, s]
            known = now == now
            d = now - last[s] if known and last[s] == last[s] else 0.0
            if known:
                last[s] = now
            for k in range(len(discounts)):
                gamma, q = discounts[k], z[s, k, WEIGHT]
                for who in range(2):
                    sums[s, k, who] += d * (d * q - 2 * z[s, k, who])
                    trace = gamma * (z[s, k, who] - d * q)
                    z[s, k, who] = trace if abs(trace) > TINY else 0.0
                z[s, k, WEIGHT] = gamma * gamma * q if q > TINY else 0.0
                error = predictions[t, s, k] - now
                if error == error:
                    sums[s, k, MODEL] += error * error
                    sums[s, k, ROWS] += 1
                    z[s, k, MODEL] += error
                    z[s, k, WEIGHT] += 1


def ratios(sums: Floats) -> Floats:
    """The model's error over the current reading's; NaN for a signal that has not moved."""
    with np.errstate(all="ignore"):
        quotients = sums[..., MODEL] / sums[..., READING]
    return np.where((sums[..., READING] > 0) & (quotients > 0), quotients, np.nan)


def geometric_mean(values: Floats, axis: int | None = None) -> Floats:
    """Of the values that are known."""
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        logs = np.log(np.where(known, values, 1))
        return np.asarray(np.exp(logs.sum(axis) / known.sum(axis)))


def realised(readings: Floats, timescale: float) -> Floats:
    """G(t) over a short stretch of one signal, for a figure."""
    averages = readings.copy()
    for t in reversed(range(len(readings) - 1)):
        after = averages[t + 1] if averages[t + 1] == averages[t + 1] else readings[t]
        coming = readings[t + 1] if readings[t + 1] == readings[t + 1] else after
        averages[t] = after + (coming - after) / timescale
    return averages
