"""What all the runs of a sweep share, and the record that each one leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.experiments.candidates import Candidate
from nexting.learners.linear import Linear
from nexting.learners.value import ValueFunction
from nexting.rules.contract import MatrixRule, Rule
from nexting.tasks.base import SupervisedTask, ValueTask
from nexting.tasks.blocks import cut

# A run can blow up and stay finite for ages. It has diverged once it is this many times worse
# than both predicting zero and not learning, so the verdict does not wait for an overflow.
DIVERGED = 1e6
SMALLEST_PROBABILITY = 1e-7  # float32 can still tell 1 - this from 1
CHOICES = {
    "loss": ("squared", "logistic"),
    "backend": ("numba", "jax"),
    "precision": ("float64", "float32"),
}


class Lesson(NamedTuple):
    """A block of a stream, with the right prediction for each of its rows."""

    first: int  # the number of steps before it
    block: Any  # the arguments of `learn_many` or `step_many`, by name
    truth: Floats


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """`nexting.sweep` describes these."""

    task: SupervisedTask | ValueTask
    steps: int
    burn_in: int
    points: int
    watch: tuple[int, ...]
    loss: str
    backend: str
    precision: str

    def __post_init__(self) -> None:
        if not isinstance(self.task, SupervisedTask | ValueTask):
            raise InputError(f"task must be a task, such as SignFlips(), not {self.task!r}.")
        whole(f"{type(self.task).__name__}'s width", getattr(self.task, "width", None))
        if self.steps is None:
            raise InputError("A generated task never ends, so the sweep needs steps.")
        for name, least in ("steps", 1), ("burn_in", 0), ("points", 1):
            check_whole(name, getattr(self, name), least)
        if self.steps > (self.task.length or self.steps):
            raise InputError(f"steps is {self.steps:,}, but the task has {self.task.length:,}.")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be {' or '.join(choices)}, not {value!r}.")
        if self.burn_in >= self.steps:
            raise InputError(f"burn_in is {self.burn_in}, which leaves none of {self.steps} steps.")
        if self.precision == "float32" and self.backend != "jax":
            raise InputError("The precision float32 needs the backend jax.")
        if self.loss == "logistic" and isinstance(self.task, ValueTask):
            raise InputError("The logistic loss is for targets of 0 and 1, not for values.")

    @cached_property
    def marks(self) -> Indices:
        """The step at which each point of a curve ends."""
        points = min(self.points, self.steps)
        return np.array([self.steps * (point + 1) // points for point in range(points)])

    @cached_property
    def ends(self) -> Indices:
        """Back ends sum the loss over stretches that end here: at each mark, and the burn-in."""
        return np.union1d(self.marks, [self.burn_in or self.steps])

    @property
    def record_size(self) -> int:
        return 1 + min(self.points, self.steps) * (1 + len(self.watch))

    def width(self, candidate: Candidate) -> int:
        """How many weights its runs have."""
        return int((candidate.features or self.task).width)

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

    def check(self, candidate: Candidate) -> None:
        """Raise now whatever would stop this candidate's runs later."""
        inputs = getattr(candidate.features, "inputs", self.task.width)
        if inputs != self.task.width:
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

    @cached_property
    def _is_off_policy(self) -> bool:
        return hasattr(next(self.task.blocks(0), None), "ratios")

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
        return float(np.mean(self.learner(candidate, seed).predict_many(X) ** 2))

    def records(
        self,
        candidates: Sequence[Candidate],
        seeds: Sequence[int],
        sums: Floats,
        step_sizes: Floats,
        mean_square: Floats,
    ) -> Floats:
        """For each run: its loss, its curve, then its step sizes. NaN marks divergence.

        `sums` is settings × seeds × stretches, and `step_sizes` that × watched weights.
        `mean_square` is the error of predicting zero on each seed's stream.
        """
        last = self.ends.searchsorted(self.marks)
        first_scored = self.ends.searchsorted(self.burn_in, side="right")
        with np.errstate(over="ignore", invalid="ignore"):
            loss = sums[..., first_scored:].sum(axis=2) / (self.steps - self.burn_in)
            curves = np.add.reduceat(sums, np.append(0, last[:-1] + 1), axis=2)
        curves /= np.diff(self.marks, prepend=0)
        blown_up = (self.loss == "squared") & (loss > DIVERGED * mean_square)
        for row, column in np.argwhere(blown_up & np.isfinite(loss)):
            untrained = self._untrained_square(candidates[row], seeds[column])
            blown_up[row, column] = loss[row, column] > DIVERGED * untrained
        loss[blown_up | ~np.isfinite(curves).all(axis=2)] = np.nan
        histories = step_sizes[:, :, last].reshape(*loss.shape, -1)
        records = np.concatenate([loss[..., None], curves, histories], axis=2)
        records[np.isinf(records)] = np.nan
        return records


def check_whole(name: str, value: object, least: int) -> None:
    whole(name, value, least, 2**63 - 1)  # so that it fits NumPy's and SQLite's integers
