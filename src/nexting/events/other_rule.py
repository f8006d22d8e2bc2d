"""A rule of the user's choice, which weighs the same evidence in the default's place."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.events.episodes import UNLEARNED, Episodes
from nexting.events.evidence import FEATURES, MOST_SIGNS
from nexting.events.signs import FIRST
from nexting.events.tracker import Work
from nexting.learners.value import ValueFunction
from nexting.models.waiting import Labels
from nexting.rules.compiled import compile_rule
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.signals import SUPERVISED
from nexting.state import Saveable

MATRIX_WEIGHTS = 1 << 7
TERMS = 48  # of an example, the strongest
SCALES = np.array([0.2, 0.02])  # which bring a term's features to about 1
LEAST_RISK = 1e-4


class OtherRule(Saveable):
    """A supervised rule makes the first predictions, and a rule for values the later ones.

    Under `within`, either makes them all, and each is an episode by itself.
    """

    def __init__(self, rule: Any) -> None:
        self.is_supervised = _is_supervised(rule)
        width = MATRIX_WEIGHTS if isinstance(rule, MatrixRule) else FEATURES * MOST_SIGNS
        is_logistic = self.is_supervised and not isinstance(rule, MatrixRule)
        value = ValueFunction(rule, width, loss="logistic" if is_logistic else "squared")
        self.episodes = Episodes(value, width, FEATURES * TERMS)

    def predict(self, work: Work, is_within: bool) -> None:
        """Replace the risks of the batch's examples."""
        examples, numbers = work.examples, work.sessions["number"]
        is_taken = is_within | ((examples["asks"] == FIRST) == self.is_supervised)
        keys = examples["number"] if is_within else numbers[examples["session"]]
        asking = np.flatnonzero((work.asked >= 0) & np.append(is_taken, False)[work.asked])
        at, notes = work.asked[asking], work.labelled
        notes = notes[is_within | (examples["asks"][notes["row"]] == FIRST)]
        after = np.searchsorted(asking, notes["event"])
        labels = Labels(after, keys[notes["row"]], examples["label"][notes["row"]])
        indices, values = self._features(examples[at], work.terms)
        learned = np.where(examples["teaches"][at], keys[at], UNLEARNED)
        risks = self.episodes.observe_many(indices, values, learned, labels)
        examples["risk"][at] = risks.clip(LEAST_RISK, 1 - LEAST_RISK)  # TD's values are unbounded

    def _features(self, examples: Any, terms: Any) -> tuple[Indices, Floats]:
        sizes = examples["stop"] - examples["start"]
        owners = np.repeat(np.arange(len(examples)), sizes)
        ranks = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        own = terms[examples["start"][owners] + ranks]
        own = own[np.lexsort((-np.abs(own["part"]), ranks > 0, owners))]  # the context stays first
        x = np.where((ranks > 0)[:, None], own["x"] * SCALES, own["x"] * [1, SCALES[0]]).clip(-2, 2)
        kept, shape = ranks < TERMS, (len(examples), TERMS, FEATURES)
        indices, values = np.zeros(shape, np.int64), np.zeros(shape)
        cells = owners[kept], ranks[kept]
        indices[cells] = FEATURES * own["sign"][kept, None] + np.arange(FEATURES)
        values[cells] = x[kept]
        flat = len(examples), FEATURES * TERMS
        return indices.reshape(flat) % self.episodes.width, values.reshape(flat)


def _is_supervised(rule: object) -> bool:
    return isinstance(rule, Rule) and compile_rule(rule, 1).reads <= SUPERVISED and not rule.traces
