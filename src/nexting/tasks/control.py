"""Tasks in which an agent acts, and the loop between the two."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.jit import CHUNK, inline, kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.control.actions import checked_actions
from nexting.control.controller import Controller
from nexting.control.draws import Draws
from nexting.control.loop import Loop
from nexting.errors import InputError
from nexting.learners.method import LEARNED
from nexting.state import array
from nexting.tasks.base import Task

GOES_ON, TERMINATED, TRUNCATED = range(3)
# Steps at once, which are few enough for Ctrl-C and for a progress bar.
MOST_STEPS, PYTHON_STEPS = 1 << 15, 250


class ControlTask(Task):
    """It has `inputs`, `actions` and a `discount`, and makes an environment for each seed.

    >>> from nexting.tasks import ControlTask, MountainCar
    >>> task = MountainCar()
    >>> isinstance(task, ControlTask), task.inputs, task.actions, task.discount
    (True, 2, 3, 1.0)
    """

    is_episodic = True

    if TYPE_CHECKING:

        @property
        def inputs(self) -> int: ...

        @property
        def actions(self) -> Any: ...

        @property
        def discount(self) -> float: ...

    @property
    def width(self) -> int:
        return self.inputs

    def environment(self, seed: int) -> Any:
        """An `Environment`, or any object with its `x`, `begin`, `advance` and `close`."""
        raise NotImplementedError


class Environment(Struct):
    """One that kernels can step. A numbered action comes as an array of one number."""

    x: Floats = array("inputs")  # the observation
    draws: Draws
    terminated: bool
    limit: int  # on an episode's steps, unless it is 0
    length: int  # of this episode so far

    def __init__(self, inputs: int, seed: int, limit: int | None = None) -> None:
        self.x, self.draws, self.limit = np.zeros(inputs), Draws(seed, "environment"), limit or 0

    @virtual
    def reset(self) -> None:
        """Set x to an episode's first observation."""

    @virtual
    def step(self, action: Floats) -> float:
        """Set x and `terminated`, and return the reward."""
        return 0.0

    @inline
    def restart(self) -> None:
        self.length = 0
        self.reset()

    @inline
    def take(self, action: Floats) -> tuple[float, int]:
        """The reward, and how the episode stands."""
        reward = self.step(action)
        self.length += 1
        return reward, TERMINATED if self.terminated else TRUNCATED * (self.length == self.limit)

    def begin(self) -> None:
        _restart(self)

    def advance(self, action: Any) -> tuple[float, int]:
        return _take(self, np.array(action, np.float64, ndmin=1))

    def close(self) -> None:
        pass


@kernel
def _restart(environment: Environment) -> None:
    environment.restart()


@kernel
def _take(environment: Environment, action: Floats) -> tuple[float, int]:
    return environment.take(action)


class Steps(NamedTuple):
    """Each step's reward, and whether its episode then went on, terminated or was truncated."""

    rewards: Floats
    endings: NDArray[np.int8]


class Episodes:
    """Adds up steps. It has the `total` reward and the `length` of the episode that goes on."""

    total, length = 0.0, 0

    def add(self, block: Steps) -> tuple[Floats, Indices]:
        """The returns and the lengths of the episodes that end in this block."""
        ends = np.flatnonzero(block.endings) + 1
        returns = np.add.reduceat(np.append(block.rewards, 0.0), np.append(0, ends))
        lengths = np.diff(np.concatenate(([-self.length], ends, [block.rewards.size])))
        returns[0] += self.total
        self.total, self.length = returns[-1], lengths[-1]
        return returns[:-1], lengths[:-1]


class Interaction:
    """An agent in an environment. It learns, or with `explore` True or False it only acts."""

    def __init__(
        self, task: ControlTask, agent: Controller, seed: int, explore: bool | None = None
    ) -> None:
        require_suited(task, agent)
        self.agent, self.discount, self.explore = agent, float(task.discount), explore
        self.environment, self.is_running, self.action = task.environment(seed), False, None
        is_compiled = isinstance(self.environment, Environment) and agent.is_compiled
        self.is_compiled = is_compiled and explore is None

    def run(self, steps: float, episodes: float) -> Iterator[Steps]:
        """Until there have been so many more of either, which may be infinite."""
        work = sum(function.core.size for function in self.agent.functions)
        most = max(1, min(MOST_STEPS, 16 * CHUNK // work)) if self.is_compiled else PYTHON_STEPS
        while steps > 0 and episodes > 0:
            size = int(min(steps, most))
            block = Steps(np.empty(size), np.empty(size, np.int8))
            fill = self._fill_compiled if self.is_compiled else self._fill
            count = fill(block, int(min(episodes, size)))
            if count:
                self.is_running = block.endings[count - 1] == GOES_ON
                yield Steps(block.rewards[:count], block.endings[:count])
            steps, episodes = steps - count, episodes - np.count_nonzero(block.endings[:count])

    def _fill(self, block: Steps, episodes: int) -> int:
        environment, agent, explore = self.environment, self.agent, self.explore
        ending, action = not self.is_running, self.action
        for t in range(block.rewards.size):
            if ending:
                environment.begin()
                x = environment.x
                action = agent.start(x) if explore is None else agent.act(x, explore, first=True)
            reward, ending = environment.advance(action)
            if explore is None:
                action = agent.step(environment.x, reward, self.discount * (ending != TERMINATED))
            else:
                action = agent.act(environment.x, explore)
            block.rewards[t], block.endings[t], self.action = reward, ending, action
            if ending and not (episodes := episodes - 1):
                break
        return t + 1

    def _fill_compiled(self, block: Steps, episodes: int) -> int:
        with self.agent.access.writing():
            loop, begins = self.agent.prepare(), not self.is_running
            count = _interact(self.environment, loop, self.discount, begins, episodes, *block)
            if count < 0:
                self.agent.refuse(self.environment.x)
            return count


@kernel
def _interact(
    environment: Environment,
    loop: Loop,
    discount: float,
    begins: bool,
    episodes: int,
    rewards: Floats,
    endings: NDArray[np.int8],
) -> int:
    """The number of steps taken, or -1 if the agent refused one or diverged."""
    for t in range(rewards.size):
        if begins:
            environment.restart()
            if not loop.step(environment.x, 0.0, 0.0, True):
                return -1
        rewards[t], endings[t] = environment.take(loop.action)
        if not loop.step(environment.x, rewards[t], discount * (endings[t] != TERMINATED), False):
            return -1
        begins = endings[t] != GOES_ON
        episodes -= begins
        if not episodes or loop.status != LEARNED:
            return t + 1
    return rewards.size


def require_suited(task: ControlTask, agent: Controller) -> None:
    if not isinstance(agent, Controller):
        raise InputError(f"Expected an agent, such as nx.Agent or nx.Sarsa, not {agent!r:.60}.")
    if agent.inputs.size != task.inputs:
        raise InputError(
            f"The agent takes {agent.inputs.size} inputs, but the environment gives {task.inputs}."
        )
    ours, theirs = agent.actions, checked_actions(task.actions)
    if np.shape(ours) != np.shape(theirs) or (isinstance(ours, int) and ours != theirs):
        ours, theirs = _counted(ours), _counted(theirs)
        raise InputError(f"The agent has {ours} actions, but the environment takes {theirs}.")


def _counted(actions: Any) -> Any:
    return actions if isinstance(actions, int) else f"{len(actions.low)} continuous"
