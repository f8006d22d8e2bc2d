"""Rate tracking, from Degris et al. (2024), "Step-size optimization for continual learning"."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.tasks.base import SupervisedTask, generators, spells
from nexting.tasks.blocks import Examples, block_rows
from nexting.tasks.normals import normals


@dataclass(frozen=True, kw_only=True)
class NoisyRateTracking(SupervisedTask):
    """The only input is 1, and y = z + N(0, 1), where z takes a N(0, σ²) step with every example.

    σ is drawn afresh from U(0, `max_drift`) every `period` examples, so the best step size moves.

    Args:
        period: The examples for which one σ stands.
        max_drift: The largest σ.

    >>> from nexting.tasks import NoisyRateTracking
    >>> NoisyRateTracking(max_drift=0).best_step_sizes(2, seed=0)
    array([0., 0.])

    Degris et al. (2024), "Step-size optimization for continual learning".
    """

    period: int = 50_000
    max_drift: float = 3.0

    @property
    def width(self) -> int:
        return 1

    def stream(self, seed: int) -> Iterator[Examples]:
        drift_rng, rng = generators(seed, 2)
        rows, z = block_rows(8), np.zeros(1)
        drifts = (drift_rng.uniform(0, self.max_drift, rows) for _ in count())
        for sigmas, first, size in spells(drifts, self.period, rows):
            sigma = sigmas[np.arange(first, first + size) // self.period]
            z = z[-1] + np.cumsum(sigma * normals(rng, size))
            yield Examples(np.ones((size, 1)), z + normals(rng, size))

    def best_step_sizes(self, periods: int, seed: int = 0) -> Floats:
        """LMS's best step size α* in each of the first periods. Its error is 1/(1 - α*)."""
        sigma = generators(seed, 2)[0].uniform(0, self.max_drift, periods)
        return (np.sqrt(sigma**4 + 4 * sigma**2) - sigma**2) / 2
