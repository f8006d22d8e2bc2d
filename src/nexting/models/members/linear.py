"""One rule on the features, or on the columns' levels alone. Each rule's file cites its method.

An example is given a weight by scaling its inputs and its error, which suits any rule.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.errors import DivergenceError
from nexting.models.encoding.encoder import Encoder, Growth
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.state import RuleState, restore

LONGEST_INPUT = 16.0  # a lone rule's steps are cut as if x·x and y² were at most this
DIVERGED = 1e8  # features and targets are of about unit size, so no sound weights add up to this
SETTLING = 32  # steps


class LinearMember(Member):
    """With `sees_levels` it starts from the target's centre, and not from its last value.

    A rule that `is_alone` was chosen by the user, and knows nothing of the noise.
    """

    sees_levels: bool
    is_alone: bool
    is_matrix: bool
    state: RuleState

    def __init__(self, name: str, rule: Rule, sees_levels: bool = False, is_alone: bool = False):
        self.name, self.sees_levels, self.is_alone = name, sees_levels, is_alone
        self.is_matrix, self.state = isinstance(rule, MatrixRule), RuleState(rule, 1)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A migration cannot know a user's rule's fields, so it may give their rows in order."""
        if isinstance(attributes["state"], tuple):
            rule, updates, rows = attributes["state"]
            state = attributes["state"] = RuleState(rule, rows.shape[1])
            state.updates, fields = updates, dict(zip(state.names, rows, strict=False))
            attributes["is_matrix"] = len(rows) > len(fields)
            restore(
                attributes["name"],
                state.fields(),
                fields | {"_matrix": rows[len(fields) :]} if attributes["is_matrix"] else fields,
            )
        super().__setstate__(attributes)

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        assert encoder
        width = encoder.history_at if self.sees_levels else encoder.features
        if self.state.width != width:
            if self.state.updates:
                raise ValueError(f"{self.name} has {self.state.width} weights for {width} features")
            self.state = RuleState(self.state.rule, width)

    def predict(self, example: Example, scores: Floats) -> None:
        start = example.center if self.sees_levels else start_of(example, self.head)
        scores[0] = start + dot(self.state.rows[0], example.x[: self.state.width])

    def learn(self, example: Example, scores: Floats) -> None:
        x, y = example.x[: self.state.width], example.target
        error, curvature = self.head.slope(scores[0], example)
        trust = example.precision
        if self.is_alone:
            trust = 1 / max(1.0, max(dot(x, x), y * y) / LONGEST_INPUT)
            if example.series > 1:  # the start of each is a jolt, which step sizes must not chase
                trust *= min((1 + example.tick) / SETTLING, 1.0) ** 2
            if self.is_matrix:  # Newton's step has no bound when a rule is sure and wrong
                curvature = max(curvature, min(abs(error), 1.0))
        root = math.sqrt(trust * example.weight_at(error))
        fold = math.sqrt(curvature) if self.is_matrix else 1.0  # these take no curvature
        combine(example.scratch, root * fold, x, 0.0, x)
        size = self.state.step(example.scratch, error * root / fold, curvature)
        self.is_due = not size < DIVERGED

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        w = self.state.rows[0]
        for i in range(self.state.width):
            example.scratch[i] += shares[0] * w[i] * example.x[i]
        return 0.0

    def grow(self, growth: Growth) -> None:
        width = self.state.width + growth.columns if self.sees_levels else growth.width
        self.state = self.state.widened(width, growth.moved[: self.state.width])

    def renew(self, features: slice) -> None:
        if not self.sees_levels:
            fresh = np.array(self.state.rule.initial())
            self.state.rows[: fresh.size, features] = fresh[:, None]

    def maintain(self) -> None:
        """Only a rule that the user chose can diverge. Its weights start again."""
        step, self.state = self.state.updates, RuleState(self.state.rule, self.state.width)
        raise DivergenceError(
            f"{self.name} diverged at step {step:,}. Lower its step sizes, or leave the rule out: "
            "the default model cannot diverge.",
            step,
        )


@inline
def start_of(example: Example, head: Head) -> float:
    """The score from which features count: no change in a number, or else the base rate's."""
    return 0.0 if head.has_dispersion else example.center
