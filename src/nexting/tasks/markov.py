"""Finite Markov reward processes, with exact answers. Sutton and Barto, chapters 9 to 11."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.errors import InputError, whole
from nexting.features.base import FeatureMap
from nexting.features.settings import numbers
from nexting.tasks.base import ENDLESS, ValueTask
from nexting.tasks.blocks import OffPolicyTransitions, Transitions, block_rows
from nexting.tasks.dynamics import Dynamics, Sampler, Trajectory, solve

# A map of the observations, a matrix with a row for each state, or None for the observations.
Features = FeatureMap | ArrayLike | None


class MarkovTask(ValueTask):
    """What any finite process offers. A subclass gives its `dynamics`."""

    is_off_policy: ClassVar[bool] = False

    @cached_property
    def dynamics(self) -> Dynamics:
        raise NotImplementedError

    @cached_property
    def behavior_dynamics(self) -> Dynamics:
        """Those that the stream follows, which differ off-policy."""
        return self.dynamics

    @property
    def width(self) -> int:
        return int(self.dynamics.observations.shape[1])

    @cached_property
    def true_values(self) -> Floats:
        """v = r + γ P v; or for a centered process, its `centered_values`."""
        if self.dynamics.centered:
            return self.centered_values
        return solve(self._decay(1.0), self.dynamics.expected_rewards)

    @cached_property
    def average_reward(self) -> float:
        """r̄, the reward for each step in the long run (Eq. 10.6)."""
        return float(self.dynamics.distribution @ self.dynamics.expected_rewards)

    @cached_property
    def centered_values(self) -> Floats:
        """v = r - r̄ + γ P v, with a mean of 0. At γ = 1 these are the differential values."""
        if self.dynamics.episodic:
            raise InputError("Only a process that never ends has centered values.")
        system = self._decay(1.0) + self.dynamics.distribution
        return solve(system, self.dynamics.expected_rewards - self.average_reward)

    @property
    def visits(self) -> Floats:
        """η (Eq. 9.2): the steps that the stream spends in each state in an average episode."""
        return self.behavior_dynamics.visits

    @property
    def distribution(self) -> Floats:
        """μ (Eq. 9.3): the share of its time that the stream spends in each state."""
        return self.behavior_dynamics.distribution

    def feature_matrix(self, features: Features = None) -> Floats:
        """X, with the features of each state as a row."""
        observations = self.dynamics.observations
        if isinstance(features, FeatureMap):
            X = features.transform(observations)
            return X.toarray() if isinstance(X, SparseRows) else X
        return observations if features is None else self.dynamics.by_state("features", features)

    def value_error(self, estimates: ArrayLike) -> Any:
        """VE = Σ μ(s) (v(s) - v̂(s))² (Eq. 9.1). The last axis has an estimate for each state."""
        values = numbers("estimates", estimates)
        if values.shape[-1] != self.true_values.size:
            raise InputError(
                f"There are {self.true_values.size} states but {values.shape[-1]} estimates. "
                "For weights, pass feature_matrix(features) @ weights."
            )
        return np.square(self.true_values - values) @ self.distribution

    def best_weights(self, features: Features = None) -> Floats:
        """The weights that minimise VE; the shortest, if several do."""
        root = np.sqrt(self.distribution)
        X = self.feature_matrix(features)
        return _shortest_fit(root[:, None] * X, root * self.true_values)

    def emphasis(self, trace_decay: float = 0.0) -> Floats:
        """The weight that emphatic TD gives each state: λμ + (1 - λ)(I - γPᵀ)⁻¹μ."""
        followon = solve(self._decay(1.0).T, self.distribution)
        return trace_decay * self.distribution + (1 - trace_decay) * followon

    def td_system(
        self, features: Features = None, trace_decay: float = 0.0, emphatic: bool = False
    ) -> tuple[Floats, Floats]:
        """A = E[z (x - γx')ᵀ] and b = E[R z], which is Eq. 9.11 when λ = 0 and so z = x.

        For a centered process, R is less the average reward.
        """
        if not 0 <= trace_decay <= 1:
            raise InputError(f"trace_decay must be from 0 to 1, not {trace_decay}.")
        X, rewards = self.feature_matrix(features), self.dynamics.expected_rewards
        weights = self.emphasis(trace_decay) if emphatic else self.distribution
        Z = weights[:, None] * X  # row s is μ(s) E[z | s]
        if trace_decay:
            Z = solve(self._decay(trace_decay).T, Z)
        rewards = rewards - self.average_reward if self.dynamics.centered else rewards
        return Z.T @ (self._decay(1.0) @ X), Z.T @ rewards

    def td_fixed_point(
        self, features: Features = None, trace_decay: float = 0.0, emphatic: bool = False
    ) -> Floats:
        """w = A⁻¹ b (Eq. 9.12). With redundant features, the solution that TD reaches from 0."""
        return _shortest_fit(*self.td_system(features, trace_decay, emphatic))

    def projected_bellman_error(
        self, weights: ArrayLike, features: Features = None, trace_decay: float = 0.0
    ) -> Any:
        """PBE = (b - Aw)ᵀ C⁺ (b - Aw), with C = E[x xᵀ]. The last axis has the weights."""
        X, w = self.feature_matrix(features), numbers("weights", weights)
        if w.shape[-1] != X.shape[1]:
            raise InputError(f"There are {X.shape[1]} features but {w.shape[-1]} weights.")
        A, b = self.td_system(X, trace_decay)
        root = np.linalg.pinv(np.sqrt(self.distribution)[:, None] * X)  # C⁺ is this times itselfᵀ
        errors = np.square((b - w @ A.T) @ root).sum(axis=-1)
        return errors if errors.ndim else float(errors)

    def _decay(self, trace_decay: float) -> Floats:
        """I - γλP."""
        P = self.dynamics.P
        return np.eye(len(P)) - self.dynamics.discount * trace_decay * P

    def stream(self, seed: int) -> Iterator[Any]:
        return self._stream_for(seed, ENDLESS)

    def _stream_for(self, seed: int, steps: int) -> Iterator[Any]:
        return (block for block, _ in self._visits(seed, steps))

    def scored(self, seed: int, steps: int = ENDLESS) -> Iterator[tuple[Any, Floats]]:
        if not self._is_shipped:  # it may have its own stream, or its own values
            return super().scored(seed, steps)
        return ((block, self._seen_values[at]) for block, at in self._visits(seed, steps))

    def _visits(self, seed: int, steps: int) -> Iterator[tuple[Any, Indices]]:
        """Each block of the stream, and the numbers of its states."""
        rows = min(block_rows(self.width), steps)
        for (states, rewards, discounts), ratios in self._sampler.walk(seed, rows):
            X = self.dynamics.observations.take(states, axis=0)
            block = Transitions(X, rewards, discounts)
            yield OffPolicyTransitions(*block, ratios) if self.is_off_policy else block, states

    @cached_property
    def _seen_values(self) -> Floats:
        return self.values_of(self.dynamics.observations)

    def episodes(self, count: int, seed: int = 0) -> Trajectory:
        """The stream's first `count` episodes, by state number, with the row that ends the last."""
        if not self.behavior_dynamics.episodic or self.dynamics.discount == 0:
            raise InputError("This process has no episodes: use sample(steps) or stream(seed).")
        blocks, wanted = [], whole("count", count) + 1  # the opening row has discount 0 too
        for block, _ in self._sampler.walk(seed, 2**14):
            ends = block.boundaries
            if len(ends) >= wanted:
                blocks.append(block.rows(0, ends[wanted - 1] + 1))
                break
            blocks.append(block)
            wanted -= len(ends)
        return Trajectory(*map(np.concatenate, zip(*blocks, strict=True)))

    def values_of(self, X: Floats) -> Floats:
        keys, values = self._values_by_observation
        wanted = _as_keys(X)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        if wanted.dtype != keys.dtype or (keys[found] != wanted).any():
            raise InputError("These rows are not observations of this process.")
        return values.take(found)

    @cached_property
    def _values_by_observation(self) -> tuple[NDArray[Any], Floats]:
        """States that look alike share the value expected of whichever of them it is."""
        keys, group = np.unique(_as_keys(self.dynamics.observations), return_inverse=True)
        weight = np.maximum(self.distribution, 1e-100)
        return keys, np.bincount(group, weight * self.true_values) / np.bincount(group, weight)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.dynamics, self.dynamics.outcomes())


@dataclass(frozen=True)
class MarkovRewardProcess(MarkovTask):
    """Any finite process.

    Args:
        transitions: [s, k] is the probability of going from state s to k. Columns beyond the
            number of states are endings.
        rewards: The same shape, or one value for arriving at each column.
        discount: γ.
        start: The chance that an episode begins in each state; by default the same for all.
        observations: A row for each state, which is what a learner sees; by default one-hot.
        centered: For a process that never ends: whether the true values are those of the rewards
            less their average. The discount may then be 1.

    >>> from nexting.tasks import MarkovRewardProcess
    >>> process = MarkovRewardProcess([[0, 1], [1, 0]], rewards=[0, 4], centered=True)
    >>> process.average_reward, process.true_values
    (2.0, array([ 1., -1.]))

    Sutton and Barto (2018), "Reinforcement learning: an introduction", sections 9.2 and 10.3.
    """

    transitions: Any
    rewards: Any
    discount: float = 1.0
    start: Any = None
    observations: Any = None
    centered: bool = False

    def __post_init__(self) -> None:
        freeze(self, "transitions", "rewards", "start", "observations")
        _ = self.dynamics  # checks the settings

    @cached_property
    def dynamics(self) -> Dynamics:
        return Dynamics(
            self.transitions,
            self.rewards,
            self.discount,
            self.start,
            self.observations,
            self.centered,
        )


def _shortest_fit(A: Floats, b: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(A, b)[0], np.float64)


def freeze(task: MarkovTask, *names: str) -> None:
    """Turn these settings into tuples, so that processes can be compared, hashed and saved."""
    for name in names:
        if (value := getattr(task, name)) is not None:
            vars(task)[name] = _frozen(numbers(name, value))


def _frozen(array: Floats) -> tuple[Any, ...]:
    return tuple(array.tolist() if array.ndim == 1 else map(_frozen, array))


def _as_keys(X: Floats) -> NDArray[Any]:
    """Each row as one value that sorts."""
    rows = np.ascontiguousarray(X, np.float64)
    return (rows if rows.shape[1] == 1 else rows.view(f"V{8 * rows.shape[1]}")).ravel()
