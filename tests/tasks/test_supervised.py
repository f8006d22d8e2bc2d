from itertools import islice

import numpy as np
import pytest

from nexting import tasks
from nexting.errors import InputError
from nexting.tasks.blocks import BLOCK_CELLS

LINEAR = [
    tasks.SignFlips(),
    tasks.SignFlips(inputs=1000, relevant=3, period=7, size=10),
    tasks.RandomWalkWeights(),
    tasks.AbruptChange(),
    tasks.CyclicChange(period=3, contexts=5),
    tasks.PeriodicChange(),
]
EVERY = [
    *LINEAR,
    tasks.ShiftingScales(),
    tasks.DriftingScales(),
    tasks.NoisyRateTracking(),
    tasks.DriftingRidges(),
]


@pytest.mark.parametrize("task", EVERY, ids=repr)
def test_a_stream_depends_on_its_seed_alone_and_comes_in_bounded_blocks(task):
    X, y = task.sample(9000, seed=1)
    assert (X.shape, y.shape) == ((9000, task.width), (9000,))
    np.testing.assert_array_equal(task.sample(50, seed=1).y, y[:50])
    assert not np.array_equal(task.sample(50, seed=2).y, y[:50])
    assert all(0 < block.X.size <= BLOCK_CELLS for block in islice(task.stream(0), 5))


@pytest.mark.parametrize("task", LINEAR, ids=repr)
def test_targets_are_the_true_weights_times_the_inputs_plus_noise(task):
    steps = 3000 if task.inputs > 100 else 30_000  # several blocks either way
    X, y = task.sample(steps, seed=4)
    weights = task.true_weights(steps, seed=4)
    assert np.std(y - (X * weights).sum(axis=1)) == pytest.approx(task.noise, rel=0.02, abs=1e-12)
    assert not weights[:, task.relevant :].any()
    assert X.std() == pytest.approx(1, abs=0.01)


def test_one_sign_flips_every_twenty_examples():
    weights = tasks.SignFlips().true_weights(150_000)[:, :5]
    steps, which = np.diff(weights, axis=0).nonzero()
    assert set(np.unique(weights)) == {-1, 1}
    np.testing.assert_array_equal(steps, np.arange(19, 149_999, 20))
    np.testing.assert_allclose(np.bincount(which) / which.size, 0.2, atol=0.02)


def test_random_walk_weights_never_jump_between_blocks():
    moves = np.diff(tasks.RandomWalkWeights(drift=0.5).true_weights(20_000)[:, :5], axis=0)
    assert moves.std() == pytest.approx(0.5, rel=0.01)
    assert abs(moves).max() < 3


def test_abrupt_change_never_returns_and_cyclic_change_does():
    abrupt = tasks.AbruptChange(period=10).true_weights(200)[:, 0]
    cyclic = tasks.CyclicChange(period=1, contexts=7).true_weights(20_000)[:, 0]
    assert np.unique(abrupt).size == 20
    assert np.unique(cyclic).size == 7
    np.testing.assert_array_equal(cyclic[7:], cyclic[:-7])


def test_periodic_weights_are_sine_waves():
    weights = tasks.PeriodicChange(period=100).true_weights(10_000)[:, :5]
    np.testing.assert_allclose(weights[25:] ** 2 + weights[:-25] ** 2, 1)
    np.testing.assert_allclose(weights[50:], -weights[:-50], atol=1e-12)


def exponents(task, steps):
    scaled, plain = task.sample(steps, seed=2), task.task.sample(steps, seed=2)
    np.testing.assert_array_equal(scaled.y, plain.y)
    return np.log10(scaled.X / plain.X)


def test_scales_shift_once_a_period():
    found = exponents(tasks.ShiftingScales(period=3000, decades=2), 20_000)
    changed = np.flatnonzero(abs(np.diff(found, axis=0)).max(axis=1) > 1e-9) + 1
    np.testing.assert_array_equal(changed, np.arange(3000, 20_000, 3000))
    assert 1.8 < abs(found).max() <= 2


def test_scales_drift_smoothly_between_their_walls():
    found = exponents(tasks.DriftingScales(drift=0.02), 20_000)
    assert np.diff(found, axis=0).std() == pytest.approx(0.02, rel=0.02)
    assert abs(found[0]).max() < 0.1
    assert 0.99 < abs(found).max() <= 1


def test_the_best_step_size_belongs_to_the_drift_of_its_period():
    task = tasks.NoisyRateTracking()
    best = task.best_step_sizes(3, seed=1)
    changes = np.diff(task.sample(150_001, seed=1).y).reshape(3, -1)
    np.testing.assert_allclose(changes.var(axis=1), 2 + best**2 / (1 - best), rtol=0.03)


def test_no_linear_model_explains_the_ridges():
    X, y = tasks.DriftingRidges(period=10**9).sample(20_000)
    residual = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[1]
    assert residual / (y @ y) > 0.995
    assert y.std() > 0.3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tasks.SignFlips(period=0), "period must be a whole number"),
        (lambda: tasks.SignFlips(inputs=2.5), "inputs must be a whole number"),
        (lambda: tasks.SignFlips(noise=float("nan")), "noise must be a number"),
        (lambda: tasks.SignFlips(inputs=3), "relevant is 5, but there are 3 inputs"),
        (lambda: tasks.ShiftingScales(task="SignFlips"), "must be a supervised task"),
        (lambda: tasks.SignFlips().sample(0), "steps must be at least 1"),
        (lambda: tasks.SignFlips().sample(1, seed=-1), "seed must be"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
