"""Where a value falls on a chart, and which round values label it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.reports.dates import date_marks
from nexting.reports.timeline import LARGEST

TICKS = 5


@dataclass(frozen=True)
class Axis:
    """The range of an axis. `label` replaces the usual wording of its ticks, and `marks` them."""

    low: float
    high: float
    logarithmic: bool = False
    whole: bool = False
    label: Callable[[float], str] | None = None
    marks: tuple[tuple[float, str], ...] = ()

    @classmethod
    def of_times(cls, first: float, last: float, is_dated: bool = True) -> "Axis":
        """An axis of Unix seconds, which round dates mark, or else of whole steps."""
        low, high = (first, last) if first < last else (first - 1, first + 1)
        return cls(low, high, whole=True, marks=tuple(date_marks(low, high)) if is_dated else ())

    @classmethod
    def around(cls, values: Floats) -> "Axis":
        """An axis with a margin about all finite `values`."""
        known = values[np.isfinite(values)].clip(-LARGEST, LARGEST)
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        margin = max((high - low) / 20, abs(high) * 1e-12) if high > low else abs(high) / 10
        margin = margin if margin > 1 / LARGEST else 1.0
        return cls(low - margin, high + margin)

    @classmethod
    def from_zero(cls, values: Floats) -> "Axis":
        """An axis for losses: logarithmic where one early or wild value would flatten the rest."""
        positive = values[np.isfinite(values) & (values > 0)].clip(1 / LARGEST, LARGEST)
        if not positive.size:
            return cls(0.0, 1.0)
        high, typical = float(positive.max()), float(np.quantile(positive, 0.25))
        if high < 15 * typical:
            return cls(0.0, high * 1.05)
        return cls(max(float(positive.min()), typical / 1e3) / 1.3, high * 1.3, logarithmic=True)

    def fraction(self, values: Floats | float) -> Floats:
        """From 0 at the low end to 1 at the high end. What lies outside goes to the edge."""
        points = np.append([self.low, self.high], values).clip(self.low, self.high)
        points = np.log(points) if self.logarithmic else points
        return np.asarray((points[2:] - points[0]) / (points[1] - points[0]))

    def ticks(self) -> list[tuple[float, str]]:
        """Round values as fractions of the axis, each with its label."""
        if self.marks:
            return [(float(self.fraction(value)[0]), label) for value, label in self.marks]
        values = self._powers_of_ten() if self.logarithmic else self._multiples()
        labels = map(self.label, values) if self.label else _distinct_labels(values)
        return list(zip(self.fraction(np.array(values)).tolist(), labels, strict=True))

    def _multiples(self) -> list[float]:
        rough = max((self.high - self.low) / (TICKS + 1), float(self.whole))
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * k for k in (1, 2, 5, 10) if unit * k >= rough)
        first, last = math.ceil(self.low / step), math.floor(self.high / step + 1e-9)
        return [k * step for k in range(first, last + 1)]

    def _powers_of_ten(self) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
        leading = (1, 3) if len(powers) <= 4 else (1,)
        values = (k * 10.0**p for p in powers[:: 1 + len(powers) // 8] for k in leading)
        return [value for value in values if self.low <= value <= self.high]


def _distinct_labels(values: list[float]) -> list[str]:
    for digits in range(7, 17):
        labels = [f"{value:,.{digits}g}" for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels
