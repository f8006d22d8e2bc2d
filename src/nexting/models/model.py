"""What the ready-made models share: examples in any form, and labels at any time."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.features.scaling import LARGEST
from nexting.learners.inputs import floats, numbers
from nexting.locks import ReadWriteLock
from nexting.models import findings, recipe
from nexting.models.encoding.columns import ColumnReader, Name, Table
from nexting.models.encoding.frames import as_plain, read_row, read_table
from nexting.models.events import KEEP, LABEL, OBSERVE, PREDICT, RECALL, UNLEARNED, Batch
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.heads.intervals import NO_INTERVAL
from nexting.models.members.member import Member
from nexting.models.predictor import Predictor
from nexting.models.series import Names, SeriesIndex, names_in
from nexting.models.shapes import Finding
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


class Model(Saveable, Generic[Prediction]):
    """A stream of rows in, a prediction for each out. Threads may share one."""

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

    # One example at a time.

    def predict(self, x: Any) -> Prediction:
        """The prediction for a dict, or a 1-D array. It changes nothing."""
        with self.lock.mutex:
            if (shortcut := self._shortcut) is not None and shortcut.fill(x):
                return self._one(shortcut.run(ASK))
            return self._one(self._ask(x, read_row)[1].out)

    def learn(self, x: Any, y: Any, weight: float = 1.0) -> Prediction:
        """Learn from one example, and return what `predict(x)` gave just before.

        A missing `y` is predicted and not learned from. With a horizon, `y` is this row's target,
        and the result is the forecast for `horizon` steps on, made knowing it.
        """
        lock = self.lock
        with lock.mutex:
            if lock.readers:
                lock.wait_for_readers()
            label = self._label(y)
            if weight != 1.0 or type(weight) is not float:
                weight = float(_weights([weight], 1)[0])
            if (shortcut := self._shortcut) is None or not shortcut.fill(x):
                return self._one(self._learn(x, read_row, label, [weight], NO_INTERVAL))
            if self.horizon:
                shortcut.run(AT_HORIZON[0], 0, label, weight)
                return self._one(shortcut.run(AT_HORIZON[1]))
            return self._one(shortcut.run(LEARN, 0, label, weight))

    def observe(self, key: Hashable, x: Any) -> Prediction:
        """Predict, and keep the example under `key` until `resolve` brings its label."""
        lock = self.lock
        with lock.mutex:
            if lock.readers:
                lock.wait_for_readers()
            keys, shortcut = self._keys([key]), self._shortcut
            has_room = self.waiting.free or self.waiting.needed < len(self.predictor.slots.origins)
            if shortcut is not None and has_room and shortcut.fill(x):
                return self._one(shortcut.run(PREDICT | KEEP | OBSERVE, self.waiting.admit(key)))
            return self._one(self._observe(x, read_row, keys, None, False).out)

    def resolve(self, key: Hashable, y: Any, weight: float = 1.0) -> None:
        """Learn from the example as it stood when observed. A missing `y` only forgets it."""
        self._resolve(key, y, weight, RECALL | LABEL)

    def explain(self, x: Any) -> dict[Name, float]:
        """What each column adds to the prediction for x, the largest in size first.

        It is in the target's units for a number, and otherwise in log odds: of a 1, or of the
        likeliest class. The rest of the prediction is the usual target, and the target's own past.
        """
        with self.lock.mutex:
            table, batch = self._ask(x, read_row, explain=True)
            parts = self._by_name(table, batch.parts)[0] * self.predictor.example.unit
        names = dict.fromkeys(column.name for column in table.columns)
        return dict(sorted(zip(names, parts.tolist(), strict=True), key=lambda each: -abs(each[1])))

    # Many at once.

    def predict_many(self, X: Any) -> Any:
        """What `predict` gives for each row, as if it were the next."""
        with self.lock.reading():
            example = Example(**self.predictor.sizes())
            return self._many(self._ask(X, read_table, example=example)[1].out)

    def learn_many(self, X: Any, y: Any, weights: Any = None) -> Any:
        """`learn` from each row of a dataframe, a 2-D array or a list of dicts, in order."""
        with self.lock.writing():
            return self._many(self._learn(X, read_table, y, weights, NO_INTERVAL))

    def observe_many(
        self, X: Any, keys: Any, labels: Labels | None = None, explain: bool = False
    ) -> Any:
        """`observe` each row, and `resolve` the labels in between. Unknown keys are only counted.

        With `explain`, also returns what each column of X added to each prediction: in log odds
        for a classifier, and in the target's usual steps for a regressor.
        """
        with self.lock.writing():
            batch = self._observe(X, read_table, self._keys(keys), labels, explain)
            return (self._many(batch.out), batch.parts) if explain else self._many(batch.out)

    def run_table(self, X: Any, y: Any, blend: Floats, learns: bool = True) -> Batch:
        """For the commands: `learn_many`, or with no `y` `predict_many`, and the whole batch.

        Unless it `learns`, targets only enter the history of their series.
        """
        with self.lock.writing():
            if y is None:
                return self._ask(X, read_table, blend)[1]
            reader = self.reader.draft()
            table = read_table(X, self.array_names, reader)
            actions = AT_HORIZON if self.horizon else [LEARN]
            actions = [action | (0 if learns else UNLEARNED) for action in actions]
            plan = each_row(actions, self._labels(y, len(table.values)))
            return self._run(table, reader, lambda: plan, 1, blend, False, False)

    # What it has learned.

    def relevance(self) -> dict[Name, float]:
        """The share of the error that each column currently removes, largest first."""
        with self.lock.reading():
            return findings.relevance(self.predictor)

    def findings(self) -> list[Finding]:
        """The strongest curves and interactions in recent rows: `kind`, `columns`, `strength`."""
        with self.lock.reading():
            return findings.shapes(self.predictor)

    def describe(self) -> dict[str, Any]:
        """Counts, and what the model has inferred, in plain types."""
        with self.lock.reading():
            described, waiting = findings.describe(self.predictor), self.waiting
            if self.series.names:
                described["series"] = len(self.series)
            if waiting.needed > 1 or waiting.unknown:
                described["waiting"], described["dropped_keys"] = (
                    len(waiting.slots),
                    waiting.dropped,
                )
                described["unknown_keys"] = waiting.unknown
            return described

    def add_member(self, member: Member, stage: str = "last") -> None:
        """Let a member of your own join, with no vote until it earns one."""
        with self.lock.writing():
            if not isinstance(member, Member) or stage not in recipe.STAGES:
                raise InputError(
                    f"Give a Member, and one of the stages {', '.join(recipe.STAGES)}."
                )
            if any(member.name == other.name for other in self.predictor.ensemble.members()):
                raise InputError(f"A member is already named {member.name!r}. Set another name.")
            self.predictor.add(member, stage)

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
        weights = NO_WEIGHTS if weights is None else _weights(weights, rows)
        labels = np.array([y], np.float64) if read is read_row else self._labels(y, rows)
        plan = each_row(AT_HORIZON if self.horizon else [LEARN], labels, weights)
        return self._run(table, reader, lambda: plan, 1, blend, False, read is read_row).out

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
                weight = float(_weights([weight], 1)[0])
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


def _weights(weights: Any, rows: int) -> Floats:
    return as_plain(numbers(weights, "weights", (rows,), 0))
