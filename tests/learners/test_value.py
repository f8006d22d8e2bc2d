import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import nexting as nx

A, B, C = np.eye(3)
RULES = [nx.TD(0.1), nx.TD(0.1, 0.9), nx.TrueOnlineTD(0.1), nx.NStepTD(3, nx.LMS(0.1))]
RULES += [nx.MonteCarlo(nx.LMS(0.1)), nx.LSTD(0.5), nx.SwiftTD(0.1), nx.TIDBD(0.1, 0, 0.9)]


def sparse(x):
    return nx.Sparse(np.flatnonzero(x))


@pytest.mark.parametrize("row", [np.asarray, sparse])
def test_the_last_reward_travels_back_and_stays_in_its_episode(row):
    value = nx.ValueFunction(nx.TD(step_size=0.1, trace_decay=1), 3)
    value.start(row(A))
    value.step(row(B), 0, 0.9)
    value.step(row(C), 1, 0)
    assert_allclose(value.weights, [0.09, 0.1, 0])
    value.step(row(C), 5, 0.9)
    assert_allclose(value.weights, [0.09, 0.1, 0.5])


@pytest.mark.parametrize("row", [np.asarray, sparse])
@pytest.mark.parametrize("rule", RULES)
def test_a_time_limit_bootstraps_and_then_clears_the_trace(rule, row):
    value = nx.ValueFunction(rule, 3)
    for _ in range(400):
        value.start(row(A))
        for _ in range(5):
            value.step(row(A), 1, 0.9)
    assert value.predict(row(A)) == pytest.approx(10, abs=0.1)
    value.start(row(B))
    before = value.weights[0]
    value.step(row(C), 7, 0)
    assert value.weights[0] == before
    assert value.weights[1] > 0


@pytest.mark.parametrize("rule", RULES)
def test_the_first_step_acts_as_start(rule):
    started, stepped = nx.ValueFunction(rule, 3), nx.ValueFunction(rule, 3)
    started.start(A)
    stepped.step(A, 99, 0.5)
    rest = [B, C, A, B], [1, 2, 3, 4], [0.9, 0, 0.9, 0.9]
    assert_array_equal(started.step_many(*rest), stepped.step_many(*rest))


@pytest.mark.parametrize("rule", RULES)
def test_bad_input_changes_nothing(rule):
    value, twin = nx.ValueFunction(rule, 3), nx.ValueFunction(rule, 3)
    for learner in value, twin:
        learner.step_many([A, B], [0, 1], 0.9)
    for message, call in {
        "discount is 1.5": lambda: value.step(A, 1.0, 1.5),
        "reward is nan": lambda: value.step(A, np.nan, 0.5),
        "has 2 features": lambda: value.start([1, 2]),
        "index 3": lambda: value.step(nx.Sparse([3]), 1.0, 0.5),
        r"discounts\[1\] is -1": lambda: value.step_many([A, B], [1, 1], [1, -1]),
        "rewards must have shape": lambda: value.step_many([A, B], [1], 0.5),
    }.items():
        with pytest.raises(nx.InputError, match=message):
            call()
    rest = [C, A, B], [1, 2, 3], [0.9, 0, 0.9]
    assert_allclose(value.step_many(*rest), twin.step_many(*rest), atol=1e-12)


@pytest.mark.parametrize("rule", RULES)
def test_rows_that_are_only_predicted_change_nothing(rule):
    value, twin = nx.ValueFunction(rule, 3), nx.ValueFunction(rule, 3)
    values = value.step_many([A, B, A, C, A], [0, 1, 9, 2, 3], [1, 0, 0, 1, 0], [0, 0, 1, 0, 0])
    twin.step_many([A, B], [0, 1], [1, 0])
    assert values[2] == twin.predict(A) != 0
    twin.step_many([C, A], [2, 3], [1, 0])
    assert_array_equal(value.weights, twin.weights)


def test_a_logistic_value_is_a_probability():
    value = nx.ValueFunction(nx.MonteCarlo(nx.LMS(0.05)), 3, loss="logistic")
    outcomes = np.arange(4000) % 4 == 0
    value.step_many(
        np.tile([B, A], (4000, 1)), np.c_[0 * outcomes, outcomes].ravel(), [1, 0] * 4000
    )
    assert value.predict(A) == pytest.approx(0.25, abs=0.02)


def test_decayed_traces_reach_zero_without_passing_through_denormals():
    value = nx.ValueFunction(nx.TD(0.01, 0.5), 3)
    value.step(A, 0, 1)
    for _ in range(1100):
        value.step(B, 0, 1)
        assert (z := value.rule_state["z"][0]) == 0 or z > 1e-200
    assert z == 0


def test_only_live_traces_take_part_in_a_sparse_step():
    value = nx.ValueFunction(nx.TD(0.1, 0.5), 100_000)
    value.step_many([nx.Sparse([k * 97]) for k in range(1000)], np.ones(1000), 1)
    assert value.method.live.count < 30


def test_an_episode_that_never_ends_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr("nexting.learners.returns.MAX_WAITING", 1000)
    with pytest.raises(nx.InputError, match="End episodes"):
        nx.ValueFunction(nx.MonteCarlo(), 3).step_many(np.ones((999, 3)), np.ones(999), 1)


@pytest.mark.parametrize("rule", [nx.TD(9.0), nx.TD(9.0, 0.5), nx.MonteCarlo(nx.LMS(9.0))])
def test_divergence_is_an_error(rule):
    with pytest.raises(
        nx.DivergenceError, match=f"{type(getattr(rule, 'rule', rule)).__name__} diverged at step"
    ):
        nx.ValueFunction(rule, 3).step_many(np.ones((999, 3)), np.ones(999), [0.5, 0.5, 0] * 333)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("layout", [np.asarray, csr_array])
@pytest.mark.parametrize("rule", [nx.TD(0.05, 0.7), nx.SwiftTD(), nx.LSTD(0.5)])
def test_a_horde_equals_its_members(rule, layout, threads, monkeypatch, tmp_path):
    monkeypatch.setattr("nexting.learners.traces._work_for_a_thread", lambda width: 1)
    monkeypatch.setattr("nexting.learners.traces.NUMBA_NUM_THREADS", threads)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 50)) * (rng.random((300, 50)) < 0.04)
    signals, discounts = rng.standard_normal((300, 4)), [0, 0.3, 0.6, 0.8]
    horde = nx.Horde(rule, 50, predictions=4)
    values = [horde.step_many(layout(X[:200]), signals[:200], discounts)]
    horde.save(tmp_path / "horde")
    horde = nx.load(tmp_path / "horde")
    for x, row in zip(X[200:], signals[200:], strict=True):
        values.append(horde.predict(x)[None])
        assert_array_equal(horde.step(x, row, discounts), values[-1][0])
    for k, discount in enumerate(discounts):
        alone = nx.ValueFunction(rule, 50)
        assert_allclose(
            np.vstack(values)[:, k], alone.step_many(X, signals[:, k], discount), atol=1e-6
        )
        assert_allclose(horde.weights[k], alone.weights, atol=1e-6)


@pytest.mark.parametrize("trace_decay", [0, 0.5])
def test_a_rule_that_reads_its_old_trace_is_the_same_on_sparse_rows(trace_decay):
    X, discounts = np.tile([[2.0, 0], [0, 2], [-2, 0], [0, 2]], (3, 1)), [0.9, 0.9, 0] * 4
    dense, sparse = (nx.ValueFunction(nx.AutoTIDBD(0.5, trace_decay=trace_decay), 2) for _ in "ab")
    dense.step_many(X, np.ones(12), discounts)
    sparse.step_many(csr_array(X), np.ones(12), discounts)
    assert_allclose(sparse.weights, dense.weights)


def test_a_logistic_return_cannot_pass_one():
    value = nx.ValueFunction(nx.MonteCarlo(), 3, loss="logistic")
    with pytest.raises(nx.InputError, match="add up to 1"):
        value.step(A, 1.0, 0.9)
    with pytest.raises(nx.InputError, match="add up to 1"):
        value.step_many([A, B], [0, 1], 1)


def test_ctrl_c_while_the_waiting_states_move_loses_none(monkeypatch):
    value, pad = nx.ValueFunction(nx.MonteCarlo(nx.LMS(1.0)), 3), np.pad
    value.step_many(csr_array([A, B]), [0, 1], 1)
    with monkeypatch.context() as patch:
        patch.setattr(np, "pad", lambda *args: signal.raise_signal(signal.SIGINT) or pad(*args))
        with pytest.raises(KeyboardInterrupt):
            value.step(sparse(C), 1, 1)
    value.step(sparse(C), 2, 0)
    assert value.weights.tolist() == [3, 2, 0]


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_each_of_a_hordes_predictions_has_its_own_ratio_and_trace_decay(layout):
    rng, rules = np.random.default_rng(0), [nx.TDRC(0.05, decay) for decay in (0, 0.5, 0.9)]
    X = rng.standard_normal((300, 50)) * (rng.random((300, 50)) < 0.04)
    signals, ratios = rng.standard_normal((300, 3)), rng.choice([0, 0.5, 2.5], (300, 3))
    horde = nx.Horde(rules, 50)
    values = [*horde.step_many(layout(X[:290]), signals[:290], 0.8, ratios[:290])]
    values += [horde.step(X[t], signals[t], 0.8, ratios[t]) for t in range(290, 300)]
    for k, rule in enumerate(rules):
        alone = nx.ValueFunction(rule, 50)
        expected = alone.step_many(X, signals[:, k], 0.8, ratios=ratios[:, k])
        assert_allclose(np.array(values)[:, k], expected, atol=1e-6)
        assert_allclose(horde.rule_state["h"][k], alone.rule_state["h"], atol=1e-6)


def test_a_hordes_ratios_may_be_by_row_unless_that_is_ambiguous():
    flat, column = (nx.Horde(nx.TD(0.1), 3, 2) for _ in range(2))
    flat.step_many([A, B, C], np.ones((3, 2)), 0.5, [1, 2, 3])
    column.step_many([A, B, C], np.ones((3, 2)), 0.5, [[1], [2], [3]])
    assert_allclose([flat.weights, column.weights], [[[0.2, 0.3, 0]] * 2] * 2)
    with pytest.raises(nx.InputError, match="for the rows or for the predictions"):
        flat.step_many([A, B], np.ones((2, 2)), 0.5, [1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nx.ValueFunction(nx.TD(), 3).step(A, 0, 1, -1), "ratio is -1"),
        (lambda: nx.ValueFunction(nx.TD(), 3).step(A, 0, 1, np.inf), "ratio is inf"),
        (lambda: nx.ValueFunction(nx.TD(), 3).step_many([A], [0], 1, [1.0]), "ratios="),
        (lambda: nx.ValueFunction(nx.TD(), nx.MLP(3, outputs=2)), "nx.Horde"),
        (lambda: nx.Horde(nx.TD(), 3), "predictions must be"),
        (lambda: nx.Horde([nx.TD()], 3, 2), "2 predictions, but 1 rules"),
        (lambda: nx.Horde([nx.TD(), nx.TDC()], 3), "not in their kind"),
        (lambda: nx.Horde(nx.TD(), nx.MLP(3, outputs=2), 3), "3 predictions, but 2 outputs"),
        (lambda: nx.Horde(nx.TD(), 3, 2).step(A, [0, 0, 0], 1), "signals must have shape"),
        (lambda: nx.Horde(nx.TD(), 3, 2).step(A, [0, 0], [1, 2]), r"discounts\[1\] is 2"),
        (lambda: nx.Horde(nx.SwiftTD(), 3, 2).step(A, [0, 0], 1, [1, 2]), "off-policy"),
    ],
)
def test_bad_ratios_and_hordes_are_named(call, message):
    with pytest.raises(nx.InputError, match=message):
        call()


def test_weights_that_are_set_follow_the_features_after_sparse_rows_have_moved_them():
    horde = nx.Horde(nx.TD(0.1, 0.5), 3, 2)
    horde.step_many(csr_array([C, B]), np.ones((2, 2)), 0.5)
    horde.weights = [[1, 2, 3], [4, 5, 6]]
    assert horde.predict(sparse(C)).tolist() == [3, 6]
    assert horde.weights.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_tdrc_touches_only_live_weights_of_a_sparse_row():
    value = nx.ValueFunction(nx.TDRC(0.1, 0.5), 100_000)
    value.step_many([nx.Sparse([k * 97]) for k in range(1000)], np.ones(1000), 1)
    assert value.method.live.count < 30
