from dataclasses import dataclass

import jax
import numpy as np
import pytest

import nexting as nx
from nexting import tasks
from nexting.errors import InputError
from nexting.experiments import batches, jax_backend
from nexting.rules import total

TASK = tasks.SignFlips()


def both(task, rules, **arguments):
    return (nx.sweep(task, rules, backend=name, **arguments) for name in ("numba", "jax"))


def test_supervised_sweeps_agree_to_rounding():
    by_weight = [nx.LMS(np.linspace(0, top, 20)) for top in (0.02, 0.04)]
    rules = nx.grid(nx.IDBD, meta_step_size=[0.001, 0.01]), nx.Autostep(), nx.K1(), by_weight
    default, ours = both(TASK, rules, steps=8000, burn_in=3000, points=4, seeds=3, watch=[0, 9])
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-8)


def test_td_sweeps_on_sparse_features_agree_to_rounding():
    rules = nx.grid(nx.TD, step_size=0.1, trace_decay=[0.0, 0.8]), nx.SwiftTD(), nx.IDBD()
    features = nx.StateAggregation(0, 1, 5)
    walk = tasks.RandomWalk(19, 1)
    default, ours = both(walk, rules, features=features, steps=600, points=3, seeds=2, watch=[1])
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-4)  # the sparse trace cut-off
    # Here SwiftTD's step sizes reach their ceiling, where the rounding of exp must not matter.
    rules = nx.TrueOnlineTD(), nx.SwiftTD()
    default, ours = both(tasks.BoyanChain(), rules, steps=600, points=3, seeds=2)
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-8)


def test_off_policy_sweeps_agree_to_rounding():
    kinds = nx.TD, nx.TDC, nx.GTD2, nx.TDRC, nx.EmphaticTD, nx.DifferentialTD
    rules = [nx.grid(kind, step_size=[0.002, 0.005]) for kind in kinds]
    default, ours = both(tasks.Collision(), rules, steps=400, points=2, seeds=2, watch=[1])
    assert np.isfinite(default.records).all()
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-9)


@dataclass(frozen=True)
class ByUnit(nx.LMS):
    def update(self, s, x, error):
        squares = total(x * x, over="unit") + total(x * x, over="layer")
        return s._replace(w=s.w + self.step_size * error * x / (1 + squares))


OFTEN = [nx.ContinualBackprop(rate, maturity=5) for rate in (0.02, 0.05)]
BITS = tasks.ThresholdTarget(inputs=6)
NETWORKS = {
    "dropout and renewal": (
        BITS,
        nx.grid(nx.Adam, step_size=[0.003, 0.01]),
        nx.grid(nx.MLP, inputs=6, hidden=(5, 4), dropout=0.1, sparsity=0.4, renewal=OFTEN),
    ),
    "sums over units": (BITS, ByUnit(0.1), nx.MLP(6, (4,), False, activation="elu")),
    "noise, and a setting for each weight": (
        BITS,
        nx.UPGD(step_size=np.linspace(0.001, 0.01, 33), perturbation=0.1),
        nx.MLP(6, (4,)),
    ),
    "threshold units": (BITS, nx.Autostep(), nx.ThresholdUnits(6, 30, renewal=0.05)),
    "off-policy": (tasks.Collision(), nx.TDRC(0.01), nx.MLP(6, (4,), renewal=OFTEN[1])),
    "trace units": (
        tasks.TraceConditioning(distractors=1),
        [nx.TD(0.01, 0.5), nx.Adam()],
        nx.TraceUnits(3, 4, renewal=OFTEN[1]),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_agree_to_rounding(name):
    task, rules, features = NETWORKS[name]
    default, ours = both(task, rules, features=features, steps=200, points=2, seeds=2, watch=[3])
    assert np.isfinite(default.records).all()
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-7)


def test_a_network_in_float32_is_close():
    arguments = {
        "features": nx.MLP(6, (4,), renewal=OFTEN[0]),
        "steps": 100,
        "points": 1,
        "seeds": 2,
    }
    single = nx.sweep(BITS, nx.LMS(0.01), **arguments, backend="jax", precision="float32").losses
    double = nx.sweep(BITS, nx.LMS(0.01), **arguments).losses
    assert 1e-12 < abs(single / double - 1).max() < 1e-4


def test_streams_are_the_same_in_small_batches(monkeypatch):
    monkeypatch.setattr(batches, "MOST_INPUTS", 3 * 20 * 25)
    arguments = {"features": nx.Standardizer(20), "steps": 120, "points": 12, "seeds": 3}
    default, ours = both(TASK, nx.LMS(0.01), **arguments)
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-9)


def test_log_losses_agree_when_seeds_go_in_batches(monkeypatch):
    monkeypatch.setattr(jax_backend, "MOST_WEIGHTS", 40)
    X, y = TASK.sample(200)
    table = tasks.Table(X, y > 0, shuffle=True)
    default, ours = both(table, nx.Autostep(), loss="logistic", seeds=4, points=2)
    np.testing.assert_allclose(ours.records, default.records, rtol=1e-8)


def test_float32_is_close_and_finds_the_same_runs_diverged():
    arguments = {"rules": nx.grid(nx.LMS, step_size=[0.03, 0.12, 5]), "steps": 1000, "seeds": 2}
    single = nx.sweep(TASK, **arguments, backend="jax", precision="float32").losses
    double = nx.sweep(TASK, **arguments).losses
    np.testing.assert_allclose(single, double, rtol=1e-5)
    assert np.isnan(single[1:]).all()
    assert abs(single[0] / double[0] - 1).max() > 1e-12


def test_the_callers_jax_settings_are_left_alone():
    before = dict(jax.config.values)
    nx.sweep(TASK, nx.LMS(), steps=10, seeds=1, backend="jax")
    assert jax.config.values == before
    assert jax.numpy.ones(1).dtype == np.float32


class Wider(nx.MLP):
    pass


@pytest.mark.parametrize(
    ("rule", "features", "refused"), [(nx.RLS(), None, "RLS"), (nx.LMS(), Wider(20), "Wider")]
)
def test_what_it_cannot_run_is_named_with_the_remedy(rule, features, refused):
    with pytest.raises(InputError, match=f"{refused} needs the backend numba"):
        nx.sweep(TASK, rule, features=features, steps=10, backend="jax")
