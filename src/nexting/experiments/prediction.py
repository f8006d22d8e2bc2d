"""Sweeps of supervised and value tasks, in which every setting is given the same stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from threading import Event
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import Measure, Protocol
from nexting.learners.linear import Linear
from nexting.learners.value import ValueFunction
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.returns import MonteCarlo, NStepTD
from nexting.tasks.base import SupervisedTask, ValueTask
from nexting.tasks.blocks import cut

# A run can blow up and stay finite for ages. It has diverged once it is this many times worse
# than both predicting zero and not learning, so the verdict does not wait for an overflow.
DIVERGED = 1e6
SMALLEST_PROBABILITY = 1e-7  # float32 can still tell 1 - this from 1
SEEDS_ON_DEVICE = 128  # each holds a block of its stream in memory


class Lesson(NamedTuple):
    """A block of a stream, with the right prediction for each of its rows."""

    first: int  # the number of steps before it
    block: Any  # the arguments of `learn_many` or `step_many`, by name
    truth: Floats


@dataclass(frozen=True, kw_only=True)
class Prediction(Protocol):
    """Each prediction is scored before it is learned from. A back end makes the runs."""

    task: SupervisedTask | ValueTask

    tasks: ClassVar[tuple[type, ...]] = SupervisedTask, ValueTask

    def __post_init__(self) -> None:
        whole(f"{type(self.task).__name__}'s width", getattr(self.task, "width", None))
        super().__post_init__()
        if self.loss == "logistic" and isinstance(self.task, ValueTask):
            raise InputError("The logistic loss is for targets of 0 and 1, not for values.")

    @property
    def measure(self) -> Measure:
        if isinstance(self.task, ValueTask):
            return Measure("Mean squared value error")
        return Measure("Log loss" if self.loss == "logistic" else "Mean squared error")

    def check(self, candidate: Candidate) -> None:
        if not isinstance(candidate.rule, Rule | MonteCarlo | NStepTD):
            raise InputError(f"Expected a rule, such as nx.IDBD(), not {candidate.rule!r}.")
        for step in candidate.scaling, candidate.features:
            if (inputs := getattr(step, "inputs", self.task.width)) != self.task.width:
                raise InputError(
                    f"{candidate.method}'s features take {inputs} inputs, "
                    f"but the task gives {self.task.width}."
                )
        per_weight = isinstance(candidate.rule, Rule) and not isinstance(candidate.rule, MatrixRule)
        if self.backend == "jax" and (candidate.seeded or not per_weight):
            refused = candidate.features if per_weight else candidate.rule
            raise InputError(
                "The backend jax sweeps linear models with per-weight rules. "
                f"{type(refused).__name__} needs the backend numba."
            )
        if getattr(candidate.features, "outputs", 1) != 1:
            raise InputError(f"{candidate.method}'s network must have one output, as a task has.")
        learner = self.learner(candidate, 0)  # which also compiles its rule, once for all threads
        if isinstance(learner, ValueFunction) and self._is_off_policy:
            learner.step_many(np.zeros((0, inputs)), [], [], ratios=0.0)  # some rules refuse
        if max(self.watch, default=0) >= (weights := self.width(candidate)):
            raise InputError(
                f"watch has {max(self.watch)}, but {candidate.method}'s weights "
                f"are numbered 0 to {weights - 1}."
            )

    def width(self, candidate: Candidate) -> int:
        return int((candidate.features or self.task).width)

    def run(
        self, candidates: Sequence[Candidate], seeds: Sequence[int], stop: Event | None
    ) -> Floats:
        sums, step_sizes, squares = self._backend().run(self, candidates, seeds, stop)
        records = self.records(sums, step_sizes)
        loss = records[..., 0]
        if self.loss == "squared":
            for row, column in np.argwhere(loss > DIVERGED * squares / self.steps):
                untrained = self._untrained_square(candidates[row], seeds[column])
                if loss[row, column] > DIVERGED * untrained:
                    loss[row, column] = np.nan
        return records

    def opening(self) -> Lesson:
        return next(self.lessons(0))

    def device_name(self) -> str:
        if self.backend == "numba":
            return super().device_name()
        return str(self._backend().device_name(self.device))

    def most_seeds(self, candidates: Sequence[Candidate]) -> int:
        return SEEDS_ON_DEVICE if self.backend == "jax" else super().most_seeds(candidates)

    def _backend(self) -> Any:
        """Its `run` gives what `records` takes, and then each seed's sum of squared answers."""
        return import_module(f"{__package__}.{self.backend}_backend")

    def learner(self, candidate: Candidate, seed: int, used: Any = None) -> Linear | ValueFunction:
        """A run's fresh learner. One that was `used` for another seed may serve again."""
        features = candidate.features_for(seed) or self.task.width
        loss: Any = self.loss
        kind = ValueFunction if isinstance(self.task, ValueTask) else Linear
        learner: Linear | ValueFunction = used
        if isinstance(used, Linear) and not candidate.seeded:
            used.core.restart()
        else:
            learner = kind(candidate.rule, features, loss)
        if (weights := self.initial_weights(candidate)) is not None:
            learner.weights = weights
        return learner

    def initial_weights(self, candidate: Candidate) -> Any:
        """A task may say where a linear function of its own inputs starts."""
        return None if candidate.features else getattr(self.task, "initial_weights", None)

    @cached_property
    def _is_off_policy(self) -> bool:
        return hasattr(next(iter(self.task.blocks(0)), None), "ratios")

    def lessons(self, seed: int, cuts: Indices | None = None) -> Iterator[Lesson]:
        """One seed's stream to the last step, split so that no lesson runs across a cut."""
        cuts, first = self.ends[:0] if cuts is None else cuts, 0
        for block, truth in self.task.scored(seed):
            last = min(first + len(truth), self.steps)
            if self.loss == "logistic" and not ((truth >= 0) & (truth <= 1)).all():
                raise InputError("The logistic loss needs targets from 0 to 1.")
            inside = cuts[slice(*cuts.searchsorted([first + 1, last]))]
            for start, stop in pairwise([first, *map(int, inside), last]):
                rows = slice(start - first, stop - first)
                yield Lesson(start, cut(block, rows), truth[rows])
            if (first := last) == self.steps:
                return
        raise InputError(f"steps is {self.steps:,}, but the task's stream ended after {first:,}.")

    def _untrained_square(self, candidate: Candidate, seed: int) -> float:
        """The mean square of a run's first predictions, if it learned nothing."""
        if not candidate.seeded and self.initial_weights(candidate) is None:
            return 0.0
        X = next(self.lessons(seed)).block.X
        X = candidate.scaling.fresh().learn_many(X) if candidate.scaling else X
        return float(np.mean(self.learner(candidate, seed).predict_many(X) ** 2))
