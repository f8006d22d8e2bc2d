"""Least mean squares: gradient descent on one example. Sutton and Barto (2018), Eq. 9.5."""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.rules.schedule import FixedStep


class Weight(NamedTuple):
    w: float


@dataclass(frozen=True)
class LMS(FixedStep):
    """Gradient descent with one step size, for ever or decreasing.

    Args:
        step_size: α.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> model = nx.Linear(nx.LMS(step_size=0.1), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Eq. 9.5.
    """

    step_size: float = 0.01
    halve_after: float | None = None

    def initial(self) -> Weight:
        return Weight(w=0.0)

    def update(self, s: Weight, x: float, error: float, t: float) -> Weight:
        return Weight(w=s.w + self.alpha(t) * error * x)
