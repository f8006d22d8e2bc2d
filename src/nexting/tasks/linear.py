"""Linear tasks whose true weights change: y = w*·x + noise, with independent N(0, 1) inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from nexting.compiler.jit import brief_kernel, inline, kernel
from nexting.compiler.native import at, view
from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.tasks.base import ENDLESS, SupervisedTask, generators, spells
from nexting.tasks.blocks import Examples, block_rows, unzipped
from nexting.tasks.integers import address_of, integer_below
from nexting.tasks.normals import fill_normals, key_of, normals


@dataclass(frozen=True, kw_only=True)
class LinearTask(SupervisedTask):
    """The base of the tasks y = w*·x + noise. A subclass says how w* moves, by its `path`.

    Args:
        inputs: How many there are. Each is N(0, 1).
        relevant: How many of the first have weights that change. The others have weight 0.
        noise: The standard deviation of the targets about w*·x.

    >>> from nexting.tasks import SignFlips
    >>> task = SignFlips(inputs=3, relevant=2, noise=0.0)
    >>> X, y = task.sample(50)
    >>> np.allclose(y, (X * task.true_weights(50)).sum(axis=1))
    True
    """

    inputs: int = 20
    relevant: int = 5
    noise: float = 0.0

    _draws_row_by_row: ClassVar[bool] = False  # so that a path is the same in pieces of any size

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.relevant > self.inputs:
            raise InputError(f"relevant is {self.relevant}, but there are {self.inputs} inputs.")

    @property
    def width(self) -> int:
        return self.inputs

    @property
    def hold(self) -> int:
        """For how many examples each set of weights stands."""
        return 1

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        """Yield the relevant weights without end, a row for each set, about `rows` at a time."""
        raise NotImplementedError

    def _stream_for(self, seed: int, steps: int) -> Iterator[Examples]:
        return self.stream(seed, steps)

    def stream(self, seed: int, steps: int = ENDLESS) -> Iterator[Examples]:
        return (block for (block,) in self._streams([seed], steps))

    def scored_together(self, seeds: Sequence[int], steps: int) -> list[Iterator[Any]]:
        if not self._is_shipped or type(self).stream is not LinearTask.stream:
            return super().scored_together(seeds, steps)
        streams = unzipped(self._streams(seeds, steps), len(seeds))
        return [((block, block.y) for block in stream) for stream in streams]

    def _streams(self, seeds: Sequence[int], steps: int) -> Iterator[list[Examples]]:
        """A block for each seed from one compiled call, so that threads seldom trade the GIL."""
        path_rngs, rngs = zip(*(generators(seed, 2) for seed in seeds), strict=True)
        paths = map(np.array, zip(*(self._pieces(rng, steps) for rng in path_rngs), strict=False))
        hold, rows = self.hold, block_rows(self.inputs)
        for weights, first, size in spells(paths, hold, rows, axis=1):
            keys = [[key_of(rng), key_of(rng) if self.noise else 0] for rng in rngs]
            X = np.empty((len(seeds), min(size, steps), self.inputs))
            y = np.zeros(X.shape[:2])
            given = np.array(keys, np.uint64), size, float(self.noise)
            _make_examples(*given, weights.astype(np.float64, copy=False), first, hold, X, y)
            yield list(map(Examples, X, y))
            if not (steps := steps - X.shape[1]):
                return

    def true_weights(self, steps: int, seed: int = 0) -> Floats:
        """w* at each of the stream's first `steps` examples."""
        path = self._pieces(generators(seed, 2)[0])
        sets = [next(path)]
        while len(sets) * len(sets[0]) * self.hold < steps:
            sets.append(next(path))
        relevant = np.concatenate(sets)[np.arange(steps) // self.hold]
        return np.pad(relevant, [(0, 0), (0, self.inputs - self.relevant)])

    def _pieces(self, rng: Generator, steps: int = ENDLESS) -> Iterator[Floats]:
        """The path, a few blocks' worth at a time, so that a short run draws little to spare."""
        rows = block_rows(self.inputs)
        sets = max(1, min(rows, 4 * rows // self.hold))
        if steps <= rows and self._draws_row_by_row and self._is_shipped:
            sets = min(sets, rows // self.hold + 1)
        return self.path(rng, sets)


@kernel
def _make_examples(
    keys: Any, size: int, noise: float, weights: Floats, first: int, hold: int, X: Floats, y: Floats
) -> None:
    """For each seed, the first rows of a block that has `size` in all."""
    for k in range(len(X)):
        fill_normals(keys[k, 0], size * X.shape[2], view(at(X[k], 0), (X[k].size,), X))
        if noise:
            fill_normals(keys[k, 1], size, y[k])
            for t in range(y.shape[1]):
                y[k, t] *= noise
        _add_weighted_sums(X[k], weights[k], first, hold, y[k])


@inline
def _add_weighted_sums(X: Floats, weights: Floats, first: int, hold: int, y: Floats) -> None:
    row, age = divmod(first, hold)
    for t in range(y.size):
        total = y[t]
        for i in range(weights.shape[1]):
            total += weights[row, i] * X[t, i]
        y[t] = total
        age += 1
        if age == hold:
            row, age = row + 1, 0


@dataclass(frozen=True, kw_only=True)
class SignFlips(LinearTask):
    """Weights of one size, one of which changes its sign every so often.

    It also takes `inputs`, `relevant` and `noise`, as every `LinearTask` does.

    Args:
        period: The examples from one change to the next.
        size: That of each relevant weight.

    >>> from nexting.tasks import SignFlips
    >>> weights = SignFlips(period=20).true_weights(40)
    >>> len(np.unique(weights, axis=0))
    2

    Sutton (1992), "Adapting bias by gradient descent: an incremental version of delta-bar-delta".
    """

    period: int = 20
    size: float = 1.0

    _draws_row_by_row: ClassVar[bool] = True

    @property
    def hold(self) -> int:
        return self.period

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        weights, address = np.empty(self.relevant), address_of(rng)
        _draw_signs(address, float(self.size), weights)
        while True:
            path = np.empty((rows, self.relevant))
            _flip_in_turn(address, weights, path)
            yield path


@brief_kernel
def _draw_signs(rng: int, size: float, weights: Floats) -> None:
    for i in range(weights.size):
        weights[i] = size if integer_below(rng, 2) else -size


@brief_kernel
def _flip_in_turn(rng: int, weights: Floats, path: Floats) -> None:
    for row in range(len(path)):
        weights[integer_below(rng, weights.size)] *= -1
        for i in range(weights.size):
            path[row, i] = weights[i]


@dataclass(frozen=True, kw_only=True)
class RandomWalkWeights(LinearTask):
    """From 0, each relevant weight takes a random step with every example.

    It also takes `inputs`, `relevant` and `noise`, as every `LinearTask` does.

    Args:
        drift: The standard deviation of a step.

    >>> from nexting.tasks import RandomWalkWeights
    >>> weights = RandomWalkWeights().true_weights(40)
    >>> len(np.unique(weights, axis=0))
    40

    Sutton (1992), "Gain adaptation beats least squares?".
    """

    noise: float = 1.0
    drift: float = 1.0

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        path = np.zeros((1, self.relevant))
        while True:
            path = path[-1] + self.drift * normals(rng, rows, self.relevant).cumsum(axis=0)
            yield path


@dataclass(frozen=True, kw_only=True)
class AbruptChange(LinearTask):
    """The weights are drawn afresh from N(0, 1) every so often.

    It also takes `inputs`, `relevant` and `noise`, as every `LinearTask` does.

    Args:
        period: The examples from one change to the next.

    >>> from nexting.tasks import AbruptChange
    >>> weights = AbruptChange(period=10).true_weights(40)
    >>> len(np.unique(weights, axis=0))
    4
    """

    noise: float = 0.1
    period: int = 1000

    @property
    def hold(self) -> int:
        return self.period

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        while True:
            yield normals(rng, rows, self.relevant)


@dataclass(frozen=True, kw_only=True)
class CyclicChange(AbruptChange):
    """The same sets of weights return in turn.

    It also takes `inputs`, `relevant` and `noise`, as every `LinearTask` does.

    Args:
        period: For how many examples each stands.
        contexts: How many sets there are.

    >>> from nexting.tasks import CyclicChange
    >>> weights = CyclicChange(period=10, contexts=3).true_weights(90)
    >>> len(np.unique(weights, axis=0))
    3
    """

    contexts: int = 4

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        cycle = normals(rng, self.contexts, self.relevant)
        return repeat(np.tile(cycle, (1 + rows // self.contexts, 1)))


@dataclass(frozen=True, kw_only=True)
class PeriodicChange(LinearTask):
    """Each relevant weight is a sine wave of amplitude 1, with its own phase.

    It also takes `inputs`, `relevant` and `noise`, as every `LinearTask` does.

    Args:
        period: Its length in examples.

    >>> from nexting.tasks import PeriodicChange
    >>> weights = PeriodicChange(period=10).true_weights(40)
    >>> len(np.unique(weights, axis=0))
    10
    """

    noise: float = 0.1
    period: int = 1000

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        phases = rng.random(self.relevant)
        for first in count(0, rows):
            turns = np.arange(first, first + rows) % self.period / self.period
            yield np.sin(2 * np.pi * (turns[:, None] + phases))
