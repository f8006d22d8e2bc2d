"""A weight for each word, added to the baseline, and learned by the diagonal Kalman filter.

Words are hashed into a table (Weinberger et al. 2009, "Feature hashing"), so no text is kept. With
many classes each has weights of its own, and each category counts as a word.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.models.encoding.encoder import MOST_TOKENS
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.rules.diagonal_kalman import DiagonalKalman, Weight
from nexting.rules.state import RuleState
from nexting.state import array

SMALLEST_TABLE, LARGEST_TABLE = 1 << 10, 1 << 21
NEGLIGIBLE = 1e-3  # an error that a class does not learn from
W, VARIANCE = map(Weight._fields.index, ("w", "alpha"))


class Words(Member):
    filled: int  # entries that have learned
    variance: float
    state: RuleState  # where one example's weights are laid side by side, for the rule
    table: Any = array("entries", len(Weight._fields), dtype=np.float32)  # a variance of 0 is new

    title, trial = "words", 8192
    transient = (*Member.transient, "state")

    def __init__(self, rule: DiagonalKalman) -> None:
        self.rule = rule
        self.allocate(entries=SMALLEST_TABLE)
        self._restore()

    def _restore(self) -> None:
        if len(self.table).bit_count() != 1:
            raise ValueError(f"a table of words cannot have {len(self.table)} entries")
        self.state, self.variance = RuleState(self.rule, MOST_TOKENS), self.rule.variance

    @inline
    def entry(self, example: Example, token: int, output: int) -> np.uint64:
        return np.uint64((example.tokens[token] + output) & len(self.table) - 1)

    def predict(self, example: Example, scores: Floats) -> None:
        for i in range(example.token_count):
            for k in range(scores.size):
                scores[k] += self.table[self.entry(example, i, k), W]

    def learn(self, example: Example, scores: Floats) -> None:
        state, table, count = self.state, self.table, example.token_count
        errors, curvatures = local(scores.size, scores), local(scores.size, scores)
        x = local(MOST_TOKENS, scores)
        newton_terms(self.head, example, scores, errors, curvatures)
        for k in range(scores.size):
            if scores.size > 1 and abs(errors[k]) < NEGLIGIBLE:
                continue
            root = math.sqrt(example.precision * example.weight_at(errors[k]))
            for i in range(count):
                own, x[i] = table[self.entry(example, i, k)], root
                state.rows[W, i], state.rows[VARIANCE, i] = own[W], own[VARIANCE] or self.variance
                self.filled += own[VARIANCE] == 0
            state.signals.error = root * errors[k]
            state.signals.curvature = curvatures[k]
            state.apply(state.rows, count, x, x, 0)
            for i in range(count):
                own = table[self.entry(example, i, k)]
                own[W], own[VARIANCE] = state.rows[W, i], state.rows[VARIANCE, i]
        self.is_due |= self.is_crowded()

    @inline
    def is_crowded(self) -> bool:
        return len(self.table) < min(16 * self.filled, LARGEST_TABLE)

    def maintain(self) -> None:
        """Each word finds its weight in either half of a table twice the size."""
        while self.is_crowded():
            self.table = np.tile(self.table, (2, 1))

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        for i in range(example.token_count):
            weight = self.table[self.entry(example, i, output), W]
            example.parts[example.token_columns[i]] += shares[0] * weight
        return float(shares[0])


@inline
def newton_terms(
    head: Head, example: Example, scores: Floats, errors: Floats, curvatures: Floats
) -> None:
    """Each output's error and curvature. That is raised where a score is sure and wrong."""
    target = local(1, scores)
    target[0] = example.target
    head.link(scores, errors)
    head.differentiate(target, errors, curvatures)
    for k in range(scores.size):
        curvatures[k] = max(curvatures[k], min(abs(errors[k]), 1.0) / 4)
