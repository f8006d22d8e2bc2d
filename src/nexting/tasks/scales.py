"""Another task, with its inputs measured in units that change. The targets stay as they were."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nexting.errors import InputError
from nexting.tasks.base import SupervisedTask, generators
from nexting.tasks.blocks import Examples
from nexting.tasks.linear import SignFlips
from nexting.tasks.normals import normals


@dataclass(frozen=True, kw_only=True)
class RescaledTask(SupervisedTask):
    """Each input of `task` is multiplied by its own factor, within `decades` powers of ten of 1."""

    task: SupervisedTask = field(default_factory=SignFlips)
    decades: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.task, SupervisedTask):
            raise InputError(f"task must be a supervised task, not {self.task!r}.")

    @property
    def width(self) -> int:
        return self.task.width

    def scale_generator(self, seed: int) -> np.random.Generator:
        """Independent of the inner task's generators, even if that task is rescaled too."""
        return generators(seed, 1, purpose=repr(self.task))[0]


@dataclass(frozen=True, kw_only=True)
class ShiftingScales(RescaledTask):
    """Another task, whose inputs' units jump. Each factor is uniform in its logarithm.

    Args:
        task: The task whose inputs are rescaled.
        decades: Each input's factor stays within so many powers of ten of 1.
        period: The examples from one jump to the next.

    >>> from nexting.tasks import ShiftingScales, SignFlips
    >>> scaled, plain = ShiftingScales().sample(9), SignFlips().sample(9)
    >>> np.array_equal(scaled.y, plain.y), np.array_equal(scaled.X, plain.X)
    (True, False)
    """

    period: int = 2000

    def stream(self, seed: int) -> Iterator[Examples]:
        rng = self.scale_generator(seed)
        exponents, age = rng.uniform(-1, 1, (1, self.width)), 0
        for X, y in self.task.blocks(seed):
            changes, next_age = divmod(age + len(X), self.period)
            exponents = np.vstack([exponents[-1], rng.uniform(-1, 1, (changes, self.width))])
            scales = 10 ** (self.decades * exponents)
            yield Examples(X * scales[(age + np.arange(len(X))) // self.period], y)
            age = next_age


@dataclass(frozen=True, kw_only=True)
class DriftingScales(RescaledTask):
    """Another task, whose inputs' units drift from 1, by a random walk between two walls.

    Args:
        task: The task whose inputs are rescaled.
        decades: Each input's factor stays within so many powers of ten of 1.
        drift: The standard deviation of a step, in decades.

    >>> from nexting.tasks import DriftingScales, SignFlips
    >>> factors = DriftingScales().sample(999).X / SignFlips().sample(999).X
    >>> bool(0.1 <= factors.min() < 1 < factors.max() <= 10)
    True
    """

    drift: float = 0.005

    def stream(self, seed: int) -> Iterator[Examples]:
        rng = self.scale_generator(seed)
        walk, wall = np.zeros((1, self.width)), self.decades
        for X, y in self.task.blocks(seed):
            walk = walk[-1] + self.drift * normals(rng, *X.shape).cumsum(axis=0)
            reflected = abs((walk - wall) % (4 * wall) - 2 * wall) - wall if wall else 0.0
            yield Examples(X * np.exp(np.log(10) * reflected), y)
