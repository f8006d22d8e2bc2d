"""Events in, risks out: a `Classifier` at a session's start, and a value function after that."""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.cowrie import trajectory
from nexting.cowrie.alerts import Alerts
from nexting.cowrie.episodes import UNLEARNED, Episodes
from nexting.cowrie.events import Events
from nexting.cowrie.kinds import OUTCOMES
from nexting.cowrie.scorecard import Scorecard
from nexting.cowrie.sessions import FIRST, LATER, Work
from nexting.cowrie.signs import CROSSES, table_of
from nexting.cowrie.tracker import Tracker
from nexting.learners.value import ValueFunction
from nexting.models.classifier import Classifier
from nexting.models.encoding.crosses import uncrossed
from nexting.models.waiting import Labels
from nexting.rules import DiagonalKalman, NStepTD
from nexting.rules.compiled import compile_rule
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.signals import SUPERVISED
from nexting.state import Saveable

WEIGHTS = 1 << 17
MATRIX_WEIGHTS = 1 << 7
# Monte Carlo would count a long session's one outcome again at each of its steps.
LATER_RULE = NStepTD(3, DiagonalKalman(drift=5e-6, variance=0.4))


class Predictions(NamedTuple):
    """The events after which a prediction was made, those predictions, and the alerts."""

    events: Events
    risks: Floats
    alerts: Alerts


class Analyst(Saveable):
    """Predicts which sessions will escalate. No result depends on how the events are batched.

    A supervised `rule` replaces the first model, and a rule for values replaces the second.
    """

    def __init__(self, outcome: str = "command", rule: Any = None, threshold: float = 0.5) -> None:
        self.rule = rule
        self.threshold = threshold
        self.tracker = Tracker(OUTCOMES[outcome])
        self.scorecard = Scorecard()
        if rule is None or _is_supervised(rule):
            self.first = Classifier(history=False, rule=rule)
            width, value = WEIGHTS, ValueFunction(LATER_RULE, WEIGHTS, loss="logistic")
        else:
            self.first = Classifier(history=False)
            width = MATRIX_WEIGHTS if isinstance(rule, MatrixRule) else WEIGHTS
            value = ValueFunction(rule, width)
        self.later = Episodes(value, width, trajectory.ACTIVE)

    def learn(self, events: Events) -> Predictions:
        events = self.tracker.known(events)
        work, risks = self.tracker.follow(events), np.zeros(len(events))
        firsts, laters = (np.flatnonzero(work.asked == kind) for kind in (FIRST, LATER))
        work.sessions["banner_text"][work.rows[firsts]] = events["text"]["version"][firsts]
        risks[firsts] = self._predict_first(work, firsts)
        risks[laters] = self._predict_later(work, laters)
        alerts = Alerts(work, events, risks, self.threshold, self.tracker.outcome)
        self.scorecard.record(work.sessions.take(work.decided[:, 0]), alerts)
        self.tracker.keep(work)
        asked = np.flatnonzero(work.asked)
        return Predictions(events.take(asked), risks[asked], alerts)

    def relevance(self) -> dict[str, float]:
        """The share of the first predictions' error that each sign now removes."""
        return uncrossed(self.first.relevance(), CROSSES)

    def _predict_first(self, work: Work, asking: Indices) -> Floats:
        """The model pauses wherever a note of its relevance falls due."""
        sessions, rows = work.sessions, work.rows[asking]
        table, keys = table_of(sessions["signs"][rows]), sessions["number"][rows]
        after, labelled, y = _labels(work, asking)
        notes = self.scorecard.sessions.relevance
        scored = self.scorecard.sessions.rows + np.cumsum(~np.isnan(y))
        start = done = 0
        while start < len(rows) or done < len(y):
            due = int(np.searchsorted(scored, notes.due))
            span, come = (
                slice(start, after[due] if due < len(y) else len(rows)),
                slice(done, due + 1),
            )
            part = table._replace(values=table.values[span])
            labels = Labels(after[come] - start, labelled[come], y[come])
            risks, parts = self.first.observe_many(part, keys[span], labels, explain=True)
            sessions["first_risk"][rows[span]], sessions["contributions"][rows[span]] = risks, parts
            if due < len(y):
                notes.add(notes.due, self.relevance())
            start, done = span.stop, come.stop
        return np.asarray(sessions["first_risk"][rows])

    def _predict_later(self, work: Work, asking: Indices) -> Floats:
        sessions, rows, steps = work.sessions, work.rows[asking], work.steps[asking]
        indices, values = trajectory.features(steps, sessions["first_risk"][rows], self.later.width)
        learned = steps[:, trajectory.PLACE] < trajectory.STEPS_LEARNED
        keys = np.where(learned, sessions["number"][rows], UNLEARNED)
        risks = self.later.observe_many(indices, values, keys, _labels(work, asking))
        risks = risks.clip(
            trajectory.LEAST_RISK, 1 - trajectory.LEAST_RISK
        )  # TD's values are unbounded
        cells = rows[learned], steps[learned, trajectory.PLACE]
        sessions["kinds"][cells], sessions["risks"][cells] = steps[learned, 0], risks[learned]
        return risks


def _labels(work: Work, asking: Indices) -> Labels:
    """The outcomes, placed among the events that ask one model for a prediction."""
    rows, before = work.decided.T
    sessions = work.sessions
    return Labels(
        np.searchsorted(asking, before), sessions["number"][rows], sessions["label"][rows]
    )


def _is_supervised(rule: object) -> bool:
    return isinstance(rule, Rule) and compile_rule(rule, 1).reads <= SUPERVISED and not rule.traces
