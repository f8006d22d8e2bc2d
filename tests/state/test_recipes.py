"""A file holds its own recipe, so a release may change the default one."""

import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_states import FOLDER, HALF, KINDS, ROWS, Y, resume

import nexting as nx
from nexting.models import recipe
from nexting.models.members.linear import LinearMember


def change_recipe(monkeypatch, lags, has_newcomer):
    def members(*model, usual=recipe.members):
        yield from usual(*model)
        if has_newcomer:
            yield "linear", "newcomer", lambda: LinearMember("newcomer", nx.Autostep())

    monkeypatch.setattr(recipe, "LAGS", lags)
    monkeypatch.setattr(recipe, "TREND_RATES", (0.5, 0.1))
    monkeypatch.setattr(recipe, "ACTIVE_FEATURES", 24)
    monkeypatch.setattr(recipe, "members", members)


@pytest.mark.parametrize("lags", [3, 8])
@pytest.mark.parametrize("kind", ["regressor", "classifier-waiting"])
def test_format_1_opens_under_other_lags_and_one_more_member(kind, lags, monkeypatch, tmp_path):
    state = gzip.decompress((FOLDER / f"1/{kind}.gz").read_bytes())
    usual = resume(kind, state, tmp_path)
    change_recipe(monkeypatch, lags, has_newcomer=True)
    found = resume(kind, state, tmp_path)
    assert_allclose(found[0], json.loads((FOLDER / f"1/{kind}.json").read_text())[0], 1e-6)
    y = Y[HALF:] if kind == "regressor" else Y[HALF:] > -0.5
    assert np.mean(np.subtract(found, y) ** 2) < 1.05 * np.mean(np.subtract(usual, y) ** 2)
    assert "newcomer" in nx.load(tmp_path / "state").describe()["members"]


def test_the_current_format_goes_on_identically_under_other_lags(monkeypatch, tmp_path):
    KINDS["regressor"](tmp_path / "first", slice(HALF))
    usual = resume("regressor", (tmp_path / "first").read_bytes(), tmp_path)
    change_recipe(monkeypatch, 8, has_newcomer=False)
    assert_array_equal(resume("regressor", (tmp_path / "first").read_bytes(), tmp_path), usual)
    fresh = nx.Regressor().learn_many(ROWS, Y)[HALF:]
    assert not np.array_equal(fresh, usual)
    assert np.mean((fresh - Y[HALF:]) ** 2) < 0.01
