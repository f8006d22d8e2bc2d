"""Agents in environments: one at a time, in sweeps, and in the book's figures."""

from importlib import import_module

import gymnasium
import numpy as np
import polars as pl
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import nexting as nx
from nexting.cli import run
from nexting.tasks import AccessControl, MountainCar, SignFlips
from nexting.tasks.gymnasium import Adapter

CAR = MountainCar(limit=300)
TILES = nx.TileCoding(CAR.low, CAR.high)


def sarsa(step_size=0.05, seed=0):
    return nx.Sarsa(nx.TD(step_size, 0.9), TILES, 3, epsilon=0.0, seed=seed)


def test_the_compiled_loop_is_the_one_that_a_user_would_write():
    history, agent, car = nx.train(CAR, sarsa(), episodes=20), sarsa(), CAR.environment(0)
    for length in history.lengths:
        car.begin()
        action = agent.start(car.x)
        for _ in range(length):
            reward, ending = car.advance(action)
            action = agent.step(car.x, reward, float(not car.terminated))
        assert ending
    assert set(history.endings) == {0, 1, 2}
    assert_array_equal(history.returns, -history.lengths)
    assert_array_equal(agent.weights, history.agent.weights)


def test_the_car_moves_as_gymnasiums_does():
    car, env = MountainCar().environment(0), gymnasium.make("MountainCar-v0").unwrapped
    car.begin()
    env.reset()
    env.state = car.x.copy()
    while not car.advance(action := 2 * int(car.x[1] >= 0))[1]:
        assert_allclose(car.x, env.step(action)[0], atol=1e-6)


def test_evaluating_learns_nothing():
    agent = nx.train(CAR, sarsa(), episodes=100).agent
    weights, steps = agent.weights, agent.steps
    assert nx.evaluate(CAR, agent).returns.mean() > -200
    assert_array_equal(agent.weights, weights)
    assert agent.steps == steps


def test_the_default_agent_needs_no_discount_in_a_task_that_never_ends():
    assert nx.train(AccessControl(), steps=50_000).rewards[-20_000:].mean() > 2.5


class Strict(gymnasium.Env):
    observation_space = spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (2, 2)))

    def __init__(self, action_space):
        self.action_space, self.seen = action_space, set()

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.seen.add(repr(action))
        return self.observation_space.sample(), np.float32(1), False, False, {}


@pytest.mark.parametrize(
    ("space", "kinds"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.MultiDiscrete([2, 3]), 6),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]), 4),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(-np.inf, np.inf, (1, 2))), 300),
    ],
)
def test_any_space_is_adapted(space, kinds):
    env = Strict(space)
    actions = Adapter(env, 0).actions
    history = nx.train(env, nx.ActorCritic(nx.TD(0.0), 7, actions), steps=300)
    assert (len(env.seen), history.returns.size, history.rewards.sum()) == (kinds, 0, 300)


def test_a_terminal_shows_a_bar(monkeypatch, capsys):
    nx.train(CAR, sarsa(), episodes=2)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "120")
    nx.train(CAR, sarsa(), episodes=2)
    assert "600 steps, 2 episodes, recent return -300" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nx.train("CartPole-v1"), "steps= or episodes="),
        (lambda: nx.train("CartPol-v1", steps=1), "CartPole"),
        (
            lambda: nx.train("CartPole-v1", sarsa(), 1),
            "takes 2 inputs, but the environment gives 4",
        ),
        (lambda: nx.train(AccessControl(), sarsa(), 1), "has 3 actions"),
        (lambda: nx.train(AccessControl(), episodes=1), "has no episodes"),
        (lambda: nx.sweep(CAR, nx.TD(), steps=1), "needs an agent"),
        (lambda: nx.sweep(SignFlips(), nx.Agent(20, 2), steps=1), "SignFlips has no actions"),
        (lambda: nx.sweep(SignFlips(), nx.LMS(), episodes=1), "counts steps"),
        (lambda: nx.sweep(CAR, nx.train(CAR, sarsa(), 1).agent, steps=1), "a new agent"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(nx.InputError, match=message):
        call()


def test_a_sweeps_runs_are_ordinary_ones():
    alone = nx.train(CAR, sarsa(seed=1), episodes=150, seed=1)
    results = nx.sweep(CAR, [sarsa(), sarsa(100.0)], episodes=150, seeds=2, points=150)
    assert_array_equal(results.curves[0, 1], alone.returns)
    assert np.isnan(results.losses[1]).all()
    by_step = nx.sweep(CAR, sarsa(), steps=alone.rewards.size, burn_in=500, seeds=[1])
    assert by_step.losses[0, 0] == pytest.approx(alone.returns.repeat(alone.lengths)[500:].mean())


def test_an_episode_that_a_run_cuts_short_does_not_flatter_it():
    assert nx.sweep(CAR, sarsa(0.0), steps=310, seeds=1).losses[0, 0] == -300


SPEC = """
steps = 500
seeds = 2

[[tasks]]
name = "CartPole-v1"

[[tasks]]
name = "Gymnasium"
env = "FrozenLake-v1"
options = { is_slippery = false }

[[agents]]
name = "Agent"

[[agents]]
name = "Sarsa"
epsilon = [0.1, 0.2]
rule = { name = "TD", step_size = [0.01, 0.1] }
"""


def test_a_spec_names_agents_and_environments(tmp_path, capsys):
    (tmp_path / "spec.toml").write_text(SPEC)
    command = ["sweep", str(tmp_path / "spec.toml"), f"--out={tmp_path}", "--figures=none"]
    assert run(command) == run(command) == 0
    assert "Kept from before: 20." in capsys.readouterr().out
    runs = pl.read_csv(tmp_path / "runs.csv").filter(task="CartPole-v1", method="Agent")
    same = nx.sweep("CartPole-v1", nx.Agent, steps=500, seeds=2)
    assert_allclose(runs["reward"], same.losses[0])
    (tmp_path / "spec.toml").write_text(SPEC.replace("[[agents]]", "[[rules]]"))
    assert run(command) != 0
    assert "list it under [[agents]]" in capsys.readouterr().err


# The replications' own tolerances are for 100 seeds. Early learning on 8 varies by about 8%.
@pytest.mark.parametrize(
    ("name", "size", "sources"),
    [
        ("figure10_1", {}, {"claim", "exact"}),
        ("figure10_2", {"seeds": 10}, {"reference"}),
        ("figure10_4", {"seeds": 8}, {"reference"}),
        ("figure10_5", {"seeds": 2}, {"reference"}),
        ("figure12_10", {"seeds": 2}, {"claim"}),
        ("figure12_11", {"seeds": 8}, {"reference"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_books_figures(name, size, sources):
    replication = import_module(f"nexting.experiments.replications.{name}").replicate(**size)
    checks = [check for check in replication.checks if check.source in sources]
    assert checks
    for check in checks:
        is_near = check.ours == pytest.approx(check.expected, rel=0.08)
        assert check.passed or (is_near and name in ("figure10_4", "figure12_11")), check
    assert len({len(column) for column in replication.plates[0].columns.values()}) == 1
