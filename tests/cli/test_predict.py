from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_helpers import (
    blank_from,
    daily_cycle,
    learned,
    line_count,
    nexting,
    process,
    rms,
    saved,
    shops,
    stream,
    wait_for,
)
from table_helpers import piped

import nexting as nx
from nexting.runs.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predicted(frame, *flags):
    result = nexting("predict", "state", saved(frame, "new.csv"), *flags)
    assert result.status == 0, result.err
    return pl.read_csv(result.out.encode(), infer_schema_length=None)


def test_independent_rows_get_the_models_predictions_and_nothing_changes():
    learned(stream(), "--state=state")
    before, new = Path("state").read_bytes(), stream(50, seed=1)
    expected = nx.load("state").model.predict_many(new.drop("y")).tolist()
    with Checkpoint(Path("state")):  # as while another process learns
        for frame in new, new.drop("y"), new.select("idle", KIND="kind", x="x", other=1.5):
            lines = predicted(frame)
            assert (lines["row"].to_list(), lines["prediction"].to_list()) == (
                [*range(1, 51)],
                expected,
            )
    assert Path("state").read_bytes() == before
    summary = nexting("predict", "state", saved(new, "new.csv"), "--json").json
    assert summary["errors"]["nexting"]["rmse"] == pytest.approx(rms(new["y"] - np.array(expected)))
    narrow = predicted(new, "--level=0.5")
    assert (narrow["upper"] < lines["upper"]).all()


def test_rows_with_no_target_get_the_forecasts_that_learn_gives():
    frame = daily_cycle()
    expected = learned(blank_from(frame, 720))[1][720:].drop("row", "actual")
    learned(frame[:720], "--state=state")
    for rows in frame[720:].drop("y"), blank_from(frame, 720)[720:], blank_from(frame, 720):
        assert predicted(rows)[-24:].drop("row", "actual").equals(expected)


def test_known_targets_are_history_to_later_rows():
    frame = daily_cycle().with_columns(y=np.random.default_rng(0).normal(size=744).cumsum())
    learned(frame[:600], "--state=state")
    lines = predicted(frame[600:], "--report=page.html", "--predictions=-")
    assert rms(lines["prediction"] - lines["actual"]) < 1.15
    assert "The worst misses" in Path("page.html").read_text()
    lines = predicted(frame[300:600])
    assert rms((lines["prediction"] - lines["actual"])[20:]) < 1.15
    assert "are not forecasts" in nexting("predict", "state", "new.csv").err


def test_each_series_goes_on_from_its_own_end():
    frame = shops(87)
    learned(frame[:240], "--state=state")
    coming = frame[240:].sort("shop", descending=True, maintain_order=True)
    assert rms(predicted(coming.drop("y"))["prediction"] / coming["y"] - 1) < 0.05
    saved(coming.with_columns(shop=pl.lit("Derry")), "new.csv")
    assert "not learned the series of 21 rows" in nexting("predict", "state", "new.csv").err
    assert nexting("predict", "state", saved(coming.drop("shop"), "new.csv")).refused("'shop'")


def test_a_horizon_is_kept():
    learned(daily_cycle()[:700], "--state=state", "--horizon=6")
    lines = predicted(daily_cycle()[700:])
    assert lines["for_row"].to_list() == [*range(7, 51)]
    assert rms(lines["prediction"][:-6] - daily_cycle()["y"][706:]) < 2


@pytest.mark.parametrize("labels", [("no", "yes", "yes"), ("Low", "Mid", "Top")])
def test_classes_and_a_placeholder_for_the_target(labels):
    frame = stream(500)
    frame = frame.with_columns(y=np.array(labels)[np.digitize(frame["x"], [-0.5, 0.5])])
    learned(frame[:400], "--state=state")
    lines, unknown = (predicted(f[400:]) for f in (frame, frame.with_columns(y=pl.lit("to do"))))
    said = lines["prediction"] if "Low" in labels else lines["prediction"].round()
    assert (said == lines["actual"]).mean() > 0.9
    assert unknown["prediction"].equals(lines["prediction"])


def test_dates_and_codes_are_read_as_they_were_learned():
    frame = shops(103).with_columns(
        pl.col("day").dt.strftime("%d/%m/%Y"), pl.col("shop").rank("dense")
    )
    learned(frame[:297].with_columns(junk=1), "--state=state", "--drop=junk")
    assert rms(predicted(frame[297:303].drop("y"))["prediction"] / frame["y"][297:303] - 1) < 0.05


def test_a_model_saved_from_python_and_a_pipe():
    frame, model = stream(), nx.Regressor()
    model.learn_many(frame.drop("y"), frame["y"])
    model.save("state")
    assert predicted(frame)["prediction"].to_list() == model.predict_many(frame.drop("y")).tolist()
    with piped(frame.write_csv()) as pipe:
        assert nexting("predict", "state", pipe, "--target=y", "--json").json["targets"] == 300


def test_a_followed_file_is_scored_as_it_grows():
    learned(stream(), "--state=state")
    _, *rows = stream(6).drop("y").write_csv().splitlines(keepends=True)
    with process(
        "predict",
        "state",
        saved(stream(6).drop("y")[:0], "new.csv"),
        "--follow",
        "--predictions=p.csv",
    ):
        for count in 3, 6:
            with Path("new.csv").open("a") as file:
                file.writelines(rows[count - 3 : count])
            wait_for(lambda count=count: line_count(Path("p.csv")) == 1 + count)
    assert pl.read_csv("p.csv").equals(predicted(stream(6).drop("y")))


def test_mistakes_are_named():
    learned(stream(), "--state=state")
    before = Path("state").read_bytes()
    assert nexting("predict", "state", "in.csv", "--predictions=state").refused("also an input")
    assert nexting(
        "predict", "state", saved(pl.DataFrame({"a": [1], "b": [2]}), "new.csv")
    ).refused("known to the model")
    assert (
        "No row has a value for 'x'"
        in nexting("predict", "state", saved(stream().drop("x"), "new.csv")).err
    )
    assert nexting("predict", "absent", "in.csv").refused("Cannot open absent")
    nx.Linear(nx.LMS(), 2).save("linear")
    assert nexting("predict", "linear", "in.csv").refused("saved Linear")
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%Y%m%d", "%s", "serial"])
def test_new_rows_may_write_their_dates_in_another_way(form):
    learned(shops()[:210], "--state=state")
    coming, day = shops()[225:].drop("y"), pl.col("day")
    written = (
        day.cast(pl.Int64) + 25_569 if form == "serial" else day.cast(pl.Datetime).dt.strftime(form)
    )
    assert predicted(coming.with_columns(written)).equals(predicted(coming))


def test_rows_that_were_only_blank_in_learning_get_true_forecasts():
    future = saved(shops()[-21:].drop("y"), "new.csv")
    for name, frame in ("past", shops()[:-21]), ("blank", blank_from(shops(), 219)):
        nexting("learn", saved(frame, "in.csv"), "--target=y", f"--state={name}")
    result = nexting("predict", "blank", future)
    assert result.out == nexting("predict", "past", future).out
    assert "learned past" not in result.err
    assert "steps back" not in str(learned(shops().sort("shop", "day"))[0]["notes"])
    nexting("predict", "past", "in.csv", "--report=report.html")
    assert "before its truth was known" not in Path("report.html").read_text()
