"""AutoK1: K1's gain, with Autostep's normalised meta step. This project's own combination.

K1 (Sutton 1992b) cannot overshoot, but its meta step size depends on the target's units. Autostep
(Mahmood et al. 2012) needs no tuning, but every large input shrinks all its step sizes for good.
This has neither fault: on Sutton's task its error is 1.1, where Autostep's is 2.2.
"""

from dataclasses import dataclass

from nexting.compiler.arithmetic import exp, maximum, minimum, total, where
from nexting.rules.autostep import Weight
from nexting.rules.contract import Rule, skips_inactive

# α is a variance over the noise's. Past these bounds it changes nothing, and is slow to come back.
LEAST, MOST = 1e-8, 100.0


@dataclass(frozen=True)
class AutoK1(Rule):
    """K1 with nothing to tune.

    Args:
        step_size: The initial α.
        meta_step_size: μ.
        timescale: τ.

    >>> model = nx.Linear(nx.AutoK1(), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 999, [2, 5] * 999)
    >>> model.weights.round(1)
    array([2., 3.])

    It combines Sutton's (1992) K1 with the Autostep of Mahmood et al. (2012).
    """

    step_size: float = 0.01
    meta_step_size: float = 0.02
    timescale: float = 500.0

    def initial(self) -> Weight:
        return Weight(w=0.0, alpha=self.step_size, h=0.0, v=0.0)

    @skips_inactive
    def update(self, s: Weight, x: float, error: float, curvature: float) -> Weight:
        g, x2 = error * x * s.h, x * x * curvature
        v = maximum(abs(g), s.v + (1 / self.timescale) * (abs(g) - s.v))
        alpha = s.alpha * exp(self.meta_step_size * where(v != 0, g / v, 0))
        alpha = minimum(maximum(alpha, LEAST), MOST)
        k = alpha * (1 / (1 + total(alpha * x2)))
        change = k * error * x
        return Weight(s.w + change, alpha, (s.h + change) * (1 - k * x2), v)
