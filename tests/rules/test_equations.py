"""Each rule against its naive twin, worked examples, and the rules that it reduces to."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import kstest

import nexting as nx

rng = np.random.default_rng(0)
X = rng.standard_normal((300, 11)) / 2
Y = X[:, 0] - X[:, 9] + rng.standard_normal(300) / 4
DISCOUNTS = rng.uniform(0.5, 1, 300) * (rng.random(300) > 0.05)

PER_WEIGHT = [
    (nx.LMS(0.05), naive.lms),
    (nx.LMS(np.linspace(0, 0.1, 11), halve_after=50), naive.lms),
    (nx.NLMS(0.5, 0.1), naive.nlms),
    (nx.IDBD(0.2, 0.05), naive.idbd),
    (nx.Autostep(0.9, 0.1, 100), naive.autostep),
    (nx.K1(0.2, 0.05, 0.5), naive.k1),
    (nx.AutoK1(0.2, 0.1, 100), naive.autok1),
    (nx.DiagonalKalman(0.01, 0.5), naive.diagonal_kalman),
    (nx.UPGD(0.05, 0.9, perturbation=0, weight_decay=0.1), naive.upgd),
]
MATRIX = [
    (nx.RLS(0.95, 0.1), naive.rls),
    (nx.RLS(1.0), naive.rls),
    (nx.Kalman(np.linspace(0, 0.1, 11), 0.5, 2.0), naive.kalman),
]
VALUE = [
    (nx.TD(0.05), naive.td),
    (nx.TD(0.05, 0.8, halve_after=100), naive.td),
    (nx.TrueOnlineTD(0.05, 0.8), naive.true_online_td),
    (nx.TIDBD(0.05, 0.05, 0.8), naive.tidbd),
    (nx.AutoTIDBD(0.5, 0.1, 0.8, 100), naive.autotidbd),
    (nx.SwiftTD(0.05, 0.01, 0.8, 0.2, 0.9), naive.swifttd),
    (nx.ObGD(), naive.obgd),
    (nx.Adam(0.01, 0.8), naive.adam),
    (nx.AdaMax(0.01, 0.8), naive.adamax),
    (nx.AdaMax(0.01, 0.8, mean_decay=0), naive.adamax),
    (nx.LSTD(0.8), naive.lstd),
    (nx.LSTD(0.5, 2.0, 0.99), naive.lstd),
    (nx.NStepTD(5, nx.LMS(0.05)), naive.n_step),
    (nx.MonteCarlo(nx.LMS(0.05)), naive.n_step),
]
OFF_POLICY = [
    (nx.TD(0.05), naive.off_policy_td),
    (nx.TD(0.05, 0.8), naive.off_policy_td),
    (nx.TDC(0.05, 0.8, 2.0), naive.gradient_td),
    (nx.GTD2(0.05, 0.8, 2.0), naive.gradient_td),
    (nx.TDRC(0.05, 0.8, 2.0, 0.5), naive.gradient_td),
    (nx.EmphaticTD(0.01), naive.emphatic_td),
    (nx.EmphaticTD(0.01, 0.8), naive.emphatic_td),
    (nx.DifferentialTD(0.05, 0.8, 0.5), naive.differential_td),
    (nx.DifferentialTD(0.05, value_based=False), naive.differential_td),
]
RATIOS = rng.choice([0, 0.5, 1, 2.5], 300)


def learned(rule, X=X, y=Y, **options):
    return nx.Linear(rule, X.shape[1], **options).learn_many(X, y)


def valued(rule, X=X, discounts=DISCOUNTS, ratios=1):
    return nx.ValueFunction(rule, X.shape[1]).step_many(X, Y, discounts, ratios=ratios)


@pytest.mark.parametrize(("rule", "twin"), PER_WEIGHT + MATRIX)
def test_supervised_rule_matches_its_twin(rule, twin):
    assert_allclose(learned(rule), list(twin(rule, X, Y)), atol=1e-10)


@pytest.mark.parametrize(("rule", "twin"), PER_WEIGHT)
def test_logistic_loss_matches_the_twin(rule, twin):
    expected = list(twin(rule, X, Y > 0, logistic=True))
    assert_allclose(learned(rule, y=Y > 0, loss="logistic"), expected, atol=1e-10)


@pytest.mark.parametrize(("rule", "twin"), VALUE)
def test_value_rule_matches_its_twin(rule, twin):
    assert_allclose(valued(rule), list(twin(rule, X, Y, DISCOUNTS)), atol=1e-9)


@pytest.mark.parametrize(("rule", "twin"), OFF_POLICY)
def test_off_policy_rule_matches_its_twin_on_dense_and_sparse_rows(rule, twin):
    thin = X * (abs(X) > 0.6)
    expected = list(twin(rule, thin, Y, DISCOUNTS, RATIOS))
    assert_allclose(valued(rule, thin, ratios=RATIOS), expected, atol=1e-10)
    assert_allclose(valued(rule, csr_array(thin), ratios=RATIOS), expected, atol=1e-6)
    value, steps = nx.ValueFunction(rule, 11), zip(thin, Y, DISCOUNTS, RATIOS, strict=True)
    assert_allclose([value.step(*step) for step in steps], expected, atol=1e-10)


def test_off_policy_reductions():
    td = valued(nx.TD(0.02, 1.0), ratios=RATIOS)
    for rule in nx.TDC, nx.TDRC, nx.EmphaticTD:
        assert_allclose(valued(rule(0.02, 1.0), ratios=RATIOS), td, atol=1e-12)
    assert_allclose(valued(nx.DifferentialTD(0.02, 1.0, 0), ratios=RATIOS), td, atol=1e-12)
    assert_allclose(valued(nx.TDRC(correction_decay=0)), valued(nx.TDC()), atol=1e-12)


def test_tabular_differential_td_keeps_its_average_at_eta_times_the_sum_of_its_values():
    value = nx.ValueFunction(nx.DifferentialTD(0.1, step_size_ratio=0.25), 11)
    value.step_many(np.eye(11)[X.argmax(axis=1)], Y + 3, 1, ratios=RATIOS)
    assert value.rule_state["average_reward"] == pytest.approx(0.25 * value.weights.sum())


def test_upgds_noise_is_normal_and_new_for_each_weight_step_and_seed():
    def noise(seed):
        rule = nx.UPGD(1.0, perturbation=1.0, weight_decay=0, seed=seed)
        model = nx.Linear(rule, 5000, record_every=1)
        model.learn_many(np.zeros((2, 5000)), [0, 0])
        return np.diff(model.history.weights, axis=0, prepend=0)

    draws = np.vstack([noise(0), noise(1)])
    assert kstest(draws.ravel(), "norm").pvalue > 0.01
    assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(5), atol=0.05)


def test_replacing_traces_match_the_twin():
    rule, binary = nx.TD(0.05, 0.9, replacing=True), (X > 0.2).astype(float)
    assert_allclose(valued(rule, binary), list(naive.td(rule, binary, Y, DISCOUNTS)), atol=1e-10)


@pytest.mark.parametrize(
    ("rule", "weights", "step_sizes"),
    [
        (nx.IDBD, [1.560204066, 0.481032127], [0.314452720, 0.241118546]),
        (nx.Autostep, [1.301084289, 0.414283725], [0.209807456, 0.160725127]),
        (nx.K1, [1.007130644, 0.187300497], [0.299143537, 0.243258401]),
    ],
)
def test_supervised_worked_example(rule, weights, step_sizes):
    model = nx.Linear(rule(step_size=0.25, meta_step_size=0.1), 2)
    model.learn_many([[1, 2], [-1, 0.5], [2, 1], [0.5, -1]], [1, -2, 3, 0.5])
    assert_allclose(model.weights, weights, atol=1e-9)
    assert_allclose(model.step_sizes, step_sizes, atol=1e-9)


def test_td_worked_examples():
    states = [[1, 2], [-1, 0.5], [2, 1], [0.5, -1], [1, 1], [1, 0], [0, 1]]
    example = states, [0, 1, -2, 3, 0.5, 1, -1], 0.9
    values = nx.ValueFunction(nx.TrueOnlineTD(0.05, 0.8), 2).step_many(*example)
    assert_allclose(values, [0, 0, 0.2, 0.11428, 0.605047182, 0.421485542, 0.336959986], atol=1e-9)
    swift = nx.ValueFunction(nx.SwiftTD(0.05, 0.01, 0.8, max_rate=0.2, step_size_decay=0.9), 2)
    expected = [0, 0, 0.16, 0.09238224, 0.470555596, 0.339220282, 0.246801982]
    assert_allclose(swift.step_many(*example), expected, atol=1e-9)
    assert_allclose(swift.weights, [0.306187138, 0.207686971], atol=1e-9)
    assert_allclose(swift.step_sizes, [0.029270212, 0.029522366], atol=1e-9)


def test_supervised_reductions():
    assert_allclose(learned(nx.IDBD(0.05, 0)), learned(nx.LMS(0.05)), atol=1e-12)
    assert_allclose(learned(nx.Autostep(0.01, 0)), learned(nx.LMS(0.01)), atol=1e-12)
    assert_allclose(learned(nx.K1(0.5, 0, noise=2)), learned(nx.NLMS(1, 4)), atol=1e-12)
    assert_allclose(learned(nx.Kalman(0, 1, 10)), learned(nx.RLS(1, 0.1)), atol=1e-12)


def test_value_reductions():
    one_step = valued(nx.NStepTD(1, nx.LMS(0.05)))
    assert_allclose(valued(nx.TD(0.05, 1e-300)), one_step, atol=1e-12)
    assert_allclose(valued(nx.TrueOnlineTD(0.05, 0)), one_step, atol=1e-12)
    assert_allclose(valued(nx.TIDBD(0.05, 0, 0.8)), valued(nx.TD(0.05, 0.8)), atol=1e-12)
    unbounded = nx.SwiftTD(0.05, 0, 0.8, max_rate=1e9)
    assert_allclose(valued(unbounded), valued(nx.TrueOnlineTD(0.05, 0.8)), atol=1e-12)
    assert_allclose(valued(nx.NStepTD(10**9)), valued(nx.MonteCarlo()), atol=1e-12)
    no_future = valued(nx.TIDBD(0.2, 0.05, 0.8), discounts=0)
    assert_allclose(no_future, valued(nx.IDBD(0.2, 0.05), discounts=0), atol=1e-12)


def test_idbd_has_no_hidden_bounds():
    """Its two exact invariances would break under any clip on β."""
    base = learned(nx.IDBD(0.05, 0.02))
    for s in 1e-6, 1e6:
        assert_allclose(learned(nx.IDBD(0.05 / s**2, 0.02), X * s), base, atol=1e-9)
        assert_allclose(learned(nx.IDBD(0.05, 0.02 / s**2), y=Y * s) / s, base, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_autostep_ignores_the_targets_units(scale):
    assert_allclose(learned(nx.Autostep(), y=Y * scale) / scale, learned(nx.Autostep()), atol=1e-9)


def test_swifttd_keeps_step_sizes_above_the_floor_on_large_targets():
    value = nx.ValueFunction(nx.SwiftTD(), 11)
    assert np.isfinite(value.step_many(np.tile(X, (9, 1)), np.tile(Y, 9) * 1e3, 0)).all()
    assert value.step_sizes.min() >= 0.99e-10


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
@pytest.mark.parametrize("idle", ["zero rows", "zero column", "twin column"])
def test_rls_cannot_wind_up_and_keeps_tracking(idle, scale):
    inputs = np.random.default_rng(1).standard_normal((101_000, 4))
    if idle == "zero rows":
        inputs[:100_000] = 0
    else:
        inputs[:, 3] = inputs[:, 2] * (idle == "twin column")
    y = inputs[:, 0] + inputs[:, 2] * np.where(np.arange(len(inputs)) < 100_400, 1, -1)
    errors = learned(nx.RLS(0.98), inputs * scale, y) - y
    assert np.abs(errors[-100:]).max() < 0.01


def test_lstd_with_forgetting_survives_a_feature_that_never_comes():
    states = np.eye(3)[np.arange(100_000) % 2]
    value = nx.ValueFunction(nx.LSTD(0.5, forgetting=0.98), 3)
    value.step_many(states, np.repeat([1.0, 2.0], [99_000, 1000]), 0.5)
    assert_allclose(value.weights, [4, 4, 0], atol=1e-3)


@pytest.mark.parametrize("rule", [nx.IDBD(), nx.Autostep(), nx.K1()])
def test_logistic_rules_recover_when_a_separable_problem_flips(rule):
    inputs = np.random.default_rng(2).standard_normal((60_000, 3))
    y = (inputs[:, 0] > 0) ^ (np.arange(len(inputs)) >= 50_000)
    assert np.mean((learned(rule, inputs, y, loss="logistic") > 0.5)[-1000:] == y[-1000:]) > 0.9


@pytest.mark.parametrize("max_rate", np.linspace(0.05, 0.5, 10))
def test_swifttd_is_not_reset_by_rounding_at_its_ceiling(max_rate):
    value = nx.ValueFunction(nx.SwiftTD(1.0, 0, max_rate=max_rate, step_size_decay=0.5), 1)
    value.start([1])
    assert value.step_sizes[0] == pytest.approx(max_rate)
