"""Policy evaluation on a Gymnasium environment or vector environment."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, require, whole
from nexting.learners.value import ValueFunction
from nexting.tasks.blocks import block_rows

gymnasium = require("gymnasium", "gymnasium")

Policy = Callable[[Any], Any]

MIN_STRETCH = 256  # a cut clears the traces of a vector environment, so keep cuts rare


class Stretch(NamedTuple):
    """Consecutive steps within one episode of one environment, from the observation `first`."""

    environment: int
    opens_episode: bool
    first: Floats
    X: Floats
    rewards: Floats
    discounts: Floats
    terminated: bool
    truncated: bool


class Episodes(NamedTuple):
    """The finished episodes, in the order that they were learned from."""

    predictions: Floats  # the value of the first state, before learning from the episode
    returns: Floats  # the discounted rewards that followed: only a part of them, if truncated
    lengths: NDArray[np.int64]
    terminated: NDArray[np.bool_]  # if not, a time limit cut it short


def evaluate_policy(
    value: ValueFunction,
    env: Any,
    policy: Policy | None = None,
    *,
    steps: int,
    discount: float = 0.99,
    seed: int | None = 0,
) -> Episodes:
    """Teach a value function a policy's values.

    Args:
        value: It gets observations one at a time, flattened, and a discrete one as a one-hot
            vector.
        env: An environment, or a vector environment.
        policy: It gets observations as `env` gives them. With none, actions are random.
        steps: How many transitions to learn from.
        discount: γ.
        seed: For the first reset, and for random actions.

    >>> import gymnasium
    >>> value = nx.ValueFunction(nx.TD(), features=4)
    >>> episodes = evaluate_policy(value, gymnasium.make("CartPole-v1"), steps=200)
    >>> bool(episodes.terminated.all())
    True
    """
    finished: list[tuple[float, float, int, bool]] = []
    so_far: dict[int, tuple[float, float, int]] = {}
    previous = -1
    for stretch in stretches(env, policy, steps=steps, discount=discount, seed=seed):
        if stretch.opens_episode:
            so_far[stretch.environment] = value.start(stretch.first), 0.0, 0
        elif stretch.environment != previous:
            value.start(stretch.first)
        value.step_many(stretch.X, stretch.rewards, stretch.discounts)
        previous = stretch.environment

        prediction, total, length = so_far[previous]
        total += float(discount ** (length + np.arange(len(stretch.X))) @ stretch.rewards)
        so_far[previous] = prediction, total, length + len(stretch.X)
        if stretch.terminated or stretch.truncated:
            finished.append((*so_far[previous], stretch.terminated))
    predictions, returns, lengths, terminated = np.reshape(finished, (-1, 4)).T
    return Episodes(predictions, returns, lengths.astype(np.int64), terminated.astype(np.bool_))


def stretches(
    env: Any,
    policy: Policy | None = None,
    *,
    steps: int,
    discount: float = 0.99,
    seed: int | None = 0,
) -> Iterator[Stretch]:
    """Act for `steps` transitions, and yield them sorted into stretches.

    A learner has one trace, so the steps of parallel environments must not be interleaved.
    """
    steps = whole("steps", steps)
    if not 0 <= discount <= 1:
        raise InputError(f"discount must be from 0 to 1, not {discount}.")
    vector = isinstance(env, gymnasium.vector.VectorEnv)
    if not (vector or isinstance(env, gymnasium.Env)):
        raise InputError(f"env must be an environment, as gymnasium.make gives, not {env!r:.60}.")
    if policy is None:
        env.action_space.seed(seed)
    space = env.single_observation_space if vector else env.observation_space
    if not space.is_np_flattenable:
        raise InputError(f"Observations of {space} have no fixed width, so they cannot be learned.")
    lanes = [_Lane(number, space, discount) for number in range(env.num_envs if vector else 1)]
    act = policy or (lambda _: env.action_space.sample())
    arrivals = (_vector_arrivals if vector else _arrivals)(env, act, lanes, seed)
    for _, lane in zip(range(steps), arrivals, strict=False):
        if lane.is_complete:
            yield lane.drain()
    yield from (lane.drain() for lane in lanes if lane.rewards)


class _Lane:
    """One environment's steps that have not been handed on yet."""

    def __init__(self, number: int, space: Any, discount: float) -> None:
        self.number, self.space, self.discount = number, space, discount
        self.capacity = max(MIN_STRETCH, block_rows(gymnasium.spaces.flatdim(space)))
        self.rows: list[Floats] = []
        self.rewards: list[float] = []
        self.opens_episode = self.terminated = self.truncated = False

    def begin(self, observation: Any) -> None:
        self.rows = [gymnasium.spaces.flatten(self.space, observation)]
        self.opens_episode, self.terminated, self.truncated = True, False, False

    def arrive(self, observation: Any, reward: float, terminated: bool, truncated: bool) -> None:
        self.rows.append(gymnasium.spaces.flatten(self.space, observation))
        self.rewards.append(reward)
        self.terminated = bool(terminated)
        self.truncated = bool(truncated and not terminated)  # nothing follows a true ending

    @property
    def has_ended(self) -> bool:
        return self.terminated or self.truncated

    @property
    def is_complete(self) -> bool:
        return self.has_ended or len(self.rewards) == self.capacity

    def drain(self) -> Stretch:
        X, rewards = np.array(self.rows, np.float64), np.array(self.rewards, np.float64)
        discounts = np.full(len(rewards), float(self.discount))
        if self.terminated:
            discounts[-1] = 0.0
        opens = self.opens_episode
        self.rows, self.rewards, self.opens_episode = self.rows[-1:], [], False
        ending = self.terminated, self.truncated
        return Stretch(self.number, opens, X[0], X[1:], rewards, discounts, *ending)


def _arrivals(env: Any, act: Policy, lanes: list[_Lane], seed: int | None) -> Iterator[_Lane]:
    """Yield the lane after each transition."""
    (lane,) = lanes
    while True:
        observation, _ = env.reset(seed=seed)
        seed = None  # seeding again would repeat the episode
        lane.begin(observation)
        while not lane.has_ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            lane.arrive(observation, reward, terminated, truncated)
            yield lane


def _vector_arrivals(
    env: Any, act: Policy, lanes: list[_Lane], seed: int | None
) -> Iterator[_Lane]:
    """Yield a lane after each of its transitions, under any of the three ways to reset."""
    modes = gymnasium.vector.AutoresetMode
    mode = modes(env.metadata.get("autoreset_mode", modes.NEXT_STEP))

    def each(batch: Any) -> Iterator[tuple[_Lane, Any]]:
        observations = gymnasium.vector.utils.iterate(env.observation_space, batch)
        return zip(lanes, observations, strict=True)

    batch, _ = env.reset(seed=seed)
    for lane, observation in each(batch):
        lane.begin(observation)
    while True:
        batch, rewards, terminated, truncated, info = env.step(act(batch))
        ended = np.logical_or(terminated, truncated)
        for i, (lane, observation) in enumerate(each(batch)):
            if lane.has_ended:  # this step only reset it: its action and reward mean nothing
                lane.begin(observation)
                continue
            already_reset = mode is modes.SAME_STEP and ended[i]
            last = _final_observation(info, i) if already_reset else observation
            lane.arrive(last, rewards[i], terminated[i], truncated[i])
            yield lane
        if mode is not modes.NEXT_STEP and ended.any():
            if mode is modes.DISABLED:
                batch, _ = env.reset(options={"reset_mask": ended})
            for lane, observation in each(batch):
                if lane.has_ended:
                    lane.begin(observation)


def _final_observation(info: Any, i: int) -> Any:
    """`DictInfoToList` gives each environment its own info, in a list."""
    return info["final_obs"][i] if isinstance(info, Mapping) else info[i]["final_obs"]
