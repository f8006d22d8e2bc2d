"""A Gymnasium environment as a task, whatever its spaces."""

import inspect
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nexting.errors import InputError, require
from nexting.learners.inputs import numbers
from nexting.tasks.control import GOES_ON, TERMINATED, TRUNCATED, ControlTask

ENVIRONMENT = re.compile(r"[\w:./-]+-v\d+")  # as Gymnasium names them
MOST_COMBINATIONS = 256  # of discrete parts that are numbered as one action


@dataclass(frozen=True)
class Gymnasium(ControlTask):
    """A Gymnasium environment, by name.

    Observations are flattened, and a discrete one becomes a one-hot vector. Discrete actions are
    numbered from 0, in all their combinations. If a part is continuous, or there are more than 256
    combinations, the action is a vector, and its discrete parts are rounded.

    Args:
        env: Its name, as for `gymnasium.make`, so "module:Name-v0" imports your own.
        discount: γ.
        options: Further arguments of `gymnasium.make`, by name.

    >>> from nexting.tasks import Gymnasium
    >>> task = Gymnasium("FrozenLake-v1", options={"is_slippery": False})
    >>> task.inputs, task.actions
    (16, 4)

    Towers et al. (2024), "Gymnasium: a standard interface for reinforcement learning environments".
    """

    env: str
    discount: float = 0.99
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.env, str):
            raise InputError(f'env must be a name, such as "CartPole-v1", not {self.env!r:.60}.')
        numbers(self.discount, "discount", (), 0, 1)
        if not isinstance(self.options, Mapping):
            raise InputError(f"options must give values by name, not {self.options!r:.60}.")

    @property
    def inputs(self) -> int:
        return self._sizes[0]

    @property
    def actions(self) -> Any:
        return self._sizes[1]

    @cached_property
    def _sizes(self) -> tuple[int, Any]:
        with closing(self.environment(0)) as adapter:
            return adapter.inputs, adapter.actions

    def environment(self, seed: int) -> "Adapter":
        gymnasium = require("gymnasium", "gymnasium")
        try:
            env = gymnasium.make(self.env, **self.options)
        except (gymnasium.error.Error, ImportError, TypeError, AssertionError) as error:
            raise InputError(f"Gymnasium cannot make {self.env!r}: {error}") from error
        return Adapter(env, seed, is_owned=True)


@dataclass(frozen=True)
class GivenEnvironment(Gymnasium):
    """One that the user has made, and will close."""

    env: Any

    def __post_init__(self) -> None:
        pass

    def environment(self, seed: int) -> "Adapter":
        return Adapter(self.env, seed)


class Adapter:
    """An environment with flat observations, and actions as an agent gives them."""

    def __init__(self, env: Any, seed: int | None, is_owned: bool = False) -> None:
        gymnasium = require("gymnasium", "gymnasium")
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise InputError(
                "An agent lives in one environment, so it cannot take a vector of them."
            )
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"env must be a name, an environment or a task, not {env!r:.60}.")
        self.env, self.seed, self.is_owned, space = env, seed, is_owned, env.observation_space
        self.inputs, self.spaces = observation_width(space), gymnasium.spaces
        is_box = isinstance(space, self.spaces.Box)
        self.flatten = np.ravel if is_box else lambda x: self.spaces.flatten(space, x)
        self.actions, self.decode = _coding(env.action_space, self.spaces)

    @property
    def source(self) -> str:
        """The code of the environment's module, so that a sweep notices a change to it."""
        with suppress(OSError, TypeError):  # as in a notebook
            return inspect.getsource(sys.modules[type(self.env.unwrapped).__module__])
        return ""

    def begin(self) -> None:
        observation, _ = self.env.reset(seed=self.seed)
        self.seed = None  # seeding again would repeat the episode
        self.x = self.flatten(observation).astype(np.float64)

    def advance(self, action: Any) -> tuple[Any, int]:
        observation, reward, terminated, truncated, _ = self.env.step(self.decode(action))
        self.x = self.flatten(observation).astype(np.float64)
        reward = reward if isinstance(reward, float) else np.asarray(reward, np.float64).item()
        return reward, TERMINATED if terminated else TRUNCATED if truncated else GOES_ON

    def close(self) -> None:
        if self.is_owned:
            self.env.close()


def observation_width(space: Any) -> int:
    if not space.is_np_flattenable:
        raise InputError(f"Observations of {space} have no fixed width, so they cannot be learned.")
    return int(require("gymnasium", "gymnasium").spaces.flatdim(space))


def _coding(space: Any, spaces: Any) -> tuple[Any, Callable[[Any], Any]]:
    """An agent's `actions` for this space, and what turns each into the environment's."""
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        return int(space.n), lambda action: first + action
    leaves = list(_leaves(space, spaces))
    low, high = (
        np.concatenate([np.ravel(ends[k]) for ends in leaves], dtype=float) for k in (0, 1)
    )
    is_whole = np.concatenate([np.full(np.size(ends[0]), ends[2]) for ends in leaves])
    counts = high - low + 1
    if is_whole.all() and math.prod(counts.tolist()) <= MOST_COMBINATIONS:
        shape = [int(count) for count in counts]
        table = [low + parts for parts in np.ndindex(*shape)]
        return len(table), lambda action: _filled(space, spaces, table[action])[0]

    def decode(action: Any) -> Any:
        return _filled(space, spaces, np.where(is_whole, action.round(), action).clip(low, high))[0]

    return (low - is_whole / 2, high + is_whole / 2), decode


def _leaves(space: Any, spaces: Any) -> Iterator[tuple[Any, Any, bool]]:
    """The least and the most of each simple space within this one, and whether they are whole."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part, spaces)
    elif isinstance(space, spaces.Box):
        yield space.low, space.high, space.dtype.kind != "f"
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        yield space.start, space.start + counts - 1, True
    elif isinstance(space, spaces.MultiBinary):
        yield np.zeros(space.shape), np.ones(space.shape), True
    else:
        raise InputError(f"Actions of {space} have no fixed shape, so they cannot be learned.")


def _filled(space: Any, spaces: Any, values: Any) -> tuple[Any, Any]:
    """A member of the space from the first of these values, and the values that are left."""
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        size = math.prod(space.shape)
        member = values[:size].reshape(space.shape).astype(space.dtype)
        return member[()] if isinstance(space, spaces.Discrete) else member, values[size:]
    parts = {}
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        parts[key], values = _filled(part, spaces, values)
    return parts if isinstance(space, spaces.Dict) else tuple(parts.values()), values
