"""Temporal-difference steps on dense rows: each transition is learned as it arrives."""

from typing import Any, ClassVar, Self

from numba.core.config import NUMBA_NUM_THREADS

from nexting.approximators.network import NO_DROPOUT
from nexting.compiler.jit import inline
from nexting.compiler.native import at
from nexting.compiler.rows import Row, for_prediction
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats
from nexting.compiler.step import after, aligned
from nexting.learners.method import DIVERGED, LEARNED, Method
from nexting.learners.weights import Weights
from nexting.rules.contract import learns_at_start
from nexting.rules.state import TOO_LARGE, restore
from nexting.state import array


def _work_for_a_thread(width: int) -> int:
    """The numbers in a step that repay starting a thread, and copying the last state for it."""
    return (1 << 21) + 32 * width


class Traces(Method):
    """For predictions that each have their own approximator, and their own rule's state."""

    has_begun: bool  # whether this episode has a state yet
    learns_at_start: bool
    reads_x: bool
    reads_next_x: bool
    last_discounts: Floats = array("predictions")  # those that arrived with the last state
    last_values: Floats = array("predictions")
    # The last state: one for all, or if they are recurrent, one for each approximator.
    previous: Floats = array("states", "state size")

    reach: ClassVar[int] = 100

    def __init__(self, core: Weights) -> None:
        super().__init__(core)
        reads = core.rules[0].compiled.reads
        self.reads_x, self.reads_next_x = "x" in reads, "next_x" in reads
        self.learns_at_start = learns_at_start(reads) or core.rules[0].has_matrix
        self.last_discounts, self.last_values = aligned(2, self.values.size)
        count = len(core.approximators) if core.memory.size else 1
        self.previous = aligned(count, self.state_size)
        self.specialize()

    @inline
    def arrive(self, x: Row, rewards: Any, discounts: Any, ratios: Any) -> int:
        core, is_stable = self.core, True
        for k in range(self.first, self.end):
            f, rule = core.approximators[k], core.rules[k]
            w, previous = rule.rows[0], self.previous[k * f.is_recurrent]
            state = f.advance(w, x, f.memory)
            f.forward(w, state, f.scratch[1], self.values[k:], NO_DROPOUT)
            f.forward(w, previous, f.scratch[0], core.outputs[k:], rule.updates)
            gradient, next_gradient = self.gradients(f, w, previous, state)
            is_stable &= self.update(k, gradient, next_gradient, rewards, discounts, ratios)
            if f.is_recurrent or k == self.end - 1:
                copy(previous, state)
            if self.has_begun:
                core.renew(k, k + 1)
        self.has_begun = True
        return LEARNED if is_stable else DIVERGED

    @inline
    def criticize(self, x: Row, reward: float, discount: float) -> tuple[int, float]:
        outcome = self.arrive(x, reward, discount, 1.0)
        return outcome, reward + discount * self.values[0] - self.core.outputs[0]

    @inline
    def follow(self, x: Row, error: float, discount: float) -> bool:
        """As an actor does: learn from a critic's error for leaving x. False on divergence."""
        f, rule = self.core.approximators[0], self.core.rules[0]
        f.forward(rule.rows[0], x, f.scratch[0], self.core.outputs, rule.updates)
        gradient = f.gradient(rule.rows[0], x, f.scratch[0], self.core.slopes, f.gradients[0])
        is_stable = self.update_by(gradient, error, discount)
        self.core.renew(0, 1)
        return is_stable

    @inline
    def update_by(self, x: Floats, error: float, discount: float) -> bool:
        self.has_begun, self.core.outputs[0], self.values[0] = True, 0.0, 0.0
        return self.update(0, x, x, error, discount, 1.0)

    @inline
    def gradients(self, f: Any, w: Floats, previous: Row, state: Row) -> tuple[Floats, Floats]:
        """x and next_x, as far as the rule reads them, after both states' forward passes."""
        x, next_x, slopes = f.gradients[0], f.gradients[1], self.core.slopes
        if self.reads_x:
            x = f.gradient(w, previous, f.scratch[0], slopes, x)
            if not self.has_begun:
                x[:] = 0
        if self.reads_next_x:
            next_x = f.gradient(w, state, f.scratch[1], slopes, next_x)
        return x, next_x

    @inline
    def update(
        self, k: int, x: Floats, next_x: Floats, rewards: Any, discounts: Any, ratios: Any
    ) -> bool:
        """Prediction k's transition, from `core.outputs[k]` to `values[k]`. False on divergence."""
        rules, began = self.core.rules, self.has_begun
        rule, s = rules[k], rules[k].signals
        # An episode's first state arrives from nowhere, with nothing.
        s.reward = for_prediction(rewards, k) * began
        s.discount, s.ratio = for_prediction(discounts, k) * began, for_prediction(ratios, k)
        s.value, s.next_value, s.t = self.core.outputs[k] * began, self.values[k], rule.updates
        s.previous_discount, s.old_value = self.last_discounts[k], self.last_values[k]
        self.last_discounts[k], self.last_values[k] = s.discount, s.next_value
        rule.updates += began
        s.error = s.reward + s.discount * s.next_value - s.value
        if not (began or self.learns_at_start):
            return True
        upcoming = at(rules[k + 1].rows, 0) if k + 1 < len(rules) else after(next_x)
        return rule.apply(rule.rows, self.columns(), x, next_x, upcoming) < TOO_LARGE

    @inline
    def columns(self) -> int:
        """How many weights take part in a step."""
        return self.core.rules[0].width

    def trace_views(self) -> list[Floats]:
        """A view of every trace that belongs to single weights."""
        columns = self.columns()
        return [
            state.rows[row, :columns] for state in self.core.rules for row in state.compiled.traces
        ]

    @inline
    def end_episode(self, like: Row) -> bool:
        self.clear_traces()
        return True

    @inline
    def clear_traces(self) -> None:
        for k in range(len(self.core.rules)):
            rule = self.core.rules[k]
            rule.clear_traces(0, self.columns())
            for place in rule.compiled.shared_traces:
                rule.settings[place] = 0.0
        self.has_begun = False

    @inline
    def clear_trace(self, feature: int) -> None:
        self.core.rules[0].clear_traces(feature, feature + 1)

    def shares(self) -> list[Self]:
        core, count = self.core, len(self.core.approximators)
        work = count * len(core.rules[0].rows) * self.columns()
        threads = min(count, work // _work_for_a_thread(core.width), NUMBA_NUM_THREADS)
        if threads < 2 or core.memory.size:
            return [self]
        shares = [self, *(self._twin() for _ in range(threads - 1))]
        for k, share in enumerate(shares):
            share.first, share.end = k * count // threads, (k + 1) * count // threads
        return shares

    def _twin(self) -> Self:
        """It shares what there is one of for each prediction, and has its own last state."""
        twin = self.twin()
        twin.previous = self.previous.copy()
        return twin

    def _last_step(self) -> dict[str, Floats]:
        return {name: vars(self)[name] for name in ("previous", "last_discounts", "last_values")}

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: values.copy() for name, values in self._last_step().items()}
        return {"has_begun": self.has_begun, "last_step": arrays}

    def restore(self, saved: dict[str, Any]) -> None:
        self.has_begun = saved["has_begun"]
        restore("The last step", self._last_step(), saved["last_step"])


class SharedTraces(Traces):
    """For the outputs of one network. Each has its own rule's state, and so its own traces."""

    @inline
    def arrive(self, x: Row, rewards: Any, discounts: Any, ratios: Any) -> int:
        core, is_stable = self.core, True
        f, w, previous = core.approximators[0], core.rules[0].rows[0], self.previous[0]
        state = f.advance(w, x, f.memory)
        f.forward(w, state, f.scratch[1], self.values, NO_DROPOUT)
        f.forward(w, previous, f.scratch[0], core.outputs, core.rules[0].updates)
        # The weights pass down from rule to rule. So w, which the first rule holds, stays as it
        # was until every gradient has been taken.
        latest = w
        for k in range(f.outputs - 1, -1, -1):
            core.slopes[:] = 0
            core.slopes[k] = 1
            gradient, next_gradient = self.gradients(f, w, previous, state)
            copy(core.rules[k].rows[0], latest)
            is_stable &= self.update(k, gradient, next_gradient, rewards, discounts, ratios)
            latest = core.rules[k].rows[0]
        copy(previous, state)
        if self.has_begun:
            core.renew(0, f.outputs)
        self.has_begun = True
        return LEARNED if is_stable else DIVERGED


class SharedTargets(Traces):
    """For the outputs of one network, under a rule with no trace: one update serves them all."""

    @inline
    def arrive(self, x: Row, rewards: Any, discounts: Any, ratios: Any) -> int:
        core, targets = self.core, self.last_values
        f, w, previous = core.approximators[0], core.rules[0].rows[0], self.previous[0]
        state = f.advance(w, x, f.memory)
        f.forward(w, state, f.scratch[1], self.values, NO_DROPOUT)
        for k in range(f.outputs):
            targets[k] = for_prediction(rewards, k) + for_prediction(discounts, k) * self.values[k]
        is_stable = not self.has_begun or core.learn_outputs(previous, targets, ratios)
        copy(previous, state)
        self.has_begun = True
        return LEARNED if is_stable else DIVERGED
