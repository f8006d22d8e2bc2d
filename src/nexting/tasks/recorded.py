"""Your own data as a task. Unlike a generated stream, it ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.tasks.base import SupervisedTask, Task, ValueTask, generators
from nexting.tasks.blocks import Examples, Transitions, block_rows, known_returns, returns_of

UNREALISED = 1e-3  # the most of a return that may lie beyond the end of a recording


@dataclass(frozen=True, eq=False)
class Table(SupervisedTask):
    """Your own examples.

    Args:
        X: A row for each.
        y: Their targets.
        shuffle: Whether each seed takes them in another order.

    >>> from nexting.tasks import Table
    >>> table = Table([[1], [1]], [2, 2])
    >>> nx.sweep(table, nx.LMS(1.0)).losses
    array([[2.]])
    """

    X: Floats = field(repr=False)
    y: Floats = field(repr=False)
    shuffle: bool = False

    def __post_init__(self) -> None:
        _check_arrays(self, "y")

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def length(self) -> int:
        return len(self.X)

    @property
    def seeded(self) -> bool:
        return self.shuffle

    def stream(self, seed: int) -> Iterator[Examples]:
        order = generators(seed, 1)[0].permutation(self.length) if self.shuffle else None
        for span in _spans(self.X):
            rows = span if order is None else order[span]
            yield Examples(self.X[rows], self.y[rows])


@dataclass(frozen=True, eq=False)
class Recording(ValueTask):
    """Your own transitions, scored against the returns that followed.

    Args:
        X, rewards, discounts: As `step_many` takes them.

    >>> from nexting.tasks import Recording
    >>> recording = Recording([[1], [1], [1]], [0, 1, 2], [0, 1, 0])
    >>> recording.length, recording.answers(0, recording.X[:2])
    (2, array([3., 2.]))
    """

    X: Floats = field(repr=False)
    rewards: Floats = field(repr=False)
    discounts: Floats = field(repr=False)

    def __post_init__(self) -> None:
        _check_arrays(self, "rewards", "discounts")
        if not ((self.discounts >= 0) & (self.discounts <= 1)).all():
            raise InputError("discounts must be from 0 to 1.")
        if not self.length:
            raise InputError("The recording ends before any row's return is known.")

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @cached_property
    def length(self) -> int:
        """How many rows can be scored: the last ones' returns are not yet known."""
        return known_returns(self.discounts, UNREALISED)

    @property
    def seeded(self) -> bool:
        return False

    def stream(self, seed: int) -> Iterator[Transitions]:
        for span in _spans(self.X):
            yield Transitions(self.X[span], self.rewards[span], self.discounts[span])

    def answers(self, first: int, X: Floats) -> Floats:
        return self._returns[first : first + len(X)]

    @cached_property
    def _returns(self) -> Floats:
        return returns_of(self.rewards, self.discounts)


def _spans(X: Floats) -> Iterator[slice]:
    rows = block_rows(X.shape[1])
    return (slice(first, first + rows) for first in range(0, len(X), rows))


def _check_arrays(task: Task, *columns: str) -> None:
    """Make the task's X and its `columns` finite float64 arrays that are equally long."""
    arrays = vars(task)
    for name in "X", *columns:
        try:
            arrays[name] = np.array(arrays[name], np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers: {error}.") from error
        if not np.isfinite(arrays[name]).all():
            raise InputError(f"{name} has missing or infinite values.")
    if arrays["X"].ndim != 2 or not arrays["X"].size:
        raise InputError(f"X needs rows and columns, but its shape is {arrays['X'].shape}.")
    for name in columns:
        if arrays[name].shape != arrays["X"].shape[:1]:
            raise InputError(f"X has {len(arrays['X'])} rows, but {name} is {arrays[name].shape}.")
