"""Dicts, arrays and dataframes as tables of floats."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.encoding.columns import Column, ColumnReader, Kind, Name, Table, seconds_of
from nexting.models.encoding.text_cache import read_texts


def as_plain(array: Any) -> Floats:
    """C-ordered, writable floats, so that one compiled loop serves every input."""
    return np.require(array, np.float64, ["C", "W", "E"])


def read_row(x: Any, names: Sequence[Name] | None, reader: ColumnReader) -> Table:
    """One example: a mapping, a pandas row, or a 1-D array whose columns are `names`."""
    if hasattr(x, "iloc") and x.ndim == 1:
        is_dated = type(x.name).__name__ in ("Timestamp", "Period")
        index = {_time_name(reader, x.index): x.name} if is_dated else {}
        return _read_dicts([dict(x.items()) | index], reader)._replace(from_index=tuple(index))
    if isinstance(x, Mapping):
        return _read_dicts([x], reader)
    return _read_array(x[None] if isinstance(x, np.ndarray) else [x], names, reader)


def read_table(X: Any, names: Sequence[Name] | None, reader: ColumnReader) -> Table:
    """Many examples, in any of the forms that the models take."""
    if isinstance(X, Table):
        return X
    library = type(X).__module__.partition(".")[0]
    if library == "polars" and hasattr(X, "iter_columns"):
        return _read_polars(X, reader)
    if hasattr(X, "iloc") and X.ndim == 2:
        return _read_pandas(X, reader)
    if isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
        return _read_dicts(X, reader)
    return _read_array(X.toarray() if library == "scipy" else X, names, reader)


class _Columns:
    """A table, as its columns are read one by one."""

    def __init__(self, rows: int, reader: ColumnReader) -> None:
        self.rows, self.reader = rows, reader
        self.values: dict[Column, Floats] = {}
        self.words: list[int] = []

    def cells(self, name: Name, value: Any) -> Iterable[tuple[Column, float]]:
        kind, number = self.reader.read(name, value)
        yield Column(name, kind), number
        if (
            kind == "category"
            and isinstance(value, str)
            and (found := self.reader.words_of(name, value))
        ):
            yield Column(name, "words"), len(self.words)
            self.words += len(found), *found

    def put(self, column: Column, rows: Any, numbers: Any) -> None:
        if column not in self.values:
            self.values[column] = np.full(self.rows, np.nan)
        self.values[column][rows] = numbers

    def add_objects(self, name: Name, values: Iterable[Any]) -> None:
        for t, value in enumerate(values):
            for column, number in self.cells(name, value):
                self.put(column, t, number)

    def add_distinct(self, name: Name, distinct: Sequence[Any], codes: Indices) -> None:
        """Each value is read once, and again after one that changes how the name's are read."""
        start = 0
        while start < len(codes):
            firsts, end = np.full(len(distinct), len(codes)), len(codes)
            np.minimum.at(firsts, codes[start:], np.arange(start, end))
            found: dict[Column, Floats] = defaultdict(lambda: np.full(len(distinct), np.nan))
            known = self.reader.knowledge_of(name)
            for k in np.argsort(firsts)[: np.sum(firsts < end)].tolist():
                for column, number in self.cells(name, distinct[k]):
                    found[column][k] = number
                if self.reader.knowledge_of(name) != known:
                    end = int(firsts[k]) + 1
                    break
            for column, numbers in found.items():
                self.put(column, slice(start, end), numbers[codes[start:end]])
            start = end

    def add_numbers(self, name: Name, kind: Kind, numbers: Floats) -> None:
        self.values[Column(name, kind)] = numbers
        if kind not in self.reader.kinds.get(name, ()) and not np.isnan(numbers).all():
            self.reader.note(name, kind)

    def is_plain(self, name: Name, is_truth: bool = False) -> bool:
        return self.reader.takes_numbers(name) and not (
            is_truth and self.reader.is_categorical(name)
        )

    def table(self, index: Sequence[Name] = ()) -> Table:
        values = np.empty((self.rows, len(self.values)))
        for j, numbers in enumerate(self.values.values()):
            values[:, j] = numbers
        return Table(list(self.values), values, np.array(self.words, np.int64), tuple(index))


def _read_numbers(values: Floats, names: Sequence[Name], reader: ColumnReader) -> Table:
    """Many plain columns at once."""
    if unknown := [j for j, name in enumerate(names) if "number" not in reader.kinds.get(name, ())]:
        for j in np.array(unknown)[~np.isnan(values[:, unknown]).all(axis=0)].tolist():
            reader.note(names[j], "number")
    return Table([Column(name, "number") for name in names], values)


def _are_plain(names: Sequence[Name], reader: ColumnReader) -> bool:
    return not (reader.categories or reader.coded) or all(map(reader.takes_numbers, names))


def _read_array(X: Any, names: Sequence[Name] | None, reader: ColumnReader) -> Table:
    """Rows without names, whose columns are `names` in order, or else 0, 1, 2 and so on."""
    try:
        cells = np.asarray(X)
    except ValueError as error:
        raise InputError(f"Every row must have the same number of columns: {error}") from error
    if cells.ndim != 2:
        raise InputError(
            "Expected a dict or a 1-D array for one example, "
            f"and a dataframe, a 2-D array or a list of dicts for many, but got {type(X).__name__} "
            f"with rows of shape {cells.shape[1:]}."
        )
    width = cells.shape[1]
    names = range(width) if names is None else names
    if width != len(names):
        raise InputError(f"This model has {len(names)} columns, but the array has {width}.")
    is_listed = isinstance(X, list | tuple)
    if cells.dtype.kind in "biuf" and _are_plain(names, reader):
        is_masked = any(map(np.ma.isMaskedArray, X)) if is_listed else np.ma.isMaskedArray(X)
        cells = np.ma.array(X, float).filled(np.nan) if is_masked else cells
        return _read_numbers(as_plain(cells), names, reader)
    # Through X and not `cells`, where NumPy has turned numbers into text to match their neighbours.
    rows = X if is_listed or np.ma.isMaskedArray(X) else cells
    return _read_dicts([dict(zip(names, row, strict=True)) for row in rows], reader)


def _read_dicts(rows: Sequence[Mapping[Name, Any]], reader: ColumnReader) -> Table:
    columns = _Columns(len(rows), reader)
    for t, row in enumerate(rows):
        for name, value in row.items():
            for column, number in columns.cells(name, value):
                columns.put(column, t, number)
    return columns.table()


def _time_name(reader: ColumnReader, taken: Any) -> Name:
    """For an index of times that has no name: that of the model's time, if the columns lack it."""
    known = [name for name, kinds in reader.kinds.items() if "timestamp" in kinds]
    return next((name for name in (*known, "time", "index") if name not in taken), "index ")


def _read_pandas(frame: Any, reader: ColumnReader) -> Table:
    """Of the index, only times and declared categories are columns."""
    if not frame.columns.is_unique:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    index = {}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        is_time = type(values).__name__ in ("DatetimeIndex", "PeriodIndex")
        if (is_time or name in reader.categories) and name not in frame.columns:
            values = values.to_timestamp() if hasattr(values, "to_timestamp") else values
            index[_time_name(reader, frame.columns) if name is None else name] = values.to_series()
    columns = _Columns(len(frame), reader)
    for name, series in [*frame.items(), *index.items()]:
        kind = series.dtype.kind
        if kind in "biuf" and columns.is_plain(name, kind == "b"):
            columns.add_numbers(name, "number", series.to_numpy(float, na_value=np.nan))
        elif kind == "M" and columns.is_plain(name):
            columns.add_numbers(
                name, "timestamp", seconds_of(series.dt.tz_localize(None).to_numpy())
            )
        else:
            try:
                codes, distinct = series.factorize(use_na_sentinel=False)
            except TypeError:  # something unhashable, which the reader names
                columns.add_objects(name, series)
            else:
                columns.add_distinct(name, list(distinct), codes)
    return columns.table(list(index))


def _read_polars(frame: Any, reader: ColumnReader) -> Table:
    import polars as pl

    if set(frame.dtypes) == {pl.Float64()} and _are_plain(frame.columns, reader):
        return _read_numbers(as_plain(frame.to_numpy(order="c")), frame.columns, reader)
    columns = _Columns(frame.height, reader)
    for series in frame.iter_columns():
        name, dtype = series.name, series.dtype
        is_plain = columns.is_plain(name, dtype == pl.Boolean)
        if is_plain and (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            columns.add_numbers(name, "number", series.cast(pl.Float64).to_numpy())
        elif is_plain and dtype in (pl.Datetime, pl.Date):
            moments = series if dtype == pl.Date else series.dt.replace_time_zone(None)
            columns.add_numbers(name, "timestamp", seconds_of(moments.to_numpy()))
        elif is_plain and dtype == pl.Time:
            columns.add_numbers(name, "time of day", series.to_physical().to_numpy() // 1000 / 1e6)
        elif dtype.is_nested() or dtype == pl.Object:
            columns.add_objects(name, series.to_list())
        elif dtype == pl.String and (plain := _plain_categories(series, reader)) is not None:
            columns.values[Column(name, "category")] = plain
        else:
            distinct = series.unique(maintain_order=True)
            codes = series.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
            columns.add_distinct(name, distinct.to_list(), codes.cast(pl.Int64).to_numpy())
    return columns.table()


def _plain_categories(series: Any, reader: ColumnReader) -> Floats | None:
    if not reader.takes_categories(series.name, has_digits=False, has_words=False):
        return None
    codes, *traits = read_texts(series)
    return codes if reader.takes_categories(series.name, *traits) else None
