"""Which features the Kalman filters see. They cost O(seats²), so features compete for a seat.

A feature outside gains a seat when it correlates with the error by more than chance, and by more
than the least useful seated feature is worth. So a row costs time linear in the columns.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.matrix import downdate
from nexting.compiler.simd import combine
from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.encoder import Growth

SEATS = 32
EMPTY = -1
RATE = 0.003  # of the running correlations
FAINT = 1e-9  # a feature weaker than this is only rounding error
JUDGE = 1  # the filter whose errors and weights decide: the one with the middle rate of drift
VECTORS = 3  # rows of a Kalman filter's state before its covariance
AGREEMENT, POWER = 0, 1  # the rows of `Seats.evidence`: Σ error x, and the variance of that sum


class Seats(NamedTuple):
    holders: Indices  # the feature in each seat. The bias keeps the first.
    evidence: Floats
    values: Floats  # scratch: the holders' values in one example

    def offer(self, features: Sequence[int]) -> None:
        """Seat these features in order, while there are empty seats."""
        empty = np.flatnonzero(self.holders == EMPTY)[: len(features)]
        self.holders[empty] = features[: empty.size]

    def held_by(self, features: slice) -> Indices:
        return np.flatnonzero((self.holders >= features.start) & (self.holders < features.stop))

    def worth(self, filters: Floats, features: slice) -> float:
        """The χ² of these features' weights together, of those that are seated."""
        held = self.held_by(features)
        w, P = filters[JUDGE, 0, held], filters[JUDGE, VECTORS:][np.ix_(held, held)]
        return float(w @ np.linalg.solve(P, w))

    def widened(self, growth: Growth) -> "Seats":
        holders = np.where(self.holders == EMPTY, EMPTY, growth.moved[self.holders])
        return Seats(holders, growth.spread(self.evidence), self.values)


@inline
def gather(seats: Seats, x: Floats, factor: float) -> None:
    for i in range(seats.holders.size):
        seats.values[i] = factor * x[seats.holders[i]] if seats.holders[i] != EMPTY else 0.0


@inline
def note_error(seats: Seats, x: Floats, error: float) -> None:
    agreement, power = seats.evidence[AGREEMENT], seats.evidence[POWER]
    for i in range(x.size):
        product = error * x[i]
        agreement[i] = (1 - RATE) * agreement[i] + product
        power[i] = (1 - RATE) ** 2 * power[i] + product * product


@inline
def hold_contest(seats: Seats, filters: Floats, variance: float) -> None:
    """Give the weakest seat to the strongest feature outside, if that is the stronger."""
    holders, (agreement, power) = seats.holders, (seats.evidence[0], seats.evidence[1])
    w, P = filters[JUDGE, 0], filters[JUDGE, VECTORS:]
    chance = 2 * math.log(agreement.size)  # about the largest χ² among so many useless features
    weakest, least = holders.size, np.inf
    for i in range(holders.size):
        worth = -chance / 2
        if holders[i] != EMPTY:
            agreement[holders[i]] = 0.0
            worth = w[i] * w[i] / P[i, i]
        if i > 0 and worth < least:
            weakest, least = i, worth
    strongest, most = EMPTY, least + chance
    for i in range(agreement.size):
        if agreement[i] ** 2 > most * (power[i] + FAINT):  # by a margin, so twins go in order
            strongest, most = i, (1 + 1e-6) * agreement[i] ** 2 / (power[i] + FAINT)
    if strongest != EMPTY:
        holders[weakest] = strongest
        vacate(filters, weakest, variance)


@kernel
def vacate(filters: Floats, seat: int, variance: float) -> None:
    """Condition on the seat's weight being zero, so that its correlates take over its work."""
    for k in range(len(filters)):
        w, g, P = filters[k, 0], filters[k, 1], filters[k, VECTORS:]
        for i in range(g.size):
            g[i] = P[seat, i]
        combine(w, 1.0, w, -w[seat] / g[seat], g)
        downdate(P, g, g, g[seat], 1.0)
        for i in range(g.size):
            P[i, seat] = P[seat, i] = 0.0
        w[seat], P[seat, seat] = 0.0, variance
