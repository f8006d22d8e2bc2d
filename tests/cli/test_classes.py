from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_helpers import learned, nexting, saved, stream
from sklearn import metrics
from table_helpers import piped

import nexting as nx


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def banded(*labels, rows=400):
    frame = stream(rows)
    noisy = frame["x"] + 0.2 * frame["idle"]
    return frame.drop("idle").with_columns(y=np.array(labels)[np.digitize(noisy, [-0.5, 0.5])])


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (("Cold", "MILD", "very hot"), []),
        (("None", "Mild", "Severe"), []),
        (("-1", "0", "+1.50"), ["--task=multiclass"]),
    ],
)
def test_the_likeliest_label_is_written_as_the_file_spells_it(labels, flags):
    frame = banded(*labels)
    summary, _ = learned(frame, *flags)
    lines = pl.read_csv("out.csv", infer_schema=False)
    assert lines.columns == ["row", "actual", "prediction", "probability"]
    assert (summary["task"], set(summary["classes"])) == ("multiclass", set(labels))
    assert lines["actual"].to_list() == frame["y"].to_list()
    chances = nx.MultiClassifier().learn_many(frame.drop("y"), frame["y"])
    assert [(label, float(p)) for _, _, label, p in lines.rows()[1:]] == [
        next(iter(row.items())) for row in chances[1:]
    ]
    assert summary["errors"]["nexting"]["recent_accuracy"] > 0.75


def test_the_summary_and_report_count_the_confusions():
    summary, lines = learned(banded("a", "b", "c"), "--report=page.html")
    actual, predicted = lines["actual"][1:], lines["prediction"][1:]
    wrong = lines.filter(pl.col("actual") != pl.col("prediction")).group_by("actual", "prediction")
    assert {tuple(each.values()) for each in summary["confusions"]} == set(wrong.len().rows())
    precision, recall, *_ = metrics.precision_recall_fscore_support(actual, predicted)
    assert [summary["classes"][name]["precision"] for name in "abc"] == pytest.approx(precision)
    assert [summary["classes"][name]["recall"] for name in "abc"] == pytest.approx(recall)
    assert summary["errors"]["last value"]["accuracy"] == pytest.approx(
        (actual == lines["actual"][:-1]).mean()
    )
    assert "Taken for" in Path("page.html").read_text()
    assert "Commonest confusions" in nexting("learn", "in.csv", "--target=y").out


def test_auc_precision_and_recall():
    summary, lines = learned(banded(0, 0, 1), "--report=page.html")
    y, p = lines["actual"][1:], lines["prediction"][1:]
    assert summary["auc"] == pytest.approx(metrics.roc_auc_score(y, p), abs=1e-3)
    assert summary["precision"] == pytest.approx(metrics.precision_score(y, p >= 0.5))
    assert summary["recall"] == pytest.approx(metrics.recall_score(y, p >= 0.5))
    assert "AUC" in Path("page.html").read_text()


def test_a_third_word_at_the_end_makes_three_classes_and_case_makes_none():
    summary, lines = learned(pl.DataFrame({"y": ["hot", "cold"] * 6 + ["HOT", "frozen"]}))
    assert set(summary["classes"]) == {"hot", "cold", "frozen"}
    assert lines["actual"][-2:].to_list() == ["hot", "frozen"]


@pytest.mark.parametrize("flags", [[], ["--horizon=2"]])
def test_classes_resume_to_the_unbroken_run(flags):
    frame = banded("a", "b", "c")
    frame[300, "y"] = "d"
    expected, lines = learned(frame, *flags)
    for rows in 50, 400:
        summary, resumed = learned(frame[:rows], "--state=state", *flags)
    assert summary == expected | {"new_rows": 350}
    assert resumed.equals(lines)


def test_a_pipe_needs_the_flag():
    text = banded("a", "b", "c").write_csv()
    with piped(text) as pipe:
        assert nexting("learn", pipe, "--target=y").refused("--task multiclass")
    with piped(text) as pipe:
        summary = nexting("learn", pipe, "--target=y", "--task=multiclass", "--json").json
    assert summary["errors"] == learned(banded("a", "b", "c"))[0]["errors"]


def test_what_does_not_go_with_many_classes_is_named():
    command = "learn", saved(banded("a", "b", "c"), "in.csv"), "--target=y"
    assert nexting(*command, "--rule=idbd").refused("--rule", "--positive")
    assert nexting(*command, "--task=multiclass", "--positive=a").refused("--positive")
    saved(pl.DataFrame({"y": [f"note {i}" for i in range(1100)]}), "in.csv")
    assert nexting(*command).refused("limit of 1,000 classes")


@pytest.mark.parametrize("rate", [0.5, 0.02])
def test_a_category_that_gives_away_the_label_is_named(rate):
    random = np.random.default_rng(0)
    y = random.random(3000) < rate
    status = np.where(
        y, random.choice(["refunded", "blocked"], 3000), random.choice(["paid", ""], 3000)
    )
    frame = stream(3000).with_columns(
        y=y, status=status, ticket=pl.format("t{}", pl.int_range(3000))
    )
    summary, _ = learned(frame)
    assert summary["reproduced_by"] == ["status"]
    assert "--drop status" in summary["warnings"][0]


def test_a_code_for_each_class_is_named():
    frame = banded("a", "b", "c").with_columns(code=pl.col("y").rank("dense"))
    assert learned(frame)[0]["reproduced_by"] == ["code"]
