"""A forecaster's dataframes as rows: which column is what, and which series a row is of."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.features.scaling import LARGEST
from nexting.models.encoding.calendar import DAY
from nexting.models.encoding.columns import Column, ColumnReader, Kind, Name, Table
from nexting.models.encoding.frames import read_table
from nexting.models.forecasting.rows import Rows
from nexting.models.series import SeriesIndex
from nexting.state import Saveable

RESULTS = "step", "prediction", "lower", "upper"  # the columns that forecasts add


class PanelFormat(Saveable):
    """Reading changes it, so read with a `draft`, and keep that only if its rows are learned.

    Series count from 0. Their `labels` are the only text that a forecaster keeps.
    """

    def __init__(
        self, target: Name, series: Sequence[Name], time: Name | None, categories: Sequence[Name]
    ) -> None:
        self.target, self.time = target, time
        self.time_of_day: Name | None = None  # a column that adds the hour to a date
        self.is_dated: bool | None = None  # or else an index, or with no time column neither
        self.library, self.zone, self.has_dates = "polars", "", False
        self.reader, self.series = ColumnReader((*categories, *series)), SeriesIndex(tuple(series))
        self.untimed_rows = 0  # that had a target, but were left out for want of a time
        self.labels: list[tuple[Any, ...]] = []
        self.inputs: list[tuple[Any, ...]] = []  # each as a `Column`

    def _restore(self) -> None:
        if [len(label) for label in self.labels] != [len(self.series.names)] * len(self.series):
            raise ValueError("the series' labels do not fit their numbers")

    def draft(self) -> "PanelFormat":
        twin = PanelFormat.__new__(PanelFormat)
        vars(twin).update(vars(self), reader=self.reader.draft())
        return twin

    @property
    def count(self) -> int:
        return len(self.series) if self.series.names else 1

    def read(self, frame: Any, is_future: bool = False) -> tuple[Rows, set[Name]]:
        """The rows, and the names of the frame's columns. The future brings no new inputs."""
        is_listed = isinstance(frame, list | tuple) and all(hasattr(r, "items") for r in frame)
        if not (is_listed or (hasattr(frame, "shape") and hasattr(frame, "columns"))):
            raise InputError(f"Give a dataframe or a list of dicts, not a {type(frame).__name__}.")
        settled = len(self.reader.is_day_first)
        table = read_table(frame, None, self.reader)
        if len(self.reader.is_day_first) > settled:  # a late date has settled the early ones
            table = read_table(frame, None, self.reader)
        names = {column.name for column in table.columns}
        if not len(table.values):
            none = np.zeros(0)
            return Rows(none.astype(int), none, none, np.zeros((0, len(self.inputs)))), names
        for name in () if is_future else (self.target, self.time):
            if name is not None and name not in names:
                found = ", ".join(sorted(map(repr, names))[:12])
                raise InputError(f"There is no column {name!r}. The columns are {found}.")
        times = self._times(table, is_future)
        targets = np.full(len(times), np.nan) if is_future else self._only(table, self.target)
        kept = np.flatnonzero(~np.isnan(times) | (self.time not in names))
        self.untimed_rows += int(np.sum(np.isnan(times) & ~np.isnan(targets))) * (
            self.time in names
        )
        table = table._replace(values=table.values[kept]) if kept.size < len(times) else table
        if not is_listed:
            self._note_form(frame)
        if not is_future:
            self._note_inputs(table)
        values = np.empty((kept.size, len(self.inputs)))
        for j, column in enumerate(self.inputs):
            values[:, j] = _numbers(table, Column(*column))
        return Rows(self._series(frame, table, kept), times[kept], targets[kept], values), names

    def spelled(self, time: float) -> str:
        if not self.is_dated:
            return f"{time:.15g}"
        return str(np.datetime64(int(time), "s")).replace("T", " ").removesuffix(" 00:00:00")

    def _only(self, table: Table, name: Name, kind: Kind = "number") -> Floats:
        for column in table.columns:
            if column.name == name and column.kind != kind:
                stray = np.flatnonzero(~np.isnan(_numbers(table, column)))
                if stray.size:
                    wanted = "only dates or only numbers" if name == self.time else "numbers"
                    held = "text" if column.kind == "category" else f"a {column.kind}"
                    raise InputError(
                        f"Column {name!r} must hold {wanted}, but row {stray[0] + 1:,} has {held}."
                    )
        return _numbers(table, Column(name, kind))

    def _times(self, table: Table, is_future: bool) -> Floats:
        if self.is_dated is None and not is_future:
            first = {column.kind: column.name for column in reversed(table.columns)}
            dates = [column for column in table.columns if column.kind == "timestamp"]
            if self.time is None and dates:
                self.time = max(dates, key=lambda c: _regularity(_numbers(table, c))).name
            self.is_dated = "timestamp" in self.reader.kinds.get(self.time, ())
            self.time_of_day = first.get("time of day") if self.is_dated else None
            if self.time in RESULTS[1:]:
                raise InputError(f"Forecasts have a column {self.time!r}, so rename the times.")
        if self.time is None:
            return np.full(len(table.values), np.nan)
        times = self._only(table, self.time, "timestamp" if self.is_dated else "number")
        if np.isnan(times).all() and not is_future and not self.reader.kinds.get(self.time):
            raise InputError(
                f"Column {self.time!r} holds no times that can be read. If its day and month could "
                "be swapped, turn it into dates first."
            )
        if not self.is_dated and _are_dates(times):
            raise InputError(f"Column {self.time!r} holds dates as numbers. Turn it into dates.")
        hours = _numbers(table, Column(self.time_of_day, "time of day"))
        return np.where((times % DAY == 0) & ~np.isnan(hours), times + hours, times)

    def _note_form(self, frame: Any) -> None:
        """Forecasts come back in it."""
        self.library = "pandas" if hasattr(frame, "iloc") else "polars"
        if self.is_dated and (self.time in list(frame.columns) or self.library == "pandas"):
            kind = frame[self.time].dtype if self.time in list(frame.columns) else frame.index.dtype
            self.zone = str(getattr(kind, "tz", None) or getattr(kind, "time_zone", None) or "")
            self.has_dates = str(kind) == "Date"

    def _note_inputs(self, table: Table) -> None:
        """In the order of their first values."""
        taken = {self.target, self.time, *self.series.names}
        firsts = {
            tuple(column): int(present.argmax())
            for column in table.columns
            if column.kind in ("number", "category") and column.name not in taken
            if column not in self.inputs and (present := ~np.isnan(_numbers(table, column))).any()
        }
        self.inputs = [*self.inputs, *sorted(firsts, key=firsts.__getitem__)]

    def _series(self, frame: Any, table: Table, places: Indices) -> Indices:
        if not self.series.names:
            return np.zeros(len(table.values), np.int64)
        numbers, new = self.series.find(table)
        if new:
            firsts = places[np.unique(numbers, return_index=True)[1][-len(new) :]]
            cells = (_cells(frame, name, firsts) for name in self.series.names)
            self.labels, known = [*self.labels, *zip(*cells, strict=True)], self.series.numbers
            self.series = SeriesIndex(self.series.names)
            self.series.numbers = known | new
        return numbers - 1


def _numbers(table: Table, column: Column) -> Floats:
    if column not in table.columns:
        return np.full(len(table.values), np.nan)
    numbers = table.values[:, table.columns.index(column)]
    return np.where(np.abs(numbers) < LARGEST, numbers, np.nan)


def _regularity(times: Floats) -> int:
    """How often the commonest interval between distinct times comes."""
    intervals = np.diff(np.unique(times[~np.isnan(times)]))
    return int(np.unique(intervals, return_counts=True)[1].max(initial=0))


def _are_dates(times: Floats) -> bool:
    """Such as 20240131, over more than one month."""
    months, days = np.divmod(times, 100)
    is_date = (
        (abs(months - 200_000) < 20_000) & (abs(months % 100 - 6.5) < 6) & (abs(days - 16) < 16)
    )
    return bool(is_date.all() and np.ptp(months) > 0)


def _cells(frame: Any, name: Name, rows: Indices) -> list[Any]:
    """As values that a state can hold."""
    if hasattr(frame, "iloc"):
        column = frame[name].iloc if name in frame.columns else frame.index.get_level_values(name)
        cells = column[rows].to_numpy(object, na_value=None).tolist()
    elif hasattr(frame, "columns"):
        cells = frame[name].gather(rows).to_list()
    else:
        cells = [frame[row].get(name) for row in rows.tolist()]
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    return [cell if isinstance(cell, str | int | float | None) else str(cell) for cell in cells]
