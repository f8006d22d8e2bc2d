"""How good the predictions have been, counted as each session's outcome arrives."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.cowrie.alerts import Alerts
from nexting.cowrie.kinds import IDS
from nexting.cowrie.trajectory import STEPS_LEARNED
from nexting.reports.recorder import Recorder, log_losses
from nexting.state import Saveable, array

BASELINE = "base rate"
ALERTS_KEPT = 10
MEASURES = "predicted", "observed", "log_loss", "first_prediction_log_loss"


class Scorecard(Saveable):
    later_sums: Floats = array(1 + len(MEASURES), len(IDS))  # counts first; by kind of event

    def __init__(self) -> None:
        self.sessions = Recorder([BASELINE], "log")  # by their first predictions
        self.newcomers = Recorder([BASELINE], "log")  # the same, from first-seen addresses
        self.allocate()
        self.alerts = self.true_alerts = self.false_alerts = 0
        self.latest_alerts: list[dict[str, Any]] = []

    def record(self, decided: Any, alerts: Alerts) -> None:
        self.alerts += len(alerts)
        self.latest_alerts = [*self.latest_alerts, *alerts.worded(ALERTS_KEPT)][-ALERTS_KEPT:]
        y, risks, base_rates = decided["label"], decided["first_risk"], decided["base_rate"]
        self.true_alerts += int(np.count_nonzero(decided["alerted"] & (y == 1)))
        self.false_alerts += int(np.count_nonzero(decided["alerted"] & (y == 0)))
        known = ~np.isnan(y)
        for recorder, of in (
            (self.sessions, known),
            (self.newcomers, known & (decided["visit"] == 1)),
        ):
            recorder.record(y[of], risks[of], [base_rates[of]], times=decided["began"][of])

        cells = np.nonzero(np.arange(STEPS_LEARNED) < (decided["steps"] * known)[:, None])
        y, first, later = y[cells[0]], risks[cells[0]], decided["risks"][cells].astype(np.float64)
        measures = np.ones(len(y)), later, y, log_losses(y, later), log_losses(y, first)
        kinds = decided["kinds"][cells].astype(np.int64)
        for sums, values in zip(self.later_sums, measures, strict=True):
            np.add.at(sums, kinds, values)  # in order, so that batches do not change the rounding

    def later_predictions(self) -> dict[str, dict[str, float]]:
        """For each kind of event, how many there were, and the mean of each of `MEASURES`."""
        return {
            name: {
                "events": int(count),
                **{m: s / count for m, s in zip(MEASURES, sums, strict=True)},
            }
            for name, (count, *sums) in zip(IDS, self.later_sums.T.tolist(), strict=True)
            if count
        }
