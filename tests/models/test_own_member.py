"""A member from outside the package joins a model, earns its vote, and is saved with it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nexting as nx
from nexting.models.members import FIRST_COLUMN, Member, array


class Harmonic(Member):
    """Adds a sine of each column to the baseline, and learns their amplitudes by LMS."""

    frequency: float
    amplitudes = array("columns")

    def __init__(self, frequency):
        self.frequency = frequency

    def predict(self, example, scores):
        for j, value in enumerate(example.row[FIRST_COLUMN:]):
            scores[0] += self.amplitudes[j] * np.sin(self.frequency * value) / example.unit

    def learn(self, example, scores):
        error = example.unit * (example.target - scores[0])
        for j, value in enumerate(example.row[FIRST_COLUMN:]):
            self.amplitudes[j] += 0.02 * error * np.sin(self.frequency * value)


rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 3))
Y = X[:, 0] + np.sin(500 * X[:, 1]) + 0.1 * rng.normal(size=2000)


@pytest.mark.parametrize("before", [0, 500])
def test_it_joins_with_no_vote_and_then_earns_one(before):
    model = nx.Regressor(history=False)
    model.learn_many(X[:before], Y[:before])
    expected = model.predict_many(X[:9])
    model.add_member(Harmonic(500.0))
    assert_array_equal(model.predict_many(X[:9]), expected)
    errors = model.learn_many(X[before:], Y[before:]) - Y[before:]
    assert np.mean(errors[-500:] ** 2) < 0.05  # and 0.5 without it
    assert model.describe()["members"]["Harmonic"] > 0.9


def test_it_is_saved_and_resumed_while_labels_wait(tmp_path):
    model, keys = nx.Regressor(), range(600)
    model.observe_many(X[:600], keys, (range(100, 600), keys[:500], Y[:500]))
    model.add_member(Harmonic(500.0), "nonlinear")
    model.save(tmp_path / "state")
    with pytest.raises(nx.StateError, match="Harmonic"):
        nx.load(tmp_path / "state")
    resumed = nx.load(tmp_path / "state", [Harmonic])
    for twin in model, resumed:
        twin.observe_many(X[:0], [], ([0] * 100, keys[500:], Y[500:600]))
    assert_array_equal(resumed.learn_many(X[600:], Y[600:]), model.learn_many(X[600:], Y[600:]))


class Broken(Member):
    score: float

    def predict(self, example, scores):
        scores[0] = self.score


@pytest.mark.parametrize("score", [np.nan, np.inf, 1e200])
def test_one_that_gives_nonsense_does_not_spoil_the_model(score):
    model, broken = nx.Regressor(history=False), Broken()
    broken.score = score
    model.add_member(broken)
    assert np.mean((model.learn_many(X, Y) - Y)[-500:] ** 2) < 0.6


@pytest.mark.parametrize(
    ("member", "stage", "message"),
    [(nx.IDBD(), "last", "Give a Member"), (Harmonic(1.0), "first", "one of the stages")],
)
def test_a_wrong_member_or_stage_is_refused(member, stage, message):
    with pytest.raises(nx.InputError, match=message):
        nx.Regressor().add_member(member, stage)


def test_two_members_cannot_share_a_name():
    model = nx.Regressor()
    model.add_member(Harmonic(1.0))
    with pytest.raises(nx.InputError, match="Harmonic"):
        model.add_member(Harmonic(2.0))
