import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx
from nexting.approximators.network import NO_DROPOUT, backward, forward

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 3))
Y = np.abs(X[:, 0])


@pytest.mark.parametrize("hidden", [(), (5,), (9, 4)])
@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("dropout", [0, 0.4])
def test_the_gradient_matches_finite_differences(hidden, layer_norm, dropout):
    mlp = nx.MLP(3, hidden, layer_norm, dropout)
    work, w, gradient = mlp.workspace(), rng.standard_normal(mlp.width), np.empty(mlp.width)
    steps = 1e-6 * np.eye(mlp.width)
    rises = [forward(work, w + d, X[0], 7.0) - forward(work, w - d, X[0], 7.0) for d in steps]
    forward(work, w, X[0], 7.0)
    backward(work, w, gradient)
    assert_allclose(gradient, np.array(rises) / 2e-6, atol=1e-6)


def test_the_prediction_matches_plain_numpy():
    mlp = nx.MLP(3, (5,))
    w = rng.standard_normal(mlp.width)
    a = w[:15].reshape(5, 3) @ X[0] + w[15:20]
    a = (a - a.mean()) / np.sqrt(a.var() + 1e-5)
    expected = w[20:25] @ np.maximum(a, 0.01 * a) + w[25]
    assert forward(mlp.workspace(), w, X[0], NO_DROPOUT) == pytest.approx(expected)


def test_dropout_is_unbiased_and_differs_from_step_to_step():
    mlp = nx.MLP(3, (20,), dropout=0.3)
    work, w = mlp.workspace(), mlp.initial_weights()
    thinned = np.array([forward(work, w, X[0], float(t)) for t in range(4000)])
    assert thinned.std() > 0.05
    assert thinned.mean() == pytest.approx(forward(work, w, X[0], NO_DROPOUT), abs=0.02)


def test_sparse_initialisation_zeroes_that_share_of_each_units_weights():
    first_layer = nx.MLP(20, (8,), sparsity=0.9).initial_weights()[:160].reshape(8, 20)
    assert np.count_nonzero(first_layer, axis=1).tolist() == [2] * 8
    assert np.count_nonzero(nx.MLP(1, (8,), sparsity=0.9).initial_weights()[:8]) == 8


@pytest.mark.parametrize("rule", [nx.ObGD(), nx.IDBD(), nx.SwiftTD(), nx.AutoTIDBD(), nx.NStepTD()])
def test_a_resumed_network_goes_on_as_if_unbroken(rule, tmp_path):
    whole, broken = (nx.ValueFunction(rule, nx.MLP(3, (6, 6), dropout=0.2)) for _ in range(2))
    expected = whole.step_many(X, Y, 0.5)
    broken.step_many(X[:100], Y[:100], 0.5)
    broken.save(tmp_path / "state")
    resumed = nx.load(tmp_path / "state")
    assert resumed.predict(X[100]) == expected[100]
    assert_array_equal(resumed.step_many(X[100:], Y[100:], 0.5), expected[100:])


@pytest.mark.parametrize("rule", [nx.TD(0.01, 0.8), nx.SwiftTD(0.01, 0, 0.8), nx.AutoTIDBD()])
def test_a_network_with_no_hidden_layer_is_linear_with_a_bias(rule):
    network = nx.ValueFunction(rule, nx.MLP(3, ()))
    network.core.state[0] = 0
    linear = nx.ValueFunction(rule, 4).step_many(np.c_[X, np.ones(200)], Y, 0.5)
    assert_allclose(network.step_many(X, Y, 0.5), linear, atol=1e-12)
