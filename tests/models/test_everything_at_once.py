"""Series, gaps, words, ids, weights and missing values together, in any grouping of the rows."""

import datetime as dt
import json
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import nexting as nx

ROWS = 400


def case(seed):
    rng = np.random.default_rng(seed)
    kind = [nx.Regressor, nx.Classifier, nx.MultiClassifier][seed % 3]
    options = {
        "history": rng.random() < 0.8,
        "horizon": rng.choice([0, 0, 1, 5]),
        "series": rng.choice([None, "shop"]),
        "categories": rng.choice([None, "id"]),
    }
    shop = np.minimum(rng.integers(5, size=ROWS), np.arange(ROWS) // 60)  # which open in turn
    hours = rng.choice([1, 1, 1, 1, 1, 1, 2, 30], ROWS).cumsum()
    if options["series"]:
        hours = np.array([hours[np.sum(shop[:t] == shop[t])] for t in range(ROWS)])
    a, b = rng.standard_t(2, (2, ROWS))
    columns = {
        "time": [dt.datetime(2024, 1, 1) + dt.timedelta(hours=t) for t in hours.tolist()],
        "shop": [f"shop{k}" for k in shop],
        "id": (rng.integers(20, size=ROWS) * 7919).tolist(),
        "note": [
            " ".join(rng.choice(["up", "down", "7", "NA"], k)) for k in rng.integers(4, size=ROWS)
        ],
        "a": a.tolist(),
        "b": b.tolist(),
        "still": [1.0] * ROWS,
    }
    for name in "id", "note", "a", "b", "still", "time":
        first = rng.choice([0, 0, rng.integers(ROWS)])
        gone = (rng.random(ROWS) < rng.choice([0, 0.1])) | (np.arange(ROWS) < first)
        columns[name] = [None if g else cell for g, cell in zip(gone, columns[name], strict=True)]
    y = a * b + shop + np.sin(hours / 4)
    y = {nx.Regressor: y, nx.Classifier: 1.0 * (y > 2)}.get(kind, y.clip(-5, 9).round())
    y[rng.random(ROWS) < 0.1] = np.nan
    return lambda: kind(**options), pl.DataFrame(columns), y, rng.choice([0, 0.5, 1, 1, 3], ROWS)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(9))
def test_rows_chunks_and_resumed_runs_agree(seed, tmp_path):
    make, frame, y, weights = case(seed)
    whole, single, parted, found = make(), make(), make(), []
    expected = whole.learn_many(frame, y, weights)
    assert np.isfinite(expected).all()
    assert [*map(single.learn, frame.to_dicts(), y, weights)] == list(expected)
    for first, last in pairwise([0, 1, 7, 64, 65, 250, ROWS]):
        found += list(parted.learn_many(frame[first:last], y[first:last], weights[first:last]))
        json.dumps(parted.describe(), allow_nan=False)
        assert np.isfinite([*parted.explain(frame.row(last - 1, named=True)).values()]).all()
        parted.save(tmp_path / "state")
        parted = nx.load(tmp_path / "state")
    assert found == list(expected)
    assert parted.relevance() == whole.relevance() == single.relevance()
