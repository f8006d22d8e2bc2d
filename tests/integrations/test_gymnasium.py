"""Policy evaluation on scripted environments with known values, and on the real ones."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import nexting as nx
from nexting.errors import InputError
from nexting.integrations.gymnasium import evaluate_policy, stretches


class Corridor(gym.Env):
    """One step along for a reward of 1, from cell 0 to the last, where it ends as told."""

    action_space = gym.spaces.Discrete(1)

    def __init__(self, length, terminated=True, truncated=False):
        self.observation_space = gym.spaces.Discrete(8)
        self.length, self.ending = length, (terminated, truncated)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell += 1
        return (
            self.cell % 8,
            1.0,
            *(self.ending if self.cell == self.length else (False, False)),
            {},
        )


class Treadmill(Corridor):
    """The same, but every cell looks alike."""

    def step(self, action):
        return 0, *super().step(action)[1:]


def vector(mode, *environments):
    return SyncVectorEnv([lambda env=env: env for env in environments], autoreset_mode=mode)


def learned(env, steps=3000, rule=None):
    value = nx.ValueFunction(rule or nx.TD(0.1, trace_decay=0.5), 8)
    episodes = evaluate_policy(value, env, steps=steps, discount=0.9)
    return value.weights, episodes


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_a_time_limit_is_not_an_ending(mode):
    first, second = (Treadmill(5, terminated=False, truncated=True) for _ in range(2))
    weights, episodes = learned(vector(mode, first, second) if mode else first)
    assert weights[0] == pytest.approx(10)
    assert not episodes.terminated.any()


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_terminated_wins_when_both_are_set(mode):
    first, second = (Treadmill(1, terminated=True, truncated=True) for _ in range(2))
    weights, episodes = learned(vector(mode, first, second) if mode else first)
    assert weights[0] == pytest.approx(1)
    assert episodes.terminated.all()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_step_after_an_ending_is_never_learned_from(mode):
    # Learning from it would give the last cell, 3, the discounted value of the first.
    weights, episodes = learned(vector(mode, Corridor(3), Corridor(3)))
    np.testing.assert_allclose(weights, [2.71, 1.9, 1, 0, 0, 0, 0, 0])
    assert episodes.lengths.tolist() == [3] * 1000
    np.testing.assert_allclose(episodes.returns, 2.71)
    assert episodes.predictions[[0, -1]] == pytest.approx([0, 2.71])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_environments_out_of_step_each_keep_their_own_order(mode):
    env = vector(mode, Corridor(2), Corridor(5, terminated=False, truncated=True))
    found = list(stretches(env, steps=101, discount=0.9))
    assert sum(len(stretch.X) for stretch in found) == 101
    for stretch in found:
        cells = np.vstack([stretch.first, stretch.X]).argmax(axis=1)
        assert cells.tolist() == list(range(len(cells)))
    whole = {(s.environment, *s.discounts) for s in found if s.terminated or s.truncated}
    assert whole == {(0, 0.9, 0), (1, 0.9, 0.9, 0.9, 0.9, 0.9)}


def test_an_episode_longer_than_a_stretch_keeps_its_trace():
    steps, rule = 20_000, nx.TD(0.001, trace_decay=0.9)
    weights, episodes = learned(Corridor(steps), steps, rule)
    direct = nx.ValueFunction(rule, 8)
    X = np.eye(8)[np.arange(steps + 1) % 8]
    direct.step_many(X, np.ones(steps + 1), [0.9] * steps + [0])
    np.testing.assert_array_equal(weights, direct.weights)
    assert (episodes.lengths.tolist(), episodes.returns) == ([steps], pytest.approx([10]))


def monte_carlo(env, policy, discount, episodes):
    """States and their realised returns, from a plain loop over fresh episodes."""
    states, returns = [], []
    for seed in range(1000, 1000 + episodes):
        observation, rewards, terminated = env.reset(seed=seed)[0], [], False
        while not terminated:
            states.append(observation)
            observation, reward, terminated, _, _ = env.step(policy(observation))
            rewards.append(reward)
        returns += [np.polyval(rewards[t:][::-1], discount) for t in range(len(rewards))]
    return np.array(states), np.array(returns)


def test_mountain_car_matches_monte_carlo_returns():
    def pump(observation):
        return 2 if observation[1] >= 0 else 0

    env = gym.make("MountainCar-v0")
    tiles = nx.TileCoding(env.observation_space.low, env.observation_space.high)
    value = nx.ValueFunction(nx.TrueOnlineTD(0.1 / 8, trace_decay=0.9), tiles)
    episodes = evaluate_policy(value, env, pump, steps=15_000, discount=0.99)
    assert episodes.terminated.all()
    states, returns = monte_carlo(env, pump, 0.99, 20)
    assert np.mean((value.predict_many(states) - returns) ** 2) < 0.02 * returns.var()


def test_vectorised_cart_pole_matches_monte_carlo_returns():
    bounds = np.array([2.4, 2.0, 0.21, 3.0])
    tiles = nx.TileCoding(-bounds, bounds, tiles=6, tilings=16, size=2**14)
    value = nx.ValueFunction(nx.TD(0.2 / 16, 0.8, halve_after=20_000), tiles)
    evaluate_policy(value, gym.make_vec("CartPole-v1", 16), steps=150_000, discount=0.9)
    rng = np.random.default_rng(0)
    states, returns = monte_carlo(gym.make("CartPole-v1"), lambda _: rng.integers(2), 0.9, 300)
    # Random actions make single returns noisy, so compare the averages of five ranks of states.
    predictions = value.predict_many(states)
    ranks = np.array_split(np.argsort(predictions), 5)
    expected = [returns[rank].mean() for rank in ranks]
    np.testing.assert_allclose([predictions[rank].mean() for rank in ranks], expected, atol=0.5)
    assert np.ptp(expected) > 5


def test_cart_poles_own_bounds_are_refused_by_dimension():
    space = gym.make("CartPole-v1").observation_space
    with pytest.raises(InputError, match="Dimension 1 is unbounded"):
        nx.TileCoding(space.low, space.high)


def test_a_seed_fixes_random_actions_but_does_not_repeat_an_episode():
    def lengths(seed):
        value = nx.ValueFunction(nx.TD(), 4)
        return evaluate_policy(
            value, gym.make("CartPole-v1"), steps=300, seed=seed
        ).lengths.tolist()

    assert lengths(1) == lengths(1) != lengths(2)
    assert len(set(lengths(1))) > 1


@pytest.mark.parametrize(
    ("width", "settings", "message"),
    [
        (8, {"steps": 0}, "steps"),
        (8, {"steps": 5, "discount": 2}, "discount"),
        (3, {"steps": 5}, "8"),
    ],
)
def test_bad_arguments_are_named(width, settings, message):
    with pytest.raises(InputError, match=message):
        evaluate_policy(nx.ValueFunction(nx.TD(), width), Corridor(3), **settings)


def test_a_name_is_not_an_environment():
    with pytest.raises(InputError, match=r"gymnasium\.make"):
        evaluate_policy(nx.ValueFunction(nx.TD(), 4), "CartPole-v1", steps=5)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_infos_may_come_as_a_list(mode):
    def treadmills():
        return vector(mode, *(Treadmill(5, terminated=False, truncated=True) for _ in range(2)))

    listed = gym.wrappers.vector.DictInfoToList(treadmills())
    np.testing.assert_array_equal(learned(listed, 100)[0], learned(treadmills(), 100)[0])
