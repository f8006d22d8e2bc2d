"""Kalman filters on the active set, each for its own rate of drift, and each with a vote.

Kalman (1960); several filters side by side are Magill's (1965) adaptive estimator. Under a curved
link each is the extended filter, and a score is moderated by its own variance (MacKay 1992).
Without that, a filter that has long seen one label is both unsure and extreme, and blows up.
"""

import math
from collections.abc import Mapping

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.matrix import downdate
from nexting.compiler.simd import combine, dot, local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import virtual
from nexting.features.scaling import clip
from nexting.models.encoding.encoder import Encoder, Growth
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.example import Example, copy
from nexting.models.heads.head import Head
from nexting.models.members.active_set import EMPTY, ActiveSet
from nexting.models.members.linear import start_of
from nexting.models.members.member import Member
from nexting.rules.kalman import Kalman, Vectors
from nexting.rules.state import RuleState
from nexting.state import array

BIAS_DRIFT = 10  # times the others': the commonest change is one of level
EXCHANGE_EVERY = 8
LOSS_RATE = 0.004
LEFT_BEHIND = 1.5
LARGEST_LOGIT = 12.0
DRIFT = Vectors._fields.index("q")


class KalmanFilters(Member):
    """`drifts` has a variance for each filter's name. `variance` is that of a new weight."""

    variance: float
    selector: int  # the filter whose errors and weights choose the active set
    active_set: ActiveSet
    filters: list[RuleState]  # the slowest first
    drifts: Floats = array("casts")
    losses: Floats = array("casts", fill=1.0)

    title = "Kalman filters"

    def __init__(self, drifts: Mapping[str, float], variance: float, size: int) -> None:
        self.names = sorted(drifts, key=drifts.__getitem__)
        self.drifts = np.array([drifts[name] for name in self.names])
        self.casts, self.selector, self.variance = len(drifts), len(drifts) // 2, variance
        self.active_set = ActiveSet(size)
        self.filters = [RuleState(Kalman(0.0, variance=variance), size) for _ in drifts]
        self.allocate()

    def _restore(self) -> None:
        widths = [state.width for state in self.filters]
        if widths != [self.active_set.members.size] * self.casts or self.selector >= self.casts:
            raise ValueError("the Kalman filters do not fit their active set")

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        if encoder and not self.active_set.agreement.size:
            self.active_set.resize("features", encoder.features)
            self.active_set.offer(range(encoder.movements_at))

    def predict(self, example: Example, scores: Floats) -> None:
        x, moderation = local(self.active_set.members.size, scores), self.head.moderation
        self.active_set.gather(example.x, x)
        for k in range(self.casts):
            rows, damping = self.filters[k].rows, 1.0
            scores[k] = start_of(example, self.head) + dot(rows[0], x)
            if moderation:
                P, variance = rows[self.filters[k].matrix_at :], 0.0
                for i in range(x.size):
                    variance += x[i] * dot(P[i], x)
                damping = 1 / math.sqrt(1 + moderation * max(variance, 0.0))
                scores[k] = clip(damping * scores[k], LARGEST_LOGIT)
            example.notes[self.place, k] = damping

    def learn(self, example: Example, scores: Floats) -> None:
        size, pace = self.active_set.members.size, self.head.pace
        x, scaled = local(size, scores), local(size, scores)
        self.active_set.gather(example.x, x)
        for k in range(self.casts):
            state = self.filters[k]
            error, curvature = self.head.slope(scores[k], example)
            root = math.sqrt(example.precision * example.weight_at(error))
            fold = math.sqrt(curvature)
            combine(scaled, root * fold * example.notes[self.place, k], x, 0.0, x)
            # Weights are taken to drift for each label's worth of news, and not for each row.
            state.rows[DRIFT, :size] = self.drifts[k] * pace
            state.rows[DRIFT, 0] *= BIAS_DRIFT
            state.step(scaled, error * root / fold, curvature)
            rate = max(2 / (state.updates + 8), LOSS_RATE * pace)
            self.losses[k] += rate * (clip(error, 2 * example.limit) ** 2 - self.losses[k])
            if k == self.selector:
                self.active_set.note_error(example.x, clip(error, example.limit), pace)
        selector = self.filters[self.selector]
        if selector.updates % EXCHANGE_EVERY == 0:
            place = self.active_set.exchange(selector.rows[0], selector.rows[selector.matrix_at :])
            if place != EMPTY:
                self.vacate(place)
            self.catch_up()

    @virtual
    def vacate(self, place: int) -> None:
        """Condition on a weight's being zero, so that its correlates take over its work."""
        g = local(self.active_set.members.size, self.losses)
        for k in range(self.casts):
            w, P = self.filters[k].rows[0], self.filters[k].rows[self.filters[k].matrix_at :]
            copy(g, P[place][: g.size])
            combine(w, 1.0, w, -w[place] / g[place], g)
            downdate(P, g, g, g[place], 1.0)
            for i in range(g.size):
                P[i, place] = P[place, i] = 0.0
            w[place], P[place, place] = 0.0, self.variance

    @inline
    def catch_up(self) -> None:
        """A filter left far behind by a change takes over the next faster one's beliefs."""
        for k in range(self.casts - 1):
            if self.losses[k] > LEFT_BEHIND * self.losses[k + 1]:
                self.losses[k] = self.losses[k + 1]
                for row in range(len(self.filters[k].rows)):
                    copy(self.filters[k].rows[row], self.filters[k + 1].rows[row])

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        for k in range(self.casts):
            w = self.filters[k].rows[0]
            for i, feature in enumerate(self.active_set.members):
                if feature != EMPTY:
                    example.scratch[feature] += shares[k] * w[i] * example.x[feature]
        return 0.0

    def grow(self, growth: Growth) -> None:
        members = self.active_set.members
        members[:] = np.where(members == EMPTY, EMPTY, growth.moved[members])
        self.active_set.offer(growth.plainest)

    def renew(self, features: slice) -> None:
        for place in self.active_set.places_of(features).tolist():
            _vacate(self, place)

    def worth_of(self, features: slice) -> float:
        """The χ² of these features' weights together, of those that are active."""
        places, fields = self.active_set.places_of(features), self.filters[self.selector].fields()
        w, P = fields["w"][places], fields["_matrix"][np.ix_(places, places)]
        return float(w @ np.linalg.solve(P, w))

    def vote_names(self) -> list[str]:
        return self.names


@kernel
def _vacate(filters: KalmanFilters, place: int) -> None:
    filters.vacate(place)
