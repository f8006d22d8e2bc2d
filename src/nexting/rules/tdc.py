"""TDC, or GTD(λ): off-policy TD(λ) with a correction that makes it descend a true objective.

Sutton et al. (2009), with traces as in Sutton and Barto (2018), section 12.11. The objective is
the projected Bellman error. A second set of weights, h, learns the expected TD error in each state.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.arithmetic import total
from nexting.rules.schedule import FixedStep


class Weight(NamedTuple):
    w: float
    z: float  # the eligibility trace
    h: float


@dataclass(frozen=True)
class TDC(FixedStep):
    """TD with gradient correction, which converges off-policy where TD can diverge.

    Args:
        step_size: α.
        trace_decay: λ.
        step_size_ratio: η. The step size of h is ηα.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> value = nx.ValueFunction(nx.TDC(step_size=0.1), features=1)
    >>> value.weights = [1.0]
    >>> for _ in range(500):  # always from x = 1 to x = 2, on which TD diverges
    ...     _ = value.start([1.0])
    ...     _ = value.step([2.0], reward=0.0, discount=0.9)
    >>> abs(value.predict([1.0])) < 0.01
    True

    Sutton, Maei, Precup, Bhatnagar, Silver, Szepesvári and Wiewiora (2009), "Fast gradient-descent
    methods for temporal-difference learning with linear function approximation".
    """

    step_size: float = 0.01
    trace_decay: float = 0.0
    step_size_ratio: float = 1.0
    halve_after: float | None = None

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0, h=0.0)

    def update(
        self, s: Weight, x: float, next_x: float, error: float, ratio: float,
        previous_discount: float, discount: float, t: float,
    ) -> Weight:  # fmt: skip
        alpha, eta = self.alpha(t), self.step_size_ratio
        z = ratio * (previous_discount * self.trace_decay * s.z + x)
        correction = discount * (1 - self.trace_decay) * total(z * s.h) * next_x
        w = s.w + alpha * (error * z - correction)
        h = s.h + eta * alpha * (error * z - total(s.h * x) * x)
        return Weight(w, z, h)
