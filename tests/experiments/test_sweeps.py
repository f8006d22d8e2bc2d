from dataclasses import replace

import numpy as np
import pytest

import nexting as nx
from nexting import tasks
from nexting.errors import InputError

TASK = tasks.SignFlips()
RULES = [nx.LMS(0.03), nx.IDBD(0.05, 0.005), nx.RLS(0.9)]


def test_each_run_is_what_its_learner_gives_on_that_seed():
    results = nx.sweep(
        TASK, RULES, steps=15_000, burn_in=7777, seeds=[5, 2], points=6, watch=[0, 7]
    )
    for setting, rule in enumerate(RULES):
        for column, seed in enumerate([5, 2]):
            X, y = TASK.sample(15_000, seed)
            learner = nx.Linear(rule, 20, record_every=2500)
            errors = (y - learner.learn_many(X, y)) ** 2
            run, history = (setting, column), learner.history
            assert results.losses[run] == pytest.approx(errors[7777:].mean(), rel=1e-12)
            np.testing.assert_allclose(results.curves[run], errors.reshape(6, -1).mean(axis=1))
            np.testing.assert_allclose(results.step_sizes[run], history.step_sizes[:, [0, 7]])
    assert results.runs["seed"].to_list() == [5, 2] * 3
    assert results.runs["method"].to_list() == ["LMS", "LMS", "IDBD", "IDBD", "RLS", "RLS"]
    assert results.runs["loss"].to_list() == results.losses.ravel().tolist()


def test_value_predictions_are_scored_against_the_true_values():
    walk, groups = tasks.RandomWalk(19, 1), nx.StateAggregation(0, 1, 19)
    rules = [nx.TD(0.1, 0.8), nx.NStepTD(3, nx.LMS(0.1))]
    results = nx.sweep(walk, rules, features=groups, steps=3000, seeds=1)
    X, rewards, discounts = walk.sample(3000)
    for rule, (loss,) in zip(rules, results.losses, strict=True):
        values = nx.ValueFunction(rule, groups).step_many(X, rewards, discounts)
        assert loss == pytest.approx(np.mean((values - walk.values_of(X)) ** 2))
    assert results.runs["rule.step_size"].to_list() == [None, 0.1]


@pytest.mark.parametrize("seeds", [1, 5])
def test_results_do_not_depend_on_the_number_of_workers(seeds):
    rules = [*RULES, nx.LMS(1.0)]
    one, seven = (nx.sweep(TASK, rules, steps=8000, seeds=seeds, workers=n) for n in (1, 7))
    np.testing.assert_array_equal(one.records, seven.records)


def test_a_stream_is_generated_once_for_all_settings(monkeypatch):
    asked, stream = [], tasks.SignFlips.stream
    monkeypatch.setattr(tasks.SignFlips, "stream", lambda *a: asked.append(a[1]) or stream(*a))
    nx.sweep(TASK, RULES, steps=100, seeds=4, workers=2)
    assert sorted(asked) == [0, 1, 2, 3]


def test_a_diverged_run_is_recorded_whether_or_not_it_overflows():
    results = nx.sweep(TASK, nx.grid(nx.LMS, step_size=[0.03, 0.12, 5]), steps=1000, seeds=2)
    assert results.runs["diverged"].to_list() == [False] * 2 + [True] * 4
    assert results.runs["loss"].null_count() == 4
    assert np.isfinite(results.curves[1]).all()


def test_an_average_with_a_diverged_run_is_empty_and_says_why():
    results = nx.sweep(TASK, RULES[:2], steps=100, seeds=4)
    results.losses[0, 1] = np.nan
    assert results.summary().select("loss", "diverged").row(0) == (None, 1)
    assert results.best().select("loss", "diverged").row(0) == (None, 1)
    assert results.compare().select("difference", "p_holm").row(0) == (None, None)


def test_the_best_settings_score_is_not_inflated_by_picking_it():
    results = nx.sweep(TASK, nx.grid(nx.LMS, step_size=np.arange(50) / 1e3), steps=1, seeds=6)
    rng, honest, naive = np.random.default_rng(0), [], []
    for _ in range(200):  # every setting is equally good, so the right score is 0
        luck = replace(results, records=rng.standard_normal(results.records.shape))
        honest.append(luck.best()["loss"].item())
        naive.append(luck.losses.mean(axis=1).min())
    assert abs(np.mean(honest)) < 0.1
    assert np.mean(naive) < -0.8


def test_comparisons_pair_the_winners_on_the_seeds_that_did_not_pick_them():
    rules = {"slow": nx.grid(nx.LMS, step_size=[1e-4, 0.03]), "fast": nx.K1(), "other": nx.IDBD()}
    results = nx.sweep(TASK, rules, steps=4000, seeds=8)
    assert results.best()["best"].to_list() == ["slow (step_size = 0.03)", "fast", "other"]
    pairs, losses = results.compare(), results.losses
    assert pairs.select("a", "b").rows() == [("slow", "fast"), ("slow", "other"), ("fast", "other")]
    assert pairs["difference"][0] == pytest.approx(np.mean(losses[1, 4:] - losses[2, 4:]))
    assert pairs["p_holm"].min() == pytest.approx(3 * pairs["p"].min())
    chosen = results.compare([0, 1])["difference"].item()
    assert chosen == pytest.approx(np.mean(losses[0] - losses[1]))


def test_a_network_starts_from_other_weights_for_each_seed():
    table = tasks.Table(*tasks.DriftingRidges().sample(100))
    results = nx.sweep(table, nx.LMS(), features=[None, nx.MLP(5, hidden=(4,))], seeds=3)
    assert [np.unique(losses).size for losses in results.losses] == [1, 3]


def test_a_grid_too_large_to_run_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="100,000,000 combinations"):
        nx.grid(nx.IDBD, step_size=range(10_000), meta_step_size=range(10_000))


def test_a_table_runs_in_its_own_order_or_shuffled():
    X, y = tasks.AbruptChange(period=10**6).sample(500)
    labels = (y > 0) * 1.0
    p = nx.Linear(nx.Autostep(), 20, loss="logistic").learn_many(X, labels)
    results = nx.sweep(tasks.Table(X, labels), nx.Autostep(), loss="logistic")
    assert results.losses.item() == pytest.approx(-np.log(np.where(labels, p, 1 - p)).mean())
    shuffled = tasks.Table(X, y, shuffle=True)
    assert np.unique(nx.sweep(shuffled, nx.LMS(), seeds=3).losses).size == 3
    np.testing.assert_array_equal(np.sort(shuffled.sample(500).y), np.sort(y))


def test_a_recording_is_scored_against_the_returns_that_followed():
    rewards, discounts = [0, 1, 2, 4, 8], [0, 0.5, 0.5, 0, 0.5]
    recording = tasks.Recording(np.ones((5, 1)), rewards, discounts)
    assert nx.sweep(recording, nx.TD(0.0)).curves.ravel().tolist() == [3**2, 4**2, 4**2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": tasks.SignFlips}, "task must be a task"),
        ({"rules": []}, "at least one rule"),
        ({"rules": nx.IDBD}, "Expected a rule"),
        ({"rules": nx.TrueOnlineTD()}, "learns from transitions"),
        ({"features": nx.MLP(3)}, "take 3 inputs, but the task gives 20"),
        ({"steps": None}, "needs steps"),
        ({"steps": 0.5}, "steps must be a whole number"),
        ({"burn_in": 100}, "leaves none of 100 steps"),
        ({"seeds": 0}, "seeds must be a whole number"),
        ({"seeds": [1, 1]}, "same number twice"),
        ({"seeds": 10**12}, "over 4 GB"),
        ({"watch": [20]}, "numbered 0 to 19"),
        ({"workers": 0}, "workers must be"),
        ({"backend": "cuda"}, "numba or jax"),
        ({"precision": "float32"}, "needs the backend jax"),
        ({"loss": "logistic"}, "targets from 0 to 1"),
        ({"task": tasks.Table([[1.0]], [1.0])}, "steps is 100, but the task has 1"),
        ({"task": tasks.Table([[1.0]], [1.0]), "steps": 1}, "same for every seed"),
    ],
)
def test_a_wrong_argument_is_named(change, message):
    with pytest.raises(InputError, match=message):
        nx.sweep(**{"task": TASK, "rules": nx.LMS(), "steps": 100, "seeds": 2} | change)


def test_a_network_that_starts_far_from_tiny_targets_has_not_diverged():
    results = nx.sweep(
        tasks.SignFlips(size=1e-9),
        nx.grid(nx.LMS, step_size=[0.001, 9]),
        features=nx.MLP(20, (4,), False),
        steps=200,
        seeds=2,
    )
    assert results.runs["diverged"].to_list() == [False, False, True, True]
