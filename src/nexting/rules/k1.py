"""K1: a Kalman filter whose covariance is diagonal, and learned as IDBD learns step sizes.

Sutton (1992), "Gain adaptation beats least squares?".
"""

from dataclasses import dataclass

from nexting.compiler.arithmetic import exp, log, maximum, total
from nexting.rules.contract import Rule
from nexting.rules.idbd import Weight


@dataclass(frozen=True)
class K1(Rule):
    """Tracks drifting weights almost as a Kalman filter does, in O(d).

    Args:
        step_size: The initial p.
        meta_step_size: θ.
        noise: R, the variance of the noise.

    >>> model = nx.Linear(nx.K1(), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    Sutton (1992), "Gain adaptation beats least squares?".
    """

    step_size: float = 0.1
    meta_step_size: float = 0.005
    noise: float = 1.0

    def initial(self) -> Weight:
        return Weight(w=0.0, beta=log(self.step_size), h=0.0)

    def update(self, s: Weight, x: float, error: float, curvature: float) -> Weight:
        beta = s.beta + self.meta_step_size * x * s.h * error
        p = exp(beta)
        k = p * x * (1 / (self.noise + curvature * total(p * x * x)))
        h = (s.h + k * error) * maximum(1 - k * x * curvature, 0)  # adds first, unlike IDBD
        return Weight(s.w + k * error, beta, h)
