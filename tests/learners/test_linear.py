import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import bsr_array, coo_array, csc_array, csr_array, csr_matrix

import nexting as nx
from nexting.compiler.sparse import SparseRows

rng = np.random.default_rng(0)
X = rng.integers(-2, 3, (40, 3)).astype(float)
Y = rng.integers(-2, 3, 40).astype(float)


def new(**options):
    return nx.Linear(nx.IDBD(), 3, **options)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = [
    np.ndarray.tolist,
    read_only,
    np.asfortranarray,
    lambda a: a.astype(int),
    lambda a: a.astype(np.float32),
    lambda a: a.astype(">f8"),
    lambda a: a.astype(object),
    lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
]


@pytest.mark.parametrize("form", FORMS)
def test_any_kind_of_array_is_accepted(form):
    expected, model = new().learn_many(X, Y), new()
    assert_array_equal(new().learn_many(form(X), form(Y)), expected)
    assert_array_equal(
        [model.learn(*pair) for pair in zip(form(X), form(Y), strict=True)], expected
    )


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, csr_array, csr_matrix, coo_array])
def test_frames_and_sparse_matrices_are_accepted(form):
    assert_allclose(new().learn_many(form(X), pd.Series(Y)), new().learn_many(X, Y), atol=1e-12)


def test_no_rows_give_no_predictions():
    assert new().learn_many([], []).shape == new().predict_many(np.empty((0, 3))).shape == (0,)


def test_repeated_sparse_indices_are_summed():
    sparse, dense = new(), new()
    for _ in range(3):
        sparse.learn(nx.Sparse([2, 0, 2, 2], [1, 5, 2, -1]), 1)
        sparse.learn_many([nx.Sparse([1, 1]), nx.Sparse([])], [2, 3])
        dense.learn_many([[5, 0, 2], [0, 2, 0], [0, 0, 0]], [1, 2, 3])
    assert_allclose(sparse.weights, dense.weights)
    assert_allclose(sparse.step_sizes, dense.step_sizes)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones(4), 1.0, "has 4 features, but this learner takes 3"),
        (np.array([1, np.nan, 1]), 1.0, "nan as feature 1"),
        ([1, 1, np.inf], 1.0, "inf as feature 2"),
        ([1, None, 1], 1.0, "nan as feature 1"),
        (["1", "2", "3"], 1.0, "real numbers"),
        (np.ones(3) * 1j, 1.0, "real numbers"),
        ({"a": 1}, 1.0, "real numbers"),
        (np.ones((3, 3)), 1.0, "shape"),
        (np.ones(3), np.nan, "is nan, but must be finite"),
        (np.ones(3), None, "is nan"),
        (np.ones(3), "1", "real numbers"),
        (np.ones(3), [1, 2], "shape"),
        (nx.Sparse([3]), 1.0, "index 3, outside 0 to 2"),
        (nx.Sparse([-1]), 1.0, "index -1"),
        (nx.Sparse([0.5]), 1.0, "whole numbers"),
        (nx.Sparse([0, 1], [1.0]), 1.0, "2 sparse indices, but 1 values"),
        (nx.Sparse([1], [np.nan]), 1.0, "nan as feature 1"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(x, y, message):
    model, twin = new(), new()
    with pytest.raises(nx.InputError, match=message):
        model.learn(x, y)
    good = nx.Sparse([0]) if isinstance(x, nx.Sparse) else np.ones(3)
    with pytest.raises(nx.InputError):
        model.learn_many([good, x], [1.0, y])
    assert_array_equal(model.learn_many(X, Y), twin.learn_many(X, Y))
    assert model.steps == 40


def test_a_bad_row_in_a_batch_is_named():
    with pytest.raises(nx.InputError, match=r"X\[1\] has nan as feature 2"):
        new().learn_many([[0, 0, 0], [0, 0, np.nan]], [0, 0])
    with pytest.raises(nx.InputError, match=r"X\[0\] has nan as feature 1"):
        new().learn_many(np.ma.array([[1, 2, 3]], mask=[[0, 1, 0]]), [0])
    with pytest.raises(nx.InputError, match=r"y\[1\] is -1.0, but must be from 0 to 1"):
        new(loss="logistic").learn_many(X[:2], [1, -1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nx.Linear(nx.IDBD, 3), "Expected a rule"),
        (lambda: nx.Linear(nx.MonteCarlo(), 3), "Expected a rule"),
        (lambda: nx.Linear(nx.SwiftTD(), 3), "ValueFunction"),
        (lambda: nx.Linear(nx.RLS(), 3, "logistic"), "squared loss"),
        (lambda: nx.Linear(nx.RLS(), 10**6), "at most 20,000"),
        (lambda: nx.Linear(nx.LMS(), 10**12), "limit"),
        (lambda: nx.Linear(nx.LMS(), 0), "features must be"),
        (lambda: nx.Linear(nx.LMS([0.1, 0.2]), 3), "2 values, but there are 3"),
        (lambda: new(loss="hinge"), "loss must be"),
        (lambda: new(record_every=0), "record_every"),
        (lambda: new().history, "record_every"),
        (lambda: nx.IDBD(step_size=-1), "step_size must be"),
        (lambda: nx.IDBD(step_size="0.1"), "step_size must be"),
        (lambda: nx.TD(trace_decay=1.5), "from 0 to 1"),
        (lambda: nx.RLS(forgetting=float("nan")), "forgetting"),
        (lambda: nx.NStepTD(0), "1 or more"),
        (lambda: nx.rules.named("idb"), "IDBD"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(nx.InputError, match=message):
        make()


@pytest.mark.parametrize("rule", [nx.LMS(5.0), nx.IDBD(0.1, 1e4)])
def test_divergence_names_the_step_and_the_remedy(rule):
    inputs, targets = np.tile(X, (50, 1)), np.tile(Y, 50)
    with pytest.raises(nx.DivergenceError, match=r"diverged at step \d+\. Lower") as batch:
        nx.Linear(rule, 3).learn_many(inputs, targets)
    model, last = nx.Linear(rule, 3), batch.value.step - 1
    assert np.isfinite(model.learn_many(inputs[:last], targets[:last])).all()
    assert np.isfinite(model.weights).all()
    with pytest.raises(nx.DivergenceError, match=f"step {last + 1}"):
        model.learn(inputs[last], targets[last])
    with pytest.raises(nx.DivergenceError):
        model.predict(np.ones(3))
    with pytest.raises(nx.DivergenceError, match=f"step {last + 1}"):
        model.learn(np.ones(3), 1.0)


def test_history_is_kept_at_the_interval_however_rows_arrive():
    model, twin = new(record_every=15), new()
    model.learn_many(X[:14], Y[:14])
    model.learn(X[14], Y[14])
    model.learn_many(X[15:], Y[15:])
    twin.learn_many(X[:30], Y[:30])
    assert model.history.steps.tolist() == [15, 30]
    assert_array_equal(model.history.weights[1], twin.weights)
    assert_array_equal(model.history.step_sizes[1], twin.step_sizes)


def test_a_long_batch_is_learned_in_chunks_with_the_same_result(monkeypatch):
    expected = new().learn_many(X, Y)
    monkeypatch.setattr("nexting.compiler.jit.CHUNK", 100)
    assert_array_equal(new().learn_many(X, Y), expected)


def test_a_feature_that_overflows_is_refused_before_any_row_is_learned():
    model, inputs = nx.Linear(nx.LMS(), nx.Polynomial(0, 1, 3)), np.full((50_000, 1), 0.5)
    inputs[-1] = 1e60
    with pytest.raises(nx.InputError, match="Polynomial"):
        model.learn_many(inputs, inputs[:, 0])
    assert model.steps == 0


def test_a_maps_own_output_is_an_example():
    tiles = nx.TileCoding(0, 1)
    mapped, plain = nx.Linear(nx.LMS(), tiles), nx.Linear(nx.LMS(), tiles.width)
    mapped.learn(0.3, 1)
    plain.learn(tiles.transform([[0.9], [0.3]]).rows(slice(1, 2)), 1)
    assert_array_equal(mapped.weights, plain.weights)


@pytest.mark.parametrize("rule", [nx.IDBD(), nx.RLS(), nx.LMS(1e30)])
@pytest.mark.parametrize("bad", [np.nan, 1e200])
def test_a_bad_row_late_in_a_long_batch_changes_nothing(rule, bad):
    model, inputs = nx.Linear(rule, 3), np.tile(X, (9, 1))
    inputs[-1, 1] = bad
    with pytest.raises(nx.InputError, match=r"X\[359\] has .* as feature 1"):
        model.learn_many(inputs, np.tile(Y, 9))
    assert model.steps == 0
    assert_array_equal(model.learn_many(X[:2], Y[:2]), nx.Linear(rule, 3).learn_many(X[:2], Y[:2]))


def malformed(kind, **arrays):
    matrix = kind(np.array([[1.0, 0, 2], [0, 3, 0]]))
    for name, values in arrays.items():
        setattr(matrix, name, values if name == "coords" else np.array(values))
    return matrix


@pytest.mark.parametrize(
    "matrix",
    [
        malformed(csr_array, indptr=[0, 50_000_000, 3]),
        malformed(csr_array, indptr=[0, 2, 50_000_000]),
        malformed(csr_matrix, indptr=[-9, 2, 3]),
        malformed(csr_array, indptr=[0, 3]),
        malformed(csr_array, data=[1.0]),
        malformed(csr_array, data=[1j, 2, 3]),
        malformed(csr_array, indices=[0, 2, 3]),
        malformed(csc_array, indptr=[0, 50_000_000, 0, 0]),
        malformed(csc_array, indices=[0, 50_000_000, 0]),
        malformed(bsr_array, indptr=[0, 50_000_000, 3]),
        malformed(coo_array, coords=(np.array([0, 50_000_000, 1]), np.array([0, 2, 1]))),
        SparseRows(np.array([0, 50_000_000, 3]), np.arange(3), np.ones(3), 3),
    ],
    ids=lambda matrix: type(matrix).__name__,
)
def test_a_malformed_sparse_matrix_is_refused(matrix):
    model, value = new(), nx.ValueFunction(nx.TD(0.1, 0.5), 3)
    for call in (
        lambda: model.learn_many(matrix, [1, 2]),
        lambda: model.predict_many(matrix),
        lambda: model.learn(matrix, 1),
        lambda: value.step_many(matrix, [1, 2], 0.5),
    ):
        with pytest.raises(nx.InputError):
            call()
    assert model.steps == value.steps == 0


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
@pytest.mark.parametrize("rule", [nx.IDBD(), nx.LMS(1e30), nx.TD(0.01, 0.5), nx.MonteCarlo()])
def test_a_batch_too_long_to_check_first_is_undone_at_a_bad_row(rule, layout, monkeypatch):
    monkeypatch.setattr("nexting.learners.learner.LONG", 100)
    value, twin, inputs = nx.ValueFunction(rule, 3), nx.ValueFunction(rule, 3), np.tile(X, (9, 1))
    inputs[-1, 1] = np.nan
    for each in value, twin:
        each.step_many(X[:2], Y[:2], 0.5)
    with pytest.raises(nx.InputError, match=r"X\[359\] has nan as feature 1"):
        value.step_many(layout(inputs), np.tile(Y, 9), 0.5)
    assert_array_equal(value.step_many(X[:2], Y[:2], 0), twin.step_many(X[:2], Y[:2], 0))
    assert_array_equal(value.weights, twin.weights)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nx.TD(alpha=0.1), "Did you mean 'step_size'"),
        (lambda: nx.TDC(eta=2), "Did you mean 'step_size_ratio'"),
        (lambda: nx.TD(lam=0.9), "Did you mean 'trace_decay'"),
        (lambda: nx.TD(gamma=0.9), "comes with each step"),
        (lambda: nx.NStepTD(steps=3), "The choices are: n, rule"),
        (lambda: nx.MLP(3, activations="relu"), "Did you mean 'activation'"),
        (lambda: nx.TileCoding(0, 1, num_tilings=3), "Did you mean 'tilings'"),
    ],
)
def test_an_unknown_setting_is_answered_with_the_right_name(make, message):
    with pytest.raises(nx.InputError, match=message):
        make()


def test_weights_can_be_set_and_bad_ones_change_nothing():
    model = new()
    model.weights = [1, 2, 3]
    for bad in [1, 2], [1, np.nan, 3], [9e99] * 3, "abc":
        with pytest.raises(nx.InputError, match="weights"):
            model.weights = bad
    assert model.learn([1, 1, 1], 0) == 6
    assert list(model.rule_state) == ["w", "beta", "h"]
    assert_allclose(model.rule_state["h"], -0.06)
