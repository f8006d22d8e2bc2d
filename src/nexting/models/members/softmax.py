"""Softmax regression (Bridle 1990) on every column, by a diagonal Kalman filter for each class.

It serves tables that are wider than the replay buffer, of which the other members see only a part.
"""

import math

from nexting.compiler.simd import combine, dot, local
from nexting.compiler.sparse import Floats
from nexting.models.encoding.encoder import Encoder
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.example import Example, copy
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.models.members.words import NEGLIGIBLE, VARIANCE, W, newton_terms
from nexting.rules.diagonal_kalman import DiagonalKalman
from nexting.rules.state import RuleState
from nexting.state import array


class Softmax(Member):
    variance: float
    state: RuleState  # where one class's weights are laid, for the rule
    weights: Floats = array("outputs", "features")
    variances: Floats = array("outputs", "features")  # 0 is that of a new weight

    title = "softmax regression"
    transient = (*Member.transient, "state")

    def __init__(self, rule: DiagonalKalman) -> None:
        self.rule, self.variance = rule, rule.variance

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        self.state = RuleState(self.rule, self.weights.shape[1])

    def predict(self, example: Example, scores: Floats) -> None:
        for k in range(scores.size):
            scores[k] += dot(self.weights[k], example.x)

    def learn(self, example: Example, scores: Floats) -> None:
        state, x, root = self.state, example.scratch, math.sqrt(example.weight)
        errors, curvatures = local(scores.size, scores), local(scores.size, scores)
        newton_terms(self.head, example, scores, errors, curvatures)
        combine(x, root, example.x, 0.0, example.x)
        w, variances = state.rows[W, : x.size], state.rows[VARIANCE, : x.size]
        for k in range(scores.size):
            if abs(errors[k]) >= NEGLIGIBLE:
                for i in range(x.size):
                    w[i], variances[i] = self.weights[k, i], self.variances[k, i] or self.variance
                state.step(x, root * errors[k], curvatures[k])
                copy(self.weights[k], w)
                copy(self.variances[k], variances)

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        for i in range(example.x.size):
            example.scratch[i] += shares[0] * self.weights[output, i] * example.x[i]
        return float(shares[0])
