"""Value prediction: discounted sums of a signal's future. Sutton and Barto (2018), chapter 9."""

import math
from typing import Any

import numpy as np

from nexting.compiler.rows import Rows
from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.learners.inputs import Batch, Features, floats, number, numbers
from nexting.learners.learner import Learner, Loss, is_logistic
from nexting.learners.returns import Returns
from nexting.learners.traces import Traces
from nexting.learners.weights import Weights
from nexting.rules import LMS, TD, MonteCarlo, NStepTD
from nexting.rules.contract import Rule
from nexting.rules.signals import SUPERVISED


class _Values(Learner):
    """`shape` is that of one step's values: () for one prediction, or (count,)."""

    method: Traces | Returns
    shape: tuple[int, ...]

    @property
    def core(self) -> Weights:  # type: ignore[override]
        return self.method.core

    def start(self, x: Any) -> None:
        """An episode begins at x. Traces are cleared, and nothing leads from the last state."""
        self.core.inputs.check(x)
        row = self.core.inputs.one(x)
        if not self.method.end_episode() or math.isnan(self.method.step(row, 0.0, 0.0)):
            raise self.core.failure()

    def predict_many(self, X: Any) -> Floats:
        """The value of each row, with no learning."""
        return self._predict_many(X, self.method.predict_many).reshape(-1, *self.shape)

    def _predict(self, x: Any) -> Floats:
        values = np.empty(len(self.core.states))
        if not self.method.predict(self.core.inputs.one(x), values):
            self.core.inputs.check(x)
            raise self.core.failure()
        return values

    def _run(self, batch: Batch, rewards: Any, discounts: Any, predict_only: Any = None) -> Floats:
        count = batch.shape[0]
        shape, columns = (count, *self.shape), (count, len(self.core.states))
        rewards = self._targets(rewards, "rewards", shape).reshape(columns)
        discounts = floats(discounts, "discounts")
        if discounts.shape in ((), self.shape):
            discounts = np.full(shape, discounts)
        discounts = numbers(discounts, "discounts", shape, 0, 1).reshape(columns)
        skip = np.zeros(count, bool)
        if predict_only is not None:
            skip = numbers(predict_only, "predict_only", (count,)) != 0
        values = np.empty(columns)
        if self.loss == "logistic":
            _check_probability(rewards[~skip], discounts[~skip])

        def learn(span: slice, rows: Rows) -> bool:
            return self.method.run(rows, rewards[span], discounts[span], skip[span], values[span])

        self._feed(batch, learn, self.method.reach)
        return values.reshape(shape)

    def _shown(self, by_prediction: Floats) -> Floats:
        return by_prediction.reshape(*self.shape, -1)


def _check_probability(rewards: Any, discounts: Any) -> None:
    if np.any(rewards + discounts > 1):
        raise InputError(
            "With logistic loss a return is a probability, so each reward and its discount "
            "must add up to 1 at most."
        )


class ValueFunction(_Values):
    """Predicts the return: each reward to come, times the discounts that arrive before it.

    `rule` is a TD rule, `MonteCarlo` or `NStepTD`; a supervised rule learns one-step targets.
    `features` is a width, a feature map, or an `MLP`. With `loss="logistic"`, for Monte Carlo and
    n-step targets, the value is a probability, so a reward and its discount add up to 1 at most.
    """

    def __init__(
        self,
        rule: Rule | MonteCarlo | NStepTD,
        features: Features,
        loss: Loss = "squared",
        record_every: int | None = None,
    ) -> None:
        super().__init__(rule, record_every)
        self.shape = ()
        if type(rule) is TD and rule.trace_decay == 0:  # with no trace to keep, this is quicker
            rule = NStepTD(1, LMS(rule.step_size, rule.halve_after))
        if isinstance(rule, MonteCarlo | NStepTD):
            core = Weights(rule.rule, features, logistic=is_logistic(loss))
            self.method = Returns(core, getattr(rule, "n", None))
            return
        core = Weights(rule, features, logistic=is_logistic(loss), supervised=False)
        if core.reads <= SUPERVISED and not rule.traces:
            self.method = Returns(core, 1)
        elif loss == "squared":
            self.method = Traces(core)
        else:
            raise InputError("Logistic loss needs MonteCarlo, NStepTD or a supervised rule.")

    def predict(self, x: Any) -> float:
        return float(self._predict(x)[0])

    def step(self, x: Any, reward: float, discount: float) -> float:
        """x has arrived, with this reward and discount. Returns its value from before learning.

        A discount of 0 ends the episode, and x may then be the next one's first state. A time
        limit is an ordinary step followed by `start`. The first step of all acts as `start`.
        """
        method = self.method
        row = method.core.inputs.one(x)
        if not (isinstance(reward, float) and isinstance(discount, float)):
            reward, discount = number(reward, "reward"), number(discount, "discount")
        value = method.step(row, reward, discount)
        if value != value:
            self.core.inputs.check(x)
            self._targets(reward, "reward", ())
            numbers(discount, "discount", (), 0, 1)
            if self.loss == "logistic":
                _check_probability(reward, discount)
            raise self.core.failure()
        if self.record_every:
            self._record(1)
        return value

    def step_many(self, X: Any, rewards: Any, discounts: Any, predict_only: Any = None) -> Floats:
        """`step` for each row. `discounts` may be one number.

        Rows marked in `predict_only` get their value at that point, and change nothing.
        """
        return self._run(self.core.inputs.many(X), rewards, discounts, predict_only)


class Horde(_Values):
    """Many value predictions over the same features, each with its own signal and discount."""

    def __init__(
        self, rule: Rule, features: Features, predictions: int, record_every: int | None = None
    ) -> None:
        whole("predictions", predictions)
        if isinstance(rule, MonteCarlo | NStepTD):
            raise InputError("A Horde learns at every step, so it takes a rule such as nx.TD().")
        super().__init__(rule, record_every)
        self.method, self.shape = (
            Traces(Weights(rule, features, predictions, supervised=False)),
            (predictions,),
        )

    def predict(self, x: Any) -> Floats:
        return self._predict(x)

    def step(self, x: Any, signals: Any, discounts: Any) -> Floats:
        """As `ValueFunction.step`, with a signal for each prediction, and one discount or many."""
        batch, signals = self.core.inputs.check(x), numbers(signals, "signals", self.shape)
        return self._run(batch, signals[None], discounts).reshape(self.shape)

    def step_many(self, X: Any, signals: Any, discounts: Any) -> Floats:
        """`step` for each row of X and of `signals`. `discounts` may be one row, or one number."""
        return self._run(self.core.inputs.many(X), signals, discounts)
