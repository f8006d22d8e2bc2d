"""Adam: each weight steps by its gradient's running mean, over the root of its mean square.

Kingma and Ba (2015), "Adam: a method for stochastic optimization". Each weight corrects its own
moments for having started at zero, so one that continual backprop has renewed starts afresh.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.arithmetic import sqrt
from nexting.rules.contract import Rule


class Weight(NamedTuple):
    w: float
    z: float  # the eligibility trace
    m: float
    v: float
    m_share: float  # 1 - β₁ᵗ
    v_share: float  # 1 - β₂ᵗ


@dataclass(frozen=True)
class Adam(Rule):
    """Adam on the squared error's gradient, or on TD(λ)'s update δz.

    Args:
        step_size: α.
        trace_decay: λ.
        mean_decay: β₁.
        square_decay: β₂.
        epsilon: ε, which is added to the root.

    >>> model = nx.Linear(nx.Adam(step_size=0.1), features=2)
    >>> _ = model.learn([5, -0.01], 1)
    >>> model.weights.round(3)  # the first step is α, whatever the input's size
    array([ 0.1, -0.1])

    Kingma and Ba (2015), "Adam: a method for stochastic optimization".
    """

    step_size: float = 0.001
    trace_decay: float = 0.0
    mean_decay: float = 0.9
    square_decay: float = 0.999
    epsilon: float = 1e-8

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0, m=0.0, v=0.0, m_share=0.0, v_share=0.0)

    def update(
        self, s: Weight, x: float, error: float, previous_discount: float, ratio: float
    ) -> Weight:
        b1, b2 = self.mean_decay, self.square_decay
        z = ratio * (previous_discount * self.trace_decay * s.z + x)
        g = error * z
        m, m_share = b1 * s.m + (1 - b1) * g, b1 * s.m_share + (1 - b1)
        v, v_share = b2 * s.v + (1 - b2) * g * g, b2 * s.v_share + (1 - b2)
        w = s.w + self.step_size * m / (m_share * (sqrt(v / v_share) + self.epsilon))
        return Weight(w, z, m, v, m_share, v_share)

    def step_sizes(self, s: Weight, t: int) -> float:
        return self.step_size / (sqrt(s.v / (s.v_share + (s.v_share == 0))) + self.epsilon)
