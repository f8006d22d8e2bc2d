"""Finite processes under two policies: one behaves, and the other's values are to be learned."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.tasks.dynamics import Dynamics, Outcomes, Sampler, probabilities, rewards_like
from nexting.tasks.markov import MarkovTask, freeze


class OffPolicyTask(MarkovTask):
    """Its values are the target's, and its `distribution` the behaviour's.

    A subclass gives its `process`.
    """

    is_off_policy: ClassVar[bool] = True

    @property
    def process(self) -> "OffPolicyProcess":
        raise NotImplementedError

    @cached_property
    def dynamics(self) -> Dynamics:
        return self.process.under(self.process.target)

    @cached_property
    def behavior_dynamics(self) -> Dynamics:
        return self.process.under(self.process.behavior)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.dynamics, self.process.outcomes())


@dataclass(frozen=True)
class OffPolicyProcess(OffPolicyTask):
    """Any finite decision process, with a target policy π and a behaviour policy b.

    Args:
        transitions: [s, a, k] is the probability of going from state s to k by action a. Columns
            beyond the number of states are endings.
        rewards: The same shape, or one that broadcasts to it.
        target: [s, a] is π(a | s). One row serves for all states.
        behavior: Likewise b(a | s), which must be above 0 wherever π is.
        discount, start, observations, centered: As in `MarkovRewardProcess`.

    >>> from nexting.tasks import OffPolicyProcess
    >>> process = OffPolicyProcess([[[1], [1]]], [[[0], [1]]], [0, 1], [0.5, 0.5], discount=0.5)
    >>> X, rewards, discounts, ratios = process.sample(1000)
    >>> process.true_values, np.unique(ratios[1:])
    (array([2.]), array([0., 2.]))

    Sutton and Barto (2018), "Reinforcement learning: an introduction", chapter 11.
    """

    transitions: Any
    rewards: Any
    target: Any
    behavior: Any
    discount: float = 1.0
    start: Any = None
    observations: Any = None
    centered: bool = False

    def __post_init__(self) -> None:
        freeze(self, "transitions", "rewards", "target", "behavior", "start", "observations")
        if (self._policy(self.target) > 0)[self._policy(self.behavior) == 0].any():
            raise InputError("The target policy takes an action that the behaviour never does.")
        _ = self.dynamics, self.behavior_dynamics  # checks the settings

    @property
    def process(self) -> "OffPolicyProcess":
        return self

    @cached_property
    def _model(self) -> tuple[Floats, Floats]:
        p = probabilities("transitions", self.transitions, dimensions=3)
        return p, rewards_like(self.rewards, p.shape)

    def _policy(self, given: Any) -> Floats:
        policy, shape = probabilities("A policy", np.atleast_2d(given), 2), self._model[0].shape[:2]
        if policy.shape not in (shape, (1, shape[1])):
            raise InputError(f"A policy needs shape {shape}, or one such row, not {policy.shape}.")
        return np.broadcast_to(policy, shape)

    def under(self, policy: Any) -> Dynamics:
        """The reward process that a policy makes of it."""
        p, rewards = self._model
        joint = self._policy(policy)[:, :, None] * p
        chance = joint.sum(axis=1)
        mean = (joint * rewards).sum(axis=1) / np.where(chance, chance, 1)
        return Dynamics(chance, mean, self.discount, self.start, self.observations, self.centered)

    def outcomes(self) -> Iterator[Outcomes]:
        """For each state, every action of the behaviour with each place that it may lead to."""
        p, rewards = self._model
        target = self._policy(self.target)
        b = self._policy(self.behavior)
        _, actions, columns = p.shape
        for s, ratios in enumerate(target / np.where(b, b, 1)):
            chances, places = (b[s, :, None] * p[s]).ravel(), np.tile(range(columns), actions)
            yield Outcomes(chances, places, rewards[s].ravel(), ratios.repeat(columns))


@dataclass(frozen=True)
class Baird(OffPolicyTask):
    """Baird's counterexample, on which off-policy TD diverges. Every reward and value is 0.

    The behaviour goes to any of seven states alike, and the target always to the last. Learners
    start from `initial_weights`: from zeros there is nothing to learn.

    Args:
        discount: γ.

    >>> from nexting.tasks import Baird
    >>> round(Baird().projected_bellman_error(Baird.initial_weights) ** 0.5, 4)
    8.2214

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Figure 11.1.
    """

    discount: float = 0.99

    initial_weights: ClassVar[tuple[float, ...]] = (1, 1, 1, 1, 1, 1, 10, 1)

    @cached_property
    def process(self) -> OffPolicyProcess:
        dashed, solid = [1 / 6] * 6 + [0], [0] * 6 + [1]
        features = np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]
        transitions, behavior = [[dashed, solid]] * 7, [6 / 7, 1 / 7]
        return OffPolicyProcess(transitions, 0, [0, 1], behavior, self.discount, None, features)


@dataclass(frozen=True)
class Collision(OffPolicyTask):
    """Eight states lead to a wall. The target drives on into it, for a reward of 1.

    Episodes start in the first four. In each of the last four, the behaviour turns away half the
    time, which ends the episode. A state shows six bits, of which three are 1.

    Args:
        features_seed: For drawing those bits.
        discount: γ.

    >>> from nexting.tasks import Collision
    >>> (Collision().distribution * 35).round()
    array([2., 4., 6., 8., 8., 4., 2., 1.])

    Ghiassian and Sutton (2021), "An empirical comparison of off-policy prediction learning
    algorithms on the Collision task".
    """

    features_seed: int = 0
    discount: float = 0.9

    def __post_init__(self) -> None:
        whole("features_seed", self.features_seed, 0)

    @cached_property
    def process(self) -> OffPolicyProcess:
        forward, away = np.eye(8, 10, 1), np.eye(10)[[9] * 8]  # endings: the wall, and turning away
        behavior = [[1, 0]] * 4 + [[0.5, 0.5]] * 4
        rng, bits = np.random.default_rng(self.features_seed), np.tile([1, 0], (8, 3))
        return OffPolicyProcess(
            np.stack([forward, away], axis=1), np.eye(10)[8], [1, 0], behavior, self.discount,
            start=[0.25] * 4 + [0] * 4, observations=rng.permuted(bits, axis=1),
        )  # fmt: skip
