import numpy as np
import pytest
from numpy.testing import assert_array_equal
from river import checks, compose, evaluate, linear_model, metrics, preprocessing
from scipy.signal import lfilter
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import nexting as nx
from nexting.integrations import river, sklearn

rng = np.random.default_rng(0)
X = rng.standard_normal((900, 4))
Y = 100 + X[:, 0] - 2 * X[:, 1] + rng.standard_normal(900) / 10


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [sklearn.Regressor, sklearn.Classifier, sklearn.MultiClassifier])
def test_scikit_learns_own_checks_pass(kind):
    ordered = {"check_sample_weight_equivalence_on_dense_data": "It shuffles the rows."}
    check_estimator(kind(), expected_failed_checks=ordered)


@pytest.mark.parametrize("kind", [river.Regressor, river.Classifier, river.MultiClassifier])
def test_rivers_own_checks_pass(kind):
    checks.check_estimator(kind())


def test_a_scikit_learn_pipeline_learns():
    pipeline = make_pipeline(PolynomialFeatures(), sklearn.Regressor())
    assert cross_val_score(pipeline, X, Y + X[:, 2] * X[:, 3], cv=3).min() > 0.99


def test_partial_fit_in_pieces_equals_fit():
    labels = np.where(Y > 100, "high", "low")
    whole, pieces = sklearn.Classifier().fit(X, labels), sklearn.Classifier()
    for rows in slice(1), slice(1, 2), slice(2, None):
        pieces.partial_fit(X[rows], labels[rows], classes=None if rows.start else ["low", "high"])
    assert_array_equal(pieces.predict_proba(X), whole.predict_proba(X))
    assert whole.score(X, labels) > 0.95
    assert whole.feature_importances_.argmax() == 1
    with pytest.raises(nx.InputError, match="3 classes"):
        pieces.partial_fit(X[:1], ["middle"])


@pytest.mark.parametrize(
    ("model", "y", "metric"),
    [
        (river.Regressor(), Y, metrics.R2()),
        (river.Regressor(history=False, rule=nx.Autostep()).clone(), Y - 100, metrics.R2()),
        (river.Classifier(), Y > 100, metrics.Accuracy()),
    ],
)
def test_a_river_pipeline_learns(model, y, metric):
    rows = [(dict(zip("abcd", x, strict=True)), target) for x, target in zip(X, y, strict=True)]
    pipeline = compose.Discard("d") | model
    evaluate.progressive_val_score(rows[:100], pipeline, metric.clone())
    assert evaluate.progressive_val_score(rows[100:], pipeline, metric).get() > 0.93


def test_classes_may_come_late_and_keep_their_sorted_columns():
    labels = np.array(["c", "a", "b"])[np.digitize(Y, [99, 101])]
    model = sklearn.MultiClassifier().partial_fit(X[labels == "c"][:5], ["c"] * 5)
    model.partial_fit(X, labels)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert np.mean(model.classes_[model.predict_proba(X).argmax(1)] == labels) > 0.9
    assert sklearn.Classifier().fit(X, labels).score(X, labels) > 0.9


def test_sample_weights_count_as_repeats_would():
    y = np.random.default_rng(1).random(900) < 3 / 7
    weights = np.where(y, 4.0, 1.0)
    assert abs(sklearn.Regressor().fit(X, y, weights).predict(X).mean() - 0.75) < 0.06
    assert abs(sklearn.Classifier().fit(X, y, weights).predict_proba(X)[:, 1].mean() - 0.75) < 0.06
    model = river.Classifier(history=False)
    for x, label, weight in zip(X, y, weights, strict=True):
        model.learn_one({"a": x[0]}, label, w=weight)
    assert abs(model.predict_proba_one({"a": 0.0})[True] - 0.75) < 0.08


@pytest.mark.parametrize("is_scaled", [False, True])
def test_a_delay_in_river_is_noticed(is_scaled):
    y = X[:, 0] + lfilter([1], [1, -0.95], X[:, 3])
    rows = [({"a": a, "b": b}, target) for (a, b, _, _), target in zip(X.tolist(), y, strict=True)]
    ours = preprocessing.StandardScaler() | river.Regressor() if is_scaled else river.Regressor()
    theirs = preprocessing.StandardScaler() | linear_model.LinearRegression()
    errors = [
        evaluate.progressive_val_score(rows, m, metrics.MSE(), delay=20) for m in (ours, theirs)
    ]
    assert errors[0].get() < errors[1].get()


def test_without_a_delay_river_gets_the_models_own_predictions():
    adapter, model = river.Regressor(), nx.Regressor()
    for t, (row, y) in enumerate(zip(X[:200].tolist(), Y, strict=False)):
        x = dict(zip("abcd", row, strict=True))
        if t % 9 == 0:
            adapter.predict_one({"never learned": 1.0})
        assert adapter.predict_one(x) == model.learn(x, y)
        adapter.learn_one(x, y)
