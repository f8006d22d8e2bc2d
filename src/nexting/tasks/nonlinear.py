"""A drifting task that no linear model can learn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nexting.tasks.base import SupervisedTask, generators
from nexting.tasks.blocks import Examples, block_rows
from nexting.tasks.linear import PeriodicChange
from nexting.tasks.normals import normals


@dataclass(frozen=True, kw_only=True)
class DriftingRidges(SupervisedTask):
    """y = Σ_j v_j (|u_j·x| - √(2/π)) + noise, with independent N(0, 1) inputs.

    y has mean 0 and is the same for x and -x, so the best linear prediction is always 0.

    Args:
        inputs: How many there are.
        ridges: The number of unit directions u, which are fixed.
        period: Each v is a sine wave of so many examples.
        noise: Its standard deviation.

    >>> from nexting.tasks import DriftingRidges
    >>> X, y = DriftingRidges().sample(20_000)
    >>> bool(abs(X.T @ y / len(y)).max() < 0.03)
    True
    """

    inputs: int = 5
    ridges: int = 3
    period: int = 20_000
    noise: float = 0.1

    @property
    def width(self) -> int:
        return self.inputs

    def stream(self, seed: int) -> Iterator[Examples]:
        path_rng, rng = generators(seed, 2)
        directions = normals(path_rng, self.inputs, self.ridges)
        directions /= np.linalg.norm(directions, axis=0)
        waves = PeriodicChange(inputs=self.ridges, relevant=self.ridges, period=self.period)
        for v in waves.path(path_rng, block_rows(max(self.inputs, self.ridges))):
            X = normals(rng, len(v), self.inputs)
            heights = abs(X @ directions) - np.sqrt(2 / np.pi)
            yield Examples(X, (v * heights).sum(axis=1) + self.noise * normals(rng, len(v)))
