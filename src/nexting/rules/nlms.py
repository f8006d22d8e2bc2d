"""Normalised least mean squares: each step removes the same fraction of the error."""

from dataclasses import dataclass

from nexting.compiler.arithmetic import total
from nexting.rules.lms import Weight
from nexting.rules.schedule import FixedStep


@dataclass(frozen=True)
class NLMS(FixedStep):
    """`step_size` is that fraction, μ, and is stable below 2. `regularization` is ε."""

    step_size: float = 0.1
    regularization: float = 1e-3
    halve_after: float | None = None

    def initial(self) -> Weight:
        return Weight(w=0.0)

    def update(self, s: Weight, x: float, error: float, t: float) -> Weight:
        rate = self.alpha(t) / (self.regularization + total(x * x))
        return Weight(w=s.w + rate * error * x)
