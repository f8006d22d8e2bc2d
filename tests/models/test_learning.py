"""That the ready-made models learn what they should, on streams with known answers."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nexting as nx


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def late_error(predictions, y, last=1000):
    return np.mean((predictions - y)[-last:] ** 2)


def log_loss(p, y):
    return -np.mean(np.log(np.where(y, p, 1 - p)))


def hourly(rows):
    return [dt.datetime(2024, 1, 1) + dt.timedelta(hours=t) for t in range(rows)]


def test_suttons_task_untuned():
    X, flips = normal(30_000, 20), np.ones((1500, 5))
    flips[np.arange(1500), np.random.default_rng(1).integers(5, size=1500)] = -1
    y = (X[:, :5] * flips.cumprod(axis=0).repeat(20, axis=0)).sum(axis=1)
    assert late_error(nx.Regressor().learn_many(X, y), y, 10_000) <= 1.25


@pytest.mark.parametrize(("columns", "noise"), [(1, 1.0), (5, 0.01), (20, 0.1), (100, 1.0)])
def test_a_steady_linear_stream_is_learned_to_its_noise(columns, noise):
    X, errors = normal(5000, columns), noise * normal(5000, seed=1)
    y = 40 + X @ normal(columns, seed=2) + errors
    assert late_error(nx.Regressor().learn_many(X, y), y) <= 1.15 * np.mean(errors[-1000:] ** 2)


def test_a_random_walk_costs_little_more_than_its_last_value():
    y = normal(5000).cumsum()
    predictions = nx.Regressor().learn_many(normal(5000, 10, seed=1), y)
    assert late_error(predictions, y, 4900) <= 1.05 * np.mean(np.diff(y) ** 2)


@pytest.mark.parametrize("period", [7, 53, 300])
def test_a_period_is_found_from_the_target_alone(period):
    y = np.resize(normal(period), 6000) + 0.3 * normal(6000, seed=1)
    model = nx.Regressor()
    assert late_error(model.learn_many(np.empty((6000, 0)), y), y) <= 1.25 * 0.3**2
    assert period in model.describe()["periods"]


@pytest.mark.parametrize("clock", ["timestamp", "date and time", "integers"])
def test_a_weekly_season_is_found_although_rows_are_missing(clock):
    t = np.flatnonzero(normal(8000) < 1)
    hour, weekday = t % 24, t // 24 % 7
    y = normal(2, 24, seed=1)[(weekday >= 5) * 1, hour] + 0.3 * normal(t.size, seed=2)
    when = pl.Series(hourly(8000))[t]
    frame = {
        "timestamp": {"when": when},
        "date and time": {"day": when.dt.date(), "time": when.dt.time()},
        "integers": {"hour": hour, "weekday": weekday},
    }[clock]
    model = nx.Regressor()
    assert late_error(model.learn_many(pl.DataFrame(frame), y), y) <= 1.3 * 0.3**2
    assert min(model.relevance().values()) > 0.2


def test_interleaved_series_are_told_apart_by_a_category():
    rng = np.random.default_rng(0)
    shop = rng.integers(40, size=8000)
    y = 10 * normal(40)[shop] + normal(8000, seed=1)
    frame = pl.DataFrame({"shop": shop.astype(str)})
    assert late_error(nx.Regressor().learn_many(frame, y), y) <= 1.15


def test_a_curve_and_a_cross_are_learned_without_history():
    rng = np.random.default_rng(0)
    x, a, b = rng.uniform(-2, 2, 6000), rng.integers(2, size=6000), rng.integers(2, size=6000)
    y = x**2 + 2 * (a ^ b) + a + 0.3 * normal(6000, seed=1)
    frame = pl.DataFrame({"x": x, "a": a.astype(str), "b": b.astype(str)})
    assert late_error(nx.Regressor(history=False).learn_many(frame, y), y) <= 0.15 * y.var()


@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("bias", [0, -5])
def test_probabilities_approach_the_true_ones(history, bias):
    X = normal(10_000, 8)
    truth = 1 / (1 + np.exp(-bias - X[:, :3] @ [1.5, -1, 0.5]))
    y = np.random.default_rng(1).random(10_000) < truth
    model = nx.Classifier(history)
    p = model.learn_many(X, y)
    assert log_loss(p[2000:], y[2000:]) <= 1.06 * log_loss(truth[2000:], y[2000:])
    assert set(list(model.relevance())[:2]) == {0, 1}


def test_a_classifier_wakes_from_a_long_run_of_one_label():
    X = normal(2000, 3)
    model = nx.Classifier()
    model.learn_many(normal(30_000, 3, seed=1), np.zeros(30_000))
    assert log_loss(model.learn_many(X, X[:, 0] > 0)[500:], X[500:, 0] > 0) < 0.15


@pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier])
def test_relevance_follows_a_swap(kind):
    X = normal(3400, 10)
    y = (
        np.where(np.arange(3400) < 3000, X[:, 0] + X[:, 1], X[:, 7] - X[:, 8])
        + normal(3400, seed=1) / 3
    )
    y = y if kind is nx.Regressor else y > 0
    frame, model = pl.DataFrame(X, schema=list("abcdefghij")), kind()
    model.learn_many(frame[:3000], y[:3000])
    shares = model.relevance()
    assert set(list(shares)[:2]) == {"a", "b"}
    removable = 0.95 if kind is nx.Regressor else 0.76  # of the loss, by the true model
    assert 0.85 * removable < shares["a"] + shares["b"] <= sum(shares.values()) < removable + 0.04
    model.learn_many(frame[3000:], y[3000:])
    assert set(list(model.relevance())[:2]) == {"h", "i"}


@pytest.mark.parametrize("level", [0.5, 0.9, 0.93, 0.99])
def test_intervals_stay_calibrated_as_heavy_noise_grows_and_shrinks(level):
    X, size = normal(12_000, 3), np.repeat([1, 20, 0.1, 3], 3000)
    y = X.sum(axis=1) + size * np.random.default_rng(1).standard_t(3, 12_000)
    model = nx.Regressor()
    _, lower, upper = model.learn_many_with_intervals(X, y, level).T
    assert_allclose(((lower <= y) & (y <= upper)).reshape(4, -1).mean(axis=1), level, atol=0.025)
    interval = model.predict_interval(X[0], level)
    assert interval == tuple(model.learn_many_with_intervals(X[:1], y[:1], level)[0, 1:])


@pytest.mark.parametrize("level", [0, 1.0, 90, "high", np.nan, [0.9]])
def test_a_bad_level_is_refused(level):
    with pytest.raises(nx.InputError, match="between 0 and 1"):
        nx.Regressor().predict_interval({}, level)


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_horizon_forecasts_that_many_rows_ahead(horizon):
    X = normal(3000, 2)
    y = np.roll(X[:, 0], horizon) + 5 * X[:, 1]  # the second is no use in advance
    forecasts = nx.Regressor(horizon=horizon).learn_many(X, y)
    assert late_error(forecasts, X[:, 0]) < 0.3


@pytest.mark.parametrize("name", ["LMS", "NLMS", "IDBD", "Autostep", "K1", "RLS", "Kalman", "ObGD"])
def test_a_lone_rule_needs_no_tuning_on_wide_raw_columns(name):
    walk = normal(3000, 3).cumsum(axis=0)
    X = 1e6 * np.hstack([walk.repeat(30, axis=1), np.exp(2 * normal(3000, 5, seed=1))])
    X[:, 0] = normal(3000, seed=2)
    y = 1e-3 * (X[:, 0] + normal(3000, seed=3) / 10)
    rule = getattr(nx, name)()
    assert late_error(nx.Regressor(rule=rule).learn_many(X, y), y) < 0.6 * y.var()
    assert log_loss(nx.Classifier(rule=rule).learn_many(X, y > 0)[-1000:], y[-1000:] > 0) < 0.65


def test_a_reckless_rule_raises_and_never_gives_nan():
    X, model = normal(2000, 5), nx.Regressor(rule=nx.LMS(50.0))
    with pytest.raises(nx.DivergenceError, match="LMS diverged at step"):
        model.learn_many(X, X.sum(axis=1))
    assert np.isfinite(model.predict(X[0]))


def test_counts_and_their_intervals_never_go_below_zero():
    X = normal(2000, 2)
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    assert nx.Regressor().learn_many_with_intervals(X, y)[20:].min() == 0


def test_a_trend_is_followed_past_every_value_so_far():
    y = np.arange(1000.0)
    assert_allclose(nx.Regressor().learn_many(np.empty((1000, 0)), y)[-100:], y[-100:], atol=0.01)


def test_a_burst_is_followed_up_and_straight_back_down():
    y = normal(1100).cumsum()
    y[1000:1010] += 1e6
    errors = np.abs(nx.Regressor().learn_many(np.empty((1100, 0)), y) - y)
    assert np.flatnonzero(errors > 10).tolist() == [1000, 1001, 1010]
