"""What must hold for every agent, and what the default one can do."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nexting as nx
from nexting.tasks import MountainCar

rng = np.random.default_rng(0)
X, R = rng.random((300, 2)), rng.standard_normal(300)
DISCOUNTS = 0.9 * (np.arange(300) % 37 > 0)
TILES = nx.TileCoding([0, 0], [1, 1], tiles=2, tilings=4)
AGENTS = {
    "Agent": lambda: nx.Agent(2, 3),
    "Sarsa": lambda: nx.Sarsa(nx.TrueOnlineTD(0.05, 0.9), TILES, 3, anneal=200),
    "n-step": lambda: nx.Sarsa(nx.NStepTD(5, nx.LMS(0.05)), TILES, 3),
    "QLearning": lambda: nx.QLearning(nx.TD(0.01, 0.5), 2, 3, scale_inputs=True),
    "continuous": lambda: nx.ActorCritic(nx.TD(0.01, 0.5), 2, ([-1, 0], [1, 5])),
}
every_agent = pytest.mark.parametrize("make", AGENTS.values(), ids=AGENTS)


def live(agent, span=slice(None)):
    return list(map(agent.step, X[span], R[span], DISCOUNTS[span]))


@every_agent
def test_a_saved_or_copied_agent_goes_on_exactly(make, tmp_path):
    agent, unbroken = make(), make()
    live(agent, slice(150))
    agent.save(tmp_path / "agent")
    twins = nx.load(tmp_path / "agent"), copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))
    expected = live(unbroken)[150:]
    for twin in agent, *twins:
        assert_array_equal(live(twin, slice(150, None)), expected)
        assert_array_equal(twin.functions[0].weights, unbroken.functions[0].weights)


@every_agent
def test_acting_and_bad_input_change_nothing(make):
    agent, actions = make(), []
    bad = [([np.nan, 0], 0, 1), ([0, 0, 0], 0, 1), (X[0], np.inf, 1), (X[0], 0, 1.5), ("x", 0, 1)]
    for t in range(300):
        actions.append(agent.step(X[t], R[t], DISCOUNTS[t]))
        agent.act(1e3 * X[t], explore=t % 2)
        with pytest.raises(nx.InputError):
            agent.step(*bad[t % len(bad)])
    assert_array_equal(actions, live(make()))


def test_any_array_of_numbers_will_do():
    whole = (X * 10).round()
    kinds = whole, whole.tolist(), whole.astype(int), whole.astype("f4"), np.asfortranarray(whole)
    first, *others = (list(map(nx.Agent(2, 3).step, each, R, DISCOUNTS)) for each in kinds)
    assert all(actions == first for actions in others)


def test_sparse_rows_are_the_same_as_their_map():
    mapped, given = (
        AGENTS["Sarsa"](),
        nx.Sarsa(nx.TrueOnlineTD(0.05, 0.9), TILES.width, 3, anneal=200),
    )
    rows = [nx.Sparse(TILES.transform([x]).indices) for x in X]
    assert list(map(given.step, rows, R, DISCOUNTS)) == live(mapped)


def test_continuous_actions_keep_to_their_bounds():
    actions = np.array(live(AGENTS["continuous"]()))
    assert_array_equal([actions.min(axis=0), actions.max(axis=0)], [[-1, 0], [1, 5]])


def test_divergence_is_an_error():
    with pytest.raises(nx.DivergenceError, match="Sarsa diverged at step"):
        live(nx.Sarsa(nx.TD(1e6), 2, 3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nx.Agent(2, 0), "actions must be a whole number"),
        (lambda: nx.Agent(2, (1, -1)), "cannot lie from 1 to -1"),
        (lambda: nx.Sarsa(nx.TD(), 2, (-1, 1)), "use nx.ActorCritic"),
        (lambda: nx.Sarsa(nx.TD(), 2, 2, epsilon=2), "epsilon is 2"),
        (lambda: nx.ActorCritic(nx.TD(), 2, 2, nx.SwiftTD()), "cannot train an actor"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(nx.InputError, match=message):
        make()


def test_the_default_agent_takes_plain_spaces():
    env = gymnasium.make("Pendulum-v1")
    assert repr(nx.Agent(env.observation_space, env.action_space)) == repr(nx.Agent(3, (-2, 2)))


def test_the_default_agent_finds_a_distant_reward():
    assert nx.train(MountainCar(limit=200), steps=40_000).lengths[-20:].mean() < 190


def test_the_default_agent_has_no_units():
    scaled = list(map(nx.Agent(2, 3).step, X * 2.0**40, R * 2.0**-40, DISCOUNTS))
    assert scaled == live(nx.Agent(2, 3))


def test_the_default_agent_balances_a_pole_and_again_when_its_actions_are_swapped():
    first = nx.train("CartPole-v1", steps=30_000)
    env = gymnasium.make("CartPole-v1")
    swapped = gymnasium.wrappers.TransformAction(env, lambda a: 1 - a, env.action_space)
    second = nx.train(swapped, first.agent, steps=40_000)
    assert second.returns[:3].mean() < 50
    assert min(np.sort(each.returns)[-10] for each in (first, second)) > 400


@pytest.mark.parametrize(("x_scale", "reward_scale"), [(1e-4, 1), (1e4, 1), (1, 1e-4), (1, 1e4)])
def test_the_default_agent_outlasts_wild_values_and_a_change_of_units(x_scale, reward_scale):
    agent, signs, hits = nx.Agent(1, 2), np.sign(np.random.default_rng(0).normal(size=16_000)), []
    for t, sign in enumerate(signs):
        has_changed, wild = t >= 2000, 1e9 ** (t == 1000)
        x = [sign * x_scale**has_changed * wild]
        hits.append(agent.start(x) == ((sign > 0) ^ has_changed))
        agent.step(x, hits[-1] * reward_scale**has_changed * wild, 0.0)
    assert np.mean(hits[-1000:]) > 0.9
