"""What must hold for every rule. New rules are found here without being listed."""

import copy
import pickle
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import nexting as nx
from nexting.rules import built_in, sqrt, total
from nexting.rules import jax as on_jax
from nexting.rules.contract import MatrixRule


class Moments(NamedTuple):
    w: float
    v: float


@dataclass(frozen=True)
class UsersOwn(nx.Rule):
    step_size: float = 0.02

    def initial(self):
        return Moments(w=0.0, v=1.0)

    def update(self, s, x, error):
        v = 0.99 * s.v + 0.01 * (error * x) ** 2
        return Moments(s.w + self.step_size * error * x / sqrt(v + total(v) / 100), v)


def is_supervised(rule):
    try:
        nx.Linear(rule, 1)
    except nx.InputError:
        return False
    return True


RULES = [cls() for cls in built_in().values()]
RULES += [UsersOwn(), nx.TD(trace_decay=0.9), nx.TD(trace_decay=0.9, replacing=True)]
RULES += [nx.AutoTIDBD(0.5, trace_decay=0.7), nx.SwiftTD(0.05, trace_decay=0)]
RULES += [nx.TIDBD(np.linspace(0.01, 0.05, 37), trace_decay=0.5), nx.NStepTD(3, nx.IDBD())]
RULES += [nx.TDRC(np.linspace(0.01, 0.05, 37), trace_decay=0.5)]
PER_WEIGHT = [r for r in RULES if isinstance(r, nx.Rule) and not isinstance(r, MatrixRule)]

rng = np.random.default_rng(0)
X = rng.standard_normal((600, 37)) * (rng.random((600, 37)) < np.geomspace(0.6, 0.01, 37))
Y = X[:, 0] - X[:, 1] + rng.standard_normal(600) / 10
DISCOUNTS = 0.8 * (rng.random(600) > 0.02)


class Case:
    """One face on supervised and value learners."""

    def __init__(self, rule, supervised):
        self.rule, self.supervised = rule, supervised

    def new(self):
        return (nx.Linear if self.supervised else nx.ValueFunction)(self.rule, 37)

    def one(self, model, t, x):
        return model.learn(x, Y[t]) if self.supervised else model.step(x, Y[t], DISCOUNTS[t])

    def many(self, model, span=slice(None), layout=np.asarray, y=Y):
        if self.supervised:
            return model.learn_many(layout(X[span]), y[span])
        return model.step_many(layout(X[span]), y[span], DISCOUNTS[span])


def name(rule):
    return type(rule).__name__


CASES = [Case(rule, False) for rule in RULES] + [Case(r, True) for r in RULES if is_supervised(r)]


@pytest.fixture(params=CASES, ids=lambda c: name(c.rule) + ("" if c.supervised else " value"))
def case(request):
    return request.param


def sparse(x):
    return nx.Sparse(np.flatnonzero(x), x[x != 0])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_rows_one_by_one_or_in_chunks_equal_the_batch(case, is_sparse):
    layout, row = (csr_array, sparse) if is_sparse else (np.asarray, np.asarray)
    expected, model = case.many(case.new(), layout=layout), case.new()
    assert_array_equal([case.one(model, t, row(x)) for t, x in enumerate(X)], expected)
    model = case.new()
    spans = slice(0, 1), slice(1, 1), slice(1, 250), slice(250, None)
    assert_array_equal(np.concatenate([case.many(model, s, layout) for s in spans]), expected)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_predict_changes_nothing_and_is_what_learning_returns(case, is_sparse):
    layout, row = (csr_array, sparse) if is_sparse else (np.asarray, np.asarray)
    expected, model = case.many(case.new(), layout=layout), case.new()
    for t, x in enumerate(X[:80]):
        model.predict(x * 1e30)
        model.predict(sparse(x))
        assert model.predict(row(x)) == model.predict_many(layout(x[None]))[0] == expected[t]
        assert case.one(model, t, row(x)) == expected[t]


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_resumed_equals_unbroken(case, layout, tmp_path):
    expected, model = case.many(case.new(), layout=layout), case.new()
    case.many(model, slice(300), layout)
    model.save(tmp_path / "state")
    copies = nx.load(tmp_path / "state", rules=[UsersOwn]), copy.deepcopy(model)
    for resumed in *copies, pickle.loads(pickle.dumps(model)), model:
        assert resumed.rule == case.rule
        assert_array_equal(case.many(resumed, slice(300, None), layout), expected[300:])


def test_sparse_equals_dense_and_the_two_can_be_mixed(case):
    dense, model = case.new(), case.new()
    expected = case.many(dense)
    assert_allclose(case.many(model, layout=csr_array), expected, atol=1e-6)
    assert_allclose(model.weights, dense.weights, atol=1e-6)
    assert_allclose(model.step_sizes, dense.step_sizes, atol=1e-6)
    for field in dense.rule_state.keys() & {"h", "v"}:
        assert_allclose(model.rule_state[field], dense.rule_state[field], atol=1e-6)
    model, layouts = case.new(), (np.asarray, csr_array, np.asarray)
    parts = [case.many(model, slice(200 * k, 200 * k + 200), f) for k, f in enumerate(layouts)]
    assert_allclose(np.concatenate(parts), expected, atol=1e-6)


@pytest.mark.parametrize("rule", RULES, ids=name)
def test_a_ratio_is_honoured_or_refused(rule):
    value, ratios = nx.ValueFunction(rule, 37), np.zeros(600)
    if value.method.takes_ratios:
        assert not value.step_many(X, Y, DISCOUNTS, ratios=ratios).any()
        assert not value.weights.any()
        return
    value.start(X[0])
    with pytest.raises(nx.InputError, match=f"{name(rule)} cannot learn off-policy"):
        value.step(X[1], 1.0, 0.9, ratio=2.0)
    with pytest.raises(nx.InputError, match=f"{name(rule)} cannot learn off-policy"):
        value.step_many(X, Y, DISCOUNTS, ratios=ratios)
    assert value.steps == 0


def test_nothing_looks_ahead(case):
    changed = np.where(np.arange(600) < 300, Y, -Y)
    assert_array_equal(case.many(case.new(), y=changed)[:301], case.many(case.new())[:301])


def test_it_learns(case):
    inputs = np.random.default_rng(1).standard_normal((6000, 37)) / 3
    model, truth = case.new(), np.linspace(-1, 1, 37)
    if case.supervised:
        model.learn_many(inputs, inputs @ truth)
    else:
        discounts = 0.5 * (np.arange(6000) % 5 > 0)
        model.step_many(
            inputs, np.roll(inputs @ truth, 1) - discounts * (inputs @ truth), discounts
        )
    assert np.mean((model.weights - truth) ** 2) < 0.05 * np.mean(truth**2)


@pytest.mark.parametrize("rule", PER_WEIGHT, ids=name)
def test_jax_equals_dense(rule):
    with jax.enable_x64():
        program, run = on_jax.init(rule, 37)

        def step(carry, row):
            *carry, value = on_jax.step(program, *carry, *row)
            return carry, value

        memory = on_jax.Memory(np.zeros(37), *np.zeros(3))
        values = jax.lax.scan(step, [run, memory], (X, Y, DISCOUNTS))[1]
        model = nx.ValueFunction(rule, 37)
        assert_allclose(values, model.step_many(X, Y, DISCOUNTS), atol=1e-10)
        if is_supervised(rule):
            _, p = jax.lax.scan(
                lambda r, row: on_jax.learn(program, r, *row, True), run, (X, Y > 0)
            )
            assert_allclose(p, nx.Linear(rule, 37, "logistic").learn_many(X, Y > 0), atol=1e-10)
