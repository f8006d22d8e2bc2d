"""The checked matrices of a finite Markov reward process, and compiled sampling from them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.features.settings import numbers

MAX_STATES = 5000  # exact answers take memory as its square and time as its cube

_OUTCOME = np.dtype(
    [("cumulative", np.float64), ("reward", np.float64), ("state", np.int32), ("guide", np.int32)]
)


class Trajectory(NamedTuple):
    """Consecutive arrivals, by state number. Discount 0 marks an episode's first state."""

    states: Indices
    rewards: Floats
    discounts: Floats

    @property
    def boundaries(self) -> Indices:
        """The rows at which an episode begins, and so the one before it ends."""
        return np.flatnonzero(self.discounts == 0)

    def rows(self, start: int, stop: int) -> "Trajectory":
        return Trajectory(
            self.states[start:stop], self.rewards[start:stop], self.discounts[start:stop]
        )


class Dynamics:
    """See `MarkovRewardProcess` for the arguments."""

    def __init__(
        self,
        transitions: ArrayLike,
        rewards: ArrayLike,
        discount: float,
        start: ArrayLike | None = None,
        observations: ArrayLike | None = None,
    ) -> None:
        self.transitions = _probabilities("transitions", transitions, dimensions=2)
        states, outcomes = self.transitions.shape
        if not states <= min(outcomes, MAX_STATES):
            raise InputError(
                f"transitions needs a row for each of at most {MAX_STATES} states, and a column "
                f"for each state and ending, not shape {self.transitions.shape}."
            )
        self.P = self.transitions[:, :states]
        self.rewards = _rewards(rewards, self.transitions.shape)
        self.expected_rewards = np.vecdot(self.transitions, self.rewards)
        self.discount = discount
        uniform = np.full(states, 1 / states)
        self.start = uniform if start is None else _probabilities("start", start, dimensions=1)
        self.by_state("start", self.start)
        self.observations = (
            np.eye(states) if observations is None else self.by_state("observations", observations)
        )
        can_end = reaching(self.P, np.asarray(self.transitions[:, states:].any(axis=1)))
        self.episodic = bool(can_end.any())
        if self.episodic and not can_end.all():
            raise InputError(f"An episode that reaches state {can_end.argmin()} never ends.")
        if not (0 <= discount < 1 or (discount == 1 and self.episodic)):
            raise InputError(
                f"discount must be from 0 to 1, and under 1 for a process that never ends, "
                f"not {discount}."
            )

    def by_state(self, name: str, value: Any) -> Floats:
        """A checked matrix with a row for each state."""
        rows = numbers(name, value)
        if len(rows) != len(self.P) or rows.size == 0 or not np.isfinite(rows).all():
            raise InputError(f"{name} needs finite numbers for each of the {len(self.P)} states.")
        return np.ascontiguousarray(rows.reshape(len(rows), -1))


def reaching(P: Floats, goals: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which states have a path to one of the goals."""
    found, frontier = goals.copy(), goals
    while frontier.any():
        frontier = P[:, frontier].any(axis=1) & ~found
        found |= frontier
    return found


def _probabilities(name: str, value: ArrayLike, dimensions: int) -> Floats:
    p = numbers(name, value)
    if p.ndim != dimensions or p.size == 0 or not (p >= 0).all():
        raise InputError(f"{name} must be a {dimensions}-dimensional array of probabilities.")
    totals = p.sum(axis=-1, keepdims=True)
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals.flat[worst] - 1) > 1e-6:
        where = f"Row {worst} of {name}" if dimensions == 2 else name
        raise InputError(f"{where} sums to {totals.flat[worst]:g}, not 1.")
    p /= totals
    return p


def _rewards(value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    rewards = numbers("rewards", value)
    if rewards.shape not in (shape, shape[1:], (shape[0], 1), (1,)):
        raise InputError(f"rewards has shape {rewards.shape}, but transitions has {shape}.")
    if not np.isfinite(rewards).all():
        raise InputError("rewards must be finite.")
    return np.broadcast_to(rewards, shape)


class Sampler:
    """Draws a step in constant expected time, however many states there are (Chen and Asau 1974).

    Each state has a run of `outcomes`, and the start distribution has the last. Of a run of n, the
    j-th's `guide` is the first outcome that a uniform number from j/n up can choose.
    """

    def __init__(self, dynamics: Dynamics) -> None:
        rows = [*zip(dynamics.transitions, dynamics.rewards, strict=True)]
        rows.append((dynamics.start, np.zeros_like(dynamics.start)))
        counts = [np.count_nonzero(p) for p, _ in rows]
        self.starts = np.cumulative_sum(counts, include_initial=True)
        self.outcomes = np.empty(self.starts[-1], _OUTCOME)
        self.discount = float(dynamics.discount)
        for (p, rewards), first, count in zip(rows, self.starts, counts, strict=False):
            run, possible = self.outcomes[first : first + count], np.flatnonzero(p)
            cumulative = np.cumsum(p[possible])
            cumulative[-1] = 1.0  # rounding must not let a draw run off the end
            run["cumulative"], run["reward"], run["state"] = cumulative, rewards[possible], possible
            run["guide"] = first + np.searchsorted(cumulative, np.arange(count) / count, "right")

    def walk(self, seed: int, rows: int) -> Iterator[Trajectory]:
        """An endless trajectory, the same whatever the size of its blocks."""
        generator, state = np.random.default_rng(seed), -1
        while True:
            block = Trajectory(np.empty(rows, np.int64), np.empty(rows), np.empty(rows))
            uniforms = generator.random((rows, 2))
            state = _walk(self.starts, self.outcomes, self.discount, state, uniforms, *block)
            yield block


@kernel
def _walk(
    starts: Indices,
    outcomes: NDArray[Any],
    discount: float,
    state: int,
    uniforms: Floats,
    states: Indices,
    rewards: Floats,
    discounts: Floats,
) -> int:
    """Go on from `state`, which is -1 before the first episode. Return the state reached."""
    count = starts.size - 2
    for t in range(states.size):
        rewards[t], discounts[t] = 0.0, discount
        if state >= 0:
            outcome = outcomes[_draw(starts, outcomes, state, uniforms[t, 0])]
            state, rewards[t] = outcome["state"], outcome["reward"]
        if not 0 <= state < count:
            state = outcomes[_draw(starts, outcomes, count, uniforms[t, 1])]["state"]
            discounts[t] = 0.0
        states[t] = state
    return state


@inline
def _draw(starts: Indices, outcomes: NDArray[Any], row: int, u: float) -> int:
    k: int = outcomes[starts[row] + int(u * (starts[row + 1] - starts[row]))]["guide"]
    while outcomes[k]["cumulative"] <= u:
        k += 1
    return k
