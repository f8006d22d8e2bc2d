"""The times of events, as Unix seconds. A time with no zone is taken as UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.events.cells import SEPARATOR
from nexting.tables.names import quoted
from nexting.values.dates import DIGIT_FORMATS, SERIAL, date_formats, read_date

LATEST = 2.5e11  # in the year 9892. A larger number is in finer units.
_is_serial = re.compile(r"[45]\d{4}(\.\d+)?").fullmatch


class Times:
    def __init__(self, date_format: str = "") -> None:
        self.given = self.format = date_format  # the latest that fitted

    def read(self, joined: str) -> Floats:
        """Of texts that each end in a `SEPARATOR`. NaN where one is no time."""
        cells = pl.Series([joined]).str.split(SEPARATOR)[0][:-1]
        times: Floats = np.full(len(cells), np.nan)
        for quickly in () if self.given else (_from_iso, _from_unix, _from_iso_with_space):
            if (are_left := np.isnan(times)).any():
                times[are_left] = quickly(cells.filter(are_left))
        others = cells.filter(np.isnan(times)).to_list()
        if others and not self.format:
            self._settle_format(others)
        times[np.isnan(times)] = [self._time(text.strip()) for text in others]
        times[~((times >= 0) & (times < LATEST))] = math.nan
        return times

    def _settle_format(self, texts: list[str]) -> None:
        """A spreadsheet's day numbers are told by their small steps, and a day by being over 12."""
        first = next(filter(None, texts), "")
        if (
            all(map(_is_serial, texts))
            and np.median(np.abs(np.diff([0, *map(float, texts)]))) < 0.1
        ):
            self.format = SERIAL
        if first[:4].isdigit() or len(date_formats(first)) < 2:
            return
        by_day = {text[:10]: text for text in texts}.values()
        settled = [formats[0] for formats in map(date_formats, by_day) if len(formats) == 1]
        if not settled:
            raise InputError(
                f"The day or the month may come first in {quoted(first)}. Say which with "
                "--date-format, such as %d/%m/%Y."
            )
        self.given = self.format = settled[0]

    def _time(self, text: str) -> float:
        if self.format and (moment := read_date(text, self.format)) and "%z" not in self.format:
            return _seconds(moment)
        with suppress(ValueError, OverflowError):
            return (
                _seconds(datetime.fromisoformat(text)) if text[4:5] == "-" else _from_number(text)
            )
        with suppress(ValueError, OverflowError):
            return _seconds(datetime.fromisoformat(text))
        with suppress(ValueError, OverflowError):
            return _seconds(datetime.strptime(text, self.given or "%d/%b/%Y:%H:%M:%S %z"))
        self.format = next(iter(date_formats(text, self.given)), self.format)
        moment = read_date(text, self.format) if self.format else None
        return _seconds(moment) if moment else math.nan


def _from_iso(cells: pl.Series, form: str = "%Y-%m-%dT%H:%M:%S%.f%#z") -> Floats:
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return np.asarray(moments.to_physical().to_numpy() / 1e6)


def _from_iso_with_space(cells: pl.Series) -> Floats:
    return _from_iso(cells, "%Y-%m-%d %H:%M:%S%.f")


def _from_unix(cells: pl.Series) -> Floats:
    seconds = cells.cast(pl.Float64, strict=False).to_numpy()
    return np.where((seconds > 1e9) & (seconds < 1e10), seconds, np.nan)


def _from_number(text: str) -> float:
    number = float(text)
    if len(text) in (8, 14) and text.isdigit() and text[:2] == "20":
        moment = read_date(text, DIGIT_FORMATS[len(text)])
        number = _seconds(moment) if moment else number
    for _ in range(3):
        number /= 1000 if number > LATEST else 1
    return number


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def timestamp(time: float) -> str:
    """A time as Cowrie writes it."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
