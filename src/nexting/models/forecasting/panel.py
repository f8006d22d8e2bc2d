"""Each series' recent rows, and smoothers that trail them by one path.

The smoothers wait at an origin until the next `steps` rows have come. Those rows then become
examples, with what the smoothers would have said of them, and only then do the smoothers move on.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip, is_known
from nexting.models.encoding.clock import Clock
from nexting.models.encoding.seasons import Season
from nexting.models.encoding.smoothers import RATES, SLOW, SMOOTHERS, Smoothers, tracked
from nexting.models.forecasting.inputs import Inputs
from nexting.models.forecasting.regression import Regression
from nexting.state import array

SHORTEST_RING, FIRST_PATH, JITTER = 32, 4, 3
MOST_REGRESSED = 12  # inputs
WILD, FEWEST_JUDGED = 5.0, 12  # times the largest target so far, of at least so many
SCALE_RATE, PRIOR_PATHS = 0.002, 6.0
INTERMITTENT = 0.2  # the share of zeros from which a series is judged by its squared errors

SERIES = np.dtype(
    [(name, np.int64) for name in ("first", "origin", "newest", "due", "blanks", "is_signed")]
    + [(name, np.float64) for name in ("nonzeros", "largest", "wild")]
    + [(name, np.float64) for name in ("count", "last", "before", "began", "mean", "zeros")]
    + [(name, np.float64) for name in ("change", "power", "seasonal_change", "seasonal_count")]
    + [(name, np.float64) for name in ("far_count", "run")]
)


class Panel(Struct):
    """A series' ticks count its steps from 1. The ring holds those from `first` to `newest`."""

    steps: int
    rows: int
    started: int  # series that have had a row
    old_rows: int  # that were left out, being no later than their series' last
    wild_targets: int
    paths: int  # how many have been made,
    examples: int  # and how many examples they could have had
    short_lag: int = 1  # the seasons' lengths, in steps
    long_lag: int = 2
    usual_unit: float  # the mean logarithm, for a series that has not yet varied
    usual_growth: float  # and that of a series' errors over whole paths, over those of one step
    growths: float  # their weight
    clock: Clock
    smoothers: Smoothers
    inputs: Inputs
    regression: Regression
    series: Any = array("series", dtype=SERIES)
    far_errors: Floats = array("series", SMOOTHERS)  # each smoother's, over whole paths
    targets: Floats = array("series", "ring")
    times: Floats = array("series", "ring")

    def __init__(self, steps: int) -> None:
        self.steps, self.clock, self.inputs = steps, Clock(), Inputs(SHORTEST_RING)
        self.smoothers = Smoothers([], 1.0, 1, has_zero=True)
        self.regression = Regression(1, 1, 1)
        self.allocate(series=1, ring=SHORTEST_RING)

    def _restore(self) -> None:
        if self.targets.shape[1].bit_count() != 1 or min(self.short_lag, self.long_lag) < 1:
            raise ValueError("the panel's ring does not fit its lags")
        if (
            self.regression.seasons.shape[1] != max(self.smoothers.seasons["slots"][0], 1)
            or self.regression.own.width // 2 > self.inputs.columns.size
        ):
            raise ValueError("the panel's regression does not fit its season and inputs")

    def add_input(self, is_category: bool) -> None:
        self.inputs.add(is_category)
        if (count := self.inputs.columns.size) <= MOST_REGRESSED:
            self.regression = Regression(
                len(self.series), self.regression.seasons.shape[1], 2 * count
            )

    def double_ring(self) -> None:
        self.targets, self.times = np.tile(self.targets, 2), np.tile(self.times, 2)
        self.inputs.held = np.tile(self.inputs.held, 2)

    def use(self, seasons: Sequence[Season], lags: tuple[int, int]) -> None:
        """Start each series' smoothers again. They must then `rewind`."""
        step, (self.short_lag, self.long_lag) = self.clock.step or 1.0, lags
        self.smoothers = Smoothers(seasons, step, len(self.series), has_zero=True)
        self.regression.start_again(max(self.smoothers.seasons["slots"][0], 1))
        self.far_errors[:] = 0.0
        for name in SERIES.names[SERIES.names.index("count") :]:  # type: ignore[index, union-attr]
            self.series[name] = 0.0

    def latest(self, series: int, steps: int) -> tuple[Floats, Floats]:
        """The times and targets that a series had in its last steps."""
        own = self.series[series]
        ticks = np.arange(max(own["first"], own["newest"] - steps + 1, 1), own["newest"] + 1)
        places = ticks % self.targets.shape[1]
        places = places[~np.isnan(self.targets[series, places])]
        return self.times[series, places], self.targets[series, places]

    @inline
    def place(self, series: int, tick: int) -> int:
        """In the ring, or -1."""
        own = self.series[series]
        return tick & self.targets.shape[1] - 1 if max(own.first, 1) <= tick <= own.newest else -1

    @inline
    def target(self, series: int, tick: int) -> float:
        place = self.place(series, tick)
        return float(self.targets[series, place]) if place >= 0 else np.nan

    @inline
    def phase(self, series: int, tick: int) -> float:
        """The time by which seasons go. Rows with no regular step count as one each."""
        return (
            float(self.times[series, self.place(series, tick)]) if self.clock.step else 1.0 * tick
        )

    @virtual
    def hold(self, series: int, steps: int, time: float, y: float, values: Floats) -> None:
        """Put a row in the ring, so many steps after the newest."""
        own, ring = self.series[series], self.targets.shape[1]
        self.started += own.newest == 0
        own.newest += steps
        own.first = max(own.first, own.newest - ring + 1)
        for tick in range(max(own.newest - steps + 1, own.first), own.newest):
            self.targets[series, tick & ring - 1] = np.nan
            self.inputs.skip(series, tick & ring - 1)
        place = own.newest & ring - 1
        self.targets[series, place], self.times[series, place] = y, time
        self.inputs.hold(series, place, values)
        own.is_signed |= y < 0

    @inline
    def tamed(self, series: int, y: float) -> float:
        """A target far larger than any before counts as the last one, unless its like has come."""
        own = self.series[series]
        if own.nonzeros >= FEWEST_JUDGED and abs(y) > WILD * max(own.largest, own.wild / 2):
            own.wild, self.wild_targets = abs(y), self.wild_targets + 1
            return self.target(series, own.newest)
        own.nonzeros, own.largest = own.nonzeros + (y != 0), max(own.largest, abs(y))
        return y

    @inline
    def fill_gap(self, series: int, time: float, y: float, values: Floats) -> bool:
        """Put a row that has come late in the ring, if its place is there and empty."""
        own, clock = self.series[series], self.clock
        last, clock.times[series] = clock.times[series], time
        place = self.place(series, own.newest - clock.steps_to(series, last))
        clock.times[series] = last
        if not (clock.step and time < last and place >= 0) or is_known(self.targets[series, place]):
            return False
        self.targets[series, place], self.times[series, place] = y, time
        self.inputs.hold(series, place, values)
        return True

    @inline
    def unit(self, series: int) -> float:
        """The usual error of a naive forecast."""
        own = self.series[series]
        unit = 0.05 * own.change + (own.seasonal_change if own.seasonal_count > 3 else own.change)
        unit = math.sqrt(own.power / 2) if own.zeros > INTERMITTENT else unit
        if unit > 1e-12 * abs(own.last):
            return float(unit)
        return 0.1 * abs(own.last) or 0.5 * math.exp(self.usual_unit)

    @inline
    def is_regressed(self, series: int) -> bool:
        return bool(self.inputs.columns.size and not self.series[series].is_signed)

    @inline
    def regressors(self, series: int, tick: int, x: Floats) -> int:
        """Write them, and return the slot of the season."""
        self.inputs.regressors(series, self.place(series, tick), x)
        has_season = self.smoothers.seasons[0].slots > 0
        return self.smoothers.slot_of(0, self.phase(series, tick)) if has_season else 0

    @inline
    def caution(self, series: int) -> float:
        """Units to add to the least of many errors, which is too hopeful."""
        return float(1e-3 + 2 / max(self.series[series].count, 1) ** 1.5)

    @inline
    def least_errors(self, series: int) -> tuple[float, float]:
        """In units: the best smoother's one step ahead, and the best one's over whole paths."""
        near = far = math.inf
        for i in range(SMOOTHERS):
            near = min(near, self.smoothers.errors[series, i])
            far = min(far, self.far_errors[series, i])
        unit, caution = self.unit(series), self.caution(series)
        return near / unit + caution, max(far, near) / unit + caution

    @inline
    def error_growth(self, series: int, own: float) -> float:
        """A series' own, drawn to the usual one while it has had few paths."""
        count = self.series[series].far_count + 1
        prior = PRIOR_PATHS * self.steps * min(self.growths / count / 100, 1.0)
        return float(own + (self.usual_growth - own) * prior / (prior + count))

    @virtual
    def judge(self, series: int) -> None:
        """Score each smoother on the rows that have come since the origin."""
        own, errors = self.series[series], self.far_errors[series]
        forecasts, least_rate = local(SMOOTHERS, errors), 0.02 / (1 + self.short_lag / 24)
        for tick in range(own.origin + 1, min(own.newest, own.origin + self.steps) + 1):
            y = self.target(series, tick)
            if own.count and is_known(y):
                self.smoothers.forecast(
                    series, self.phase(series, tick), tick - own.origin, forecasts
                )
                own.far_count += 1
                rate = max(2 / (own.far_count + 1), min(least_rate, 0.2 / self.steps))
                for i in range(SMOOTHERS):
                    errors[i] = tracked(errors[i], y - forecasts[i], rate, own.zeros > INTERMITTENT)

    @virtual
    def advance(self, series: int, tick: int, teaches: bool) -> None:
        """Move the origin to a tick, if that has a target. With `teaches`, to all series' gain."""
        own, y = self.series[series], self.target(series, tick)
        if not is_known(y):
            return
        forecasts, unit = local(SMOOTHERS, self.far_errors[series]), self.unit(series)
        self.smoothers.update(
            series, self.phase(series, tick), y, forecasts, own.zeros > INTERMITTENT
        )
        if self.is_regressed(series):
            x, rate = local(self.regression.own.width, forecasts), 0.02 / (1 + self.short_lag / 24)
            self.regression.update(series, self.regressors(series, tick, x), x, y, rate, teaches)
        if own.count and teaches:
            error = y - forecasts[(SLOW + 1) * len(RATES) - 1]
            self.inputs.associate(series, self.place(series, tick), clip(error / unit, 8.0))
        if own.count:
            rate = max(1 / own.count, SCALE_RATE)
            own.change += rate * (abs(y - own.last) - own.change)
            own.power += rate * ((y - own.last) ** 2 - own.power)
        change = abs(y - self.target(series, tick - self.short_lag))
        if is_known(change):
            own.seasonal_count += 1
            rate = max(1 / own.seasonal_count, SCALE_RATE)
            own.seasonal_change += rate * (change - own.seasonal_change)
        own.count += 1
        own.before, own.last, own.origin = own.last if own.count > 1 else y, y, tick
        own.mean += max(1 / own.count, SCALE_RATE / 4) * (y - own.mean)
        own.began = own.mean if own.count <= 6 else own.began
        own.zeros += max(1 / own.count, 0.02) * ((y == 0) - own.zeros)
        own.run = own.run + 1 if y else 0.0
        if (1 - own.zeros) ** own.run < 1e-4:  # too long a run without one, as after a launch
            own.zeros /= 2

    @inline
    def catch_up(self, series: int) -> None:
        own = self.series[series]
        self.judge(series)
        for tick in range(max(own.origin + 1, own.first), own.newest + 1):
            self.advance(series, tick, False)

    @inline
    def plan_path(self, series: int) -> None:
        """Paths start short, and differ in length so that origins fall all round a season."""
        own = self.series[series]
        jitter = int(JITTER * uniform(7, self.paths, 0)) if self.steps > 2 else 0
        own.due = own.origin + min(self.steps, max(FIRST_PATH, int(own.count) // 2)) + jitter
        self.paths += 1
        if own.change:
            rate = max(1 / self.paths, SCALE_RATE)
            self.usual_unit += rate * (math.log(self.unit(series)) - self.usual_unit)
        if own.change and own.far_count:
            near, far = self.least_errors(series)
            self.growths += own.far_count
            rate = max(own.far_count / self.growths, SCALE_RATE)
            self.usual_growth += rate * (math.log(far / near) - self.usual_growth)
