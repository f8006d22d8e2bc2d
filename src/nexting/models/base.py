"""A ready-made model's parts, and how rows and labels reach them as batches of events."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.features.scaling import LARGEST
from nexting.learners.inputs import floats, numbers
from nexting.locks import ReadWriteLock
from nexting.models import recipe
from nexting.models.encoding.columns import ColumnReader, Name, Table
from nexting.models.encoding.frames import as_plain, read_row
from nexting.models.events import Batch
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.heads.intervals import NO_INTERVAL
from nexting.models.predictor import Predictor
from nexting.models.series import Names, SeriesIndex, names_in
from nexting.models.shortcut import Shortcut
from nexting.models.waiting import (
    ASK,
    AT_HORIZON,
    LEARN,
    NO_WEIGHTS,
    Labels,
    Plan,
    Waiting,
    each_row,
)
from nexting.rules.contract import Rule
from nexting.state import Saveable

MAX_HORIZON = 100_000
NO_ROWS = Table([], np.zeros((0, 0)))

Prediction = TypeVar("Prediction")


class BaseModel(Saveable, Generic[Prediction]):
    """Its methods take no lock."""

    transient: ClassVar[tuple[str, ...]] = ("_shortcut", "lock")

    def __init__(
        self,
        history: bool = True,
        horizon: int = 0,
        rule: Rule | None = None,
        max_waiting: int = 100_000,
        *,
        categories: Names = None,
        series: Names = None,
        time: Name | None = None,
    ) -> None:
        if not isinstance(history, bool | np.bool_):
            raise InputError(f"history must be True or False, not {history!r:.60}.")
        self.history: bool = bool(history)
        self.horizon: int = whole("horizon", horizon, 0, MAX_HORIZON)
        self.waiting = Waiting(whole("max_waiting", max_waiting))
        if rule is not None:
            recipe.check_rule(rule)
        self.rule: Rule | None = rule
        self.series = SeriesIndex(names_in(series))
        self.reader = ColumnReader((*names_in(categories), *self.series.names), rule is None)
        if not isinstance(time, Hashable) or time in self.reader.categories:
            raise InputError(f"time must name one column that is no category, not {time!r:.60}.")
        self.predictor = Predictor(self._new_head(), self.history, self.horizon, rule, time)
        self.array_names: list[Name] | None = None  # the first example's, which arrays then follow
        self._restore()

    def _restore(self) -> None:
        self._shortcut: Shortcut | None = None
        self.lock = ReadWriteLock()
        sizes = len(self.predictor.slots.origins), self.predictor.encoder.clock.times.size
        if sizes[0] < self.waiting.needed or sizes[1] <= len(self.series):
            raise ValueError("there is no room for the waiting examples or the series")

    def __repr__(self) -> str:
        settings = f"history={self.history}, horizon={self.horizon}, rule={self.rule}"
        return f"{type(self).__name__}({settings})"

    # What each kind of model defines.

    def _new_head(self) -> Head:
        raise NotImplementedError

    def _labels(self, y: Any, count: int | None) -> Floats:
        """So many labels, or with None a lone one, as the head takes them. NaN is missing."""
        y = y.to_numpy(object, na_value=math.nan) if _has_gaps(y) else y
        labels, shape = floats(math.nan if type(y).__name__ == "NAType" else y, "y"), (count,)
        if labels.shape not in (((), (1,)) if count is None else (shape, (*shape, 1))):
            wanted = "one number" if count is None else f"{count} values, one for each row"
            raise InputError(f"y must be {wanted}, but has shape {labels.shape}.")
        return as_plain(labels.reshape(-1))

    def _label(self, y: Any) -> float:
        is_plain = isinstance(y, (float, int)) and abs(y) < LARGEST
        return y if is_plain else self._labels(y, None).item()

    def _results(self) -> int:
        """How many numbers make a prediction."""
        return 1

    def _one(self, out: Floats) -> Prediction:
        return out.item()  # type: ignore[return-value]

    def _many(self, out: Floats) -> Any:
        return out[:, 0]

    # From rows and labels to batches.

    def _ask(
        self,
        X: Any,
        read: Any,
        blend: Floats = NO_INTERVAL,
        explain: bool = False,
        example: Example | None = None,
    ) -> tuple[Table, Batch]:
        table = read(X, self.array_names, self.reader.draft())
        given = {column.name for column in table.columns}
        if (
            given
            and self.reader.kinds
            and given.isdisjoint([*self.reader.kinds, *(self.array_names or ())])
        ):
            known = ", ".join(map(repr, [*self.reader.kinds][:8]))
            raise InputError(f"None of these columns is known to the model, which has {known}.")
        batch = self._batch(table, each_row([ASK], np.zeros(len(table.values))), blend, explain)
        batch.series = self.series.look_up(table)
        self.predictor.run(batch, table, {}, example)
        return table, batch

    def _learn(self, X: Any, read: Any, y: Any, weights: Any, blend: Floats) -> Floats:
        reader = self.reader.draft()
        table = read(X, self.array_names, reader)
        rows = len(table.values)
        if rows and not self.predictor.encoder.rows:
            self._require_named(table, is_frame=hasattr(X, "columns"))
        weights = NO_WEIGHTS if weights is None else weights_of(weights, rows)
        labels = np.array([y], np.float64) if read is read_row else self._labels(y, rows)
        plan = each_row(AT_HORIZON if self.horizon else [LEARN], labels, weights)
        return self._run(table, reader, lambda: plan, 1, blend, False, read is read_row).out

    def _require_named(self, table: Table, is_frame: bool) -> None:
        """A misspelt name would be ignored for ever. But a dict may lack a category for now."""
        given = {column.name for column in table.columns}
        for name in self.predictor.time, *(self.reader.categories if is_frame else ()):
            if name is not None and name not in given:
                found = ", ".join(sorted(map(repr, given))[:8])
                raise InputError(f"There is no column {name!r}. The first rows have {found}.")

    def _observe(
        self, X: Any, read: Any, keys: list[Hashable], labels: Labels | None, explain: bool
    ) -> Batch:
        reader = self.reader.draft()
        table = read(X, self.array_names, reader)
        after, labelled, y = ([], [], []) if labels is None else labels
        after, labelled, rows = floats(after, "after"), self._keys(labelled), len(table.values)
        if len(keys) != rows:
            raise InputError(f"There are {rows} rows, but {len(keys)} keys.")
        if after.shape != (len(labelled),) or not np.all(
            np.diff(after, prepend=0, append=rows) >= 0
        ):
            raise InputError(f"after must count from 0 to {rows}, in order, once for each label.")
        y, after = self._labels(y, len(after)), after.astype(int).tolist()
        slots = self.waiting.most_needed(rows, after)

        def plan() -> Plan:
            return self.waiting.plan(keys, after, labelled, y)

        batch = self._run(table, reader, plan, slots, NO_INTERVAL, explain, read is read_row)
        batch.parts = self._by_name(table, batch.parts)
        return batch

    def _resolve(self, key: Hashable, y: Any, weight: float, action: int) -> None:
        lock = self.lock
        with lock.mutex:
            if lock.readers:
                lock.wait_for_readers()
            if self._keys([key])[0] not in self.waiting.slots:
                raise InputError(f"No example is waiting under the key {key!r:.60}.")
            if weight != 1.0 or type(weight) is not float:
                weight = float(weights_of([weight], 1)[0])
            label = self._label(y)
            self._commit_labels()
            if self._shortcut is not None:
                self._shortcut.run(action, self.waiting.release(key), label, weight)
            else:
                plan = each_row([action], np.array([label], np.float64), np.array([weight]))
                plan.events["slot"] = self.waiting.release(key)
                self.predictor.run(self._batch(NO_ROWS, plan, NO_INTERVAL, False), NO_ROWS, {})

    def _run(
        self,
        table: Table,
        reader: ColumnReader,
        plan: Any,
        slots: int,
        blend: Floats,
        explain: bool,
        is_lone: bool,
    ) -> Batch:
        """All that could be refused is, before anything changes. `plan` is then called."""
        predictor = self.predictor
        new_columns, (series, new_series) = predictor.new_columns(table), self.series.find(table)
        count = 1 + len(self.series) + len(new_series)
        predictor.require_room(max(slots, 1 + self.horizon * count), len(new_columns))
        self._commit_labels()
        batch = self._batch(table, plan(), blend, explain)
        predictor.reserve(self.waiting.needed, count)
        self.series.numbers |= new_series
        batch.series, self.reader, self._shortcut = series, reader, None
        names = [*dict.fromkeys(column.name for column in table.columns)]
        try:
            predictor.run(batch, table, new_columns)
        finally:
            if self.array_names is None and predictor.encoder.rows:
                self.array_names = [name for name in names if name not in table.from_index]
        if is_lone:
            self._shortcut = Shortcut(predictor, reader, self.series, names, self.array_names)
            self._shortcut.batch.out = np.zeros((1, self._results()))
        return batch

    def _commit_labels(self) -> None:
        """The labels that were last read are about to be learned."""

    def _batch(self, table: Table, plan: Plan, blend: Floats, explain: bool) -> Batch:
        batch = self.predictor.batch_for(table, 3 if blend.size else self._results())
        batch.events, batch.labels, batch.weights = plan
        batch.blend, batch.parts = blend, np.zeros(table.values.shape if explain else (0, 0))
        return batch

    def _by_name(self, table: Table, parts: Floats) -> Floats:
        """The parts of columns that share a name, as one."""
        places = {name: k for k, name in enumerate(dict.fromkeys(c.name for c in table.columns))}
        if len(places) == len(table.columns) or not parts.size:
            return parts
        merged = np.zeros((len(places), len(parts)))
        np.add.at(merged, [places[column.name] for column in table.columns], parts.T)
        return np.ascontiguousarray(merged.T)

    def _keys(self, keys: Any) -> list[Hashable]:
        if self.horizon:
            raise InputError("A model with a horizon matches its labels by row: use learn.")
        try:
            listed = list(keys.tolist() if hasattr(keys, "tolist") else keys)
            set(listed)
        except TypeError as error:
            raise InputError(f"Keys must be a list of text, numbers or tuples: {error}.") from error
        return listed


def _has_gaps(y: Any) -> bool:
    """Whether it is of pandas, whose NA is not a number to NumPy, and holds one."""
    return hasattr(y, "isna") and bool(y.isna().to_numpy().any())


def weights_of(weights: Any, rows: int) -> Floats:
    return as_plain(numbers(weights, "weights", (rows,), 0))
