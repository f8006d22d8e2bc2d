"""A saved model holds the names of columns, and none of the text in them."""

import numpy as np
import polars as pl
import pytest

import nexting as nx


@pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier, nx.MultiClassifier])
def test_no_cell_of_text_is_saved(kind, tmp_path):
    y = np.random.default_rng(0).integers(2, size=300)
    cells = {
        "shop": [f"quokka{t % 3}" for t in range(300)],
        "user": [f"quokka{k}" for k in y],
        "note": [f"the quokka said {k} things" for k in y],
        "reading": ["quokka" if t == 50 else str(t) for t in range(300)],
    }
    frame, model = pl.DataFrame(cells), kind(series="shop", categories="user")
    model.learn_many(frame, y)
    model.learn(frame.row(0, named=True), 1)
    model.observe(7, frame.row(1, named=True))
    model.save(tmp_path / "state")
    saved = (tmp_path / "state").read_bytes().lower()
    assert b"note" in saved
    for encoding in "utf-8", "utf-16-le", "utf-32-le":
        assert "quokka".encode(encoding) not in saved
    assert b"quokka".hex().encode() not in saved
