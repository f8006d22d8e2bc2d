import datetime as dt
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import nexting as nx


def stream(rows, classes=5):
    """Rows, their labels, and each label's true chance. The last class is not in the first half."""
    rng = np.random.default_rng(0)
    X, shop = rng.normal(size=(rows, 3)), rng.integers(3, size=rows)
    scores = X @ rng.normal(size=(3, classes)) + rng.normal(size=(3, classes))[shop]
    scores[: rows // 2, -1] = -np.inf
    chances = softmax(scores, axis=1)
    y = (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    frame = pl.DataFrame(X, ["a", "b", "c"]).with_columns(shop=np.array([*"pqr"])[shop])
    return frame, y, chances


def table_of(predictions, classes):
    return np.array([[chances.get(k, 0.0) for k in range(classes)] for chances in predictions])


@pytest.mark.parametrize("history", [True, False])
def test_probabilities_are_calibrated_and_near_the_true_ones(history):
    frame, y, chances = stream(8000)
    found = table_of(nx.MultiClassifier(history).learn_many(frame, y), 5)[5000:]
    came = np.eye(5, dtype=bool)[y[5000:]]
    assert_allclose(found.sum(axis=1), 1)
    assert np.log(found[came]).mean() > 1.06 * np.log(chances[5000:][came]).mean()
    for low, high in pairwise([0, 0.05, 0.2, 0.4, 0.6, 0.8, 1]):
        within = (low < found) & (found <= high)
        assert came[within].mean() == pytest.approx(found[within].mean(), abs=0.04)


def test_predictions_name_the_labels_so_far_with_the_likeliest_first():
    model = nx.MultiClassifier()
    assert model.predict({"x": 0}) == model.learn({"x": 0}, "hot") == {}
    assert model.learn({"x": 1}, "cold") == {"hot": 1.0}
    for t in range(300):
        model.learn({"x": t * t % 7}, "hot" if t * t % 7 < 2 else "cold")
    assert list(model.predict({"x": 4})) == ["cold", "hot"]
    for t in range(100):
        model.learn({"x": t * t % 11}, "hot" if t * t % 11 < 2 else "cold" if t * t % 11 < 9 else 7)
    assert model.classes == ["hot", "cold", 7]
    assert model.predict({"x": 9})[7] > 0.8


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        [10, -3],
        [0.5, 2.5],
        [True, False],
        [("a", 1), ("a", 2)],
        [dt.date(2024, 1, 1), b"k"],
    ],
)
def test_labels_of_any_kind_come_back_as_they_were_after_a_save(labels, tmp_path):
    model = nx.MultiClassifier()
    model.learn_many([{"x": 0}, {"x": 1}] * 20, labels * 20)
    model.save(tmp_path / "state")
    found = nx.load(tmp_path / "state").predict({"x": 0})
    assert [(label, type(label)) for label in found] == [(label, type(label)) for label in labels]


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, lambda y: pd.Series(y, dtype="category")]
)
def test_a_missing_label_is_no_class(form):
    model = nx.MultiClassifier()
    model.learn_many([{"x": 1}] * 4, form(["a", None, "b", None]))
    assert (model.classes, model.describe()["missing_targets"]) == (["a", "b"], 2)


def test_a_thousand_classes_are_learned_and_one_more_is_refused():
    y = np.concatenate([np.random.default_rng(k).permutation(1000) for k in range(3)])
    centers = np.random.default_rng(9).normal(size=(1000, 6))
    frame, model = pl.DataFrame(centers[y] + 0.02 * centers[y[::-1]]), nx.MultiClassifier()
    likeliest = [next(iter(chances)) for chances in model.learn_many(frame, y)[-300:]]
    assert np.mean(likeliest == y[-300:]) > 0.9
    before = model.predict(centers[1])
    for call in (
        lambda: model.learn(frame.row(0, named=True), 1000),
        lambda: model.learn_many(frame[:2], [1, -1]),
    ):
        with pytest.raises(nx.InputError, match=r"1,001 classes.*Regressor"):
            call()
    assert (len(model.classes), model.predict(centers[1])) == (1000, before)


def test_a_refused_call_adds_no_class():
    model = nx.MultiClassifier()
    model.learn({"x": 1}, "a")
    before = pickle.dumps(model)
    for call in lambda: model.learn({"x": [1]}, "b"), lambda: model.learn({"x": 1}, ["b"]):
        with pytest.raises(nx.InputError):
            call()
    assert pickle.dumps(model) == before
    model.learn({"x": 1}, None)
    assert model.classes == ["a"]


@pytest.mark.parametrize("options", [{}, {"history": False}, {"horizon": 2}])
def test_row_by_row_and_a_resumed_run_equal_a_batch(options, tmp_path):
    frame, y, _ = stream(500, classes=9)
    expected, model = (
        list(nx.MultiClassifier(**options).learn_many(frame, y)),
        nx.MultiClassifier(**options),
    )
    assert [
        model.learn(x, k) for x, k in zip(frame.to_dicts(), y.tolist(), strict=True)
    ] == expected
    model, found = nx.MultiClassifier(**options), []
    for first, last in pairwise([0, 3, 40, 260, 500]):
        found += model.learn_many(frame[first:last], y[first:last])
        model.save(tmp_path / "state")
        model = nx.load(tmp_path / "state")
    assert found == expected


def test_late_labels_teach_and_the_batch_form_equals_single_calls(tmp_path):
    (frame, y, chances), delay, keys = stream(3000), 25, np.arange(3000)
    labels = keys[delay:], keys[:-delay], y[:-delay]
    expected = nx.MultiClassifier().observe_many(frame, keys, labels)
    model, found = nx.MultiClassifier(), []
    for t, x in enumerate(frame.to_dicts()):
        if t >= delay:
            model.resolve(t - delay, int(y[t - delay]))
        if t == 1505:  # while the first labels of a new class wait
            model.save(tmp_path / "state")
            model = nx.load(tmp_path / "state")
        found.append(model.observe(t, x))
    assert found == list(expected)
    came = np.eye(5, dtype=bool)[y[2000:]]
    assert (
        np.log(table_of(found, 5)[2000:][came]).mean() > 1.15 * np.log(chances[2000:][came]).mean()
    )


def test_runs_of_one_label_are_followed_with_no_columns():
    y = np.repeat(np.random.default_rng(0).integers(6, size=60), 20)
    found = table_of(nx.MultiClassifier().learn_many([{}] * y.size, y), 6)
    assert np.mean((found.argmax(axis=1) == y)[600:]) > 0.93


def test_relevance_and_explanations_name_the_column_that_decides():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    model = nx.MultiClassifier()
    model.learn_many(pl.DataFrame(X, [*"abc"]), np.digitize(X[:, 1], [-0.5, 0.5]))
    assert model.relevance()["b"] > 0.8
    name, part = next(iter(model.explain({"a": 1.0, "b": 1.5, "c": 1.0}).items()))
    assert (name, part > 1) == ("b", True)


def test_a_rule_is_refused():
    with pytest.raises(nx.InputError, match="no rule"):
        nx.MultiClassifier(rule=nx.IDBD())


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, lambda y: np.transpose([*y.values()])]
)
def test_labels_may_be_one_column_of_a_table(form):
    model = nx.MultiClassifier()
    model.learn_many([{"x": 1}] * 2, form({"y": ["a", "b"]}))
    assert model.classes == ["a", "b"]
    with pytest.raises(nx.InputError, match="one column"):
        model.learn_many([{"x": 1}] * 2, form({"y": ["a", "b"], "z": ["c", "d"]}))


def test_the_last_column_of_a_wide_table_counts(tmp_path):
    X = np.random.default_rng(0).normal(size=(1500, 400))
    y, model = np.digitize(X[:, -1], [-1, -0.3, 0.3, 1]), nx.MultiClassifier()
    found = table_of(model.learn_many(X[:1400], y[:1400]), 5)
    assert np.mean((found.argmax(axis=1) == y[:1400])[-500:]) > 0.4  # and 0.23 by chance
    assert next(iter(model.relevance())) == 399
    model.save(tmp_path / "state")
    resumed = nx.load(tmp_path / "state")
    assert resumed.learn_many(X[1400:], y[1400:]) == model.learn_many(X[1400:], y[1400:])
