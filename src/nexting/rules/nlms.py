"""Normalised least mean squares: each step removes the same fraction of the error."""

from dataclasses import dataclass

from nexting.compiler.arithmetic import total
from nexting.rules.lms import Weight
from nexting.rules.schedule import FixedStep


@dataclass(frozen=True)
class NLMS(FixedStep):
    """LMS divided by x·x, for inputs whose size varies.

    Args:
        step_size: μ, the fraction of the error that a step removes. It is stable below 2.
        regularization: ε, which is added to x·x.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> model = nx.Linear(nx.NLMS(), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    Nagumo and Noda (1967), "A learning method for system identification".
    """

    step_size: float = 0.1
    regularization: float = 1e-3
    halve_after: float | None = None

    def initial(self) -> Weight:
        return Weight(w=0.0)

    def update(self, s: Weight, x: float, error: float, t: float) -> Weight:
        rate = self.alpha(t) / (self.regularization + total(x * x))
        return Weight(w=s.w + rate * error * x)
