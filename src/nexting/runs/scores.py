"""How the predictions of `learn` have fared, beside the last value and the running mean."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.reports.recorder import Recorder
from nexting.state import Saveable, array

BASELINES = ("last value", "running mean")
RECENT_SHARE = 10  # the last tenth of the rows


class Scores(Saveable):
    """Each forecast waits for its row, and all are scored on the same rows."""

    waiting: Floats = array("horizon", "forecast_size", fill=np.nan)
    hits: Indices = array("hit_counts", dtype=np.int64)  # right sides of a half, or covered

    def __init__(self, binary: bool, horizon: int) -> None:
        self.binary = binary
        self.horizon = horizon
        self.recorder = Recorder(BASELINES, "log" if binary else "squared")
        self.last, self.total, self.targets = np.nan, 0.0, 0
        self.allocate()

    @property
    def forecast_size(self) -> int:
        return len(BASELINES) + (1 if self.binary else 3)

    @property
    def hit_counts(self) -> int:
        return 1 + len(BASELINES) if self.binary else 1

    def add(
        self, y: Floats, forecasts: Floats, relevance: Callable[[], Mapping[str, float]] | None
    ) -> None:
        """`forecasts` has a row for each target: a probability, or a prediction and its bounds."""
        made = np.column_stack([*self._baselines(y), forecasts])
        if self.horizon:
            made = np.concatenate([self.waiting, made])
            made, self.waiting = made[: len(y)], made[len(y) :].copy()
        last, mean, predictions, *bounds = made.T
        self.recorder.record(y, predictions, [last, mean], relevance)
        if self.binary:
            hits = np.abs(np.array([predictions, last, mean]) - y) < 0.5
        else:
            hits = np.array([(bounds[0] <= y) & (y <= bounds[1])])
        self.hits += np.count_nonzero(hits & ~np.isnan(last), axis=1)

    def _baselines(self, y: Floats) -> tuple[Floats, Floats]:
        """What each would say at each row. With a horizon, that row's own target is known."""
        known = ~np.isnan(y)
        values = np.concatenate([[self.last], y[known]])
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            totals = np.cumsum(np.concatenate([[self.total], values[1:]]))
            counts = np.arange(self.targets, self.targets + len(values), dtype=np.float64)
            # Half an example of each class keeps a rate off 0 and 1.
            means = (totals + 0.5) / (counts + 1) if self.binary else totals / counts
        self.last, self.total, self.targets = float(values[-1]), float(totals[-1]), int(counts[-1])
        seen = np.cumsum(known) - (0 if self.horizon else known)
        return values[seen], means[seen]

    def describe(self) -> dict[str, Any]:
        recorder, scored = self.recorder, self.recorder.scored
        power, name = (1, "log_loss") if self.binary else (0.5, "rmse")
        _, stretches = recorder.losses.means(RECENT_SHARE)
        recent = stretches[:, -1] if recorder.rows else np.full(len(stretches), np.nan)
        rates = self.hits / scored if scored else self.hits * np.nan
        errors = {
            predictor: {name: float(overall**power), f"recent_{name}": float(lately**power)}
            | ({"accuracy": float(rates[index])} if self.binary else {})
            for index, (predictor, overall, lately) in enumerate(
                zip(recorder.predictors, recorder.losses.overall(), recent, strict=True)
            )
        }
        coverage = {} if self.binary else {"coverage": float(rates[0])}
        return {"targets": self.targets, "scored": scored, "errors": errors, **coverage}
