"""True online TD(λ), which equals the online λ-return algorithm exactly.

Sutton and Barto (2018), section 12.5. The step size is folded into the trace, so that it may
decrease or differ between weights.
"""

from dataclasses import dataclass
from typing import ClassVar

from nexting.compiler.arithmetic import total
from nexting.rules.schedule import FixedStep
from nexting.rules.td import Weight


@dataclass(frozen=True)
class TrueOnlineTD(FixedStep):
    """TD(λ) that stays accurate when λ and the step size are both large.

    Args:
        step_size: α.
        trace_decay: λ.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> value = nx.ValueFunction(nx.TrueOnlineTD(0.1), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 12.5.
    """

    step_size: float = 0.01
    trace_decay: float = 0.9
    halve_after: float | None = None

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0)

    def update(
        self,
        s: Weight,
        x: float,
        error: float,
        previous_discount: float,
        value: float,
        old_value: float,
        t: float,
    ) -> Weight:
        alpha, decay = self.alpha(t), previous_discount * self.trace_decay
        z = decay * s.z + alpha * (1 - decay * total(s.z * x)) * x
        return Weight(s.w + (error + value - old_value) * z - alpha * (value - old_value) * x, z)
