"""AutoTIDBD: Autostep's normalisation, applied to TIDBD(λ). Kearney et al. (2019), Algorithm 6.

Public implementations of the listing disagree, and this is what most of them share. As in all of
them, η and M use the trace from before this step, so M does not protect an episode's first update.
The division by M reaches only the weights that this transition has an input for.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.arithmetic import exp, maximum, total, where
from nexting.rules.contract import Rule, skips_inactive


class Weight(NamedTuple):
    w: float
    alpha: float  # exp(β): adding to β is multiplying this
    h: float
    z: float
    eta: float  # a slowly falling maximum of |δ d h|


@dataclass(frozen=True)
class AutoTIDBD(Rule):
    """TIDBD with nothing to tune.

    Args:
        step_size: The initial α.
        meta_step_size: θ.
        trace_decay: λ.
        timescale: τ.

    >>> value = nx.ValueFunction(nx.AutoTIDBD(), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Kearney, Veeriah, Travnik, Pilarski and Sutton (2019), "Learning feature relevance through step
    size adaptation in temporal-difference learning".
    """

    step_size: float = 0.01
    meta_step_size: float = 0.01
    trace_decay: float = 0.0
    timescale: float = 1e4

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, alpha=self.step_size, h=0.0, z=0.0, eta=0.0)

    @skips_inactive
    def update(
        self,
        s: Weight,
        x: float,
        next_x: float,
        error: float,
        previous_discount: float,
        discount: float,
    ) -> Weight:
        d = discount * next_x - x
        g, rate = error * d * s.h, (1 / self.timescale) * s.alpha * d * s.z
        eta = maximum(abs(g), s.eta - rate * (abs(error * x * s.h) - s.eta))
        alpha = s.alpha * exp(-self.meta_step_size * where(eta > 0, g / eta, 0))
        M = maximum(-total(alpha * d * s.z), 1)
        alpha = where((x != 0) | (d != 0), alpha * (1 / M), alpha)
        z = previous_discount * self.trace_decay * s.z + x
        change = alpha * error * z
        return Weight(s.w + change, alpha, s.h * maximum(1 + alpha * d * z, 0) + change, z, eta)
