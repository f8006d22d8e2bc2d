"""Online standardisation (Sutton, Bowling and Pilarski 2022, step 1), with no absolute epsilon.

    k = max(1/t, forgetting);   d = x - m;   m += k d;   σ² = (1 - k)(σ² + k d²)

Nothing is added to σ, so results do not depend on units. A column with no spread standardises to 0,
as does a missing value.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import chunks, inline, kernel
from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.state import Saveable, array

LARGEST = 1e150  # its square is still finite; anything larger counts as missing
LIMIT = 8.0  # robust scaling cuts values this many deviations from the mean
SLACK = 1.5  # and lets the scale in use lag behind σ by this factor
SETTLED = 32  # once it has seen this many values
WINDOW = 400  # it looks for a collapse of scale in stretches of this many values
COLLAPSE = 4.0  # which is a whole stretch inside σ divided by this

# What is known of one column. The last four are the stretch in which its scale may have collapsed.
STATISTICS = "count", "mean", "variance", "center", "scale", "low", "high", "age", "restarts"
MOMENTS = np.dtype([(name, np.float64) for name in STATISTICS], align=True)


@inline
def is_known(value: float) -> bool:
    return abs(value) < LARGEST


@inline
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def standardized(m: Any, value: float) -> float:
    """A value in deviations from the centre of these moments."""
    return float((value - m.center) / m.scale) if m.scale > 0 and is_known(value) else 0.0


@inline
def _absorb(m: Any, d: float, forgetting: float) -> None:
    """Take in a value that lies d from the mean."""
    m.count += 1
    k = forgetting if m.count * forgetting >= 1 else 1 / m.count
    m.mean += k * d
    m.variance = (1 - k) * (m.variance + k * d * d)


@inline
def track(m: Any, value: float, forgetting: float) -> None:
    """The plain estimator: centre and scale are the mean and σ."""
    if is_known(value):
        _absorb(m, value - m.mean, forgetting)
        m.center, m.scale = m.mean, math.sqrt(m.variance)


@inline
def track_robustly(m: Any, value: float, forgetting: float) -> None:
    """The estimator for inputs to a learner, which must outlast wild values and changes of units.

    Centre and scale move only when the estimates drag them: every move changes the function that
    learned weights represent, so on a steady stream they should stand still.
    """
    if (m.age >= WINDOW and m.low == value == m.high) or not is_known(value):
        return  # a stuck sensor must not wear its scale away
    d = value - m.mean
    if m.variance == 0:
        m.count = min(m.count, 1.0)  # a constant past says nothing of spread
    elif d * d > LIMIT**2 * m.variance and m.count >= 4:
        d = math.copysign(LIMIT * math.sqrt(m.variance), d)
    _absorb(m, d, forgetting)
    if m.count <= SETTLED:
        m.center, m.scale = m.mean, math.sqrt(m.variance)
    elif (m.center - m.mean) ** 2 > m.variance or not (
        m.variance <= (m.scale * SLACK) ** 2 <= m.variance * SLACK**4
    ):
        sigma = math.sqrt(m.variance)
        m.center = m.mean + clip(m.center - m.mean, sigma)
        m.scale = min(max(m.scale, sigma / SLACK), sigma * SLACK)

    # Start again when values keep moving but in a sliver of σ, which takes ages to decay. Each
    # restart quadruples the wait, since a column that is quiet every night has not collapsed.
    low, high = min(m.low, value), max(m.high, value)
    narrow = ((high - low) * COLLAPSE) ** 2 < m.variance
    m.low, m.high = low if narrow else value, high if narrow else value
    m.age = (m.age + 1) * narrow
    if m.age >= WINDOW * (1 + m.restarts) and high > low:
        m.mean = m.center = (high + low) / 2
        m.scale = (high - low) / 4
        m.variance, m.count, m.age, m.restarts = m.scale**2, 8, 0, 4 * m.restarts + 3


@kernel
def _learn_rows(moments: Any, X: Floats, forgetting: float, robust: bool, out: Floats) -> None:
    for t in range(X.shape[0]):
        for i in range(X.shape[1]):
            if robust:
                track_robustly(moments[i], X[t, i], forgetting)
                out[t, i] = clip(standardized(moments[i], X[t, i]), LIMIT)
            else:
                track(moments[i], X[t, i], forgetting)
                out[t, i] = standardized(moments[i], X[t, i])


class Standardizer(Saveable):
    """Shifts and scales each column by its running mean and standard deviation.

    Args:
        features: The number of columns.
        forgetting: With 0 all history counts alike; with 0.001, about the last thousand rows.
        robust: Cut wild values, start again when a column's scale collapses, and hold centre and
            scale still while the stream is steady.

    >>> nx.Standardizer(1).learn_many([[10], [30], [20]]).ravel()
    array([0., 1., 0.])

    Sutton, Bowling and Pilarski (2022), "The Alberta Plan for AI research", step 1.
    """

    moments: Any = array("features", dtype=MOMENTS)

    def __init__(self, features: int, forgetting: float = 0.0, robust: bool = False) -> None:
        whole("features", features)
        if not (isinstance(forgetting, int | float | np.floating) and 0 <= forgetting < 1):
            raise InputError(f"forgetting must be at least 0 and below 1, not {forgetting!r}.")
        if robust not in (False, True):
            raise InputError(f"robust must be True or False, not {robust!r}.")
        self.forgetting, self.robust = float(forgetting), bool(robust)
        self.features = int(features)
        self.allocate()

    @property
    def center(self) -> Floats:
        return np.array(self.moments["center"])

    @property
    def scale(self) -> Floats:
        return np.array(self.moments["scale"])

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
        width = self.moments.size
        if rows.ndim not in dimensions or rows.shape[-1] != width:
            raise InputError(f"Expected rows of {width} columns, but got shape {rows.shape}.")
        return rows
