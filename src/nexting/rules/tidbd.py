"""TIDBD(λ): IDBD for temporal-difference learning.

Kearney, Veeriah, Travnik, Pilarski and Sutton (2019), "Learning feature relevance through step
size adaptation in temporal-difference learning", in its semi-gradient form.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.arithmetic import exp, log, maximum
from nexting.rules.contract import Rule


class Weight(NamedTuple):
    w: float
    beta: float
    h: float
    z: float


@dataclass(frozen=True)
class TIDBD(Rule):
    """TD(λ) that learns a step size for each weight.

    Args:
        step_size: The initial α.
        meta_step_size: θ.
        trace_decay: λ.

    >>> value = nx.ValueFunction(nx.TIDBD(), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Kearney, Veeriah, Travnik, Pilarski and Sutton (2019), "Learning feature relevance through step
    size adaptation in temporal-difference learning".
    """

    step_size: float = 0.01
    meta_step_size: float = 0.005
    trace_decay: float = 0.0

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Weight:
        return Weight(w=0.0, beta=log(self.step_size), h=0.0, z=0.0)

    def update(self, s: Weight, x: float, error: float, previous_discount: float) -> Weight:
        beta = s.beta + self.meta_step_size * x * s.h * error
        alpha = exp(beta)
        z = previous_discount * self.trace_decay * s.z + x
        change = alpha * (error * z)
        return Weight(s.w + change, beta, s.h * maximum(1 - alpha * x * z, 0) + change, z)
