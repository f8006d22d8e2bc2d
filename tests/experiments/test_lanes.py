"""Runs in vector lanes give what ordinary learners give, to the last bit."""

import numpy as np
import pytest

import nexting as nx
from nexting import tasks
from nexting.experiments import numba_backend


@pytest.fixture
def both(monkeypatch):
    def both(task, rules, **arguments):
        found = []
        for in_lanes in True, False:
            monkeypatch.setattr(numba_backend, "is_worthwhile", lambda *_, used=in_lanes: used)
            found.append(nx.sweep(task, rules, **arguments, workers=1).records)
        np.testing.assert_array_equal(*found)
        return found[0]

    return both


def rules_of(*kinds):
    return [nx.grid(kind, step_size=[0.001, 0.002, 0.004]) for kind in kinds]


@pytest.mark.parametrize(("inputs", "seeds"), [(5, 1), (8, 3), (20, 8), (37, 11), (128, 2)])
def test_supervised_runs_of_any_width_and_number(both, inputs, seeds):
    rules = rules_of(nx.LMS, nx.IDBD, nx.Autostep, nx.Adam, nx.UPGD, nx.ObGD)
    by_weight = nx.LMS(np.linspace(0, 0.004, inputs))
    arguments = {"steps": 300, "burn_in": 70, "points": 3, "seeds": seeds, "watch": [0, 4]}
    assert np.isfinite(both(tasks.SignFlips(inputs=inputs), [rules, by_weight], **arguments)).all()


def test_value_runs(both):
    rules = rules_of(nx.TD, nx.TrueOnlineTD, nx.SwiftTD, nx.TIDBD, nx.IDBD), nx.TD(0.1, 0.9)
    assert np.isfinite(both(tasks.BoyanChain(), rules, steps=500, seeds=3, watch=[1])).all()


@pytest.mark.parametrize("task", [tasks.Collision(), tasks.Baird()])
def test_off_policy_runs(both, task):
    rules = rules_of(nx.TD, nx.TDC, nx.EmphaticTD, nx.DifferentialTD, nx.Adam)
    assert np.isfinite(both(task, rules, steps=100, seeds=3)).all()


def test_log_losses_on_scaled_features(both):
    X, y = tasks.SignFlips(inputs=2, relevant=2).sample(300)
    features = nx.Standardizer(2), nx.RadialBasis([[0, 0], [1, 1], [-1, 1]], 1.0)
    table, rules = tasks.Table(X, y > 0, shuffle=True), rules_of(nx.Autostep)
    assert np.isfinite(both(table, rules, features=features, loss="logistic", seeds=3)).all()


@pytest.mark.parametrize("watch", [[], [0]])
def test_a_run_that_diverges_leaves_its_neighbours_alone(both, watch):
    rules = nx.grid(nx.LMS, step_size=[0.01, 0.12, 0.5, 50])
    records = both(tasks.SignFlips(), rules, steps=15_000, points=10, seeds=2, watch=watch)
    assert np.isfinite(records[0]).all()
    assert np.isnan(records[1:, :, 0]).all()


@pytest.mark.parametrize(
    "task",
    [
        *nx.grid(tasks.SignFlips, inputs=7, noise=0.5, period=[1, 3, 20, 10**5]),
        tasks.AbruptChange(),
    ],
)
def test_a_short_stream_is_the_start_of_a_long_one(task):
    together = task.scored_together([4, 9], 100)
    for stream, seed in zip(together, (4, 9), strict=True):
        for short, long in zip(next(stream)[0], next(task.stream(seed)), strict=True):
            np.testing.assert_array_equal(short, long[:100])
