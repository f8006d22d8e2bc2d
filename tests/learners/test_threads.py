"""Predictions from many threads are right. Learning and saving act as if in turn."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nexting as nx

X = np.random.default_rng(0).random((400, 3))
TILES = nx.TileCoding([0] * 3, [1] * 3)
MODELS = {
    "network": lambda: nx.Linear(nx.Adam(), nx.MLP(3, (32, 32))),
    "wide network": lambda: nx.Linear(nx.LMS(), nx.MLP(3, (400, 400))),
    "sparse": lambda: nx.Linear(nx.IDBD(), TILES),
    "returns": lambda: nx.ValueFunction(nx.NStepTD(), TILES),
    "sparse traces": lambda: nx.ValueFunction(nx.TD(0.01, 0.9), TILES),
    "recurrent": lambda: nx.ValueFunction(nx.Adam(0.001, 0.9), nx.TraceUnits(3, 8)),
    "horde": lambda: nx.Horde(nx.TD(0.01, 0.9), nx.MLP(3, (16,), outputs=2)),
}


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def model(request):
    return request.param()


def learn(model, count):
    """Always the same example, so that only how often it has been learned matters."""
    given = [np.ones(model.shape)] + [0.5] * (not isinstance(model, nx.Linear))
    if count == 1:
        return getattr(model, "learn" if len(given) == 1 else "step")(X[0], *given)
    many = getattr(model, "learn_many" if len(given) == 1 else "step_many")
    return many(X[[0] * count], np.ones((count, *model.shape)), *given[1:])


def in_threads(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def test_predictions_from_many_threads_are_right(model):
    learn(model, 20)
    jobs = [lambda: model.predict_many(X), lambda: model.predict_many(X[::-1])]
    jobs += [
        lambda: [model.predict(x) for x in X[:99]],
        lambda: [model.predict(x) for x in X[-99:]],
    ]
    for found, job in zip(in_threads(*jobs * 2), jobs * 2, strict=True):
        assert_array_equal(found, job())


def test_learning_saving_and_predicting_act_as_if_in_turn(model, tmp_path):
    alone, states = copy.deepcopy(model), set()
    for _ in range(121):
        states.add(alone.predict_many(X[:9]).tobytes())
        final = alone.weights
        learn(alone, 1)

    def saved():
        model.save(tmp_path / "state")
        return nx.load(tmp_path / "state")

    *_, seen, kept, copied = in_threads(
        lambda: [learn(model, 1) for _ in range(30)],
        lambda: [learn(model, 1) for _ in range(30)],
        lambda: [learn(model, 20) for _ in range(3)],
        lambda: [model.predict_many(X[:9]) for _ in range(20)],
        lambda: [saved().predict_many(X[:9]) for _ in range(3)],
        lambda: [copy.deepcopy(model).predict_many(X[:9]) for _ in range(3)],
    )
    assert_array_equal(model.weights, final)
    assert {each.tobytes() for each in seen + kept + copied} <= states
