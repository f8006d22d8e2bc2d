"""What a task is: a seeded, endless stream that arrives in bounded blocks."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from numbers import Real
from typing import NamedTuple, TypeVar

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.state import Settings

# A megabyte of inputs: enough that Python, which holds the GIL between blocks, hardly shows.
BLOCK_CELLS = 2**17


class Examples(NamedTuple):
    """Consecutive examples, as `learn_many` takes them."""

    X: Floats
    y: Floats


class Transitions(NamedTuple):
    """Consecutive arrivals, as `step_many` takes them: each state with its reward and discount."""

    X: Floats
    rewards: Floats
    discounts: Floats


Block = TypeVar("Block", Examples, Transitions)


@dataclass(frozen=True)
class Task(Settings):
    """A stream to learn from. The same settings and seed always give the same stream."""

    @property
    def width(self) -> int:
        """The number of columns of X."""
        raise NotImplementedError

    @property
    def length(self) -> int | None:
        """How many steps there are, if the stream ends."""
        return None

    @property
    def seeded(self) -> bool:
        """Whether another seed gives another stream."""
        return True


@dataclass(frozen=True)
class SupervisedTask(Task):
    """A task that gives a target with each input."""

    def __post_init__(self) -> None:
        """The shipped tasks' integers are all counts, and their floats all magnitudes."""
        for field in fields(self) if type(self).__module__.startswith("nexting.") else ():
            value = getattr(self, field.name)
            if field.type is int:
                whole(field.name, value)
            if field.type is float and not (
                isinstance(value, Real) and 0 <= float(value) < math.inf
            ):
                raise InputError(f"{field.name} must be a number from 0 up, not {value!r}.")

    def stream(self, seed: int) -> Iterator[Examples]:
        """Yield blocks of examples without end."""
        raise NotImplementedError

    def sample(self, steps: int, seed: int = 0) -> Examples:
        """The stream's first `steps` examples, as one block."""
        return Examples(*_join(take(self.stream(seed), steps)))


@dataclass(frozen=True)
class ValueTask(Task):
    """A task whose target is the discounted sum of coming rewards."""

    def stream(self, seed: int) -> Iterator[Transitions]:
        """Yield blocks of transitions without end."""
        raise NotImplementedError

    def values_of(self, X: Floats) -> Floats:
        """The true value of each row's state."""
        raise NotImplementedError

    def answers(self, first: int, X: Floats) -> Floats:
        """What a sweep scores predictions against, for the rows after the `first` ones."""
        return self.values_of(X)

    def sample(self, steps: int, seed: int = 0) -> Transitions:
        """The stream's first `steps` transitions, as one block."""
        return Transitions(*_join(take(self.stream(seed), steps)))


def block_rows(width: int) -> int:
    """How many rows a block of this width should have."""
    return max(1, BLOCK_CELLS // width)


def generators(seed: int, count: int, purpose: str = "") -> list[np.random.Generator]:
    """Independent sources of randomness, so that drawing more from one leaves the others alone."""
    whole("A seed", seed, 0)
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed]).spawn(count)


def spells(path: Iterable[Floats], hold: int, rows: int) -> Iterator[tuple[Floats, int, int]]:
    """Cut a path, whose every row stands for `hold` steps, into blocks of at most `rows` steps.

    Yields a piece of the path, the block's first step within that piece, and its length.
    """
    for piece in path:
        steps = len(piece) * hold
        for first in range(0, steps, rows):
            yield piece, first, min(rows, steps - first)


def take(blocks: Iterable[Block], steps: int) -> Iterator[Block]:
    """Yield blocks up to `steps` rows in all, cutting the last one short."""
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}.")
    for block in blocks:
        if len(block.X) >= steps:
            yield type(block)(*(part[:steps] for part in block))
            return
        steps -= len(block.X)
        yield block


def _join(blocks: Iterable[tuple[Floats, ...]]) -> list[Floats]:
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
