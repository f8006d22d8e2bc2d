"""The ready-made models as River estimators, for its pipelines, metrics and evaluation.

River gives a late label no key, and a model that took it for the latest would trust stale lags. So
each adapter notes the rows that it is asked about. Once a label answers an earlier one than the
last, it goes over to `observe` and `resolve`.
"""

from collections import deque
from itertools import islice
from typing import Any

from nexting.errors import require
from nexting.models import classifier, multiclassifier, regressor
from nexting.models.model import Model
from nexting.rules.contract import Rule

require("river", extra="river")

from river import base  # noqa: E402

Row = dict[Any, Any]

MOST_ASKED, MOST_SEARCHED = 100_000, 1000
NEAR = 0.05  # of the distance to the last row asked about


class _Adapter:
    def __init__(self, model: Model[Any]) -> None:
        self.model, self._is_delayed, self._count = model, False, 0
        self._asked: deque[tuple[int, Row]] = deque(maxlen=MOST_ASKED)  # with their keys

    def _predict(self, x: Row) -> Any:
        self._count += 1
        self._asked.append((self._count, x.copy()))
        if self._is_delayed:
            return self.model.observe(self._count, x)
        return self.model.predict({} if self.model.reader.kinds.keys().isdisjoint(x) else x)

    def learn_one(self, x: Row, y: Any, w: float = 1.0) -> None:
        asked, place = self._asked, self._place_of(x)
        if place is not None and place < len(asked) - 1 and not self._is_delayed:
            self._is_delayed = True
            self.model.observe_many([row for _, row in asked], [key for key, _ in asked])
        if place is not None and self._is_delayed:
            self.model.resolve(asked[place][0], y, w)
        else:
            self.model.learn(x, y, w)
        if place is not None and not self._is_delayed:
            asked.clear()
        elif asked:
            del asked[place or 0]

    def _place_of(self, x: Row) -> int | None:
        """Among the rows asked about. A scaler in between will have changed it a little."""
        if not self._asked:
            return None
        first, last = self._asked[0][1], self._asked[-1][1]
        if x == first:
            return 0
        if x == last and not self._is_delayed:
            return len(self._asked) - 1
        for place, (_, row) in enumerate(islice(self._asked, MOST_SEARCHED)):
            if x == row:
                return place
        to_first, to_last = _distance(x, first), _distance(x, last)
        return 0 if to_first < (1 if self._is_delayed else NEAR) * to_last else None


def _distance(a: Row, b: Row) -> float:
    pairs = ((value, b.get(name, 0.0)) for name, value in a.items())
    return sum(
        abs(u - v) if isinstance(u, float) and isinstance(v, float) else u != v for u, v in pairs
    )


class Regressor(_Adapter, base.Regressor):
    """`nexting.Regressor`, which is kept as `model`. It needs no scaler or encoder before it."""

    def __init__(self, history: bool = True, rule: Rule | None = None) -> None:
        self.history, self.rule = history, rule
        super().__init__(regressor.Regressor(history, rule=rule))

    def predict_one(self, x: Row) -> Any:
        return self._predict(x)


class Classifier(_Adapter, base.Classifier):
    """`nexting.Classifier`, which is kept as `model`. Labels are False and True, or 0 and 1."""

    def __init__(self, history: bool = True, rule: Rule | None = None) -> None:
        self.history, self.rule = history, rule
        super().__init__(classifier.Classifier(history, rule=rule))

    def predict_proba_one(self, x: Row, **_: Any) -> dict[Any, float]:
        p = self._predict(x)
        return {False: 1 - p, True: p}


class MultiClassifier(_Adapter, base.Classifier):
    """`nexting.MultiClassifier`, which is kept as `model`. New labels may come at any time."""

    def __init__(self, history: bool = True) -> None:
        self.history = history
        super().__init__(multiclassifier.MultiClassifier(history))

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(self, x: Row, **_: Any) -> Any:
        return self._predict(x)
