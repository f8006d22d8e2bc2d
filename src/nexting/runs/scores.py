"""How the predictions of `learn` have fared, beside baselines that know each row's series."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.reports.recent import FIELDS, PREDICTION, Misses, RecentRows
from nexting.reports.recorder import Loss, Recorder, log_losses
from nexting.reports.timeline import ratio
from nexting.runs.baselines import Baselines
from nexting.runs.class_scores import Confusions, Ranking
from nexting.runs.predicted import Predicted, widened
from nexting.state import Saveable, array

BASELINES = "last value", "running mean"
CLASS_BASELINES = "last value", "commonest class"
PREDICTORS = 1 + len(BASELINES)
RECENT_SHARE = 10  # the last tenth of the rows
WARM_UP = 24  # rows of a series, in which a miss is no surprise
TICK_BITS = 44  # of a key, under its series


class Scores(Saveable):
    """Each forecast waits for its row, and all are scored on the same rows."""

    waiting: Floats = array("forecasts", "width")  # the baselines', then the model's
    keys: Indices = array("forecasts", dtype=np.int64)  # the series and step that each is for
    hits: Indices = array(PREDICTORS, dtype=np.int64)  # right sides of a half, or covered
    series_losses: Floats = array("series", PREDICTORS)
    series_scored: Indices = array("series", dtype=np.int64)

    def __init__(self, loss: Loss, horizon: int) -> None:
        self.horizon, self.targets, self.warm_up = horizon, 0, WARM_UP
        self.recorder = Recorder(CLASS_BASELINES if loss == "wrong" else BASELINES, loss)
        self.baselines, self.recent, self.misses = Baselines(), RecentRows(), Misses()
        self.ranking = Ranking() if loss == "log" else None
        self.confusions = Confusions() if loss == "wrong" else None
        self.width = len(BASELINES) + (3 if loss == "squared" else 1)
        self.allocate(forecasts=0, series=1)

    def add(
        self,
        y: Floats,
        rows: Indices,
        predicted: Predicted,
        relevance: Callable[[], Mapping[str, float]] | None,
    ) -> None:
        """For classes, `y` holds their numbers."""
        series, values = predicted.series, widened(predicted.values, 1)
        classes, prior = values.shape[1] if self.confusions else 0, 1.0 if self.ranking else 0.0
        baselines = self.baselines.predict(y, series, prior, classes, self.horizon > 0)
        made = np.hstack([baselines, values])
        if self.horizon:
            made = self._due(made, series, predicted.ticks)
        last, usual, values = made[:, 0], made[:, 1], made[:, len(BASELINES) :]
        said = values
        if self.confusions:
            said = np.column_stack([values.argmax(axis=1), values.max(axis=1)])
            said[~(said[:, 1] > 0)] = np.nan
        recorder = self.recorder
        times = predicted.times if recorder.times.rows == recorder.rows else None
        losses = recorder.record(y, said[:, 0], [last, usual], relevance, times)
        scored = ~np.isnan(losses[0])
        self.targets += int(np.count_nonzero(~np.isnan(y)))
        sizes = losses[0]
        if self.confusions:
            chances = values[np.arange(len(y)), np.where(scored, y, 0).astype(np.int64)]
            sizes = np.where(losses[0] > 0, said[:, 1] - chances, 0)
            self.confusions.add(y[scored], said[scored, 0], log_losses(1.0, chances[scored]))
            recorder.calibrate(1 - losses[0, scored], said[scored, 1])
        elif self.ranking:
            self.ranking.add(y[scored], said[scored, 0])
            self.hits += np.sum(scored & (np.abs(np.array([said[:, 0], last, usual]) - y) < 0.5), 1)
        else:
            self.hits[0] += np.count_nonzero(scored & (said[:, 1] <= y) & (y <= said[:, 2]))
        if series.any():
            self.make_room_for(series=int(series.max()) + 1)
            np.add.at(self.series_losses, series[scored], losses.T[scored])
            np.add.at(self.series_scored, series[scored], 1)
        shown = np.full((len(y), len(FIELDS)), np.nan)
        shown[:, : PREDICTION + said.shape[1]] = np.column_stack(
            [rows, predicted.times, series, y, said]
        )
        shown[np.isnan(last), PREDICTION:] = np.nan
        self.misses.add(shown, np.where(self.recent.add(shown) < self.warm_up, 0, sizes))

    def _due(self, made: Floats, series: Indices, ticks: Indices) -> Floats:
        """The forecasts that were made for these rows, or NaN. The others go on waiting."""
        now, width = series << TICK_BITS | ticks, max(made.shape[1], self.waiting.shape[1])
        keys = np.concatenate([self.keys, now + self.horizon])
        order = np.argsort(keys, kind="stable")
        keys, made = (
            keys[order],
            np.vstack([widened(self.waiting, width), widened(made, width)])[order],
        )
        places = np.searchsorted(keys, now, side="right") - 1
        latest = np.full(int(keys[-1] >> TICK_BITS) + 1, -1)
        np.maximum.at(latest, series, now)
        waits = keys > latest[keys >> TICK_BITS]
        self.keys, self.waiting, self.width = keys[waits], made[waits], width
        return np.where((keys[places] == now)[:, None], made[places], np.nan)

    def waiting_for(self, series: int) -> tuple[Indices, Floats]:
        """The steps that have been forecast and have not come, and the model's forecasts."""
        own = self.keys >> TICK_BITS == series
        return self.keys[own] & (1 << TICK_BITS) - 1, self.waiting[own, len(BASELINES) :]

    def describe(self, labels: Sequence[Any] = ()) -> dict[str, Any]:
        recorder, scored = self.recorder, self.recorder.scored
        _, stretches = recorder.losses.means(RECENT_SHARE)
        recent = stretches[:, -1] if recorder.rows else np.full(PREDICTORS, np.nan)
        overall, recent = recorder.measured(np.array([recorder.losses.overall(), recent]))
        rates, more = ratio(self.hits, np.array(scored)), dict[str, Any]()
        if self.confusions:
            measures = {"accuracy": overall, "recent_accuracy": recent}
            measures["log_loss"] = ratio(self.confusions.log_loss, np.array([scored, 0, 0]))
            more = self.confusions.describe(labels)
        elif self.ranking:
            measures = {"log_loss": overall, "recent_log_loss": recent, "accuracy": rates}
            more = self.ranking.describe()
        else:
            measures, more = {"rmse": overall, "recent_rmse": recent}, {"coverage": float(rates[0])}
        errors = {
            predictor: {name: float(values[index]) for name, values in measures.items()}
            for index, predictor in enumerate(recorder.predictors)
        }
        return {"targets": self.targets, "scored": scored, "errors": errors, **more}

    def ranked_series(self) -> list[tuple[int, int, float, Floats]]:
        """Best first: each one's number, scored rows, ratio to the better baseline, and errors."""
        numbers = np.flatnonzero(self.series_scored)
        means = self.series_losses[numbers] / self.series_scored[numbers, None]
        errors = self.recorder.measured(means) if self.recorder.loss == "squared" else means
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(errors[:, 0] > 0, errors[:, 0] / errors[:, 1:].min(axis=1), 0.0)
        measured = self.recorder.measured(means)
        return [
            (int(numbers[k]), int(self.series_scored[numbers[k]]), float(ratios[k]), measured[k])
            for k in np.argsort(ratios, kind="stable")
        ]
