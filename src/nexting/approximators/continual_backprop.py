"""Continual backprop: replace the units that contribute least to the layer above.

Dohare et al. (2024). As in their code, the utility is corrected for having started at zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.approximators.renewal import Renewal


class Unit(NamedTuple):
    utility: float
    u: float  # the running mean, before that correction


@dataclass(frozen=True)
class ContinualBackprop(Renewal):
    """What `MLP(renewal=ρ)` does. It keeps a network able to learn, under any rule.

    Args:
        replacement_rate: ρ, the share of a layer's mature units to replace after each update.
        maturity: m. A unit is mature once it has had more updates than this.
        utility_decay: η.

    >>> network = nx.MLP(1, (10,), renewal=nx.ContinualBackprop(0.001, maturity=20))
    >>> model = nx.Linear(nx.Adam(), network)
    >>> predictions = model.learn_many([[1.0]] * 150, [1.0] * 150)
    >>> int((model.unit_state[0]["age"] < 150).sum())
    1

    Dohare, Hernandez-Garcia, Lan, Rahman, Mahmood and Sutton (2024), "Loss of plasticity in deep
    continual learning".
    """

    utility_decay: float = 0.99

    def initial(self) -> Unit:
        return Unit(utility=0.0, u=0.0)

    def update(self, s: Unit, activation: float, outgoing: float, age: float) -> Unit:
        eta = self.utility_decay
        u = eta * s.u + (1 - eta) * abs(activation) * outgoing
        return Unit(u / (1 - eta**age), u)
