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
    """Learns which weights drift, and gives those the larger steps.

    Args:
        step_size: The initial α.
        meta_step_size: θ, in units of 1/target².

    >>> model = nx.Linear(nx.IDBD(step_size=0.1), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    Sutton (1992), "Adapting bias by gradient descent: an incremental version of delta-bar-delta".
    """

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
