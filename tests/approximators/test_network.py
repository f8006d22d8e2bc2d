"""The network's passes, as other kernels call them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx
from nexting.approximators.activations import ACTIVATIONS
from nexting.approximators.network import NO_DROPOUT, Network
from nexting.compiler.jit import kernel
from nexting.compiler.simd import local
from nexting.rules.state import RuleState, RuleState32


@kernel
def run_passes(network, w, X, scratch, t, slopes, outputs, gradient, by_input):
    network.forward(w, X, scratch, outputs, t)
    network.backward(w, X, scratch, slopes, gradient)
    network.input_gradient(w, scratch, slopes, by_input)


@kernel
def predict(network, w, x, outputs):
    network.forward(w, x, local(network.scratch_size, w), outputs, NO_DROPOUT)


@kernel
def step(rule, gradient):
    rule.step(gradient, 1.0, 1.0)


def passes(mlp, w, X, slopes, t=NO_DROPOUT):
    network, results = Network(mlp), [np.full_like(a, np.nan) for a in (slopes, w, X)]
    run_passes(network, w, X, network.scratch(len(X)) + np.nan, t, slopes, *results)
    return results


def example(mlp, count):
    rng, shapes = np.random.default_rng(0), [mlp.width, (count, mlp.inputs), (count, mlp.outputs)]
    return [(rng.standard_normal(shape) / 2).astype(mlp.precision) for shape in shapes]


def naive(mlp, w, X):
    activation = getattr(jax.nn, mlp.activation)
    *hidden, (last, biases) = mlp.layers(np.arange(mlp.width))
    for matrix, bias in hidden:
        a = X @ w[matrix].T + w[bias]
        if mlp.layer_norm:
            a = (a - a.mean(axis=1)[:, None]) / jnp.sqrt(a.var(axis=1)[:, None] + 1e-5)
        X = activation(a)
    return X @ w[last].T + w[biases]


NETWORKS = [nx.MLP(3, (9, 4), activation=name, outputs=2) for name in ACTIVATIONS]
NETWORKS += [nx.MLP(3, ()), nx.MLP(33, (130, 17, 8), layer_norm=False, outputs=11)]
NETWORKS += [nx.MLP(33, (130, 17), norm, outputs=11, precision="float32") for norm in (False, True)]
NETWORKS += [nx.MLP(1, (5,), False, activation="tanh", precision="float32")]


@pytest.mark.parametrize("mlp", NETWORKS)
def test_the_passes_match_automatic_differentiation_and_a_row_alone_matches_its_batch(mlp):
    w, X, slopes = example(mlp, 11)
    ours = passes(mlp, w, X, slopes)

    @jax.jit
    def differentiated(w, X, slopes):
        outputs, pull_back = jax.vjp(lambda w, X: naive(mlp, w, X), w, X)
        return outputs, *pull_back(slopes)

    with jax.enable_x64():
        expected = jax.device_get(differentiated(*(a.astype(float) for a in (w, X, slopes))))
    for result, truth in zip(ours, expected, strict=True):
        assert_allclose(result, truth, atol=300 * np.finfo(w.dtype).eps * abs(truth).max())
    alone = np.empty_like(slopes)
    for x, outputs in zip(X, alone, strict=True):
        predict(Network(mlp), w, x, outputs)
    assert_array_equal(alone, ours[0])


@pytest.mark.parametrize("layer_norm", [False, True])
def test_the_gradient_under_dropout_matches_finite_differences(layer_norm):
    mlp = nx.MLP(3, (9, 4), layer_norm, dropout=0.4)
    w, X, slopes = example(mlp, 2)
    steps = 1e-6 * np.eye(mlp.width)
    ups, downs = ([passes(mlp, v, X, slopes, 7)[0] for v in w + d] for d in (steps, -steps))
    expected = (np.subtract(ups, downs) * slopes).sum(axis=(1, 2)) / 2e-6
    assert_allclose(passes(mlp, w, X, slopes, 7)[1], expected, atol=1e-6)


def test_dropout_is_unbiased_and_differs_from_step_to_step():
    mlp = nx.MLP(3, (20,), dropout=0.3)
    w, X, slopes = mlp.initial_weights(), np.ones((4000, 3)), np.ones((4000, 1))
    thinned, whole = (passes(mlp, w, X, slopes, t)[0] for t in (0, NO_DROPOUT))
    assert thinned.std() > 0.05
    assert thinned.mean() == pytest.approx(whole[0, 0], abs=0.02)


def test_a_network_that_gains_inputs_and_outputs_keeps_its_function():
    small, wide = nx.MLP(2, (5, 4), outputs=2), nx.MLP(4, (5, 4), outputs=3)
    (w, X, slopes), (wide_w, wide_X, wide_slopes) = example(small, 3), example(wide, 3)
    wide_w[small.places_in(wide, inputs=[3, 1])] = w
    wide_X[:, [3, 1]], wide_X[:, [0, 2]] = X, 0
    outputs = passes(wide, wide_w, wide_X, wide_slopes)[0]
    assert_allclose(outputs[:, :2], passes(small, w, X, slopes)[0])


@pytest.mark.parametrize("rule", [nx.Adam(0.01), nx.IDBD(), nx.Autostep()])
def test_a_rule_in_float32_follows_float64_and_can_be_saved(rule, tmp_path):
    double, single = RuleState(rule, 37), RuleState32(rule, 37)
    for gradient in np.random.default_rng(0).standard_normal((50, 37)):
        step(double, gradient)
        step(single, gradient.astype(np.float32))
    single.save(tmp_path / "state")
    assert_allclose(nx.load(tmp_path / "state").fields()["w"], double.fields()["w"], atol=1e-5)
