"""What `Linear`, `ValueFunction` and `Horde` share: predicting, batches, saving, and turns."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nexting.compiler.entry import ANY_ARRAY, SPARSE_ROW, as_row, entry_point
from nexting.compiler.jit import chunks, kernel, uninterrupted
from nexting.compiler.rows import Row, Rows, row_at
from nexting.compiler.sparse import Floats, Sparse
from nexting.compiler.structs import Struct
from nexting.errors import InputError, NextingError, whole
from nexting.learners.inputs import Batch, for_kernels, numbers, rows_of
from nexting.learners.inspection import Inspectable, Loss
from nexting.learners.weights import Weights
from nexting.locks import ReadWriteLock
from nexting.state import Saveable, require_shape

Learn = Callable[[slice, Rows, bool], bool]

LONG = 1 << 19  # numbers in a batch that no longer fits the processor's caches
BRIEF = 1 << 14  # numbers in a step of a few microseconds
SLOW = 1 << 17  # weights in a prediction that takes longer than it does to share the lock


def is_logistic(loss: Loss) -> bool:
    if loss not in ("squared", "logistic"):
        raise InputError(f'loss must be "squared" or "logistic", not {loss!r}.')
    return loss == "logistic"


class Learner(Inspectable, Saveable):
    """Any number of threads can predict at once. Those that learn or save take turns."""

    def __init__(self, rule: Any, core: Weights, record_every: int | None) -> None:
        if record_every is not None:
            whole("record_every", record_every)
        self.rule, self.record_every, self.access = rule, record_every, ReadWriteLock()
        self.snapshots, self.since_snapshot = [], 0
        self._adopt(core)

    def _adopt(self, core: Weights) -> None:
        self.core, self.inputs, count = core, core.inputs, core.outputs.size
        self.shape = (count,) if count > 1 or self.is_stacked else ()
        self._predictors: dict[type, Any] = {}  # an entry point for each type of row
        self._steppers: dict[type, Any] = {}
        self._step_array: Any = None  # the one to try first, if arrays need no conversion

    def predict(self, x: Any) -> Any:
        """The prediction for one example, with no learning."""
        if self.core.width * len(self.core.rules) > SLOW and self.inputs.gives_dense(x):
            predictions = self.predict_many(self.inputs.check(x))[0]
            return predictions if self.shape else float(predictions)
        with self.access.mutex:
            core, row = self.core, self.inputs.one(x)
            if not (run := self._predictors.get(type(row))):
                run = self._predictors[type(row)] = self._entry_point(_peek, core, row)
            prediction = run(row)
            if prediction != prediction:
                self.inputs.check(x)
                raise core.failure()
            return core.outputs.copy() if self.shape else prediction

    def predict_many(self, X: Any) -> Floats:
        """The prediction for each row, with no learning.

        `TraceUnits` take the rows as a sequence that goes on from their memory, left unchanged.
        """
        batch = self.inputs.many(X)
        with self._reading():
            predictions, core = np.empty((batch.shape[0], self.core.outputs.size)), self.core
            memories = np.array([f.memory for f in core.approximators])
            scratch = core.approximators[0].new_scratch(1)
            for span in self.inputs.spans(batch, len(core.rules) * core.width, len(core.rules)):
                rows = for_kernels(self.inputs.features(batch, span))
                _predict_rows(core, rows, memories, scratch, predictions[span])
            if not np.isfinite(predictions).all():
                raise core.failure()
        return predictions.reshape(-1, *self.shape)

    def activations(self, X: Any) -> list[Floats]:
        """Each hidden layer's outputs for an example, or with a row for each of several."""
        is_one = isinstance(X, Sparse) or np.ndim(X) < 2
        batch = self.inputs.check(X) if is_one else self.inputs.many(X)
        with self._reading():
            core, f = self.core, self.core.approximators[0]
            if not f.activations(f.new_scratch(0)) or len(core.approximators) > 1:
                raise InputError("Only a learner with one network of hidden units has activations.")
            parts, memories = [f.activations(f.new_scratch(0))], f.memory[None].copy()
            for span in chunks(batch.shape[0], core.width + f.scratch.size):
                count, rows = span.stop - span.start, self.inputs.features(batch, span)
                scratch, outputs = f.new_scratch(count), np.empty((count, f.outputs))
                _predict_rows(core, rows, memories, scratch, outputs)
                parts.append([layer.copy() for layer in f.activations(scratch)])
        layers = [np.concatenate(each, dtype=np.float64) for each in zip(*parts, strict=True)]
        return [layer[0] for layer in layers] if is_one else layers

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.rule!r}, features={self.features!r})"

    def _entry_point(self, function: Any, struct: Struct, row: Row, *kinds: Any) -> Any:
        kind = SPARSE_ROW if type(row) is tuple else ANY_ARRAY
        return entry_point(function, struct, kind, *kinds, is_brief=self.core.size < BRIEF)

    def _compile_step(self, row: Row) -> Any:
        """The entry point that learns from one such row. It gives infinity if it did nothing."""
        raise NotImplementedError

    def _stepper(self, row: Row) -> Any:
        if not (run := self._steppers.get(type(row))):
            run = self._steppers[type(row)] = self._compile_step(row)
            if type(row) is not tuple and not self.inputs.map:
                self._step_array = run
        return run

    def _targets(self, values: Any, name: str, shape: tuple[int, ...]) -> Floats:
        limit = self.inputs.largest_target
        return numbers(values, name, shape, *((0, 1) if self.core.logistic else (-limit, limit)))

    def _learn_batch(self, X: Batch, learn: Learn, reach: int = 1, held: int = 0) -> None:
        """Give `learn` all of X, or if any row is bad, none. It has not been checked yet.

        `learn` checks rows if it is told to, and returns False for a bad one or on divergence.
        `reach` is how many weights a sparse entry moves. `held` counts any other state.
        """
        core, inputs = self.core, self.inputs
        core.require_stable()
        # Checking a long batch first would read it from memory twice, or build its features twice.
        # It is quicker to keep a copy of the state to go back to.
        is_unchecked = inputs.can_wait(X, max(LONG, 4 * (core.size + held)))
        if not is_unchecked:
            inputs.checked(X)
        spans = inputs.spans(X, core.size, len(core.rules) * len(core.rules[0].rows) * reach)
        is_mapped = inputs.map is not None and len(spans) > 1
        is_cheap = is_mapped and len(spans) * LONG > core.size + held
        before = self._state() if is_unchecked or is_cheap else None
        if is_mapped and not is_cheap:
            inputs.check_features(X, spans)
        try:
            try:
                for span in spans:
                    self._learn_span(span, inputs.features(X, span), learn, is_unchecked)
            except NextingError:
                if before is not None:  # a bad row is the cause to name, even after a divergence
                    inputs.check_features(inputs.checked(X), spans)
                raise
        except InputError:
            if before is not None:
                self._set_state(before)
            raise

    def _learn_span(self, span: slice, batch: Batch, learn: Learn, must_check: bool) -> None:
        """In parts that end wherever a snapshot is due."""
        if not self.record_every:
            if not learn(span, for_kernels(batch), must_check):
                raise self.core.failure()
            return
        done, count = 0, batch.shape[0]
        while done < count:
            part = slice(done, done := min(count, done + self.record_every - self.since_snapshot))
            at = slice(span.start + part.start, span.start + done)
            with uninterrupted():
                if not learn(at, for_kernels(rows_of(batch, part)), must_check):
                    raise self.core.failure()
                self._record(done - part.start)

    def _state(self) -> dict[str, Any]:
        """All that it is, sharing nothing that will change."""
        kept = {name: vars(self)[name] for name in ("rule", "record_every", "since_snapshot")}
        return kept | {"snapshots": list(self.snapshots), "core": self.core.__getstate__()}

    def _set_state(self, saved: dict[str, Any]) -> None:
        core = Weights.__new__(Weights)
        core.__setstate__(saved["core"])
        self._adopt(core)
        self.snapshots, self.since_snapshot = saved["snapshots"], saved["since_snapshot"]

    def __getstate__(self) -> dict[str, Any]:
        with self.access.reading():
            return self._state()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.rule, self.record_every = saved["rule"], saved["record_every"]
        self.access = ReadWriteLock()
        self._set_state(saved)
        if self.record_every is not None:
            most = whole("record_every", self.record_every) - 1
            whole("since_snapshot", self.since_snapshot, 0, most)
        for snapshot in self.snapshots:
            for values, shape in zip(snapshot, self._snapshot_shapes(), strict=True):
                require_shape("A snapshot", values, shape)


@kernel
def _peek(core: Weights, given: Any) -> float:
    """Sets `core.outputs` and returns the first, or NaN for a bad row or an overflow."""
    x = as_row(given)
    if not core.accepts(x):
        return math.nan
    core.peek(x, core.outputs)
    size = 0.0
    for output in core.outputs:
        size += abs(output)
    return float(core.outputs[0]) if size < math.inf else math.nan


@kernel
def _predict_rows(core: Weights, X: Rows, memories: Floats, scratch: Floats, out: Floats) -> None:
    """`scratch` has one row, or keeps one for each example."""
    for t in range(len(out)):
        for k in range(len(memories)):
            core.predict(k, row_at(X, t), memories[k], scratch[min(t, len(scratch) - 1)], out[t])
