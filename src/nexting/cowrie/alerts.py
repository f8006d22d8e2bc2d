"""Alerts, with their reasons in words. They quote no user name, password, command or message."""

import math
from heapq import nlargest
from itertools import pairwise
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.cowrie.events import NAMES, Events, texts, timestamp
from nexting.cowrie.kinds import IDS, WORDS, Outcome
from nexting.cowrie.sessions import LATER, Work
from nexting.cowrie.signs import explained, in_words
from nexting.cowrie.trajectory import PLACE

MOST_REASONS = 3
LEAST_REASON = 0.1  # in log odds


class Alerts:
    """The events at which a session's risk first passed the threshold. Worded only on demand."""

    def __init__(
        self, work: Work, events: Events, risks: Floats, threshold: float, outcome: Outcome
    ) -> None:
        self.work, self.events, self.risks, self.outcome = work, events, risks, outcome
        high = np.flatnonzero(risks > threshold)
        high = high[~work.sessions["alerted"][work.rows[high]]]
        rows, first = np.unique(work.rows[high], return_index=True)
        work.sessions["alerted"][rows] = True
        self.raised = np.sort(high[first])

    def __len__(self) -> int:
        return len(self.raised)

    def worded(self, last: int = 0) -> list[dict[str, Any]]:
        """All of them, or the `last` few."""
        chosen = self.raised[-last:]
        names = zip(*(texts(self.events["text"][name][chosen]) for name in NAMES), strict=True)
        shown = (dict(zip(NAMES, row, strict=True)) for row in names)
        return list(map(self._alert, chosen.tolist(), shown))

    def _alert(self, e: int, shown: dict[str, str]) -> dict[str, Any]:
        session, event = self.work.sessions[self.work.rows[e]], self.events[e]
        risk, since = float(self.risks[e]), []
        if self.work.asked[e] == LATER:
            before = self.work.steps[e, PLACE]
            kinds, risks = (session[name][:before].tolist() for name in ("kinds", "risks"))
            since = [*zip(kinds, risks, strict=True), (event["kind"], risk)]
        return {
            "timestamp": timestamp(event["time"]),
            **shown,
            "event": IDS[event["kind"]],
            "outcome": self.outcome.name,
            "prediction": round(risk, 4),
            "reasons": _reasons(session, shown, since),
        }


def _reasons(session: Any, shown: dict[str, str], since: list[tuple[int, float]]) -> list[str]:
    """What raised the odds most: the signs at the start, and the events since."""
    parts, found = explained(session), []
    for signs in nlargest(MOST_REASONS, parts, key=parts.__getitem__):
        if (rise := parts[signs]) >= LEAST_REASON:
            words = ", and ".join(in_words(sign, session, shown) for sign in signs)
            found.append((rise, f"{words} (odds x{math.exp(min(rise, 10)):.1f})"))
    for (_, before), (kind, after) in pairwise([(0, float(session["first_risk"])), *since]):
        if after > before:
            rise = math.log(after / (1 - after) * (1 - before) / before)
            found.append((rise, f"{WORDS[IDS[kind]]} (risk from {before:.0%} to {after:.0%})"))
    strongest = [words for rise, words in nlargest(MOST_REASONS, found) if rise >= LEAST_REASON]
    return strongest or [f"no one sign stands out; the base rate is {session['base_rate']:.0%}"]
