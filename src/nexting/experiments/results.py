"""What a sweep found on one task."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.experiments import statistics
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import Measure, Protocol
from nexting.experiments.scores import Scores


@dataclass(frozen=True, eq=False)
class Results(Scores):
    """Every run's loss, learning curve and watched step sizes, with the tables of `Scores`."""

    protocol: Protocol
    candidates: Sequence[Candidate] = field(repr=False)
    seeds: Sequence[int] = field(repr=False)
    records: Floats = field(repr=False)
    reused: int = 0  # how many runs an earlier sweep had finished
    devices: frozenset[str] = frozenset()

    @property
    def device(self) -> str:
        """What the runs were computed on."""
        return "; ".join(sorted(self.devices))

    @property
    def measure(self) -> Measure:
        return self.protocol.measure

    @property
    def losses(self) -> Floats:
        """Each run's mean loss after the burn-in; NaN if it diverged."""
        return self.records[:, :, 0]

    @property
    def curves(self) -> Floats:
        """Each run's mean loss over the steps that lead up to each of `protocol.marks`."""
        return self.records[:, :, 1 : 1 + self.protocol.marks.size]

    @property
    def step_sizes(self) -> Floats:
        """At each of `protocol.marks`, the step size of each watched weight."""
        shape = *self.curves.shape, len(self.protocol.watch)
        return self.records[:, :, 1 + self.protocol.marks.size :].reshape(shape)

    def mean_curves(self, level: float = 0.95) -> pl.DataFrame:
        """Each setting's learning curve and step sizes, averaged over all seeds."""
        settings, _, points = self.curves.shape
        mean, low, high = statistics.interval(self.curves, axis=1, level=level)
        columns = {
            "setting": np.repeat(np.arange(settings), points),
            self.measure.along.lower(): np.tile(self.protocol.marks, settings),
            self.measure.column: mean.ravel(),
            "low": low.ravel(),
            "high": high.ravel(),
        }
        for column, weight in enumerate(self.protocol.watch):
            columns[f"step_size_{weight}"] = self.step_sizes[..., column].mean(axis=1).ravel()
        return pl.DataFrame(columns).fill_nan(None)
