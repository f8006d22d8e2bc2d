"""`Forecaster`: real time, many series, inputs known ahead, and intervals for each step."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nexting as nx

START = dt.datetime(2025, 1, 6)


def shops(count=6, days=200, seed=0):
    """Sales by the weekday, of very different sizes, which a promotion raises by half."""
    rng, t = np.random.default_rng(seed), np.arange(days)
    frames = []
    for shop in range(count):
        promo, size = rng.random(days) < 0.25, 10.0 ** (1 + shop % 4)
        mean = size * (1 + 0.3 * np.sin(2 * np.pi * (t + shop) / 7)) * (1 + 0.5 * promo)
        columns = {
            "shop": f"shop {shop}",
            "day": [START.date() + dt.timedelta(int(day)) for day in t],
            "promo": 1.0 * promo,
            "sales": mean + 0.02 * size * rng.normal(size=days),
        }
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


def split(frame, steps):
    is_future = pl.int_range(pl.len()).reverse().over("shop") < steps
    return frame.filter(~is_future), frame.filter(is_future)


def learned(frame, steps=7, **settings):
    forecaster = nx.Forecaster(steps, "sales", **({"series": "shop"} | settings))
    forecaster.learn_many(frame)
    return forecaster


def relative_error(ahead, future):
    return float((ahead["prediction"] / future["sales"] - 1).abs().mean())


def hourly(values, **columns):
    times = [START + dt.timedelta(hours=t) for t in range(len(values))]
    return pl.DataFrame({"time": times, "sales": values, **columns})


PAST, FUTURE = split(shops(), 7)


@pytest.fixture(scope="module")
def forecaster():
    return learned(PAST)


def test_each_series_gets_its_steps_with_their_times_and_the_inputs_given(forecaster):
    ahead = forecaster.forecast(FUTURE.drop("sales"))
    assert ahead.columns == ["shop", "day", "step", "prediction", "lower", "upper"]
    assert_frame_equal(ahead["shop", "day"], FUTURE["shop", "day"])
    assert ahead["step"].to_list() == [*range(1, 8)] * 6
    assert relative_error(ahead, FUTURE) < 0.04


def test_with_no_future_it_does_without_the_inputs_and_says_so(forecaster):
    ahead, informed = forecaster.forecast(), forecaster.forecast(FUTURE)
    assert_frame_equal(ahead["shop", "day"], FUTURE["shop", "day"])
    assert relative_error(ahead, FUTURE) < 0.2
    assert FUTURE["sales"].is_between(ahead["lower"], ahead["upper"]).mean() > 0.75
    assert ((ahead["upper"] - ahead["lower"]) > 2 * (informed["upper"] - informed["lower"])).all()
    blind, told = forecaster.describe(), forecaster.describe(FUTURE)
    assert (blind["not_known_ahead"], told["known_ahead"]) == (["promo"], ["promo"])
    assert told["mae"] < 0.6 * blind["mae"] < 0.6 * blind["naive_mae"]


def test_steps_past_the_end_of_the_future_do_without_the_inputs(forecaster):
    ahead = forecaster.forecast(FUTURE.group_by("shop", maintain_order=True).head(3))
    for steps, twin in ([1, 2, 3], forecaster.forecast(FUTURE)), ([7], forecaster.forecast()):
        one, other = (f.filter(pl.col("step").is_in(steps))["prediction"] for f in (ahead, twin))
        np.testing.assert_allclose(one, other, rtol=0.03)


def test_blank_targets_at_the_end_are_the_future(forecaster):
    blank = FUTURE.with_columns(sales=pl.lit(None, pl.Float64))
    whole = pl.concat([PAST, blank]).sort("shop", "day")
    assert_frame_equal(learned(whole).forecast(), forecaster.forecast(FUTURE))


def test_the_targets_of_the_future_are_never_read(forecaster):
    assert_frame_equal(forecaster.forecast(FUTURE), forecaster.forecast(FUTURE.drop("sales")))


def test_forecasting_changes_nothing_even_from_many_threads(forecaster, tmp_path):
    forecaster.save(tmp_path / "before")
    newcomer = pl.concat([FUTURE, FUTURE[:7].with_columns(shop=pl.lit("new"))])
    futures = [None, FUTURE, newcomer] * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(forecaster.forecast, futures))
    for future, ahead in zip(futures, found, strict=True):
        assert_frame_equal(ahead, forecaster.forecast(future), check_exact=True)
    forecaster.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize("size", [1, 173])
def test_pieces_with_saves_between_equal_one_batch(size, tmp_path):
    frame = shops(3, 90).sort("day").with_row_index()
    frame = frame.with_columns(late=pl.when(pl.col("index") > 100).then(pl.lit("x"))).drop("index")
    pieces = nx.Forecaster(7, "sales", "shop")
    for k, piece in enumerate(frame.iter_slices(size)):
        pieces.learn_many(piece)
        if size > 1 or k % 60 == 0:
            pieces.save(tmp_path / "state")
            pieces = nx.load(tmp_path / "state")
    assert_frame_equal(pieces.forecast(), learned(frame).forecast(), check_exact=True)


def test_rows_learned_before_are_left_out(forecaster):
    again = learned(PAST)
    again.learn_many(PAST)
    assert again.describe()["old_rows"] == len(PAST)
    assert_frame_equal(again.forecast(FUTURE), forecaster.forecast(FUTURE), check_exact=True)


def test_each_series_is_put_in_time_order(forecaster):
    shuffled = PAST.sample(fraction=1, shuffle=True, seed=0).sort("shop", maintain_order=True)
    assert_frame_equal(learned(shuffled).forecast(FUTURE), forecaster.forecast(FUTURE))


def test_pandas_and_dicts_give_the_same_numbers_and_pandas_comes_back(forecaster):
    expected = forecaster.forecast(FUTURE)
    assert_frame_equal(learned(PAST.to_dicts()).forecast(FUTURE), expected)
    past, future = (pd.DataFrame(frame.to_dicts()) for frame in (PAST, FUTURE))
    past["day"], future["day"] = pd.to_datetime(past["day"]), pd.to_datetime(future["day"])
    for door in lambda frame: frame, lambda frame: frame.set_index(["shop", "day"]):
        ahead = learned(door(past)).forecast(door(future))
        assert ahead["prediction"].tolist() == expected["prediction"].to_list()
        assert (
            ahead[["shop", "day"]].to_numpy().tolist()
            == future[["shop", "day"]].to_numpy().tolist()
        )


def test_dates_as_text_are_read_from_the_first_row(forecaster):
    ahead = learned(PAST.with_columns(pl.col("day").dt.strftime("%d/%m/%Y"))).forecast(FUTURE)
    assert_frame_equal(ahead, forecaster.forecast(FUTURE))


@pytest.mark.parametrize("library", [pl.DataFrame, pd.DataFrame])
def test_times_keep_their_zone_through_both_changes_of_the_clocks(library):
    times = pd.date_range("2025-10-01", "2026-03-28 12:00", freq="h", tz="Europe/Paris")
    columns = {"time": times.to_pydatetime().tolist(), "sales": times.hour.to_numpy() * 1.0}
    ahead = learned(library(columns), 24, series=None).forecast()
    assert next(iter(ahead["time"])) == times[-1] + pd.Timedelta(hours=1)
    hours = np.array([time.hour for time in ahead["time"]])
    assert np.sum(np.abs(np.array(ahead["prediction"]) - hours) > 0.3) <= 1  # the skipped hour


def test_a_short_series_starts_well_and_one_with_no_past_gets_the_others_range(forecaster):
    short = shops(7, seed=1).filter(shop="shop 6")[-21:]
    newcomer = FUTURE[:7].with_columns(shop=pl.lit("new"))
    future = pl.concat([FUTURE, short[14:], newcomer])
    ahead = learned(pl.concat([PAST, short[:14]])).forecast(future)
    assert relative_error(ahead.filter(shop="shop 6"), short[14:]) < 0.1
    new = ahead.filter(shop="new")
    assert new["day"].equals(newcomer["day"])
    assert new["lower"].max() < 20 < new["prediction"].min() < 1000 < new["upper"].min()


def test_a_price_acts_in_proportion_and_stays_out_of_the_level():
    rng, shape = np.random.default_rng(0), (40, 108)
    prices = rng.uniform(2, 4, (40, 1)) * (
        1 - (rng.random(shape) < 0.3) * rng.uniform(0, 0.5, shape)
    )
    levels = np.exp(rng.normal(8, 1, (40, 1)) + rng.normal(0, 0.02, shape).cumsum(axis=1))
    sales = levels * prices**-3 * np.exp(rng.normal(0, 0.05, shape))
    shop, t = np.divmod(np.arange(sales.size), shape[1])
    columns = {"shop": shop, "t": t, "price": prices.ravel(), "sales": sales.ravel()}
    past, future = split(pl.DataFrame(columns), 8)
    assert relative_error(learned(past, 8, time="t").forecast(future), future) < 0.1


def test_steps_count_in_time_through_gaps():
    rng, t = np.random.default_rng(0), np.arange(1000)
    frame = hourly(50 + 20 * np.sin(2 * np.pi * t / 24) + rng.normal(size=t.size))
    past = frame[:-24].filter((rng.random(976) > 0.2) | (t[:976] == 975))
    ahead = learned(past, 24, series=None).forecast()
    assert ahead["time"].equals(frame[-24:]["time"])
    assert (ahead["prediction"] - frame[-24:]["sales"]).abs().mean() < 1.3


@pytest.mark.parametrize("day", [1, 31])
def test_months_follow_the_calendar(day):
    months = pd.date_range("2019-01-01", periods=48, freq="MS" if day == 1 else "ME")
    frame = pd.DataFrame({"sales": 100.0 + 40 * (months.month == 12) + np.arange(48)}, months)
    ahead = learned(frame[:36], 12, series=None).forecast()
    assert ahead["time"].tolist() == months[36:].tolist()
    assert np.abs(ahead["prediction"].to_numpy() - frame["sales"][36:]).max() < 8


def test_with_no_times_rows_are_steps_and_their_season_is_found():
    rng = np.random.default_rng(0)
    promo = rng.random(600) < 0.3
    sales = 100 + 30 * (np.arange(600) % 5 == 0) - 60 * promo + rng.normal(0, 2, 600)
    frame = pl.DataFrame({"promo": promo, "sales": np.r_[sales[:-7], [np.nan] * 7]})
    forecaster = learned(frame, series=None)
    ahead = forecaster.forecast()
    assert ahead.columns == ["step", "prediction", "lower", "upper"]
    assert np.sqrt(np.mean((ahead["prediction"].to_numpy() - sales[-7:]) ** 2)) < 4
    assert forecaster.describe()["seasons"] == ["5 steps"]


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_are_calibrated_at_near_and_far_steps(level):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(400, 92)).cumsum(axis=1) * rng.uniform(1, 100, (400, 1))
    shop, t = np.divmod(np.arange(walks.size), 92)
    past, future = split(pl.DataFrame({"shop": shop, "t": t, "sales": walks.ravel()}), 12)
    ahead = learned(past, 12, time="t").forecast(level=level)
    assert_frame_equal(ahead["shop", "t"], future["shop", "t"])
    held = future["sales"].is_between(ahead["lower"], ahead["upper"]).to_numpy().reshape(-1, 12)
    widths = (ahead["upper"] - ahead["lower"]).to_numpy().reshape(-1, 12).mean(axis=0)
    assert abs(held[:, :2].mean() - level) < 0.06
    assert abs(held[:, -2:].mean() - level) < 0.06
    assert 2.5 < widths[-1] / widths[0] < 4.5  # the root of 12 is 3.5


def daily(values, **columns):
    days = [START.date() + dt.timedelta(t) for t in range(len(values))]
    return pl.DataFrame({"day": days, "sales": values, **columns})


WEEKS = 100 + 10.0 * (np.arange(357) % 7)
NOISE = np.random.default_rng(0).normal(size=357)


@pytest.mark.parametrize(
    ("ago", "value"), [(1, 1500), (1, 400), (10, 99_999), (40, 99_999), (2, 0)]
)
def test_one_outlier_leaves_the_forecasts_alone(ago, value):
    sales = (WEEKS + NOISE)[:-7]
    sales[-ago] = value
    ahead = learned(daily(sales), series=None).forecast()
    assert np.abs(ahead["prediction"].to_numpy() - WEEKS[-7:]).mean() < 4


@pytest.mark.parametrize(("factor", "shift"), [(1, 100), (20, 0)])
def test_a_lasting_change_of_level_is_followed(factor, shift):
    mean = np.where(np.arange(357) < 330, WEEKS, factor * WEEKS + shift)
    ahead = learned(daily((mean + NOISE)[:-7]), series=None).forecast()
    assert np.abs(ahead["prediction"].to_numpy() / mean[-7:] - 1).mean() < 0.07


@pytest.mark.parametrize("marks", [("Feast", None), (1, 0)])
def test_a_rare_holiday_has_its_full_effect(marks):
    is_holiday = np.arange(357) % 88 == 1
    holidays = [marks[0] if each else marks[1] for each in is_holiday]
    whole = daily((WEEKS + NOISE) * ~is_holiday, holiday=holidays)
    ahead = learned(whole[:-7], series=None).forecast(whole[-7:])
    assert np.abs(ahead["prediction"].to_numpy() - (WEEKS * ~is_holiday)[-7:]).max() < 8


def test_a_day_that_is_always_closed_leaves_the_others_their_lower_bounds():
    ahead = learned(daily(((WEEKS + NOISE) * (WEEKS > 100))[:-7]), series=None).forecast()
    assert ahead["upper"][0] < 10
    assert ahead["lower"][1:].min() > 100


def test_forecasts_of_slow_movers_add_up_to_their_expected_total():
    shop, t = np.divmod(np.arange(50 * 350), 350)
    sales = np.random.default_rng(0).poisson(0.04, t.size)
    ahead = learned(pl.DataFrame({"shop": shop, "t": t, "sales": sales}), 28, time="t").forecast()
    assert ahead["prediction"].sum() == pytest.approx(50 * 28 * 0.04, rel=0.25)


@pytest.mark.parametrize("kept", ["one weekly", "one sparse", "all sparse"])
def test_series_with_many_gaps_keep_the_clock(kept):
    rng, is_last = np.random.default_rng(0), PAST["shop"].to_numpy() == "shop 5"
    is_kept = {
        "one weekly": ~is_last | (np.arange(len(PAST)) % 7 == 0),
        "one sparse": ~is_last | (rng.random(len(PAST)) < 0.2),
        "all sparse": rng.random(len(PAST)) < 0.35,
    }[kept]
    forecaster = learned(PAST.filter(is_kept))
    assert forecaster.describe()["step"] == 86_400
    assert forecaster.forecast()["day"].null_count() == 0


def test_closed_hours_are_skipped_once_whole_weeks_have_shown_them():
    two_days = learned(PAST.filter(pl.col("day") < START + dt.timedelta(2)).sort("day"), 2)
    assert two_days.forecast()["day"].dt.day().to_list() == [8, 9] * 6
    hours = hourly(np.ones(21 * 24)).filter(pl.col("time").dt.hour().is_between(9, 17))
    assert learned(hours, 2, series=None).forecast()["time"].dt.hour().to_list() == [9, 10]


def test_the_last_working_day_of_each_month_is_monthly():
    days = pd.date_range("2015-01-01", periods=60, freq="BME")
    ahead = learned(pd.DataFrame({"sales": days.month * 1.0}, days), 3, series=None).forecast()
    assert ahead["time"].dt.month.tolist() == [1, 2, 3]
    np.testing.assert_allclose(ahead["prediction"], [1, 2, 3], atol=0.5)


def test_the_time_is_the_column_of_dates_with_a_regular_step():
    loaded = [START + dt.timedelta(seconds=int(s)) for s in np.cumsum(np.abs(NOISE) * 1e5)]
    frame = daily(WEEKS, loaded=loaded, launched=START)["loaded", "launched", "day", "sales"]
    assert learned(frame, series=None).describe()["time"] == "day"


def test_a_late_row_fills_its_gap():
    whole = daily(WEEKS + NOISE)
    late = learned(pl.concat([whole[:-2], whole[-1:]]), series=None)
    without = late.forecast()
    late.learn_many(whole[-2:])
    assert (late.describe()["rows"], late.describe()["old_rows"]) == (357, 1)
    assert not late.forecast().equals(without)


def test_ended_series_and_a_distant_future_are_counted_and_the_interval_widens():
    forecaster = learned(PAST[:-60])
    distant = FUTURE.with_columns(pl.col("day").dt.offset_by("70d"))
    assert forecaster.describe(FUTURE)["ended_series"] == 1
    assert [forecaster.describe(f)["distant_series"] for f in (FUTURE, distant)] == [1, 6]
    near, far = (
        forecaster.forecast(f)[:7].select(pl.col("upper") - pl.col("lower"))
        for f in (FUTURE, distant)
    )
    assert (far > 2 * near).to_series().all()


def test_a_mistyped_year_and_dates_as_numbers_are_refused():
    frame = daily(WEEKS)
    with pytest.raises(nx.InputError, match="2042-03-01 in 'day' lies far beyond"):
        learned(frame.with_columns(frame["day"].scatter(54, dt.date(2042, 3, 1))), series=None)
    typo = frame[:1].with_columns(day=dt.date(2042, 3, 1))
    for forecaster, rows in (
        (learned(frame, series=None), typo),
        (nx.Forecaster(7, "sales"), pl.concat([frame, typo])),
    ):
        with pytest.raises(nx.InputError, match="One row has the time 2042-03-01"):
            forecaster.learn_many(rows)
    with pytest.raises(nx.InputError, match="dates as numbers"):
        learned(
            daily(WEEKS).with_columns(pl.col("day").dt.strftime("%Y%m%d").cast(int)),
            series=None,
            time="day",
        )


def test_a_quantity_that_was_never_negative_is_never_forecast_so():
    falling = hourly(np.linspace(300, 1, 300))
    assert learned(falling, 48, series=None).forecast()["lower"].min() == 0
    signed = falling.with_columns(pl.col("sales") - 10)
    assert learned(signed, 48, series=None).forecast()["prediction"][-1] < -30


@pytest.mark.parametrize("values", [[5.0], [5.0, 5.0], [0.0] * 50, [1e99, -1e99] * 9, [1e-300] * 9])
def test_the_shortest_and_oddest_series_have_finite_ordered_forecasts(values):
    ahead = learned(hourly(values), 60, series=None).forecast()
    bounded = ahead["lower", "prediction", "upper"].to_numpy()
    assert np.isfinite(bounded).all()
    assert (np.diff(bounded) >= 0).all()
    assert values[0] != 5 or np.allclose(bounded[:, 1], 5)


def test_a_row_with_no_time_is_counted_and_left_out(forecaster):
    total = pl.DataFrame({"shop": "Total", "sales": 1e9})
    other = learned(pl.concat([PAST, total], how="diagonal"))
    assert other.describe()["untimed_rows"] == 1
    assert_frame_equal(other.forecast(), forecaster.forecast())


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FUTURE.drop("sales"), "no column 'sales'"),
        (FUTURE.drop("shop"), "no column 'shop'"),
        (FUTURE.with_columns(sales=pl.lit("high")), "must hold numbers, but row 1 has text"),
        (FUTURE.with_columns(day=pl.lit(3)), "only dates or only numbers"),
        (FUTURE.with_columns(shop=pl.lit("one")), "35 rows repeat a time in 'day'"),
        (FUTURE.with_columns(pl.col("day").dt.offset_by("-2y")), "time order"),
        (FUTURE.with_columns(pl.lit(1).alias(f"x{j}") for j in range(201)), "at most 200 inputs"),
        (np.zeros((3, 3)), "dataframe or a list of dicts"),
        (FUTURE.lazy(), "not a LazyFrame"),
    ],
)
def test_bad_rows_are_refused_and_nothing_changes(forecaster, frame, message):
    before = forecaster.forecast()
    with pytest.raises(nx.InputError, match=message):
        forecaster.learn_many(frame)
    assert_frame_equal(forecaster.forecast(), before, check_exact=True)


def test_bad_settings_and_requests_are_refused(forecaster):
    many = pl.DataFrame({"shop": np.arange(100_001), "sales": 1.0})
    for request, message in [
        (lambda: nx.Forecaster(0, "sales"), "steps"),
        (lambda: nx.Forecaster(3, "sales", series="sales"), "different columns"),
        (lambda: nx.Forecaster(3, "sales", time="lower"), "rename"),
        (nx.Forecaster(3, "sales").forecast, "No row with a target"),
        (lambda: forecaster.forecast(level=90), "between 0 and 1"),
        (lambda: forecaster.forecast(PAST), "No row of the future is later"),
        (lambda: learned(many), "limit of 100,000"),
        (lambda: learned(many[:50_000], 10_000), "limit of 4 GB"),
    ]:
        with pytest.raises(nx.InputError, match=message):
            request()
