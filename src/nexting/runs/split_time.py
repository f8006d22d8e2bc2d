"""A time that is split over columns, as a date beside an hour is: made one, and split again."""

import calendar
import re
from dataclasses import dataclass, replace

import polars as pl

from nexting.state import Settings
from nexting.tables.cells import column_of, without
from nexting.tables.options import ReadOptions

PARTS = {
    "year": "y(ea)?r",
    "quarter": "q(uarte)?r",
    "month": "mo?nth",
    "week": "week",
    "day": "day",
    "hour": "h(ou)?r",
    "slot": "period|slot",
    "minute": "minute",
    "second": "second",
}
DAYS = (  # the parts that can give a day, or the first of a period
    ("date",),
    ("year", "month", "day"),
    ("year", "day"),
    ("year", "week"),
    ("year", "month"),
    ("year", "quarter"),
)
HOURS = ("clock",), ("hour", "minute", "second"), ("hour", "minute"), ("hour",), ("slot",)
COUNTS = ("year", "week"), ("year", "slot"), ("day", "hour"), ("day", "slot"), ("week", "day")
SLOTS_IN_A_DAY = 24, 48, 96, 144, 288
MICROSECONDS = {"day": 86_400_000_000, "hour": 3_600_000_000, "minute": 60_000_000, "second": 10**6}
WORDS = {
    "quarter": [[f"Q{k}" for k in range(1, 5)]],
    "month": [calendar.month_abbr[1:], calendar.month_name[1:]],
}


@dataclass(frozen=True)
class SplitTime(Settings):
    """The whole time takes the name of the first column."""

    columns: dict[str, str]  # by the part that each holds, the longest first
    words: tuple[str, ...] = ()  # for months or quarters, if they are not plain numbers
    first: int = 0  # the number of a day's first hour or slot, or of a cycle's first step
    slots: int = 24  # in a day, or in a cycle
    is_dated: bool = True  # or else it is an index, of cycles and steps that follow no calendar

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns.values())

    def joined(self, frame: pl.DataFrame) -> pl.DataFrame:
        parts = pl.DataFrame([self._values(frame, part).alias(part) for part in self.columns])
        if self.is_dated:
            time = self._day() + pl.duration(microseconds=self._microseconds())
        else:
            time = (pl.nth(0) * self.slots + pl.nth(1) - self.first).cast(pl.Float64)
        whole = parts.select(time).to_series().alias(self.names[0])
        return pl.DataFrame([whole, *without(frame, {*self.names}.intersection(frame.columns))])

    def split(self, times: pl.Series) -> list[pl.Series]:
        parts = pl.DataFrame({"time": times}).select(**self._parts(pl.col("time")))
        spellings = dict(enumerate(self.words, 1))
        return [
            parts[part].replace_strict(spellings, return_dtype=pl.String).alias(name)
            if self.words and part in WORDS
            else parts[part].alias(name)
            for part, name in self.columns.items()
        ]

    def fits(self, rows: pl.DataFrame) -> bool:
        """Whether nearly all cells are those that their times would be split into."""
        rows = pl.DataFrame([rows[name] for name in self.names]).drop_nulls()
        times = self.joined(rows).to_series()
        again, misfits = pl.DataFrame(self.split(times)), times.is_null()
        for part in self.columns:
            misfits |= self._values(rows, part).ne_missing(self._values(again, part))
        # One week a year is all that shows weeks not to be those of ISO 8601.
        return misfits.sum() < len(rows) * (0.001 if "week" in self.columns else 0.02)

    def _values(self, frame: pl.DataFrame, part: str) -> pl.Series:
        """Null where a cell is of no use."""
        kind = {"date": pl.Datetime("us"), "clock": pl.Time()}.get(part, pl.Int64())
        blank = pl.Series(dtype=kind).extend_constant(None, len(frame))
        cells = column_of(frame, self.columns[part]) if self.columns[part] in frame else blank
        if cells.dtype == pl.String and part in WORDS:
            numbers = {w.lower(): k for words in WORDS[part] for k, w in enumerate(words, 1)}
            named = cells.str.to_lowercase().replace_strict(numbers, default=None)
            cells = named.fill_null(cells.cast(kind, strict=False))
        fits = cells.dtype == kind if kind.is_temporal() else not cells.dtype.is_temporal()
        return cells.cast(kind, strict=False) if fits else blank

    def _day(self) -> pl.Expr:
        has = self.columns
        if "date" in has:
            return pl.col("date")
        if "week" in has:
            text, spelling = pl.format("{} {} 1", "year", "week"), "%G %V %u"
        elif "day" in has and "month" not in has:
            text, spelling = pl.format("{} {}", "year", "day"), "%Y %j"
        else:
            month = pl.col("month") if "month" in has else 3 * pl.col("quarter") - 2
            day = pl.col("day") if "day" in has else pl.lit(1)
            text, spelling = pl.format("{} {} {}", "year", month, day), "%Y %m %d"
        return text.str.to_date(spelling, strict=False).cast(pl.Datetime("us"))

    def _sizes(self) -> dict[str, int]:
        """Of the parts of a day, in microseconds."""
        sizes = MICROSECONDS | {"slot": MICROSECONDS["day"] // self.slots}
        return {part: sizes[part] for part in self.columns if part in sizes and part != "day"}

    def _microseconds(self) -> pl.Expr:
        if "clock" in self.columns:
            return pl.col("clock").to_physical() // 1000
        sizes = self._sizes()
        start = pl.lit(-self.first * max(sizes.values(), default=0), pl.Int64)
        return sum((pl.col(part) * size for part, size in sizes.items()), start)

    def _parts(self, time: pl.Expr) -> dict[str, pl.Expr]:
        if not self.is_dated:
            cycle, step = self.columns
            return {cycle: time // self.slots, step: time % self.slots + self.first}
        parts = {
            "date": time.dt.truncate("1d"),
            "clock": time.dt.time(),
            "year": time.dt.iso_year() if "week" in self.columns else time.dt.year(),
            "quarter": time.dt.quarter(),
            "month": time.dt.month(),
            "week": time.dt.week(),
            "day": time.dt.day() if "month" in self.columns else time.dt.ordinal_day(),
        }
        rest, first = time.dt.time().to_physical() // 1000, self.first
        for part, size in self._sizes().items():
            parts[part], rest, first = rest // size + first, rest % size, 0
        return parts


def part_of_a_date(name: str) -> str | None:
    return next((part for part, names in PARTS.items() if re.fullmatch(names, name, re.I)), None)


def is_whole(cells: pl.Series) -> bool:
    return cells.dtype == pl.Float64 and cells.count() > 0 and bool((cells % 1 == 0).all())


def split_times(rows: pl.DataFrame, options: ReadOptions) -> list[SplitTime]:
    """The ways in which columns could together give nearly every row a time, the finest first."""
    columns: dict[str, str] = {}
    for name in sorted(rows.columns, key=lambda name: name != options.time):
        cells, part = column_of(rows, name), part_of_a_date(name)
        if cells.dtype.is_temporal():
            part = "clock" if cells.dtype == pl.Time else "date"
        elif not (is_whole(cells) or (part in WORDS and cells.dtype == pl.String)):
            continue
        if part and name not in (options.target, *options.series, *options.text):
            columns.setdefault(part, name)
    dated = [(*day, *hour) for day in DAYS[:3] for hour in HOURS] + [*DAYS[1:]]
    choices = [(parts, True) for parts in dated] + [(parts, False) for parts in COUNTS]
    found = [
        _fitted(SplitTime({part: columns[part] for part in parts}, is_dated=is_dated), rows)
        for parts, is_dated in choices
        if set(parts) <= set(columns) and ("date" in parts or "date" not in columns)
    ]
    return [time for time in found if options.time in ("", *time.names) and time.fits(rows)]


def _fitted(time: SplitTime, rows: pl.DataFrame) -> SplitTime:
    """With the rows' spelling of months, and their way of counting hours or slots."""
    for part, name in time.columns.items():
        cells = column_of(rows, name).drop_nulls()
        if cells.dtype == pl.String:
            time = replace(time, words=_words_like(set(cells), part))
        elif part in ("hour", "slot") or (name == time.names[1] and not time.is_dated):
            first, last = int(cells.to_numpy().min() > 0), int(cells.to_numpy().max())
            slots = max(last + 1 - first, 1)
            if part == "hour":  # which may be numbered by its end
                first, slots = int(first and last >= 24), 24
            elif time.is_dated:  # a day is an hour longer when clocks go back
                slots = next((n for n in SLOTS_IN_A_DAY if n <= slots <= n + n // 24), slots)
            time = replace(time, first=first, slots=slots)
    return time


def _words_like(cells: set[str], part: str) -> tuple[str, ...]:
    padded = [f"{k:02}" for k in range(1, 13)]
    spellings = [
        tuple(map(case, words))
        for words in (*WORDS[part], padded)
        for case in (str, str.upper, str.lower)
    ]
    return max(spellings, key=lambda words: len(cells.intersection(words)))
