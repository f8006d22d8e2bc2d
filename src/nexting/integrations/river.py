"""The ready-made models as River estimators, for its pipelines, metrics and evaluation."""

from typing import Any

from nexting.errors import require
from nexting.models import classifier, regressor
from nexting.rules.contract import Rule

require("river", extra="river")

from river import base  # noqa: E402


class Regressor(base.Regressor):
    """`nexting.Regressor`, which is kept as `model`. It needs no scaler or encoder before it."""

    def __init__(self, history: bool = True, rule: Rule | None = None) -> None:
        self.history, self.rule = history, rule
        self.model = regressor.Regressor(history, rule=rule)

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self.model.learn(x, y)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.model.predict(x)


class Classifier(base.Classifier):
    """`nexting.Classifier`, which is kept as `model`. Labels are False and True, or 0 and 1."""

    def __init__(self, history: bool = True, rule: Rule | None = None) -> None:
        self.history, self.rule = history, rule
        self.model = classifier.Classifier(history, rule=rule)

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self.model.learn(x, y)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        p = self.model.predict(x)
        return {False: 1 - p, True: p}
