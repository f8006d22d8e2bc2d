"""Digests of rows, which stay the same however an export spells and orders their cells."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats
from nexting.sources.digests import LABELLED, Digests, Mask, Words, digest_spans, mixed
from nexting.tables import order
from nexting.tables.cells import Cells, as_text, column_of
from nexting.tables.columns import DATE, NUMBER, TEXT
from nexting.tables.lookahead import runs_one_way
from nexting.tables.options import ReadOptions
from nexting.tables.schema import RowIdentity, Schema
from nexting.values.numbers import BOOLEANS, number_and_unit

_ISO = (
    r"^(\d{4}-\d\d-\d\d)(?:[T ]00:00(?::00(?:\.0+)?)?|[T ](\d\d:\d\d)(?::00|(:\d\d))?(?:\.0+)?)Z?$"
)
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
    if column.dtype != pl.Float64 or len(column) < 3:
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
    digests = _summed(frame, options.series, options.series)
    return digests | LABELLED if options.series else digests


def row_digests(frame: pl.DataFrame, schema: Schema, options: ReadOptions) -> Digests:
    """Of cleaned cells."""
    columns, target, times = schema.identity.columns, options.target, schema.identity.times
    keyed = [name for name in columns if times and (name in times or name in options.series)]
    others = [name for name in columns if name != target and name not in keyed]
    keys = _summed(frame, keyed, columns)
    unlabelled = keys + _summed(frame, others, columns)
    labelled = unlabelled + _summed(frame, [target], [target]) | LABELLED
    rows = np.where(has_target(frame, schema, target), labelled, unlabelled)
    series, moments = series_digests(frame, options), np.full(len(frame), np.nan)
    time = options.time or next((n for n in times if schema.columns[n].kind == DATE), "")
    if time in frame.columns and schema.columns[time].kind not in ("", TEXT):
        moments = order.times_in(column_of(frame, time), schema.columns[time])
    return Digests(rows, unlabelled, keys, series, moments)


def _summed(frame: pl.DataFrame, names: Sequence[str], among: Sequence[str]) -> Words:
    """Even numbers. A cell counts by its value, and by its column's place `among` them all."""
    columns, places = frame.to_dict(), {name: place for place, name in enumerate(among)}
    present = [name for name in names if name in columns]
    salts = mixed(np.array([places[name] + len(among) for name in present], np.uint64))
    sums = np.zeros(len(frame), np.uint64)
    if present:
        numbers = pl.DataFrame(
            [_as_numbers(columns[name]).alias(name) for name in present]
        ).to_numpy()
        _add_cells(np.require(numbers.T, np.float64, ["C", "W"]), salts, sums)
    return sums << LABELLED


def _as_numbers(cells: pl.Series) -> pl.Series:
    """Each number as itself, and anything else as a digest of its text."""
    if cells.dtype == pl.Float64:
        return cells
    text = as_text(cells.alias("")).replace(_TRUTHS).str.replace(_ISO, "$1$2$3")
    ends = text.str.len_bytes().fill_null(0).cast(pl.Int64).cum_sum().to_numpy()
    digests = digest_spans(text.str.join("").item().encode(), ends) >> np.uint64(11)
    numbers = text.cast(pl.Float64, strict=False).fill_null(pl.Series(digests.astype(np.float64)))
    return numbers.set(text.is_null(), None)


@kernel
def _add_cells(columns: Floats, salts: Words, sums: Words) -> None:
    for j in range(len(columns)):
        for t in range(len(sums)):
            if columns[j, t] == columns[j, t]:
                bits = np.float64(columns[j, t] + 0.0).view(np.uint64)  # -0 is 0
                sums[t] += mix((bits ^ salts[j]) + GOLDEN)
