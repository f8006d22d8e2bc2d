"""What must hold for every approximator, under rules of every kind."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import nexting as nx

rng = np.random.default_rng(0)
X = (rng.random((200, 3)) < 0.5) * 1.0
Y = np.abs(X[:, 0] - X[:, 1])
RENEWAL = nx.ContinualBackprop(0.01, maturity=5)
ARCHITECTURES = [
    nx.MLP(3, (6, 6), dropout=0.2),
    nx.MLP(3, (6, 6), activation="tanh", sparsity=0.5, renewal=RENEWAL, precision="float32"),
    nx.TraceUnits(3, 4, renewal=RENEWAL),
    nx.ThresholdUnits(3, 9, renewal=0.01),
]
CASES = [(rule, a) for a in ARCHITECTURES for rule in (nx.ObGD(), nx.SwiftTD(), nx.TDRC())]
CASES += [(rule, a) for a in ARCHITECTURES[::2] for rule in (nx.IDBD(), nx.NStepTD(), nx.LSTD(0.5))]
every_architecture = pytest.mark.parametrize(
    "features", ARCHITECTURES, ids=lambda a: type(a).__name__
)


@pytest.mark.parametrize(("rule", "features"), CASES, ids=lambda each: type(each).__name__)
def test_rows_one_by_one_with_predictions_and_a_save_between_equal_the_batch(
    rule, features, tmp_path
):
    whole, broken = (nx.ValueFunction(rule, features) for _ in range(2))
    expected = whole.step_many(X, Y, 0.5)
    broken.step_many(csr_array(X[:100]), Y[:100], 0.5)
    broken.save(tmp_path / "state")
    resumed = nx.load(tmp_path / "state")
    for t in range(100, 200):
        assert resumed.predict_many(X[t:])[0] == resumed.predict(X[t]) == expected[t]
        assert resumed.step(X[t], Y[t], 0.5) == expected[t]
    assert_array_equal(resumed.weights, whole.weights)


@every_architecture
@pytest.mark.parametrize("outputs", [1, 2])
def test_the_gradient_matches_finite_differences(features, outputs):
    """With weights that stand still, a recurrent gradient is exact through the whole past."""
    exact = {"dropout": 0, "precision": "float64"} if isinstance(features, nx.MLP) else {}
    features = replace(features, outputs=outputs, renewal=0, **exact)
    frozen, w = nx.Linear(nx.LMS(0), features), rng.standard_normal(features.width) / 2

    def outputs_at(weights):
        frozen.weights = weights
        return frozen.predict_many(X[:9])[-1]

    steps, errors = 1e-6 * np.eye(w.size), np.array([1.0, -2.0])[:outputs].reshape(frozen.shape)
    expected = [np.sum(errors * (outputs_at(w + d) - outputs_at(w - d))) / 2e-6 for d in steps]
    model, frozen.weights = nx.Linear(nx.LMS(1), features), w
    model.weights, targets = w, frozen.predict_many(X[:9])
    targets[-1] += errors
    model.learn_many(X[:8], targets[:8])
    assert_array_equal(model.learn(X[8], targets[8]), outputs_at(w))
    assert_allclose(model.weights - w, expected, atol=1e-6)


@pytest.mark.parametrize(
    "features", [nx.MLP(3, (16,)), nx.TraceUnits(3, 16), nx.ThresholdUnits(3, 64, threshold=0.7)]
)
@pytest.mark.parametrize("rule", [nx.Adam(0.01), nx.Autostep()])
def test_it_learns_what_no_linear_model_can(rule, features):
    model = nx.Linear(rule, features)
    model.learn_many(np.tile(X, (20, 1)), np.tile(Y, 20))
    assert np.mean((model.predict_many(X) - Y) ** 2) < Y.var() / 3


@pytest.mark.parametrize("rule", [nx.TD(0.01, 0.8), nx.SwiftTD(0.01, 0, 0.8), nx.AutoTIDBD()])
def test_a_network_with_no_hidden_layer_is_linear_with_a_bias(rule):
    network = nx.ValueFunction(rule, nx.MLP(3, ()))
    network.weights = np.zeros(4)
    linear = nx.ValueFunction(rule, 4).step_many(np.c_[X, np.ones(200)], Y, 0.5)
    assert_allclose(network.step_many(X, Y, 0.5), linear, atol=1e-12)


def test_sparse_initialisation_zeroes_that_share_of_each_units_weights():
    first_layer = nx.MLP(20, (8,), sparsity=0.9).initial_weights()[:160].reshape(8, 20)
    assert np.count_nonzero(first_layer, axis=1).tolist() == [2] * 8
    assert np.count_nonzero(nx.MLP(1, (8,), sparsity=0.9).initial_weights()[:8]) == 8


@pytest.mark.parametrize("decays", [(0, 0), (0.9, 0.3)])
def test_a_horde_on_one_trunk_sums_each_predictions_own_td_update(decays):
    mlp, discounts = nx.MLP(3, (5,), outputs=2, activation="tanh"), np.array([0.5, 0.9])
    signals, ratios = np.c_[Y, X[:, 2]], rng.choice([0, 1, 2], (200, 2))
    horde = nx.Horde([nx.TD(0.02, decay) for decay in decays], mlp)
    values = horde.step_many(X[:30], signals[:30], discounts, ratios[:30])
    probe, w, z = nx.Linear(nx.LMS(1), mlp), mlp.initial_weights(), np.zeros((2, mlp.width))
    for t in range(1, 30):
        probe.weights = w
        value, next_value = probe.predict_many(X[t - 1 : t + 1])
        assert_allclose(values[t], next_value)
        for k, unit in enumerate(np.eye(2)):
            probe.weights = w
            probe.learn(X[t - 1], value + unit)  # which adds that output's gradient
            z[k] = ratios[t, k] * (discounts[k] * decays[k] * z[k] + probe.weights - w)
        w = w + 0.02 * (signals[t] + discounts * next_value - value) @ z
    assert_allclose(horde.weights, w)


def test_a_horde_of_separate_recurrent_networks_equals_its_members():
    rule, features = nx.Adam(0.01, 0.5), ARCHITECTURES[2]
    values = nx.Horde(rule, features, 2).step_many(X, X[:, :2], [0.5, 0.9])
    for k, discount in enumerate([0.5, 0.9]):
        alone = nx.ValueFunction(rule, features).step_many(X, X[:, k], discount)
        assert_array_equal(values[:, k], alone)


def test_trace_units_match_their_equations_and_start_clears_their_memory():
    features = nx.TraceUnits(3, 4)
    value, w = nx.ValueFunction(nx.TD(0, 0.5), features), features.initial_weights()
    own, h = w[:32].view(complex).reshape(4, 4), np.zeros(4, complex)
    L = np.exp(-np.exp(own[:, 0].real) + 1j * np.exp(own[:, 0].imag))
    expected = []
    for x in X[:20]:
        h = L * h + np.sqrt(1 - abs(L) ** 2) * (own[:, 1:] @ x)
        expected.append(w[32:40] @ h.view(float).clip(0) + w[40])
    assert_allclose(value.step_many(X[:20], Y[:20], 0), expected)
    value.start(X[0])
    assert_allclose(copy.deepcopy(value).predict_many(X[1:20]), expected[1:])


def test_activations_are_each_hidden_layers_outputs():
    mlp = nx.MLP(3, (5, 4), layer_norm=False, activation="relu")
    model, (first, second, _) = nx.Linear(nx.LMS(), mlp), mlp.layers(mlp.initial_weights())
    hidden = (X @ first[0].T).clip(0)
    for found, expected in zip(
        model.activations(X), [hidden, (hidden @ second[0].T).clip(0)], strict=True
    ):
        assert_allclose(found, expected, atol=1e-15)
    assert_allclose(model.activations(X[1])[0], hidden[1], atol=1e-15)
    with pytest.raises(nx.InputError, match="hidden units"):
        nx.Linear(nx.LMS(), 3).activations(X)


def test_float32_refuses_what_it_cannot_square():
    model = nx.Linear(nx.LMS(), nx.MLP(3, (4,), precision="float32"))
    for x, y in ([1e20, 0, 0], 1.0), ([1, 0, 0], 1e20):
        with pytest.raises(nx.InputError, match=r"1e\+?15"):
            model.learn(x, y)
    assert model.steps == 0
    with pytest.raises(nx.InputError, match="needs float64"):
        nx.Linear(nx.RLS(), model.features)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nx.MLP(3, (4,), 2), "layer_norm must be"),
        (lambda: nx.MLP(3, activation="gelu"), "one of relu"),
        (lambda: nx.MLP(3, renewal=2), "from 0 to 1"),
        (lambda: nx.MLP(3, renewal=nx.ContinualBackprop), "a rate or a nx.Renewal"),
        (lambda: nx.MLP(3, gain=0), "gain"),
        (lambda: nx.TraceUnits(3, 0), "units"),
        (lambda: nx.ThresholdUnits(10**5, 10**5), "units"),
        (lambda: nx.ContinualBackprop(maturity=-1), "maturity"),
        (lambda: nx.Linear(nx.LMS(), nx.TraceUnits(10**5, 10**5)), "limit"),
        (lambda: nx.Linear(nx.LMS(), nx.MLP(3, renewal=nx.Renewal())), "needs an `initial`"),
        (lambda: nx.Linear(nx.LMS(), nx.MLP(3, outputs=2)).learn(X[0], 1), r"shape \(2,\)"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(nx.InputError, match=message):
        make()
