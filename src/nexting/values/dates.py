"""Dates and times of day: the formats that a cell may be in, and reading by them."""

import re
from datetime import datetime, timedelta
from typing import Any

UNIX_SECONDS, SERIAL = "%s", "spreadsheet days"
EPOCH = datetime(1970, 1, 1)
# Clocks that are plain numbers: the microseconds in one of their units, and what they read in 1970.
NUMERIC_CLOCKS = {
    UNIX_SECONDS: (1e6, 0),
    "Unix milliseconds": (1e3, 0),
    "Unix microseconds": (1, 0),
    "Unix nanoseconds": (1e-3, 0),
    SERIAL: (86_400e6, 25_569),
}
DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

_DATES = [
    (r"\d{4}([-/.])\d\d?\1\d\d?", ["%Y{0}%m{0}%d"]),
    (r"\d\d?([-/])\d\d?\1\d{4}", ["%d{0}%m{0}%Y", "%m{0}%d{0}%Y"]),
    (r"\d\d?([-/])\d\d?\1\d\d", ["%d{0}%m{0}%y", "%m{0}%d{0}%y"]),
    (r"\d\d?\.\d\d?\.\d{4}", ["%d.%m.%Y"]),  # no country puts the month first between points
    (r"\d\d\.\d\d\.\d\d", ["%d.%m.%y"]),
    (r"\d\d?([-/ ])[a-z]{3}\1\d{4}", ["%d{0}%b{0}%Y"]),
    (r"\d\d?([-/ ])[a-z]{3}\1\d\d", ["%d{0}%b{0}%y"]),
    (r"\d\d? [a-z]{4,9} \d{4}", ["%d %B %Y"]),
    (r"[a-z]{3} \d\d?(,?) \d{4}", ["%b %d{0} %Y"]),
    (r"[a-z]{4,9} \d\d?(,?) \d{4}", ["%B %d{0} %Y"]),
    (r"\d{8}T\d{6}(Z?)", ["%Y%m%dT%H%M%S{0}"]),
    # A period is dated by its start. %q is a quarter.
    (r"\d{4}([-/M])\d\d", ["%Y{0}%m"]),
    (r"\d\d([-/])\d{4}", ["%m{0}%Y"]),
    (r"[a-z]{3}([- ])\d{4}", ["%b{0}%Y"]),
    (r"[a-z]{4,9} \d{4}", ["%B %Y"]),
    (r"\d{4}([- ]?)Q[1-4]", ["%Y{0}Q%q"]),
    (r"Q[1-4]([- ])\d{4}", ["Q%q{0}%Y"]),
    (r"\d{4}(-?)W\d\d", ["%G{0}W%V"]),
]
_DATE_SHAPES = [(re.compile(shape, re.I | re.A), formats) for shape, formats in _DATES]
_CLOCK = re.compile(
    r"(?P<gap>[T:_]|,? {1,3}|)\d\d?(?P<colon>[:.])\d\d"
    r"(?P<seconds>(?P=colon)\d\d(?:(?P<point>[.,])\d{1,6})?)?(?P<half> ?[AP]M)?",
    re.I | re.A,
)
# Times are taken by the wall clock, which is what habits follow, and to the microsecond.
ZONE = r"(:\d\d(?:[.,]\d{1,6})?)\d* ?(?:Z|[-+]\d\d(?::?\d\d)?)? ?(?:\(?[A-Z]{2,3}[CT]\)?)?$"
# Quotes and brackets, the day of the week, and the end of a period.
SURROUNDINGS = (
    r"""^=?["'\[]+|["'\]]+$|^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? """
    r"|(?: (?:-|–|to) \d|/\d{4}-\d\d-|-\d\d?[/.]\d\d?[/.]\d\d).*$"
)


def date_formats(cell: str, given: str = "") -> tuple[str, ...]:
    """The formats that read the cell as a date: two if the day and the month could be swapped.

    `given` is the user's format. Where it does not fit whole, it still says which comes first.
    """
    if given and read_date(cell, given):
        return (given,)
    tidy = _tidy(cell)
    for shape, formats in _DATE_SHAPES:
        if date := shape.match(tidy):
            rest = tidy[date.end() :]
            clock = _clock_format(rest) if rest else ""
            if clock is None:
                continue
            whole = [text.format(*date.groups()) + clock for text in formats]
            if len(whole) > 1 and "%d" in given and "%m" in given:
                whole = [text for text in whole if day_first(text) == day_first(given)]
            return tuple(text for text in whole if read_date(cell, text))
    return ()


def time_formats(cell: str) -> tuple[str, ...]:
    """The format that reads the cell as a time of day, if there is one."""
    clock = _clock_format(_tidy(cell))
    return (clock,) if clock and clock != "%H.%M" and read_date(cell, clock) else ()


def ending_of(cell: str) -> str:
    """What a format does not tell of a cell: a zero for each decimal of a second, and the zone."""
    found = re.search(ZONE, cell)
    parts = re.fullmatch(r":\d\d(?:[.,](\d+))?(.*)", found[0]) if found else None
    return "0" * len(parts[1] or "") + parts[2] if parts else ""


def swappable(text: str) -> bool:
    return text[:5] in ("%d/%m", "%m/%d", "%d-%m", "%m-%d")


def day_first(text: str) -> bool:
    return text.find("%d") < text.find("%m")


def _clock_format(text: str) -> str | None:
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return None
    parts = [clock["gap"], "%I" if clock["half"] else "%H", clock["colon"], "%M"]
    if clock["seconds"]:
        parts += [clock["colon"], "%S", f"{clock['point']}%f" if clock["point"] else ""]
    if clock["half"]:
        parts += [clock["half"][:-2], "%p"]
    return "".join(parts)


def _tidy(cell: str) -> str:
    return re.sub(ZONE, r"\1", re.sub(SURROUNDINGS, "", cell))


def read_date(cell: str, text: str) -> datetime | None:
    """One cell by one format."""
    try:
        if text in NUMERIC_CLOCKS:
            return _from_number(float(cell), *NUMERIC_CLOCKS[text])
        cell = cell if "%z" in text.lower() else _tidy(cell)
        if "%q" in text:
            cell = re.sub(r"(?i)Q([1-4])", lambda quarter: f"Q{3 * int(quarter[1]) - 2}", cell)
        if text.endswith("W%V"):
            cell, text = f"{cell} 1", f"{text} %u"
        return datetime.strptime(cell, text.replace("%q", "%m")).replace(tzinfo=None)
    except (ValueError, OverflowError, re.error):
        return None


def resolution(unit: float) -> int:
    """In microseconds. A count of days seldom has the digits for less than a second."""
    return 1_000_000 if unit > 1e6 else 1


def is_plausible(microseconds: Any, origin: float) -> Any:
    """Of one time or many. Unix time is taken from 1973 on, so that small counts are not."""
    return (microseconds >= (-2.2e15 if origin else 1e14)) & (microseconds < 2.5e17)


def _from_number(number: float, unit: float, origin: float) -> datetime | None:
    microseconds, step = (number - origin) * unit, resolution(unit)
    if not is_plausible(microseconds, origin):
        return None
    return EPOCH + timedelta(microseconds=round(microseconds / step) * step)
