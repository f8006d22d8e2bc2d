"""What `Regressor` and `Classifier` share: examples in any form, and labels at any time."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.features.scaling import LARGEST
from nexting.learners.inputs import floats
from nexting.models import findings
from nexting.models.encoding.columns import Name, Table, as_plain, read_row, read_table
from nexting.models.events import (
    ACTION,
    EXPLANATION,
    FORECAST,
    LABEL,
    OBSERVE,
    PREDICTION,
)
from nexting.models.forecaster import NOW, Forecaster
from nexting.models.intervals import NO_INTERVAL
from nexting.models.recipe import check_rule
from nexting.models.shortcut import Shortcut
from nexting.models.waiting import Labels, Plan, Waiting, plan_at_horizon, plan_at_once
from nexting.rules.contract import Rule
from nexting.state import Saveable

MAX_HORIZON = 100_000
PREDICT = np.array([[FORECAST, NOW, 0]])
LEARN = np.array([[FORECAST | OBSERVE | LABEL, NOW, 0]])
NO_LABEL = np.full(1, np.nan)


class Model(Saveable):
    """`history=False` is for independent rows. `horizon=N` forecasts the target N rows ahead.

    `rule` replaces the mixture by that one rule, on standardised columns and a few lags.
    Beyond `max_waiting` keys without a label, the oldest is forgotten.
    """

    binary: ClassVar[bool]
    transient = ("_shortcut", "_label")

    def __init__(
        self,
        history: bool = True,
        horizon: int = 0,
        rule: Rule | None = None,
        max_waiting: int = 100_000,
    ) -> None:
        if not isinstance(history, bool | np.bool_):
            raise InputError(f"history must be True or False, not {history!r:.60}.")
        horizon = whole("horizon", horizon, 0, MAX_HORIZON)
        max_waiting = whole("max_waiting", max_waiting)
        if rule is not None:
            check_rule(rule)
        self.history: bool = bool(history)
        self.horizon: int = horizon
        self.rule: Rule | None = rule
        self.forecaster: Forecaster = Forecaster(self.binary, self.history, rule)
        self.forecaster.reserve(1 + self.horizon)
        self.waiting: Waiting = Waiting(max_waiting)
        self.array_names: list[Name] | None = None  # the first example's, which arrays then follow
        self._restore()

    def _restore(self) -> None:
        self._shortcut: Shortcut | None = None
        self._label: Floats = np.empty(1)

    def __repr__(self) -> str:
        settings = f"history={self.history}, horizon={self.horizon}, rule={self.rule}"
        return f"{type(self).__name__}({settings})"

    def predict(self, x: Any) -> float:
        """The prediction for a dict, or a 1-D array. It changes nothing."""
        return self._run_one(self._take(x), PREDICT, NO_LABEL)

    def learn(self, x: Any, y: Any) -> float:
        """Learn from one example, and return what `predict(x)` gave just before.

        A missing `y` is predicted and not learned from. With a horizon, `y` is this row's target,
        and the result is the forecast for `horizon` rows on, made knowing it.
        """
        plan, label = LEARN, self._label_of(y)
        if self.horizon:
            plan, label = plan_at_horizon(label, self.horizon, self.forecaster.rows)
        return self._run_one(self._take(x), plan, label)

    def predict_many(self, X: Any) -> Floats:
        """What `predict` gives for each row, as if it were the next."""
        table = read_table(X, self.array_names)
        plan, labels = plan_at_once(np.zeros(len(table.values)))
        plan[:, ACTION] = FORECAST
        return self._run((plan, labels), table, NO_INTERVAL)[:, PREDICTION]

    def learn_many(self, X: Any, y: Any) -> Floats:
        """`learn` from each row of a dataframe, a 2-D array or a list of dicts, in order."""
        return self._learn_many(X, y, NO_INTERVAL)[:, PREDICTION]

    def observe(self, key: Hashable, x: Any) -> float:
        """Predict, and keep the example under `key` until `resolve` brings its label."""
        keys, table = self._keys([key]), self._take(x)
        plan = self.waiting.plan(keys, [], [], NO_LABEL[:0])
        self.forecaster.reserve(self.waiting.needed)
        return self._run_one(table, *plan)

    def resolve(self, key: Hashable, y: Any) -> None:
        """Learn from the example as it stood when observed. A missing `y` only forgets it."""
        label = self._label_of(y)
        if self._keys([key])[0] not in self.waiting.slots:
            raise InputError(f"No example is waiting under the key {key!r:.60}.")
        plan = self.waiting.plan([], [0], [key], label)
        if self._shortcut is not None:
            self._shortcut.run(*plan)
        else:
            self._run(plan, Table([], np.zeros((0, 0))), NO_INTERVAL)

    def observe_many(
        self, X: Any, keys: Any, labels: Labels | None = None, explain: bool = False
    ) -> Any:
        """`observe` each row, and `resolve` the labels in between. Unknown keys are only counted.

        With `explain`, also returns what each column of X added to each prediction: in log odds
        for a classifier, and in the target's usual steps for a regressor.
        """
        out = self._observe(read_table(X, self.array_names), keys, labels, explain)
        return (out[:, PREDICTION], out[:, EXPLANATION:]) if explain else out[:, PREDICTION]

    def relevance(self) -> dict[Name, float]:
        """The share of the error that each column currently removes, largest first."""
        return findings.relevance(self.forecaster)

    def describe(self) -> dict[str, Any]:
        """Counts, and what the model has inferred, in plain types."""
        described, waiting = findings.describe(self.forecaster), self.waiting
        if waiting.needed > 1 or waiting.unknown:
            described["waiting"] = len(waiting.slots)
            described["dropped_keys"], described["unknown_keys"] = waiting.dropped, waiting.unknown
        return described

    def _take(self, x: Any) -> Table | None:
        """Check one example. None means that the shortcut now holds it."""
        if self._shortcut is not None and self._shortcut.fill(x):
            return None
        table = read_row(x, self.array_names)
        self.forecaster.new_columns(table)  # so that too many are refused before anything changes
        return table

    def _run_one(self, table: Table | None, plan: Indices, labels: Floats) -> float:
        if table is None:
            return self._shortcut.run(plan, labels)  # type: ignore[union-attr]
        prediction = self._run((plan, labels), table, NO_INTERVAL).item()
        if not self.forecaster.locate(table.columns)[1]:
            self._shortcut = Shortcut(self.forecaster, table.columns, self.array_names)
        return prediction

    def _learn_many(self, X: Any, y: Any, blend: Floats) -> Floats:
        table = read_table(X, self.array_names)
        return self._learn(table, self._targets(y, (len(table.values),)), blend)

    def _learn(self, table: Table, y: Floats, blend: Floats) -> Floats:
        if self.horizon:
            return self._run(plan_at_horizon(y, self.horizon, self.forecaster.rows), table, blend)
        return self._run(plan_at_once(y), table, blend)

    def _observe(self, table: Table, keys: Any, labels: Labels | None, explain: bool) -> Floats:
        keys, rows = self._keys(keys), len(table.values)
        after, labelled, y = ([], [], []) if labels is None else labels
        after, labelled = floats(after, "after"), self._keys(labelled)
        if len(keys) != rows:
            raise InputError(f"There are {rows} rows, but {len(keys)} keys.")
        if after.shape != (len(labelled),) or not np.all(np.diff([0, *after, rows]) >= 0):
            raise InputError(f"after must count from 0 to {rows}, in order, once for each label.")
        y = self._targets(y, after.shape)
        self.forecaster.new_columns(table)  # so that too many are refused before any key is taken
        plan = self.waiting.plan(keys, after.astype(int).tolist(), labelled, y)
        self.forecaster.reserve(self.waiting.needed)
        return self._run(plan, table, NO_INTERVAL, explain)

    def _run(self, plan: Plan, table: Table, blend: Floats, explain: bool = False) -> Floats:
        rows, width = table.values.shape
        outputs = EXPLANATION + width * explain if explain or blend.size else 1
        out = np.zeros((rows, outputs))
        known = self.forecaster.columns
        try:
            self.forecaster.run(*plan, table, blend, out)
        finally:
            if self.forecaster.columns is not known:
                self._shortcut = None
            if self.array_names is None and self.forecaster.rows:
                self.array_names = list(dict.fromkeys(column.name for column in table.columns))
        return out

    def _keys(self, keys: Any) -> list[Hashable]:
        if self.horizon:
            raise InputError("A model with a horizon matches its labels by row: use learn.")
        try:
            listed = list(keys.tolist() if hasattr(keys, "tolist") else keys)
            set(listed)
        except TypeError as error:
            raise InputError(f"Keys must be a list of text, numbers or tuples: {error}.") from error
        return listed

    def _label_of(self, y: Any) -> Floats:
        if isinstance(y, (float, int)) and (y == 0 or y == 1 if self.binary else abs(y) < LARGEST):
            self._label[0] = y
            return self._label
        return self._targets(y, ())

    def _targets(self, y: Any, shape: tuple[int, ...]) -> Floats:
        targets = _read_targets(y)
        if targets.shape != shape and targets.shape != (*shape, 1):
            wanted = f"{shape[0]} values, one for each row" if shape else "one number"
            raise InputError(f"y must be {wanted}, but has shape {targets.shape}.")
        targets = as_plain(targets.reshape(-1))
        if self.binary:
            _check_labels(targets)
        return targets


def _check_labels(y: Floats) -> None:
    if (odd := y[np.isfinite(y) & (y != 0) & (y != 1)]).size:
        raise InputError(f"A Classifier's labels are 0 and 1, or False and True, not {odd[0]:g}.")


def _read_targets(y: Any) -> Floats:
    if hasattr(y, "isna"):  # pandas, whose NA is not a number to NumPy
        y = y.to_numpy(object, na_value=math.nan) if y.isna().to_numpy().any() else y
    return floats(y, "y")
