"""The run of `nexting learn`: predict each row's target, then learn from it."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise, takewhile
from threading import Event
from typing import Any, ClassVar

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.classifier import Classifier
from nexting.models.encoding.crosses import with_crosses
from nexting.models.heads.intervals import NO_INTERVAL, blend_for
from nexting.models.multiclassifier import MultiClassifier
from nexting.models.regressor import Regressor
from nexting.reports.recorder import Loss
from nexting.runs import findings
from nexting.runs.later_rows import LaterRows
from nexting.runs.leaks import LeakDetector, LookupDetector
from nexting.runs.predicted import (
    Predicted,
    as_times,
    series_numbers,
    time_columns,
    widened,
    with_series_columns,
)
from nexting.runs.run import PREDICTIONS, Files, Outputs, Reader
from nexting.runs.scores import Scores
from nexting.runs.series import series_in
from nexting.runs.tables import ALL_ROWS, TableRun, are_alike, preview
from nexting.runs.target import BinaryLabels, Problem, class_numbers
from nexting.sources.streams import is_file
from nexting.tables.batches import TableBatch
from nexting.tables.cells import as_text, frame_of, without
from nexting.tables.columns import ColumnType, Quotes
from nexting.tables.names import quoted
from nexting.tables.options import ReadOptions

LEVEL = 0.9
WATCHED_ROWS = 1000  # of a pipe, for series that its first rows did not show
MODELS: dict[str, tuple[Any, Loss]] = {
    Problem.REGRESSION: (Regressor, "squared"),
    Problem.CLASSIFICATION: (Classifier, "log"),
    Problem.MULTICLASS: (MultiClassifier, "wrong"),
}


class Learning(TableRun):
    learns: ClassVar[bool] = True
    transient: ClassVar[tuple[str, ...]] = (
        *("series_names", "missed_series", "later_rows", "is_piped", "watched", "gathered"),
    )
    sorted_by = ""  # a column by which the first files were sorted, though they had no time
    shuffles = False  # for that reason

    def __init__(
        self, options: ReadOptions, kind: str, horizon: int, history: bool, rule: Any
    ) -> None:
        self.target = options.target
        super().__init__(options, {self.target: ColumnType(kind, final=True)})
        self.horizon, self.history, self.rule = horizon, history, rule
        self.crosses: list[list[str]] = []
        self.level = LEVEL
        self.task: str | None = None
        self.labels: BinaryLabels | None = None
        self.scores = Scores("squared", horizon=0)
        self.leaks, self.lookups = LeakDetector(), LookupDetector()
        self.seeks_series = (
            False  # none has been found, and the user has not said that there is none
        )
        self.is_timed = False  # forecasts come with the times that they are for
        self._restore()

    def _restore(self) -> None:
        # A state holds none of the user's text, so a report takes the series' names from the files.
        self.series_names: dict[int, tuple[Any, ...]] | None = None
        self.missed_series: tuple[str, ...] = ()  # which showed only after the model was made
        self.later_rows: LaterRows | None = None
        self.is_piped = False
        self.watched: list[pl.DataFrame] = []
        self.gathered: list[TableBatch] = []

    @property
    def series(self) -> tuple[str, ...]:
        return tuple(self.model.series.names) if self.model else self.options.series

    @property
    def time(self) -> str | None:
        return next(iter(time_columns(self.model) if self.model else ()), self.options.time or None)

    @property
    def restarts(self) -> float:
        return max(len(self.model.series) - 1, 0) if self.model else 0

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(name for name in self.options.text if name != self.target)

    def take_on(self, task: str, labels: BinaryLabels, shown: ReadOptions | None = None) -> None:
        """`shown` has the series and the time, if they are not those of the run's options."""
        (kind, loss), options = MODELS[task], shown or self.options
        if self.rule and task == Problem.MULTICLASS:
            raise InputError(
                f"--rule predicts one number, but {quoted(self.target)} has several classes. "
                "Leave it out, or name one class with --positive."
            )
        roles = {
            "categories": self.categories,
            "series": options.series,
            "time": options.time or None,
        }
        self.model = kind(self.history, self.horizon, self.rule, **roles)
        self.task, self.labels = str(task), labels if kind is Classifier else None
        self.scores = Scores(loss, self.horizon)

    def reader(self, files: Files, stop: Event) -> Reader:
        if self.horizon and files.predictions and all(map(is_file, files.inputs)):
            self.later_rows = LaterRows(super().reader(replace(files, follow=False), stop))
        if files.report:
            self.series_names = {}
            self._recall_names(replace(files, inputs=list(takewhile(is_file, files.inputs))))
        return super().reader(files, stop)

    def _recall_names(self, files: Files) -> None:
        if not (self.rows and self.series):
            return
        options = replace(self.options, series=self.series)
        with suppress(InputError), closing(preview(files, options, ALL_ROWS, True)) as previewed:
            for frame, _ in takewhile(lambda _: self._lacks_names(), previewed):
                self._note_names(with_series_columns(frame, self.model))

    def _lacks_names(self) -> bool:
        return self.series_names is not None and len(self.series_names) < len(self.model.series)

    def _note_names(self, frame: pl.DataFrame) -> None:
        assert self.series_names is not None
        numbers, firsts = np.unique(series_numbers(frame, self.model), return_index=True)
        cells = zip(*(as_text(frame[name].gather(firsts)) for name in self.series), strict=True)
        for number, name in zip(numbers.tolist(), cells, strict=True):
            if number:
                self.series_names.setdefault(number, name)

    def learn(self, batch: TableBatch) -> Outputs:
        if not (self.shuffles and batch.frames) or batch.late:
            return super().learn(batch)
        self.gathered.append(batch)
        self.schema = batch.schema
        return {}

    @property
    def gathered_cells(self) -> int:
        return sum(f.height * f.width for batch in self.gathered for f in batch.frames)

    def learn_gathered(self) -> Outputs:
        """In a random order, but with their lines in that of the file."""
        batches, self.gathered = self.gathered, []
        frames = [frame for batch in batches for frame in batch.frames]
        rows = np.concatenate([batch.rows for batch in batches])
        if all(are_alike(*pair) for pair in pairwise(frames)):
            order = np.random.default_rng(0).permutation(len(rows))
            frames, rows = [pl.concat(frames, how="diagonal_relaxed")[order]], rows[order]
        lines: Any = super().learn(TableBatch(self.schema, frames, rows))[PREDICTIONS]
        return {PREDICTIONS: lambda: lines().sort("row")}

    def _learn(self, frame: pl.DataFrame, rows: Indices, batch: TableBatch) -> pl.DataFrame:
        unknown = pl.Series(self.target, dtype=pl.Float64).extend_constant(None, len(frame))
        cells = frame.get_column(self.target, default=unknown)
        if self.model is None or (self.is_piped and not self.scores.recorder.rows):
            self._begin_on(frame, cells)
        elif self.seeks_series:
            self._watch(frame)
        y, classes = self._targets(cells, rows)
        inputs = self._inputs(without(frame, {self.target}.intersection(frame.columns)), y)
        parts = self.scores.recorder.slices(len(y)) if self.tracks_relevance else [slice(None)]
        predicted = Predicted.joined([self._part(inputs, y, classes, rows, part) for part in parts])
        if self._lacks_names():
            self._note_names(inputs)
        if self.scores.recorder.rows == len(y):
            self.is_timed = bool(time_columns(self.model))
        return self._lines(rows, y, predicted, batch.newest_first)

    def _begin_on(self, frame: pl.DataFrame, cells: pl.Series) -> None:
        """A pipe gives only the rows that have come to go by."""
        task = self.task or (
            Problem.CLASSIFICATION if isinstance(cells[0], str) else Problem.REGRESSION
        )
        shown = series_in(frame, self.options, self.seeks_series) if self.is_piped else self.options
        self.seeks_series &= not shown.series
        self.take_on(task, self.labels or BinaryLabels(), shown)
        self.watched = [frame] if self.is_piped else []

    def _watch(self, frame: pl.DataFrame) -> None:
        if self.watched and frame.schema == self.watched[0].schema:
            self.watched.append(frame[:WATCHED_ROWS])
            if sum(map(len, self.watched)) >= WATCHED_ROWS:
                self._judge_watched()
                self.watched = []

    def _judge_watched(self) -> None:
        if self.seeks_series and len(self.watched) > 1:
            with suppress(InputError):
                self.missed_series = series_in(pl.concat(self.watched), self.options).series

    def _targets(self, cells: pl.Series, rows: Indices) -> tuple[Floats, list[Any]]:
        """As numbers, and the label that each stands for if there are several classes."""
        if self.task == Problem.MULTICLASS:
            return class_numbers(cells, self.model.classes, rows)
        if self.labels and not cells.dtype.is_temporal():
            return self.labels.encode(cells, rows), []
        if cells.dtype != pl.Float64 and cells.count():
            raise InputError(
                f"The target {quoted(self.target)} holds {quoted(str(cells.drop_nulls()[0]))}, "
                "which is not a number. If it is a class, pass --task classification or "
                "--task multiclass; if it is a stray, --task regression."
            )
        return np.asarray(cells.cast(pl.Float64).to_numpy()), []

    def _inputs(self, frame: pl.DataFrame, y: Floats) -> pl.DataFrame:
        if not self.horizon:
            self._look_for_leaks(frame, y)
        # A column that has had no value yet is not in the frame.
        present = [group for group in self.crosses if set(group) <= set(frame.columns)]
        return with_series_columns(with_crosses(frame, present) if present else frame, self.model)

    def _look_for_leaks(self, frame: pl.DataFrame, y: Floats) -> None:
        if self.task != Problem.MULTICLASS:
            self.leaks.add(frame, y)
        self.lookups.add(frame, y, with_numbers=self.task == Problem.MULTICLASS)

    def _part(
        self, inputs: pl.DataFrame, y: Floats, classes: list[Any], rows: Indices, part: slice
    ) -> Predicted:
        y = y[part]
        if len(y) < len(inputs):
            inputs = inputs[part] if inputs.width else frame_of([], len(y))
        labels = (
            np.array([*classes, None], object)[np.nan_to_num(y, nan=-1).astype(int)]
            if classes
            else y
        )
        predicted = self._predict(inputs, labels)
        self.scores.add(y, rows[part], predicted, self.relevance if self.tracks_relevance else None)
        return predicted

    @property
    def blend(self) -> Floats:
        return blend_for(self.level) if self.task == Problem.REGRESSION else NO_INTERVAL

    def _predict(self, inputs: pl.DataFrame, labels: Any) -> Predicted:
        return Predicted.of(self.model.run_table(inputs, labels, self.blend))

    def _lines(
        self, rows: Indices, y: Floats, predicted: Predicted, falling: bool = False
    ) -> pl.DataFrame:
        said: dict[str, Any] = dict(
            zip(("prediction", "lower", "upper"), predicted.values.T, strict=False)
        )
        actual: Any = y
        if self.task == Problem.MULTICLASS:
            classes = pl.Series([*map(str, self.model.classes), None], dtype=pl.String)
            chances = widened(predicted.values, 1)
            likeliest, chance = chances.argmax(axis=1), chances.max(axis=1)
            actual = classes.gather(np.nan_to_num(y, nan=-1).astype(np.int64))
            said = {
                "prediction": classes.gather(np.where(chance > 0, likeliest, -1)),
                "probability": np.where(chance > 0, chance, np.nan),
            }
        about = (
            {"for_row": self._for_rows(rows, predicted, falling)}
            if self.horizon
            else {"actual": actual}
        )
        if self.horizon and self.is_timed:
            later = np.where(predicted.for_times > predicted.times, predicted.for_times, np.nan)
            said["for_time"] = as_text(as_times(later, self.model)).str.strip_suffix(".000000")
        columns = {"row": rows, **about, **said}.items()
        return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns])

    def _for_rows(self, rows: Indices, predicted: Predicted, falling: bool) -> pl.Series:
        guesses = pl.Series(rows - self.horizon if falling else rows + self.horizon)
        guesses = guesses.clear(len(rows)) if self.series else guesses
        if self.later_rows and len(rows) and (self.series or self.is_timed):
            return self.later_rows.find(self.model, rows, predicted, guesses)
        return guesses

    def no_predictions(self) -> pl.DataFrame:
        none, numbers = np.zeros(0), np.zeros(0, np.int64)
        values = np.zeros((0, 1 if self.labels else 3))
        return self._lines(numbers, none, Predicted(values, numbers, numbers, none, none))

    def relevance(self) -> dict[str, float]:
        return self.model.relevance() if self.model else {}

    def page(self, summary: Mapping[str, Any]) -> str:
        from nexting.runs.learning_page import learning_page

        return learning_page(self, summary)

    def describe(self, quotes: Quotes | None = None) -> dict[str, Any]:
        self._judge_watched()
        return findings.summary_of(self, super().describe(quotes))
