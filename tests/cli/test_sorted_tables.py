"""`nexting learn` on tables that are sorted by a column, and on streams that only look so."""

import numpy as np
import polars as pl
import pytest
from command_helpers import learned, nexting, rms, saved, stream, times

from nexting.runs import sorting

TABLE = stream(1000)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predictions(frame):
    nexting("predict", "state", saved(frame.drop("y"), "new.csv"), "--predictions=said.csv")
    return pl.read_csv("said.csv")["prediction"]


@pytest.mark.parametrize(("key", "descending"), [("x", False), ("y", True)])
def test_a_sorted_table_predicts_as_well_as_a_shuffled_one(key, descending):
    table, new = TABLE.sort(key, descending=descending), stream(200, seed=1)
    summary, lines = learned(table, "--state=state", "--report=report.html")
    assert f"sorted by '{key}'" in " ".join(summary["notes"])
    assert lines["row"].to_list() == [*range(1, 1001)]
    assert lines["actual"].equals(table["y"])
    assert rms(predictions(new) - new["y"]) < 0.4
    summary, lines = learned(pl.concat([table, new]), "--state=state")
    assert (summary["new_rows"], lines["row"].to_list()) == (200, [*range(1, 1201)])


def test_a_table_with_one_class_after_the_other():
    table, new = (f.with_columns(y=pl.col("y") > 1) for f in (TABLE, stream(200, seed=1)))
    learned(table.sort("y"), "--state=state")
    assert ((predictions(new) > 0.5) == new["y"]).mean() > 0.93


def test_one_that_cannot_be_shuffled_is_warned_of(monkeypatch):
    assert "sorted by 'kind'" in learned(TABLE.sort("kind", maintain_order=True))[0]["warnings"][0]
    monkeypatch.setattr(sorting, "GATHERED_CELLS", 1000)
    assert "shuffle them" in learned(TABLE.sort("x"))[0]["warnings"][0]


def test_streams_keep_their_order():
    random = np.random.default_rng(0)
    drifting = TABLE.with_columns(pl.col("y") + np.linspace(0, 20, 1000))
    arrivals = random.exponential(size=1000).cumsum()
    for frame in (
        drifting.with_row_index("n"),
        drifting.with_columns(elapsed=arrivals),
        TABLE.with_columns(odometer=arrivals),
        TABLE.with_columns(y=arrivals),
        TABLE.sort("x").with_columns(when=times(3000).sample(1000, seed=0).sort()),
    ):
        assert "sorted by" not in str(learned(frame)[0])
    assert "sorted by" not in str(learned(TABLE.sort("x"), "--keep-order")[0])
    walk = TABLE.with_columns(odometer=arrivals, y=random.normal(size=1000).cumsum())
    assert "random order" not in str(learned(walk)[0])
