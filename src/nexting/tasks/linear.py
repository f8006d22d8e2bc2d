"""Linear tasks whose true weights change: y = w*·x + noise, with independent N(0, 1) inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np
from numpy.random import Generator

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.tasks.base import SupervisedTask, generators, spells
from nexting.tasks.blocks import Examples, block_rows
from nexting.tasks.normals import normals


@dataclass(frozen=True, kw_only=True)
class LinearTask(SupervisedTask):
    """The first `relevant` inputs have weights that change; the others have weight 0.

    `noise` is the standard deviation of the targets about w*·x. A subclass says how w* moves.
    """

    inputs: int = 20
    relevant: int = 5
    noise: float = 0.0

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

    def stream(self, seed: int) -> Iterator[Examples]:
        path_rng, rng = generators(seed, 2)
        rows = block_rows(self.inputs)
        for weights, first, size in spells(self._pieces(path_rng), self.hold, rows):
            X = normals(rng, size, self.inputs)
            y = self.noise * normals(rng, size) if self.noise else np.zeros(size)
            _add_weighted_sums(X, weights, first, self.hold, y)
            yield Examples(X, y)

    def true_weights(self, steps: int, seed: int = 0) -> Floats:
        """w* at each of the stream's first `steps` examples."""
        path = self._pieces(generators(seed, 2)[0])
        sets = [next(path)]
        while len(sets) * len(sets[0]) * self.hold < steps:
            sets.append(next(path))
        relevant = np.concatenate(sets)[np.arange(steps) // self.hold]
        return np.pad(relevant, [(0, 0), (0, self.inputs - self.relevant)])

    def _pieces(self, rng: Generator) -> Iterator[Floats]:
        """The path, a few blocks' worth at a time, so that a short run draws little to spare."""
        rows = block_rows(self.inputs)
        return self.path(rng, max(1, min(rows, 4 * rows // self.hold)))


@kernel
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

    @property
    def hold(self) -> int:
        return self.period

    def path(self, rng: Generator, rows: int) -> Iterator[Floats]:
        weights = rng.choice([-self.size, self.size], self.relevant).astype(np.float64)
        while True:
            path = np.empty((rows, self.relevant))
            _flip_in_turn(weights, rng.integers(self.relevant, size=rows), path)
            yield path


@kernel
def _flip_in_turn(weights: Floats, chosen: Indices, path: Floats) -> None:
    for row in range(chosen.size):
        weights[chosen[row]] *= -1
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
