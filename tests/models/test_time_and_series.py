"""Lags, seasons and horizons count in the clock's steps, and each series has its own."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import nexting as nx

START = dt.datetime(2024, 1, 1)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def hourly(days=31):
    """A daily cycle with an RMS of 21, and noise of 1."""
    hours = np.arange(24 * days)
    load = 50 + 30 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(size=hours.size)
    return pl.DataFrame({"time": [START + dt.timedelta(hours=t) for t in hours.tolist()]}), load


def shops(days=80):
    """Each with its own size and its own week."""
    rng, day, shop = np.random.default_rng(0), *np.divmod(np.arange(4 * days), 4)
    size = np.array([20, 150, 900, 75])[shop]
    sales = size * (
        1 + 0.3 * rng.normal(size=(7, 4))[day % 7, shop] + 0.02 * rng.normal(size=day.size)
    )
    dates = [START + dt.timedelta(days=t) for t in day.tolist()]
    return pl.DataFrame({"day": dates, "shop": np.array([*"abcd"])[shop]}), sales, size


def test_blank_targets_at_the_end_get_forecasts_that_follow_the_cycle():
    frame, load = hourly()
    known = np.r_[load[:-24], np.full(24, np.nan)]
    prediction, lower, upper = nx.Regressor().learn_many_with_intervals(frame, known)[-24:].T
    assert rms(prediction - load[-24:]) < 2
    assert np.sum((lower <= load[-24:]) & (load[-24:] <= upper)) >= 20
    assert np.mean((upper - lower)[-12:]) > (upper - lower)[0]


def test_a_horizon_counts_hours_through_gaps():
    frame, load = hourly()
    kept = np.flatnonzero(np.random.default_rng(1).random(load.size - 24) < 0.8)
    forecasts = nx.Regressor(horizon=24).learn_many(frame[kept], load[kept])
    assert rms((forecasts - load[kept + 24])[-300:]) < 1.3 * np.sqrt(2)


def test_a_whole_number_index_is_a_clock_too():
    _, load = hourly()
    kept = np.flatnonzero(np.random.default_rng(1).random(load.size - 6) < 0.8)
    model = nx.Regressor(horizon=6, time="t")
    forecasts = model.learn_many(pl.DataFrame({"t": 10 * kept}), load[kept])
    assert rms((forecasts - load[kept + 6])[-200:]) < 3


@pytest.mark.parametrize("is_stacked", [False, True])
@pytest.mark.parametrize("horizon", [0, 7])
def test_each_series_has_its_own_past_and_interval(is_stacked, horizon):
    frame, sales, size = shops()
    order = np.argsort(size, kind="stable") if is_stacked else np.arange(size.size)
    model = nx.Regressor(horizon=horizon, series="shop")
    found = model.learn_many_with_intervals(frame[order], sales[order])[np.argsort(order)]
    rows = np.arange(4 * 35, size.size - 4 * horizon)
    (prediction, lower, upper), y = found[rows].T, sales[rows + 4 * horizon]
    assert rms((prediction - y) / size[rows]) < 0.05  # the last value is off by 0.4
    assert np.mean((lower <= y) & (y <= upper)) > 0.8
    assert np.median(((upper - lower) / size[rows]).reshape(-1, 4)[-20:], axis=0).max() < 0.3
    assert model.describe()["series"] == 4


def test_a_row_that_names_no_series_is_refused():
    frame, sales, _ = shops(5)
    with pytest.raises(nx.InputError, match="'shop'"):
        nx.Regressor(series="shop").learn_many(frame.drop("shop"), sales)


def test_two_years_of_months_are_enough_for_their_season():
    rng, t = np.random.default_rng(0), np.arange(120)
    y = 100 + 0.2 * t + 30 * rng.normal(size=12)[t % 12] + 2 * rng.normal(size=120)
    rows = [{"month": dt.date(2015 + k // 12, 1 + k % 12, 1)} for k in t.tolist()]
    errors = nx.Regressor().learn_many(rows, y) - y
    assert rms(errors[24:]) < 1.2 * rms(y[24:] - y[12:-12])


def test_the_day_of_the_month_is_a_season():
    days = [START + dt.timedelta(days=t) for t in range(1000)]
    y = [100 + {1: 80, 15: 40}.get(day.day, 0) for day in days]
    y += 3 * np.random.default_rng(0).normal(size=1000)
    model = nx.Regressor()
    assert rms((model.learn_many(pl.DataFrame({"day": days}), y) - y)[365:]) < 3.6
    assert any("day of month" in context for context in model.describe()["contexts"])


def test_a_series_with_no_past_is_explained_by_no_column():
    frame, sales, _ = shops()
    model = nx.Regressor(series="shop")
    model.learn_many(frame, sales)
    assert model.explain({"day": START, "shop": "new"}) == {"day": 0, "shop": 0}
