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
    """`trace_decay` is λ. Traces accumulate, or with `replacing` are set to each non-zero input."""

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
