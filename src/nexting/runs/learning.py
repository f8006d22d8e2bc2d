"""The run of `nexting learn`: predict each row's target, then learn from it."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.classifier import Classifier
from nexting.models.encoding.crosses import with_crosses
from nexting.models.regressor import Regressor
from nexting.rules import named
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.leaks import LeakDetector
from nexting.runs.run import Files, require_same
from nexting.runs.scores import Scores
from nexting.runs.tables import TableRun, preview
from nexting.runs.target import (
    NO_CLASS,
    ROWS_PREVIEWED,
    BinaryLabels,
    Choice,
    Problem,
    choose_task,
    label,
    marks_that_are_labels,
)
from nexting.tables.batches import TableBatch
from nexting.tables.cells import frame_of, without
from nexting.tables.columns import NUMBER, ColumnType, Quotes
from nexting.tables.names import fold, listed, matches, quoted
from nexting.tables.options import ReadOptions

LEVEL = 0.9


@dataclass(frozen=True)
class LearnRequest:
    """The flags of `nexting learn`. None is a flag that was not given."""

    target: str | None = None
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    task: Problem | None = None
    positive: str | None = None
    horizon: int | None = None
    no_history: bool = False
    rule: str | None = None
    crosses: tuple[str, ...] = ()  # each as A,B

    def open(self, checkpoint: Checkpoint, files: Files) -> "Learning":
        rule = named(self.rule) if self.rule else None
        saved = checkpoint.load(Learning, [type(rule)] if rule else [])
        if saved is None:
            return self._begin(files, rule)
        labels = saved.labels
        require_same(
            ("--target", self.target and fold(self.target), fold(saved.target)),
            ("--task", self.task, saved.task),
            ("--positive", self.positive and label(self.positive), labels and labels.positive),
            ("--horizon", self.horizon, saved.horizon),
            ("--no-history", self.no_history or None, not saved.history or None),
            ("--cross", _spelled(self._groups()), _spelled(saved.crosses)),
            ("--rule", rule and type(rule).__name__, saved.rule and type(saved.rule).__name__),
        )
        saved.resume(self.options)
        return saved

    def _begin(self, files: Files, rule: Any) -> "Learning":
        if not self.target or not self.target.strip():
            raise InputError("Name the column to predict with --target.")
        if self.positive is not None and self.task == Problem.REGRESSION:
            raise InputError("--positive names a class, so it cannot go with --task regression.")
        target = self.target.strip()
        groups = self._groups()
        crossed = dict.fromkeys(name for group in groups for name in group)
        if matches(target, crossed) or any(len(group) < 2 for group in groups):
            raise InputError("--cross takes two or more columns other than the target, as in A,B.")
        options = replace(self.options, target=target, required=tuple(crossed))
        task = Problem.CLASSIFICATION if self.positive is not None else self.task
        choice = Choice(task, NUMBER)
        if task != Problem.REGRESSION:
            choice = choose_task(target, _targets(files, options))
        if choice.kind != NUMBER:
            spelled = _targets(files, replace(options, labels=(NO_CLASS,), text=(target,)))
            given = (self.positive.strip(),) if self.positive else ()
            options = replace(options, labels=marks_that_are_labels(target, spelled) + given)
        run = Learning(options, choice.kind, self.horizon or 0, not self.no_history, rule)
        run.crosses = groups
        if chosen := task or choice.task:
            run.take_on(chosen, BinaryLabels(self.positive, None if task else choice.negative))
        return run

    def _groups(self) -> list[list[str]]:
        return [[name.strip() for name in cross.split(",")] for cross in self.crosses]


def _spelled(crosses: list[list[str]]) -> str | None:
    return " ".join(fold(",".join(group)) for group in crosses) or None


def _targets(files: Files, options: ReadOptions) -> Iterator[pl.DataFrame]:
    return (frame for frame, _ in preview(files, options, ROWS_PREVIEWED, only_named=True))


class Learning(TableRun):
    def __init__(
        self, options: ReadOptions, kind: str, horizon: int, history: bool, rule: Any
    ) -> None:
        self.target = options.target
        super().__init__(options, {self.target: ColumnType(kind, final=True)})
        self.horizon, self.history, self.rule = horizon, history, rule
        self.crosses: list[list[str]] = []
        self.task: str | None = None
        self.labels: BinaryLabels | None = None
        self.scores = Scores(binary=False, horizon=0)
        self.leaks = LeakDetector()

    def take_on(self, task: Problem, labels: BinaryLabels) -> None:
        binary = task == Problem.CLASSIFICATION
        kind = Classifier if binary else Regressor
        self.model = kind(history=self.history, horizon=self.horizon, rule=self.rule)
        self.task = task.value
        self.labels = labels if binary else None
        self.scores = Scores(binary, self.horizon)

    def _learn(self, frame: pl.DataFrame, rows: Indices, batch: TableBatch) -> pl.DataFrame:
        unknown = pl.Series(self.target, dtype=pl.Float64).extend_constant(None, len(frame))
        cells = frame.get_column(self.target, default=unknown)
        if self.model is None:  # a pipe gives only its first row to go by
            words = isinstance(cells[0], str)
            self.take_on(Problem.CLASSIFICATION if words else Problem.REGRESSION, BinaryLabels())
        y = self._targets(cells, rows)
        inputs = without(frame, {self.target}.intersection(frame.columns))
        if not self.horizon:
            self.leaks.add(inputs, y)
        # A column that has had no value yet is not in the frame.
        present = [group for group in self.crosses if set(group) <= set(inputs.columns)]
        inputs = with_crosses(inputs, present) if present else inputs
        parts = self.scores.recorder.slices(len(y)) if self.tracks_relevance else [slice(None)]
        forecasts = np.concatenate([self._forecast(inputs, y, part) for part in parts])
        return self._lines(rows, y, forecasts, batch.newest_first)

    def _targets(self, cells: pl.Series, rows: Indices) -> Floats:
        if self.labels and not cells.dtype.is_temporal():
            return self.labels.encode(cells, rows)
        if cells.dtype != pl.Float64 and cells.count():
            raise InputError(
                f"The target {quoted(self.target)} holds {quoted(str(cells.drop_nulls()[0]))}, "
                "which is not a number. If it is one of two classes, pass --task classification; "
                "if it is a stray, --task regression."
            )
        return np.asarray(cells.cast(pl.Float64).to_numpy())

    def _forecast(self, inputs: pl.DataFrame, y: Floats, part: slice) -> Floats:
        y = y[part]
        if len(y) < len(inputs):
            inputs = inputs[part] if inputs.width else frame_of([], len(y))
        if self.labels:
            forecasts = self.model.learn_many(inputs, y)[:, None]
        else:
            forecasts = self.model.learn_many_with_intervals(inputs, y, LEVEL)
        self.scores.add(y, forecasts, self.relevance if self.tracks_relevance else None)
        return np.asarray(forecasts)

    def _lines(
        self, rows: Indices, y: Floats, forecasts: Floats, falling: bool = False
    ) -> pl.DataFrame:
        later = rows - self.horizon if falling else rows + self.horizon
        about = {"for_row": later} if self.horizon else {"actual": y}
        said = dict(zip(("prediction", "lower", "upper"), forecasts.T, strict=False))
        columns = {"row": rows, **about, **said}.items()
        return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns])

    def no_predictions(self) -> pl.DataFrame:
        return self._lines(
            np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 1 if self.labels else 3))
        )

    def relevance(self) -> dict[str, float]:
        return self.model.relevance() if self.model else {}

    def page(self, summary: Mapping[str, Any]) -> str:
        from nexting.runs.pages import learning_page

        return learning_page(self.scores.recorder, summary)

    def describe(self, quotes: Quotes | None = None) -> dict[str, Any]:
        summary = super().describe(quotes)
        summary["warnings"] += self._warnings()
        if patterns := summary["model"].get("contexts"):
            summary["notes"].append(f"Patterns in use: {'; '.join(patterns)}.")
        labels = self.labels
        classes = {"positive": labels.positive, "negative": labels.negative} if labels else {}
        return {
            "headline": self._headline(),
            "task": self.task,
            "target": self.target,
            **classes,
            "horizon": self.horizon,
            "rule": self.rule and type(self.rule).__name__,
            **self.scores.describe(),
            "relevance": self.relevance(),
            "reproduced_by": self.leaks.leaks(),
            **summary,
        }

    def _headline(self) -> str:
        subject = quoted(self.target)
        if self.labels:
            positive, negative = self.labels.positive, self.labels.negative
            outcome = quoted(positive) if positive else f"not {quoted(negative or '0')}"
            subject = f"the probability that {subject} is {outcome}"
        ahead = f", {self.horizon:,} row{'s' * (self.horizon > 1)} ahead" if self.horizon else ""
        by = f", by {type(self.rule).__name__}" if self.rule else ""
        return f"{(self.task or 'regression').capitalize()}: predicting {subject}{ahead}{by}."

    def _warnings(self) -> Iterator[str]:
        target = quoted(self.target)
        if self.schema.rows and not self.scores.targets:
            yield f"No row has a value for {target}, so nothing was learned."
        elif 0 < self.schema.rows <= self.horizon:
            yield f"--horizon {self.horizon} reaches past the last row, so nothing was learned."
        elif self.labels and self.labels.given and not self.labels.positives:
            yield f"{target} has never been {quoted(self.labels.positive or '')}. Check --positive."
        leaks = [name for name in self.leaks.leaks() if name not in self.options.drop]
        if leaks:
            flags = " ".join(f"--drop {shlex.quote(name)}" for name in leaks)
            yield (
                f"{target} is reproduced exactly by {listed(leaks)}. If a row's target is wanted "
                f"before those are known, leave them out with {flags}."
            )
