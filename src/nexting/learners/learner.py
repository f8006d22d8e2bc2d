"""What `Linear`, `ValueFunction` and `Horde` share."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal, NamedTuple

import numpy as np

from nexting.compiler.jit import uninterrupted
from nexting.compiler.rows import Rows
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.learners.inputs import Batch, Features, for_kernels, numbers, rows_of
from nexting.learners.loops.supervised import LOGISTIC
from nexting.learners.weights import Weights
from nexting.state import Saveable

Loss = Literal["squared", "logistic"]


class History(NamedTuple):
    """Snapshots: after `steps[k]` examples, the learner had `weights[k]` and `step_sizes[k]`."""

    steps: Indices
    weights: Floats
    step_sizes: Floats


def is_logistic(loss: Loss) -> bool:
    if loss not in ("squared", "logistic"):
        raise InputError(f'loss must be "squared" or "logistic", not {loss!r}.')
    return loss == "logistic"


class Learner(Saveable):
    core: Weights

    def __init__(self, rule: Any, record_every: int | None) -> None:
        if record_every is not None:
            whole("record_every", record_every)
        self.rule, self.record_every = rule, record_every
        self.snapshots: list[tuple[Floats, Floats]] = []
        self.since_snapshot = 0

    @property
    def features(self) -> Features:
        return self.core.features

    @property
    def loss(self) -> Loss:
        return "logistic" if self.core.control[LOGISTIC] else "squared"

    @property
    def steps(self) -> int:
        """The number of updates so far."""
        return self.core.updates

    @property
    def weights(self) -> Floats:
        """A copy of the weights."""
        self.core.require_stable()
        return self._shown(self.core.row(0))

    @property
    def step_sizes(self) -> Floats:
        """Each weight's step size; for RLS, Kalman and LSTD, the diagonal of their matrix."""
        self.core.require_stable()
        return self._shown(self.core.step_sizes())

    @property
    def history(self) -> History:
        """The weights and step sizes after every `record_every` examples."""
        if not self.record_every:
            raise InputError("No history was kept: create the learner with record_every=N.")
        count = len(self.snapshots)
        both = np.reshape(self.snapshots, (count, 2, *self._shown(self.core.row(0)).shape))
        return History(self.record_every * np.arange(1, count + 1), both[:, 0], both[:, 1])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rule!r}, features={self.features!r})"

    def _shown(self, by_prediction: Floats) -> Floats:
        return by_prediction.reshape(-1)

    def _targets(self, values: Any, name: str, shape: tuple[int, ...]) -> Floats:
        return numbers(values, name, shape, *((0, 1) if self.loss == "logistic" else ()))

    def _predict_many(self, X: Any, predict: Callable[[Rows, Floats], None]) -> Floats:
        inputs, copies = self.core.inputs, len(self.core.states)
        batch = inputs.many(X)
        predictions = np.empty((batch.shape[0], copies))
        for span, rows in inputs.chunks(batch, copies * inputs.width, copies):
            predict(for_kernels(rows), predictions[span])
        self.core.require_stable()
        if not np.isfinite(predictions).all():
            raise self.core.failure()
        return predictions

    def _record(self, examples: int) -> None:
        self.since_snapshot += examples
        if self.since_snapshot == self.record_every:
            self.snapshots.append((self.weights, self.step_sizes))
            self.since_snapshot = 0

    def _feed(self, X: Batch, learn: Callable[[slice, Rows], bool], reach: int = 1) -> None:
        """Give `learn` a chunk at a time, ending where a snapshot is due.

        It returns False on divergence. `reach` is how many weights a sparse entry moves.
        """
        self.core.require_stable()
        copies, rows, stride = self.core.states.shape
        work = copies * rows * stride, copies * rows * reach
        for span, batch in self.core.inputs.chunks(X, *work):
            done, count = 0, batch.shape[0]
            while done < count:
                due = self.record_every - self.since_snapshot if self.record_every else count
                part = slice(done, done := min(count, done + due))
                at = slice(span.start + part.start, span.start + done)
                with uninterrupted() if self.record_every else nullcontext():
                    if not learn(at, for_kernels(rows_of(batch, part))):
                        raise self.core.failure()
                    if self.record_every:
                        self._record(done - part.start)
