"""AdaMax: each weight steps by its gradient, over the largest that it has lately had.

Kingma and Ba (2015), section 7.1. With a trace and no momentum, it is the optimiser in the 2026
code of Elsayed, Vasan and Mahmood's streaming agents.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from nexting.compiler.arithmetic import maximum
from nexting.rules.contract import Rule


class Weight(NamedTuple):
    w: float
    z: float  # the eligibility trace
    u: float  # the largest gradient, decaying
    m: float
    m_share: float  # 1 - β₁ᵗ


@dataclass(frozen=True)
class AdaMax(Rule):
    """AdaMax on the squared error's gradient, or on TD(λ)'s update δz.

    With no momentum, no weight ever moves by more than α, so a rare, large error does no harm.

    Args:
        step_size: α. The paper's 0.002 is for minibatches, whose peaks are lower.
        trace_decay: λ.
        mean_decay: β₁.
        peak_decay: β₂.
        epsilon: ε, which is added to the largest gradient.

    >>> model = nx.Linear(nx.AdaMax(step_size=0.1), features=2)
    >>> _ = model.learn([5, -0.01], 1)
    >>> model.weights.round(3)
    array([ 0.1, -0.1])

    Kingma and Ba (2015), "Adam: a method for stochastic optimization", section 7.1.
    """

    step_size: float = 0.005
    trace_decay: float = 0.0
    mean_decay: float = 0.9
    peak_decay: float = 0.999
    epsilon: float = 1e-8

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, z=0.0, u=0.0, m=0.0, m_share=0.0)

    def update(
        self, s: Weight, x: float, error: float, previous_discount: float, ratio: float
    ) -> Weight:
        z = ratio * (previous_discount * self.trace_decay * s.z + x)
        g, b1 = error * z, self.mean_decay
        u = maximum(self.peak_decay * s.u, abs(g))
        if not np.any(b1):  # which spares each step two of the five fields
            return s._replace(w=s.w + self.step_size * g / (u + self.epsilon), z=z, u=u)
        m, m_share = b1 * s.m + (1 - b1) * g, b1 * s.m_share + (1 - b1)
        return Weight(s.w + self.step_size * m / (m_share * (u + self.epsilon)), z, u, m, m_share)

    def step_sizes(self, s: Weight, t: int) -> float:
        return self.step_size / (s.u + self.epsilon)
