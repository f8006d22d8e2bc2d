"""The ready-made models as scikit-learn estimators.

`predict` there must not depend on the order of rows, so history is off. `fit` is one pass from a
fresh start, and `partial_fit` carries on from where the model stands.
"""

from typing import Any, ClassVar, Self

import numpy as np

from nexting.errors import InputError, require
from nexting.models import classifier, regressor
from nexting.models.model import Model
from nexting.rules.contract import Rule

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[type[Model]]

    def __init__(self, rule: Rule | None = None) -> None:
        self.rule = rule

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, and learn from these rows in order."""
        if hasattr(self, "model_"):
            del self.model_
        return self.partial_fit(X, y)  # type: ignore[no-any-return]

    @property
    def feature_importances_(self) -> Any:
        """The model's `relevance()`, in the order of the columns."""
        check_is_fitted(self, "model_")
        shares = self.model_.relevance()
        return np.array([shares.get(j, 0.0) for j in range(self.n_features_in_)])

    def _checked(self, X: Any, y: Any, **checks: Any) -> Any:
        return validate_data(self, X, y, reset=not hasattr(self, "model_"), **NUMBERS, **checks)

    def _learn(self, X: Any, y: Any) -> Self:
        if not hasattr(self, "model_"):
            self.model_: Model = self._kind(history=False, rule=self.rule)
        self.model_.learn_many(X, y)
        return self

    def _predict(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return self.model_.predict_many(validate_data(self, X, reset=False, **NUMBERS))


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`nexting.Regressor(history=False, rule=rule)`, which is `model_` once fitted."""

    _kind = regressor.Regressor

    def partial_fit(self, X: Any, y: Any) -> Self:
        return self._learn(*self._checked(X, y, y_numeric=True))

    def predict(self, X: Any) -> Any:
        return self._predict(X)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`nexting.Classifier(history=False, rule=rule)`, for any two classes."""

    _kind = classifier.Classifier

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """The first call must show both classes, in `y` or in `classes`."""
        X, y = self._checked(X, y)
        check_classification_targets(y)
        known = np.unique(y if classes is None else classes)
        if hasattr(self, "model_"):
            known = np.union1d(self.classes_, known)
        if known.size == 1:
            raise InputError("There is only one class. Give both to partial_fit as classes=.")
        if (found := np.union1d(known, y)).size > 2:
            raise InputError(
                f"Only binary classification is supported. There are {found.size} classes."
            )
        self.classes_: Any = known
        return self._learn(X, y == known[1])

    def predict_proba(self, X: Any) -> Any:
        p = self._predict(X)
        return np.column_stack([1 - p, p])

    def predict(self, X: Any) -> Any:
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]
