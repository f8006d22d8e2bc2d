"""Tables on which a default model goes wrong, through the command."""

import numpy as np
import polars as pl
import pytest
from command_helpers import learned, rms, times


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_one_event_in_five_thousand(random):
    x = random.normal(size=500_000).round(3)
    y = random.random(len(x)) < 1 / (1 + np.exp(10.5 - 2 * x))
    p = learned(pl.DataFrame({"x": x, "y": y.astype(int)}))[1]["prediction"].to_numpy()
    ours, base = (-np.log(np.where(y, q, 1 - q)).mean() for q in (p, y.mean()))
    assert ours < 0.9 * base


def test_numeric_ids_do_as_well_as_the_same_ids_in_text(random):
    ids, effects = random.integers(100_000, 10**6, 300), random.normal(0, 1.5, 300)
    which = random.integers(0, 300, 12_000)
    y = random.random(12_000) < 1 / (1 + np.exp(1 - effects[which]))
    frame = pl.DataFrame({"merchant": ids[which], "y": y})
    in_text = learned(frame.with_columns(merchant=pl.format("m{}", "merchant")))[0]["auc"]
    assert in_text > 0.77
    assert learned(frame)[0]["auc"] > in_text - 0.02
    assert learned(frame, "--category=merchant")[0]["auc"] > in_text - 0.005


def test_spikes_never_bring_a_negative_prediction(random):
    y = random.uniform(5, 60, 60)
    y[:8], y[12:16], y[40:42] = random.uniform(0.37, 0.4, 8), (600, 2000, 1980, 2010), (650, 2020)
    summary, lines = learned(pl.DataFrame({"y": y}))
    assert lines["prediction"].min() >= 0
    assert summary["errors"]["nexting"]["rmse"] < 1.001 * summary["errors"]["last value"]["rmse"]


def test_intervals_on_counts_hold_by_day_too(random):
    rate = np.maximum(60 * np.sin((np.arange(720) % 24 - 6) * np.pi / 14), 0)
    lines = learned(pl.DataFrame({"time": times(720, "1h"), "y": random.poisson(rate)}))[1]
    held = lines["actual"].is_between(lines["lower"], lines["upper"])
    assert 0.85 <= held.filter(rate > 10).mean() <= 0.95
    assert (lines["upper"] > lines["lower"])[:10].all()


def test_prices_get_no_credit_for_a_random_walk(random):
    y, (up, down, noise) = 100 + random.normal(size=400).cumsum(), random.random((3, 400))
    frame = pl.DataFrame({"open": y + noise - 0.5, "high": y + up, "low": y - down, "y": y})
    assert max(learned(frame, "--horizon=1")[0]["relevance"].values()) < 0.05


@pytest.mark.parametrize("are_sparse", [False, True])
def test_eighty_columns_that_all_matter(random, are_sparse):
    X = random.normal(size=(6000, 80))
    X = (
        X * (random.random(X.shape) < 0.05)
        if are_sparse
        else X + X @ random.normal(size=(80, 80)) / 4 + 2 * X[:, :1]
    )
    y = X @ random.normal(size=80) + 0.5 * random.normal(size=6000)
    lines = learned(pl.DataFrame(X).with_columns(y=y))[1]
    fitted = X[5000:] @ np.linalg.lstsq(X[:5000], y[:5000])[0]
    assert rms(lines["prediction"][5000:] - y[5000:]) ** 2 < 1.1 * rms(fitted - y[5000:]) ** 2


def test_the_words_of_free_text_count(random):
    y = random.random(3000) < 0.4
    words = random.integers(0, 400, (3000, 9))
    words[:, :3] = random.integers(0, 60, (3000, 3)) + 60 * y[:, None]
    frame = pl.DataFrame({"message": [" ".join(f"w{k}x" for k in row) for row in words], "y": y})
    assert learned(frame)[0]["auc"] > 0.95


def test_the_summary_names_a_curve_and_an_interaction(random):
    bent, a, b, straight, noise = random.normal(size=(5, 2000))
    y = bent**2 + 2 * a * b + straight + 0.3 * noise
    frame = pl.DataFrame({"bent": bent, "a": a, "b": b, "straight": straight, "y": y})
    notes = " ".join(learned(frame)[0]["notes"])
    assert "The strongest curves: 'bent'." in notes
    assert any(
        f"The strongest interactions: {pair}." in notes for pair in ("'a' × 'b'", "'b' × 'a'")
    )
