"""How good the predictions and the alerts have been, counted as each outcome arrives."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.events.signs import FIRST
from nexting.events.tracker import Work
from nexting.events.wording import MOST_KINDS
from nexting.reports.recorder import Recorder, log_losses
from nexting.state import Saveable, array

BASELINE = "base rate"
MEASURES = "predicted", "observed", "log_loss", "first_prediction_log_loss"
RULES = "alerted_at", "baseline_at"
SHORTEST_LEAD, LEAD_BINS, BINS_IN_A_DOUBLING = 1e-3, 512, 16  # seconds


class Scorecard(Saveable):
    """`sessions` scores each one's first prediction, or under `within` every prediction."""

    later_sums: Floats = array(1 + len(MEASURES), 1 + MOST_KINDS)  # counts first; by kind of event
    alerted: Floats = array(len(RULES), 2)  # sessions that did not escalate, and those that did
    leads: Floats = array(len(RULES), LEAD_BINS)

    def __init__(self) -> None:
        self.sessions = Recorder([BASELINE], "log")
        self.newcomers = Recorder([BASELINE], "log")  # the same, from first-seen addresses
        self.allocate()
        self.raised = 0  # sessions whose risk passed the threshold
        self.compared = 0  # sessions that escalated, since the baseline has been scored

    def record(self, work: Work, kinds: list[int], scores_all: bool) -> None:
        examples = work.examples.take(work.labelled["row"])
        examples = examples[~np.isnan(examples["label"])]
        y, risks, rates = examples["label"], examples["risk"], examples["base_rate"]
        is_first = examples["asks"] == FIRST
        is_new = work.sessions["visit"][examples["session"]] == 1
        scored = is_first | scores_all
        for recorder, of in (self.sessions, scored), (self.newcomers, scored & is_new):
            recorder.record(y[of], risks[of], [rates[of]], times=examples["time"][of])

        y, risks, later = y[~is_first], risks[~is_first], examples[~is_first]
        first = work.sessions["first_risk"][later["session"]]
        measures = np.ones(len(y)), risks, y, log_losses(y, risks), log_losses(y, first)
        places = dict(zip(kinds, range(MOST_KINDS), strict=False))
        distinct, which = np.unique(later["kind"], return_inverse=True)
        columns = np.array([places.get(kind, MOST_KINDS) for kind in distinct.tolist()], np.int64)
        for sums, values in zip(self.later_sums, measures, strict=True):
            np.add.at(sums, columns[which], values)  # in order, so batches change no rounding
        self._record_alerts(work.sessions.take(work.decided["row"]))

    def _record_alerts(self, decided: Any) -> None:
        decided = decided[decided["predicted"] & ~np.isnan(decided["label"])]
        y = decided["label"].astype(np.int64)
        self.compared += int(y.sum())
        for rule, counts, leads in zip(RULES, self.alerted, self.leads, strict=True):
            is_alerted = ~np.isnan(decided[rule])
            counts += np.bincount(y[is_alerted], minlength=2)
            lead = (decided["decided_at"] - decided[rule])[is_alerted & (y == 1)]
            bins = BINS_IN_A_DOUBLING * np.log2(np.maximum(lead / SHORTEST_LEAD, 1))
            np.add.at(leads, np.minimum(bins.round(), LEAD_BINS - 1).astype(np.int64), 1)

    def rule(self, k: int, escalated: int) -> dict[str, Any]:
        """For one of `RULES`. The lead is the median time from a true alert to the outcome."""
        (false, true), leads = map(int, self.alerted[k]), np.cumsum(self.leads[k])
        median = int(np.searchsorted(leads, leads[-1] / 2))
        lead = SHORTEST_LEAD * 2 ** (median / BINS_IN_A_DOUBLING) if median else 0.0
        return {
            "escalated": true,
            "false": false,
            "precision": true / (true + false) if true + false else None,
            "recall": true / escalated if escalated else None,
            "lead_seconds": lead if leads[-1] else None,
        }

    def later_predictions(self, kinds: list[str]) -> dict[str, dict[str, float]]:
        """For each kind of event, how many there were, and the mean of each of `MEASURES`."""
        totals: dict[str, Any] = {}
        for k, sums in enumerate(self.later_sums.T):
            name = kinds[k] if k < len(kinds) else ""
            totals[name] = totals.get(name, 0) + sums
        return {
            name: {
                "events": int(sums[0]),
                **dict(zip(MEASURES, (sums[1:] / sums[0]).tolist(), strict=True)),
            }
            for name, sums in totals.items()
            if sums[0]
        }
