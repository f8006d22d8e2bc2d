"""The ready-made model for a target that is one of several classes."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.models.heads.probability import ClassHead
from nexting.models.model import Model

MOST_CLASSES = 1000

Chances = dict[Any, float]


class Probabilities(Sequence[Chances]):
    """For each row, a dict from label to probability. As an array, a column for each of `classes`.

    A row names only the labels that had come before it.
    """

    def __init__(self, classes: Sequence[Any], table: Floats) -> None:
        self.classes, self.table = list(classes), table

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, row: int) -> Chances: ...
    @overload
    def __getitem__(self, row: slice) -> "Probabilities": ...
    def __getitem__(self, row: int | slice) -> "Chances | Probabilities":
        if isinstance(row, slice):
            return Probabilities(self.classes, self.table[row])
        chances = zip(self.classes, self.table[row].tolist(), strict=False)
        return dict(sorted((each for each in chances if each[1]), key=lambda each: -each[1]))

    def __iter__(self) -> Iterator[Chances]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.table, dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"Probabilities({len(self):,} rows of {len(self.classes):,} classes)"


class MultiClassifier(Model[Chances]):
    """Predicts the probability of each class from a stream of rows, with nothing to tune.

    It takes the rows and the settings that a `Regressor` does, but for `rule`. Labels are text,
    numbers or anything else that a dict takes as a key, up to 1,000 of them, and a new one may come
    at any time. `predict` gives {label: probability}, the largest first.

    >>> model = nx.MultiClassifier()
    >>> for t in range(300):
    ...     _ = model.learn({"heat": t * 7 % 30}, ["cold", "mild", "hot"][t * 7 % 30 // 10])
    >>> next(iter(model.predict({"heat": 27})))
    'hot'

    Its members vote by stacking: Breiman (1996), "Stacked regressions".
    """

    transient = (*Model.transient, "_new")

    def _new_head(self) -> ClassHead:
        if self.rule is not None:
            raise InputError("One rule predicts one number, so a MultiClassifier takes no rule.")
        self.numbers: dict[Hashable, int] = {}
        return ClassHead()

    def _restore(self) -> None:
        super()._restore()
        self._new: dict[Hashable, int] = {}  # labels that have been read, and not yet learned
        is_numbered = [*self.numbers.values()] == [*range(len(self.numbers))]
        if not is_numbered or len(self.numbers) < self.predictor.head.classes:  # type: ignore[attr-defined]
            raise ValueError("the labels do not fit the model's classes")

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order that they came."""
        return list(self.numbers)

    def _label(self, y: Any) -> float:
        if type(y) in (str, int) and y in self.numbers:
            self._new = {}
            return self.numbers[y]
        label = self._labels([y], 1).item()
        if self._new:
            self._shortcut = None  # which has no room for another probability
        return label

    def _labels(self, y: Any, count: int | None) -> Floats:
        if getattr(y, "shape", ())[1:] == (1,):  # one column of a frame or an array
            y = np.asanyarray(y)[:, 0]
        elif len(getattr(y, "shape", ())) > 1:
            raise InputError(f"y must be one column of labels, but has shape {y.shape}.")
        listed = y.tolist() if hasattr(y, "tolist") else y.to_list() if hasattr(y, "to_list") else y
        if isinstance(listed, str) or not hasattr(listed, "__len__") or len(listed) != count:
            raise InputError(f"y must be {count} labels, one for each row, not {y!r:.60}.")
        numbers, self._new = dict(self.numbers), {}
        try:
            for label in dict.fromkeys(listed):
                if not _is_missing(label):
                    plain = label.item() if isinstance(label, np.generic) else label
                    numbers.setdefault(plain, len(numbers))
        except TypeError as error:
            raise InputError(f"Labels must be text, numbers or tuples: {error}.") from error
        if len(numbers) > MOST_CLASSES:
            raise InputError(
                f"These labels would make {len(numbers):,} classes, which is over the limit of "
                f"{MOST_CLASSES:,}. For a target that is a number, use nx.Regressor."
            )
        self._new = {label: k for label, k in numbers.items() if k >= len(self.numbers)}
        return np.array([numbers.get(label, math.nan) for label in listed], np.float64)

    def _commit_labels(self) -> None:
        self.numbers |= self._new
        self._new = {}

    def _results(self) -> int:
        return len(self.numbers)

    def _one(self, out: Floats) -> Chances:
        return self._many(out)[0]

    def _many(self, out: Floats) -> Probabilities:
        return Probabilities(self.classes, out)


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ in ("NAType", "NaTType") or label != label
