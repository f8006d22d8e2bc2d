"""Value prediction: discounted sums of a signal's future. Sutton and Barto (2018), chapter 9."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import types
from numpy import ndarray

from nexting.compiler.entry import VECTOR
from nexting.compiler.jit import uninterrupted
from nexting.compiler.rows import Row, Rows
from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.learners.choice import for_sparse_rows, method_for, restored
from nexting.learners.inputs import Batch, Features, floats, number, numbers
from nexting.learners.inspection import Loss
from nexting.learners.learner import Learner, is_logistic
from nexting.learners.method import Method, step_one, step_rows
from nexting.learners.returns import Returns
from nexting.learners.traces import Traces
from nexting.rules.contract import Rule
from nexting.rules.returns import MonteCarlo, NStepTD

NO_ROWS = np.zeros(0, bool)


class ValueLearner(Learner):
    """What `ValueFunction` and `Horde` share."""

    method: Returns | Traces

    def start(self, x: Any) -> Any:
        """An episode begins at x, whose value is returned. Traces and memory are cleared."""
        self.inputs.check(x)
        with self.access.writing():
            self.core.require_stable()
            row = self.inputs.one(x)
            self._suit(row)
            if not self.method.end_episode(row):
                raise self.core.failure()
            for f in self.core.approximators if self.core.memory.size else ():
                f.memory[:] = 0
            nothing = np.array([[0.0], [0.0], [1.0]]) if self.shape else (0.0, 0.0, 1.0)
            value = self._convert_and_step(x, nothing)
            return self.method.values.copy() if self.shape else value

    def _compile_step(self, row: Row) -> Any:
        self._suit(row)
        kinds = [VECTOR if self.shape else types.float64] * 3
        return self._entry_point(step_one, self.method, row, *kinds)

    def _suit(self, rows: Rows) -> None:
        """Have a method for rows in this layout."""
        if type(rows) is tuple and self.inputs.layout != "sparse":
            with uninterrupted():
                self.method = for_sparse_rows(self.method)
                self._adopt(self.core)

    def _convert_and_step(self, x: Any, signals: Any, value: float = math.inf) -> float:
        """Take a step, unless `value` shows that one has diverged, or say what is wrong."""
        if value == math.inf:
            row = self.inputs.one(x)
            value = self._stepper(row)(row, *signals)
        if value - value:
            self.inputs.check(x)
            self._signals(None, *signals)
            self.core.require_stable()
            if value != value:
                raise self.core.failure()
            self.method.grow(row[0].size if type(row) is tuple else 0)
            return self._convert_and_step(x, signals)
        return value

    def _signals(
        self, count: int | None, rewards: Any, discounts: Any, ratios: Any, scored: Any = ...
    ) -> tuple[Floats, Floats, Floats]:
        """Those of `count` rows or of one step, checked, with axes for rows and predictions."""
        shape = self.shape if count is None else (count, *self.shape)
        s = "s" if shape else ""
        rewards = self._targets(rewards, "signals" if self.shape else f"reward{s}", shape)
        discounts = self._spread(discounts, f"discount{s}", shape, 1)
        ratios = self._spread(ratios, f"ratio{s}", shape, self.inputs.largest_target)
        rewards = rewards.reshape(-1, *self.shape or (1,))
        if not self.method.takes_ratios and (ratios != 1).any():
            rule = self.rule[0] if isinstance(self.rule, tuple) else self.rule
            raise InputError(
                f"{type(rule).__name__} cannot learn off-policy, so its ratio must be 1. "
                "TD, TDC, GTD2, TDRC, EmphaticTD, DifferentialTD and Adam take any ratio."
            )
        if self.core.logistic and (rewards + discounts > 1)[scored].any():
            raise InputError(
                "With logistic loss a return is a probability, so each reward and its discount "
                "must add up to 1 at most."
            )
        return rewards, discounts, ratios

    def _spread(self, values: Any, name: str, shape: tuple[int, ...], most: float) -> Floats:
        """Discounts or ratios, which may be the same for every row or every prediction."""
        given = floats(values, name)
        is_column = len(shape) == 2 and given.shape == (shape[0], 1)
        is_brief = is_column or given.shape in ((), self.shape, (1,) * (shape == self.shape))
        numbers(given, name, given.shape if is_brief else shape, 0, most)
        return given.reshape(-1, given.shape[-1] if given.ndim and self.shape else 1)

    def _step_many(
        self, batch: Batch, rewards: Any, discounts: Any, ratios: Any, only_predict: Any = NO_ROWS
    ) -> Floats:
        scored = ~only_predict if only_predict.size else ...
        signals = self._signals(batch.shape[0], rewards, discounts, ratios, scored)
        values = np.empty(signals[0].shape)

        def learn(span: slice, rows: Rows, must_check: bool) -> bool:
            self._suit(rows)
            given = tuple(each if len(each) == 1 else each[span] for each in signals)
            flags, out = only_predict[span], values[span]

            def run(method: Method) -> bool:
                t = step_rows(method, rows, given, flags, out, 0, must_check)
                while 0 <= t < len(out):
                    method.grow(np.diff(rows[0]).max() if type(rows) is tuple else 0)
                    t = step_rows(method, rows, given, flags, out, t, must_check)
                return t >= 0

            if len(shares := self.method.shares()) == 1:
                return run(self.method)
            try:
                with uninterrupted(), ThreadPoolExecutor(len(shares)) as pool:
                    return all(list(pool.map(run, shares)))
            finally:
                self.method.end = shares[-1].end

        with self.access.writing():
            self._learn_batch(batch, learn, self.method.reach, self.method.held)
        return values.reshape(-1, *self.shape)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"method": self.method.__getstate__()}

    def _set_state(self, saved: dict[str, Any]) -> None:
        super()._set_state(saved)
        self.method = restored(self.core, saved["method"])


class ValueFunction(ValueLearner):
    """Predicts the return: each reward to come, times the discounts that arrive before it.

    Args:
        rule: A TD rule, `MonteCarlo` or `NStepTD`. A supervised rule learns one-step targets.
        features: A width, a feature map, or a network such as `MLP` or `TraceUnits`.
        loss: "squared", or for Monte Carlo and n-step targets "logistic". The value is then a
            probability, so a reward and its discount add up to 1 at most.
        record_every: Keep a `history`, with a snapshot after every so many steps.

    >>> value = nx.ValueFunction(nx.TD(step_size=0.1, trace_decay=1.0), features=2)
    >>> _ = value.start([1, 0])
    >>> _ = value.step([0, 1], reward=0.0, discount=0.9)
    >>> _ = value.step([1, 0], reward=1.0, discount=0.0)  # the episode ends
    >>> value.weights.round(2)
    array([0.09, 0.1 ])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", chapters 9, 11 and 12.
    """

    def __init__(
        self,
        rule: Rule | MonteCarlo | NStepTD,
        features: Features,
        loss: Loss = "squared",
        record_every: int | None = None,
    ) -> None:
        if getattr(features, "outputs", 1) != 1:
            raise InputError("A ValueFunction has one output. For several, use nx.Horde.")
        self.method = method_for(rule, features, is_logistic(loss))
        super().__init__(rule, self.method.core, record_every)

    def step(self, x: Any, reward: float, discount: float, ratio: float = 1.0) -> float:
        """x has arrived, with this reward and discount. Returns its value from before learning.

        A discount of 0 ends the episode, and x may then be the next one's first state. A time
        limit is an ordinary step followed by `start`. The first step of all acts as `start`.
        `ratio` is π/b for the action that led to x, to learn about π while behaving by b.
        """
        if not (isinstance(reward, float) and isinstance(discount, float) and type(ratio) is float):
            reward, discount = number(reward, "reward"), number(discount, "discount")
            ratio = number(ratio, "ratio")
        access = self.access
        with access.mutex:
            if access.readers:
                access.wait_for_readers()
            run = self._step_array
            value = run(x, reward, discount, ratio) if run and type(x) is ndarray else math.inf
            if value - value:  # NaN or infinite
                value = self._convert_and_step(x, (reward, discount, ratio), value)
            if self.record_every:
                self._record(1)
            return value

    def step_many(
        self, X: Any, rewards: Any, discounts: Any, predict_only: Any = None, *, ratios: Any = 1.0
    ) -> Floats:
        """`step` for each row. `discounts` and `ratios` may each be one number.

        Rows marked in `predict_only` get their value at that point, and change nothing.
        """
        batch, flags = self.inputs.unchecked(X), NO_ROWS
        if predict_only is not None:
            if (flags := np.asarray(predict_only)).dtype.kind == "f" and flags.size:
                raise InputError("predict_only takes True or False. Give ratios by name: ratios=.")
            flags = numbers(flags, "predict_only", batch.shape[:1], 0, 1) != 0
        return self._step_many(batch, rewards, discounts, ratios, flags)
