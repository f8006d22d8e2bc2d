import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import nexting as nx

rng = np.random.default_rng(0)
CAUSE = lfilter([1], [1, -0.9], rng.standard_normal(6000))
SIGNALS = {
    "cause": CAUSE,
    "effect": lfilter([1], [1, -0.9], CAUSE),
    "wave": np.sin(np.arange(6000) / 9) + rng.standard_normal(6000) / 10,
    "walk": rng.standard_normal(6000).cumsum(),
    "flat": np.full(6000, 7.0),
}
X = np.column_stack(list(SIGNALS.values()))


def error_ratios(predicted, readings=X[:, :4], timescale=10):
    changes = np.diff(readings, axis=0, append=readings[-1:])
    rise = lfilter([1], [1, 1 / timescale - 1], changes[::-1], axis=0)[::-1]
    errors = (predicted[:, :4] - readings - rise)[3000:-200]
    return np.mean(errors**2, axis=0) / np.mean(rise[3000:-200] ** 2, axis=0)


def test_it_beats_the_current_reading_wherever_that_can_be_done():
    predicted = nx.Anticipator(10).learn_many(X)
    assert (error_ratios(predicted) < [0.65, 0.75, 0.1, 1.05]).all()
    assert (predicted[:, 4] == 7).all()


def test_other_columns_inform_a_signal():
    frame = pl.DataFrame({"early": CAUSE, "late": np.roll(CAUSE, 1)})
    informed = nx.Anticipator(1, "late").learn_many(frame)[3000:, 0] - CAUSE[3000:]
    alone = nx.Anticipator(1).learn_many(frame.select("late"))[3000:, 0] - CAUSE[3000:]
    assert informed.std() < alone.std() / 2


@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (1e20, 0), (1, 1e6)])
def test_units_do_not_matter(scale, shift):
    moved = (nx.Anticipator([3, 30]).learn_many(X[:500] * scale + shift) - shift) / scale
    assert_allclose(moved, nx.Anticipator([3, 30]).learn_many(X[:500]), atol=1e-4)


@pytest.mark.parametrize(("row", "value"), [(0, -1e9), (1000, 1e9), (1000, np.nan), (1000, np.inf)])
def test_it_recovers_from_a_wild_or_missing_reading(row, value):
    dirty = X.copy()
    dirty[row] = value
    predicted = nx.Anticipator(10).learn_many(dirty)
    assert np.isfinite(predicted).all()
    assert (error_ratios(predicted) < 1.3 * error_ratios(nx.Anticipator(10).learn_many(X))).all()


def test_rows_chunks_and_resuming_agree(tmp_path):
    frame = pl.DataFrame(SIGNALS).head(600).with_columns(note=pl.lit("text"))
    model = nx.Anticipator([5, 20], signals=["wave", "cause"])
    expected = nx.Anticipator([5, 20], signals=["wave", "cause"]).learn_many(frame)
    rows = [model.learn(row) for row in frame.head(300).iter_rows(named=True)]
    assert list(rows[0]) == ["wave@5", "wave@20", "cause@5", "cause@20"]
    assert_array_equal([list(row.values()) for row in rows], expected[:300])
    model.save(tmp_path / "state")
    assert_array_equal(nx.load(tmp_path / "state").learn_many(frame[300:]), expected[300:])


def test_wide_tables_are_learned_in_groups():
    wide = rng.standard_normal((50, 70))
    assert_array_equal(
        nx.Anticipator(4).learn_many(wide)[:, 64:], nx.Anticipator(4).learn_many(wide[:, 64:])
    )


def test_bad_settings_are_named():
    with pytest.raises(nx.InputError, match=r"timescales\[1\] is 0.5"):
        nx.Anticipator([5, 0.5])
    with pytest.raises(nx.InputError, match="no numeric column named 'b'"):
        nx.Anticipator(5, ["b"]).learn({"a": 1.0, "b": "text"})
