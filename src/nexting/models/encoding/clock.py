"""The usual step of a time column, by which lags, seasons and horizons are counted.

It is the commonest of the latest intervals between a series' rows, or else the shortest, if the
rest are its multiples. With neither, as with orders, there is no step, and each row counts as one.
Times of the week at which no row ever comes, such as a market's weekends, are not steps.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import is_known
from nexting.models.encoding.calendar import (
    DAY,
    HOUR,
    MONDAY,
    MONTH,
    WEEK,
    day_of_month,
    months_later,
)
from nexting.state import array

INTERVALS = 32
JITTER = 0.1  # of a step
COMMON, WHOLE = 0.35, 0.85  # the least shares of intervals that are one step, and whole steps
FEWEST_FITS, WIDEST = 0.1, 60  # where most steps are missed: their share, and the steps in a gap
FINEST_SLOT = 300.0  # seconds
LONGEST_GAP = 2.0**40  # steps


class Clock(Struct):
    step: float = 0.0
    months: int = 0  # in a step, if it follows the calendar's
    is_dated: bool = True  # or else times are an index
    changes: int = 0  # of the step
    seen: int = 0
    misfits: int = 0
    started: int = 0  # series
    fits: int = 0  # intervals that were the step, since it last changed
    slots: int = 0  # steps in a week, if it has a whole number of them
    open_slots: int = 0
    since_opening: int = 0  # rows since one came at a new time of the week,
    opened: float = 0.0  # that row's time,
    quiet: float = 0.0  # and the farthest from it that they have reached
    intervals: Floats = array(INTERVALS)
    is_open: Any = array(int(WEEK / FINEST_SLOT), dtype=np.bool_)
    times: Floats = array("series", fill=np.nan)  # of each series' last row
    ticks: Indices = array("series", dtype=np.int64)  # and the steps up to its next

    def __init__(self) -> None:
        self.allocate(series=1)

    @inline
    def has_closures(self) -> bool:
        is_settled = self.since_opening >= 1.5 * self.open_slots > 0 and self.quiet >= WEEK
        return is_settled and 8 * self.open_slots <= 7 * self.slots

    @inline
    def slot_of(self, time: float) -> int:
        return int((time - MONDAY) % WEEK / self.step + 0.01) % self.slots

    @virtual
    def steps_to(self, series: int, time: float) -> int:
        """From the series' last row. A time that is unknown, or not later, counts as the next."""
        last = self.times[series]
        if not (self.step > 0 and last < time and is_known(time)):
            return 1
        steps = int(min((time - last) / self.step + 0.5, LONGEST_GAP))
        if steps > 1 and self.has_closures():
            weeks, rest, first = steps // self.slots, steps % self.slots, self.slot_of(last)
            steps = weeks * self.open_slots
            for slot in range(first + 1, first + 1 + rest):
                steps += self.is_open[slot % self.slots]
        return max(steps, 1)

    @virtual
    def after(self, time: float, steps: int) -> float:
        """The time so many steps later."""
        if self.months:
            return months_later(time, steps * self.months)
        if steps < 1 or not (self.has_closures() and is_known(time)):
            return time + steps * self.step
        weeks, first, passed = (steps - 1) // self.open_slots, self.slot_of(time), 0
        steps -= weeks * self.open_slots
        while steps:
            passed += 1
            steps -= self.is_open[(first + passed) % self.slots]
        return time + weeks * WEEK + passed * self.step

    @virtual
    def observe(self, series: int, time: float, steps: int) -> None:
        """A series' next row has come, so many steps after its last."""
        last = self.times[series]
        self.times[series] = time if is_known(time) else self.after(last, steps)
        if not is_known(time):
            return
        self.started += not is_known(last)
        if is_known(last):
            self.intervals[self.seen % INTERVALS] = time - last
            self.seen += 1
            if abs(time - last - self.step) < JITTER * self.step:
                self.fits += 1
            else:
                self.misfits += 1
                if self.seen < INTERVALS or self.misfits % 8 == 0:
                    self.infer(last, time)
        if self.slots and self.is_open[self.slot_of(time)]:
            self.since_opening += 1
            self.quiet = max(self.quiet, abs(time - self.opened))
        elif self.slots:
            self.is_open[self.slot_of(time)], self.since_opening = True, 0
            self.open_slots, self.opened, self.quiet = self.open_slots + 1, time, 0.0

    @inline
    def share_of_whole(self, step: float, tolerance: float) -> float:
        """Of the latest intervals, those that are whole steps."""
        count, whole = min(self.seen, INTERVALS), 0
        for interval in self.intervals[: count if step > 0 else 0]:
            whole += abs(interval / step - max(math.floor(interval / step + 0.5), 1)) < tolerance
        return whole / count

    @inline
    def months_in(self, step: float, last: float, time: float, do_intervals_vary: bool) -> int:
        """If times keep to a day of the month, or near one, as its last working day does."""
        months = int(step / MONTH + 0.5) if self.is_dated else 0
        days = abs(day_of_month(last) - day_of_month(time))
        is_kept = days == 0 or (days <= 4 and do_intervals_vary)
        return months if abs(step - months * MONTH) < 3 * DAY and is_kept else 0

    @inline
    def infer(self, last: float, time: float) -> None:
        count = min(self.seen, INTERVALS)
        step = most = 0.0
        for candidate in self.intervals[:count]:
            alike = total = 0.0
            for interval in self.intervals[:count]:
                is_alike = abs(interval - candidate) < JITTER * candidate
                alike, total = alike + is_alike, total + is_alike * interval
            if alike > most or (alike == most > 0 and total / alike < step):
                step, most = total / alike, alike
        whole, least, greatest = self.share_of_whole(step, 2 * JITTER), math.inf, 0.0
        for interval in self.intervals[:count]:
            least, greatest = min(least, interval), max(greatest, interval)
        months = self.months_in(step, last, time, least < greatest)
        is_near = self.step > 0 and abs(step - self.step) < JITTER * self.step and whole >= 0.5
        if is_near and (self.months or not months):
            return
        # One series with many gaps says little against all the others.
        is_proven = self.started > 1 and self.fits >= max(INTERVALS, FEWEST_FITS * self.seen)
        if is_proven and self.share_of_whole(self.step, 2 * JITTER) >= WHOLE:
            return
        if most < COMMON * count or whole < WHOLE:
            is_coarse = least >= (HOUR if self.is_dated else 1.0) and greatest < WIDEST * least
            step, months = least * (is_coarse and self.share_of_whole(least, 1e-6) == 1), 0
            if (
                self.step > 0
                and greatest < WIDEST * self.step
                and self.share_of_whole(self.step, 1e-6) == 1
            ):
                return
        self.months = months
        step = self.months * MONTH if self.months else _rounded(step) if self.is_dated else step
        self.fits *= step == self.step
        self.changes += step != self.step
        divides = self.is_dated and FINEST_SLOT <= step <= DAY and WEEK % step == 0
        self.step, self.slots = step, int(WEEK / step) if divides else 0
        self.open_slots = self.since_opening = 0
        self.is_open[:] = False


@inline
def _rounded(step: float) -> float:
    """Without jitter: a step is usually a whole number of days, hours, minutes or seconds."""
    for unit in DAY, 3600.0, 60.0, 1.0:
        nearest = unit * math.floor(step / unit + 0.5)
        if abs(step - nearest) < JITTER / 2 * min(step, unit):
            return nearest
    return step
