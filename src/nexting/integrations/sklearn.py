"""The ready-made models as scikit-learn estimators.

`predict` there must not depend on the order of rows, so history is off. `fit` is one pass from a
fresh start, and `partial_fit` carries on from where the model stands.
"""

from typing import Any, Self

import numpy as np

from nexting.errors import InputError, require
from nexting.models import classifier, multiclassifier, regressor
from nexting.models.model import Model
from nexting.rules.contract import Rule

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, rule: Rule | None = None) -> None:
        self.rule = rule

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, and learn from these rows in order."""
        if hasattr(self, "model_"):
            del self.model_
        return self.partial_fit(X, y, sample_weight=sample_weight)  # type: ignore[no-any-return]

    @property
    def feature_importances_(self) -> Any:
        """The model's `relevance()`, in the order of the columns."""
        check_is_fitted(self, "model_")
        shares = self.model_.relevance()
        return np.array([shares.get(j, 0.0) for j in range(self.n_features_in_)])

    def _checked(self, X: Any, y: Any, **checks: Any) -> Any:
        return validate_data(self, X, y, reset=not hasattr(self, "model_"), **NUMBERS, **checks)

    def _learn(self, kind: type[Model[Any]], X: Any, y: Any, weights: Any) -> Self:
        model = self.model_ if hasattr(self, "model_") else kind(history=False, rule=self.rule)
        weights = None if weights is None else np.asarray(weights)
        if weights is not None and not (weights.any() or hasattr(self, "model_")):
            raise InputError("Every sample weight is zero, so there is nothing to learn from.")
        model.learn_many(X, y, weights)
        self.model_: Model[Any] = model
        return self

    def _predict(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return self.model_.predict_many(validate_data(self, X, reset=False, **NUMBERS))


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`nexting.Regressor(history=False, rule=rule)`, which is `model_` once fitted."""

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._checked(X, y, y_numeric=True)
        return self._learn(regressor.Regressor, X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        return self._predict(X)


class MultiClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`nexting.MultiClassifier(history=False)`. Any call of `partial_fit` may bring new classes."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        X, y = self._checked(X, y)
        check_classification_targets(y)
        known = np.union1d(self.classes_ if hasattr(self, "model_") else y, y)
        known = known if classes is None else np.union1d(known, classes)
        if self._is_binary(known):
            self._learn(classifier.Classifier, X, y == known[1], sample_weight)
        else:
            self._learn(multiclassifier.MultiClassifier, X, y, sample_weight)
        self.classes_: Any = known
        return self

    def _is_binary(self, classes: Any) -> bool:
        return False

    def predict_proba(self, X: Any) -> Any:
        p = self._predict(X)
        if not isinstance(p, multiclassifier.Probabilities):
            return np.column_stack([1 - p, p])
        table = np.zeros((len(p), self.classes_.size))
        table[:, np.searchsorted(self.classes_, p.classes)] = p.table
        return table

    def predict(self, X: Any) -> Any:
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]


class Classifier(MultiClassifier):
    """`nexting.Classifier(history=False, rule=rule)` for two classes, or else a `MultiClassifier`.

    The first call of `partial_fit` settles which, by `y` and `classes`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.rule is None
        return tags

    def _is_binary(self, classes: Any) -> bool:
        if classes.size == 1:
            raise InputError("There is only one class. Give both to partial_fit as classes=.")
        began_with_two = isinstance(getattr(self, "model_", None), classifier.Classifier)
        if classes.size > 2 and (began_with_two or self.rule is not None):
            cause = "once it has begun with two classes" if began_with_two else "with a rule"
            raise InputError(
                f"Only binary classification is supported {cause}. There are {classes.size} "
                "classes: use MultiClassifier."
            )
        return bool(classes.size == 2)
