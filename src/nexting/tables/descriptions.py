"""What was inferred about a table, in words: plain facts, and warnings that say what to do."""

from collections.abc import Iterator
from typing import Any

from nexting.tables.columns import DATE, NUMBER, TEXT, TIME, ColumnType, Quotes
from nexting.tables.names import listed, quoted
from nexting.tables.options import ReadOptions
from nexting.tables.schema import Schema
from nexting.values.numbers import number_and_unit

KIND_NAMES = {
    NUMBER: "Numbers",
    TEXT: "Categories",
    DATE: "Dates",
    TIME: "Times of day",
    "": "Empty",
}


def describe_columns(schema: Schema) -> dict[str, dict[str, Any]]:
    """For each column, its kind and format, and how many of its cells were of no use."""
    described: dict[str, dict[str, Any]] = {}
    for name, column in schema.columns.items():
        described[name] = {"kind": column.kind or "empty", "missing": _missing(schema, name)}
        if column.formats:
            described[name]["formats"] = list(column.formats)
        if _strays(column):
            described[name] |= {"strays": column.strays, "first_stray_row": column.first_stray}
    return described


def _strays(column: ColumnType) -> int:
    return 0 if column.kind == TEXT else column.strays


def _missing(schema: Schema, name: str) -> int:
    column = schema.columns[name]
    return schema.rows - schema.counts.get(name, 0) + column.unusable + _strays(column)


def facts(schema: Schema, restarts: float = 0) -> Iterator[str]:
    """So many `restarts` of a time are to be expected, as where one series follows another."""
    columns = schema.columns
    for kind, title in KIND_NAMES.items():
        if names := [name for name, column in columns.items() if column.kind == kind]:
            formats = {" or ".join(columns[name].formats): None for name in names}
            written = f", written {'; '.join(formats)}" if kind in (DATE, TIME) else ""
            yield f"{title}: {listed(names)}{written}."
    if schema.reversed_by:
        yield f"{quoted(schema.reversed_by)} runs newest first, so rows were learned from the last."
    for name, column in columns.items():
        if column.by_steps:
            yield (
                f"The dates in {quoted(name)} were read as {column.formats[0]}, which spaces them "
                "evenly. If day and month are the other way round, pass --date-format."
            )
        if column.unit:
            yield f"{quoted(name)} is in {quoted(column.unit)}."
    if commas := [name for name, column in columns.items() if column.decimal == ","]:
        yield f"Decimal commas: {listed(commas)}."
    gaps = {name: _missing(schema, name) for name, column in columns.items() if column.kind}
    if gappy := sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name]):
        yield f"Missing cells: {sum(gaps.values()):,}, in {listed(gappy)}."
    for name, order in schema.orders.items():
        if order.backwards > restarts and not order.newest_first:
            steps = counted(order.backwards, "time")
            yield f"{quoted(name)} steps back {steps}. Rows were learned in the order given."


def warnings(schema: Schema, options: ReadOptions, quotes: Quotes) -> Iterator[str]:
    columns = schema.columns
    for name, order in schema.orders.items():
        if all(other.newest_first for other in schema.orders.values()) and order.backwards > 1:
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
            row = column.first_stray
            cell = f"{quotes[name, row]}, " if (name, row) in quotes else ""
            first = f" The first is {cell}in row {row:,}." if row else ""
            cells = counted(column.strays, "cell")
            yield f"{quoted(name)} has {cells} with no {column.kind}, counted as missing.{first}"
    yield from _sentinels(schema, options)
    yield from _doubts(columns)
    if options.date_format and not any(c.kind in (DATE, TIME) for c in columns.values()):
        yield f"No column fits --date-format {options.date_format!r}."


def _sentinels(schema: Schema, options: ReadOptions) -> Iterator[str]:
    found: dict[float, list[str]] = {}
    for name, extremes in schema.extremes.items():
        for value in extremes.sentinels():
            found.setdefault(value, []).append(name)
    for value, names in sorted(found.items()):
        if value not in options.missing_numbers:
            yield (
                f"{value:.15g} recurs far from the other numbers in {listed(names)}. "
                f"It was learned. If it means missing, start again with --missing {value:.15g}."
            )


def _doubts(columns: dict[str, ColumnType]) -> Iterator[str]:
    """Guesses such as that for 1,234, unless the other columns bear them out."""
    shown = {column.decimal for column in columns.values()} - {""}
    for guess, other in ".,", ",.":
        names = [name for name, column in columns.items() if column.guess == guess]
        if names and shown != {guess}:
            cell = columns[names[0]].doubt
            values = number_and_unit(cell)[0]
            yield (
                f"In {listed(names)}, cells such as {quoted(cell)} were read as "
                f"{values[guess]:.12g}. If that is {values[other]:.12g}, pass --decimal '{other}'."
            )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
