"""The options that several commands share, each declared once."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from typer import BadParameter, Option

if TYPE_CHECKING:
    from nexting.runs.run import Files
    from nexting.tables.options import ReadOptions

Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Rule = Annotated[
    str | None,
    Option(
        "--rule",
        metavar="NAME",
        help="Learn by one rule, not the default mixture: idbd, autostep, rls... or module:Class.",
    ),
]
OwnRules = Annotated[
    list[str] | None,
    Option("--rule", metavar="MODULE:CLASS", help="A rule of your own that the file uses."),
]


def _share(level: float | None) -> float | None:
    if level is not None and not 0 < level < 1:
        raise BadParameter(f"it must be between 0 and 1, such as 0.9 for 90%, not {level:g}.")
    return level


Level = Annotated[
    float | None,
    Option(
        "--level",
        metavar="P",
        callback=_share,
        help="The share of targets that intervals should hold. Default: 0.9.",
    ),
]


@dataclass(frozen=True)
class OutputFlags:
    """For any command that predicts."""

    predictions: Annotated[
        Path | None, Option(metavar="PATH", help="Write predictions as CSV; - is standard output.")
    ] = None
    report: Annotated[
        Path | None, Option(metavar="PATH", help="Write a self-contained HTML report.")
    ] = None
    as_json: Json = False
    follow: Annotated[
        bool, Option("--follow", help="Keep reading, through rotations, until Ctrl-C.")
    ] = False

    def or_printed(self) -> Self:
        """With no output named, the predictions go to standard output."""
        from nexting.runs.paths import STANDARD_OUTPUT

        is_named = self.predictions or self.report or self.as_json
        return self if is_named else replace(self, predictions=Path(STANDARD_OUTPUT))

    def files(self, inputs: Sequence[str | Path], **more: Any) -> "Files":
        from nexting.runs.run import Files

        flags = {name: value for name, value in vars(self).items() if name != "as_json"}
        return Files(inputs, **flags | more)


@dataclass(frozen=True)
class RunFlags(OutputFlags):
    """For any command that also learns."""

    state: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Resume from this file if it exists, and save to it. No row is learned twice.",
        ),
    ] = None


@dataclass(frozen=True)
class TableFlags:
    """For any command that reads a table."""

    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Ignore a column. Repeatable.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="MARK", help="Another mark of a missing cell. Repeatable.")
    ] = None
    date_format: Annotated[
        str, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
    ] = ""
    decimal: Annotated[
        str, Option(metavar="MARK", help="The decimal mark, . or , where 1,234 is unclear.")
    ] = ""
    sheet: Annotated[str, Option(metavar="NAME", help="A workbook's sheet, by name or number.")] = (
        ""
    )
    encoding: Annotated[str, Option(metavar="NAME", help="The files' text encoding.")] = "utf-8"

    def options(self) -> "ReadOptions":
        from nexting.tables.options import ReadOptions

        drop, missing = tuple(self.drop or ()), tuple(self.missing or ())
        return ReadOptions((), drop, missing, self.date_format, self.decimal, self.sheet)


@dataclass(frozen=True)
class ColumnFlags:
    """For any command that models a table's target."""

    series: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column that tells series apart. Repeatable; '' is none. Default: inferred.",
        ),
    ] = None
    time: Annotated[
        str, Option(metavar="COLUMN", help="The column of dates or steps. Default: inferred.")
    ] = ""
    category: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column of categories, even if numbers. Repeatable."),
    ] = None

    @property
    def one_series(self) -> bool:
        """Whether the user has said that there are no series to look for."""
        return bool(self.series) and not _names(self.series)

    def added_to(self, options: "ReadOptions") -> "ReadOptions":
        series, text = _names(self.series), _names(self.category)
        return replace(options, series=series, time=self.time.strip(), text=text)


def _names(given: list[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, given or ()))))


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass stands for an option for each of its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    spread = [p for name in own for p in fields.get(name, {name: own[name]}).values()]
    gathered.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    )
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered
