"""Generate and test: replace the units whose outgoing weights stay smallest.

After Mahmood and Sutton (2013). A new unit's weight is zero, so it is given the median utility,
which lasts until that weight has had time to grow.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.approximators.renewal import Renewal


class Unit(NamedTuple):
    utility: float


@dataclass(frozen=True)
class GenerateAndTest(Renewal):
    """What `ThresholdUnits(renewal=ρ)` does: a search for features that needs no gradient.

    Args:
        replacement_rate: ρ, the share of the mature units to replace after each update.
        maturity: A unit is mature once it has had more updates than this.
        utility_decay: How slowly a utility follows the size of the unit's outgoing weights.

    >>> units = nx.ThresholdUnits(4, units=100, renewal=nx.GenerateAndTest(0.02))
    >>> model = nx.Linear(nx.NLMS(), units)
    >>> _ = model.learn([0, 1, 1, 0], 1.0)
    >>> int((model.unit_state[0]["age"] == 0).sum())
    2

    Mahmood and Sutton (2013), "Representation search through generate and test".
    """

    replacement_rate: float = 0.005
    maturity: int = 0
    utility_decay: float = 0.99

    starts_at_median: ClassVar[bool] = True

    def initial(self) -> Unit:
        return Unit(utility=0.0)

    def update(self, s: Unit, outgoing: float) -> Unit:
        return Unit(s.utility + (1 - self.utility_decay) * (outgoing - s.utility))
