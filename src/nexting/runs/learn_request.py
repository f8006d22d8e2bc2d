"""From the flags of `nexting learn` and the first rows of its files to a run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from nexting.errors import InputError
from nexting.rules import named
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.learning import LEVEL, Learning
from nexting.runs.roles import check_roles, same_roles
from nexting.runs.run import Files, require_same
from nexting.runs.series import with_series
from nexting.runs.sorting import Sorting, sorting_of
from nexting.runs.tables import ALL_ROWS, preview
from nexting.runs.target import (
    NO_CLASS,
    ROWS_PREVIEWED,
    BinaryLabels,
    Choice,
    Problem,
    choose_task,
    label,
    labels_in,
    none_is_a_label,
)
from nexting.sources.streams import is_file
from nexting.tables.columns import NUMBER, TEXT
from nexting.tables.names import fold, matches
from nexting.tables.options import ReadOptions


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
    level: float | None = None
    one_series: bool = False
    keep_order: bool = False

    def open(self, checkpoint: Checkpoint, files: Files) -> Learning:
        rule = named(self.rule) if self.rule else None
        saved = checkpoint.load(Learning, [type(rule)] if rule else [])
        if saved is None:
            return self._begin(files, rule)
        labels, given = saved.labels, self.options
        require_same(
            ("--target", self.target and fold(self.target), fold(saved.target)),
            ("--task", self.task, saved.task),
            ("--positive", self.positive and label(self.positive), labels and labels.positive),
            ("--horizon", self.horizon, saved.horizon),
            ("--no-history", self.no_history or None, not saved.history or None),
            ("--cross", _spelled(self._groups()), _spelled(saved.crosses)),
            ("--rule", rule and type(rule).__name__, saved.rule and type(saved.rule).__name__),
            *same_roles(given, self.one_series, saved.series, saved.time, saved.categories),
            ("--keep-order", self.keep_order or None, not saved.shuffles or None),
            ("--level", self.level, saved.level),
        )
        saved.resume(given)
        if saved.seeks_series:
            with suppress(InputError):  # which the run itself will meet, if it matters
                saved.missed_series = with_series(files, saved.options).series
        return saved

    def _begin(self, files: Files, rule: Any) -> Learning:
        options = self._checked()
        options, task, choice = self._with_task(files, options)
        seeks_series = not (self.one_series or self.no_history or options.series)
        options = with_series(files, options, seeks_series)
        sorting = self._sorting(files, options)
        history = not (self.no_history or sorting.can_shuffle)
        run = Learning(options, choice.kind, self.horizon or 0, history, rule)
        run.sorted_by, run.shuffles = sorting
        run.crosses, run.level = self._groups(), self.level or LEVEL
        run.seeks_series = seeks_series and history and not options.series
        run.is_piped = not is_file(files.inputs[0])
        if task:
            is_given = self.task or self.positive is not None
            run.take_on(task, BinaryLabels(self.positive, None if is_given else choice.negative))
        return run

    def _sorting(self, files: Files, options: ReadOptions) -> Sorting:
        is_a_stream = self.horizon or options.time or options.series or files.follow
        if self.keep_order or is_a_stream or not all(map(is_file, files.inputs)):
            return Sorting()
        return sorting_of(files, options)

    def _checked(self) -> ReadOptions:
        if not self.target or not self.target.strip():
            raise InputError("Name the column to predict with --target.")
        if self.positive is not None and self.task not in (None, Problem.CLASSIFICATION):
            raise InputError(
                f"--positive names one class of two, so it cannot go with --task {self.task}."
            )
        target, options, groups = self.target.strip(), self.options, self._groups()
        crossed = dict.fromkeys(name for group in groups for name in group)
        if matches(target, crossed) or any(len(group) < 2 for group in groups):
            raise InputError("--cross takes two or more columns other than the target, as in A,B.")
        check_roles(replace(options, target=target))
        return replace(options, target=target, required=tuple(crossed))

    def _with_task(
        self, files: Files, options: ReadOptions
    ) -> tuple[ReadOptions, Problem | None, Choice]:
        """What the targets show of the task, and how they are then to be read."""
        target = options.target
        task = Problem.CLASSIFICATION if self.positive is not None else self.task
        choice = Choice(task, TEXT if task == Problem.MULTICLASS else NUMBER)
        if task not in (Problem.REGRESSION, Problem.MULTICLASS):
            choice = choose_task(target, _targets(files, options, ROWS_PREVIEWED))
        if choice.kind != NUMBER:
            spelled = replace(options, labels=(NO_CLASS,), text=(target,))
            labels = labels_in(target, _targets(files, spelled, ALL_ROWS))
            keeps_none = none_is_a_label(labels, task != Problem.CLASSIFICATION)
            given = (self.positive.strip(),) if self.positive else ()
            options = replace(options, labels=(NO_CLASS,) * keeps_none + given)
            if (
                choice.kind == TEXT
                and len(labels if keeps_none else labels - {label(NO_CLASS)}) > 2
            ):
                task = task or Problem.MULTICLASS
        if task == Problem.MULTICLASS:
            options = replace(options, text=(*options.text, target))
        return options, task or choice.task, choice

    def _groups(self) -> list[list[str]]:
        return [[name.strip() for name in cross.split(",")] for cross in self.crosses]


def _spelled(crosses: list[list[str]]) -> str | None:
    return " ".join(fold(",".join(group)) for group in crosses) or None


def _targets(files: Files, options: ReadOptions, rows: int) -> Iterator[pl.DataFrame]:
    return (frame for frame, _ in preview(files, options, rows, only_named=True))
