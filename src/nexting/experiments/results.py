"""What a sweep found: every run, each setting's mean, each method's best, and comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.experiments import statistics
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import Protocol


@dataclass(frozen=True, eq=False)
class Results:
    """Arrays are indexed by setting, then seed. Tables are Polars frames, null where undefined."""

    protocol: Protocol
    candidates: Sequence[Candidate] = field(repr=False)
    seeds: Sequence[int] = field(repr=False)
    records: Floats = field(repr=False)
    reused: int = 0  # how many runs an earlier sweep had finished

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

    @cached_property
    def methods(self) -> dict[str, list[int]]:
        """The numbers of each method's settings."""
        methods: dict[str, list[int]] = {}
        for number, candidate in enumerate(self.candidates):
            methods.setdefault(candidate.method, []).append(number)
        return methods

    def varied(self, method: str) -> list[str]:
        """The names of the settings that differ among a method's candidates."""
        rows = [self.candidates[number].settings for number in self.methods[method]]
        names = dict.fromkeys(name for row in rows for name in row)
        return [name for name in names if len({row.get(name) for row in rows}) > 1]

    def describe(self, setting: int) -> str:
        """A setting's method, and whatever sets it apart within that method."""
        candidate = self.candidates[setting]
        names = [name for name in self.varied(candidate.method) if name in candidate.settings]
        values = ", ".join(f"{name} = {shown(candidate.settings[name])}" for name in names)
        return f"{candidate.method} ({values})" if values else candidate.method

    @cached_property
    def settings(self) -> pl.DataFrame:
        """A row for each setting: its number, its method and its values."""
        rows = [{"method": candidate.method} | candidate.settings for candidate in self.candidates]
        names = dict.fromkeys(name for row in rows for name in row)
        columns = [_column(name, [row.get(name) for row in rows]) for name in names]
        return pl.DataFrame(columns).with_row_index("setting")

    @cached_property
    def runs(self) -> pl.DataFrame:
        """A row for each run, by setting and then seed, as in runs.csv."""
        numbers = np.repeat(np.arange(len(self.candidates)), len(self.seeds))
        return self.settings[numbers].with_columns(
            seed=np.tile(self.seeds, len(self.candidates)),
            loss=pl.Series(self.losses.ravel(), nan_to_null=True),
            diverged=np.isnan(self.losses.ravel()),
        )

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """Each setting's mean loss over all seeds. The least of these is too good: see `best`."""
        return self.settings.hstack(_scores(self.losses, level))

    def mean_curves(self, level: float = 0.95) -> pl.DataFrame:
        """Each setting's learning curve and step sizes, averaged over all seeds."""
        settings, _, points = self.curves.shape
        mean, low, high = statistics.interval(self.curves, axis=1, level=level)
        columns = {
            "setting": np.repeat(np.arange(settings), points),
            "step": np.tile(self.protocol.marks, settings),
            "loss": mean.ravel(),
            "low": low.ravel(),
            "high": high.ravel(),
        }
        for column, weight in enumerate(self.protocol.watch):
            columns[f"step_size_{weight}"] = self.step_sizes[..., column].mean(axis=1).ravel()
        return pl.DataFrame(columns).fill_nan(None)

    @cached_property
    def picked_on(self) -> int:
        """How many of the first seeds pick each method's best setting, and so cannot score it."""
        return len(self.seeds) // 2 if len(self.candidates) > len(self.methods) else 0

    @cached_property
    def winners(self) -> list[int]:
        """The number of each method's best setting."""
        losses = self.losses[:, : self.picked_on or None]
        return [numbers[statistics.pick(losses[numbers])] for numbers in self.methods.values()]

    def best(self, level: float = 0.95) -> pl.DataFrame:
        """Each method's best setting, scored on seeds that had no part in picking it."""
        names = pl.DataFrame({"setting": self.winners, "best": map(self.describe, self.winners)})
        return names.hstack(_scores(self.losses[self.winners, self.picked_on :], level))

    def compare(self, settings: Sequence[int] | None = None, level: float = 0.95) -> pl.DataFrame:
        """Paired comparisons, with Holm's correction, of the methods' best settings.

        Or give the numbers of `settings` that you chose beforehand, to compare them on all seeds.
        """
        losses = self.losses[:, self.picked_on :] if settings is None else self.losses
        names = {
            number: self.candidates[number].method if settings is None else self.describe(number)
            for number in (self.winners if settings is None else settings)
        }
        rows = [
            (names[a], names[b], *statistics.paired(losses[a], losses[b], level))
            for a, b in combinations(names, 2)
        ]
        schema = {"a": str, "b": str} | dict.fromkeys(statistics.Comparison._fields, float)
        table = pl.DataFrame(rows, schema=schema, orient="row")
        return table.with_columns(p_holm=statistics.holm(table["p"])).fill_nan(None)


def shown(value: object) -> str:
    """A setting's value, short enough for a label."""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 40 else f"{text[:20]}…{text[-19:]}"


def _scores(losses: Floats, level: float) -> pl.DataFrame:
    mean, low, high = statistics.interval(losses, axis=1, level=level)
    counts = {"seeds": losses.shape[1], "diverged": np.isnan(losses).sum(axis=1)}
    return pl.DataFrame({"loss": mean, "low": low, "high": high} | counts).fill_nan(None)


def _column(name: str, values: list[Any]) -> pl.Series:
    if all(value is None or isinstance(value, Real) for value in values):
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values])
