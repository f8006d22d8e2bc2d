"""Differential TD, and reward centering: TD(λ) on rewards less an estimate of their average.

With a discount of 1 it is the differential TD of Wan, Naik and Sutton (2021). With less, it is the
reward centering of Naik, Wan, Tomar and Sutton (2024).
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from nexting.rules.schedule import FixedStep


class Weight(NamedTuple):
    w: float
    z: float  # the eligibility trace
    average_reward: float


@dataclass(frozen=True)
class DifferentialTD(FixedStep):
    """For tasks that never end. Its values are right up to one constant, which all states share.

    Args:
        step_size: α.
        trace_decay: λ.
        step_size_ratio: η. The step size of the average reward is ηα, for the mean α.
        value_based: Whether the average learns from the TD error, or else from the reward alone,
            which is "simple" centering. Only the first finds the target policy's off-policy.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> value = nx.ValueFunction(nx.DifferentialTD(step_size=0.1), features=2)
    >>> values = value.step_many([[1, 0], [0, 1]] * 1000, [0, 4] * 1000, discounts=1)
    >>> value.rule_state["average_reward"].round(3)
    np.float64(2.0)

    Wan, Naik and Sutton (2021), "Learning and planning in average-reward Markov decision
    processes". Naik, Wan, Tomar and Sutton (2024), "Reward centering".
    """

    step_size: float = 0.01
    trace_decay: float = 0.0
    step_size_ratio: float = 0.1
    value_based: bool = True
    halve_after: float | None = None

    traces: ClassVar[tuple[str, ...]] = ("z",)
    shared: ClassVar[tuple[str, ...]] = ("average_reward",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0, average_reward=0.0)

    def update(
        self, s: Weight, x: float, error: float, reward: float, ratio: float,
        previous_discount: float, t: float,
    ) -> Weight:  # fmt: skip
        delta = error - s.average_reward
        z = ratio * (previous_discount * self.trace_decay * s.z + x)
        surprise = delta if self.value_based else reward - s.average_reward
        rate = self.step_size_ratio * self.decreased(float(np.mean(self.step_size)), t)
        return Weight(
            s.w + self.alpha(t) * delta * z, z, s.average_reward + rate * ratio * surprise
        )
