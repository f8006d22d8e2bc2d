"""A bank of exponential smoothers for each series (Holt 1957; Winters 1960; Taylor 2003).

Each takes out one view of the seasons, follows the level at one rate, and may add the drift. They
are averaged by their recent errors (Bates and Granger 1969), so none has anything to fit.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.models.encoding.contexts import bin_of
from nexting.models.encoding.seasons import MOST_SEASONS, Season
from nexting.state import array

# The views: no season; the first, changing slowly, quickly or as a factor; and it with each other.
PLAIN, SLOW, FAST, PROPORTIONAL, SECOND, THIRD = range(VIEWS := 6)
SEASON_RATES = (0.0, 0.05, 0.3, 0.12, 0.25, 0.25)
RATES = (1.0, 0.45, 0.15, 0.03)
LEVELS = VIEWS * len(RATES)
SMOOTHERS = 2 * LEVELS  # without the drift, and with it
DRIFT_RATE, DAMPING = 0.01, 0.98
OUTLYING, FEWEST_JUDGED, WELL_KNOWN = 7.0, 12, 6  # usual errors; values; cycles
SHARPNESS = 3  # a smoother's weight is the square of this power of the least error over its own

SEASON = np.dtype(
    [(name, np.float64) for name in Season._fields[:-1]]
    + [("slots", np.int64), ("first", np.int64)],
    align=True,
)
# `effects` has the slot's effect in each of the first season's views, or else only one.
SLOT = np.dtype(
    [("effects", np.float64, 3), *((n, np.float64) for n in ("last", "earlier", "count"))],
    align=True,
)
# A season's first time, and the sum, number and last change of its slots' latest values.
CYCLE = np.dtype(
    [(n, np.float64) for n in ("began", "total", "filled", "change", "is_known")], align=True
)
SERIES = np.dtype(
    [(n, np.float64) for n in ("count", "time", "last", "drift", "drifts", "is_signed", "run")],
    align=True,
)


class Smoothers(Struct):
    step: float
    has_zero: bool  # whether 0 is a true zero of the values, so that a season may be a factor
    seasons: Any = array(MOST_SEASONS, dtype=SEASON)  # one with no slots is not there
    slots: Any = array("series", "season slots", dtype=SLOT)
    cycles: Any = array("series", MOST_SEASONS, dtype=CYCLE)
    series: Any = array("series", dtype=SERIES)
    levels: Floats = array("series", LEVELS)
    errors: Floats = array("series", SMOOTHERS)  # one step ahead

    def __init__(self, seasons: Sequence[Season], step: float, series: int, has_zero: bool) -> None:
        firsts = np.cumsum([0, *(season.slots for season in seasons)]).tolist()
        self.allocate(series=series, **{"season slots": firsts[-1]})
        self.seasons[: len(seasons)] = [
            (*s, first) for s, first in zip(seasons, firsts, strict=False)
        ]
        self.step, self.has_zero = step, has_zero

    def _restore(self) -> None:
        if not np.all(self.seasons["first"] + self.seasons["slots"] <= self.slots.shape[1]):
            raise ValueError("the seasons do not fit their slots")

    def in_use(self) -> list[Season]:
        return [Season(*season[:-1]) for season in self.seasons.tolist() if season[-2]]

    @inline
    def slot_of(self, s: int, time: float) -> int:
        season = self.seasons[s]
        slot = bin_of(time, season.origin, season.period, season.width)
        return int(season.first + min(max(slot, 0.0), season.slots - 1))

    @inline
    def write_effects(self, series: int, time: float, effects: Floats) -> None:
        """What each view's seasons add at this time, or for PROPORTIONAL multiply by, less 1."""
        effects[:] = 0.0
        for s in range(MOST_SEASONS):
            if self.cycles[series, s].is_known:
                own = self.slots[series, self.slot_of(s, time)].effects
                if s == 0:
                    effects[SLOW], effects[FAST] = own[0], own[1]
                    effects[PROPORTIONAL] = 0.0 if self.series[series].is_signed else own[2]
                    effects[SECOND] = effects[THIRD] = own[0]
                else:
                    effects[PROPORTIONAL + s] += own[0]

    @virtual
    def forecast(self, series: int, time: float, steps: int, out: Floats) -> None:
        """Each smoother's, for a time that is so many steps after the last value."""
        effects, levels, own = local(VIEWS, out), self.levels[series], self.series[series]
        self.write_effects(series, time, effects)
        reach = (1 - DAMPING**steps) / (1 - DAMPING) if steps > 1 else 1.0
        for view in range(VIEWS):
            for r in range(len(RATES)):
                i = view * len(RATES) + r
                lag = min(1 / RATES[r] - 1, own.count / 2)  # of a level behind a trend
                factor, term = (
                    (1 + effects[view], 0.0) if view == PROPORTIONAL else (1.0, effects[view])
                )
                out[i] = levels[i] * factor + term
                out[LEVELS + i] = out[i] + own.drift * (reach + lag) * factor

    @virtual
    def average(self, errors: Floats, forecasts: Floats) -> float:
        least = math.inf
        for error in errors:
            least = min(least, error)
        weights, mean, total = local(SMOOTHERS, errors), 0.0, 0.0
        for i in range(SMOOTHERS):
            weights[i] = (((least + 1e-300) / (errors[i] + 1e-300)) ** SHARPNESS) ** 2
        for i in range(SMOOTHERS):
            mean, total = mean + weights[i] * (forecasts[i] - forecasts[0]), total + weights[i]
        return float(forecasts[0] + mean / total)

    @virtual
    def update(
        self, series: int, time: float, y: float, forecasts: Floats, is_sparse: bool
    ) -> None:
        """Take in a value. `forecasts` is left with those that were made of it.

        A lone large error moves levels, and a season that is well known, only so far. But all of a
        sparse series' errors are like that, so they count in full, and by their squares.
        """
        own, levels, errors = self.series[series], self.levels[series], self.errors[series]
        before, after = local(VIEWS, levels), local(VIEWS, levels)
        most, excess = math.inf, 0.0
        if own.count:
            self.forecast(series, time, max(int((time - own.time) / self.step + 0.5), 1), forecasts)
            rate = max(2 / (own.count + 1), 0.02 / (1 + self.seasons[0].slots / 24))
            best = 0
            for i in range(SMOOTHERS):
                best = i if errors[i] < errors[best] else best
            if own.count > FEWEST_JUDGED and errors[best] > 0 and not is_sparse:
                most, error = OUTLYING * errors[best], y - forecasts[best]
                excess = error - min(max(error, -most), most)
            for i in range(SMOOTHERS):
                errors[i] = tracked(
                    errors[i], min(abs(y - forecasts[i]), 3 * most), rate, is_sparse
                )
        own.run, excess = excess, 0.0 if own.run * excess > 0 else excess
        own.is_signed = own.is_signed or y <= 0 or not self.has_zero
        self.write_effects(series, time, before)
        for s in range(MOST_SEASONS):
            if self.seasons[s].slots and (s == 0 or self.cycles[series, 0].is_known):
                self.update_season(series, s, time, y, before, most)
        self.write_effects(series, time, after)

        first, season = self.cycles[series, 0], self.seasons[0]
        if own.count and time > own.time and (first.is_known == 1 or not season.slots):
            change = (
                first.change / season.length if season.slots else (y - own.last) / (time - own.time)
            )
            own.drifts += 1
            own.drift += max(1 / own.drifts, DRIFT_RATE) * (change * self.step - own.drift)
        own.count, own.time, own.last, y = own.count + 1, time, y, y - excess
        for view in range(VIEWS):
            effect = (before[view] + after[view]) / 2
            adjusted = y / max(1 + effect, 0.05) if view == PROPORTIONAL else y - effect
            for r in range(len(RATES)):
                i = view * len(RATES) + r
                levels[i] += max(RATES[r], 1 / own.count) * (adjusted - levels[i])
        first.is_known = min(first.is_known, 1)

    @inline
    def update_season(
        self, series: int, s: int, time: float, y: float, before: Floats, most: float
    ) -> None:
        """An effect is a value less the mean of its cycle, once the first season's is taken out."""
        season, cycle = self.seasons[s], self.cycles[series, s]
        slot, rest = self.slots[series, self.slot_of(s, time)], y - (before[SLOW] if s else 0.0)
        cycle.began = cycle.began if cycle.filled else time
        cycle.change = y - slot.last if slot.count else 0.0
        cycle.total += y - slot.last
        cycle.filled += slot.count == 0
        slot.earlier, slot.last = slot.last if slot.count else y, y
        slot.count += 1
        mean = cycle.total / cycle.filled
        if cycle.is_known:
            for k in range(3):
                rate = max(SEASON_RATES[PROPORTIONAL + s if s else SLOW + k], 1 / slot.count)
                effect = rest / mean - 1 if k == 2 and mean > 0 else rest - mean
                limit = (
                    most / (mean if k == 2 and mean > 0 else 1.0)
                    if slot.count > WELL_KNOWN
                    else math.inf
                )
                slot.effects[k] += rate * min(max(effect - slot.effects[k], -limit), limit)
            return
        slot.effects[0] = rest
        if time - cycle.began < season.length - 1.5 * self.step:
            return
        # The first cycle is whole. Until now the views with this season were those without it.
        for other in self.slots[series, season.first : season.first + season.slots]:
            if other.count:
                other.effects[2] = other.effects[0] / mean - 1 if mean > 0 else 0.0
                other.effects[0] = other.effects[1] = other.effects[0] - mean
        cycle.is_known = 2
        for view in range(PROPORTIONAL + s if s else SLOW, PROPORTIONAL + s + 1 if s else VIEWS):
            self.levels[series, view * len(RATES) : (view + 1) * len(RATES)] = mean
            before[view] = 2 * (y - mean) - (slot.effects[0] + (before[SLOW] if s else 0.0))
        if s == 0:
            before[PROPORTIONAL] = 0.0 if self.series[series].is_signed else slot.effects[2]


@inline
def tracked(usual: float, error: float, rate: float, by_squares: bool) -> float:
    """A running mean of errors' sizes, or the root of one of their squares."""
    if by_squares:
        return math.sqrt(usual * usual + rate * (error * error - usual * usual))
    return usual + rate * (abs(error) - usual)
