"""n-step and Monte Carlo targets, for any supervised rule. Monte Carlo is n = ∞."""

import math
from typing import Any

import numpy as np

from nexting.approximators.network import NO_DROPOUT
from nexting.compiler.jit import inline, kernel, uninterrupted
from nexting.compiler.rows import Row, by_layout, for_prediction
from nexting.compiler.simd import copy, prefetch_after
from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.compiler.step import aligned
from nexting.errors import InputError
from nexting.learners.inputs import Batch, as_sparse, checked
from nexting.learners.method import DIVERGED, FULL, LEARNED, Method
from nexting.learners.weights import Weights
from nexting.state import array, require_shape

MAX_WAITING = 1 << 28  # numbers, which is 2 GB
FOLLOWED = np.dtype([("reward", np.float64), ("discount", np.float64)])


class Returns(Method):
    """Teaches each state the return over `n` steps, or with None over the rest of its episode.

    States wait in a ring, whose length is a power of two, until their targets are known.
    """

    n: int
    oldest: int  # the waiting states are numbers `oldest` to `count` - 1
    count: int
    is_sparse: bool
    followed: Any = array("slots", dtype=FOLLOWED)  # what came after each
    states: Floats = array("slots", "entries")  # if sparse, their values
    indices: Indices = array("sparse slots", "entries", dtype=np.int64)
    sizes: Indices = array("sparse slots", dtype=np.int64)

    def __init__(self, core: Weights, n: int | None) -> None:
        core.require_supervised()
        super().__init__(core)
        self.n = min(n or -1, np.iinfo(np.int64).max)
        self.takes_ratios &= n == 1
        self._hold(np.zeros((0, self.state_size)), np.zeros((0, 2)))
        self.specialize()

    @inline
    def arrive(self, x: Row, rewards: Any, discounts: Any, ratios: Any) -> int:
        core, wrap, newest = self.core, len(self.followed) - 1, self.count
        if self.is_full() or not _fits(x, self):
            return FULL
        f, rule = core.approximators[0], core.rules[0]
        state = f.advance(rule.rows[0], x, f.memory)
        _store(state, self, newest & wrap)
        self.values[0] = target = self.value_of(state)
        last, self.count = self.followed[(newest - 1) & wrap], newest + 1
        last.reward, last.discount = for_prediction(rewards, 0), for_prediction(discounts, 0)
        rule.signals.ratio = for_prediction(ratios, 0)
        if last.discount == 0 and self.n != 1:
            return LEARNED if finish(self, x) else DIVERGED
        if newest - self.oldest != self.n:
            return LEARNED
        for i in range(newest - 1, self.oldest - 1, -1):
            target = self.followed[i & wrap].reward + self.followed[i & wrap].discount * target
        (oldest,) = _state_at(x, self, self.oldest & wrap)
        self.oldest += 1
        return DIVERGED if math.isnan(core.learn(oldest, target)) else LEARNED

    @inline
    def criticize(self, x: Row, reward: float, discount: float) -> tuple[int, float]:
        left = self.value_of(_state_at(x, self, (self.count - 1) & (len(self.followed) - 1))[0])
        outcome = self.arrive(x, reward, discount, 1.0)
        return outcome, reward + discount * self.values[0] - left

    @inline
    def is_full(self) -> bool:
        return self.count - self.oldest >= len(self.followed)

    @inline
    def value_of(self, state: Row) -> float:
        core, f = self.core, self.core.approximators[0]
        f.forward(core.rules[0].rows[0], state, f.scratch[1], core.outputs, NO_DROPOUT)
        return core.link(core.outputs[0])[0]

    @property
    def held(self) -> int:
        return (self.count - self.oldest) * int(self.states.shape[1])

    def hold_sparse_rows(self) -> None:
        waiting, followed = self._waiting()
        self._hold(as_sparse(waiting), followed)

    @inline
    def end_episode(self, like: Row) -> bool:
        is_stable = self.count - self.oldest < 2 or finish(self, like)
        self.oldest = self.count
        return is_stable

    def grow(self, entries: int) -> None:
        self._hold(*self._waiting(), entries)

    def _waiting(self) -> tuple[Any, Floats]:
        """The waiting states, oldest first, and the reward and discount that followed each."""
        slots = np.arange(self.oldest, self.count) % len(self.followed)
        followed = self.followed[slots].view(np.float64).reshape(-1, 2)
        if not self.is_sparse:
            return self.states[slots], followed
        used = np.arange(self.states.shape[1]) < self.sizes[slots, None]
        entries = self.indices[slots][used], self.states[slots][used]
        return SparseRows(np.r_[0, self.sizes[slots].cumsum()], *entries, self.core.width), followed

    def _hold(self, waiting: Batch, followed: Floats, entries: int = 0) -> None:
        """Make a ring with these states, and room for more, of at least `entries` if sparse."""
        count, size = waiting.shape
        slots = 1 << max(count, 1).bit_length()
        if isinstance(waiting, SparseRows):
            sizes = np.diff(waiting.starts)
            size = 1 << int(max(entries, sizes.max(initial=1)) - 1).bit_length()
        if slots * size > MAX_WAITING:
            raise InputError(
                f"{count:,} states are waiting for their returns, and more would pass the limit "
                "of 2 GB. End episodes with a discount of 0, or use NStepTD or TD."
            )
        with uninterrupted():
            self.states, self.followed = aligned(slots, size), aligned(2 * slots).view(FOLLOWED)
            self.followed[:count] = np.ascontiguousarray(followed).view(FOLLOWED)[:, 0]
            self.oldest, self.count = 0, count
            if not isinstance(waiting, SparseRows):
                self.states[:count] = waiting
                return
            self.indices = aligned(slots, size).view(np.int64)
            used = np.arange(size) < sizes[:, None]
            self.indices[:count][used], self.states[:count][used] = waiting.indices, waiting.values
            self.sizes, self.is_sparse = np.pad(sizes, (0, slots - count)), True
            self.core.accept_sparse_rows()
            self.core.inputs.layout = "sparse"

    def __getstate__(self) -> dict[str, Any]:
        waiting, followed = self._waiting()
        followed[-1:] = 0  # nothing has followed the newest yet
        plain = waiting._asdict() if isinstance(waiting, SparseRows) else waiting
        return {"n": self.n if self.n > 0 else None, "waiting": plain, "followed": followed}

    def restore(self, saved: dict[str, Any]) -> None:
        waiting, followed = saved["waiting"], saved["followed"]
        count = len(followed) if self.n < 0 else min(len(followed), self.n)
        require_shape("What followed the waiting states", followed, (count, 2))
        if isinstance(waiting, dict):
            waiting = SparseRows(**waiting)
            require_shape("The waiting rows' starts", waiting.starts, (count + 1,), np.int64)
            require_shape("Their indices", waiting.indices, (waiting.starts[-1],), np.int64)
            require_shape("Their values", waiting.values, waiting.indices.shape)
            checked(waiting.well_formed(), self.core.width, "A waiting state")
            waiting = waiting.toarray() if self.core.inputs.layout == "dense" else waiting
        else:
            require_shape("The waiting states", waiting, (count, self.state_size))
        self._hold(waiting, followed)


@kernel
def finish(returns: Returns, like: Row) -> bool:
    """Teach each waiting state its return up to the newest one, which alone is left waiting."""
    followed, wrap, newest = returns.followed, len(returns.followed) - 1, returns.count - 1
    for i in range(newest - 2, returns.oldest - 1, -1):
        this, after = followed[i & wrap], followed[(i + 1) & wrap]
        this.reward += this.discount * after.reward
        this.discount *= after.discount
    while returns.oldest < newest:
        (state,) = _state_at(like, returns, returns.oldest & wrap)
        rest = followed[returns.oldest & wrap]
        target = rest.reward
        if rest.discount:
            target += rest.discount * returns.value_of(_state_at(like, returns, newest & wrap)[0])
        returns.oldest += 1
        if math.isnan(returns.core.learn(state, target)):
            return False
    return True


def _dense_store(state: Row, ring: Returns, slot: int) -> None:
    copy(ring.states[slot], state)
    prefetch_after(state)


def _sparse_store(state: Row, ring: Returns, slot: int) -> None:
    copy(ring.indices[slot], state[0])
    copy(ring.states[slot], state[1])
    ring.sizes[slot] = state[0].size


def _dense_state_at(like: Row, ring: Returns, slot: int) -> tuple[Row]:
    return (ring.states[slot],)


def _sparse_state_at(like: Row, ring: Returns, slot: int) -> tuple[Row]:
    size = ring.sizes[slot]
    return ((ring.indices[slot, :size], ring.states[slot, :size]),)


_fits: Any = by_layout(lambda x, ring: True, lambda x, ring: x[0].size <= ring.states.shape[1])
_store = by_layout(_dense_store, _sparse_store)
_state_at = by_layout(_dense_state_at, _sparse_state_at)  # a kernel cannot return a bare view
