"""The target column: whether it asks for a number or a probability, and which label is 1."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.state import Saveable
from nexting.tables.columns import NUMBER, TEXT
from nexting.tables.names import fold, listed, quoted
from nexting.values.numbers import readings

ROWS_PREVIEWED = 50_000
ENOUGH_TARGETS = 200
NO_CLASS = "None"
YES = frozenset({"1", "yes", "y", "true", "t", "on", "up", "positive", "pos", "high", "present"})


class Problem(StrEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"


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


def marks_that_are_labels(name: str, frames: Iterable[pl.DataFrame]) -> tuple[str, ...]:
    """Beside a single other word, such as Fault, None is the second class and no missing value."""
    labels: set[str] = set()
    for cells in (frame[name] for frame in frames if name in frame.columns):
        labels.update(map(label, cells.drop_nulls().unique()[:10]))
        if len(labels) > 2:
            return ()
    return (NO_CLASS,) if label(NO_CLASS) in labels and not any(map(readings, labels)) else ()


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
            f"row {row:,} holds {quoted(text)}. {other}. To predict one label against all the "
            "others, name it with --positive."
        )


def label(cell: str | float) -> str:
    """One spelling for Yes and yes, and for 1 and 1.0."""
    if isinstance(cell, str) and (cell[-1:].isalpha() or not (values := readings(cell.strip()))):
        return fold(cell)
    return f"{(next(iter(values.values())) if isinstance(cell, str) else cell) + 0.0:.15g}"
