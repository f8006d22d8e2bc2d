import signal
from argparse import Namespace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import nexting as nx
from nexting import tasks
from nexting.errors import StateError
from nexting.experiments import fingerprints
from nexting.features.base import FeatureMap

pytestmark = pytest.mark.usefixtures("no_figures")

TASK = tasks.SignFlips()
OPTIONS = Namespace(scale=1.0, dates=np.zeros(2, "datetime64[D]"))
RULES = [nx.LMS(0.03), nx.IDBD(0.05, 0.005), nx.LMS(5.0)]


class Weight(NamedTuple):
    w: float


def test_an_interrupted_sweep_goes_on_to_the_same_results(tmp_path):
    def interrupt(count, share):
        raise KeyboardInterrupt

    arguments = {"steps": 20_000, "seeds": 12, "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        nx.sweep(TASK, RULES, **arguments, out=tmp_path, progress=interrupt)
    resumed = nx.sweep(TASK, RULES, **arguments, out=tmp_path)
    assert resumed.reused >= len(RULES)
    np.testing.assert_array_equal(resumed.records, nx.sweep(TASK, RULES, **arguments).records)


def test_ctrl_c_stops_the_runs_in_hand(request):
    blocks = []

    class Interrupted(tasks.SignFlips):
        def stream(self, seed):
            for block in super().stream(seed):
                blocks.append(len(block.y))
                if len(blocks) == 100:
                    signal.raise_signal(signal.SIGINT)
                yield block

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    with pytest.raises(KeyboardInterrupt):
        nx.sweep(Interrupted(), nx.LMS(), steps=10**9, seeds=1)
    assert sum(blocks) < 10**9


def test_more_settings_and_seeds_reuse_what_is_finished(tmp_path):
    nx.sweep(TASK, RULES[1:], steps=100, seeds=2, out=tmp_path)
    wider = nx.sweep(TASK, {"renamed": RULES}, steps=100, seeds=3, out=tmp_path)
    assert wider.reused == 4
    np.testing.assert_array_equal(wider.records, nx.sweep(TASK, RULES, steps=100, seeds=3).records)


@pytest.mark.parametrize(
    "change",
    [
        {"task": tasks.SignFlips(period=21)},
        {"rules": nx.LMS(0.030000001)},
        {"features": nx.MLP(20, (2,))},
        {"steps": 101},
        {"burn_in": 1},
        {"points": 5},
        {"watch": [1]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_sweep_reuses_nothing(tmp_path, change):
    arguments = {"task": TASK, "rules": nx.LMS(0.03), "steps": 100, "seeds": 2, "out": tmp_path}
    nx.sweep(**arguments)
    assert nx.sweep(**arguments).reused == 2
    assert nx.sweep(**arguments | change).reused == 0


def test_one_changed_cell_of_a_long_table_reuses_nothing(tmp_path):
    X, y = TASK.sample(20_000)
    nx.sweep(tasks.Table(X, y), nx.LMS(), out=tmp_path)
    X[10_000, 10] += 1
    assert nx.sweep(tasks.Table(X, y), nx.LMS(), out=tmp_path).reused == 0


def test_a_users_rule_is_known_by_what_it_computes(tmp_path):
    def sweep_own(constant):
        @dataclass(frozen=True)
        class Own(nx.Rule):
            def initial(self):
                return Weight(0.0)

            def update(self, s, x, error):
                return Weight(s.w + constant * error * x)

        return nx.sweep(TASK, Own(), steps=100, seeds=2, out=tmp_path)

    results = [sweep_own(constant) for constant in (0.01, 0.01, 0.03)]
    assert [each.reused for each in results] == [0, 2, 0]
    expected = nx.sweep(TASK, nx.LMS(0.03), steps=100, seeds=2)
    np.testing.assert_allclose(results[-1].losses, expected.losses)


def scaled(X):
    return np.array([OPTIONS.scale * row for row in X])


def test_a_users_features_are_known_by_the_helpers_and_constants_they_use(tmp_path, monkeypatch):
    def reused(shift=0.0, power=1):
        @dataclass(frozen=True)
        class Own(FeatureMap):
            inputs = width = 20
            exponent = power

            def transform(self, X):
                return scaled(X) ** self.exponent + shift

        return nx.sweep(TASK, nx.NLMS(), features=Own(), steps=100, seeds=2, out=tmp_path).reused

    assert [reused(), reused(), reused(shift=0.5), reused(power=2)] == [0, 2, 0, 0]
    monkeypatch.setattr(OPTIONS, "scale", 0.5)
    assert reused() == 0


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "finished.sqlite").write_text("something else entirely" * 20)
    with pytest.raises(StateError, match=r"finished\.sqlite is damaged"):
        nx.sweep(TASK, RULES, steps=100, out=tmp_path)


@pytest.mark.parametrize("package", ["numpy", "scipy"])
def test_a_run_is_repeated_once_a_package_that_its_code_uses_is_upgraded(
    package, tmp_path, monkeypatch
):
    class Own(FeatureMap):
        inputs = width = 20

        def transform(self, X):
            from scipy.special import expit

            return np.sqrt(expit(X))

    def reused():
        return nx.sweep(TASK, nx.NLMS(), features=Own(), steps=100, seeds=2, out=tmp_path).reused

    assert [reused(), reused()] == [0, 2]
    version = fingerprints._version
    monkeypatch.setattr(
        fingerprints, "_version", lambda name: name.startswith(package) or version(name)
    )
    assert reused() == 0
