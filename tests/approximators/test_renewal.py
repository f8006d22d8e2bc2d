"""Each way of renewing units beside a naive twin, which takes only the random draws from it."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx
from nexting.rules import total

rng = np.random.default_rng(0)
X = (rng.random((300, 6)) < 0.5) * 1.0
Y = np.abs(X[:, 0] - X[:, 1])


def test_continual_backprop_matches_its_twin():
    renewal = nx.ContinualBackprop(0.02, maturity=10, utility_decay=0.9)
    mlp = nx.MLP(6, (5, 4), False, activation="tanh", renewal=renewal, sparsity=0.3, gain=2)
    model, w, replaced = nx.Linear(nx.LMS(0.05), mlp), mlp.initial_weights(), 0
    layers, due = mlp.layers(w), [0, 0]
    ages, utilities = ([np.zeros(5), np.zeros(4)] for _ in range(2))
    for x, y in zip(X, Y, strict=True):
        h = [x]
        for W, b in layers[:-1]:
            h.append(np.tanh(W @ h[-1] + b))
        prediction = layers[-1][0] @ h[-1] + layers[-1][1]
        assert model.learn(x, y) == pytest.approx(prediction[0])
        delta = y - prediction
        for (W, b), below in zip(layers[::-1], h[::-1], strict=True):
            lower = W.T @ delta * (1 - below**2)
            W += 0.05 * np.outer(delta, below)
            b += 0.05 * delta
            delta = lower
        for k, (age, u) in enumerate(zip(ages, utilities, strict=True)):
            age += 1
            u[:] = 0.9 * u + 0.1 * abs(h[k + 1]) * abs(layers[k + 1][0]).sum(axis=0)
            due[k] += 0.02 * (age > 10).sum()
            if due[k] >= 1:
                i = np.where(age > 10, u / (1 - 0.9**age), np.inf).argmin()
                drawn = mlp.layers(model.weights)[k][0][i]
                assert (drawn == 0).sum() == 2
                assert abs(drawn).max() < 2 / np.sqrt(drawn.size)
                layers[k][0][i], due[k], replaced = drawn, due[k] - 1, replaced + 1
                layers[k][1][i] = layers[k + 1][0][:, i] = age[i] = u[i] = 0
    assert replaced > 30
    assert_allclose(model.weights, w, atol=1e-12)
    assert_array_equal(model.unit_state[1]["age"], ages[1])


def test_generate_and_test_matches_its_twin():
    model = nx.Linear(nx.LMS(0.02), nx.ThresholdUnits(6, 31, renewal=0.05))
    signs, (w, u), due = model.core.approximators[0].fields()["signs"][:6], np.zeros((2, 32)), 0
    u = u[:31]
    for x, y in zip(X, Y, strict=True):
        before = signs.copy()
        f = np.r_[x @ signs > 0.6 * 6 - (signs < 0).sum(axis=0), 1]
        assert model.learn(x, y) == pytest.approx(w @ f)
        w += 0.02 * (y - w @ f) * f
        u += 0.01 * (abs(w[:31]) - u)
        due, median, renewed = due + 0.05 * 31, np.median(u), np.zeros(31, bool)
        while due >= 1:
            i = np.where(renewed, np.inf, u).argmin()
            w[i], u[i], renewed[i], due = 0, median, True, due - 1
        assert_array_equal(signs[:, ~renewed], before[:, ~renewed])
        assert_allclose(model.unit_state[0]["utility"], u, atol=1e-15)
        u[:] = model.unit_state[0]["utility"]  # so that rounding breaks ties in the same way
    assert abs(signs.mean()) < 0.2


@pytest.mark.parametrize("rule", [nx.Adam(), nx.IDBD(np.linspace(0.01, 0.02, 25)), nx.Kalman()])
def test_a_renewed_units_weights_start_afresh_under_any_rule(rule):
    mlp = nx.MLP(6, (3,), renewal=nx.ContinualBackprop(1 / 24, maturity=0))
    model, fresh = nx.Linear(rule, mlp), nx.Linear(rule, mlp).rule_state
    model.learn_many(X[:8], Y[:8])
    (unit,), state = np.flatnonzero(model.unit_state[0]["age"] == 0), model.rule_state
    (incoming, biases), (outgoing, _) = mlp.layers(np.arange(25))
    touched = np.r_[incoming[unit], biases[unit], outgoing[:, unit]]
    for name in state.keys() - {"w"}:
        assert_array_equal(state[name][touched], fresh[name][touched])
    assert any((state[name] != fresh[name]).any() for name in state.keys() - {"w"})


Unit = namedtuple("Unit", "utility share clock")


@dataclass(frozen=True)
class Own(nx.Renewal):
    def initial(self):
        return Unit(0.0, 0.0, 0.0)

    def update(self, s, incoming, t):
        return Unit(incoming, incoming / total(incoming), t)


def test_a_users_own_renewal_runs_and_is_saved(tmp_path):
    mlp = nx.MLP(6, (4,), renewal=Own(0.01))
    model = nx.Linear(nx.LMS(), mlp)
    model.learn_many(X[:50], Y[:50])
    sizes, (state,) = abs(mlp.layers(model.weights)[0][0]).sum(axis=1), model.unit_state
    assert_allclose(
        [state["utility"], state["share"], state["clock"]], [sizes, sizes / sizes.sum(), [49] * 4]
    )
    model.save(tmp_path / "state")
    assert_array_equal(
        nx.load(tmp_path / "state", rules=[Own]).learn_many(X, Y), model.learn_many(X, Y)
    )
    assert model.unit_state[0]["age"].min() < 100
