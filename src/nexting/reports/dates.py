"""Round dates for an axis, and times in words. A time is Unix seconds, by the wall clock."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

EPOCH = datetime(1970, 1, 1)
MINUTE, HOUR, DAY = 60, 3600, 86_400
MONTH, MONDAY = 30.44 * DAY, 4 * DAY
EARLIEST, LATEST = -6.2e10, 2.5e11  # about the years 1 and 9999
SECONDS = [k * unit for unit in (1, MINUTE) for k in (1, 2, 5, 15, 30)]
SECONDS += [k * HOUR for k in (1, 2, 3, 6, 12)] + [k * DAY for k in (1, 2, 3, 7, 14)]
MONTHS = 1, 2, 3, 6, *(12 * k * 10**power for power in range(4) for k in (1, 2, 5))
MOST_MARKS = 7


def date_marks(low: float, high: float) -> list[tuple[float, str]]:
    """A few round times between these, each with its label. The first gives the whole date."""
    low, high = max(low, EARLIEST), min(high, LATEST)
    rough = (high - low) / MOST_MARKS
    if step := next((step for step in SECONDS if step >= rough), 0):
        first, last = math.ceil((low - MONDAY) / step), math.floor((high - MONDAY) / step)
        moments = [_moment(MONDAY + k * step) for k in range(first, last + 1)]
        labels = [_label(moment, step, moment is moments[0]) for moment in moments]
    else:
        step = next(months for months in MONTHS if months * MONTH >= rough)
        first, last = (12 * m.year + m.month - 1 for m in map(_moment, (low, high)))
        months = (k for k in range(first, last + 1) if k % step == 0)
        moments = [datetime(k // 12, k % 12 + 1, 1) for k in months]
        labels = [moment.strftime("%b %Y" if step < 12 else "%Y") for moment in moments]
    marks = zip(((moment - EPOCH).total_seconds() for moment in moments), labels, strict=True)
    return [(time, label) for time, label in marks if low <= time <= high]


def _label(moment: datetime, step: int, is_first: bool) -> str:
    day = f"{moment.day} {moment:%b}"
    if step >= DAY:
        return f"{day} {moment.year}" if is_first else day
    clock = f"{moment:%H:%M}" if step >= MINUTE else f"{moment:%H:%M:%S}"
    is_midnight = moment.hour == moment.minute == moment.second == 0
    return f"{day} {clock}" if is_first else day if is_midnight else clock


def dates_in_words(times: Iterable[float]) -> list[str | None]:
    """All in one form, which is as short as they allow."""
    times = list(times)
    known = [time for time in times if EARLIEST < time < LATEST]
    length = next(
        (n for n, unit in ((10, DAY), (16, MINUTE)) if not any(t % unit for t in known)), 19
    )
    return [_moment(time).isoformat(" ")[:length] if time in known else None for time in times]


def _moment(time: float) -> datetime:
    return EPOCH + timedelta(seconds=time)
