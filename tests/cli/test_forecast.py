"""`nexting forecast`."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_helpers import blank_from, daily_cycle, nexting, process, rms, saved, shops, times
from polars.testing import assert_frame_equal

import nexting as nx
from nexting.runs import checkpoint, driver
from nexting.runs.forecasting import Forecasting

RESULTS = ["step", "prediction", "lower", "upper"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forecast(frame, *flags, steps=7):
    arguments = "--target=y", f"--steps={steps}", "--json", "--predictions=out.csv", *flags
    summary = nexting("forecast", saved(frame, "in.csv"), *arguments).json
    return summary, pl.read_csv("out.csv", try_parse_dates=True)


@pytest.mark.parametrize("is_stacked", [False, True])
def test_it_finds_the_series_and_agrees_with_python(is_stacked):
    whole = shops(87)
    past = whole[:-21].sort("shop", maintain_order=True) if is_stacked else whole[:-21]
    summary, lines = forecast(past)
    forecaster = nx.Forecaster(7, "y", "shop")
    forecaster.learn_many(past)
    assert_frame_equal(lines, forecaster.forecast(), check_exact=True)
    assert lines.columns == ["shop", "day", *RESULTS]
    assert rms(lines["prediction"] / whole[-21:].sort("shop", "day")["y"] - 1) < 0.04
    assert [each["step"] for each in summary["by_step"]] == [*range(1, 8)]
    assert "3 series, told apart by 'shop'" in " ".join(summary["notes"])


def test_blank_rows_give_the_times_and_the_inputs():
    rng = np.random.default_rng(0)
    promo = rng.random(400) < 0.3
    whole = pl.DataFrame({"promo": 1 * promo, "y": 100 - 60 * promo + rng.normal(0, 2, 400)})
    summary, lines = forecast(blank_from(whole, 393))
    assert lines.columns == RESULTS
    assert rms(lines["prediction"] - whole["y"][393:]) < 3.5
    assert summary["model"]["known_ahead"] == ["promo"]
    assert "as their future is not given: 'promo'" in " ".join(forecast(whole)[0]["notes"])


def test_the_future_may_be_a_file_of_its_own():
    whole = shops(87).with_columns(price=pl.int_range(pl.len()) % 5)
    _, expected = forecast(blank_from(whole, 240))
    files = saved(whole[:240], "past.csv"), saved(whole[240:].drop("y"), "future.csv")
    result = nexting("forecast", *files, "--target=y", "--steps=7", "--predictions=two.csv")
    assert result.status == 0, result.err
    assert_frame_equal(pl.read_csv("two.csv", try_parse_dates=True), expected)


@pytest.mark.parametrize("only_new_rows", [False, True])
def test_a_daily_job_costs_only_the_new_rows_and_equals_one_run(only_new_rows):
    whole, before = shops(90).with_columns(price=pl.int_range(pl.len()) % 5), 0
    for rows in 210, 213, 213, 240:
        export = blank_from(whole[: rows + 21], rows)
        summary, lines = forecast(export[before * only_new_rows :], "--state=state")
        assert summary["new_rows"] == rows - before
        assert_frame_equal(lines, forecast(export)[1], check_exact=True)
        before = rows
    assert "seasonal naive" in nexting("inspect", "state").out
    assert nexting("forecast", "in.csv", "--steps=9", "--state=state").refused("--steps 7")
    assert nexting("predict", "state", "in.csv").refused("nexting forecast")


def test_with_no_output_named_it_prints_the_forecasts_apart_from_the_summary():
    result = nexting("forecast", saved(daily_cycle(), "in.csv"), "--target=y", "--steps=24")
    assert result.out.splitlines()[0] == "time,step,prediction,lower,upper"
    assert len(result.out.splitlines()) == 25
    for phrase in "next 24 hours", "seasonal naive", "1 to 3", "Seasons: day, week":
        assert phrase in result.err


def test_a_pipe_shows_its_series_too():
    with process("forecast", "-", "--target=y", "--steps=7") as child:
        out, _ = child.communicate(shops().write_csv())
    forecast(shops())
    assert out == Path("out.csv").read_text()


@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "%m/%d/%Y", "%Y-%m-%dT%H:%M:%S"])
def test_dates_are_written_as_the_file_writes_them(spelling):
    day = pl.col("day").cast(pl.Datetime).dt.strftime(spelling)
    result = nexting(
        "forecast", saved(shops().with_columns(day), "in.csv"), "--target=y", "--steps=2"
    )
    assert result.out.splitlines()[1].startswith(f"Ayr,{dt.datetime(2023, 3, 22):{spelling}},1,")


def test_newest_first_and_shuffled_files_give_the_sorted_file_s_forecast():
    frame = daily_cycle(300)
    _, expected = forecast(frame)
    assert_frame_equal(forecast(frame.reverse())[1], expected)
    assert_frame_equal(forecast(frame.sample(fraction=1, shuffle=True, seed=0))[1], expected)


def test_the_level_sets_the_interval():
    narrow, wide = (forecast(shops(), f"--level={level}")[1] for level in (0.5, 0.95))
    assert narrow["prediction"].equals(wide["prediction"])
    assert ((wide["lower"] < narrow["lower"]) & (narrow["upper"] < wide["upper"])).all()


def test_series_names_stay_text_in_the_lines_and_the_report():
    frame = shops().with_columns(pl.col("shop").replace({"Ayr": "=1+1", "Bath": "<script>\u202e"}))
    _, lines = forecast(frame, "--report=report.html")
    page = Path("report.html").read_text()
    assert lines["shop"][0] == "'=1+1"
    assert lines["shop"][7] == "<script>\ufffd"
    assert "<script>" not in page
    for phrase in "&lt;script&gt;", "What comes next", "Error by step", "best and worst", "Mar":
        assert phrase in page


@pytest.mark.parametrize(
    ("frame", "flags", "phrase"),
    [
        (shops(), ["--target=y"], "--steps"),
        (shops(), ["--steps=3"], "--target"),
        (shops(), ["--target=y", "--steps=99999"], "10,000"),
        (shops(), ["--target=y", "--steps=3", "--series=y"], "is the target"),
        (shops().drop("shop"), ["--target=y", "--steps=3"], "--series"),
        (blank_from(shops(), 0), ["--target=y", "--steps=3"], "No row has a number for 'y'"),
        (
            shops(9).with_columns(pl.col("day").dt.strftime("%d/%m/%Y")),
            ["--target=y", "--steps=3"],
            "--date-format",
        ),
        (shops(), ["--target=shop", "--steps=3"], "'shop'"),
    ],
)
def test_what_cannot_be_forecast_is_refused_and_old_forecasts_stay(frame, flags, phrase):
    Path("out.csv").write_text("yesterday's")
    result = nexting("forecast", saved(frame, "in.csv"), *flags, "--predictions=out.csv")
    assert result.refused(phrase), result.err
    assert Path("out.csv").read_text() == "yesterday's"


def test_files_in_the_wrong_order_are_sorted_or_if_too_large_refused(monkeypatch):
    files = saved(shops()[150:], "a.csv"), saved(shops()[:150], "b.csv")
    result = nexting("forecast", *files, "--target=y", "--steps=7")
    forecast(shops())
    assert result.out == Path("out.csv").read_text()
    monkeypatch.setattr(driver, "GATHERED_CELLS", 100)
    assert nexting("forecast", *files, "--target=y", "--steps=3").refused(
        "time order", "files oldest first"
    )


def test_a_shuffled_file_of_many_blocks_is_sorted_whole_though_saves_fall_due(monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "WORK_FOR_EACH_SAVE", 0)
    monkeypatch.setattr(Forecasting, "block_bytes", 1000)
    summary, lines = forecast(shops().sample(fraction=1, shuffle=True, seed=0), "--state=state")
    assert nx.load("state").model.describe()["rows"] == nx.load("state").rows == 240
    assert not summary["warnings"]
    assert "steps back" not in str(summary["notes"])
    assert lines["day"].min() == dt.date(2023, 3, 22)
    assert rms(lines.sort("shop")["prediction"] / forecast(shops())[1]["prediction"] - 1) < 0.03


def test_a_save_never_passes_rows_that_are_only_gathered():
    Path("in.csv").write_text(shops().write_csv().rstrip())  # whose last row is provisional
    arguments = "forecast", "in.csv", "--target=y", "--steps=7", "--state=state"
    nexting(*arguments)
    assert nx.load("state").settled.model.describe()["rows"] == 239
    assert_frame_equal(forecast(shops(90), "--state=state")[1], forecast(shops(90))[1])


def as_text(frame, *flags):
    result = nexting("forecast", saved(frame, "in.csv"), "--target=y", "--steps=3", *flags)
    assert result.status == 0, result.err
    return pl.read_csv(result.out.encode(), infer_schema=False)


TIME = pl.col("time").dt
SPELLINGS = [
    ("1h", {"date": "%F", "hour": TIME.hour()}),
    ("1h", {"Date": "%d.%m.%Y", "Hour": TIME.hour() + 1}),
    ("1h", {"date": "%F", "time": "%H:%M"}),
    ("1h", {"year": "%Y", "month": TIME.month(), "day": TIME.day(), "hr": TIME.hour()}),
    ("1h", {"day": TIME.ordinal_day(), "hour": TIME.hour()}),
    ("2h", {"date": "%F", "period": TIME.hour() // 2 + 1}),
    ("1d", {"year": "%Y", "month": TIME.month(), "day": TIME.day()}),
    ("1w", {"year": TIME.iso_year(), "week": TIME.week()}),
    ("1w", {"year": 2000 + pl.int_range(pl.len()) // 52, "week": 1 + pl.int_range(pl.len()) % 52}),
    ("1mo", {"year": "%Y", "month": TIME.month()}),
    ("1mo", {"year": "%Y", "month": "%m"}),
    ("1mo", {"year": "%Y", "month": "%B"}),
    ("3mo", {"year": "%Y", "quarter": pl.format("Q{}", TIME.quarter())}),
    ("3mo", {"quarter": pl.format("{}Q{}", TIME.year(), TIME.quarter())}),
    ("1d", {"date": TIME.epoch("s")}),
    ("1h", {"ts": TIME.epoch("ms")}),
    ("1h", {"ts": "%FT%TZ"}),
    ("1h", {"ts": "%FT%T%.3fZ"}),
    ("1h", {"ts": "%F %T+01:00"}),
]


@pytest.mark.parametrize(("step", "columns"), SPELLINGS)
def test_times_are_written_under_the_file_s_columns_as_it_spells_them(step, columns):
    cells = {n: TIME.strftime(c) if isinstance(c, str) else c for n, c in columns.items()}
    whole = pl.DataFrame({"time": times(314, step)}).select(**cells, y=pl.int_range(314) % 4)
    lines = as_text(whole[:-3])
    assert lines.columns == [*columns, *RESULTS]
    assert_frame_equal(lines[[*columns]], whole[-3:].drop("y").cast(pl.String))


def test_a_split_time_gives_the_whole_time_s_forecast_through_gaps_series_and_exports():
    cycle = daily_cycle(300)
    whole = pl.concat([cycle.with_columns(meter=pl.lit(name)) for name in "ab"]).sort("time")
    whole = whole.filter(~pl.int_range(600).is_between(200, 205))
    split = whole.select("meter", "y", date=TIME.date(), hour=TIME.hour())
    as_text(split[:500], "--state=state")
    for lines in as_text(split), as_text(split[490:], "--state=state"):
        assert_frame_equal(lines[RESULTS], as_text(whole)[RESULTS])


def test_an_hour_beside_dates_that_need_none_is_no_part_of_the_time():
    hours = np.random.default_rng(0).integers(0, 24, 240)
    frame = shops().with_columns(hour=hours, at=pl.format("08:{}", pl.Series(hours + 10)))
    assert as_text(frame).columns == ["shop", "day", *RESULTS]
    assert as_text(frame)["day"][0] == "2023-03-22"


def test_a_time_may_be_named_step():
    lines = as_text(pl.DataFrame({"step": range(50), "y": np.arange(50) % 3}))
    assert lines["step", "steps_ahead"].rows() == [("50", "1"), ("51", "2"), ("52", "3")]


def test_the_hour_that_comes_twice_is_named_as_a_cause():
    summary, _ = forecast(pl.concat([daily_cycle()[:400], daily_cycle()[399:]]))
    assert "when clocks go back" in summary["warnings"][0]


def test_a_first_export_of_one_day_shows_its_series():
    for export in shops()[:3], shops()[3:6], shops()[6:]:
        _, lines = forecast(export, "--state=state")
    assert_frame_equal(lines, forecast(shops())[1])
    unnamed = saved(shops()[:3].drop("shop"), "in.csv")
    assert nexting("forecast", unnamed, "--target=y", "--steps=2").refused("--series")


def test_a_second_shop_is_a_new_series_or_else_is_named_in_a_refusal():
    first = shops()[:-3].filter(shop="Ayr")
    forecast(first, "--state=state")
    assert forecast(shops(), "--state=state")[0]["model"]["series"] == 3
    forecast(first.rename({"shop": "laden"}), "--state=other")
    export = saved(shops()[-3:].rename({"shop": "laden"}), "in.csv")
    assert nexting("forecast", export, "--state=other").refused("--series laden")


def test_rows_that_are_left_out_are_not_counted_as_new():
    forecast(shops()[:-3], "--state=state")
    again = shops()[[237, 238, 239, 239]]
    summary, _ = forecast(again.with_columns(y=pl.int_range(4)), "--state=state")
    assert (summary["new_rows"], summary["left_out_rows"]) == (3, 1)


def test_sparse_series_are_found_but_orders_are_no_series():
    assert forecast(shops(200).sample(130, seed=0).sort("shop", "day"))[0]["model"]["series"] == 3
    orders = saved(
        shops(200).sample(600, with_replacement=True, seed=0).sort("day").with_columns(y=1),
        "in.csv",
    )
    assert nexting("forecast", orders, "--target=y", "--steps=2").refused("sum such rows")


def test_a_year_in_the_report_is_no_quantity():
    forecast(pl.DataFrame({"year": range(1990, 2025), "y": range(35)}), "--report=report.html")
    assert "2,025" not in Path("report.html").read_text()
    assert ">2031<" in Path("report.html").read_text()
