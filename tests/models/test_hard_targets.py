"""Rare events, ids, bursts, counts, prices, wide tables and free text."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import nexting as nx


def test_one_event_in_five_thousand_is_predicted_better_than_by_its_rate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500_000, 1))
    y = rng.random(len(X)) < expit(-10.5 + 2 * X[:, 0])
    loss, base = (
        -np.log(np.where(y, p, 1 - p)).mean() for p in (nx.Classifier().learn_many(X, y), y.mean())
    )
    assert loss < 0.9 * base


@pytest.mark.parametrize("declared", [None, "merchant"])
def test_ids_that_are_numbers_do_as_well_as_in_text(declared):
    rng = np.random.default_rng(0)
    ids, which = rng.choice(900_000, 300, replace=False) + 100_000, rng.integers(300, size=12_000)
    y = rng.random(which.size) < expit(1.5 * rng.normal(size=300))[which]
    numbers = pl.DataFrame({"merchant": ids[which]})
    found = nx.Classifier(categories=declared).learn_many(numbers, y)
    in_text = nx.Classifier().learn_many(numbers.select("m" + pl.all().cast(str)), y)
    assert roc_auc_score(y, found) > roc_auc_score(y, in_text) - 0.015 > 0.74


@pytest.mark.parametrize("seed", range(3))
def test_bursts_cause_no_negative_prediction_and_little_more_error_than_the_last_value(seed):
    y = np.random.default_rng(seed).uniform(5, 60, 60)
    y[:8], y[12:16], y[40:42] = 0.4, [600, 2000, 1980, 2010], [650, 2020]
    predictions = nx.Regressor().learn_many([{}] * y.size, y)
    assert predictions.min() >= 0
    assert np.mean((predictions - y)[1:] ** 2) < 1.1 * np.mean(np.diff(y) ** 2)


def test_intervals_hold_by_day_although_nights_are_quiet():
    hours = np.arange(24 * 40)
    rate = 55 * np.sin((hours % 24 - 8.5) * np.pi / 9).clip(0) * (hours % 24 > 8) + 0.02
    y = np.random.default_rng(0).poisson(rate)
    rows = [{"time": dt.datetime(2024, 1, 1) + dt.timedelta(hours=t)} for t in hours.tolist()]
    _, lower, upper = nx.Regressor().learn_many_with_intervals(rows, y).T
    assert 0.85 <= ((lower <= y) & (y <= upper))[(rate > 1) & (hours > 72)].mean() <= 0.95
    assert (upper > lower)[1:24].all()


def test_prices_that_cannot_beat_the_last_value_get_no_credit():
    rng = np.random.default_rng(0)
    close = 100 + rng.normal(size=400).cumsum()
    start = np.r_[100, close[:-1]] + 0.3 * rng.normal(size=400)
    high, low = (
        np.maximum(start, close) + rng.random(400),
        np.minimum(start, close) - rng.random(400),
    )
    model = nx.Regressor(horizon=1)
    model.learn_many(pl.DataFrame({"open": start, "high": high, "low": low}), close)
    assert sum(model.relevance().values()) < 0.05


def correlated(rng):
    mixing = 0.3 * np.eye(80) + rng.normal(size=(80, 3)) @ rng.normal(size=(3, 80))
    return rng.normal(size=(5000, 80)) @ mixing


def sparse(rng):
    return rng.exponential(5, (5000, 40)) * (rng.random((5000, 40)) < 0.02)


@pytest.mark.parametrize("columns", [correlated, sparse])
def test_many_columns_that_all_matter_are_fitted_as_by_least_squares(columns):
    X = columns(rng := np.random.default_rng(0))
    y, Z = X @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X)), np.c_[X, np.ones(len(X))]
    exact = nx.Linear(nx.RLS(forgetting=1.0), Z.shape[1]).learn_many(Z, y)
    found = nx.Regressor().learn_many(X, y)
    assert np.mean((found - y)[500:] ** 2) < 1.1 * np.mean((exact - y)[500:] ** 2)


def test_the_words_of_a_message_count():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.3
    words = np.c_[
        rng.integers(500, size=(3000, 8)), 500 + 30 * y[:, None] + rng.integers(40, size=(3000, 2))
    ]
    rows = [{"message": " ".join(f"W{k}!" for k in rng.permutation(row))} for row in words]
    model = nx.Classifier(history=False)
    predictions = model.learn_many(rows, y)
    assert roc_auc_score(y, predictions) > 0.97
    assert log_loss(y[1500:], predictions[1500:]) < 0.1
    assert model.explain({"message": "w560, w565"})["message"] > 2


@pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier])
def test_explanations_cover_the_nonlinear_members(kind):
    X = np.random.default_rng(0).normal(size=(4000, 3))
    model, y = kind(history=False), 3 * X[:, 0] * X[:, 1]
    model.learn_many(pl.DataFrame(X, [*"abc"]), y if kind is nx.Regressor else y > 0)
    shares, parts = model.relevance(), model.explain({"a": 1.0, "b": 1.0, "c": 1.0})
    assert min(shares["a"], shares["b"]) > 0.1 > 10 * shares["c"]
    assert parts["a"] + parts["b"] > max(2, 10 * abs(parts["c"]))
