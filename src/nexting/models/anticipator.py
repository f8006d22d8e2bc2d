"""Nexting: each signal's coming average at several timescales (Modayil, White, Sutton 2014)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.jit import chunks, uninterrupted
from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.learners.inputs import floats, numbers
from nexting.models.coming_averages import ComingAverages
from nexting.models.encoding.columns import ColumnReader, Name
from nexting.models.encoding.frames import read_table
from nexting.state import Saveable

GROUP = 64  # columns that inform each other, so that cost grows linearly with the columns
MAX_TIMESCALE = 1e9


class Anticipator(Saveable):
    """At row t, predicts (1 - γ) Σ γᵏ s(t + 1 + k), with γ = 1 - 1/timescale. Nothing to tune.

    That is the average of a signal s over the coming rows. A missing reading repeats the last one.

    Args:
        timescales: In rows.
        signals: The columns that it predicts, by default all.
        columns: Those that it reads: by default, the numeric columns of its first rows.

    >>> anticipator = nx.Anticipator(timescales=[1, 100])
    >>> for t in range(1000):
    ...     coming = anticipator.learn({"light": t % 2 * 10})
    >>> round(coming["light@1"]), round(coming["light@100"])
    (0, 5)

    Modayil, White and Sutton (2014), "Multi-timescale nexting in a reinforcement learning robot".
    """

    def __init__(
        self,
        timescales: float | Sequence[float],
        signals: Sequence[Name] | None = None,
        columns: Sequence[Name] | None = None,
    ) -> None:
        given = np.atleast_1d(floats(timescales, "timescales"))
        numbers(given, "timescales", (max(given.size, 1),), 1, MAX_TIMESCALE)
        self.timescales: list[float] = list(dict.fromkeys(given.tolist()))
        self.signals: list[Name] = list(dict.fromkeys(_names(signals)))
        self.columns: list[Name] = []
        self.groups: list[list[ComingAverages]] = []  # by group of columns, then by timescale
        self.rows = 0
        if columns is not None:
            self._choose(_names(columns))

    def _restore(self) -> None:
        for first, group in zip(range(0, len(self.columns), GROUP), self.groups, strict=True):
            if any(each.columns.size != len(self.columns[first:][:GROUP]) for each in group):
                raise ValueError("the coming averages do not fit the columns")

    @property
    def names(self) -> list[str]:
        """`SIGNAL@TIMESCALE` for each prediction, in order."""
        return [f"{signal}@{scale:.12g}" for signal in self.signals for scale in self.timescales]

    def learn(self, x: Any) -> dict[str, float]:
        """Take in one row, a dict or an array, and return each prediction by name."""
        predictions = self.learn_many([x])[0]
        return dict(zip(self.names, predictions.tolist(), strict=True))

    def learn_many(self, X: Any) -> Floats:
        """Take in an array, a dataframe or a list of dicts. Returns a column for each name."""
        reader = ColumnReader()
        reader.kinds = dict.fromkeys(self.columns, ("number",))
        table = read_table(X, self.columns or None, reader)
        found = {c.name: j for j, c in enumerate(table.columns) if c.kind == "number"}
        count = len(table.values)
        if not self.columns and count:
            if unknown := [name for name in self.signals if name not in found]:
                raise InputError(f"There is no numeric column named {unknown[0]!r}.")
            self._choose(list(found))
        readings = np.c_[table.values, np.full(count, np.nan)]
        places = {name: k for k, name in enumerate(self.signals)}
        out = np.empty((count, len(self.signals), len(self.timescales)))
        for span in chunks(count, 100 * len(self.columns) * len(self.timescales)):
            with uninterrupted():
                for group, groups in enumerate(self.groups):
                    names = self.columns[group * GROUP : (group + 1) * GROUP]
                    some = readings[span].take([found.get(name, -1) for name in names], axis=1)
                    for scale, averages in enumerate(groups):
                        signals = [places[names[j]] for j in averages.signals]
                        out[span, signals, scale] = averages.learn_many(some)
                self.rows += span.stop - span.start
        return out.reshape(count, len(self.signals) * len(self.timescales))

    def describe(self) -> dict[str, Any]:
        signals = [str(name) for name in self.signals]
        return {"rows": self.rows, "signals": signals, "timescales": self.timescales}

    def _choose(self, columns: list[Name]) -> None:
        columns = list(dict.fromkeys([*columns, *self.signals]))
        if not columns:
            raise InputError("There is no numeric column to anticipate.")
        self.columns, self.signals = columns, self.signals or columns
        wanted = set(self.signals)
        for start in range(0, len(columns), GROUP):
            names = columns[start : start + GROUP]
            signals = [j for j, name in enumerate(names) if name in wanted]
            self.groups.append(
                [ComingAverages(n, len(names), signals) for n in self.timescales if signals]
            )


def _names(names: Sequence[Name] | None) -> list[Name]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)
