"""What the user has said about how to read a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from nexting.errors import InputError
from nexting.state import Settings
from nexting.values.missing import MISSING_MARKS
from nexting.values.numbers import readings


@dataclass(frozen=True)
class ReadOptions(Settings):
    """The columns that are named here must exist, and come under the names given for them."""

    required: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    date_format: str = ""
    decimal: str = ""
    sheet: str = ""
    target: str = ""  # it marks out the header, and a later export may fill its blanks
    labels: tuple[str, ...] = ()  # marks that elsewhere mean missing, but in the target are labels
    text: tuple[str, ...] = ()  # columns to be given exactly as they are spelled
    series: tuple[str, ...] = ()  # those that tell series apart, which are text too
    time: str = ""  # a column of dates, or of numbers that count steps
    needs_target: bool = True  # or else a file may lack that column

    def __post_init__(self) -> None:
        if self.decimal not in ("", ".", ","):
            raise InputError(f"--decimal is a point or a comma, not {self.decimal!r}.")
        if self.date_format and "%" not in self.date_format:
            raise InputError(
                f"--date-format {self.date_format!r} has no fields. Write it as in %d/%m/%Y."
            )

    @cached_property
    def named(self) -> tuple[str, ...]:
        names = self.target * self.needs_target, *self.required, *self.series, self.time, *self.text
        return tuple(dict.fromkeys(filter(None, names)))

    def missing_text(self, name: str, usual: Iterable[str] = MISSING_MARKS) -> list[str]:
        kept = self.labels if name == self.target else ()
        return [*(mark for mark in usual if mark not in kept), *map(str.strip, self.missing)]

    @cached_property
    def missing_numbers(self) -> list[float]:
        """A numeric mark counts however it is written: -200, -200.0 or -200,0."""
        values = (readings(mark.strip()) for mark in self.missing)
        return [v.get(self.decimal, next(iter(v.values()))) for v in values if v]
