"""Tables of settings × seeds: each setting's mean, each method's best, and comparisons."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.experiments import statistics
from nexting.experiments.candidates import Candidate, described, varied
from nexting.experiments.protocol import Measure
from nexting.reports import typeset


class Scores:
    """Arrays are indexed by setting, then seed. Tables are Polars frames, null where undefined."""

    candidates: Sequence[Candidate]
    seeds: Sequence[int]

    if TYPE_CHECKING:

        @property
        def losses(self) -> Floats: ...

        @property
        def measure(self) -> Measure: ...

    @cached_property
    def methods(self) -> dict[str, list[int]]:
        """The numbers of each method's settings."""
        methods: dict[str, list[int]] = {}
        for number, candidate in enumerate(self.candidates):
            methods.setdefault(candidate.method, []).append(number)
        return methods

    def varied(self, method: str) -> list[str]:
        """The names of the settings that differ among a method's candidates."""
        return self._varied[method]

    @cached_property
    def _varied(self) -> dict[str, list[str]]:
        return {
            method: varied([self.candidates[number].settings for number in numbers])
            for method, numbers in self.methods.items()
        }

    def describe(self, setting: int) -> str:
        """A setting's method, and whatever sets it apart within that method."""
        candidate = self.candidates[setting]
        return described(candidate.method, candidate.settings, self.varied(candidate.method))

    @cached_property
    def settings(self) -> pl.DataFrame:
        """A row for each setting: its number, its method and its values."""
        rows = [{"method": candidate.method} | candidate.settings for candidate in self.candidates]
        return table_of(rows).with_row_index("setting")

    @cached_property
    def runs(self) -> pl.DataFrame:
        """A row for each run, by setting and then seed, as in runs.csv."""
        numbers = np.repeat(np.arange(len(self.candidates)), len(self.seeds))
        return self.settings[numbers].with_columns(
            pl.Series("seed", np.tile(self.seeds, len(self.candidates))),
            pl.Series(self.measure.column, self.losses.ravel(), nan_to_null=True),
            diverged=np.isnan(self.losses.ravel()),
        )

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """Each setting's mean over all seeds. The best of these is too good: see `best`."""
        return self.settings.hstack(self._means(self.losses, level))

    @cached_property
    def picked_on(self) -> int:
        """How many of the first seeds pick each method's best setting, and so cannot score it."""
        return len(self.seeds) // 2 if len(self.candidates) > len(self.methods) else 0

    def pick(self, settings: Sequence[int]) -> int:
        """Which of these settings is best, on the seeds that pick."""
        losses = self.losses[list(settings), : self.picked_on or None]
        return settings[statistics.pick(-losses if self.measure.is_reward else losses)]

    @cached_property
    def winners(self) -> list[int]:
        """The number of each method's best setting."""
        return [self.pick(numbers) for numbers in self.methods.values()]

    def best(self, level: float = 0.95) -> pl.DataFrame:
        """Each method's best setting, scored on seeds that had no part in picking it."""
        names = pl.DataFrame({"setting": self.winners, "best": map(self.describe, self.winners)})
        return names.hstack(self._means(self.losses[self.winners, self.picked_on :], level))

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

    def caveats(self) -> list[str]:
        """What a reader of `best` must know of how the settings were picked."""
        if self.picked_on:
            return [
                f"Seeds that pick the best settings: {self.picked_on:,}. The others score them."
            ]
        if len(self.candidates) > len(self.methods):
            return ["One seed both picks and scores the best settings, which flatters them."]
        return []

    def _repr_html_(self) -> str:
        return typeset.html(self.best(), " ".join(self.caveats()))

    def _means(self, losses: Floats, level: float) -> pl.DataFrame:
        mean, low, high = statistics.interval(losses, axis=1, level=level)
        counts = {"seeds": losses.shape[1], "diverged": np.isnan(losses).sum(axis=1)}
        means = {self.measure.column: mean, "low": low, "high": high}
        return pl.DataFrame(means | counts).fill_nan(None)


def table_of(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Settings as columns of numbers, or else of text."""
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame([_column(name, [row.get(name) for row in rows]) for name in names])


def _column(name: str, values: list[Any]) -> pl.Series:
    if all(value is None or isinstance(value, Real) for value in values):
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values])
