"""A model that learned through one door gives the same answers through every other."""

import datetime as dt
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_helpers import nexting
from numpy.testing import assert_allclose

import nexting as nx


def table(rows, seed):
    """Every column bears on y, so one that is misread changes the answer."""
    rng = np.random.default_rng(seed)
    hours = rng.integers(1, 9, rows).cumsum() + 5000 * seed
    size, is_open = rng.normal(size=rows).round(3), rng.random(rows) < 0.5
    place, sky, note = rng.integers(3, size=(3, rows))
    columns = {
        "at": [dt.datetime(2024, 1, 1) + dt.timedelta(hours=t) for t in hours.tolist()],
        "size": np.where(rng.random(rows) < 0.1, np.nan, size),
        "open": is_open,
        "zip": np.array(["02134", "10001", "94110"])[place],
        "sky": [["Sunny", None, "Light rain"][k] for k in sky],
        "note": [["paid, on time", 'said "later"', "café closed"][k] for k in note],
        "y": (size + 2 * is_open + place + sky + note + 3 * (hours % 24 > 11)).round(3),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def json_lines(frame, path):
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in frame.to_dicts()))


OBJECTS = {
    "dicts": pl.DataFrame.to_dicts,
    "Polars": lambda frame: frame,
    "pandas": lambda frame: pd.DataFrame(frame.to_dict(as_series=False)),
}
FILES = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": json_lines,
    "parquet": pl.DataFrame.write_parquet,
    "xlsx": pl.DataFrame.write_excel,
}
LEARNED, ASKED = table(400, 0), table(30, 1).drop("y")
# By themselves these would be read otherwise: no code has a leading zero, and a column is empty.
FEW = ASKED.filter(pl.col("zip") != "02134", pl.col("sky").is_null())


def learn(door, state):
    if door in OBJECTS:
        model = nx.Regressor(history=False)
        model.learn_many(OBJECTS[door](LEARNED.drop("y")), LEARNED["y"])
        return model.save(state)
    FILES[door](LEARNED, path := state.with_suffix(f".{door}"))
    assert nexting("learn", path, "--target=y", "--no-history", "--state", state).status == 0


def ask(door, state, rows):
    if door in OBJECTS:
        saved = nx.load(state)
        return getattr(saved, "model", saved).predict_many(OBJECTS[door](rows))
    FILES[door](rows, path := state.with_name(f"asked.{door}"))
    result = nexting("predict", state, path)
    assert result.status == 0, result.err
    return pl.read_csv(io.StringIO(result.out))["prediction"].to_numpy()


@pytest.mark.parametrize("learned_by", [*OBJECTS, *FILES])
def test_every_pair_of_doors_agrees(learned_by, tmp_path):
    reference = nx.Regressor(history=False)
    reference.learn_many(LEARNED.drop("y"), LEARNED["y"])
    assert min(reference.relevance().values()) > 0.02
    learn(learned_by, state := tmp_path / "state")
    for rows in ASKED, FEW:
        expected = reference.predict_many(rows)
        for asked_by in *OBJECTS, *FILES:
            assert_allclose(ask(asked_by, state, rows), expected, 1e-5, err_msg=asked_by)


def test_dates_numbers_and_truths_as_text_mean_the_same():
    model = nx.Regressor(history=False)
    model.learn_many(LEARNED.drop("y"), LEARNED["y"])
    for row in ASKED.to_dicts():
        text = {name: "" if value is None else str(value).upper() for name, value in row.items()}
        assert model.predict(text) == model.predict(row | {"zip": int(row["zip"])})
