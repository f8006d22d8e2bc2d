"""Supervised learning with one rule."""

from typing import Any

import numpy as np

from nexting.compiler.rows import Rows
from nexting.compiler.sparse import Floats
from nexting.errors import NextingError
from nexting.learners.inputs import Features, number
from nexting.learners.learner import Learner, Loss, is_logistic
from nexting.learners.loops.supervised import learn_one, learn_rows, predict_one
from nexting.learners.weights import Weights
from nexting.rules.contract import Rule


class Linear(Learner):
    """Predicts w·x, and learns w by `rule`. There is no bias and no scaling.

    `features` is a width, a feature map, or an `MLP`. With `loss="logistic"` it predicts the
    probability of a 1. `record_every` keeps a `history`. An example is a 1-D array or a `Sparse`.
    """

    def __init__(
        self,
        rule: Rule,
        features: Features,
        loss: Loss = "squared",
        record_every: int | None = None,
    ) -> None:
        super().__init__(rule, record_every)
        self.core = Weights(rule, features, logistic=is_logistic(loss))
        self.core.require_supervised()

    def predict(self, x: Any) -> float:
        core = self.core
        row = core.inputs.one(x)
        prediction = predict_one(core.control, core.state, core.work(row), row)
        if prediction - prediction != 0:  # NaN or infinite
            core.inputs.check(x)
            raise core.failure()
        return prediction

    def predict_many(self, X: Any) -> Floats:
        """The prediction for each row, with no learning."""
        return self._predict_many(X, self.core.predict_many).reshape(-1)

    def learn(self, x: Any, y: float) -> float:
        """Learn from one example. Returns what `predict(x)` gave just before."""
        core = self.core
        row = core.inputs.one(x)
        if not isinstance(y, float):
            y = number(y, "y")
        prediction = learn_one(core.address, core.control, core.state, core.work(row), row, y)
        if prediction != prediction:
            core.inputs.check(x)
            self._targets(y, "y", ())
            raise core.failure()
        if self.record_every:
            self._record(1)
        return prediction

    def learn_many(self, X: Any, y: Any) -> Floats:
        """`learn` from each row of an array, a frame or a SciPy sparse matrix, in order."""
        core = self.core
        batch = core.inputs.unchecked(X)
        # Checking a long batch first would read it from memory twice. An invalid row stops
        # the kernel anyway, so keep a copy of the state to go back to instead.
        is_plain = isinstance(batch, np.ndarray) and core.inputs.is_plain and not self.record_every
        is_long = batch.shape[0] > 8 * len(core.state) and batch.shape[1] == core.width
        before = (core.state.copy(), core.control.copy()) if is_plain and is_long else None
        if before is None:
            core.inputs.many(batch)
        targets, predictions = self._targets(y, "y", batch.shape[:1]), np.empty(batch.shape[0])

        def learn(span: slice, rows: Rows) -> bool:
            given = core.work(rows), rows, targets[span], predictions[span]
            return learn_rows(core.address, core.control, core.state, *given)

        try:
            self._feed(batch, learn)
        except NextingError:
            if before is not None:
                after = core.state.copy(), core.control.copy()
                core.state[:], core.control[:] = before
                core.inputs.many(batch)
                core.state[:], core.control[:] = after  # the rows were sound, so it has diverged
            raise
        return predictions
