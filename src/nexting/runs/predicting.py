"""The run of `nexting predict`: score rows by a saved model, which stays as it is."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, StateError
from nexting.models.model import Model
from nexting.rules import rule_class
from nexting.runs.ahead import Continuation, is_a_sequence
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.learning import MODELS, Learning
from nexting.runs.paths import check_paths
from nexting.runs.predicted import Predicted, series_numbers
from nexting.runs.run import Files, require_same
from nexting.runs.scores import Scores
from nexting.runs.target import BinaryLabels, Problem, label
from nexting.state import load
from nexting.tables.cells import without
from nexting.tables.columns import NUMBER, TEXT, Quotes
from nexting.tables.descriptions import counted
from nexting.tables.names import fold, listed
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema


@dataclass(frozen=True)
class PredictRequest:
    """The flags of `nexting predict`."""

    state: Path
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    target: str | None = None
    level: float | None = None
    rules: tuple[str, ...] = ()

    def open(self, checkpoint: Checkpoint, files: Files) -> "Predicting":
        """A save replaces the whole file at once, so it can be read with no lock."""
        saved = load(self.state, [rule_class(name) for name in self.rules])
        check_paths([self.state], files.outputs)
        if isinstance(saved, Model):
            saved = _run_of(saved, (self.target or "").strip())
        if not isinstance(saved, Learning):
            raise StateError(
                f"{self.state} holds a saved {type(saved).__name__}. predict takes a state of "
                "nexting learn, or a saved Regressor, Classifier or MultiClassifier."
                + " For its forecasts, use nexting forecast with --state."
                * hasattr(saved, "ahead")
            )
        if saved.settled and saved.settled.model and saved.position.are_provisional_blank():
            saved = saved.settled  # from before the blank rows at the end, which are yet to come
        if not (saved.model and saved.model.describe()["targets"]):
            raise StateError(f"{self.state} has not learned from any target yet.")
        require_same(("--target", self.target and fold(self.target), fold(saved.target)))
        saved.resume(self.options)
        run = Predicting(saved, self.options.drop)
        run.level = self.level or saved.level
        return run


def _run_of(model: Any, target: str) -> Learning:
    """For a model that was saved from Python."""
    task = next(task for task, (kind, _) in MODELS.items() if isinstance(model, kind))
    is_text = task == Problem.MULTICLASS
    series = tuple(name for name in model.series.names if isinstance(name, str))
    options = ReadOptions(target=target, series=series)
    run = Learning(options, TEXT if is_text else NUMBER, model.horizon, model.history, model.rule)
    run.schema = run.schema if target else Schema()
    run.model, run.task, run.scores = model, str(task), Scores(MODELS[task][1], model.horizon)
    run.labels = BinaryLabels("1") if task == Problem.CLASSIFICATION else None
    return run


class Predicting(Learning):
    """Its scores are of its own rows, where they have targets."""

    learns = False
    skips_repeats = False

    def __init__(self, saved: Learning, drop: tuple[str, ...]) -> None:
        self.dropped = {fold(name) for name in saved.options.drop}
        needed = {"required": (), "text": (), "series": saved.series, "drop": drop}
        options = replace(saved.options, needs_target=False, **needed)  # type: ignore[arg-type]
        super().__init__(options, "", saved.horizon, saved.history, saved.rule)
        self.schema = saved.schema.for_other_rows()
        self.model, self.task, self.labels = saved.model, saved.task, saved.labels
        self.crosses, self.level = saved.crosses, saved.level
        self.continuation = Continuation(saved.model) if is_a_sequence(saved) else None
        self.scores = Scores(saved.scores.recorder.loss, saved.horizon)
        self.scores.baselines, self.scores.warm_up = saved.scores.baselines, 0
        self.scores.keys, self.scores.waiting = saved.scores.keys, saved.scores.waiting
        self.new_series_rows = 0
        self.given: set[str] = set()

    def _targets(self, cells: pl.Series, rows: Indices) -> tuple[Floats, list[Any]]:
        """A class that the model has not met is no target, since it must not gain one."""
        if self.labels and not self.labels.given:
            known = self.labels.positive, self.labels.negative
            others = [cell for cell in cells.drop_nulls().unique() if label(cell) not in known]
            cells = cells.set(cells.is_in(others).fill_null(False), None) if others else cells
        y, classes = super()._targets(cells, rows)
        if self.task != Problem.MULTICLASS:
            return y, classes
        return np.where(y < len(self.model.classes), y, np.nan), self.model.classes

    def _inputs(self, frame: pl.DataFrame, y: Floats) -> pl.DataFrame:
        known, read = self.model.reader.kinds, frame.columns
        frame = super()._inputs(without(frame, [n for n in read if fold(n) in self.dropped]), y)
        frame = without(frame, [n for n in frame.columns if n not in (*known, *self.series)])
        if read and known and not frame.width and not self.given:
            raise InputError(
                f"None of the columns {listed(read)} is known to the model, "
                f"which has {listed([*map(str, known)])}."
            )
        self.given.update(frame.columns)
        if self.series:
            self.new_series_rows += int(np.sum(series_numbers(frame, self.model) == 0))
        return frame

    def _look_for_leaks(self, frame: pl.DataFrame, y: Floats) -> None:
        """Nothing is learned, so nothing can leak."""

    def _predict(self, inputs: pl.DataFrame, labels: Any) -> Predicted:
        if self.continuation:
            return self.continuation.predict(inputs, labels, self.blend)
        return Predicted.of(self.model.run_table(inputs, None, self.blend))

    def relevance(self) -> dict[str, float]:
        """These rows have no say in it, and `inspect` shows it."""
        return {}

    def describe(self, quotes: Quotes | None = None) -> dict[str, Any]:
        summary = super().describe(quotes)
        summary["notes"].append(
            "Each row follows the last, whose target, or else its prediction, is history to it."
            if self.continuation
            else "Each row was predicted by itself."
        )
        if self.new_series_rows:
            rows = counted(self.new_series_rows, "row")
            summary["warnings"].append(f"The model has not learned the series of {rows}.")
        if self.continuation and self.continuation.earlier_rows:
            rows = counted(self.continuation.earlier_rows, "row")
            summary["warnings"].append(
                f"The model has learned past the time of {rows}, so their predictions are not "
                "forecasts, and may look better than those would be."
            )
        names = map(str, self.model.reader.kinds)
        absent = [n for n in names if n not in self.given and fold(n) not in self.dropped]
        if absent and self.rows:
            summary["warnings"].append(
                f"No row has a value for {listed(absent)}, which the model uses."
            )
        return summary
