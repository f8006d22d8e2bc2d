import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_helpers import nexting, saved, stream
from table_helpers import piped, write

import nexting as nx
from nexting.runs import learn_request


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learn(frame, *flags, target="y"):
    return nexting("learn", saved(frame, "in.csv"), "--target", target, "--json", *flags)


def predictions(frame, *flags):
    summary = learn(frame, "--predictions", "out.csv", *flags).json
    return summary, pl.read_csv("out.csv", infer_schema_length=None)


def test_the_built_in_stream_follows_its_drift():
    summary = nexting("learn", "--json").json
    assert summary["errors"]["nexting"]["rmse"] < summary["errors"]["last value"]["rmse"] / 3
    shares = summary["relevance"]
    assert shares["sunshine"] > 0.05 > max(shares["temperature"], shares["lottery"])
    assert summary["warnings"] == []


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {}),
        (["--horizon", 3], {"horizon": 3}),
        (["--no-history"], {"history": False}),
        (["--rule", "AutoStep"], {"rule": nx.Autostep()}),
    ],
)
def test_predictions_are_those_of_the_library(flags, settings):
    frame = stream()
    _, lines = predictions(frame, *flags)
    expected = nx.Regressor(**settings).learn_many(frame.drop("y"), frame["y"])
    assert lines["prediction"].to_list() == expected.tolist()
    assert lines["row"].to_list() == list(range(1, 301))


@pytest.mark.parametrize("horizon", [0, 1, 4])
def test_the_summary_scores_each_forecast_against_its_own_row(horizon):
    frame = stream().with_columns(pl.when(pl.int_range(300) % 7 != 0).then("y").alias("y"))
    summary, lines = predictions(frame, "--horizon", horizon)
    y, known = frame["y"], frame["y"].shift(max(horizon, 1))
    last = known.forward_fill()
    mean = (known.cum_sum() / known.is_not_null().cum_sum()).forward_fill()
    made = lines.shift(horizon)
    scored = y.is_not_null() & last.is_not_null()
    for name, guess in (
        ("nexting", made["prediction"]),
        ("last value", last),
        ("running mean", mean),
    ):
        rmse = ((guess - y) ** 2).filter(scored).mean() ** 0.5
        assert summary["errors"][name]["rmse"] == pytest.approx(rmse)
    assert summary["coverage"] == pytest.approx(
        ((made["lower"] <= y) & (y <= made["upper"])).filter(scored).mean()
    )
    assert (summary["rows"], summary["targets"]) == (300, y.count())
    assert np.isfinite(lines["prediction"].to_numpy()).all()


def test_the_text_summary_says_what_was_inferred_and_what_matters():
    out = nexting("learn", saved(stream(), "in.csv"), "--target", "Y ").out
    for phrase in "Regression", "300 rows", "last value", "running mean", "Categories: 'kind'":
        assert phrase in out
    assert out.split("What matters now")[1].split()[1] == "x"


def test_a_pipe_gives_what_the_file_gives():
    text = "late,x,when,y\n,ERR,01/02/2024,\n" + "".join(
        f"{'' if t < 40 else t % 3},{np.sin(t):.3f},{1 + t // 4:02}/02/2024,{np.cos(t):.3f}\n"
        for t in range(100)
    )
    from_file = nexting("learn", write(Path("in.csv"), text), "--target=y", "--predictions=-")
    with piped(text) as pipe:
        from_pipe = nexting("learn", pipe, "--target=y", "--predictions=-")
    assert from_pipe == from_file
    assert len(from_file.out.splitlines()) == 102
    assert "'x' has 1 cell with no number" in from_file.err


def labelled(no, yes, rows=300):
    return stream(rows).with_columns(
        y=pl.when(pl.col("x") > 0).then(pl.lit(yes)).otherwise(pl.lit(no))
    )


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [("no", "Yes", "yes"), (False, True, "true"), (0, 1, "1"), (-1, 1, "1"), ("DOWN", "UP", "up")],
)
def test_two_labels_mean_classification(no, yes, positive):
    frame = labelled(no, yes)
    summary, lines = predictions(frame)
    assert (summary["task"], summary["positive"]) == ("classification", positive)
    assert f"is '{positive}'" in summary["headline"]
    assert lines["actual"].to_list() == (frame["x"] > 0).cast(int).to_list()
    assert summary["errors"]["nexting"]["accuracy"] > 0.85


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet"])
def test_beside_one_other_word_none_is_a_label(form):
    frame = labelled("None", "Fault")
    getattr(frame, f"write_{form}")("in")
    summary = nexting("learn", "in", "--target=y", "--json").json
    assert summary["targets"] == 300
    assert {summary["positive"], summary["negative"]} == {"none", "fault"}


def test_beside_two_other_words_none_is_missing():
    assert learn(pl.DataFrame({"y": ["None", "yes", "no", "None"]})).json["targets"] == 2


def test_a_newest_first_file_gives_the_same_predictions_under_its_own_row_numbers():
    frame = stream().with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(300)))
    forwards, backwards = (predictions(f, "--horizon=2")[1] for f in (frame, frame.reverse()))
    assert backwards["prediction"].to_list() == forwards["prediction"].to_list()
    assert backwards["row"].to_list() == list(range(300, 0, -1))
    assert backwards["for_row"].to_list() == list(range(298, -2, -1))


def test_overlapping_files_in_one_run_are_learned_once():
    frame = stream()
    parts = saved(frame[:200], "a.csv"), saved(frame[150:], "b.csv")
    result = nexting("learn", *parts, "--target=y", "--predictions=both.csv")
    assert "300 rows, leaving out 50 that had been read in another file." in result.out
    assert pl.read_csv("both.csv").equals(predictions(frame)[1])


def test_of_two_other_words_the_second_is_1_unless_the_user_says():
    frame = pl.DataFrame({"y": ["cat", "dog", "Cat", None]})
    summary, lines = predictions(frame)
    assert (summary["positive"], lines["actual"].to_list()) == ("dog", [0, 1, 0])
    summary, lines = predictions(frame.fill_null("bird"), "--positive", "CAT")
    assert (summary["positive"], lines["actual"].to_list()) == ("cat", [1, 0, 1, 0])
    assert learn(frame.fill_null("bird"), "--task=classification").refused(
        "row 4 holds 'bird'", "--positive", "--task multiclass"
    )
    assert "has never been 'cow'" in learn(frame, "--positive", "cow").err


@pytest.mark.parametrize("cycle", [[0, 1], [0], [1]])
def test_a_count_that_starts_as_zeros_and_ones_is_never_taken_for_classes(cycle, monkeypatch):
    frame = pl.DataFrame({"y": [*np.resize(cycle, 3000), 2]})
    assert learn(frame).json["task"] == "regression"
    monkeypatch.setattr(learn_request, "ROWS_PREVIEWED", 1000)
    assert learn(frame).refused("row 3,001 holds '2'", "--task regression")
    assert learn(frame, "--task", "regression").json["targets"] == 3001


@pytest.mark.parametrize(
    ("targets", "flags", "task"),
    [
        ("0 1", [], "regression"),
        ("no yes", [], "classification"),
        ("NA 1 2", ["--task=classification"], "classification"),
        ("NA no yes", ["--task=classification"], "classification"),
    ],
)
def test_the_task_on_a_pipe(targets, flags, task):
    with piped("\n".join(["y", *targets.split(), ""])) as pipe:
        summary = nexting("learn", pipe, "--target=y", "--json", *flags).json
    assert (summary["task"], summary["targets"]) == (task, 2)


def test_words_that_come_late_on_a_pipe_name_the_flag():
    with piped("y\nNA\nyes\n") as pipe:
        assert nexting("learn", pipe, "--target=y").refused("--task classification")


def test_a_stray_first_target_does_not_mean_classification():
    frame = stream().with_columns(pl.col("y").cast(pl.String))
    frame[0, "y"] = "kW"
    summary = learn(frame).json
    assert (summary["task"], summary["columns"]["y"]["first_stray_row"]) == ("regression", 1)


@pytest.mark.parametrize("rows", [60, 600])
def test_parts_that_add_up_to_the_target_are_named(rows):
    frame = stream(rows).with_columns((pl.col("y") - pl.col("x")).round(2).alias("the rest"))
    frame[5, "x"] = None
    result = learn(frame)
    assert result.json["reproduced_by"] == ["x", "the rest"]
    assert "--drop x --drop 'the rest'" in result.err
    assert learn(frame, "--drop", "the rest").json["warnings"] == []


def test_many_idle_columns_do_not_reproduce_the_target():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 200)))
    assert learn(noise, target="column_0").json["reproduced_by"] == []


def test_a_cross_learns_what_two_columns_mean_together():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 300))
    frame = pl.DataFrame({"a": a, "b": b, "y": 5.0 + (a ^ b)})
    alone, crossed = (learn(frame, "--rule=rls", *flags).json for flags in ([], ["--cross=A,b"]))
    assert (
        crossed["errors"]["nexting"]["recent_rmse"] < alone["errors"]["nexting"]["recent_rmse"] / 2
    )
    assert learn(frame, "--cross", "a,y").refused("other than the target")


@pytest.mark.parametrize("flag", ["--predictions", "--state", "--report"])
def test_an_output_that_is_an_input_is_refused(flag):
    before = saved(stream(), Path("data.csv")).read_bytes()
    Path("soft").symlink_to("data.csv")
    os.link("data.csv", "hard")
    for name in "./data.csv", "soft", "hard":
        assert nexting("learn", "data.csv", "--target=y", flag, name).refused("also an input")
    assert Path("data.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("in.csv", "--target"),
        ("in.csv --target z", "nearest names"),
        ("in.csv absent.csv --target y", "absent.csv: No such file"),
        (". --target y", "is a folder"),
        ("empty.csv --target y", "no rows"),
        ("header.csv --target y", "no rows"),
        ("dates.csv --target y", "holds dates"),
        ("in.csv --target y --rule magic", "no rule named"),
        ("in.csv --target y --rule montecarlo", "MonteCarlo"),
        ("in.csv --target y --horizon -1", "--horizon"),
        ("in.csv --target y --horizon 1 --horizon 2", "--horizon takes one value"),
        ("in.csv --target y --predictions new.csv", "--predictions takes one value"),
        ("in.csv --target y --decimal ;", "--decimal"),
        ("in.csv --target y --date-format dd/mm", "--date-format"),
        ("in.csv --target y --report old.csv", "also the file for --predictions"),
        ("in.csv --target y --report no/page.html", "does not exist"),
        ("in.csv --target y --state empty.csv", "is empty"),
    ],
)
def test_a_mistake_is_named_and_old_predictions_are_kept(arguments, phrase):
    saved(stream(), "in.csv")
    texts = {"empty": "", "header": "x,y\n", "dates": "y\n2024-01-31\n", "old": "precious"}
    for name, text in texts.items():
        write(Path(f"{name}.csv"), text)
    assert nexting("learn", *arguments.split(), "--predictions=old.csv").refused(phrase)
    assert Path("old.csv").read_text() == "precious"


@pytest.mark.parametrize("name", ["<script>", "[red]", "$x$", "=1+1", "^.*$", "*", "\x1b[2J"])
def test_a_column_name_is_only_ever_text(name):
    saved(stream().rename({"x": name, "y": name + "y"}), "in.csv")
    result = nexting("learn", "in.csv", "--target", name + "y", "--report", "page.html")
    shown = name.replace("\x1b", "\\x1b")
    assert result.out.split("What matters now")[1].split()[1] == shown
    page = Path("page.html").read_text()
    assert shown.replace("<", "&lt;").replace(">", "&gt;") in page
    assert "<script" not in page
    assert "\x1b" not in page + result.out


def test_a_horizon_past_the_last_row_is_said():
    result = nexting("learn", saved(stream(), "in.csv"), "--target=y", "--horizon=300")
    assert "nothing was learned" in result.out


def test_keys_that_never_repeat_are_refused_before_they_are_learned(monkeypatch):
    monkeypatch.setattr("nexting.tables.names.MOST_COLUMNS", 3000)
    write(Path("in.jsonl"), "".join(f'{{"y": {i % 7}, "key {i}": 1}}\n' for i in range(3000)))
    result = nexting("learn", "in.jsonl", "--target=y", "--predictions=out.csv")
    assert result.refused("limit of 3,000 columns")
    assert len(pl.read_csv("out.csv")) < 1000
