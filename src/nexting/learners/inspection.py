"""What a learner shows of itself: its weights, the state of its rule and units, and a history."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.learners.inputs import Features, Inputs, numbers
from nexting.learners.weights import Weights
from nexting.locks import ReadWriteLock
from nexting.rules.state import TOO_LARGE

Loss = Literal["squared", "logistic"]


class History(NamedTuple):
    """Snapshots: after `steps[k]` examples, the learner had `weights[k]` and `step_sizes[k]`."""

    steps: Indices
    weights: Floats
    step_sizes: Floats


class Inspectable:
    core: Weights
    inputs: Inputs
    access: ReadWriteLock
    shape: tuple[int, ...]  # of one example's predictions
    is_stacked = False  # whether even a single prediction has an axis
    record_every: int | None
    since_snapshot: int
    snapshots: list[tuple[Floats, Floats]]

    @property
    def features(self) -> Features:
        return self.core.features

    @property
    def loss(self) -> Loss:
        return "logistic" if self.core.logistic else "squared"

    @property
    def steps(self) -> int:
        """The number of updates so far."""
        with self.access.mutex:
            return self.core.updates

    @property
    def weights(self) -> Floats:
        """A copy of the weights. Assign to it to set them, which leaves the rule's other state."""
        with self._reading():
            return self._shown(self.core.values())

    @weights.setter
    def weights(self, values: Any) -> None:
        with self.access.writing():
            limit, shape = self.inputs.largest_target, self.weights.shape
            values = numbers(values, "weights", shape, -limit, limit)
            values = values.reshape(-1, self.core.width)
            if np.abs(values).sum(axis=1).max() >= TOO_LARGE:
                raise InputError(f"The sizes of the weights must add up to under {TOO_LARGE:g}.")
            self.core.set_values(values)

    @property
    def step_sizes(self) -> Floats:
        """Each weight's step size; for RLS, Kalman and LSTD, the diagonal of their matrix."""
        with self._reading():
            core = self.core
            return self._shown(np.array([state.step_sizes(core.columns) for state in core.rules]))

    @property
    def rule_state(self) -> dict[str, Any]:
        """A copy of each field of the rule's state, by name, and of its `matrix` if it has one."""
        with self._reading():
            states = [state.current(self.core.columns) for state in self.core.rules]
            found = {name: np.array([s[name] for s in states], np.float64) for name in states[0]}
            found["w"] = self.core.values()
        return {name.lstrip("_"): self._shown(values) for name, values in found.items()}

    @property
    def unit_state(self) -> list[dict[str, Floats]]:
        """For each layer whose units are renewed: a copy of their `age`, `utility` and so on."""
        with self._reading():
            layers = zip(*(f.testers.layers for f in self.core.approximators), strict=True)
            fields = [[tester.fields() for tester in testers] for testers in layers]
            return [
                {k: self._shown(np.array([s[k] for s in each])) for k in each[0] if k[0] != "_"}
                for each in fields
            ]

    @property
    def history(self) -> History:
        """The weights and step sizes after every `record_every` examples."""
        if not self.record_every:
            raise InputError("No history was kept: create the learner with record_every=N.")
        with self.access.reading():
            count, shapes = len(self.snapshots), self._snapshot_shapes()
            both = [np.reshape([s[k] for s in self.snapshots], (count, *shapes[k])) for k in (0, 1)]
        return History(self.record_every * np.arange(1, count + 1), *both)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.access.reading():
            self.core.require_stable()
            yield

    def _shown(self, stack: Floats) -> Floats:
        """An array with a row for each rule or approximator, without that axis if it is idle."""
        is_kept = len(stack) > 1 or (self.is_stacked and self.shape == (1,))
        return stack if is_kept else stack[0]

    def _record(self, examples: int) -> None:
        self.since_snapshot += examples
        if self.since_snapshot == self.record_every:
            self.snapshots.append((self.weights, self.step_sizes))
            self.since_snapshot = 0

    def _snapshot_shapes(self) -> list[tuple[int, ...]]:
        counts = len(self.core.approximators), len(self.core.rules)
        return [self._shown(np.broadcast_to(0.0, (n, self.core.width))).shape for n in counts]
