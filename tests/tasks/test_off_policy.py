"""Exact answers under two policies, and for the average reward, beside what rules learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nexting as nx
from nexting.tasks import Baird, Collision, ContinuingWalk, MarkovRewardProcess, OffPolicyProcess

rng = np.random.default_rng(0)
P, REWARDS = rng.dirichlet(np.ones(5), (5, 2)), rng.standard_normal((5, 2, 5)) + np.c_[[0, 2]]
TARGET, FEATURES = rng.dirichlet([2, 2], 5), rng.standard_normal((5, 3)) / 2
PROCESS = OffPolicyProcess(P, REWARDS, TARGET, [0.5, 0.5], 0.6, observations=FEATURES)


def learned(rule, process, steps=400_000):
    value = nx.ValueFunction(rule, process.width)
    X, rewards, discounts, ratios = process.sample(steps)
    value.step_many(X, rewards, discounts, ratios=ratios)
    return value


def test_values_are_the_targets_and_the_distribution_is_the_behaviours():
    values, mu = np.zeros(5), np.full(5, 0.2)
    for _ in range(100):
        values, mu = (
            np.einsum("sa,sak,sak->s", TARGET, P, REWARDS + 0.6 * values),
            mu @ P.mean(axis=1),
        )
    assert_allclose([PROCESS.true_values, PROCESS.distribution], [values, mu])
    assert_allclose(Collision().true_values, 0.9 ** np.arange(7, -1, -1))
    assert_allclose(Baird().distribution, 1 / 7)


@pytest.mark.parametrize("trace_decay", [0, 0.7])
@pytest.mark.parametrize("kind", [nx.TD, nx.TDC, nx.GTD2, nx.EmphaticTD])
def test_each_rule_converges_to_its_fixed_point(kind, trace_decay):
    weights = learned(kind(0.05, trace_decay, halve_after=3000), PROCESS, 1_500_000).weights
    expected = PROCESS.td_fixed_point(trace_decay=trace_decay, emphatic=kind is nx.EmphaticTD)
    assert_allclose(weights, expected, atol=0.08)
    on_policy = OffPolicyProcess(P, REWARDS, [0.5, 0.5], [0.5, 0.5], 0.6, observations=FEATURES)
    assert abs(expected - on_policy.td_fixed_point(trace_decay=trace_decay)).max() > 0.16


def test_the_projected_bellman_error_is_the_bellman_error_projected():
    w, D, dynamics = rng.standard_normal(3), np.diag(PROCESS.distribution), PROCESS.dynamics
    bellman = dynamics.expected_rewards + 0.6 * dynamics.P @ FEATURES @ w - FEATURES @ w
    projected = FEATURES @ np.linalg.solve(FEATURES.T @ D @ FEATURES, FEATURES.T @ D @ bellman)
    errors = PROCESS.projected_bellman_error([w, PROCESS.td_fixed_point()])
    assert_allclose(errors, [projected @ D @ projected, 0], atol=1e-15)


def test_differential_td_finds_the_targets_average_reward_and_values_off_policy():
    process = OffPolicyProcess(P, REWARDS, TARGET, [0.5, 0.5], centered=True)
    value = learned(nx.DifferentialTD(0.05, halve_after=1000), process)
    assert value.rule_state["average_reward"] == pytest.approx(process.average_reward, abs=0.02)
    assert np.ptp(value.weights - process.true_values) < 0.05


def test_centering_takes_the_average_reward_out_of_every_value():
    plain, centered = ContinuingWalk(0.9, centered=False), ContinuingWalk(0.9)
    assert_allclose(plain.true_values - centered.true_values, 0.25 / (1 - 0.9))
    assert_allclose(centered.td_fixed_point(), centered.true_values)
    assert_allclose(plain.distribution * 16, [1, 2, 3, 4, 3, 2, 1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OffPolicyProcess(P, 0, [0.5, 0.5], [1, 0], 0.5), "never does"),
        (lambda: OffPolicyProcess(P, 0, [1, 0, 0], [1, 0], 0.5), "needs shape"),
        (lambda: OffPolicyProcess(P / 2, 0, [1, 0], [1, 0], 0.5), r"Row \d, \d of transitions"),
        (lambda: OffPolicyProcess(P, [1, 2], [1, 0], [1, 0], 0.5), "rewards has shape"),
        (lambda: MarkovRewardProcess([[0.5, 0.5]], 1, centered=True), "never ends"),
        (lambda: PROCESS.projected_bellman_error([1, 2]), "3 features but 2"),
        (lambda: nx.sweep(Collision(), nx.SwiftTD(), steps=9), "cannot learn off-policy"),
        (lambda: nx.sweep(Collision(), nx.TIDBD(), steps=9, backend="jax"), "cannot learn off"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(nx.InputError, match=message):
        make()


def test_a_sweep_passes_the_ratios_and_bairds_first_weights_on_both_back_ends():
    rules = [nx.TD(), nx.TDRC(), nx.DifferentialTD()]
    numba, jax = (nx.sweep(Baird(), rules, steps=500, seeds=2, backend=b) for b in ("numba", "jax"))
    value, (X, rewards, discounts, ratios) = nx.ValueFunction(nx.TD(), 8), Baird().sample(500)
    value.weights = Baird.initial_weights
    values = value.step_many(X, rewards, discounts, ratios=ratios)
    assert numba.losses[0, 0] == pytest.approx(np.mean(values**2))
    assert_allclose(jax.losses, numba.losses)
