"""What holds for both ready-made models, whatever the stream: chunks, units, resuming, purity."""

import datetime as dt
import json
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx

MODELS = [
    (nx.Regressor, {}),
    (nx.Regressor, {"history": False}),
    (nx.Regressor, {"horizon": 3}),
    (nx.Regressor, {"rule": nx.IDBD()}),
    (nx.Regressor, {"rule": nx.RLS()}),
    (nx.Classifier, {}),
    (nx.Classifier, {"history": False}),
    (nx.Classifier, {"horizon": 1, "rule": nx.Autostep()}),
]
every_model = pytest.mark.parametrize(("kind", "options"), MODELS)
seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
models, seeds = st.sampled_from(MODELS), st.integers(0, 1000)


def messy(kind, seed=0, rows=300):
    """Hourly rows with a season, text, gaps, and a column that comes late."""
    rng = np.random.default_rng(seed)
    a, late = rng.standard_normal((2, rows))
    shop = rng.choice(["north", "south", "east"], rows)
    y = a + late + 2 * (np.arange(rows) % 24 < 9) + (shop == "east") + rng.standard_normal(rows) / 4
    y = y if kind is nx.Regressor else (y > 1).astype(float)
    a[rng.random(rows) < 0.05] = y[rng.random(rows) < 0.05] = late[: rng.integers(rows)] = np.nan
    when = [dt.datetime(2024, 1, 1) + dt.timedelta(hours=t) for t in range(rows)]
    frame = pl.DataFrame({"when": when, "late": late, "a": a, "shop": shop}, nan_to_null=True)
    return frame, y


def one_by_one(model, frame, y):
    present = ({k: v for k, v in row.items() if v is not None} for row in frame.to_dicts())
    return [model.learn(x, target) for x, target in zip(present, y, strict=True)]


@seeded
@given(models, seeds, st.lists(st.integers(0, 300), max_size=6))
def test_any_chunks_give_the_same_predictions(model, seed, cuts):
    kind, options = model
    frame, y = messy(kind, seed)
    whole, parted, edges = kind(**options), kind(**options), [0, *sorted(cuts), 300]
    parts = [parted.learn_many(frame[a:b], y[a:b]) for a, b in pairwise(edges)]
    assert_array_equal(np.concatenate(parts), whole.learn_many(frame, y))
    assert parted.relevance() == whole.relevance()


@seeded
@given(models, seeds, st.integers(0, 300))
def test_a_resumed_run_and_the_original_equal_an_unbroken_one(tmp_path_factory, model, seed, cut):
    kind, options = model
    frame, y = messy(kind, seed)
    unbroken = kind(**options).learn_many(frame, y)
    original, path = kind(**options), tmp_path_factory.getbasetemp() / "model.nx"
    original.learn_many(frame[:cut], y[:cut])
    original.save(path)
    for twin in nx.load(path), pickle.loads(pickle.dumps(original)), original:
        assert_array_equal(twin.learn_many(frame[cut:], y[cut:]), unbroken[cut:])


@seeded
@given(models, seeds, st.integers(-20, 20), st.integers(-20, 20), st.floats(-1e3, 1e3))
def test_predictions_follow_the_units(model, seed, of_inputs, of_target, shift):
    kind, options = model
    frame, y = messy(kind, seed)
    plain = kind(**options).learn_many(frame, y)
    scale, offset = (10.0**of_target, shift) if kind is nx.Regressor else (1, 0)
    moved = frame.with_columns((pl.col("a", "late") + shift) * 10.0**of_inputs)
    predictions = kind(**options).learn_many(moved, (y + offset) * scale)
    is_free = (predictions != 0) & (plain != 0)  # a target that was never negative stops at 0
    assert is_free.mean() > 0.95
    assert_allclose((predictions / scale - offset)[is_free][5:], plain[is_free][5:], atol=1e-5)


@every_model
def test_every_form_of_input_gives_the_same_predictions(kind, options):
    frame, y = messy(kind)
    expected = kind(**options).learn_many(frame, y)
    assert_array_equal(one_by_one(kind(**options), frame, y), expected)
    assert_array_equal(kind(**options).learn_many(frame.to_dicts(), list(y)), expected)
    table = pd.DataFrame(frame.to_dict(as_series=False))
    for form in table, table.convert_dtypes(), table.astype({"shop": "category"}):
        assert_array_equal(
            kind(**options).learn_many(form, pd.Series(y).convert_dtypes()), expected
        )
    typed = frame.select(pl.all().exclude("shop"), pl.col("shop").cast(pl.Categorical))
    assert_array_equal(kind(**options).learn_many(typed[:, ::-1], pl.Series(y)), expected)


@every_model
def test_later_rows_cannot_change_earlier_predictions(kind, options):
    (frame, y), (other, other_y) = messy(kind, 1), messy(kind, 2)
    known = 200 + ("horizon" in options)  # a forecast knows its own row's target
    spliced = (
        pl.concat([frame[:201], other[201:]]),
        np.concatenate([y[:known], 1 - other_y[known:]]),
    )
    expected = kind(**options).learn_many(frame, y)
    assert_array_equal(kind(**options).learn_many(*spliced)[:201], expected[:201])


@pytest.mark.parametrize(("kind", "options"), [m for m in MODELS if "horizon" not in m[1]])
def test_predict_changes_nothing_and_equals_what_learn_returns(kind, options):
    frame, y = messy(kind, rows=120)
    model, undisturbed = kind(**options), kind(**options)
    for x, target in zip(frame.to_dicts(), y, strict=True):
        model.predict({"a": 1e30, "shop": "never seen", "unheard of": 1})
        assert model.predict(x) == model.learn(x, target) == undisturbed.learn(x, target)
    assert pickle.dumps(model) == pickle.dumps(undisturbed)
    json.dumps(model.describe(), allow_nan=False)


def test_arrays_of_any_type_and_layout_are_accepted():
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 9, (100, 4)).astype(float)
    y = X.sum(axis=1)
    expected = nx.Regressor().learn_many(X, y)
    frozen = X.copy()
    frozen.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    forms = X.tolist(), X.astype(int), X.astype("f4"), frozen, np.asfortranarray(X), strided
    for form in *forms, X.astype(object):
        assert_array_equal(nx.Regressor().learn_many(form, y.astype(int)), expected)
        model = nx.Regressor()
        assert_array_equal([model.learn(x, t) for x, t in zip(form, y, strict=True)], expected)


def test_an_array_follows_the_order_of_the_first_dict():
    model = nx.Regressor()
    for b, a in np.random.default_rng(0).standard_normal((50, 2)):
        model.learn({"b": b, "a": a}, 3 * b)
    assert model.predict([1.0, 0.0]) == model.predict({"a": 0.0, "b": 1.0}) > 2


def test_a_stream_with_no_columns_is_predicted_from_its_past():
    y = np.sin(np.arange(500) / 5)
    assert np.abs(nx.Regressor().learn_many(pl.DataFrame(height=500), y) - y)[-50:].max() < 0.02


def test_a_stray_word_is_a_missing_number():
    model = nx.Regressor()
    for a in np.random.default_rng(0).standard_normal(50):
        model.learn({"a": a}, a)
    assert model.predict({"a": "broken"}) == model.predict({})
    model.learn({"a": "broken"}, 0.0)
    assert list(model.relevance()) == ["a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.learn({"a": [1, 2]}, 1), "'a' holds a list"),
        (lambda m: m.learn({"a": 1}, "yes"), "real numbers"),
        (lambda m: m.learn({"a": 1}, 2), "0 and 1"),
        (lambda m: m.learn({"a": 1}, [0, 1]), "one number"),
        (lambda m: m.learn(3.0, 1), "a dict or a 1-D array"),
        (lambda m: m.learn_many([{"a": 1}, {"a": 2}], [1]), "2 values"),
        (lambda m: m.learn_many([{"a": 1}, {"a": 2}], [1, -1]), "not -1"),
        (lambda m: m.learn_many([[1], [1, 2]], [1, 0]), "same number of columns"),
        (lambda m: m.learn_many(pd.DataFrame([[1, 2]], columns=["a", "a"]), [1]), "named 'a'"),
        (lambda m: m.learn(dict.fromkeys(range(100_001), 1.0), 1), "at most 100,000"),
        (lambda m: m.resolve("nobody", 1), "No example is waiting"),
        (lambda m: m.observe([], {"a": 1}), "Keys"),
        (lambda m: m.observe_many([{"a": 1}], [1, 2]), "1 rows, but 2 keys"),
        (lambda m: m.observe_many([{"a": 1}], [1], ([2], [1], [1])), "after must count"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    model = nx.Classifier()
    model.learn_many([{"a": 1}, {"a": 2}, {"a": 3}], [0, 1, 1])
    before = pickle.dumps(model)
    with pytest.raises(nx.InputError, match=message):
        call(model)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": -1},
        {"horizon": 1.5},
        {"history": "no"},
        {"max_waiting": 0},
        {"rule": "idbd"},
        {"rule": nx.LSTD()},
        {"rule": nx.LMS([0.1, 0.2])},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(nx.InputError):
        nx.Regressor(**options)


@pytest.mark.parametrize("rule", [None, nx.IDBD()])
def test_text_that_changes_its_nature_reads_the_same_in_frames_as_in_dicts(rule, monkeypatch):
    monkeypatch.setattr("nexting.models.encoding.text_cache.SLOTS", 4)
    rng = np.random.default_rng(0)
    later = ["oak", "Elm", None, "NA", "ash", "fir", "yew", "007", "red oak"]
    texts = [later[rng.integers(2 + t // 25)] for t in range(200)]
    rows, y = [{"tree": text} for text in texts], [len(text or "") * 1.0 for text in texts]
    by_frame, frame = nx.Regressor(rule=rule), pl.DataFrame({"tree": texts})
    found = [by_frame.learn_many(frame[t : t + 20], y[t : t + 20]) for t in range(0, 200, 20)]
    assert np.concatenate(found).tolist() == nx.Regressor(rule=rule).learn_many(rows, y).tolist()


@pytest.mark.parametrize("setting", [{"time": "Day"}, {"categories": ["Day"]}])
def test_a_misspelt_column_is_refused(setting):
    with pytest.raises(nx.InputError, match="no column 'Day'"):
        nx.Regressor(**setting).learn_many(pl.DataFrame({"day": [1, 2]}), [1.0, 2.0])


def test_one_rule_survives_many_series_of_noise_about_zero():
    y = np.random.default_rng(0).normal(size=(300, 40))
    y[:, 0] /= 1e4
    frame = pl.DataFrame({"id": np.arange(300).repeat(40)})
    predictions = nx.Regressor(rule=nx.IDBD(), series="id").learn_many(frame, y.ravel())
    assert np.sqrt(np.mean((predictions - y.ravel())[4000:] ** 2)) < 1.3
