"""The Kalman filter, keeping only each weight's own variance, so that it costs O(d).

A weight's steps shrink as its evidence grows, which suits rare features. With logistic loss it is
the extended filter: online Bayesian logistic regression with independent weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.arithmetic import total
from nexting.rules.contract import Rule, skips_inactive


class Weight(NamedTuple):
    w: float
    alpha: float  # the variance of w, over that of the noise


@dataclass(frozen=True)
class DiagonalKalman(Rule):
    """For many features, most of them rare.

    Args:
        drift: What a weight's variance gains with each example that it is in.
        variance: A weight's at first, over that of the noise.

    >>> model = nx.Linear(nx.DiagonalKalman(variance=10, drift=0.01), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    After Kalman (1960), "A new approach to linear filtering and prediction problems".
    """

    drift: float = 1e-5
    variance: float = 0.1

    def initial(self) -> Weight:
        return Weight(w=0.0, alpha=self.variance)

    @skips_inactive
    def update(self, s: Weight, x: float, error: float, curvature: float) -> Weight:
        k = s.alpha * x * (1 / (1 + curvature * total(s.alpha * x * x)))
        return Weight(s.w + k * error, s.alpha * (1 - k * x * curvature) + self.drift)
