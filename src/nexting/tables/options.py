"""What the user has said about how to read a table."""

from dataclasses import dataclass
from functools import cached_property

from nexting.errors import InputError
from nexting.state import Settings
from nexting.values.missing import MISSING_MARKS
from nexting.values.numbers import readings


@dataclass(frozen=True)
class ReadOptions(Settings):
    required: tuple[str, ...] = ()  # columns that must exist; the first marks out the header
    drop: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    date_format: str = ""
    decimal: str = ""

    def __post_init__(self) -> None:
        if self.decimal not in ("", ".", ","):
            raise InputError(f"--decimal is a point or a comma, not {self.decimal!r}.")
        if self.date_format and "%" not in self.date_format:
            raise InputError(
                f"--date-format {self.date_format!r} has no fields. Write it as in %d/%m/%Y."
            )

    @cached_property
    def missing_text(self) -> list[str]:
        return [*MISSING_MARKS, *(mark.strip() for mark in self.missing)]

    @cached_property
    def missing_numbers(self) -> list[float]:
        """A numeric mark counts however it is written: -200, -200.0 or -200,0."""
        values = (readings(mark.strip()) for mark in self.missing)
        return [v.get(self.decimal, next(iter(v.values()))) for v in values if v]
