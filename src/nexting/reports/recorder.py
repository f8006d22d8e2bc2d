"""What a report shows of a run, gathered as the run goes, in bounded memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nexting.compiler.sparse import Floats
from nexting.reports.timeline import LARGEST, Snapshots, Timeline, ratio
from nexting.state import Saveable, array

MODEL = "nexting"
RECENT_ROWS = 240
# Finer towards both ends, where most predictions of a rare or a near-certain event lie.
CALIBRATION_EDGES = np.array([0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1])
LEAST_PROBABILITY = 1e-3  # or a baseline that says 0 or 1 would have an infinite loss

Loss = Literal["squared", "log", "wrong"]


class Recorder(Saveable):
    """Predictions against the truth, losses against named baselines, and relevance, over time.

    `loss` is "squared" for numbers and "log" for probabilities, which also get a calibration table.
    It is "wrong" for the numbers of classes.
    """

    recent: Floats = array(2, "recent_rows")  # truths and predictions
    bins: Floats = array(3, len(CALIBRATION_EDGES) - 1)  # counts, predictions and truths

    def __init__(self, baselines: Sequence[str], loss: Loss) -> None:
        self.predictors = [MODEL, *baselines]
        self.loss = loss
        self.values = Timeline(2)
        self.losses = Timeline(len(self.predictors))
        self.times = Timeline(1)
        self.relevance = Snapshots()
        self.allocate(recent_rows=0)

    def _restore(self) -> None:
        for timeline, series in (
            (self.values, 2),
            (self.losses, len(self.predictors)),
            (self.times, 1),
        ):
            timeline.check_shapes({"series": series})

    @property
    def rows(self) -> int:
        return self.values.rows

    @property
    def scored(self) -> int:
        """How many rows had a truth and a prediction from every predictor."""
        return int(self.losses.counts[0].sum())

    def slices(self, rows: int) -> Iterator[slice]:
        """Split a block of rows where relevance falls due. Record each part before the next."""
        start = 0
        while start < rows:
            stop = min(rows, start + max(1, self.relevance.due - self.rows))
            yield slice(start, stop)
            start = stop

    def record(
        self,
        truth: ArrayLike,
        predictions: ArrayLike,
        baselines: Sequence[ArrayLike],
        relevance: Callable[[], Mapping[str, float]] | None = None,
        times: ArrayLike | None = None,
    ) -> Floats:
        """Add rows. NaN is unknown; `times` are Unix seconds; `relevance` is called when due.

        Returns each predictor's losses, with NaN for the rows that are not scored.
        """
        table = np.array([truth, predictions, *baselines], dtype=np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self._losses(table[0], table[1:])
            # All are scored on the same rows, so that their means can be compared.
            scored = (losses < LARGEST).all(axis=0)
            losses = np.where(scored, losses, np.nan)
            self.losses.extend(losses)
            self.values.extend(table[:2])
        self.recent = np.hstack([self.recent, table[:2, -RECENT_ROWS:]])[:, -RECENT_ROWS:]
        if times is not None:
            self.times.extend(np.array([times], dtype=np.float64))
        if self.loss == "log":
            self.calibrate(table[0, scored], table[1, scored])
        if relevance is not None and self.rows >= self.relevance.due:
            self.relevance.add(self.rows, relevance())
        return losses

    def measured(self, losses: Floats) -> Floats:
        """Mean losses as they are shown: an RMS error, a log loss or an accuracy."""
        return (
            np.sqrt(losses)
            if self.loss == "squared"
            else 1 - losses
            if self.loss == "wrong"
            else losses
        )

    def _losses(self, truth: Floats, predictions: Floats) -> Floats:
        if self.loss == "wrong":
            return np.asarray(np.sign(np.abs(predictions - truth)))
        return (
            (predictions - truth) ** 2 if self.loss == "squared" else log_losses(truth, predictions)
        )

    def calibrate(self, truth: Floats, predictions: Floats) -> None:
        bins = np.searchsorted(CALIBRATION_EDGES[1:-1], predictions, side="right")
        for totals, values in zip(self.bins, (np.ones(bins.size), predictions, truth), strict=True):
            np.add.at(totals, bins, values)

    def mean_losses(self) -> dict[str, float | None]:
        """The mean loss of the model and of each baseline; None before any row is scored."""
        means = zip(self.predictors, self.losses.overall().tolist(), strict=True)
        return {name: mean if np.isfinite(mean) else None for name, mean in means}

    def calibration(self) -> list[dict[str, float]]:
        """For each range of probability that was predicted, how often the event then happened."""
        counts = self.bins[0]
        predicted, observed = (ratio(sums, counts) for sums in self.bins[1:])
        return [
            {
                "from": float(CALIBRATION_EDGES[i]),
                "to": float(CALIBRATION_EDGES[i + 1]),
                "count": int(counts[i]),
                "predicted": float(predicted[i]),
                "observed": float(observed[i]),
            }
            for i in np.flatnonzero(counts)
        ]


def log_losses(truth: Floats | float, predictions: Floats) -> Floats:
    chance_of_truth = 1 - np.abs(truth - predictions)
    return np.asarray(-np.log(chance_of_truth.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))
