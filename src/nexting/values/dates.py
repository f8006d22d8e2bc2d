"""Dates and times of day: the formats that a cell may be in, and reading by them."""

import re
from datetime import UTC, datetime

UNIX_SECONDS = "%s"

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
    (r"\d{4}([-/])\d\d", ["%Y{0}%m"]),
]
_DATE_SHAPES = [(re.compile(shape, re.I | re.A), formats) for shape, formats in _DATES]
_CLOCK = re.compile(
    r"(?P<gap>T|,? {1,3}|)\d\d?(?P<colon>[:.])\d\d"
    r"(?P<seconds>(?P=colon)\d\d(?:(?P<point>[.,])\d{1,6})?)?(?P<half> ?[AP]M)?",
    re.I | re.A,
)
# Times are taken by the wall clock, which is what habits follow, and to the microsecond.
ZONE = r"(:\d\d(?:[.,]\d{1,6})?)\d* ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"


def date_formats(cell: str, given: str = "") -> tuple[str, ...]:
    """The formats that read the cell as a date: two if the day and the month could be swapped.

    `given` is the user's format. Where it does not fit whole, it still says which comes first.
    """
    if given and read_date(cell, given):
        return (given,)
    for shape, formats in _DATE_SHAPES:
        if date := shape.match(cell):
            rest = _tidy(cell)[date.end() :]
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
    return re.sub(ZONE, r"\1", cell)


def read_date(cell: str, text: str) -> datetime | None:
    """One cell by one format."""
    try:
        if text == UNIX_SECONDS:  # from 1973 on, so that counts are not taken for times
            moment = datetime.fromtimestamp(float(cell), UTC) if float(cell) >= 1e8 else None
        else:
            moment = datetime.strptime(cell if "%z" in text.lower() else _tidy(cell), text)
        return moment and moment.replace(tzinfo=None)
    except (ValueError, OverflowError, OSError, re.error):
        return None
