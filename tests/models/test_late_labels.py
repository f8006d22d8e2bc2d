import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nexting as nx
from nexting.models.waiting import Labels

ROWS = 600


def stream(kind):
    """Rows, and labels that come up to 40 rows late, out of order."""
    rng = np.random.default_rng(0)
    a, source = rng.standard_normal(ROWS), rng.choice(["x", "y", "z"], ROWS)
    y = a + 3 * (source == "z")
    y = y if kind is nx.Regressor else 1.0 * (y > 1.5)
    after = np.minimum(np.arange(ROWS) + rng.integers(1, 40, ROWS), ROWS)
    order = np.argsort(after, kind="stable")
    frame = pl.DataFrame({"a": a, "source": source, "idle": rng.standard_normal(ROWS)})
    return frame, y, Labels(after[order], order, y[order])


both = pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier])


@both
def test_a_prompt_label_is_the_same_as_learn(kind):
    frame, y, _ = stream(kind)
    model, predictions = kind(), []
    for x, target in zip(frame.to_dicts(), y, strict=True):
        predictions.append(model.observe("only", x))
        model.resolve("only", target)
    assert_array_equal(predictions, kind().learn_many(frame, y))


@both
def test_late_labels_teach_and_the_batch_form_equals_single_calls_across_a_save(kind, tmp_path):
    frame, y, labels = stream(kind)
    expected = kind().observe_many(frame, np.arange(ROWS), labels)
    assert np.mean((expected - y)[-200:] ** 2) < 0.15 * y.var()
    model, predictions = kind(), []
    for t, x in enumerate(frame.to_dicts()):
        if t == 300:
            model.save(tmp_path / "model")
            model = nx.load(tmp_path / "model")
        for key in labels.keys[labels.after == t]:
            model.resolve(key, y[key])
        predictions.append(model.observe(t, x))
    assert_array_equal(predictions, expected)


def test_explanations_name_the_column_that_raised_a_prediction():
    frame, _, labels = stream(nx.Classifier)
    p, reasons = nx.Classifier(history=False).observe_many(frame, range(ROWS), labels, explain=True)
    assert reasons.shape == (ROWS, 3)
    typical = ((frame["source"] == "z") & (frame["a"].abs() < 0.5)).to_numpy()[300:]
    assert (p[300:][typical] > 0.5).all()
    assert (reasons[300:][typical].argmax(axis=1) == 1).all()


def test_a_missing_label_forgets_its_key_and_teaches_nothing():
    model = nx.Classifier()
    model.observe(("host", 1), {"a": 1})
    model.resolve(("host", 1), None)
    assert (model.describe()["waiting"], model.describe()["targets"]) == (0, 0)


def test_only_the_newest_keys_wait():
    model = nx.Classifier(max_waiting=3)
    model.observe_many(np.zeros((100, 1)), range(100), Labels([100, 100], [96, 97], [1, 1]))
    described = model.describe()
    counts = [described[name] for name in ("waiting", "dropped_keys", "unknown_keys", "targets")]
    assert counts == [2, 97, 1, 1]
    assert len(model.predictor.slots.origins) == 4


def test_a_horizon_and_keys_do_not_mix():
    with pytest.raises(nx.InputError, match="horizon"):
        nx.Regressor(horizon=2).observe(1, {})
