"""Temporal-difference steps on sparse rows, in which only the live weights take part."""

from typing import Any, Self

import numpy as np

from nexting.approximators.live_set import LiveSet
from nexting.approximators.network import NO_DROPOUT
from nexting.compiler.jit import inline, uninterrupted
from nexting.compiler.rows import Row, largest_of
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats, Indices
from nexting.learners.method import DIVERGED, LEARNED
from nexting.learners.traces import Traces
from nexting.state import require_shape


class SparseTraces(Traces):
    """The rules' states, and `previous`, are in the order of the live set's columns."""

    live: LiveSet
    # In a step, no trace fades more slowly than by this rate, and the discount and ratio if marked.
    rate: float
    by_discount: bool
    by_ratio: bool
    last_discount: float  # the largest

    @uninterrupted()
    def __init__(self, dense: Traces, live: Indices, life: Floats) -> None:
        """Take over from `dense`, with these features live and so much of their traces left."""
        core = dense.core
        require_shape("The live features", live, np.shape(life)[:1], np.int64)
        require_shape("Their life", life, live.shape)
        if np.unique(live[(live >= 0) & (live < core.width)]).size < live.size:
            raise ValueError("The live features are out of range, or repeated")
        self.live = LiveSet(core.width, live, life)
        core.accept_sparse_rows()
        core.approximators, core.inputs.layout = [self.live] * len(core.rules), "sparse"
        core.specialize()
        super().__init__(core)
        self.has_begun, self.previous = dense.has_begun, dense.previous
        self.last_discounts, self.last_values = dense.last_discounts, dense.last_values
        self.last_discount, moved = self.last_discounts.max(), self.live.moved
        for rows in self.previous, *(state.rows for state in core.rules):
            rows[:, moved] = rows[:, self.live.features[moved]]
        rates, *marks = zip(*(state.compiled.inactive.fading for state in core.rules), strict=True)
        self.rate, (self.by_discount, self.by_ratio) = max(rates), map(all, marks)

    @classmethod
    def taking_over(cls, dense: Traces) -> Self:
        dense.previous[:] *= dense.has_begun
        is_live = dense.previous[0] != 0
        for trace in dense.trace_views():
            is_live |= trace != 0
        return cls(dense, np.flatnonzero(is_live), np.ones(np.count_nonzero(is_live)))

    @inline
    def arrive(self, x: Row, rewards: Any, discounts: Any, ratios: Any) -> int:
        core, live, previous, is_stable = self.core, self.live, self.previous[0], True
        live.admit(x, previous)
        for k in range(self.first, self.end):
            live.rearrange(core.rules[k])
            w = core.rules[k].rows[0]
            core.outputs[k] = dot(w, previous[: live.count])
            live.forward(w, x, w, self.values[k:], NO_DROPOUT)
            is_stable &= self.update(k, previous, live.arriving, rewards, discounts, ratios)
        self.age(largest_of(discounts), largest_of(ratios))
        return LEARNED if is_stable else DIVERGED

    @inline
    def follow(self, x: Row, error: float, discount: float) -> bool:
        self.live.admit(x, self.previous[0])
        self.live.rearrange(self.core.rules[0])
        is_stable = self.update_by(self.live.arriving, error, discount)
        self.age(discount, 1.0)
        return is_stable

    @inline
    def age(self, discount: float, ratio: float) -> None:
        # By the discount of the step before, since a rule may read a trace before it decays it.
        decay = self.rate * (self.last_discount if self.by_discount else 1.0)
        self.live.age(self.previous[0], decay * max(ratio, 0.0 if self.by_ratio else 1.0))
        self.last_discount, self.has_begun = discount * self.has_begun, True

    @inline
    def columns(self) -> int:
        return self.live.count

    @inline
    def end_episode(self, like: Row) -> bool:
        self.previous[0, : self.live.count] = 0
        self.clear_traces()
        return True

    @inline
    def clear_trace(self, feature: int) -> None:
        column = self.live.columns[feature]
        self.core.rules[0].clear_traces(column, column + 1)

    def _twin(self) -> Self:
        twin = super()._twin()
        twin.live = self.live.separate()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        saved, live = super().__getstate__(), self.live
        saved["last_step"]["previous"] = self.previous[:, live.columns]
        kept = {"live": live.features, "life": live.life}
        return saved | {name: values[: live.count].copy() for name, values in kept.items()}
