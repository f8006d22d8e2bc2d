"""Dicts, arrays and dataframes as tables of floats.

Text becomes a hash, a time becomes seconds, and NaN is missing. A name that holds values of two
kinds, such as numbers and a stray word, makes two columns.
"""

import datetime as dt
import math
import zlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError

Kind = Literal["number", "category", "timestamp", "time of day"]
Name = Hashable

EPOCH = dt.datetime(1970, 1, 1)


class Column(NamedTuple):
    name: Name
    kind: Kind


class Table(NamedTuple):
    columns: list[Column]
    values: Floats


def as_plain(array: Any) -> Floats:
    """C-ordered, writable floats, so that one compiled loop serves every input."""
    return np.require(array, np.float64, ["C", "W", "E"])


def text_code(text: str) -> float:
    """The same number in every process. Keys are made from it, so no text is ever stored."""
    return float(zlib.crc32(text.encode("utf-8", "surrogatepass")))


def read_value(name: Name, value: Any) -> tuple[Kind, float]:
    """A value's kind, and its number."""
    if isinstance(value, str):
        return "category", text_code(value)
    if isinstance(value, dt.timedelta):
        return "number", value.total_seconds()
    if isinstance(value, np.timedelta64):
        return "number", float(value / np.timedelta64(1, "s"))
    if isinstance(value, float | int | np.bool_ | Real | Decimal):
        try:
            return "number", float(value)
        except OverflowError:
            return "number", math.nan
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return "number", math.nan
    if isinstance(value, dt.datetime):  # by the wall clock, which is what habits follow
        return "timestamp", (value.replace(tzinfo=None) - EPOCH).total_seconds()
    if isinstance(value, dt.date):
        return "timestamp", (value - EPOCH.date()).total_seconds()
    if isinstance(value, np.datetime64):
        return "timestamp", float(_seconds(value))
    if isinstance(value, dt.time):
        seconds = 3600 * value.hour + 60 * value.minute + value.second
        return "time of day", (seconds * 10**6 + value.microsecond) / 1e6
    raise InputError(
        f"Column {name!r} holds a {type(value).__name__}. Use numbers, text, times or None."
    )


def read_row(x: Any, names: Sequence[Name] | None) -> Table:
    """One example: a mapping, a pandas row, or a 1-D array whose columns are `names`."""
    if hasattr(x, "iloc") and x.ndim == 1:
        x = dict(x.items())
    if not isinstance(x, Mapping):
        return read_array(x[None] if isinstance(x, np.ndarray) else [x], names)
    read = [read_value(name, value) for name, value in x.items()]
    columns = [Column(name, kind) for name, (kind, _) in zip(x, read, strict=True)]
    return Table(columns, np.array([[number for _, number in read]]))


def read_array(X: Any, names: Sequence[Name] | None) -> Table:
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
    if cells.dtype.kind in "biuf":
        return Table([Column(name, "number") for name in names], as_plain(cells))
    # Through X and not `cells`, where NumPy has turned numbers into text to match their neighbours.
    rows = X if isinstance(X, list | tuple) else cells
    return read_dicts([dict(zip(names, row, strict=True)) for row in rows])


def read_dicts(rows: Sequence[Mapping[Name, Any]]) -> Table:
    columns: dict[tuple[Name, Kind], Floats] = {}
    for t, row in enumerate(rows):
        for name, value in row.items():
            kind, number = read_value(name, value)
            if (name, kind) not in columns:
                columns[name, kind] = np.full(len(rows), np.nan)
            columns[name, kind][t] = number
    return _joined([(Column(*column), values) for column, values in columns.items()], len(rows))


def read_table(X: Any, names: Sequence[Name] | None) -> Table:
    """Many examples, in any of the forms that the models take."""
    if isinstance(X, Table):
        return X
    library = type(X).__module__.partition(".")[0]
    if library == "polars" and hasattr(X, "iter_columns"):
        return _read_polars(X)
    if hasattr(X, "iloc") and X.ndim == 2:
        _check_distinct(X.columns)
        return _joined([pair for item in X.items() for pair in _read_pandas(*item)], len(X))
    if isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
        return read_dicts(X)
    return read_array(X.toarray() if library == "scipy" else X, names)


def _check_distinct(names: Any) -> None:
    if not names.is_unique:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}.")


def _joined(columns: Sequence[tuple[Column, Floats]], rows: int) -> Table:
    values = np.empty((rows, len(columns)))
    for j, (_, numbers) in enumerate(columns):
        values[:, j] = numbers
    return Table([column for column, _ in columns], values)


def _read_objects(name: Name, values: Iterable[Any]) -> list[tuple[Column, Floats]]:
    table = read_dicts([{name: value} for value in values])
    return list(zip(table.columns, table.values.T, strict=True))


def _read_pandas(name: Name, series: Any) -> list[tuple[Column, Floats]]:
    if series.dtype.kind in "biuf":
        return [(Column(name, "number"), series.to_numpy(float, na_value=np.nan))]
    if series.dtype.kind == "M":
        moments = series.dt.tz_localize(None).to_numpy()
        return [(Column(name, "timestamp"), _seconds(moments))]
    try:
        codes, distinct = series.factorize(use_na_sentinel=False)
    except TypeError:  # something unhashable, which `read_value` names
        return _read_objects(name, series)
    return [(column, numbers[codes]) for column, numbers in _read_objects(name, distinct)]


def _read_polars(frame: Any) -> Table:
    import polars as pl

    if frame.width and all(dtype == pl.Float64 for dtype in frame.dtypes):
        columns = [Column(name, "number") for name in frame.columns]
        return Table(columns, as_plain(frame.to_numpy(order="c")))
    pairs = []
    for series in frame.iter_columns():
        name, dtype = series.name, series.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
            pairs.append((Column(name, "number"), series.cast(pl.Float64).to_numpy()))
        elif dtype in (pl.String, pl.Categorical, pl.Enum):
            pairs.append((Column(name, "category"), _text_codes(series.to_list())))
        elif dtype in (pl.Datetime, pl.Date):
            moments = series if dtype == pl.Date else series.dt.replace_time_zone(None)
            pairs.append((Column(name, "timestamp"), _seconds(moments.to_numpy())))
        elif dtype == pl.Time:
            microseconds = series.to_physical().to_numpy() // 1000
            pairs.append((Column(name, "time of day"), microseconds / 1e6))
        else:
            pairs += _read_objects(name, series.to_list())
    return _joined(pairs, frame.height)


def _text_codes(texts: list[str | None]) -> Floats:
    codes = {text: math.nan if text is None else text_code(text) for text in set(texts)}
    return np.fromiter(map(codes.__getitem__, texts), float, len(texts))


def _seconds(moments: Any) -> Any:
    """Seconds since 1970, through whole microseconds, so that every library's times agree."""
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
