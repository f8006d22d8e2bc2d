"""A Kalman filter (Kalman 1960) for each series, or for each range of steps ahead.

Each corrects the baseline. A series' filter starts from none, with a narrow prior, so that a short
series goes by what was pooled and a long one by itself, as in a hierarchical model.
"""

import math

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot, local
from nexting.compiler.sparse import Floats, Indices
from nexting.models.example import Example, copy
from nexting.models.members.member import Member
from nexting.rules.kalman import Kalman
from nexting.rules.state import RuleState
from nexting.state import array

STEP_RANGES = 7  # 1, 2 to 3, 4 to 7, and so on


class GroupedKalman(Member):
    """Its inputs are the baseline, and the `chosen` features."""

    is_by_series: bool
    state: RuleState  # that of a group which has learned nothing
    chosen: Indices = array("chosen", dtype=np.int64)
    updates: Indices = array("groups", dtype=np.int64)
    rows: Floats = array("groups", "rule rows", "padded width")

    def __init__(self, name: str, rule: Kalman, is_by_series: bool) -> None:
        self.name, self.is_by_series, self.state = name, is_by_series, RuleState(rule, 1)
        height, width = self.state.rows.shape
        sizes = {"rule rows": height, "padded width": width, "chosen": 0}
        self.allocate(groups=1 if is_by_series else STEP_RANGES, **sizes)

    def _restore(self) -> None:
        if self.rows.shape[1:] != self.state.rows.shape or self.state.width != 1 + self.chosen.size:
            raise ValueError(f"the weights of {self.name} do not fit its features")

    def choose(self, features: Indices) -> None:
        """These start with the features that it has."""
        old, (height, width) = self.rows, (self.state.rows.shape[0], self.state.width)
        self.chosen, self.state = features, RuleState(self.state.rule, 1 + features.size)
        self.rows = np.zeros((len(old), *self.state.rows.shape))
        self.rows[self.updates > 0] = self.state.rows
        self.rows[:, :height, :width] = old[:, :, :width]

    @inline
    def gather(self, example: Example, x: Floats) -> int:
        """Write the inputs, and return the group."""
        x[0] = example.baseline[0]
        for i in range(self.chosen.size):
            x[1 + i] = example.x[np.uint64(self.chosen[i])]
        if self.is_by_series:
            return example.series
        return min(math.frexp(example.steps)[1], STEP_RANGES) - 1

    def predict(self, example: Example, scores: Floats) -> None:
        x = local(self.state.width, scores)
        group = self.gather(example, x)
        while not self.is_by_series and group and not self.updates[group]:
            group -= 1
        scores[0] += dot(self.rows[group, 0], x)

    def learn(self, example: Example, scores: Floats) -> None:
        state, x = self.state, local(self.state.width, scores)
        group = self.gather(example, x)
        rows = self.rows[group]
        for row in range(0 if self.updates[group] else len(rows)):
            copy(rows[row], state.rows[row])
        self.updates[group] += 1
        error = example.target - example.baseline[0] - dot(rows[0], x)
        root = math.sqrt(example.precision * example.weight_at(error))
        combine(x, root, x, 0.0, x)
        state.signals.error = root * error
        state.apply(rows, x.size, x, x, 0)
