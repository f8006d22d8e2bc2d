"""Streams that break other online learners. Each is the base stream, spoiled at row 1,000."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nexting as nx

ROWS, EVENT, NOISE = 4000, 1000, 0.5
WEIGHTS = np.array([1.5, -1.0, 0.8, 0.5, -1.2])

both_ways = pytest.mark.parametrize("history", [True, False])


def base(rows=ROWS, columns=5):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X[:, :5] @ WEIGHTS + NOISE * rng.standard_normal(rows)


def errors(X, y, history=True):
    predictions = nx.Regressor(history).learn_many(X, y)
    assert np.isfinite(predictions).all()
    return (predictions - y) ** 2


def clean_error(history=True):
    return errors(*base(), history)[-500:].mean()


def assert_recovers(X, y, history=True):
    assert errors(X, y, history)[-500:].mean() <= 1.3 * clean_error(history)


@both_ways
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1e20, 0), (1e-20, 0), (1, 1e6)])
def test_units_do_not_matter(history, scale, shift):
    X, y = base()
    plain = nx.Regressor(history).learn_many(X, y)
    assert_allclose(nx.Regressor(history).learn_many(X * scale + shift, y), plain, atol=1e-5)
    moved = nx.Regressor(history).learn_many(X, y * scale + shift)
    assert_allclose((moved[1:] - shift) / scale, plain[1:], atol=1e-5)  # the first is always 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, None, 1e300, 10**400])
def test_a_bad_feature_is_missing_and_counted(bad):
    X, y = base(1100)
    rows = [dict(zip("abcde", x, strict=True)) for x in X]
    model, twin = nx.Regressor(), nx.Regressor()
    rows[EVENT]["b"] = bad
    predictions = [model.learn(x, target) for x, target in zip(rows, y, strict=True)]
    del rows[EVENT]["b"]
    assert predictions == twin.learn_many(rows, y).tolist()
    assert np.isfinite(predictions).all()
    assert model.describe()["missing"] == {"b": 1}


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_a_bad_target_is_predicted_and_not_learned(bad):
    X, y = base(1100)
    model = nx.Regressor(history=False)
    model.learn_many(X, y)
    before = model.predict_many(X[:5])
    assert model.learn(X[0], bad) == before[0]
    assert_allclose(model.predict_many(X[:5]), before)
    assert (model.describe()["targets"], model.describe()["missing_targets"]) == (1100, 1)


@both_ways
@pytest.mark.parametrize("where", ["feature", "target"])
def test_one_wild_value_does_little_harm(history, where):
    X, y = base()
    (X[:, 0] if where == "feature" else y)[EVENT] = 1e9
    assert errors(X, y, history)[EVENT + 1 : EVENT + 101].mean() <= 10 * clean_error(history)
    assert_recovers(X, y, history)


@pytest.mark.parametrize("row", [0, 1, 2, 10, 20])
@pytest.mark.parametrize("where", ["feature", "target"])
def test_a_wild_value_among_the_first_rows_is_outlived(row, where):
    X, y = base()
    (X[:, 0] if where == "feature" else y)[row] = 1e9
    assert_recovers(X, y)


@both_ways
@pytest.mark.parametrize("factor", [1000, 1e-3, 30, 1 / 30])
def test_a_feature_changes_scale_for_good(history, factor):
    X, y = base()
    X[EVENT:, 0] *= factor
    assert_recovers(X, y, history)


@both_ways
@pytest.mark.parametrize("factor", [1000, 1e-3])
def test_the_target_changes_scale_for_good(history, factor):
    X, y = base()
    y[EVENT:] *= factor
    assert errors(X, y, history)[-500:].mean() <= 1.3 * clean_error(history) * factor**2


@both_ways
def test_a_constant_column_that_moves_causes_no_spike(history):
    X, y = base(columns=6)
    X[:, 5] *= 1e4
    X[:EVENT, 5] = 3.0
    assert errors(X, y, history)[EVENT : EVENT + 100].mean() <= 2 * clean_error(history)


@both_ways
def test_a_long_run_of_zeros_leaves_a_fresh_start(history):
    X, y = base()
    model = nx.Regressor(history)
    model.learn_many(np.zeros((100_000, 5)), np.zeros(100_000))
    late = (model.learn_many(X, y) - y) ** 2
    assert late[100:500].mean() <= 1.2 * errors(X, y, history)[100:500].mean()
    assert late[-500:].mean() <= 1.1 * clean_error(history)


def test_a_stream_that_sticks_for_a_long_time_is_taken_up_again():
    X, y = base()
    model = nx.Regressor()
    model.learn_many(X, y)
    model.learn_many(np.ones((30_000, 5)), np.ones(30_000))
    assert np.mean((model.learn_many(X, y) - y)[500:1000] ** 2) <= 1.3 * clean_error()


@both_ways
@pytest.mark.parametrize("copies", [[2, 1, 1, 1, 1], 50])
def test_repeated_columns(history, copies):
    X, y = base()
    assert_recovers(np.repeat(X, copies, axis=1), y, history)


@both_ways
def test_five_relevant_columns_are_found_among_a_thousand(history):
    X, y = base(columns=1000)
    model = nx.Regressor(history)
    predictions = model.learn_many(X[:, ::-1], y)
    assert np.mean((predictions - y)[-500:] ** 2) <= 1.3 * clean_error(history)
    assert set(list(model.relevance())[:5]) == set(range(995, 1000))


@both_ways
def test_weights_that_flip_late_are_relearned_within_500_rows(history):
    X, y = base(51_000)
    y[50_000:] *= -1
    assert errors(X, y, history)[50_500:].mean() <= 1.3 * clean_error(history)


def test_columns_and_categories_join_late_and_vanish():
    X, y = base()
    colors = np.random.default_rng(1).choice(["red", "green"], ROWS).astype(object)
    colors[2000::3] = "blue"
    y[EVENT:] += 2.0 * (colors == "red")[EVENT:] - 3.0 * (colors == "blue")[EVENT:]
    rows = [
        {"a": a, "b": b, "c": c, "d": d}
        | ({"e": e, "color": color} if t >= EVENT else {"gone": a * b})
        for t, ((a, b, c, d, e), color) in enumerate(zip(X, colors, strict=True))
    ]
    model = nx.Regressor()
    assert np.mean((model.learn_many(rows, y) - y)[-500:] ** 2) <= 1.3 * clean_error()
    assert model.describe()["missing"] == {"gone": ROWS - EVENT, "e": EVENT, "color": EVENT}


def test_ever_new_text_fills_a_table_of_fixed_size():
    model, sizes = nx.Regressor(history=False), []
    X, y = base(60_000)
    for batch in range(3):
        names = [f"id {batch} {t}" for t in range(len(y))]
        predictions = model.learn_many(pl.DataFrame(X).with_columns(id=pl.Series(names)), y)
        sizes.append(model.predictor.encoder.contexts.table.size)
    assert len(set(sizes)) == 1
    assert np.mean((predictions - y)[-5000:] ** 2) <= 1.1 * NOISE**2


@both_ways
@pytest.mark.parametrize("shift", [5, 20, 50, 1e3, 1e9])
def test_a_real_level_shift_is_followed(history, shift):
    X, y = base()
    y[EVENT:] += shift
    assert errors(X, y, history)[EVENT + 100 : EVENT + 200].mean() <= y[:EVENT].var()
    assert_recovers(X, y, history)


@pytest.mark.parametrize("call", ["predict", "learn", "learn_many"])
def test_the_wrong_width_is_refused_and_changes_nothing(call):
    X, y = base(100)
    model = nx.Regressor()
    model.learn_many(X, y)
    before = pickle.dumps(model)
    given = {"predict": [X[0, :4]], "learn": [X[0, :4], 1.0], "learn_many": [X[:, :4], y]}[call]
    with pytest.raises(nx.InputError, match=r"5 columns.* 4"):
        getattr(model, call)(*given)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("spoil", ["wild value", "scale up", "scale down", "copies", "flip"])
def test_a_classifier_recovers_too(spoil):
    def late_loss(X, labels):
        p = nx.Classifier().learn_many(X, labels)
        return -np.log(np.where(labels, p, 1 - p))[-500:].mean()

    X, y = base()
    clean = late_loss(X, y > 0)
    X[EVENT, 0] *= 1e9 if spoil == "wild value" else 1
    X[EVENT:, 0] *= {"scale up": 1000, "scale down": 1e-3}.get(spoil, 1)
    y[EVENT:] *= -1 if spoil == "flip" else 1
    assert late_loss(X.repeat(50 if spoil == "copies" else 1, axis=1), y > 0) <= 1.3 * clean
