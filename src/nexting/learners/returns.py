"""The states that wait for an n-step or Monte Carlo target."""

from typing import Any

import numpy as np

from nexting.compiler.jit import uninterrupted
from nexting.compiler.rows import Row, Rows
from nexting.compiler.sparse import Floats, SparseRows
from nexting.errors import InputError
from nexting.learners.inputs import Batch, as_sparse
from nexting.learners.loops import returns as loop
from nexting.learners.loops.supervised import predict_one
from nexting.learners.weights import Weights
from nexting.state import Saveable

MAX_WAITING = 1 << 28  # numbers, which is 2 GB


class Returns(Saveable):
    """Teaches `core` the return over `n` steps, or with None over the whole episode."""

    reach = 1

    def __init__(self, core: Weights, n: int | None) -> None:
        core.require_supervised()
        self.core, self.n = core, n
        self._hold(np.zeros((0, core.inputs.row_size)), np.zeros((0, 2)))

    def step(self, x: Row, reward: float, discount: float) -> float:
        work = self._work(x)
        while (value := loop.step_one(self.learner, self.ring, work, x, reward, discount)) > 1e308:
            self._grow(x[0].size if type(x) is tuple else 0)
        return value

    def run(self, X: Rows, rewards: Floats, discounts: Floats, skip: Any, out: Floats) -> bool:
        work, t = self._work(X), 0
        while True:
            t = loop.step_rows(self.learner, self.ring, work, X, rewards, discounts, skip, out, t)
            if not 0 <= t < len(out):
                return t >= 0
            self._grow(np.max(X[1] - X[0]) if type(X) is tuple else 0)

    def predict(self, x: Row, out: Floats) -> bool:
        out[0] = value = predict_one(self.core.control, self.core.state, self.core.work(x), x)
        return value - value == 0

    def predict_many(self, X: Rows, out: Floats) -> None:
        self.core.predict_many(X, out)

    def end_episode(self) -> bool:
        is_stable = loop.finish(self.learner, self.ring, self.core.work(self.ring))
        self.memory[loop.FIRST] = self.memory[loop.END]
        return is_stable

    def _work(self, rows: Rows) -> Any:
        if type(rows) is tuple and type(self.ring) is not tuple:
            waiting, followed = self._waiting()
            self._hold(as_sparse(waiting), followed)
        return self.core.work(rows)

    def _grow(self, entries: int) -> None:
        self._hold(*self._waiting(), entries)

    def _waiting(self) -> tuple[Any, Floats]:
        """The waiting states, oldest first, and what followed each."""
        slots = np.arange(self.memory[loop.FIRST], self.memory[loop.END]) % len(self.followed)
        if type(self.ring) is not tuple:
            return self.ring[slots], self.followed[slots]
        starts, ends, indices, values = self.ring
        sizes, shape = (ends - starts)[slots], (starts.size, -1)
        used = np.arange(indices.size // starts.size) < sizes[:, None]
        entries = indices.reshape(shape)[slots][used], values.reshape(shape)[slots][used]
        return SparseRows(np.r_[0, sizes.cumsum()], *entries, self.core.width), self.followed[slots]

    @uninterrupted()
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
        values = np.zeros((slots, size))
        self.ring: Rows = values
        if isinstance(waiting, SparseRows):
            indices, used = np.zeros((slots, size), np.int64), np.arange(size) < sizes[:, None]
            indices[:count][used], values[:count][used] = waiting.indices, waiting.values
            starts = np.arange(slots) * size
            ends = starts + np.pad(sizes, (0, slots - count))
            self.ring = starts, ends, indices.ravel(), values.ravel()
            self.core.inputs.layout = "sparse"
        else:
            values[:count] = waiting
        self.followed = np.pad(followed, [(0, slots - count), (0, 0)])
        self.memory = np.array([0, count, self.n or -1])
        core = self.core
        self.learner = core.address, core.control, core.state, self.memory, self.followed

    def __getstate__(self) -> dict[str, Any]:
        waiting, followed = self._waiting()
        followed[-1:] = 0  # nothing has followed the newest yet
        plain = tuple(waiting) if isinstance(waiting, SparseRows) else waiting
        return {"core": self.core, "n": self.n, "waiting": plain, "followed": followed}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.core, self.n, waiting = saved["core"], saved["n"], saved["waiting"]
        self._hold(SparseRows(*waiting) if type(waiting) is tuple else waiting, saved["followed"])
