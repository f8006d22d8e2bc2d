"""TDRC: TDC whose second weights decay, so that it is nearly TD wherever TD works.

Ghiassian, Patterson, Garg, Gupta, White and White (2020). The decay reaches every h at every step.
On sparse rows, an h makes up for the steps that it missed when its feature next arrives.
"""

from dataclasses import dataclass
from typing import ClassVar

from nexting.compiler.arithmetic import total
from nexting.rules.contract import Rule
from nexting.rules.tdc import Weight


@dataclass(frozen=True)
class TDRC(Rule):
    """TD with regularized corrections. Only its step size needs tuning.

    Args:
        step_size: α.
        trace_decay: λ.
        step_size_ratio: η. The step size of h is ηα.
        correction_decay: β. At 0 this is `TDC`.

    >>> value = nx.ValueFunction(nx.TDRC(step_size=0.1), features=1_000_000)
    >>> _ = value.start(nx.Sparse([3]))
    >>> _ = value.step(nx.Sparse([999_999]), reward=1.0, discount=0.9, ratio=2.0)
    >>> value.predict(nx.Sparse([3]))
    0.2

    Ghiassian, Patterson, Garg, Gupta, White and White (2020), "Gradient temporal-difference
    learning with regularized corrections".
    """

    step_size: float = 0.01
    trace_decay: float = 0.0
    step_size_ratio: float = 1.0
    correction_decay: float = 1.0

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0, h=0.0)

    def update(
        self, s: Weight, x: float, next_x: float, error: float, ratio: float,
        previous_discount: float, discount: float,
    ) -> Weight:  # fmt: skip
        alpha, eta, beta = self.step_size, self.step_size_ratio, self.correction_decay
        z = ratio * (previous_discount * self.trace_decay * s.z + x)
        correction = discount * (1 - self.trace_decay) * total(z * s.h) * next_x
        w = s.w + alpha * (error * z - correction)
        h = s.h + eta * alpha * (error * z - total(s.h * x) * x - beta * s.h)
        return Weight(w, z, h)
