"""Incremental delta-bar-delta: a step size for each weight, learned by gradient descent.

Sutton (1992), "Adapting bias by gradient descent: an incremental version of delta-bar-delta",
Figure 2, without the optional bounds on β. The curvature is 1 there, and p(1 - p) for logistic
loss.
"""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.arithmetic import exp, log, maximum
from nexting.rules.contract import Rule


class Weight(NamedTuple):
    w: float
    beta: float  # the logarithm of the step size
    h: float  # ∂w/∂β, a decaying memory of recent changes to w


@dataclass(frozen=True)
class IDBD(Rule):
    """`step_size` is the initial α. `meta_step_size` is θ, in units of 1/target²."""

    step_size: float = 0.01
    meta_step_size: float = 0.005

    def initial(self) -> Weight:
        return Weight(w=0.0, beta=log(self.step_size), h=0.0)

    def update(self, s: Weight, x: float, error: float, curvature: float) -> Weight:
        beta = s.beta + self.meta_step_size * s.h * (error * x)
        alpha = exp(beta)
        change = alpha * (error * x)
        h = s.h * maximum(1 - alpha * (curvature * x * x), 0) + change
        return Weight(s.w + change, beta, h)
