"""Which features the Kalman filters see. They cost O(n²), so features compete for a place.

A feature outside enters when it correlates with the error by more than chance, and by more than
the least useful one inside is worth, as in stepwise regression (Efroymson 1960). So a row costs
time linear in the columns.
"""

import math
from collections.abc import Sequence

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct
from nexting.state import array

EMPTY = -1
RATE = 0.003  # of the running correlations
FAINT = 1e-9  # a feature weaker than this is only rounding error


class ActiveSet(Struct):
    members: Indices = array("active", dtype=np.int64, fill=EMPTY)  # the bias keeps the first place
    agreement: Floats = array("features")  # Σ error x,
    power: Floats = array("features")  # and the variance of that sum

    def __init__(self, size: int) -> None:
        self.allocate(active=size, features=0)

    def _restore(self) -> None:
        if not np.all((self.members >= EMPTY) & (self.members < self.agreement.size)):
            raise ValueError("the active set names a feature that there is not")

    def offer(self, features: Sequence[int]) -> None:
        """Admit these features in order, while there are empty places."""
        empty = np.flatnonzero(self.members == EMPTY)[: len(features)]
        self.members[empty] = features[: empty.size]

    def places_of(self, features: slice) -> Indices:
        return np.flatnonzero((self.members >= features.start) & (self.members < features.stop))

    @inline
    def gather(self, x: Floats, out: Floats) -> None:
        for i in range(self.members.size):
            out[i] = x[self.members[i]] if self.members[i] != EMPTY else 0.0

    @inline
    def note_error(self, x: Floats, error: float, pace: float) -> None:
        agreement, power, kept = self.agreement, self.power, 1 - RATE * pace
        for i in range(x.size):
            product = error * x[i]
            agreement[i] = kept * agreement[i] + product
            power[i] = kept * kept * power[i] + product * product

    @inline
    def exchange(self, w: Floats, P: Floats) -> int:
        """Give the weakest place to the strongest feature outside, if that is the stronger.

        Returns the place, or EMPTY. A weight w of variance P is worth its χ².
        """
        members, agreement, power = self.members, self.agreement, self.power
        chance = 2 * math.log(agreement.size)  # about the largest χ² among so many useless features
        weakest, least = members.size, np.inf
        for i in range(members.size):
            worth = -chance / 2
            if members[i] != EMPTY:
                agreement[members[i]] = 0.0
                worth = w[i] * w[i] / P[i, i]
            if i > 0 and worth < least:
                weakest, least = i, worth
        strongest, most = EMPTY, least + chance
        for i in range(agreement.size):
            if agreement[i] ** 2 > most * (power[i] + FAINT):  # by a margin, so twins go in order
                strongest, most = i, (1 + 1e-6) * agreement[i] ** 2 / (power[i] + FAINT)
        if strongest == EMPTY:
            return EMPTY
        members[weakest] = strongest
        return weakest
