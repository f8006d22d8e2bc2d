"""What a task is: a seeded, endless stream that arrives in bounded blocks."""

import math
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.rules.settings import CheckedSettings
from nexting.tasks.blocks import (
    Examples,
    OffPolicyTransitions,
    Transitions,
    checked,
    joined,
    take,
    with_returns,
)

ENDLESS = sys.maxsize


class Task(CheckedSettings):
    """A stream to learn from. The same settings and seed always give the same stream.

    A subclass has a `width`, which is the number of columns of X, and a `stream`. If the stream
    ends it has a `length`, and if every seed gives the same one, `seeded` is False.
    """

    if TYPE_CHECKING:

        @property
        def width(self) -> int: ...

        @property
        def length(self) -> int | None: ...

        @property
        def seeded(self) -> bool: ...

    else:
        length, seeded = None, True

    def __post_init__(self) -> None:
        """The shipped tasks' integers are all counts, and their floats all magnitudes."""
        for field in fields(self) if self._is_shipped else ():
            value = getattr(self, field.name)
            if field.type is int:
                whole(field.name, value)
            if field.type is float and not (
                isinstance(value, Real) and 0 <= float(value) < math.inf
            ):
                raise InputError(f"{field.name} must be a number from 0 up, not {value!r}.")

    @property
    def _is_shipped(self) -> bool:
        return type(self).__module__.startswith("nexting.")

    def stream(self, seed: int) -> Iterator[Any]:
        """Yield blocks of rows, or single rows, without end."""
        raise InputError(f"{type(self).__name__} needs a `stream` method.")

    def _stream_for(self, seed: int, steps: int) -> Iterator[Any]:
        """The same rows, for a caller that scores only so many, and so may need fewer."""
        return self.stream(seed)

    def _blocks(self, seed: int, steps: int, *kinds: Any) -> Iterator[Any]:
        if self._is_shipped:
            return self._stream_for(seed, steps)
        name = type(self).__name__
        width = whole(f"{name}'s width", getattr(self, "width", None))
        return checked(self.stream(seed), kinds, width, name)

    def scored(self, seed: int, steps: int = ENDLESS) -> Iterator[tuple[Any, Floats]]:
        raise NotImplementedError

    def scored_together(self, seeds: Sequence[int], steps: int) -> list[Iterator[Any]]:
        """`scored` for each seed, for a caller that reads all of them at the same pace."""
        return [self.scored(seed, steps) for seed in seeds]

    def __repr__(self) -> str:
        return f"{type(self).__qualname__}()"


class SupervisedTask(Task):
    """A task with a target for each input. It has a `width`, and its `stream` yields (X, y).

    >>> from nexting.tasks import SupervisedTask
    >>> class Doubling(SupervisedTask):
    ...     width = 1
    ...     def stream(self, seed):
    ...         for x in range(10**9):
    ...             yield [x], 2 * x
    >>> Doubling().sample(3).y
    array([0., 2., 4.])
    """

    def blocks(self, seed: int, steps: int = ENDLESS) -> Iterator[Examples]:
        """The stream, checked. It may end after `steps` rows."""
        return self._blocks(seed, steps, Examples)

    def scored(self, seed: int, steps: int = ENDLESS) -> Iterator[tuple[Examples, Floats]]:
        """Each block, and what a sweep scores its predictions against."""
        return ((block, block.y) for block in self.blocks(seed, steps))

    def sample(self, steps: int, seed: int = 0) -> Examples:
        """The stream's first `steps` examples, as one block."""
        return joined(take(self.blocks(seed, max(steps, 1)), steps))


class ValueTask(Task):
    """A task whose target is the discounted sum of coming rewards.

    It has a `width`. Its `stream` yields (X, rewards, discounts), and ratios too if off-policy.

    >>> from nexting.tasks import ValueTask
    >>> class Steady(ValueTask):
    ...     width = 1
    ...     def stream(self, seed):
    ...         while True:
    ...             yield [1.0], 1.0, 0.5
    >>> Steady().sample(3).discounts[-1]
    np.float64(0.5)
    """

    def blocks(self, seed: int, steps: int = ENDLESS) -> Iterator[Any]:
        """The stream, checked, in blocks that suit a caller that scores `steps` rows."""
        return self._blocks(seed, steps, Transitions, OffPolicyTransitions)

    def values_of(self, X: Floats) -> Floats | None:
        """The true value of each row's state, if that is known."""
        return None

    def answers(self, first: int, X: Floats) -> Floats | None:
        """What to score predictions against, for the rows after the `first` ones."""
        return self.values_of(X)

    def scored(self, seed: int, steps: int = ENDLESS) -> Iterator[tuple[Any, Floats]]:
        """Each block, and its `answers`; or if there are none, the returns that followed."""
        blocks, first = self.blocks(seed, steps), 0
        for block in blocks:
            if (answers := self.answers(first, block.X)) is None and not first:
                yield from with_returns(chain([block], blocks))
                return
            values = np.asarray(answers, np.float64)
            if values.shape != block.rewards.shape or not np.isfinite(values).all():
                raise InputError("values_of must give one finite number for each row.")
            yield block, values
            first += len(values)

    def sample(self, steps: int, seed: int = 0) -> Any:
        """The stream's first `steps` transitions, as one block."""
        return joined(take(self.blocks(seed, max(steps, 1)), steps))


def generators(seed: int, count: int, purpose: str = "") -> list[np.random.Generator]:
    """Independent sources of randomness, so that drawing more from one leaves the others alone."""
    # These are the words that `default_rng([crc, seed]).spawn` would hash, in half the time.
    high, low = divmod(whole("A seed", seed, 0, 2**64 - 1), 2**32)
    keys = np.array([(zlib.crc32(purpose.encode()), low, high, 0, k) for k in range(count)], "u4")
    return [np.random.Generator(np.random.PCG64(key)) for key in keys]


def spells(
    path: Iterable[Floats], hold: int, rows: int, axis: int = 0
) -> Iterator[tuple[Floats, int, int]]:
    """Cut a path, whose every row stands for `hold` steps, into blocks of at most `rows` steps.

    Yields a piece of the path, the block's first step within that piece, and its length.
    """
    for piece in path:
        steps = piece.shape[axis] * hold
        for first in range(0, steps, rows):
            yield piece, first, min(rows, steps - first)
