"""One agent's life in one environment, in a call."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Floats, Indices
from nexting.control.agent import Agent
from nexting.control.controller import Controller
from nexting.errors import InputError, whole
from nexting.learners.inputs import numbers
from nexting.tasks.control import ControlTask, Episodes, Interaction, Steps, require_suited
from nexting.tasks.gymnasium import GivenEnvironment, Gymnasium

RECENT = 20  # episodes, whose mean return is shown


@dataclass(frozen=True, eq=False)
class History:
    """What happened. An episode that was still going on has its `rewards`, but no return.

    Attributes:
        agent: The one that acted.
        rewards: Each step's.
        endings: For each step, 1 if its episode terminated, 2 if it was truncated, or else 0.
    """

    agent: Controller
    rewards: Floats
    endings: NDArray[np.int8]

    @cached_property
    def ends(self) -> Indices:
        """The number of steps that had been taken when each episode ended."""
        return np.flatnonzero(self.endings) + 1

    @cached_property
    def lengths(self) -> Indices:
        """Each episode's number of steps."""
        return np.diff(self.ends, prepend=0)

    @cached_property
    def returns(self) -> Floats:
        """Each episode's sum of rewards, with no discount."""
        return Episodes().add(Steps(self.rewards, self.endings))[0]

    def __repr__(self) -> str:
        counts = f"{self.rewards.size:,} steps, {self.ends.size:,} episodes"
        return f"History({counts}, {_lately(self.returns, self.rewards)})"


def train(
    env: Any,
    agent: Controller | None = None,
    steps: int | None = None,
    *,
    episodes: int | None = None,
    discount: float | None = None,
    seed: int = 0,
    progress: bool = True,
) -> History:
    """Let an agent learn in an environment, from a new episode on.

    Args:
        env: A Gymnasium environment or its name, or a control task from `nexting.tasks`.
        agent: By default a new `Agent` that suits it.
        steps, episodes: How many of either. With both, it stops at the first to run out.
        discount: γ. By default the task's, which for Gymnasium is 0.99.
        seed: For the environment, and for a new agent.
        progress: Whether to show a bar, on a terminal or in a notebook.

    >>> history = nx.train("CartPole-v1", steps=20_000)
    >>> bool(history.returns[-10:].mean() > 5 * history.returns[:10].mean())
    True
    """
    task = _task(env, discount)
    if agent is None:
        agent = Agent(task.inputs, task.actions, seed)
    return _live(task, agent, seed, None, steps, episodes, progress)


def evaluate(
    env: Any,
    agent: Controller,
    steps: int | None = None,
    *,
    episodes: int | None = None,
    explore: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> History:
    """Let an agent act in an environment, and learn nothing.

    Args:
        env, agent, seed, progress: As for `train`.
        steps, episodes: Likewise. With neither, 10 episodes or 100,000 steps.
        explore: Whether to draw actions as in learning, or else to take the best.

    >>> agent = nx.Agent(inputs=4, actions=2)
    >>> nx.evaluate("CartPole-v1", agent, episodes=3).returns.size, agent.steps
    (3, 0)
    """
    task = _task(env, None)
    if steps is None and episodes is None:  # a policy that never learns may never finish
        steps, episodes = 100_000, 10 if task.is_episodic else None
    return _live(task, agent, seed, bool(explore), steps, episodes, progress)


def _task(env: Any, discount: float | None) -> ControlTask:
    if not isinstance(env, ControlTask):
        env = Gymnasium(env) if isinstance(env, str) else GivenEnvironment(env)
    task: ControlTask = env
    if discount is None:
        return task
    return replace(task, discount=float(numbers(discount, "discount", (), 0, 1)))


def _live(
    task: ControlTask,
    agent: Controller,
    seed: int,
    explore: bool | None,
    steps: int | None,
    episodes: int | None,
    progress: bool,
) -> History:
    require_suited(task, agent)
    if steps is None and episodes is None:
        raise InputError("Say how long to learn for, with steps= or episodes=.")
    if steps is None and not task.is_episodic:
        raise InputError(f"{type(task).__name__} has no episodes, so it needs steps=.")
    most_steps = math.inf if steps is None else whole("steps", steps)
    most_episodes = math.inf if episodes is None else whole("episodes", episodes)
    interaction, blocks = Interaction(task, agent, whole("seed", seed, 0), explore), []
    with closing(interaction.environment), _bar(progress, most_steps, most_episodes) as show:
        for block in interaction.run(most_steps, most_episodes):
            blocks.append(block)
            show(block)
    return History(agent, *map(np.concatenate, zip(*blocks, strict=True)))


@contextmanager
def _bar(is_wanted: bool, steps: float, episodes: float) -> Iterator[Callable[[Steps], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not (is_wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda block: None
        return
    taken, ended, returns, tally = 0, 0, np.zeros(0), Episodes()

    def show(block: Steps) -> None:
        nonlocal taken, ended, returns
        new, _ = tally.add(block)
        returns = np.append(returns, new)[-RECENT:]
        taken, ended = taken + block.rewards.size, ended + new.size
        text = f"{taken:,} steps, {ended:,} episodes, {_lately(returns, block.rewards)}"
        display.update(bar, description=text, completed=max(taken / steps, ended / episodes))

    columns = BarColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    with Progress(*columns, console=console, redirect_stdout=False) as display:
        bar = display.add_task("starting (the first run compiles)", total=1.0)
        yield show


def _lately(returns: Floats, rewards: Floats) -> str:
    if returns.size:
        return f"recent return {returns[-RECENT:].mean():.4g}"
    return f"recent reward {rewards[-10_000:].mean():.4g}"
