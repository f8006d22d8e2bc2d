"""A table that has no time and is sorted by a column, so that its order is not that of a stream.

A model that tracks change takes such an order for drift, and ends up fitted to the last rows.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.runs.run import GATHERED_CELLS, Files
from nexting.runs.series import clocks_in
from nexting.runs.tables import ALL_ROWS, are_alike, preview
from nexting.tables.cells import column_of
from nexting.tables.lookahead import runs_one_way
from nexting.tables.options import ReadOptions

FEWEST_ROWS, MOST_COLUMNS = 50, 200  # that are judged by
FEWEST_VALUES = 10  # of a feature; one with fewer may mark the phases of a stream
PARTS, DRIFT = (
    10,
    5.0,
)  # the F statistic over so many stretches that chance passes once in a million

_names_an_order = re.compile(
    r"time|date|elapsed|(\b|_)(id|no|nr|number|row|seq\w*|ts|[mun]?s|sec\w*|min\w*|hours|days)$",
    re.I,
).search


class Sorting(NamedTuple):
    column: str = ""
    can_shuffle: bool = False  # no row follows from the one before, and all can be held at once


def sorting_of(files: Files, options: ReadOptions) -> Sorting:
    frames: list[pl.DataFrame] = []
    with closing(preview(files, options, ALL_ROWS)) as previewed:
        for frame, _ in previewed:
            if frames and not are_alike(frames[-1], frame):
                return Sorting()
            frames.append(frame)
            if len(frame) >= FEWEST_ROWS and not _may_be_sorted(frame, frames[0], options):
                return Sorting()
            if sum(each.height * each.width for each in frames) > GATHERED_CELLS:
                return Sorting(_judged(frames, options).column)
    return _judged(frames, options) if frames else Sorting()


def _may_be_sorted(frame: pl.DataFrame, first: pl.DataFrame, options: ReadOptions) -> bool:
    """By one block, so that a stream is not read twice."""
    return not _has_a_time(frame, options) and any(
        _is_sorted(cells) and (cells.name == options.target or _may_be_a_key(first, cells.name))
        for cells in _keys(frame, options)
    )


def _may_be_a_key(rows: pl.DataFrame, name: str) -> bool:
    return name in rows and rows[name].drop_nulls().n_unique() > 1 and not _is_an_index(rows[name])


def _has_a_time(rows: pl.DataFrame, options: ReadOptions) -> bool:
    steps = (np.diff(_ranks(rows[clock[0]])) for clock in clocks_in(rows, options))
    return any(each.any() and runs_one_way(each) for each in steps)


def _judged(frames: list[pl.DataFrame], options: ReadOptions) -> Sorting:
    rows, target = pl.concat(frames, how="diagonal_relaxed"), options.target
    if target not in rows:
        return Sorting()
    rows = rows.filter(column_of(rows, target).is_not_null())
    if len(rows) < FEWEST_ROWS or _has_a_time(rows, options):
        return Sorting()
    columns = {cells.name: cells.alias("") for cells in _keys(rows, options)}
    columns = {name: cells for name, cells in columns.items() if cells.drop_nulls().n_unique() > 1}
    keys = [name for name, cells in columns.items() if _is_sorted(cells)]
    others = {name: _ranks(cells) for name, cells in columns.items() if name not in keys}
    keys = [name for name in keys if name == target or _may_be_a_key(rows, name)]
    are_independent = all(map(_is_independent, others.values()))
    if target in keys and others:
        has_classes = columns[target].dtype == pl.String or columns[target].n_unique() == 2
        if has_classes or any(map(_drifts, others.values())):
            return Sorting(target, are_independent)
    elif keys and target in others and _drifts(others[target]):
        key = max(keys, key=lambda name: columns[name].n_unique())
        return Sorting(key, are_independent and columns[key].n_unique() >= FEWEST_VALUES)
    return Sorting()


def _keys(rows: pl.DataFrame, options: ReadOptions) -> Iterator[pl.Series]:
    """The target, and the first columns that are neither times nor ids."""
    for name in dict.fromkeys([options.target, *rows.columns[:MOST_COLUMNS]]):
        is_plain = name == options.target or not _names_an_order(name)
        if is_plain and name in rows and rows[name].dtype in (pl.Float64, pl.String):
            yield rows[name]


def _is_sorted(cells: pl.Series) -> bool:
    """Words are, if they repeat and each has one stretch of the rows."""
    cells = cells.drop_nulls()
    if cells.dtype == pl.String:
        return cells.rle().len() == cells.n_unique() <= len(cells) / 2
    steps = np.diff(cells.to_numpy())
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_an_index(cells: pl.Series) -> bool:
    """Its steps are nearly even, as those of a sorted sample are not."""
    if cells.dtype == pl.String:
        return False
    steps = np.diff(cells.drop_nulls().to_numpy())
    return bool(steps.std() < abs(steps.mean()) / 2)


def _ranks(cells: pl.Series) -> Floats:
    return np.asarray(cells.drop_nulls().rank().to_numpy(), np.float64)


def _is_independent(values: Floats) -> bool:
    """About a slow trend, the steps between independent values have an autocorrelation of -1/2."""
    steps = np.diff(values)
    return bool(steps[1:] @ steps[:-1] / (steps @ steps) < -0.45 + 3 / np.sqrt(len(values)))


def _drifts(values: Floats) -> bool:
    if len(values) < FEWEST_ROWS:
        return False
    means = [part.mean() for part in np.array_split(values, PARTS)]
    return bool(np.var(means, ddof=1) * len(values) / PARTS > DRIFT * values.var())
