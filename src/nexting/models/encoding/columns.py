"""One value as a number, with the same meaning however it came: in a dict, a frame or a file.

Text becomes a hash, a time becomes seconds, and NaN is missing. A name that holds values of two
kinds, such as numbers and a stray word, makes two columns. What a name has held decides how text
under it is read: "12" is a number among numbers, and otherwise a category.
"""

import datetime as dt
import math
import re
import unicodedata
import zlib
from collections.abc import Hashable, Iterable
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.state import Saveable
from nexting.values.dates import date_formats, day_first, read_date, swappable, time_formats
from nexting.values.missing import MISSING_MARKS
from nexting.values.numbers import readings

Kind = Literal["number", "category", "words", "timestamp", "time of day"]
Name = Hashable

EPOCH = dt.datetime(1970, 1, 1)
MISSING: tuple[Kind, float] = "number", math.nan
MARKS = frozenset(MISSING_MARKS)
TRUTHS = {"true": 1.0, "false": 0.0}
NO_WORDS = np.zeros(0, np.int64)
MOST_WORDS, LONGEST_TEXT = 256, 20_000  # of one text
_find_words = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+").findall  # CJK has no spaces


class Column(NamedTuple):
    name: Name
    kind: Kind


class Table(NamedTuple):
    """A column of words holds a place in `words`: that of their count, which they follow."""

    columns: list[Column]
    values: Floats
    words: Indices = NO_WORDS
    from_index: tuple[Name, ...] = ()  # the columns that were a frame's index


def _checksum(text: str) -> int:
    """52 bits, the same in every process. Keys are made from it, so no text is ever stored."""
    data = text.encode("utf-8", "surrogatepass")
    return zlib.crc32(data) << 20 ^ zlib.crc32(data[::-1])


def folded(text: str) -> str:
    """One spelling for Sunny and SUNNY, and for 02134 and 2134."""
    text = (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip().casefold()
    return text.lstrip("0") or "0" if text.isdigit() else text


@lru_cache(1 << 16)
def category_code(text: str) -> float:
    return math.nan if text.strip() in MARKS else float(_checksum(folded(text)))


@lru_cache(1 << 12)
def word_codes(text: str) -> tuple[int, ...]:
    words = dict.fromkeys(_find_words(folded(text[:LONGEST_TEXT])))
    return tuple(map(_checksum, [*words][:MOST_WORDS]))


class ColumnReader(Saveable):
    """What bears on reading a value: the kinds that each name has held, and what was declared.

    Text under a `verbatim` name is a category exactly as spelled.
    """

    def __init__(self, categories: Iterable[Name] = (), reads_words: bool = False) -> None:
        self.categories, self.reads_words = frozenset(categories), reads_words
        self.verbatim: frozenset[Name] = frozenset()
        self.kinds: dict[Name, tuple[Kind, ...]] = {}
        self.coded: dict[Name, bool] = {}  # names whose categories have been digits
        self.is_day_first: dict[Name, bool] = {}

    def draft(self) -> "ColumnReader":
        """A copy to read with, which is kept only if the rows are learned."""
        twin = ColumnReader.__new__(ColumnReader)
        vars(twin).update({k: v.copy() if type(v) is dict else v for k, v in vars(self).items()})
        return twin

    def read(self, name: Name, value: Any) -> tuple[Kind, float]:
        """A value's kind and its number, after which the name is known to hold that kind."""
        kind, number = self.meaning(name, value)
        if number == number:
            self.note(name, kind)
            if kind == "category" and isinstance(value, str) and value.strip().isdigit():
                self.coded[name] = True
        return kind, number

    def note(self, name: Name, kind: Kind) -> None:
        if kind not in (kinds := self.kinds.get(name, ())):
            self.kinds[name] = (*kinds, kind)

    def knowledge_of(self, name: Name) -> tuple[Any, ...]:
        return self.kinds.get(name), self.is_day_first.get(name), name in self.coded

    def takes_categories(self, name: Name, has_digits: bool, has_words: bool) -> bool:
        """Whether such texts under this name are just categories, with nothing to teach."""
        kinds = self.kinds.get(name, ())
        if "category" not in kinds or name in self.verbatim or not self.is_categorical(name):
            return False
        if self.reads_words and name not in self.categories and (has_words or "words" in kinds):
            return False
        return name in self.coded or not has_digits

    def is_categorical(self, name: Name) -> bool:
        """Whether all text under this name is a category."""
        return name in self.categories or self.kinds.get(name, ("",))[0] == "category"

    def takes_numbers(self, name: Name) -> bool:
        """Whether a number under this name is just that."""
        is_coded = name in self.coded and "number" not in self.kinds[name]
        return not (is_coded or name in self.categories)

    def is_settled(self, name: Name, text: str) -> bool:
        """Whether reading this text under a known name could teach nothing about its spelling."""
        if name in self.verbatim:
            return not self.reads_words or "words" in self.kinds[name] or not word_codes(text)[1:]
        return name in self.is_day_first or text[:4].isdigit()

    def words_of(self, name: Name, text: str) -> tuple[int, ...]:
        """Those of a category. One word alone counts only once the name has held several."""
        if not self.reads_words or name in self.categories:
            return ()
        is_wordy = "words" in self.kinds.get(name, ())
        if not is_wordy and text.isascii() and text.isalnum():
            return ()
        words = word_codes(text)
        if len(words) > 1:
            self.note(name, "words")
        return words if is_wordy or len(words) > 1 else ()

    def meaning(self, name: Name, value: Any) -> tuple[Kind, float]:
        if isinstance(value, str):
            return self._meaning_of_text(name, value)
        if isinstance(value, bool | np.bool_) and self.is_categorical(name):
            return self._meaning_of_text(name, str(value))
        kind, number = _meaning_of_object(name, value)
        if number == number and (name in self.categories or not self.takes_numbers(name)):
            if number % 1 == 0:
                return self._meaning_of_text(name, str(int(value if kind == "number" else number)))
            if name in self.categories:
                return "category", category_code(repr(number))
        return kind, number

    def _meaning_of_text(self, name: Name, text: str) -> tuple[Kind, float]:
        if name in self.verbatim:
            return "category", float(zlib.crc32(text.encode("utf-8", "surrogatepass")))
        if not self.is_categorical(name):
            cell = text.strip()
            if cell.lower() in TRUTHS:
                return "number", TRUTHS[cell.lower()]
            if "number" in self.kinds.get(name, ()) and (numbers := readings(cell)):
                return "number", numbers.get(".", next(iter(numbers.values())))
            if found := self._time(name, cell):
                return found
        code = category_code(text)
        return ("category", code) if code == code else MISSING

    def _time(self, name: Name, cell: str) -> tuple[Kind, float] | None:
        """A date whose day and month could be swapped is missing, until another settles it."""
        formats = date_formats(cell)
        if len(formats) > 1:
            formats = tuple(f for f in formats if day_first(f) == self.is_day_first.get(name))
            if not formats:
                return MISSING
        elif formats and swappable(formats[0]):
            self.is_day_first.setdefault(name, day_first(formats[0]))
        if formats:
            return _meaning_of_object(name, read_date(cell, formats[0]))
        if (formats := time_formats(cell)) and (moment := read_date(cell, formats[0])):
            return _meaning_of_object(name, moment.time())
        return None


def _meaning_of_object(name: Name, value: Any) -> tuple[Kind, float]:
    if isinstance(value, dt.timedelta):
        return "number", value.total_seconds()
    if isinstance(value, np.timedelta64):
        return "number", float(value / np.timedelta64(1, "s"))
    if isinstance(value, float | int | np.bool_ | Real | Decimal):
        try:
            return "number", float(value)
        except OverflowError:
            return MISSING
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return MISSING
    if type(value).__name__ == "Period":  # of pandas, which is dated by its start
        value = value.start_time
    if isinstance(value, dt.datetime):  # by the wall clock, which is what habits follow
        return "timestamp", (value.replace(tzinfo=None) - EPOCH).total_seconds()
    if isinstance(value, dt.date):
        return "timestamp", (value - EPOCH.date()).total_seconds()
    if isinstance(value, np.datetime64):
        return "timestamp", float(seconds_of(value))
    if isinstance(value, dt.time):
        seconds = 3600 * value.hour + 60 * value.minute + value.second
        return "time of day", (seconds * 10**6 + value.microsecond) / 1e6
    raise InputError(
        f"Column {name!r} holds a {type(value).__name__}. Use numbers, text, times or None."
    )


def seconds_of(moments: Any) -> Any:
    """Seconds since 1970, through whole microseconds, so that every library's times agree."""
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
