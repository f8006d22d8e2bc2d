"""Autostep: IDBD with a normalised meta step and a bound on overshooting, so it needs no tuning.

Mahmood, Sutton, Degris and Pilarski (2012), "Tuning-free step-size adaptation", Table 1. There the
division by M reaches every step size; here it skips weights whose input is exactly zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.arithmetic import exp, maximum, total, where
from nexting.rules.contract import Rule, skips_inactive


class Weight(NamedTuple):
    w: float
    alpha: float
    h: float
    v: float  # a slowly falling maximum of |error x h|


@dataclass(frozen=True)
class Autostep(Rule):
    """Learns a step size for each weight, whatever the target's units.

    Args:
        step_size: The initial α.
        meta_step_size: μ.
        timescale: τ.

    >>> model = nx.Linear(nx.Autostep(), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    Mahmood, Sutton, Degris and Pilarski (2012), "Tuning-free step-size adaptation".
    """

    step_size: float = 0.1
    meta_step_size: float = 0.01
    timescale: float = 1e4

    def initial(self) -> Weight:
        return Weight(w=0.0, alpha=self.step_size, h=0.0, v=0.0)

    @skips_inactive
    def update(self, s: Weight, x: float, error: float, curvature: float) -> Weight:
        g, x2 = error * x * s.h, x * x * curvature
        v = maximum(abs(g), s.v + (1 / self.timescale) * s.alpha * x2 * (abs(g) - s.v))
        alpha = s.alpha * exp(self.meta_step_size * where(v != 0, g / v, 0))
        M = maximum(total(alpha * x2), 1)
        alpha = alpha * (1 / M)
        change = alpha * error * x
        return Weight(s.w + change, alpha, s.h * (1 - alpha * x2) + change, v)
