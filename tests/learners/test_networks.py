import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 3))
Y = np.abs(X[:, 0])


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
