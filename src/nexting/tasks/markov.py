"""Finite Markov reward processes, with exact answers. Sutton and Barto, sections 9.2 and 9.4."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nexting.compiler.sparse import Floats, SparseRows
from nexting.errors import InputError, whole
from nexting.features.base import FeatureMap
from nexting.features.settings import numbers
from nexting.tasks.base import Transitions, ValueTask, block_rows
from nexting.tasks.dynamics import Dynamics, Sampler, Trajectory, reaching

# A map of the observations, a matrix with a row for each state, or None for the observations.
Features = FeatureMap | ArrayLike | None


@dataclass(frozen=True)
class MarkovTask(ValueTask):
    """What any finite process offers. A subclass gives its `dynamics`."""

    @cached_property
    def dynamics(self) -> Dynamics:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return int(self.dynamics.observations.shape[1])

    @cached_property
    def true_values(self) -> Floats:
        """v = r + γ P v."""
        return _solve(self._decay(1.0), self.dynamics.expected_rewards)

    @cached_property
    def visits(self) -> Floats:
        """η = h + Pᵀ η (Eq. 9.2): the steps spent in each state in an average episode."""
        P, h = self.dynamics.P, self.dynamics.start
        if not self.dynamics.episodic:
            raise InputError("This process never ends, so it has no visits per episode.")
        return _solve(np.eye(len(P)) - P.T, h).clip(min=0.0)

    @cached_property
    def distribution(self) -> Floats:
        """μ, the share of time spent in each state: η / Σ η (Eq. 9.3), or else μ = Pᵀ μ."""
        if self.dynamics.episodic:
            return self.visits / float(self.visits.sum())
        P = self.dynamics.P
        with suppress(np.linalg.LinAlgError):
            # Adding Σ μ = 1 to every equation of (I - Pᵀ) μ = 0 makes the system regular.
            mu = _solve(np.eye(len(P)) - P.T + 1, np.ones(len(P)))
            if reaching(P, np.arange(len(P)) == mu.argmax()).all():  # rounding can hide singularity
                return mu.clip(min=0.0)
        raise InputError("This process has separate closed parts, so μ is not unique.")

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

    def td_system(
        self, features: Features = None, trace_decay: float = 0.0
    ) -> tuple[Floats, Floats]:
        """A = E[z (x - γx')ᵀ] and b = E[R z], which is Eq. 9.11 when λ = 0 and so z = x."""
        if not 0 <= trace_decay <= 1:
            raise InputError(f"trace_decay must be from 0 to 1, not {trace_decay}.")
        X = self.feature_matrix(features)
        Z = self.distribution[:, None] * X  # row s is μ(s) E[z | s]
        if trace_decay:
            Z = _solve(self._decay(trace_decay).T, Z)
        return Z.T @ (self._decay(1.0) @ X), Z.T @ self.dynamics.expected_rewards

    def td_fixed_point(self, features: Features = None, trace_decay: float = 0.0) -> Floats:
        """w = A⁻¹ b (Eq. 9.12). With redundant features, the solution that TD reaches from 0."""
        return _shortest_fit(*self.td_system(features, trace_decay))

    def _decay(self, trace_decay: float) -> Floats:
        """I - γλP."""
        P = self.dynamics.P
        return np.eye(len(P)) - self.dynamics.discount * trace_decay * P

    def stream(self, seed: int) -> Iterator[Transitions]:
        for states, rewards, discounts in self._sampler.walk(seed, block_rows(self.width)):
            yield Transitions(self.dynamics.observations[states], rewards, discounts)

    def episodes(self, count: int, seed: int = 0) -> Trajectory:
        """The stream's first `count` episodes, by state number, with the row that ends the last."""
        if not self.dynamics.episodic or self.dynamics.discount == 0:
            raise InputError("This process has no episodes: use sample(steps) or stream(seed).")
        blocks, wanted = [], whole("count", count) + 1  # the opening row has discount 0 too
        for block in self._sampler.walk(seed, 2**14):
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
        return Sampler(self.dynamics)


@dataclass(frozen=True)
class MarkovRewardProcess(MarkovTask):
    """Any finite process.

    `transitions[s, k]` is the probability of going from state s to k. Columns beyond the number of
    states are endings, after which the next episode begins from `start` (uniform by default).
    `rewards` has the same shape, or one value for arriving at each column. `observations` has what
    a learner sees of each state as a row, one-hot by default.
    """

    transitions: Any
    rewards: Any
    discount: float = 1.0
    start: Any = None
    observations: Any = None

    def __post_init__(self) -> None:
        # Tuples, so that processes can be compared, hashed and saved.
        for name in "transitions", "rewards", "start", "observations":
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = _frozen(numbers(name, value))
        _ = self.dynamics  # checks the settings

    @cached_property
    def dynamics(self) -> Dynamics:
        return Dynamics(
            self.transitions, self.rewards, self.discount, self.start, self.observations
        )


def _solve(A: Floats, b: Floats) -> Floats:
    return np.asarray(np.linalg.solve(A, b), np.float64)


def _shortest_fit(A: Floats, b: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(A, b)[0], np.float64)


def _frozen(array: Floats) -> tuple[Any, ...]:
    return tuple(array.tolist() if array.ndim == 1 else map(_frozen, array))


def _as_keys(X: Floats) -> NDArray[Any]:
    """Each row as one value that sorts."""
    rows = np.ascontiguousarray(X, np.float64)
    return (rows if rows.shape[1] == 1 else rows.view(f"V{8 * rows.shape[1]}")).ravel()
