"""Threads that share a ready-made model get right answers, and teach it as if in turn."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nexting as nx

rng = np.random.default_rng(0)
A, B = rng.normal(size=(2, 600))
FRAME = pl.DataFrame({"a": A, "b": B, "note": rng.choice(["so far", "so good", "far out"], 600)})
ROWS = FRAME.to_dicts()
TARGETS = {nx.Regressor: A * B, nx.Classifier: A * B > 0, nx.MultiClassifier: (A * B).round()}


@pytest.fixture(params=TARGETS)
def model(request):
    """With the nonlinear members at work, which need the most scratch."""
    model = request.param(history=False)
    model.learn_many(FRAME, TARGETS[request.param])
    assert sum(model.describe()["members"][name] for name in ("network", "trees")) > 0.1
    return model


def in_threads(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def test_predictions_from_many_threads_are_right(model):
    model.learn(ROWS[0], TARGETS[type(model)][0])  # after which one row takes the shortcut
    jobs = [
        lambda: list(model.predict_many(FRAME)),
        lambda: list(model.predict_many(FRAME[::-1])),
        lambda: [model.predict(x) for x in ROWS[:200]],
        lambda: [model.predict({"b": x["b"]}) for x in ROWS[-50:]],
        lambda: [model.explain(x) for x in ROWS[:50]],
    ]
    assert in_threads(*jobs * 2) == [job() for job in jobs] * 2


def test_learning_saving_and_predicting_act_as_if_in_turn(model, tmp_path):
    """Always the same example, so that only how often it has been learned matters."""
    alone, states, y = copy.deepcopy(model), set(), TARGETS[type(model)][0]

    def answers(model):
        return np.asarray(model.predict_many(FRAME[:9])).tobytes()

    def saved():
        model.save(tmp_path / "state")
        return nx.load(tmp_path / "state")

    for _ in range(120):
        states.add(answers(alone))
        alone.learn(ROWS[0], y)
    *_, seen, kept = in_threads(
        lambda: [model.learn(ROWS[0], y) for _ in range(30)],
        lambda: [model.learn(ROWS[0], y) for _ in range(30)],
        lambda: [model.learn_many(ROWS[:1] * 20, [y] * 20) for _ in range(3)],
        lambda: [answers(model) for _ in range(20)],
        lambda: [answers(saved()) for _ in range(3)],
    )
    assert_array_equal(model.predict_many(FRAME), alone.predict_many(FRAME))
    assert {*seen, *kept} <= {*states, answers(alone)}
