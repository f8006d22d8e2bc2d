"""The target column: whether it asks for a number or a class, and its labels as numbers."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.multiclassifier import MOST_CLASSES
from nexting.state import Saveable
from nexting.tables.cells import as_text
from nexting.tables.columns import NUMBER, TEXT
from nexting.tables.names import fold, listed, quoted
from nexting.values.numbers import readings

ROWS_PREVIEWED = 50_000
ENOUGH_TARGETS = 200
NO_CLASS = "None"
YES = frozenset({"1", "yes", "y", "true", "t", "on", "up", "positive", "pos", "high", "present"})

ANSWERS = frozenset({"yes", "no", "y", "n", "true", "false", "t", "f"})


class Problem(StrEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"
    MULTICLASS = "multiclass"


class Choice(NamedTuple):
    task: Problem | None = None
    kind: str = ""  # of the column
    negative: str | None = None  # the number that is not 1, where numbers were taken for classes


def choose_task(name: str, frames: Iterable[pl.DataFrame]) -> Choice:
    """What the first targets of a file show, if there are any."""
    numbers: set[float] = set()
    counts = {NUMBER: 0, TEXT: 0}
    for cells in (frame[name].drop_nulls() for frame in frames if name in frame.columns):
        if cells.dtype.is_temporal():
            raise InputError(f"The target {quoted(name)} holds dates or times, not numbers.")
        counts[TEXT if cells.dtype == pl.String else NUMBER] += len(cells)
        if cells.dtype == pl.Float64:
            numbers.update(cells.unique()[:3])
        if len(numbers) > 2 and counts[NUMBER] > counts[TEXT] + ENOUGH_TARGETS:
            break
    if counts[TEXT] > counts[NUMBER] and len(numbers) <= 2:
        return Choice(Problem.CLASSIFICATION, TEXT)
    if not numbers:
        return Choice()
    if numbers <= {0, 1} or numbers == {-1, 1}:
        return Choice(Problem.CLASSIFICATION, NUMBER, "-1" if -1 in numbers else "0")
    return Choice(Problem.REGRESSION, NUMBER)


def labels_in(name: str, frames: Iterable[pl.DataFrame]) -> set[str]:
    """The target's labels, as far as it takes to know the task and whether None is among them."""
    labels: set[str] = set()
    for count, cells in enumerate(frame[name] for frame in frames if name in frame.columns):
        labels.update(map(label, cells.drop_nulls().unique(maintain_order=True)[:MOST_CLASSES]))
        if len(labels) > 3 and count > 2:
            break
    return labels


def none_is_a_label(labels: set[str], may_be_many: bool) -> bool:
    """Beside Fault, or Mild and Severe, it is. Beside numbers, or yes and no, it is missing."""
    others = labels - {label(NO_CLASS)}
    if any(map(readings, others)) or (len(others) == 2 and others <= ANSWERS):
        return False
    return may_be_many or len(others) < 2


def class_numbers(cells: pl.Series, known: list[Any], rows: Indices) -> tuple[Floats, list[Any]]:
    """Each cell's place among the classes, which these add to. Each keeps its first spelling."""
    name, cells, classes = cells.name, as_text(cells.alias("")), list(known)
    places = {label(str(spelled)): place for place, spelled in enumerate(classes)}
    firsts, numbers = cells.arg_unique(), []
    for index, cell in zip(firsts, cells.gather(firsts), strict=True):
        if cell is not None and places.setdefault(label(cell), len(classes)) == len(classes):
            classes.append(cell)
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"The target {quoted(name)} has more than the limit of {MOST_CLASSES:,} classes, "
                f"by row {rows[index]:,}. If it is a number, pass --task regression. To predict "
                "one label against all the others, name it with --positive."
            )
        numbers.append(np.nan if cell is None else float(places[label(cell)]))
    return np.asarray(
        cells.replace_strict(cells.gather(firsts), numbers).cast(pl.Float64).to_numpy()
    ), classes


class BinaryLabels(Saveable):
    """Two labels as 0 and 1. Unless it is a word such as yes, the first one met is 0.

    If the user names the `positive` label, every other is 0.
    """

    def __init__(self, positive: str | None = None, negative_number: str | None = None) -> None:
        self.given = positive is not None
        self.positive = label(positive) if positive is not None else negative_number and "1"
        self.negative = None if self.given else negative_number
        self.positives = 0

    def encode(self, cells: pl.Series, rows: Indices) -> Floats:
        """NaN is a missing label."""
        ones = []
        for index in cells.arg_unique().to_list():
            cell = cells[index]
            if cell is not None and self._is_positive(label(cell), cells.name, rows[index]):
                ones.append(cell)
        positive = cells.is_in(pl.Series(ones, dtype=cells.dtype).implode())
        self.positives += int(positive.sum())
        return np.asarray(positive.cast(pl.Float64).to_numpy())

    def _is_positive(self, text: str, name: str, row: int) -> bool:
        if self.given or text in (self.positive, self.negative):
            return text == self.positive
        if self.positive is None and (text in YES or self.negative is not None):
            self.positive = text
        elif self.negative is None:
            self.negative = text
        else:
            raise self._third_label(text, name, row)
        return text == self.positive

    def _third_label(self, text: str, name: str, row: int) -> InputError:
        known = listed([known for known in (self.negative, self.positive) if known is not None])
        other = (
            "If it is a count, start again with --task regression"
            if readings(text)
            else ("If that marks a missing value, pass it to --missing")
        )
        return InputError(
            f"The target {quoted(name)} has been {known}, and is being learned as two classes, but "
            f"row {row:,} holds {quoted(text)}. {other}. If it is a third class, start again "
            "with --task multiclass. To predict one label against all the others, name it with "
            "--positive."
        )


def label(cell: str | float) -> str:
    """One spelling for Yes and yes, and for 1 and 1.0."""
    if isinstance(cell, str) and (cell[-1:].isalpha() or not (values := readings(cell.strip()))):
        return fold(cell)
    return f"{(next(iter(values.values())) if isinstance(cell, str) else cell) + 0.0:.15g}"
