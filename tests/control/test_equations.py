"""Each agent beside a twin that is written from the book's boxes, and is told its actions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nexting as nx

STEPS, ACTIONS, ALPHA, LAMBDA = 400, 3, 0.05, 0.7
rng = np.random.default_rng(0)
X, R = rng.random((STEPS, 2)), rng.standard_normal(STEPS)
DISCOUNTS = 0.9 * (np.arange(STEPS) % 23 > 0)
TILES = nx.TileCoding([0, 0], [1, 1], tiles=2, tilings=2)
LAYOUTS = {"dense": (2, X), "sparse": (TILES, TILES.transform(X).toarray())}
either_layout = pytest.mark.parametrize("layout", LAYOUTS)


def actions_of(agent, discounts=DISCOUNTS):
    return [agent.start(X[0]), *map(agent.step, X[1:], R[1:], discounts[1:])]


def pairs(F, A):
    """x(s, a) for each step."""
    return np.einsum("ta,ti->tai", np.eye(ACTIONS)[A], F)


@pytest.mark.parametrize("clearing", [False, True])
@either_layout
def test_sarsa_lambda_with_replacing_traces(layout, clearing):
    features, F = LAYOUTS[layout]
    agent = nx.Sarsa(nx.TD(ALPHA, LAMBDA, replacing=True), features, ACTIONS, clearing=clearing)
    twin = nx.ValueFunction(agent.rule, ACTIONS * F.shape[1])
    x = pairs(F, A := actions_of(agent))
    twin.step_many(x.reshape(STEPS, -1), R, DISCOUNTS)
    assert np.allclose(agent.weights.ravel(), twin.weights, atol=1e-5) != clearing
    if layout == "sparse":
        w, z = np.zeros((2, *x.shape[1:]))
        for t in range(STEPS - 1):
            z[:, F[t] > 0] *= not clearing
            z[A[t], F[t] > 0] = 1
            w += ALPHA * (R[t + 1] + np.sum(w * (DISCOUNTS[t + 1] * x[t + 1] - x[t]))) * z
            z *= DISCOUNTS[t + 1] * LAMBDA
        assert_allclose(agent.weights, w, atol=1e-5)


@pytest.mark.parametrize(
    "rule",
    [nx.NStepTD(4, nx.LMS(ALPHA)), nx.MonteCarlo(), nx.TrueOnlineTD(ALPHA, LAMBDA), nx.SwiftTD()],
    ids=lambda rule: type(rule).__name__,
)
def test_sarsa_is_prediction_on_pairs(rule):
    F = LAYOUTS["sparse"][1]
    agent, twin = nx.Sarsa(rule, TILES, ACTIONS), nx.ValueFunction(rule, ACTIONS * TILES.width)
    twin.step_many(pairs(F, actions_of(agent)).reshape(STEPS, -1), R, DISCOUNTS)
    assert_allclose(agent.weights.ravel(), twin.weights, atol=1e-4)


def test_differential_sarsa():
    agent = nx.Sarsa(nx.DifferentialTD(ALPHA, step_size_ratio=0.5), 2, ACTIONS)
    x, w, average = pairs(X, actions_of(agent, np.ones(STEPS))), np.zeros((ACTIONS, 2)), 0
    for t in range(STEPS - 1):
        delta = R[t + 1] - average + np.sum(w * (x[t + 1] - x[t]))
        average, w = average + 0.5 * ALPHA * delta, w + ALPHA * delta * x[t]
    assert_allclose(agent.weights, w)
    assert agent.rule_state["average_reward"] == pytest.approx(average)


@either_layout
def test_watkins_q_lambda(layout):
    features, F = LAYOUTS[layout]
    agent = nx.QLearning(nx.TD(ALPHA, LAMBDA), features, ACTIONS, epsilon=0.3)
    x = pairs(F, A := actions_of(agent))
    w, z = np.zeros((2, *x.shape[1:]))
    for t in range(STEPS - 1):
        q, z = w @ F[t + 1], z + x[t]
        w = w + ALPHA * (R[t + 1] + DISCOUNTS[t + 1] * q.max() - np.sum(w * x[t])) * z
        z *= DISCOUNTS[t + 1] * LAMBDA * (q[A[t + 1]] == q.max())
    assert_allclose(agent.weights, w, atol=1e-5)


def softmax_objective(h, action, bonus, barrier):
    log_pi = h - np.logaddexp.reduce(h)
    return log_pi[action] - bonus * np.exp(log_pi) @ log_pi + barrier * log_pi.mean()


def gaussian_objective(h, action, bonus, barrier):
    sigma = np.logaddexp(0, h[1]) + 1e-6
    return -(((action[0] - h[0]) / sigma) ** 2) / 2 + (bonus - 1) * np.log(sigma)


@pytest.mark.parametrize(
    ("actions", "objective"),
    [(ACTIONS, softmax_objective), ((-np.inf, np.inf), gaussian_objective)],
)
def test_actor_critic_climbs_its_objective(actions, objective):
    rules = {"rule": nx.TD(ALPHA, LAMBDA), "actor_rule": nx.TD(0.01, 0.5)}
    agent = nx.ActorCritic(**rules, features=2, actions=actions, entropy=0.1, barrier=0.2)
    A, (w, z), (theta, trace) = actions_of(agent), np.zeros((2, 2)), [0 * agent.actor.weights] * 2
    for t in range(STEPS - 1):
        delta = R[t + 1] + w @ (DISCOUNTS[t + 1] * X[t + 1] - X[t])
        h, given = theta @ X[t], (A[t], 0.1 * np.sign(delta), 0.2 * np.sign(delta))
        nudges = 1e-6 * np.eye(h.size)
        slopes = [(objective(h + d, *given) - objective(h - d, *given)) / 2e-6 for d in nudges]
        z = DISCOUNTS[t] * LAMBDA * z + X[t]
        trace = DISCOUNTS[t] * 0.5 * trace + np.outer(slopes, X[t])
        w, theta = w + ALPHA * delta * z, theta + 0.01 * delta * trace
    assert_allclose(agent.critic.weights, w)
    assert_allclose(agent.actor.weights, theta, atol=1e-6)


def test_a_time_limit_bootstraps():
    agent = nx.Sarsa(nx.TD(0.1, 0.5), 1, actions=1)
    for _ in range(1000):
        agent.start([1.0])
        for _ in range(5):
            agent.step([1.0], 1.0, 0.9)
    assert agent.action_values([1.0]) == pytest.approx([10])
