"""Each constructed feature against its formula, and what all of them promise."""

import itertools
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.sparse import csr_array

import nexting as nx
from nexting.compiler.sparse import SparseRows
from nexting.errors import InputError

LOW, HIGH = np.array([-1.0, 0.0, 2.0]), np.array([1.0, 10.0, 3.0])
X = np.random.default_rng(0).uniform(LOW, HIGH, (200, 3))
UNIT = (X - LOW) / (HIGH - LOW)

MAPS = {
    "aggregation": nx.StateAggregation(LOW, HIGH, groups=[2, 3, 4]),
    "polynomial": nx.Polynomial(LOW, HIGH, order=2),
    "fourier": nx.Fourier(LOW, HIGH, order=3, interactions=2),
    "coarse": nx.CoarseCoding.random(LOW, HIGH, 60, radius=[0.8, 4, 0.4]),
    "radial": nx.RadialBasis.grid(LOW, HIGH, 3, normalize=True),
    "tiles": nx.TileCoding(LOW, HIGH, tiles=3, tilings=4),
    "hashed": nx.TileCoding(LOW, HIGH, size=101, subsets=[[0], [1, 2]], displacement=1),
    "dense sum": nx.Identity(3, bias=True) + nx.Fourier(0, 10, order=2).on([1], of=3),
    "mixed sum": nx.CoarseCoding.grid(LOW, HIGH, 3) + nx.Identity(3) + nx.TileCoding(LOW, HIGH, 2),
}
each_map = pytest.mark.parametrize("features", MAPS.values(), ids=MAPS)


def dense(features, rows):
    result = features.transform(rows)
    return result.toarray() if isinstance(result, SparseRows) else result


@each_map
def test_rows_one_by_one_equal_the_array(features):
    whole = dense(features, X)
    assert whole.shape == (len(X), features.width)
    np.testing.assert_array_equal(np.vstack([dense(features, [x]) for x in X]), whole)
    np.testing.assert_array_equal(dense(features, np.asfortranarray(X)[::2]), whole[::2])
    assert dense(features, X[:0]).shape == (0, features.width)


@each_map
def test_bad_rows_are_refused(features):
    with pytest.raises(InputError, match=r"3 inputs.*\(200, 2\)"):
        features.transform(X[:, :2])
    with pytest.raises(InputError, match="rows of numbers"):
        features.transform([["a", "b", "c"]])
    for bad in np.nan, np.inf:
        with pytest.raises(InputError, match=f"{bad} .row 1, input 2"):
            features.transform([X[0], [0, 1, bad]])


@each_map
def test_a_map_is_a_value(features):
    copy = pickle.loads(pickle.dumps(features))
    assert copy == features
    assert hash(copy) == hash(features)


@each_map
def test_a_learner_with_a_map_equals_one_given_its_features_and_resumes(features, tmp_path):
    y, rule = np.sin(X.sum(axis=1)), nx.LMS(features.step_sizes(nx.suggest_step_size(X, features)))
    expected = nx.Linear(rule, features.width).learn_many(dense(features, X), y)
    learner = nx.Linear(rule, features)
    first = [learner.learn(x, target) for x, target in zip(X[:50], y, strict=False)]
    learner.save(tmp_path / "state")
    loaded = nx.load(tmp_path / "state")
    assert loaded.features == features
    np.testing.assert_allclose([*first, *loaded.learn_many(X[50:], y[50:])], expected, atol=1e-12)


@pytest.mark.parametrize("interactions", [None, 1, 2])
def test_series_match_their_formulas(interactions):
    polynomial = nx.Polynomial(LOW, HIGH, 3, interactions)
    fourier = nx.Fourier(LOW, HIGH, 3, interactions)
    c = fourier.coefficients
    every = itertools.product(range(4), repeat=3)
    assert sorted(map(tuple, c)) == [v for v in every if np.count_nonzero(v) <= (interactions or 3)]
    np.testing.assert_allclose(polynomial.transform(X), (UNIT[:, None] ** c).prod(axis=2))
    np.testing.assert_allclose(fourier.transform(X), np.cos(np.pi * UNIT @ c.T), atol=1e-13)


def test_a_long_fourier_series_stays_accurate():
    s = np.linspace(0, 1, 37)[:, None]
    expected = np.cos(np.pi * s * np.arange(5001))
    np.testing.assert_allclose(nx.Fourier(0, 1, 5000).transform(s), expected, atol=1e-10)


def test_beyond_the_bounds_fourier_holds_the_edge_and_polynomials_go_on():
    np.testing.assert_allclose(
        nx.Fourier(0, 1, 2).transform([[1.5], [-3]]), [[1, -1, 1], [1, 1, 1]]
    )
    assert nx.Polynomial(0, 1, 2).transform([[3]]).tolist() == [[1, 3, 9]]
    with pytest.raises(InputError, match=r"1e\+200"):
        nx.Polynomial(0, 1, 2).transform([[1e200]])


def test_fourier_step_sizes_fall_with_frequency_and_survive_composition():
    fourier = nx.Fourier([0, 0], [1, 1], order=1)
    np.testing.assert_allclose(fourier.step_sizes(0.2), [0.2, 0.2, 0.2, 0.2 / 2**0.5])
    combined = nx.Identity(3) + nx.Fourier(0, 1, order=2).on([2], of=3)
    np.testing.assert_allclose(combined.step_sizes(0.2), [0.2] * 5 + [0.1])


def test_fields_match_their_formulas():
    centers, radius = X[:30] + 0.1, np.array([0.7, 3.0, 0.5])
    squared = (((X[:, None] - centers) / radius) ** 2).sum(axis=2)
    gaussians = np.exp(-squared / 2)
    np.testing.assert_array_equal(dense(nx.CoarseCoding(centers, radius), X), squared <= 1)
    np.testing.assert_allclose(nx.RadialBasis(centers, radius).transform(X), gaussians)
    normalized = nx.RadialBasis(centers, radius, normalize=True).transform(X)
    np.testing.assert_allclose(normalized, gaussians / gaussians.sum(axis=1, keepdims=True))


def test_gaussians_are_accurate_out_to_ten_radii_and_zero_beyond():
    s = np.linspace(0, 12, 1000)
    expected = np.where(s < 10, np.exp(-(s**2) / 2), 0)
    np.testing.assert_allclose(nx.RadialBasis(s, 1).transform([[0]])[0], expected, rtol=1e-13)


def test_far_from_every_centre_normalised_fields_choose_the_nearest():
    assert nx.RadialBasis([0, 1], 0.1, normalize=True).transform([[1e6]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("inputs", [1, 2, 6])
def test_a_default_grid_of_fields_leaves_no_gap(inputs):
    fields = nx.CoarseCoding.grid([0] * inputs, 1, count=2)
    assert dense(fields, [[0.5] * inputs]).all()


def test_a_sum_lays_its_parts_side_by_side():
    for features in MAPS["dense sum"], MAPS["mixed sum"]:
        expected = np.hstack([dense(part, X) for part in features.parts])
        np.testing.assert_array_equal(dense(features, X), expected)
    swapped = nx.Identity(2, bias=True).on([2, 0], of=3)
    assert swapped.transform([[4, 5, 6]]).tolist() == [[6, 4, 1]]


def test_the_step_size_rule_of_thumb():
    tiles = nx.TileCoding(LOW, HIGH, tilings=98)  # Exercise 9.5 of the book
    assert nx.suggest_step_size(X, tiles, presentations=10) == pytest.approx(1 / 980)
    assert nx.suggest_step_size([[3, 4], [0, 5]], presentations=2) == pytest.approx(1 / 50)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nx.Fourier([0, 1], [1, 1]), "Dimension 1 has low 1"),
        (lambda: nx.Fourier([0, 0], [1, 1, 1]), "low has 2 values"),
        (lambda: nx.Fourier(0, np.nan), "Dimension 0"),
        (lambda: nx.Fourier([0] * 100_000, 1, order=9), "interactions="),
        (lambda: nx.Polynomial(0, 1, order=2.5), "order must be a whole number"),
        (lambda: nx.TileCoding([0] * 30, 1), "size="),
        (lambda: nx.TileCoding(0, 1, tiles=0), "tiles must be"),
        (lambda: nx.TileCoding(0, 1, tilings=8, size=7), "size must be"),
        (lambda: nx.TileCoding([0, 0], 1, subsets=[[2]]), "from 0 to 1"),
        (lambda: nx.StateAggregation([0, 0], 1, groups=[2, 2, 2]), "groups has 3"),
        (lambda: nx.CoarseCoding([0, 1], radius=0), "radius must be positive"),
        (lambda: nx.RadialBasis([], radius=1), "centers"),
        (lambda: nx.RadialBasis.grid([0] * 30, 1, 10), "number of centres"),
        (lambda: nx.Identity(2) + nx.Identity(3), r"\[2, 3\]"),
        (lambda: nx.Identity(2).on([0], of=3), "2 inputs, but 1"),
        (lambda: nx.suggest_step_size(np.zeros((4, 2))), "no step size"),
        (lambda: nx.suggest_step_size(X, nx.MLP(3)), "needs a feature map"),
        (lambda: nx.suggest_step_size(X, presentations=0), "presentations"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@dataclass(frozen=True)
class Signs(nx.FeatureMap):
    inputs: int
    is_sparse: bool = False

    @property
    def width(self):
        return self.inputs

    def transform(self, X):
        return csr_array(X > 0) if self.is_sparse else X > 0


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_map_of_ones_own_combines_learns_and_is_saved(is_sparse, tmp_path):
    X = np.random.default_rng(0).standard_normal((50, 2))
    model = nx.Linear(nx.LMS(0.1), Signs(1, is_sparse).on([1], of=2) + nx.Identity(2))
    expected = nx.Linear(nx.LMS(0.1), 3).learn_many(np.c_[X[:, 1] > 0, X], X[:, 0])
    model.learn_many(X[:-1], X[:-1, 0])
    model.save(tmp_path / "state")
    assert nx.load(tmp_path / "state", rules=[Signs]).learn(X[-1], 0) == pytest.approx(expected[-1])


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda X: X[:1], "into shape"),
        (lambda X: np.c_[X, X], "into shape"),
        (lambda X: np.where(X == 0.5, np.nan, X), "has nan"),
    ],
)
def test_what_a_map_of_ones_own_gives_is_checked_before_any_row_is_learned(transform, message):
    features = type(
        "Own", (nx.FeatureMap,), {"inputs": 1, "width": 1, "transform": staticmethod(transform)}
    )
    model, X = nx.Linear(nx.LMS(), features()), np.linspace(0, 1, 100_001)[:, None]
    with pytest.raises(nx.InputError, match=message):
        model.learn_many(X, X[:, 0])
    assert model.steps == 0
