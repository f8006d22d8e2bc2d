"""What a replication yields: figures with the data behind them, and numbers with their checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# "published": shown by the authors. "reference": from an independent implementation of their
# equations, where they print no number. "exact": from linear algebra. "claim": a comparison that
# the authors make in words.
Source = Literal["published", "reference", "exact", "claim"]


@dataclass(frozen=True)
class Check:
    """One number of ours beside the one expected."""

    quantity: str
    source: Source
    expected: float
    ours: float
    tolerance: str
    passed: bool

    @classmethod
    def near(
        cls, quantity: str, ours: float, expected: float, tolerance: float, source: Source
    ) -> Self:
        """Ours must be within `tolerance` of `expected`."""
        passed = bool(abs(ours - expected) <= tolerance)
        return cls(quantity, source, float(expected), float(ours), f"± {tolerance:g}", passed)

    @classmethod
    def below(
        cls, quantity: str, ours: float, expected: float, source: Source, limit: float | None = None
    ) -> Self:
        """Ours must be under `expected`, or under `limit` where that figure does not reproduce."""
        limit = expected if limit is None else limit
        passed = bool(ours < limit)
        return cls(quantity, source, float(expected), float(ours), f"< {limit:.4g}", passed)


@dataclass(frozen=True)
class Plate:
    """A figure, written as NAME.png and so on, and the equally long columns behind it: NAME.csv."""

    name: str
    figure: "Figure"
    columns: Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Replication:
    title: str
    plates: Sequence[Plate]
    checks: Sequence[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)
