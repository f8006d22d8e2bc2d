"""Online standardisation (Sutton, Bowling and Pilarski 2022, step 1), with no absolute epsilon.

    k = max(1/t, forgetting);   d = x - m;   m += k d;   σ² = (1 - k)(σ² + k d²)

Nothing is added to σ, so results do not depend on units. A column with no spread standardises to 0,
as does a missing value. The statistics of all columns are one array, a row for each statistic.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import chunks, inline, kernel
from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.state import Saveable

COUNT, MEAN, VARIANCE, CENTER, SCALE, LOW, HIGH, AGE, RESTARTS = range(9)

LARGEST = 1e150  # its square is still finite; anything larger counts as missing
LIMIT = 8.0  # robust scaling cuts values this many deviations from the mean
SLACK = 1.5  # and lets the scale in use lag behind σ by this factor
SETTLED = 32  # once it has seen this many values
WINDOW = 400  # it looks for a collapse of scale in stretches of this many values
COLLAPSE = 4.0  # which is a whole stretch inside σ divided by this


def new_moments(columns: int) -> Floats:
    return np.zeros((RESTARTS + 1, columns))


@inline
def is_known(value: float) -> bool:
    return abs(value) < LARGEST


@inline
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def standardized(moments: Floats, i: int, value: float) -> float:
    """The value of column i in deviations from its centre."""
    scale = moments[SCALE, i]
    return float((value - moments[CENTER, i]) / scale) if scale > 0 and is_known(value) else 0.0


@inline
def _absorb(moments: Floats, i: int, d: float, forgetting: float) -> None:
    """Take in a value that lies d from the mean."""
    count = moments[COUNT, i] = moments[COUNT, i] + 1
    k = forgetting if count * forgetting >= 1 else 1 / count
    moments[MEAN, i] += k * d
    moments[VARIANCE, i] = (1 - k) * (moments[VARIANCE, i] + k * d * d)


@inline
def track(moments: Floats, i: int, value: float, forgetting: float) -> None:
    """The plain estimator: centre and scale are the mean and σ."""
    if is_known(value):
        _absorb(moments, i, value - moments[MEAN, i], forgetting)
        moments[CENTER, i], moments[SCALE, i] = moments[MEAN, i], math.sqrt(moments[VARIANCE, i])


@inline
def track_robustly(moments: Floats, i: int, value: float, forgetting: float) -> None:
    """The estimator for inputs to a learner, which must outlast wild values and changes of units.

    Centre and scale move only when the estimates drag them: every move changes the function that
    learned weights represent, so on a steady stream they should stand still.
    """
    stuck = moments[AGE, i] >= WINDOW and moments[LOW, i] == value == moments[HIGH, i]
    if stuck or not is_known(value):  # a stuck sensor must not wear its scale away
        return
    d, variance = value - moments[MEAN, i], moments[VARIANCE, i]
    if variance == 0:
        moments[COUNT, i] = min(moments[COUNT, i], 1.0)  # a constant past says nothing of spread
    elif d * d > LIMIT**2 * variance and moments[COUNT, i] >= 4:
        d = math.copysign(LIMIT * math.sqrt(variance), d)
    _absorb(moments, i, d, forgetting)
    mean, variance, scale = moments[MEAN, i], moments[VARIANCE, i], moments[SCALE, i]
    if moments[COUNT, i] <= SETTLED:
        moments[CENTER, i], moments[SCALE, i] = mean, math.sqrt(variance)
    elif (moments[CENTER, i] - mean) ** 2 > variance or not (
        variance <= (scale * SLACK) ** 2 <= variance * SLACK**4
    ):
        sigma = math.sqrt(variance)
        moments[CENTER, i] = mean + clip(moments[CENTER, i] - mean, sigma)
        moments[SCALE, i] = min(max(scale, sigma / SLACK), sigma * SLACK)
    _watch_for_collapse(moments, i, value)


@inline
def _watch_for_collapse(moments: Floats, i: int, value: float) -> None:
    """Start again when values keep moving but in a sliver of σ, which takes ages to decay.

    Each restart quadruples the wait, since a column that is quiet every night has not collapsed.
    """
    low, high = min(moments[LOW, i], value), max(moments[HIGH, i], value)
    narrow = ((high - low) * COLLAPSE) ** 2 < moments[VARIANCE, i]
    moments[LOW, i], moments[HIGH, i] = low if narrow else value, high if narrow else value
    age = moments[AGE, i] = (moments[AGE, i] + 1) * narrow
    if age >= WINDOW * (1 + moments[RESTARTS, i]) and high > low:
        moments[MEAN, i] = moments[CENTER, i] = (high + low) / 2
        moments[SCALE, i] = (high - low) / 4
        moments[VARIANCE, i] = moments[SCALE, i] ** 2
        moments[COUNT, i], moments[AGE, i] = 8, 0
        moments[RESTARTS, i] = 4 * moments[RESTARTS, i] + 3


@kernel
def _learn_rows(moments: Floats, X: Floats, forgetting: float, robust: bool, out: Floats) -> None:
    for t in range(X.shape[0]):
        for i in range(X.shape[1]):
            if robust:
                track_robustly(moments, i, X[t, i], forgetting)
                out[t, i] = clip(standardized(moments, i, X[t, i]), LIMIT)
            else:
                track(moments, i, X[t, i], forgetting)
                out[t, i] = standardized(moments, i, X[t, i])


class Standardizer(Saveable):
    """Shifts and scales each column by its running mean and standard deviation.

    With `forgetting=0` all history counts alike; with 0.001, about the last thousand rows.
    `robust` cuts wild values, starts again when a column's scale collapses, and holds centre and
    scale still while the stream is steady.
    """

    def __init__(self, features: int, forgetting: float = 0.0, robust: bool = False) -> None:
        whole("features", features)
        if not (isinstance(forgetting, int | float | np.floating) and 0 <= forgetting < 1):
            raise InputError(f"forgetting must be at least 0 and below 1, not {forgetting!r}.")
        if robust not in (False, True):
            raise InputError(f"robust must be True or False, not {robust!r}.")
        self.forgetting, self.robust = float(forgetting), bool(robust)
        self.moments = new_moments(features)

    @property
    def center(self) -> Floats:
        return np.array(self.moments[CENTER])

    @property
    def scale(self) -> Floats:
        return np.array(self.moments[SCALE])

    def learn(self, x: Any) -> Floats:
        """Take in one row, and return it standardised by statistics that include it."""
        return self.learn_many([x]).ravel()

    def learn_many(self, X: Any) -> Floats:
        """What `learn` returns for each row in turn."""
        rows = self._checked(X, dimensions=(2,))
        out = np.empty_like(rows)
        for part in chunks(len(rows), 16 * rows.shape[1]):
            _learn_rows(self.moments, rows[part], self.forgetting, self.robust, out[part])
        return out

    def transform(self, X: Any) -> Floats:
        """A row, or rows, standardised by the statistics as they stand."""
        rows = self._checked(X, dimensions=(1, 2))
        usable = (np.abs(rows) < LARGEST) & (self.scale > 0)
        z: Floats = np.divide(rows - self.center, self.scale, np.zeros_like(rows), where=usable)
        return z.clip(-LIMIT, LIMIT) if self.robust else z

    def _checked(self, X: Any, dimensions: tuple[int, ...]) -> Floats:
        try:
            rows: Floats = np.require(X, np.float64, ["C", "W", "E"])
        except (TypeError, ValueError) as error:
            raise InputError(f"A Standardizer takes numbers: {error}") from error
        width = self.moments.shape[1]
        if rows.ndim not in dimensions or rows.shape[-1] != width:
            raise InputError(f"Expected rows of {width} columns, but got shape {rows.shape}.")
        return rows
