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
    """Overshooting-bounded gradient descent. It tracks, and with its defaults never settles.

    Args:
        step_size: α, before the bound.
        trace_decay: λ.
        caution: κ. The larger it is, the smaller the largest step.

    >>> value = nx.ValueFunction(nx.ObGD(), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Elsayed, Vasan and Mahmood (2024), "Streaming deep reinforcement learning finally works".
    """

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
