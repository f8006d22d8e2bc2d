"""Emphatic TD(λ): off-policy TD(λ), with each state's update weighted to restore stability.

Sutton, Mahmood and White (2016), with an interest of 1 in every state.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.rules.schedule import FixedStep


class Weight(NamedTuple):
    w: float
    z: float  # the eligibility trace
    followon: float  # F for the last state, times the ratio of the action that left it


@dataclass(frozen=True)
class EmphaticTD(FixedStep):
    """Emphasises a state by how much the target policy would go on to it from those visited.

    The emphasis reaches 1/(1 - γ) and more, so it needs a smaller step size than `TD`.

    Args:
        step_size: α.
        trace_decay: λ.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> value = nx.ValueFunction(nx.EmphaticTD(), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.9)
    >>> round(value.predict([1.0]), 2), value.rule_state["followon"].round(2)
    (10.0, np.float64(10.0))

    Sutton, Mahmood and White (2016), "An emphatic approach to the problem of off-policy
    temporal-difference learning".
    """

    step_size: float = 0.01
    trace_decay: float = 0.0
    halve_after: float | None = None

    traces: ClassVar[tuple[str, ...]] = ("z",)
    shared: ClassVar[tuple[str, ...]] = ("followon",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0, followon=0.0)

    def update(
        self, s: Weight, x: float, error: float, ratio: float, previous_discount: float, t: float
    ) -> Weight:
        F = previous_discount * s.followon + 1
        M = self.trace_decay + (1 - self.trace_decay) * F
        z = ratio * (previous_discount * self.trace_decay * s.z + M * x)
        return Weight(s.w + self.alpha(t) * error * z, z, ratio * F)
