"""ObGD: TD(λ) with one step size, cut back whenever it could overshoot. It suits networks.

Elsayed, Vasan and Mahmood (2024), "Streaming deep reinforcement learning finally works". The bound
assumes inputs and errors of about unit size. It serves for supervised learning too.
"""

from dataclasses import dataclass
from typing import ClassVar

from nexting.compiler.arithmetic import maximum, total
from nexting.rules.contract import Rule
from nexting.rules.td import Weight


@dataclass(frozen=True)
class ObGD(Rule):
    """`caution` is κ: the larger it is, the smaller the largest step."""

    step_size: float = 1.0
    trace_decay: float = 0.8
    caution: float = 2.0

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0)

    def update(self, s: Weight, x: float, error: float, previous_discount: float) -> Weight:
        z = previous_discount * self.trace_decay * s.z + x
        M = self.caution * maximum(abs(error), 1) * total(self.step_size * abs(z))
        return Weight(s.w + self.step_size / maximum(M, 1) * error * z, z)
