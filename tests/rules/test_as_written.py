"""A user's rule runs as its equations say, whatever zeros the inputs have."""

import inspect
from collections import namedtuple
from dataclasses import dataclass

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import nexting as nx
from nexting.integrations import pytrees
from nexting.rules import jax as on_jax
from nexting.rules import largest, maximum, sqrt, total, where
from nexting.rules.tracing import trace

Weight = namedtuple("Weight", "w z v")
rng = np.random.default_rng(0)
X = rng.standard_normal((200, 11)) * (rng.random((200, 11)) < np.geomspace(0.6, 0.02, 11))
Y, DISCOUNTS = X[:, 0] + 1, 0.8 * (rng.random(200) > 0.05)


def rule_of(equations, **marks):
    """`equations` becomes the update, and returns the next w, z and v."""

    def update(self, s, **given):
        return Weight(*equations(self, s, **given))

    update.__signature__ = inspect.signature(equations)
    own = {"initial": lambda self: Weight(0.0, 0.0, 1.0), "update": update}
    return type("Own", (nx.Rule,), own | marks)()


def weight_decay(_, s, x, error):
    return 0.99 * s.w + 0.1 * error * x, s.z, s.v


def momentum(_, s, x, error):
    return s.w + 0.02 * s.z, 0.8 * s.z + error * x, s.v


def average(_, s, x, error):
    return s.w + 0.1 * (error - s.v) * x, s.z, s.v + 0.05 * (error - s.v)


def rmsprop(_, s, x, error):
    v = 0.9 * s.v + 0.1 * (error * x) ** 2
    return s.w + 0.05 * error * x / sqrt(v + 0.01), s.z, v


def alternating(_, s, x, error):
    return s.w + 0.1 * error * x * (1 + s.v), s.z, -0.9 * s.v + 0.1 * x


def counting(_, s, x, error):
    return s.w + error * x / total(1 + x * x), s.z, s.v


def by_the_largest(_, s, x, error):
    return s.w + 0.1 * error * x / (2 + largest(-abs(x)) ** 2), s.z, s.v


def undiscounted_trace(_, s, x, error):
    z = 0.9 * s.z + x
    return s.w + 0.01 * error * z, z, s.v


def clipped_trace(_, s, x, error, previous_discount):
    z = where(abs(s.z) > 1, previous_discount * s.z, s.z) + x
    return s.w + 0.01 * error * z, z, s.v


def shared_trace(_, s, x, error, previous_discount):
    v = previous_discount * s.v + 1
    return s.w + 0.02 * v * error * x, s.z, v


@dataclass(frozen=True)
class DecayedAutostep(nx.Autostep):
    def update(self, s, x, error, curvature):
        new = super().update(s, x, error, curvature)
        return new._replace(w=0.99 * new.w)


# With whether sparse rows may skip its weights.
RULES = {
    "weight decay": (rule_of(weight_decay), False),
    "momentum": (rule_of(momentum), False),
    "a number kept in every weight": (rule_of(average), False),
    "a shared number": (rule_of(average, shared=("v",)), True),
    "a field that decays": (rule_of(rmsprop), True),
    "a field that changes sign": (rule_of(alternating), True),
    "a sum that counts": (rule_of(counting), False),
    "a maximum": (rule_of(by_the_largest), False),
    "a trace with no discount": (rule_of(undiscounted_trace, traces=("z",)), True),
    "a trace that may not fade": (rule_of(clipped_trace, traces=("z",)), True),
    "a discount with no trace": (rule_of(shared_trace, shared=("v",)), True),
    "a subclass of a rule that skips": (DecayedAutostep(), False),
}
every_rule = pytest.mark.parametrize(("rule", "can_skip"), RULES.values(), ids=RULES)


@np.errstate(invalid="ignore")  # `where` computes both sides
def as_written(rule, X, w=0.0):
    """The values and last state from calling `update` on whole NumPy arrays."""
    s = type(rule.initial())(*np.outer(rule.initial(), np.ones(X.shape[1])))
    s, values = s._replace(w=s.w + w), [(s.w + w) @ X[0]]
    for t in range(1, len(X)):
        values.append(s.w @ X[t])
        known = {"x": X[t - 1], "curvature": 1, "previous_discount": DISCOUNTS[t - 1] * (t > 1)}
        known["error"] = Y[t] + DISCOUNTS[t] * values[-1] - s.w @ X[t - 1]
        s = rule.update(
            s, **{key: known[key] for key in [*inspect.signature(rule.update).parameters][1:]}
        )
    return values, s


@every_rule
@pytest.mark.parametrize("layouts", [[np.asarray], [csr_array], [np.asarray, csr_array] * 2])
def test_on_dense_and_sparse_rows(rule, can_skip, layouts, tmp_path):
    (expected, state), value, values = as_written(rule, X), nx.ValueFunction(rule, 11), []
    for span, layout in zip(np.split(np.arange(200), len(layouts)), layouts, strict=True):
        values += [*value.step_many(layout(X[span]), Y[span], DISCOUNTS[span])]
        value.save(tmp_path / "state")
        value = nx.load(tmp_path / "state", rules=[rule])
    assert_allclose(values, expected, atol=1e-12)
    for name, field in value.rule_state.items():
        assert_allclose(field, getattr(state, name), atol=1e-12)
    assert trace(rule, 11).inactive.can_be_skipped == can_skip


@every_rule
def test_on_a_network_and_on_jax(rule, can_skip):
    network = nx.ValueFunction(rule, nx.MLP(11, ()))
    expected, _ = as_written(rule, np.c_[X, np.ones(200)], network.weights)
    assert_allclose(network.step_many(X, Y, DISCOUNTS), expected, atol=1e-12)
    with jax.enable_x64():
        program, run = on_jax.init(rule, 11)

        def step(carry, row):
            *carry, value = on_jax.step(program, *carry, *row)
            return carry, value

        start = [run, on_jax.Memory(np.zeros(11), *np.zeros(3))]
        assert_allclose(
            jax.lax.scan(step, start, (X, Y, DISCOUNTS))[1], as_written(rule, X)[0], atol=1e-12
        )


def test_a_start_is_not_an_update():
    value = nx.ValueFunction(rule_of(weight_decay, traces=("z",)), 2)
    horde = nx.Horde(value.rule, 2, predictions=1)
    value.weights, horde.weights = [1, 1], [[1, 1]]
    for learner in value, horde, value, horde:
        learner.start([1, 0])
        assert (learner.weights == 1).all()


def test_a_shared_number_cannot_depend_on_one_weight():
    with pytest.raises(nx.InputError, match="v is shared"):
        nx.Linear(rule_of(rmsprop, shared=("v",)), 3)


def by_group(_, s, x, error):
    unit, layer = total(x * x, over="unit"), total(maximum(x, 0) / (1 + s.v), over="layer")
    return s.w + error * x / (1 + total(unit)), unit, layer


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_rule_can_sum_over_a_unit_or_a_layer(precision):
    mlp = nx.MLP(11, (19, 3), precision=precision)
    model, plain = nx.Linear(rule_of(by_group), mlp), nx.Linear(nx.LMS(1.0), mlp)
    for each in model, plain:
        error = 1 - each.learn(X[0] + 1, 1.0)
    gradient, state = (plain.weights - mlp.initial_weights()) / error, model.rule_state
    for (W, b), units, layers in zip(
        *map(mlp.layers, (gradient, state["z"], state["v"])), strict=True
    ):
        assert_allclose(np.column_stack(units).T - (W**2).sum(axis=1) - b**2, 0, atol=1e-4)
        assert_allclose(np.column_stack(layers), np.c_[W, b].clip(0).sum() / 2, rtol=1e-5)


def test_a_linear_model_is_one_unit_and_a_pytree_has_none():
    model = nx.Linear(rule_of(by_group), 3)
    model.learn([1, 0, 2], 1)
    assert model.rule_state["z"].tolist() == [5, 5, 5]
    w = jax.numpy.ones(3)
    with pytest.raises(nx.InputError, match="which weights make a unit"):
        pytrees.update(model.rule, pytrees.init(model.rule, w), w, w, 1.0)
