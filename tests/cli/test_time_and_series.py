from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_helpers import blank_from, daily_cycle, learned, nexting, rms, saved, shops, times
from table_helpers import piped

import nexting as nx


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("order", ["day", "shop"])
def test_each_shop_has_its_own_lags_baselines_and_intervals(order):
    frame = shops().sort(order, maintain_order=True)
    summary, lines = learned(frame)
    assert (summary["series"], summary["time"]) == (["shop"], "day")
    assert any("3 series, told apart by 'shop'" in note for note in summary["notes"])
    past = pl.col("y").shift()
    baselines = {"last value": past, "running mean": past.cum_sum() / past.cum_count()}
    for name, guess in baselines.items():
        errors = frame.select(pl.col("y") - guess.over("shop")).to_series()
        assert summary["errors"][name]["rmse"] == pytest.approx(rms(errors))
    late = lines.hstack(frame).filter(pl.col("day") > frame["day"].sort()[150])
    for _, shop in late.group_by("shop"):
        assert rms(shop["prediction"] / shop["y"] - 1) < 0.05
        assert ((shop["upper"] - shop["lower"]) / shop["y"]).mean() < 0.25
    model = nx.Regressor(series="shop", time="day")
    assert lines["prediction"].to_list() == model.learn_many(frame.drop("y"), frame["y"]).tolist()


@pytest.mark.parametrize("order", ["day", "shop"])
def test_forecasts_stay_within_their_series(order):
    frame = shops().sort(order, maintain_order=True)
    summary, lines = learned(frame, "--horizon=7")
    assert "7 days ahead" in summary["headline"]
    later = frame.with_row_index("n", 1).select(pl.col("n", "y").shift(-7).over("shop"))
    assert lines["for_row"].to_list() == later["n"].to_list()
    errors = summary["errors"]
    assert errors["nexting"]["rmse"] == pytest.approx(rms(lines["prediction"] - later["y"]))
    assert errors["last value"]["rmse"] == pytest.approx(rms(frame["y"] - later["y"]))


def test_series_that_wander_cost_little_more_than_their_last_values():
    frame = shops().sort("shop", maintain_order=True)
    walk = pl.Series(np.random.default_rng(0).normal(0, 0.02, 240)).cum_sum().exp()
    errors = learned(frame.with_columns(y=pl.col("y").first().over("shop") * walk), "--horizon=7")[
        0
    ]["errors"]
    assert errors["nexting"]["rmse"] < 1.1 * errors["last value"]["rmse"]


def test_a_horizon_counts_hours_through_gaps():
    frame = daily_cycle(noise=2).filter(np.random.default_rng(1).random(744) > 0.2)
    summary, lines = learned(frame, "--horizon=24")
    assert summary["errors"]["nexting"]["recent_rmse"] < 2.8
    due = frame["time"] + pl.Series([24 * 3600 * 10**6], dtype=pl.Duration("us"))
    rows = dict(zip(frame["time"], range(1, 745), strict=False))
    assert lines["for_row"][30:-30].to_list() == [rows.get(time) for time in due[30:-30]]
    assert lines["for_time"].str.to_datetime()[30:].to_list() == due[30:].to_list()


def test_blank_targets_at_the_end_get_true_forecasts():
    frame = daily_cycle()
    lines = learned(blank_from(frame, 720))[1][720:]
    widths = lines["upper"] - lines["lower"]
    assert rms(lines["prediction"] - frame["y"][720:]) < 2
    assert widths[-8:].mean() > 1.2 * widths[0]
    assert frame["y"][720:].is_between(lines["lower"], lines["upper"]).sum() >= 20


def test_ten_years_of_months_show_their_season():
    random = np.random.default_rng(0)
    y = np.tile(random.uniform(50, 150, 12), 10) + random.normal(0, 2.6, 120)
    lines = learned(pl.DataFrame({"month": times(120, "1mo"), "y": y}))[1]
    assert rms((lines["prediction"] - y)[24:]) < 1.2 * rms(y[24:] - y[12:-12])


def test_the_day_of_the_month_is_a_season():
    days, noise = times(1095), np.random.default_rng(0).normal(0, 3, 1095)
    day = days.dt.day().to_numpy()
    y = 100 + 80 * (day == 1) + 40 * (day == 15) + noise
    summary, _ = learned(pl.DataFrame({"day": days, "y": y}))
    assert summary["errors"]["nexting"]["recent_rmse"] < 4


def test_day_first_dates_reach_the_model_as_the_reader_took_them():
    frame = shops()
    written = frame.with_columns(pl.col("day").dt.strftime("%d/%m/%Y"))
    assert learned(written)[1].equals(learned(frame)[1])


@pytest.mark.parametrize("flags", [[], ["--horizon=2"]])
def test_series_resume_to_the_unbroken_run_and_leave_no_name_in_the_state(flags):
    frame, flags = shops(), ("--report=page.html", *flags)
    (expected, lines), page = learned(frame, *flags), Path("page.html").read_text()
    for rows in 50, 100, 240, 240:
        summary, resumed = learned(frame[:rows], "--state=state", *flags)
    assert summary == expected | {"new_rows": 0}
    assert resumed["prediction"].equals(lines["prediction"])
    assert Path("page.html").read_text() == page
    assert b"Cork" not in Path("state").read_bytes()
    assert (nx.load("state").options.series, nx.load("state").options.time) == (("shop",), "day")
    for flag in "--series=day", "--series=", "--time=shop", "--level=0.5", "--category=shop":
        assert nexting("learn", "in.csv", "--state=state", flag).refused(flag.split("=")[0])


def test_series_that_the_first_run_could_not_see_are_pointed_out():
    learned(shops()[:3], "--state=state")
    assert "--series shop" in learned(shops(), "--state=state")[0]["warnings"][0]


def test_a_pipe_takes_its_series_from_the_flag_or_else_its_first_rows():
    expected = learned(shops())[0]["errors"]
    with piped(shops().write_csv()) as pipe:
        assert (
            nexting("learn", pipe, "--target=y", "--series=shop", "--json").json["errors"]
            == expected
        )
    with piped(shops().write_csv()) as pipe:
        summary = nexting("learn", pipe, "--target=y", "--json").json
    assert summary["errors"] == expected or "--series shop" in summary["warnings"][0]


def test_the_flags_override_what_would_be_inferred():
    frame = shops().with_columns(n=pl.int_range(240) // 3, till=pl.int_range(240) % 3 + 7)
    summary, _ = learned(frame, "--series= TILL", "--time=n")
    assert (summary["series"], summary["time"], summary["model"]["series"]) == (["TILL"], "n", 3)
    assert learned(frame, "--series=")[0]["series"] == []
    assert learned(frame, "--category=till")[0]["columns"]["till"]["kind"] == "text"


def test_the_level_sets_how_many_the_intervals_hold():
    result = nexting("learn", saved(daily_cycle(), "in.csv"), "--target=y", "--level=0.5")
    assert 44 < float(result.out.split("The 50% intervals held the target in ")[1][:4]) < 56


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--series=y", "is the target"),
        ("--series=shops", "nearest names"),
        ("--time=shop", "cannot be the time"),
        ("--time=day --series=day", "both --time and --series"),
        ("--series=shop --drop=shop", "--drop"),
        ("--level=90", "such as 0.9"),
    ],
)
def test_a_mistaken_flag_is_named(flags, phrase):
    assert nexting("learn", saved(shops(), "in.csv"), "--target=y", *flags.split()).refused(phrase)


def test_the_report_shows_dates_the_band_what_comes_next_misses_and_series():
    frame = shops().with_columns(pl.col("shop").replace("Cork", "<script>"))
    frame[200, "y"] = 43210
    summary, _ = learned(frame, "--report=page.html")
    page = Path("page.html").read_text()
    assert f"RMS error</dt><dd>{summary['errors']['nexting']['rmse']:,.0f}<" in page
    assert 'class="band' in page
    assert "Apr 2023" in page.split("What comes next")[1] or "3 Apr" in page
    assert "<td>201</td><td>2023-03-08</td><td>&lt;script&gt;</td><td>43,210</td>" in page
    assert all(name in page.split("best and worst series")[1] for name in ("Ayr", "Bath"))
    assert "<script" not in page


def test_the_report_draws_no_forecast_that_unknown_inputs_would_decide():
    promo = np.random.default_rng(0).integers(0, 2, 300)
    frame = daily_cycle(300).with_columns(promo=promo, y=pl.col("y") / 30 + pl.Series(50 * promo))
    for rows, has_chart in (frame, False), (blank_from(frame, 290), True):
        learned(rows, "--report=page.html")
        coming = Path("page.html").read_text().split("What comes next")[1].split("</section>")[0]
        assert ("<svg" in coming, "depends on 'promo'" in coming) == (has_chart, not has_chart)


def test_a_chart_from_the_very_first_row_has_dates():
    learned(daily_cycle(100), "--report=page.html")
    page = Path("page.html").read_text()
    assert ">3 Jan<" in page.split("Predictions against the truth")[1].split("</section>")[0]
