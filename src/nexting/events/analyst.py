"""Events in; risks and alerts out."""

import math
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.events.alerting import BatchAlerts
from nexting.events.alerts import Alert, Alerts
from nexting.events.cells import KEYLESS, MALFORMED, SKIPPED
from nexting.events.other_rule import OtherRule
from nexting.events.profile import Profile
from nexting.events.records import Events
from nexting.events.scorecard import Scorecard
from nexting.events.sessions import follow
from nexting.events.signs import FIRST
from nexting.events.tactics import Tactics, in_sentences
from nexting.events.tracker import Tracker, Work
from nexting.events.wording import Names, Wording
from nexting.state import Saveable

# In labels: how often relevance is looked at, at first and at last, and how far it looks back.
FIRST_LOOK, LAST_LOOK, MEMORY = 16, 128, 300
EVENTS_FOR_A_SESSION = 4  # under `within`, where each event has a label


class Predictions(NamedTuple):
    """The events after which a prediction was made, those predictions, and the alerts."""

    events: Events
    risks: Floats
    alerts: list[Alert]


class Analyst(Saveable):
    """Predicts which sessions will escalate. No result depends on how the events are batched."""

    transient = "_known", "_wording"

    def __init__(self, profile: Profile, rule: Any = None, threshold: float = 0.5) -> None:
        self.profile, self.rule, self.threshold = profile, rule, threshold
        self.late = 0  # events that came too far out of order
        self.tracker = Tracker(profile.within, profile.lateness)
        self.tracker.due = self.interval = FIRST_LOOK
        self.other_rule = None if rule is None else OtherRule(rule)
        self.inherited: Any = None  # the models of a state of format 1, while they have a vote
        self.names, self.scorecard = Names(), Scorecard()
        self.alerts, self.tactics = Alerts(), Tactics()
        self.malformed = self.keyless = 0

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if "tracker" in attributes:
            super().__setstate__(attributes)
        else:
            Analyst.__init__(self, *(attributes[name] for name in ("profile", "rule", "threshold")))
            attributes["inherited"].join(self, attributes["past"])

    @property
    def wording(self) -> Wording:
        """Kept for as long as the names that it has put together hold."""
        known = self.profile, len(self.names.fields), self.tracker.maker.client_field
        if vars(self).get("_known") != known:
            self._known, self._wording = (
                known,
                Wording(self.profile, self.names, self.tracker.maker),
            )
        return self._wording

    def learn(self, events: Events) -> Predictions:
        flags, tracker = events.records["flags"], self.tracker
        self.malformed += int(np.count_nonzero(flags & MALFORMED))
        self.keyless += int(np.count_nonzero(flags & (MALFORMED | KEYLESS) == KEYLESS))
        events = events[np.flatnonzero(flags & SKIPPED == 0)] if np.any(flags & SKIPPED) else events
        self.names.add(events)
        changes, wording = self._follow(events), self.wording
        work = tracker.work()
        behind = tracker.clock - events.records["time"]
        self.late += int(np.count_nonzero(behind > self.profile.slack))
        if self.other_rule:
            self.other_rule.predict(work, self.profile.within > 0)
        if self.inherited and not self.inherited.vote(work, events):
            self.inherited = None
        asked = np.flatnonzero(work.asked >= 0)
        examples = work.examples.take(work.asked[asked])
        firsts = examples[examples["asks"] == FIRST]
        work.sessions["first_risk"][firsts["session"]] = firsts["risk"]
        raised = asked[self._raised(work, examples)]
        alerts = BatchAlerts(self.alerts, work, events, tracker.clock, wording).make(
            raised, changes
        )
        self.scorecard.record(work, list(self.names.kinds), self.profile.within > 0)
        tracker.keep(work)
        self.names.forget(wording.signs)
        return Predictions(events[asked], examples["risk"], alerts)

    def relevance(self) -> dict[str, float]:
        """The share of what the model now gets right that is owed to each sign."""
        shares = _shares(self.wording.gains())
        return self.inherited.relevance(shares) if self.inherited else shares

    def _follow(self, events: Events) -> dict[int, Alert]:
        """Returns the changes of tactics, by the event before which each was seen."""
        records = np.ascontiguousarray(events.records)
        ids, e, changes = self.tracker.make_room(records), 0, {}
        while (e := follow(self.tracker, records, ids, events.cells, events.text, e)) < len(ids):
            if change := self._look(self.wording):
                changes[e] = change
        return changes

    def _look(self, wording: Wording) -> Alert | None:
        tracker, notes = self.tracker, self.scorecard.sessions.relevance
        scale = EVENTS_FOR_A_SESSION if self.profile.within else 1
        gains = wording.gains()
        shares, change = _shares(gains), None
        if tracker.scored >= notes.due:
            notes.add(tracker.scored, shares)
        if self.interval == scale * LAST_LOOK:
            change = self.tactics.look(shares, sum(gains.values()) / (scale * MEMORY))
        wording.signs["gain"] *= math.exp(-self.interval / (scale * MEMORY))
        self.interval = min(max(FIRST_LOOK, tracker.scored // 4), scale * LAST_LOOK)
        tracker.due = tracker.scored + self.interval
        if not change:
            return None
        drivers = wording.drivers(list(change["rose"])).values()
        values = [f"Now: {found[0]['value']}." for found in drivers][:1]
        return {"reasons": in_sentences(dict(change)) + values, **change}

    def _raised(self, work: Work, examples: Any) -> Indices:
        """Among the new examples, those at which a session's risk first passed the threshold."""
        alerted_at = work.sessions["alerted_at"]
        high = np.flatnonzero((examples["risk"] > self.threshold) & examples["is_early"])
        high = high[np.isnan(alerted_at[examples["session"][high]])]
        rows, first = np.unique(examples["session"][high], return_index=True)
        alerted_at[rows] = examples["time"][high[first]]
        self.scorecard.raised += len(rows)
        return np.sort(high[first])


def _shares(gains: dict[str, float]) -> dict[str, float]:
    total = sum(gains.values())
    return {name: gain / total for name, gain in gains.items()}
