"""RMSProp and Adam, as baselines. They normalise step sizes, and do not learn them."""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.arithmetic import sqrt
from nexting.compiler.contract import Rule

EPSILON = 1e-8


class Weight(NamedTuple):
    w: float
    m: float  # the gradient's running mean
    v: float  # its running mean square


@dataclass(frozen=True)
class RMSProp(Rule):
    """Tieleman and Hinton (2012)."""

    step_size: float = 0.001
    square_decay: float = 0.999

    def initial(self) -> Weight:
        return Weight(w=0.0, m=0.0, v=0.0)

    def update(self, s: Weight, x: float, error: float) -> Weight:
        g = error * x
        v = self.square_decay * s.v + (1 - self.square_decay) * g * g
        return Weight(s.w + self.step_size * g / (sqrt(v) + EPSILON), s.m, v)

    def step_sizes(self, s: Weight, t: int) -> float:
        return self.step_size / (sqrt(s.v) + EPSILON)


@dataclass(frozen=True)
class Adam(Rule):
    """Kingma and Ba (2015)."""

    step_size: float = 0.001
    mean_decay: float = 0.9
    square_decay: float = 0.999

    def initial(self) -> Weight:
        return Weight(w=0.0, m=0.0, v=0.0)

    def update(self, s: Weight, x: float, error: float, t: float) -> Weight:
        g = error * x
        m = self.mean_decay * s.m + (1 - self.mean_decay) * g
        v = self.square_decay * s.v + (1 - self.square_decay) * g * g
        m_hat = m / (1 - self.mean_decay ** (t + 1))
        v_hat = v / (1 - self.square_decay ** (t + 1))
        return Weight(s.w + self.step_size * m_hat / (sqrt(v_hat) + EPSILON), m, v)
