"""Predictions past the last row that was learned, which leave the model as it is."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.models.encoding.calendar import DAY
from nexting.runs.predicted import Predicted, as_times, series_numbers, time_columns, times_in
from nexting.tables.cells import frame_of, rows_of

if TYPE_CHECKING:
    from nexting.runs.learning import Learning

FEWEST_SCORED = 100
# The last value's loss over the usual value's is 2 for independent rows, where both are squared.
LINKED = 1.5


def is_a_sequence(run: "Learning") -> bool:
    """Whether each row follows from those before it, as it does in a time series."""
    model, scores = run.model, run.scores
    if model.horizon or not model.history:
        return bool(model.horizon)
    if model.predictor.encoder.clock.step or model.describe()["periods"]:
        return True
    _, last, usual = scores.recorder.losses.overall()
    if scores.recorder.loss == "squared":
        return bool(last < (LINKED if scores.recorder.scored >= FEWEST_SCORED else 1) * usual)
    is_binary = scores.recorder.loss == "log"
    last, usual = scores.recorder.scored - scores.hits[1:] if is_binary else (last, usual)
    return bool(last < LINKED / 2 * usual)


class Continuation:
    """Copies of a model that take rows and their targets into its history, and learn nothing.

    Rows from before the end of what it learned have a copy of their own, whose clock is set back.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.onward = model, deepcopy(model)
        self.back: Any = None
        self.set_back: set[int] = set()  # the series
        self.earlier_rows = 0

    def predict(self, frame: pl.DataFrame, labels: Any, blend: Floats) -> Predicted:
        clock = self.model.predictor.encoder.clock
        series, times = series_numbers(frame, self.model), times_in(frame, self.model)
        is_earlier = (times <= clock.times[series]) & (clock.step > 0)
        if not is_earlier.any():
            return Predicted.of(self.onward.run_table(frame, labels, blend, learns=False))
        self._set_back(series[is_earlier], times[is_earlier])
        places = np.flatnonzero(is_earlier), np.flatnonzero(~is_earlier)
        parts = [
            Predicted.of(model.run_table(rows_of(frame, rows), labels[rows], blend, learns=False))
            for model, rows in zip((self.back, self.onward), places, strict=True)
            if len(rows)
        ]
        order = np.argsort(np.concatenate(places))
        return Predicted._make(values[order] for values in Predicted.joined(parts))

    def _set_back(self, series: Any, times: Floats) -> None:
        """So that each row meets its own place in the seasons."""
        self.back = self.back or deepcopy(self.model)
        self.earlier_rows += len(series)
        clock = self.back.predictor.encoder.clock
        for number, first in zip(*np.unique(series, return_index=True), strict=True):
            if number not in self.set_back:
                self.set_back.add(number)
                end, clock.times[number] = clock.times[number], times[first]
                steps = 1 + (clock.steps_to(number, end) if times[first] < end else 0)
                clock.ticks[number], clock.times[number] = (
                    max(clock.ticks[number] - steps, 0),
                    np.nan,
                )


def next_steps(run: "Learning", series: list[int], steps: int) -> dict[int, Floats]:
    """For each series, a row for each coming step: how far on it is, its time, and the forecast.

    With a horizon these have been made already. Otherwise they know nothing but their times.
    """
    clock, model = run.model.predictor.encoder.clock, None
    found = {}
    for number in series:
        if run.horizon:
            ticks, values = run.scores.waiting_for(number)
            ahead = ticks - clock.ticks[number] + 1
        else:
            ahead = np.arange(1, steps + 1)
        times = np.array([clock.after(clock.times[number], k) for k in ahead.tolist()])
        times = times if clock.step else times * np.nan
        if not run.horizon:
            model = model or deepcopy(run.model)
            rows = _blank_rows(model, times, (run.series_names or {}).get(number, ()))
            values = model.run_table(rows, np.full(steps, np.nan), run.blend).out
        found[number] = np.column_stack([ahead, times, values])
    return found


def _blank_rows(model: Any, times: Floats, name: tuple[Any, ...]) -> pl.DataFrame:
    moments, time = as_times(times, model), time_columns(model)
    if len(time) == 2:
        columns = [as_times(times - times % DAY, model), moments.dt.time()]
    else:
        columns = [moments] * len(time)
    columns += [pl.Series([cell] * len(times), dtype=pl.String) for cell in name]
    named = zip(columns, [*time, *model.series.names], strict=True)
    return frame_of([cells.alias(own) for cells, own in named], len(times))
