"""Several tasks in one sweep, scaling as a feature step, and other kinds of task."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx
from nexting import tasks
from nexting.experiments import plots, sweeps
from nexting.experiments.protocol import Measure, Protocol
from nexting.state import Settings
from nexting.tasks.base import Task

RULES = nx.grid(nx.LMS, step_size=[0.002, 0.01, 0.04]), nx.Autostep()
SPEEDS = nx.grid(tasks.SignFlips, period=[20, 2000], noise=1)
SIZE = {"steps": 4000, "seeds": 6}


def test_each_tasks_results_are_those_of_its_own_sweep():
    suite = nx.sweep([*SPEEDS, tasks.AbruptChange()], RULES, **SIZE)
    assert list(suite) == ["SignFlips (period = 20)", "SignFlips (period = 2000)", "AbruptChange"]
    for number, task in enumerate([*SPEEDS, tasks.AbruptChange()]):
        alone = nx.sweep(task, RULES, **SIZE)
        assert_array_equal(suite[number].records, alone.records)
        assert suite.best()[2 * number : 2 * number + 2, 2:].equals(alone.best())
    assert suite["AbruptChange"] is suite[2]
    assert suite.runs["loss"].to_list() == suite.losses.ravel().tolist()
    assert suite.runs["task.period"].to_list() == [20] * 24 + [2000] * 24 + [1000] * 24


def test_one_setting_for_all_tasks_is_scored_by_the_geometric_mean_of_its_ratios():
    suite = nx.sweep(SPEEDS, RULES, **SIZE)
    fast, slow = suite.losses
    units = [np.exp(np.log(each).mean(axis=1)).min() for each in (fast, slow)]
    expected = np.sqrt(fast / units[0] * slow / units[1])
    assert_allclose(suite.across.losses, expected)
    lms, _ = suite.across.best().iter_rows(named=True)
    assert lms["setting"] == expected[:3, :3].mean(axis=1).argmin()
    assert lms["relative_loss"] == pytest.approx(expected[lms["setting"], 3:].mean())
    own = [results.winners[0] for results in suite.values()]
    assert own == [2, 1]
    tuned = np.sqrt(fast[2] / units[0] * slow[1] / units[1])[3:].mean()
    assert lms["tuned_by_task"] == pytest.approx(tuned)
    assert tuned < lms["relative_loss"]


def test_a_tasks_units_do_not_count_across_tasks():
    small, large = (
        nx.sweep([tasks.SignFlips(size=size), tasks.AbruptChange()], RULES[0], **SIZE).across
        for size in (1, 1e6)
    )
    assert_allclose(small.losses, large.losses)


def test_a_setting_that_diverges_on_one_task_is_not_picked_for_all():
    widths = nx.grid(tasks.SignFlips, inputs=[5, 100])
    suite = nx.sweep(widths, nx.grid(nx.LMS, step_size=[0.005, 0.1]), steps=1000, seeds=2)
    assert (suite[0].winners, suite.across.winners) == ([1], [0])
    assert suite.across.summary()["diverged"].to_list() == [0, 2]


def test_tables_keep_their_own_lengths_and_run_once():
    tables = [tasks.Table(*tasks.SignFlips().sample(n), shuffle=n > 200) for n in (100, 200, 300)]
    suite = nx.sweep({"short": tables[:2], "long": tables[2]}, nx.LMS(), seeds=3)
    assert {name: (each.protocol.steps, len(each.seeds)) for name, each in suite.items()} == {
        "short 1": (100, 1),
        "short 2": (200, 1),
        "long": (300, 3),
    }
    assert suite.across.losses.shape == (1, 3)


def test_networks_and_scaling_take_each_tasks_width():
    widths, size = nx.grid(tasks.SignFlips, inputs=[5, 9]), {"steps": 200, "seeds": 2}
    suite = nx.sweep(widths, nx.LMS(), features=(nx.Standardizer(5), nx.MLP(5, (4,))), **size)
    alone = nx.sweep(widths[1], nx.LMS(), features=(nx.Standardizer(9), nx.MLP(9, (4,))), **size)
    assert_array_equal(suite[1].records, alone.records)
    with pytest.raises(nx.InputError, match=r"SignFlips \(inputs = 9\): LMS's features take 5"):
        nx.sweep(widths, nx.LMS(), features=nx.Identity(5), **size)


@pytest.mark.usefixtures("no_figures")
def test_another_task_costs_only_its_own_runs(tmp_path):
    nx.sweep(SPEEDS[0], RULES, **SIZE, out=tmp_path)
    suite = nx.sweep(SPEEDS, RULES, **SIZE, out=tmp_path)
    assert [each.reused for each in suite.values()] == [24, 0]
    assert (tmp_path / "across_best.tex").exists()
    again = nx.sweep(SPEEDS[1], RULES, **SIZE, out=tmp_path)
    assert (again.reused, again.device) == (24, suite.device)
    assert not (tmp_path / "across_best.tex").exists()


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_each_run_has_a_standardizer_of_its_own(backend):
    task, bias = tasks.ShiftingScales(decades=0.2), nx.Identity(20, bias=True)
    features = [nx.Standardizer(20, 0.01), (nx.Standardizer(20, robust=True), bias)]
    results = nx.sweep(task, nx.LMS(), features=features, steps=9000, seeds=2, backend=backend)
    for seed in range(2):
        X, y = task.sample(9000, seed)
        for setting, (options, then) in enumerate([((0.01,), 20), ((0, True), bias)]):
            scaled = nx.Standardizer(20, *options).learn_many(X)
            errors = nx.Linear(nx.LMS(), then).learn_many(scaled, y) - y
            assert results.losses[setting, seed] == pytest.approx(np.mean(errors**2))


def test_a_standardizer_that_has_learned_is_refused():
    used = nx.Standardizer(20)
    used.learn(np.ones(20))
    with pytest.raises(nx.InputError, match="a new Standardizer"):
        nx.sweep(SPEEDS[0], nx.LMS(), features=used, **SIZE)


def test_a_description_leaves_out_what_a_part_brings_with_it():
    features = [None, nx.Standardizer(20), *nx.grid(nx.MLP, inputs=20, hidden=[2, 3])]
    results = nx.sweep(SPEEDS[0], nx.LMS(), features=features, steps=10, seeds=1)
    assert [results.describe(k) for k in range(3)] == [
        "LMS",
        "LMS (scaling = Standardizer)",
        "LMS (features = MLP, features.hidden = (2,))",
    ]


@dataclass(frozen=True)
class Hill(Task):
    top: float
    width = 1


@dataclass(frozen=True)
class Guess(Settings):
    at: float


@dataclass(frozen=True, kw_only=True)
class Climbing(Protocol):
    tasks = (Hill,)
    measure = Measure("Height", "reward", is_reward=True, along="Episode")

    def check(self, candidate):
        pass

    def width(self, candidate):
        return 1

    def run(self, candidates, seeds, stop):
        heights = [
            [-abs(c.rule.at - self.task.top) - seed / 8 for seed in seeds] for c in candidates
        ]
        sums = np.multiply.outer(heights, np.diff(self.ends, prepend=0))
        return self.records(sums, np.zeros((*sums.shape, 0)))


def test_another_kind_of_task_needs_only_a_protocol(monkeypatch):
    monkeypatch.setattr(sweeps, "PROTOCOLS", [*sweeps.PROTOCOLS, Climbing])
    suite = nx.sweep(nx.grid(Hill, top=[1, 2, 3]), nx.grid(Guess, at=range(5)), steps=4, seeds=2)
    assert suite.best().select("best", "reward").rows() == [
        (f"Guess (at = {at})", -1 / 8) for at in (1, 2, 3)
    ]
    assert suite.across.best()["best"].item() == "Guess (at = 2)"
    assert suite.across.summary()["relative_reward"][2] == pytest.approx((2 / 3 + 1 + 2 / 3) / 3)
    axes = plots.learning_curves(suite).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Episode", "Height")
    assert axes.get_ylim()[0] < -1 / 8 < axes.get_ylim()[1]
    with pytest.raises(nx.InputError, match="separate sweeps"):
        nx.sweep([Hill(1), SPEEDS[0]], nx.LMS(), steps=4)
