"""What a rule with traces remembers between steps, besides its weights."""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from numba.core.config import NUMBA_NUM_THREADS

from nexting.compiler.jit import uninterrupted
from nexting.compiler.rows import Row, Rows
from nexting.compiler.sparse import Floats
from nexting.learners.loops import traces as loop
from nexting.learners.loops.live import live_workspace
from nexting.learners.weights import Weights
from nexting.state import Saveable


def _work_for_a_thread(width: int) -> int:
    """The live numbers that repay starting a thread, and copying the books for it."""
    return (1 << 21) + 32 * width


class Traces(Saveable):
    """Runs TD steps on `core`. From the first sparse example on, only live weights take part."""

    reach = 100  # roughly, the steps for which a sparse feature's trace lives

    def __init__(self, core: Weights) -> None:
        self.core, self.previous = core, np.zeros(core.inputs.row_size)
        self.trace_rows = [core.names.index(name) for name in core.rule.traces]
        self.memory = np.zeros(loop.HEADER + 2 * len(core.states))
        decay = getattr(core.rule, "trace_decay", 1.0) if self.trace_rows else 0.0
        self.memory[loop.TRACE_DECAY] = np.max(decay)
        self.memory[loop.TRACE_ROWS] = sum(1 << row for row in self.trace_rows)
        self.memory[loop.READS_X] = "x" in core.reads
        self.memory[loop.READS_NEXT_X] = "next_x" in core.reads
        self.memory[loop.LIVE_COLUMNS] = core.width
        self.memory[loop.END] = len(core.states)
        self.work: Any = core.network

    def step(self, x: Row, reward: float, discount: float) -> float:
        core = self.core
        if type(x) is tuple and self.work is None:
            self._go_sparse()
        return loop.step_one(
            core.address, core.control, core.states, self.memory, self.previous, self.work,
            x, reward, discount,
        )  # fmt: skip

    def run(self, X: Rows, rewards: Floats, discounts: Floats, skip: Any, out: Floats) -> bool:
        core = self.core
        if type(X) is tuple and self.work is None:
            self._go_sparse()
        batch = X, rewards, discounts, skip, out
        copies, rows, _ = core.states.shape
        live = copies * rows * int(self.memory[loop.LIVE_COLUMNS])
        if (threads := min(copies, live // _work_for_a_thread(core.width), NUMBA_NUM_THREADS)) > 1:
            with uninterrupted():
                return self._run_shared(threads, batch)
        learner = core.address, core.control, core.states, self.memory, self.previous
        return loop.step_rows(learner, self.work, *batch)

    def _run_shared(self, threads: int, batch: tuple[Any, ...]) -> bool:
        """Each thread takes some predictions, and keeps the same books in a copy of its own."""
        core, ends = self.core, np.linspace(0, len(self.core.states), threads + 1).astype(int)
        own = core.control, self.memory, self.previous, self.work
        books = [own, *(copy.deepcopy(own) for _ in range(threads - 1))]

        def run(k: int) -> bool:
            control, memory, previous, work = books[k]
            memory[loop.FIRST], memory[loop.END] = ends[k : k + 2]
            learner = core.address, control, core.states, memory, previous
            is_stable = loop.step_rows(learner, work, *batch)
            share = slice(*loop.HEADER + 2 * ends[k : k + 2])
            self.memory[share] = memory[share]
            return is_stable

        try:
            with ThreadPoolExecutor(threads) as pool:
                return all(list(pool.map(run, range(threads))))
        finally:
            self.memory[loop.END] = len(core.states)

    def predict(self, x: Row, out: Floats) -> bool:
        return loop.value_one(self.core.control, self.core.states, self._reader(x), x, out)

    def predict_many(self, X: Rows, out: Floats) -> None:
        loop.value_rows(self.core.states, self._reader(X), X, out)

    def end_episode(self) -> bool:
        live = int(self.memory[loop.LIVE_COLUMNS])
        for row in self.trace_rows:
            self.core.states[:, row, :live] = 0
        if self.core.order is None:
            self.previous[:] = 0
        else:
            self.previous[:live] = self.work[2][:live] = 0
        self.memory[loop.HAS_BEGUN] = 0
        return True

    def _reader(self, x: Row) -> Any:
        """A workspace for predicting, which must change nothing, not even the layout."""
        if type(x) is tuple and self.work is None:
            return self._unmoved
        return self.work

    @cached_property
    def _unmoved(self) -> Any:
        return live_workspace(np.arange(self.core.width), np.zeros(0))

    def _go_sparse(self) -> None:
        core = self.core
        traces = core.states[:, self.trace_rows, : core.width]
        with uninterrupted():
            core.order = np.arange(core.width)
            self._use_order((traces.any(axis=(0, 1)) | (self.previous != 0)).astype(np.float64))

    def _use_order(self, life: Floats) -> None:
        assert self.core.order is not None
        self.work = live_workspace(self.core.order, life)
        self.core.inputs.layout = "sparse"

    def __getstate__(self) -> dict[str, Any]:
        live = int(self.memory[loop.LIVE_COLUMNS])
        return {
            "core": self.core,
            "has_begun": bool(self.memory[loop.HAS_BEGUN]),
            "previous": self.previous,
            "last_discounts": self.memory[loop.LAST_DISCOUNT :: 2].copy(),
            "last_values": self.memory[loop.LAST_VALUE :: 2].copy(),
            "life": None if self.core.order is None else self.work[2][:live],
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Traces.__init__(self, saved["core"])
        self.previous[:], self.memory[loop.HAS_BEGUN] = saved["previous"], saved["has_begun"]
        self.memory[loop.LAST_DISCOUNT :: 2] = saved["last_discounts"]
        self.memory[loop.LARGEST_DISCOUNT] = saved["last_discounts"].max()
        self.memory[loop.LAST_VALUE :: 2] = saved["last_values"]
        if (life := saved["life"]) is not None:
            self.memory[loop.LIVE_COLUMNS] = life.size
            self._use_order(np.pad(life, (0, self.core.width - life.size)))
