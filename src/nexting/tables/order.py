"""The order of a file's rows: one that runs newest first is read oldest first."""

import pickle
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.sources.following import Source
from nexting.tables.batches import Batcher
from nexting.tables.cells import Cells, as_declared, as_text, column_of, rows_of
from nexting.tables.columns import DATE, NUMBER, TIME, TYPES, ColumnType
from nexting.tables.dates import read_dates
from nexting.tables.lookahead import FEWEST_TELLING, with_order_settled
from nexting.tables.schema import Schema

MOST_BLOCKS = 16  # that are read ahead
MOST_PAUSES = 20  # in a pipe or a followed file, after which it is taken to be whole
SPOOL_BYTES = 32 << 20  # held in memory; more goes to a temporary file

_names_a_step = re.compile(
    r"(time.?)?step|time(.?stamp)?|date(.?time)?|t|ts|ds|epoch|period|year|month|week|day|hour",
    re.I,
).fullmatch


def in_time_order(
    blocks: Iterator[Cells | None], source: Source, table: Batcher
) -> Iterator[Cells | None]:
    """Reads ahead as far as the rows at hand, until they show how the times run and are written."""
    held: list[Cells] = []
    steps: dict[str, Floats] = {}
    idle: list[None] = []
    for cells in blocks:
        if cells is None and not held:
            yield None
            continue
        if cells is None:
            idle.append(None)
            break
        table.schema = table.schema.foreseen(cells.frame, cells.context, not (held or source.found))
        held.append(cells)
        table.schema = schema = _with_orders_settled(table.schema, held)
        steps = {name: steps_in(held, name, schema) for name in time_columns(schema, cells)}
        is_open = any(len(schema.columns[name].formats) > 1 for name in steps)
        is_shown = not steps or max(map(len, steps.values())) >= FEWEST_TELLING
        if (is_shown and not is_open) or len(held) == MOST_BLOCKS:
            break
    # A feed cannot run newest first, and must not be waited for on a hunch.
    fewest = (1 if table.schema.reversed_by else 2) if source.stream.is_file else FEWEST_TELLING
    name = "" if source.found else newest_first_by(steps, fewest)
    if name:
        table.schema = replace(table.schema, reversed_by=name)
        yield from oldest_first(chain(held, _until_quiet(blocks)), name, table.schema.columns[name])
        held = []
    yield from chain(held, idle, blocks)


def _with_orders_settled(schema: Schema, blocks: list[Cells]) -> Schema:
    columns = dict(schema.columns)
    for name, column in schema.columns.items():
        if len(column.formats) > 1 and (
            parts := [as_text(cells) for cells in _parts(blocks, name)]
        ):
            columns[name] = with_order_settled(column, pl.concat(parts).str.strip_chars())
    return replace(schema, columns=columns)


def _parts(blocks: list[Cells], name: str) -> list[pl.Series]:
    return [column_of(cells.frame, name) for cells in blocks if name in cells.frame.columns]


def _until_quiet(blocks: Iterator[Cells | None]) -> Iterator[Cells]:
    pauses = 0
    for cells in blocks:
        pauses = 0 if cells else pauses + 1
        if cells:
            yield cells
        elif pauses == MOST_PAUSES:
            return


def time_columns(schema: Schema, cells: Cells) -> list[str]:
    """Those that may say when a row was: dates, times of day, and numbers named as steps."""
    if time := cells.context.options.time:
        return [time] if time in cells.frame.columns and schema.columns[time].kind else []
    kinds = {name: schema.columns[name].kind for name in cells.frame.columns}
    kinds.pop(cells.context.options.target, None)
    found = [name for kind in (DATE, TIME) for name in kinds if kinds[name] == kind]
    return found or [name for name in kinds if kinds[name] == NUMBER and _names_a_step(name)]


def times_in(cells: pl.Series, column: ColumnType) -> Floats:
    """As numbers that rise with time. NaN where there is none, or a step is not whole."""
    values = as_declared(cells)
    if column.kind == NUMBER:
        steps = values.cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isfinite(steps) & (steps == np.rint(steps)), steps, np.nan)
    if values.dtype != TYPES[column.kind] or column.kind not in (DATE, TIME):
        text = as_text(cells).str.strip_chars()
        # Whichever of day and month comes first, dates that differ in one of them run the same way.
        values = read_dates(text, (*column.formats, "%Y")[0], TYPES.get(column.kind, TYPES[DATE]))
    return np.asarray(values.to_physical().cast(pl.Float64).to_numpy())


def steps_in(blocks: list[Cells], name: str, schema: Schema) -> Floats:
    """From each time to the next, where they differ."""
    times = np.concatenate(
        [times_in(cells, schema.columns[name]) for cells in _parts(blocks, name)]
    )
    steps = np.diff(times[~np.isnan(times)])
    return np.asarray(steps[steps != 0])


def newest_first_by(steps: dict[str, Floats], fewest: int) -> str:
    """The first column that runs backwards, if none runs forwards.

    Series that follow each other step back once each, and those that take turns never do.
    """
    counts = {name: (np.sum(some > 0), np.sum(some < 0)) for name, some in steps.items()}
    if any(forwards > 2 * backwards for forwards, backwards in counts.values()):
        return ""
    falling = (n for n, (up, down) in counts.items() if down >= fewest and down > 2 * up)
    return next(falling, "")


def oldest_first(blocks: Iterable[Cells], name: str, column: ColumnType) -> Iterator[Cells]:
    """Each run of falling times reversed, and the runs in the order that they began."""
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        offsets, starts, times, shapes = [], [0], [], []
        for cells in blocks:
            offsets.append(spool.tell())
            pickle.dump(cells.frame, spool)
            starts.append(starts[-1] + len(cells.frame))
            unknown = np.full(len(cells.frame), np.nan)
            times.append(
                times_in(column_of(cells.frame, name), column) if name in cells.frame else unknown
            )
            mark = cells.mark(len(cells.frame))
            shapes.append(replace(cells, frame=pl.DataFrame(), mark=lambda _: None, is_cut=False))

        @lru_cache(maxsize=2)
        def frame(block: int) -> pl.DataFrame:
            spool.seek(offsets[block])
            return pickle.load(spool)  # type: ignore[no-any-return]

        order, done = _order(np.concatenate(times)), 0
        block_of = np.searchsorted(starts, order, side="right") - 1
        for places in np.split(order, np.flatnonzero(np.diff(block_of)) + 1):
            block, done = int(block_of[done]), done + len(places)
            within = places - starts[block]
            rank = dict(zip(within.tolist(), range(len(within)), strict=True))
            faults = [
                (what, at, rank[row]) for what, at, row in shapes[block].faults if row in rank
            ]
            last = len(places) if done == len(order) else -1
            yield replace(
                shapes[block],
                frame=rows_of(frame(block), within),
                mark=lambda rows, last=last: mark if rows == last else None,  # type: ignore[misc]
                share=done / len(order),
                faults=faults,
                places=places,
            )


def _order(times: Floats) -> Indices:
    times = pl.Series(times, nan_to_null=True).forward_fill().backward_fill().to_numpy()
    begins = np.concatenate([[True], np.diff(times) > 0])
    runs = np.cumsum(begins) - 1
    earliest = np.minimum.reduceat(times, np.flatnonzero(begins))
    return np.lexsort((-np.arange(len(times)), runs, earliest[runs]))
