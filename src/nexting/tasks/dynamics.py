"""The checked matrices of a finite Markov reward process, and compiled sampling from them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.features.settings import numbers

MAX_STATES = 5000  # exact answers take memory as its square and time as its cube

_OUTCOME = np.dtype(
    [(name, np.float64) for name in ("cumulative", "reward", "ratio")]
    + [(name, np.int32) for name in ("state", "guide")]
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


class Outcomes(NamedTuple):
    """What may follow one state."""

    chances: Floats
    states: Indices  # or endings, beyond the number of states
    rewards: Floats
    ratios: Floats


class Dynamics:
    """See `MarkovRewardProcess` for the arguments."""

    def __init__(
        self,
        transitions: ArrayLike,
        rewards: ArrayLike,
        discount: float,
        start: ArrayLike | None = None,
        observations: ArrayLike | None = None,
        centered: bool = False,
    ) -> None:
        self.transitions = probabilities("transitions", transitions, dimensions=2)
        states, outcomes = self.transitions.shape
        if not states <= min(outcomes, MAX_STATES):
            raise InputError(
                f"transitions needs a row for each of at most {MAX_STATES} states, and a column "
                f"for each state and ending, not shape {self.transitions.shape}."
            )
        self.P = self.transitions[:, :states]
        self.rewards = rewards_like(rewards, self.transitions.shape)
        self.expected_rewards = np.vecdot(self.transitions, self.rewards)
        self.discount = discount
        uniform = np.full(states, 1 / states)
        self.start = uniform if start is None else probabilities("start", start, dimensions=1)
        self.by_state("start", self.start)
        self.observations = (
            np.eye(states) if observations is None else self.by_state("observations", observations)
        )
        can_end = reaching(self.P, np.asarray(self.transitions[:, states:].any(axis=1)))
        self.episodic = bool(can_end.any())
        if self.episodic and not can_end.all():
            raise InputError(f"An episode that reaches state {can_end.argmin()} never ends.")
        self.centered = centered
        if centered and self.episodic:
            raise InputError("Only a process that never ends has centered values.")
        if not (0 <= discount < 1 or (discount == 1 and (self.episodic or centered))):
            raise InputError(
                f"discount must be from 0 to 1, and under 1 for a process that never ends "
                f"and is not centered, not {discount}."
            )

    @cached_property
    def visits(self) -> Floats:
        """η = h + Pᵀ η (Eq. 9.2): the steps spent in each state in an average episode."""
        P, h = self.P, self.start
        if not self.episodic:
            raise InputError("This process never ends, so it has no visits per episode.")
        return solve(np.eye(len(P)) - P.T, h).clip(min=0.0)

    @cached_property
    def distribution(self) -> Floats:
        """μ, the share of time spent in each state: η / Σ η (Eq. 9.3), or else μ = Pᵀ μ."""
        if self.episodic:
            return self.visits / float(self.visits.sum())
        P = self.P
        with suppress(np.linalg.LinAlgError):
            # Adding Σ μ = 1 to every equation of (I - Pᵀ) μ = 0 makes the system regular.
            mu = solve(np.eye(len(P)) - P.T + 1, np.ones(len(P)))
            if reaching(P, np.arange(len(P)) == mu.argmax()).all():  # rounding can hide singularity
                return mu.clip(min=0.0)
        raise InputError("This process has separate closed parts, so μ is not unique.")

    def outcomes(self) -> Iterator[Outcomes]:
        columns = np.arange(self.transitions.shape[1])
        for chances, rewards in zip(self.transitions, self.rewards, strict=True):
            yield Outcomes(chances, columns, rewards, np.ones(columns.size))

    def by_state(self, name: str, value: Any) -> Floats:
        """A checked matrix with a row for each state."""
        rows = numbers(name, value)
        if len(rows) != len(self.P) or rows.size == 0 or not np.isfinite(rows).all():
            raise InputError(f"{name} needs finite numbers for each of the {len(self.P)} states.")
        return np.ascontiguousarray(rows.reshape(len(rows), -1))


def solve(A: Floats, b: Floats) -> Floats:
    return np.asarray(np.linalg.solve(A, b), np.float64)


def reaching(P: Floats, goals: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which states have a path to one of the goals."""
    found, frontier = goals.copy(), goals
    while frontier.any():
        frontier = P[:, frontier].any(axis=1) & ~found
        found |= frontier
    return found


def probabilities(name: str, value: ArrayLike, dimensions: int) -> Floats:
    p = numbers(name, value)
    if p.ndim != dimensions or p.size == 0 or not (p >= 0).all():
        raise InputError(f"{name} must be a {dimensions}-dimensional array of probabilities.")
    totals = p.sum(axis=-1, keepdims=True)
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals.flat[worst] - 1) > 1e-6:
        row = ", ".join(map(str, np.unravel_index(worst, totals.shape)[:-1]))
        where = f"Row {row} of {name}" if row else name
        raise InputError(f"{where} sums to {totals.flat[worst]:g}, not 1.")
    p /= totals
    return p


def rewards_like(value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    rewards = numbers("rewards", value)
    axes = zip(rewards.shape[::-1], shape[::-1], strict=False)
    if rewards.ndim > len(shape) or any(given not in (1, wanted) for given, wanted in axes):
        raise InputError(f"rewards has shape {rewards.shape}, but transitions has {shape}.")
    if not np.isfinite(rewards).all():
        raise InputError("rewards must be finite.")
    return np.broadcast_to(rewards, shape)


class Sampler:
    """Draws a step in constant expected time, however many states there are (Chen and Asau 1974).

    Each state has a run of `outcomes`, and the start distribution has the last. Of a run of n, the
    j-th's `guide` is the first outcome that a uniform number from j/n up can choose.
    """

    def __init__(self, dynamics: Dynamics, by_state: Iterable[Outcomes]) -> None:
        start, runs, first = dynamics.start, [], 0
        for given in chain(
            by_state, [Outcomes(start, np.arange(start.size), 0 * start, 0 * start)]
        ):
            chances, *others = (values[given.chances > 0] for values in given)
            run, cumulative = np.empty(chances.size, _OUTCOME), np.cumsum(chances)
            cumulative[-1] = 1.0  # rounding must not let a draw run off the end
            run["cumulative"], run["state"], run["reward"], run["ratio"] = cumulative, *others
            guides = np.searchsorted(cumulative, np.arange(run.size) / run.size, "right")
            run["guide"], first = first + guides, first + run.size
            runs.append(run)
        self.starts, self.outcomes = np.cumsum([0, *map(len, runs)]), np.concatenate(runs)
        self.discount = float(dynamics.discount)

    def walk(self, seed: int, rows: int) -> Iterator[tuple[Trajectory, Floats]]:
        """An endless trajectory with its ratios, the same whatever the size of its blocks."""
        generator, state = np.random.default_rng(seed), -1
        while True:
            block = Trajectory(np.empty(rows, np.int64), np.empty(rows), np.empty(rows))
            uniforms = generator.random((rows, 2))
            given, ratios = (self.starts, self.outcomes, self.discount), np.empty(rows)
            state = _walk(*given, state, uniforms, *block, ratios)
            yield block, ratios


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
    ratios: Floats,
) -> int:
    """Go on from `state`, which is -1 before the first episode. Return the state reached."""
    count = starts.size - 2
    for t in range(states.size):
        rewards[t], discounts[t], ratios[t] = 0.0, discount, 1.0
        if state >= 0:
            outcome = outcomes[_draw(starts, outcomes, state, uniforms[t, 0])]
            state, rewards[t], ratios[t] = outcome["state"], outcome["reward"], outcome["ratio"]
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
