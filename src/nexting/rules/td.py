"""Semi-gradient TD(λ). Sutton and Barto (2018), sections 9.3 (λ = 0), 12.2 and 12.9."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.arithmetic import where
from nexting.rules.schedule import FixedStep


class Weight(NamedTuple):
    w: float
    z: float  # the eligibility trace


@dataclass(frozen=True)
class TD(FixedStep):
    """Semi-gradient TD(λ), on-policy or off. Off-policy it can diverge.

    Args:
        step_size: α.
        trace_decay: λ.
        replacing: Whether a trace is set to each non-zero input, instead of adding it.
        halve_after: N, which makes the step size α/(1 + t/N).

    >>> value = nx.ValueFunction(nx.TD(0.1, trace_decay=0.9), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Sutton and Barto (2018), "Reinforcement learning: an introduction", chapter 12.
    """

    step_size: float = 0.01
    trace_decay: float = 0.0
    replacing: bool = False
    halve_after: float | None = None

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0)

    def update(
        self, s: Weight, x: float, error: float, ratio: float, previous_discount: float, t: float
    ) -> Weight:
        z = previous_discount * self.trace_decay * s.z
        z = ratio * (where(x != 0, x, z) if self.replacing else z + x)
        return Weight(s.w + self.alpha(t) * error * z, z)
