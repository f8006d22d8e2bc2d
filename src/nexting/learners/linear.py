"""Supervised learning with one rule."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numpy import ndarray

from nexting.compiler.entry import VECTOR, as_row
from nexting.compiler.jit import inline, kernel
from nexting.compiler.rows import Row, Rows, by_layout, for_prediction, prefetch_rows, row_at
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats
from nexting.learners.inputs import Features, floats, number
from nexting.learners.inspection import Loss
from nexting.learners.learner import Learner, is_logistic
from nexting.learners.weights import Weights
from nexting.rules.contract import Rule


class Linear(Learner):
    """Predicts w·x, or a network's outputs, and learns the weights by a rule.

    There is no bias and no scaling. An example is a 1-D array or a `Sparse`.

    Args:
        rule: A supervised rule, such as `IDBD`.
        features: A width, a feature map, or a network such as `MLP`. For a network with several
            outputs, targets and predictions have a number for each.
        loss: "squared", or "logistic" to predict the probability of a 1.
        record_every: Keep a `history`, with a snapshot after every so many examples.

    >>> model = nx.Linear(nx.LMS(step_size=0.5), features=2)
    >>> model.learn([1, 0], 4), model.learn([1, 0], 4)
    (0.0, 2.0)
    >>> model.weights
    array([3., 0.])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.3.
    """

    def __init__(
        self,
        rule: Rule,
        features: Features,
        loss: Loss = "squared",
        record_every: int | None = None,
    ) -> None:
        super().__init__(rule, Weights([rule], features, logistic=is_logistic(loss)), record_every)
        self.core.require_supervised()

    def learn(self, x: Any, y: Any) -> Any:
        """Learn from one example. Returns what `predict(x)` gave just before."""
        if self.shape:
            y = floats(y, "y")
            y = y if y.shape == self.shape else self._targets(y, "y", self.shape)
        elif not isinstance(y, float):
            y = number(y, "y")
        access = self.access
        with access.mutex:
            if access.readers:
                access.wait_for_readers()
            run = self._step_array
            prediction = run(x, y) if run and type(x) is ndarray else math.inf
            if prediction - prediction:  # NaN or infinite
                prediction = self._convert_and_learn(x, y, prediction)
            if self.record_every:
                self._record(1)
            return self.core.outputs.copy() if self.shape else prediction

    def learn_many(self, X: Any, y: Any) -> Floats:
        """`learn` from each row of an array, a frame or a SciPy sparse matrix, in order."""
        batch = self.inputs.unchecked(X)
        targets = self._targets(y, "y", (batch.shape[0], *self.shape))
        predictions = np.empty(targets.shape)

        def learn(span: slice, rows: Rows, must_check: bool) -> bool:
            if type(rows) is tuple:
                self.core.accept_sparse_rows()
            return _learn_rows(self.core, rows, targets[span], predictions[span], must_check)

        with self.access.writing():
            self._learn_batch(batch, learn)
        return predictions

    def _convert_and_learn(self, x: Any, y: Any, prediction: float) -> float:
        if prediction == math.inf:
            row = self.inputs.one(x)
            prediction = self._stepper(row)(row, y)
        if prediction - prediction:
            self.inputs.check(x)
            self._targets(y, "y", self.shape)
            raise self.core.failure()
        return prediction

    def _compile_step(self, row: Row) -> Any:
        if type(row) is tuple:
            self.core.accept_sparse_rows()
        return self._entry_point(
            _learn_one, self.core, row, VECTOR if self.shape else types.float64
        )


def _teach_outputs(y: Floats, state: Row, core: Weights) -> float:
    return core.outputs[0] if core.learn_outputs(state, y, 1.0) else math.nan


def _teach_output(y: float, state: Row, core: Weights) -> float:
    return core.learn(state, y)


_teach: Callable[..., float] = by_layout(_teach_outputs, _teach_output)


@inline
def learn_example(core: Weights, x: Row, y: Any) -> float:
    """The first prediction from before learning, or NaN on divergence."""
    f = core.approximators[0]
    return _teach(y, f.advance(core.rules[0].rows[0], x, f.memory), core)


@kernel
def _learn_one(core: Weights, given: Any, y: Any) -> float:
    """Infinite for input that it does not take."""
    x = as_row(given)
    for k in range(core.outputs.size):
        target = for_prediction(y, k)
        if not (0 <= target <= 1 if core.logistic else abs(target) <= core.largest_target):
            return math.inf
    return learn_example(core, x, y) if core.accepts(x) else math.inf


@kernel
def _learn_rows(core: Weights, X: Rows, y: Floats, out: Floats, must_check: bool) -> bool:
    """Write each row's predictions to `out`, and learn. False for a bad row or on divergence."""
    for t in range(len(y)):
        x = row_at(X, t)
        prefetch_rows(x)
        if must_check and not core.accepts(x):
            return False
        prediction = learn_example(core, x, y[t])
        if math.isnan(prediction):
            return False
        if out.ndim == 1:
            out[t] = prediction
        else:
            copy(out[t], core.outputs)
    return True
