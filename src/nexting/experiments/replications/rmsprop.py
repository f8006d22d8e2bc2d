"""RMSProp, as a baseline. It normalises step sizes, and does not learn them."""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.arithmetic import sqrt
from nexting.rules.contract import Rule

EPSILON = 1e-8


class Weight(NamedTuple):
    w: float
    v: float  # the gradient's running mean square


@dataclass(frozen=True)
class RMSProp(Rule):
    """Tieleman and Hinton (2012)."""

    step_size: float = 0.001
    square_decay: float = 0.999

    def initial(self) -> Weight:
        return Weight(w=0.0, v=0.0)

    def update(self, s: Weight, x: float, error: float) -> Weight:
        g = error * x
        v = self.square_decay * s.v + (1 - self.square_decay) * g * g
        return Weight(s.w + self.step_size * g / (sqrt(v) + EPSILON), v)

    def step_sizes(self, s: Weight, t: int) -> float:
        return self.step_size / (sqrt(s.v) + EPSILON)
