"""A task of one's own needs only a width and a stream, in any usual style."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx
from nexting import tasks
from nexting.tasks import SupervisedTask, ValueTask

X = np.random.default_rng(0).standard_normal((3000, 2))
Y = X[:, 0] + 1


class WithInit(SupervisedTask):
    def __init__(self, width):
        self.width = width

    def stream(self, seed):
        row = np.empty(2)
        for row[:], y in zip(X, Y, strict=True):
            yield row, y


@dataclass
class Mutable(SupervisedTask):
    width: int

    def stream(self, seed):
        yield X.tolist(), Y.tolist()


@dataclass(frozen=True)
class Frozen(SupervisedTask):
    width = 2

    def stream(self, seed):
        return zip(np.array_split(X.astype(object), 7), np.array_split(Y, 7), strict=True)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("task", [WithInit(2), Mutable(2), Frozen()], ids=repr)
def test_a_supervised_task_in_any_style(task, tmp_path):
    assert_array_equal(task.sample(500).X, X[:500])
    expected = np.mean((nx.Linear(nx.LMS(), 2).learn_many(X, Y) - Y) ** 2)
    for reused in 0, 2:
        results = nx.sweep(task, nx.LMS(), steps=3000, seeds=2, out=tmp_path)
        assert results.reused == reused
        assert_allclose(results.losses, expected)
    assert tasks.ShiftingScales(task=task).sample(9).X.shape == (9, 2)
    with pytest.raises(nx.InputError, match="ended after 3,000"):
        nx.sweep(task, nx.LMS(), steps=3001, seeds=2)


class Rewarded(ValueTask):
    width = 2

    def stream(self, seed):
        for x, y in zip(X, Y, strict=True):
            yield x, y, 0.9


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_a_value_task_with_no_true_values_is_scored_against_its_returns(backend):
    values = nx.ValueFunction(nx.TD(), 2).step_many(X, Y, 0.9)
    returns = [np.polyval(Y[t + 300 : t : -1], 0.9) for t in range(2000)]
    losses = nx.sweep(Rewarded(), nx.TD(), steps=2000, seeds=1, backend=backend).losses
    assert losses.item() == pytest.approx(np.mean((values[:2000] - returns) ** 2))


def giving(*block, base=SupervisedTask, **more):
    return type("Own", (base,), {"width": 2, "stream": lambda *_: [block]} | more)()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (type("Own", (SupervisedTask,), {})(), "Own's width"),
        (type("Own", (SupervisedTask,), {"width": 2})(), "needs a `stream`"),
        (giving(X), r"must yield \(X, y\)"),
        (giving(X[:, :1], Y), "a row of 2 numbers"),
        (giving(X, Y[:9]), "a number for each"),
        (giving(X, Y * np.nan), "infinite values in y"),
        (giving(X, Y, 2, base=ValueTask), "discounts above 1"),
        (giving(X, Y, 0.5, 2, base=ValueTask), "needs values_of"),
        (giving(X, Y, 0.5, base=ValueTask, values_of=lambda *_: [1]), "for each row"),
    ],
)
def test_what_is_wrong_with_a_task_is_named(task, message):
    with pytest.raises(nx.InputError, match=message):
        nx.sweep(task, nx.TD(), steps=100, seeds=1)


def test_trace_conditioning_keeps_its_timing_across_blocks():
    X, rewards, _ = tasks.TraceConditioning().sample(200_000)
    outcomes, cues, *distractors = (np.flatnonzero(np.diff(x, prepend=0) > 0) for x in X.T)
    waits, rests = outcomes - cues[: len(outcomes)], cues[1:] - outcomes[: len(cues) - 1]
    assert (set(waits), set(rests)) == (set(range(7, 14)), set(range(80, 121)))
    assert_array_equal(rewards, X[:, 0])
    assert_allclose(
        X.sum(axis=0), [2 * len(outcomes), *(4 * len(s) for s in (cues, *distractors))], atol=3
    )
    assert_allclose([np.diff(s).mean() for s in distractors], 10 * np.arange(1, 11) + 4, rtol=0.06)


@pytest.mark.parametrize("flip_one", [False, True])
def test_slow_bits_change_only_between_periods_and_the_target_never_does(flip_one):
    X, y = tasks.SlowlyChangingRegression(inputs=8, slow=5, period=100, flip_one=flip_one).sample(
        5000
    )
    changes = abs(np.diff(X[:, :5], axis=0)).sum(axis=1)
    assert changes.sum() == changes[99::100].sum() > 0
    assert (changes[99::100] == 1).all() == flip_one
    assert len(np.unique(np.c_[X, y], axis=0)) == len(np.unique(X, axis=0)) > len(set(y)) > 1
