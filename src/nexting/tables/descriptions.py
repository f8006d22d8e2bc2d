"""What was inferred about a table, in words: plain facts, and warnings that say what to do."""

import re
from collections.abc import Iterator
from typing import Any

from nexting.tables.columns import DATE, EVIDENCE, NUMBER, TEXT, TIME, ColumnType
from nexting.tables.names import listed, quoted
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema
from nexting.values.numbers import readings

KIND_NAMES = {
    NUMBER: "Numbers",
    TEXT: "Categories",
    DATE: "Dates",
    TIME: "Times of day",
    "": "Empty",
}

_is_measure = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)* ?(?P<unit>[^\s0-9]{1,6}[23]?)").fullmatch


def describe_columns(schema: Schema) -> dict[str, dict[str, Any]]:
    """For each column, its kind and format, and how many of its cells were of no use."""
    described: dict[str, dict[str, Any]] = {}
    for name, column in schema.columns.items():
        described[name] = {"kind": column.kind or "empty", "missing": _missing(schema, column)}
        if column.formats:
            described[name]["formats"] = list(column.formats)
        if _strays(column):
            described[name] |= {"strays": column.strays, "first_stray_row": column.first_stray[0]}
    return described


def _strays(column: ColumnType) -> int:
    return 0 if column.kind == TEXT else column.strays


def _missing(schema: Schema, column: ColumnType) -> int:
    return schema.rows - column.values + column.unusable + _strays(column)


def facts(schema: Schema) -> Iterator[str]:
    columns = schema.columns
    for kind, title in KIND_NAMES.items():
        if names := [name for name, column in columns.items() if column.kind == kind]:
            formats = {" or ".join(columns[name].formats): None for name in names}
            written = f", written {'; '.join(formats)}" if kind in (DATE, TIME) else ""
            yield f"{title}: {listed(names)}{written}."
    if commas := [name for name, column in columns.items() if column.decimal == ","]:
        yield f"Decimal commas: {listed(commas)}."
    gaps = {name: _missing(schema, column) for name, column in columns.items() if column.kind}
    if gappy := sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name]):
        yield f"Missing cells: {sum(gaps.values()):,}, in {listed(gappy)}."
    for name, clock in schema.clocks.items():
        if clock.backwards and not clock.newest_first:
            steps = counted(clock.backwards, "time")
            yield f"{quoted(name)} steps back {steps}. Rows were learned in the order given."


def warnings(schema: Schema, reading: ReadOptions) -> Iterator[str]:
    columns = schema.columns
    for name, clock in schema.clocks.items():
        if clock.newest_first:
            yield (
                f"{quoted(name)} runs newest first, so the rows were learned backwards in time. "
                "Sort them oldest first."
            )
    for what, fault in schema.faults.items():
        first = f"line {fault.first_line:,} of {fault.file}"
        yield f"{counted(fault.count, 'row')} {what}. The first is {first}."
    for name, column in columns.items():
        if len(column.formats) > 1:
            flags = " or ".join(f"--date-format '{text}'" for text in column.formats)
            yield (
                f"The dates in {quoted(name)} could be day first or month first, so the days "
                f"were not used. Say which with {flags}."
            )
        if _strays(column):
            row, cell = column.first_stray
            first = f" The first is {quoted(cell)}, in row {row:,}." if row else ""
            cells = counted(column.strays, "cell")
            yield f"{quoted(name)} has {cells} with no {column.kind}, counted as missing.{first}"
        if _holds_measures(column):
            yield (
                f"{quoted(name)} was read as categories, since its cells have units, as in "
                f"{quoted(column.seen[0][1])}. Remove them to have it read as numbers."
            )
    yield from _doubts(columns)
    if reading.date_format and not any(c.kind in (DATE, TIME) for c in columns.values()):
        yield f"No column fits --date-format {reading.date_format!r}."


def _holds_measures(column: ColumnType) -> bool:
    """Many distinct cells, each a number and a unit. Units are not dropped: kW may follow W."""
    found = [_is_measure(cell) for _, cell in column.seen]
    units = {measure["unit"] for measure in found if measure}
    return column.kind == TEXT and len(found) >= EVIDENCE and all(found) and len(units) <= 3


def _doubts(columns: dict[str, ColumnType]) -> Iterator[str]:
    """Guesses such as that for 1,234, unless the other columns bear them out."""
    shown = {column.decimal for column in columns.values()} - {""}
    for guess, other in ".,", ",.":
        names = [name for name, column in columns.items() if column.guess == guess]
        if names and shown != {guess}:
            cell = columns[names[0]].doubt
            values = readings(cell)
            yield (
                f"In {listed(names)}, cells such as {quoted(cell)} were read as "
                f"{values[guess]:.12g}. If that is {values[other]:.12g}, pass --decimal '{other}'."
            )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
