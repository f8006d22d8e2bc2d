"""Each member, alone in a model, gives the scores that its naive twin does."""

import datetime as dt
from functools import partial

import naive_members as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

import nexting as nx
from nexting.compiler.jit import kernel
from nexting.models import recipe
from nexting.models.example import Example
from nexting.models.members.grouped_kalman import GroupedKalman
from nexting.models.members.kalman import KalmanFilters
from nexting.models.members.least_squares import LeastSquares
from nexting.models.members.linear import LinearMember
from nexting.models.members.member import Member
from nexting.models.members.seasonal import SeasonalSmoothing
from nexting.models.members.softmax import Softmax
from nexting.models.members.transitions import Transitions
from nexting.models.members.trees import Trees
from nexting.models.members.words import Words

NEVER = 1 << 60
one_output = pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier])
every_head = pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier, nx.MultiClassifier])


def labelled(kind, y):
    if kind is nx.Regressor:
        return y.tolist()
    classes = 2 if kind is nx.Classifier else 4
    return np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)).tolist()


def stream(kind, rows=300, columns=4):
    """With weights that flip half way, and noise that has outliers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = (2 * X[:, -1] - X[:, -2]) * np.sign(np.arange(rows) - rows / 2) + abs(X[:, 0])
    return list(X), labelled(kind, y + 0.3 * rng.standard_t(3, rows))


class Witness(Member):
    """Keeps what members are told of the noise, which changes once they have learned."""

    limit: float
    precision: float

    def learn(self, example, scores):
        self.limit, self.precision = example.limit, example.precision


@pytest.fixture
def alone(monkeypatch):
    """Makes a model whose only member is `make(head, encoder)`, and whose features stand still."""

    def model_of(kind, make, history=False):
        def members(head, encoder, *_):
            if not made:
                made.append(make(head, encoder))
                yield "linear", made[0].name, lambda: made[0]

        made = []
        monkeypatch.setattr(recipe, "members", members)
        monkeypatch.setattr(recipe, "SEARCHED_CONTEXTS", 0)
        return kind(history=history), made

    return model_of


def compare(model, twin, X, y, tolerance=1e-8):
    member, found, expected = twin.member, [], []
    model.add_member(witness := Witness(), "linear")
    for x, label, weight in zip(X, y, [1.0, 0.5, 2.0] * len(y), strict=False):
        model.predict(x)
        example = model.predictor.example
        if example.unit and (scores := twin.predict(example)) is not None:
            found.append(example.scores[member.place :][: member.casts].flatten())
            expected.append(scores)
        model.learn(x, label, 1.0 if isinstance(twin, naive.LeastSquares) else weight)
        if example.unit:
            example.limit, example.precision = witness.limit, witness.precision
            twin.learn(example)
    assert len(found) > len(y) / 2
    assert np.std(found) > 0.1
    assert_allclose(found, expected, tolerance, tolerance)


@one_output
@pytest.mark.parametrize("sees_levels", [False, True])
def test_a_linear_member(alone, kind, sees_levels):
    rule, (X, y) = nx.DiagonalKalman(1e-3, 0.2), stream(kind)
    model, (member,) = alone(kind, lambda *_: LinearMember("one", rule, sees_levels), history=True)
    model.learn(X[0], None)
    compare(model, naive.DiagonalKalman(member), X, y)


@one_output
def test_kalman_filters_and_their_active_set(alone, kind):
    drifts, (X, y) = {"slow": 1e-8, "middle": 1e-4, "quick": 1e-2}, stream(kind, 600, columns=8)
    model, (member,) = alone(kind, lambda *_: KalmanFilters(drifts, 0.05, size=4))
    model.learn(X[0], None)
    compare(model, twin := naive.KalmanFilters(member), X, y)
    assert twin.exchanges >= 2


def test_least_squares(alone):
    rng = np.random.default_rng(0)
    X = rng.normal([0, 500, 1e-3], [1, 20, 1e-4], (200, 3))
    y = X @ [1, 0.1, 1e4] + rng.normal(size=200)
    model, (member,) = alone(nx.Regressor, lambda *_: LeastSquares(8), history=True)
    compare(model, naive.LeastSquares(member), list(X), y.tolist(), 1e-3)


@every_head
def test_words(alone, kind, monkeypatch):
    monkeypatch.setattr("nexting.models.members.words.SMALLEST_TABLE", 1 << 16)  # so none collide
    rng = np.random.default_rng(0)
    chosen = np.sort([rng.choice(7, 3, replace=False) for _ in range(300)])
    X, y = [{"text": " ".join(f"w{k}" for k in row)} for row in chosen], chosen.sum(axis=1) * 1.0
    model, (member,) = alone(kind, lambda *_: Words(nx.DiagonalKalman(1e-3, 0.5)))
    for label in sorted({*labelled(kind, y)})[:4]:
        model.learn({}, label)
    model.learn(X[0], None)
    compare(model, naive.Words(member), X, labelled(kind, y), 1e-4)


def test_softmax_regression(alone):
    X, y = stream(nx.MultiClassifier)
    model, (member,) = alone(nx.MultiClassifier, lambda *_: Softmax(nx.DiagonalKalman(1e-3, 0.5)))
    model.learn_many([{}] * 4, range(4))
    model.learn(dict(enumerate(X[0])), None)
    member.weights[:] = member.variances[:] = 0
    compare(model, naive.Softmax(member), [dict(enumerate(x)) for x in X], y)


def test_transitions(alone):
    rng = np.random.default_rng(0)
    y = np.repeat(rng.choice([1, 1, 2, 3], 120).cumsum() % 4, rng.integers(1, 5, 120)).tolist()
    model, (member,) = alone(nx.MultiClassifier, lambda *_: Transitions(), history=True)
    model.learn_many([{}] * 4, range(4))
    member.runs[:] = member.moves[:] = 0
    compare(model, naive.Transitions(member), [{}] * len(y), y, 1e-5)


def test_seasonal_smoothing(alone):
    t = np.arange(90)
    X = [{"month": dt.date(2000 + k // 12, 1 + k % 12, 1)} for k in t.tolist()]
    y = (0.2 * t + 5 * np.sin(t * np.pi / 6) + np.random.default_rng(0).normal(size=90)).tolist()
    model, (member,) = alone(nx.Regressor, lambda _, e: SeasonalSmoothing(e), history=True)
    first = 0
    while not member.smoothers.cycles[0, 0]["is_known"]:
        model.learn(X[first], y[first])
        first += 1
    compare(model, naive.SeasonalSmoothing(member, y[:first]), X[first:], y[first:])


def replaying(alone, kind, make, X, y, rows=100):
    """A model and its member, once the replay buffer has fitted its first and last encoding."""
    model, (member,) = alone(kind, lambda head, _: make(head))
    buffer = member.buffer
    buffer.fit_at = rows
    while not buffer.encoding.size:
        model.learn(X.pop(0), y.pop(0))
    buffer.fit_at, member.standing.trial = NEVER, 0
    return model, member


@every_head
def test_the_network(alone, kind):
    X, y = stream(kind, 160)
    model, member = replaying(alone, kind, lambda _: recipe.network(), X, y)
    compare(model, naive.Network(member), X, y, 1e-3)


@every_head
def test_trees(alone, kind):
    X, y = stream(kind)
    make = partial(Trees, 5, steps=0.125, early_steps=0.0, step_size=0.3, penalty=2.0)
    model, member = replaying(alone, kind, lambda _: make(), X, y)
    compare(model, twin := naive.Trees(member), X, y, 1e-3)
    assert twin.grown > 20


def test_a_trees_first_question_is_the_best_split(alone):
    X = np.random.default_rng(0).normal(size=(401, 2))
    make = partial(Trees, 1, steps=1.0, early_steps=0.0, step_size=1.0, penalty=1.0)
    rows, y = list(X), (X[:, 1] > 0.7).tolist()
    model, member = replaying(alone, nx.Classifier, lambda _: make(), rows, y, 400)
    model.learn(rows[0], y[0])
    assert member.buffer.encoding["owner"][member.questions[0, 0]] == naive.FIRST_COLUMN + 1
    assert member.thresholds[0, 0] == pytest.approx(0.7, abs=0.05)


@every_head
def test_neighbours(alone, kind):
    X, y = stream(kind, 400)
    model, member = replaying(alone, kind, recipe.neighbours, X, y)
    compare(model, naive.Neighbours(member), X, y, 1e-5)


@kernel
def predict_and_learn(member, example, scores):
    member.predict(example, scores)
    member.learn(example, scores)


@pytest.mark.parametrize("is_by_series", [False, True])
def test_a_forecasters_grouped_filters(is_by_series):
    member = GroupedKalman("filters", nx.Kalman(0.0, 2.0, 0.5), is_by_series)
    member.choose(np.array([0, 2]))
    member.resize("groups", 7)
    twin, rng = naive.GroupedKalman(member), np.random.default_rng(0)
    example = Example(**dict.fromkeys(Example.dimensions(), 3) | {"outputs": 1})
    example.limit, example.precision = 1.5, 0.7
    for _ in range(200):
        example.series, example.steps = rng.integers(3), 1.6 ** rng.integers(12)
        example.x[:], example.baseline[:] = rng.normal(size=3), rng.normal()
        example.target = example.series * example.x[0] + rng.standard_t(3)
        example.weight, scores = rng.uniform(0.5, 2), example.baseline.copy()
        predict_and_learn(member, example, scores)
        assert_allclose(scores, twin.predict(example))
        twin.learn(example)
