"""Digests of rows, which stay the same however an export spells and orders their cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats
from nexting.sources.digests import LABELLED, Digests, Mask, Words, digest_spans, mixed
from nexting.tables import order
from nexting.tables.cells import Cells, column_of
from nexting.tables.columns import DATE, NUMBER, ColumnType, Context, Stretch, read_column
from nexting.tables.lookahead import runs_one_way
from nexting.tables.options import ReadOptions
from nexting.tables.schema import RowIdentity, Schema
from nexting.values.dates import swappable
from nexting.values.numbers import BOOLEANS, number_and_unit

_TRUTHS = {
    spell(word): f"{value:g}"
    for word, value in BOOLEANS.items()
    for spell in (str.lower, str.title, str.upper)
}


def choose_identity(schema: Schema, cells: Cells, frame: pl.DataFrame) -> RowIdentity:
    """From a table's first cleaned rows."""
    kinds = {name: schema.columns[name].kind for name in order.time_columns(schema, cells)}
    times = [next(name for name in kinds if kinds[name] == kind) for kind in set(kinds.values())]
    if NUMBER in kinds.values() and not cells.context.options.time:
        times = [name for name in kinds if runs_one_way(order.steps_in([cells], name, schema))]
    dated = DATE in kinds.values()
    # Each export numbers its rows afresh.
    named = cells.context.options.named
    columns = [s.name for s in frame if s.name in named or not (dated and _counts_rows(s, cells))]
    return RowIdentity(tuple(columns), tuple(sorted(times)), dated)


def _counts_rows(column: pl.Series, cells: Cells) -> bool:
    if column.dtype != pl.Float64 or len(column) < 3 or column.has_nulls():
        return False
    places = np.arange(len(column)) if cells.places is None else cells.places
    return column[0] - places[0] in (0, 1) and bool(np.ptp(column.to_numpy() - places) == 0)


def has_target(frame: pl.DataFrame, schema: Schema, target: str) -> Mask:
    """A word such as "pending" among numbers is as good as a blank."""
    if not target or target not in frame.columns:
        return np.full(len(frame), not target)
    cells = column_of(frame, target)
    if cells.dtype == pl.String and schema.columns[target].kind == NUMBER:
        odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).drop_nulls().unique()
        strays = [cell for cell in odd if not number_and_unit(cell)[0]]
        return np.asarray((~cells.is_in(strays)).fill_null(False).to_numpy())
    return np.asarray(cells.is_not_null().to_numpy())


def series_digests(frame: pl.DataFrame, options: ReadOptions) -> Words:
    """Odd numbers, or zeros if no column tells series apart."""
    present = (name for name in options.series if name in frame.columns)
    values = {name: _text_digests(column_of(frame, name)) for name in present}
    return _summed(values, options.series, len(frame)) | np.uint64(bool(options.series))


def row_digests(frame: pl.DataFrame, schema: Schema, context: Context) -> Digests:
    """Of cleaned cells."""
    options, columns, times = context.options, schema.identity.columns, schema.identity.times
    cells, height = frame.to_dict(), len(frame)
    values = {n: _as_numbers(cells[n], schema.columns[n], context) for n in columns if n in cells}
    target = {options.target: values.pop(options.target)} if options.target in values else {}
    key = {n: values.pop(n) for n in (*times, *options.series) if times and n in values}
    keys = _summed(key, columns, height)
    unlabelled = keys + _summed(values, columns, height)
    labelled = unlabelled + _summed(target, columns, height) | LABELLED
    rows = np.where(has_target(frame, schema, options.target), labelled, unlabelled)
    time = options.time or next((n for n in times if schema.columns[n].kind == DATE), "")
    moments = np.full(height, np.nan)
    if time in key and len((column := schema.columns[time]).formats) < 2:
        is_text = any(map(swappable, column.formats))
        moments = order.times_in(column_of(frame, time), column) if is_text else key[time]
    return Digests(rows, unlabelled, keys, series_digests(frame, options), moments)


def _summed(values: dict[str, Floats], among: Sequence[str], height: int) -> Words:
    """Even numbers. A cell counts by its value, and by its column's place `among` them all."""
    places, sums = {name: place for place, name in enumerate(among)}, np.zeros(height, np.uint64)
    salts = mixed(np.array([places[name] for name in values], np.uint64))
    for numbers, salt in zip(values.values(), salts, strict=True):
        _add_cells(np.require(numbers, np.float64, ["C", "W"]), salt, sums)
    return sums << LABELLED


def _as_numbers(cells: pl.Series, column: ColumnType, context: Context) -> Floats:
    """Each number and time as itself, and anything else as a digest of its text."""
    cells = cells.alias("")
    if cells.dtype != pl.String:
        ticks = cells if cells.dtype == pl.Float64 else cells.to_physical().cast(pl.Float64)
        return np.asarray(ticks.to_numpy())
    if column.kind == DATE and not swappable(column.formats[0]):  # which is always read alike
        stretch = Stretch("", 0, np.zeros(len(cells), np.int64), {})
        ((_, times),) = read_column(replace(column, final=True), cells, stretch, context)
        return _as_numbers(times, column, context)
    numbers = cells.replace(_TRUTHS) if column.kind == NUMBER else cells
    numbers = numbers.cast(pl.Float64, strict=False)
    return np.where(numbers.is_null().to_numpy(), _text_digests(cells), numbers.to_numpy())


def _text_digests(text: pl.Series) -> Floats:
    ends = np.cumsum(text.str.len_bytes().fill_null(0).to_numpy(), dtype=np.int64)
    digests = digest_spans(text.str.join("").item().encode(), ends) >> np.uint64(11)
    return np.where(text.is_null().to_numpy(), np.nan, digests)


@kernel
def _add_cells(numbers: Floats, salt: np.uint64, sums: Words) -> None:
    for t in range(len(sums)):
        if numbers[t] == numbers[t]:
            bits = np.float64(numbers[t] + 0.0).view(np.uint64)  # -0 is 0
            sums[t] += mix((bits ^ salt) + GOLDEN)
