"""GTD2: TDC's objective and second weights, with h·x in the place of the sampled TD error.

Sutton et al. (2009). The form with traces is that of Ghiassian and Sutton (2021).
"""

from dataclasses import dataclass
from typing import ClassVar

from nexting.compiler.arithmetic import total
from nexting.rules.schedule import FixedStep
from nexting.rules.tdc import Weight


@dataclass(frozen=True)
class GTD2(FixedStep):
    """Gradient TD. It has the fixed point of `TDC`, and usually learns more slowly.

    Args:
        step_size: α.
        trace_decay: λ.
        step_size_ratio: η. The step size of h is ηα.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> value = nx.ValueFunction(nx.GTD2(step_size=0.1), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 3)
    2.0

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
        expected_error = total(s.h * x)
        w = s.w + alpha * (expected_error * x - correction)
        h = s.h + eta * alpha * (error * z - expected_error * x)
        return Weight(w, z, h)
