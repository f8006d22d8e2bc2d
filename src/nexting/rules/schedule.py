"""The step size of the rules that do not learn theirs."""

from typing import TYPE_CHECKING, Any

from nexting.rules.contract import Rule


class FixedStep(Rule):
    if TYPE_CHECKING:  # each rule declares these itself, with its own defaults and order
        step_size: float
        halve_after: float | None

    def alpha(self, t: float) -> float:
        return self.decreased(self.step_size, t)

    def decreased(self, alpha: float, t: float) -> float:
        """α, or α/(1 + t/N), which meets the conditions for convergence: Σα = ∞ and Σα² < ∞."""
        return alpha if self.halve_after is None else alpha / (1 + t / self.halve_after)

    def step_sizes(self, s: Any, t: int) -> float:
        return self.alpha(t)
