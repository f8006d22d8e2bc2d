"""The seasons that a series may have: the calendar's for dated rows, or else cycles of steps."""

import math
from typing import NamedTuple

from nexting.models.encoding.calendar import DAY, HOUR, MONDAY, MONTH, WEEK, YEAR
from nexting.models.encoding.clock import Clock
from nexting.models.encoding.contexts import BY_DAY_OF_MONTH, BY_MONTH

MOST_SEASONS = 3
MARCH_2000 = 11_017 * DAY  # from here, years of 365¼ days keep every date in its slot


class Season(NamedTuple):
    """A time's slot is `bin_of(time, origin, period, width)`. `length` is that of one cycle."""

    origin: float
    period: float
    width: float
    length: float
    slots: int


def cycle(period: float, width: float, origin: float = 0.0) -> Season:
    """Slots begin half a step early, to absorb jitter."""
    return Season(origin - width / 2, period, width, period, math.ceil(period / width - 1e-9))


def calendar_seasons(clock: Clock) -> list[Season]:
    """The shortest first."""
    step = clock.step
    if not (step and clock.is_dated):
        return []
    if clock.months:
        return [Season(0.0, BY_MONTH, 0.0, YEAR - 2 * DAY, 12)] if clock.months < 12 else []
    if step >= WEEK:
        return [cycle(52 * WEEK, step)] if step < 26 * WEEK else []
    if step >= DAY:
        year = Season(MARCH_2000 - 0.8 * DAY, 365.25 * DAY, DAY, 365 * DAY, 366)
        week = Season(MONDAY, WEEK, DAY, WEEK, 7)
        return [week, Season(0.0, BY_DAY_OF_MONTH, 0.0, MONTH, 31), year]
    day, week = cycle(DAY, max(step, 300.0)), cycle(WEEK, max(step, 900.0), MONDAY)
    return [day, week, cycle(HOUR, max(step, 60.0))] if step < 900 else [day, week]


def name_of(season: Season, clock: Clock) -> str:
    if not calendar_seasons(clock):
        return f"{season.slots} steps"
    if season.length > 300 * DAY:
        return "year"
    return {HOUR: "hour", DAY: "day", WEEK: "week", MONTH: "month"}[season.length]
