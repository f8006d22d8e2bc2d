"""The Gregorian calendar, on seconds since 1970. Each function takes a number or an array."""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400
MONTH = YEAR / 12
MONDAY = 4 * DAY  # the first one after 1970 began


@inline
def first_day(month: Any) -> Any:
    """The day on which a month begins. Both count from January 1970."""
    year = np.floor((month - 2) / 12)  # years start in March here, so that a leap day comes last
    days = np.floor((153 * (month - 2 - 12 * year) + 2) / 5)
    year = year + 1970
    leaps = np.floor(year / 4) - np.floor(year / 100) + np.floor(year / 400)
    return 365 * year + leaps + days - 719_468


@inline
def month_of(time: Any) -> Any:
    guess = np.floor(time / MONTH + 0.5)
    return guess - (first_day(guess) * DAY > time)


@inline
def day_of_month(time: Any) -> Any:
    """From 0. A month's last day is always 30, since what happens then is due to its end."""
    month, day = month_of(time), np.floor(time / DAY)
    return np.maximum(day - first_day(month), 30.0 * (day + 1 == first_day(month + 1)))


@inline
def months_later(time: float, months: int) -> float:
    """The same day of a later month, or its last day."""
    month = month_of(time) + months
    day = min(first_day(month) + day_of_month(time), first_day(month + 1) - 1)
    return float(day * DAY + time % DAY)
