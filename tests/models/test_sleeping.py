"""A member that earns nothing sleeps, and wakes when the stream has something for it."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nexting as nx

COSTLY = {"network", "trees", "neighbours"}
LINEAR_ROWS, ROWS = 30_000, 36_000


@pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier])
def test_costly_members_sleep_on_a_linear_stream_and_wake_for_a_product(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 4))
    y = np.where(np.arange(ROWS) < LINEAR_ROWS, X @ [1, -1, 0.5, 0], 2 * X[:, 0] * X[:, 1])
    y += 0.3 * rng.logistic(size=ROWS)
    y, model, asleep = y if kind is nx.Regressor else y > 0, kind(history=False), []
    for first in range(0, LINEAR_ROWS, 1000):
        model.learn_many(X[first : first + 1000], y[first : first + 1000])
        asleep.append(len(COSTLY.intersection(model.describe()["asleep"])))
    assert np.mean(asleep[5:]) > 2
    assert asleep[-1] > 0

    twin, X, y = copy.deepcopy(model), X[LINEAR_ROWS:], y[LINEAR_ROWS:]
    predictions = model.learn_many(X, y)
    fresh = kind(history=False).learn_many(X, y)
    assert np.mean((predictions - y)[2000:] ** 2) < 1.2 * np.mean((fresh - y)[2000:] ** 2)
    assert sum(model.describe()["members"][name] for name in COSTLY) > 0.7
    assert_array_equal(twin.learn_many(X[:3000], y[:3000]), predictions[:3000])


def test_the_replay_buffer_does_not_hold_the_model_back_after_a_change():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 3))
    y = X[:, 0] * X[:, 1] * np.where(np.arange(10_000) < 8000, 1, -1) + 0.2 * rng.normal(
        size=10_000
    )
    resumed = (nx.Regressor(history=False).learn_many(X, y) - y)[-1000:]
    fresh = (nx.Regressor(history=False).learn_many(X[8000:], y[8000:]) - y[8000:])[-1000:]
    assert np.mean(resumed**2) < 1.5 * np.mean(fresh**2)
