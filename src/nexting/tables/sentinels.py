"""Numbers such as -200 and 9999, which an exporter may have written where it had no value."""

import re
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from nexting.state import Settings

MOST_COLUMNS, MOST_SUSPECTS = 100, 4

_is_suspect = re.compile(r"-?9{2,}(\.9+)?|-[1-9]00+|-?3276[78]|65535|-?214748364[78]").fullmatch


@dataclass(frozen=True)
class Extremes(Settings):
    """The range of a column's ordinary numbers, and how often each suspect lay beyond it."""

    low: float = float("inf")
    high: float = -float("inf")
    suspects: dict[float, int] = field(default_factory=dict)

    def after(self, numbers: pl.Series) -> "Extremes":
        ends: Any = numbers.min(), numbers.max()
        if ends[0] is None or (self.low <= ends[0] and ends[1] <= self.high):
            return self
        for end in ends:
            has_room = end in self.suspects or len(self.suspects) < MOST_SUSPECTS
            if has_room and _is_suspect(f"{end:.15g}"):
                count = self.suspects.get(end, 0) + int((numbers == end).sum())
                counted = Extremes(self.low, self.high, self.suspects | {end: count})
                return counted.after(numbers.filter(numbers != end))
        return Extremes(min(self.low, ends[0]), max(self.high, ends[1]), self.suspects)

    def sentinels(self) -> list[float]:
        """The suspects that recur, further from the other numbers than those are apart."""
        spread = self.high - self.low
        return [
            value
            for value, count in self.suspects.items()
            if count > 1 and 0 < spread < max(self.low - value, value - self.high)
        ]
