"""Sweeps of supervised and value tasks, in which every setting is given the same stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from itertools import pairwise
from threading import Event
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.experiments.candidates import Candidate
from nexting.experiments.families import Family
from nexting.experiments.lessons import Lesson, abreast
from nexting.experiments.protocol import Measure, Protocol
from nexting.experiments.recipes import Recipe
from nexting.features.base import FeatureMap
from nexting.learners.linear import Linear
from nexting.learners.value import ValueFunction
from nexting.rules.compiled import needs_only_targets
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.returns import MonteCarlo, NStepTD
from nexting.rules.tracing import Traced, trace
from nexting.tasks.base import SupervisedTask, ValueTask

# A run can blow up and stay finite for ages. It has diverged once it is this many times worse
# than both predicting zero and not learning, so the verdict does not wait for an overflow.
DIVERGED = 1e6


_packed = partial(np.ascontiguousarray, dtype=np.float64)


class Member(NamedTuple):
    family: int
    traced: Traced


@dataclass(frozen=True, kw_only=True)
class Prediction(Protocol):
    """Each prediction is scored before it is learned from. A back end makes the runs."""

    task: SupervisedTask | ValueTask

    _members: dict[Candidate, Member | None] = field(default_factory=dict, init=False, repr=False)
    _kinds: dict[Any, int] = field(default_factory=dict, init=False, repr=False)
    _checked: set[int | None] = field(default_factory=set, init=False, repr=False)

    tasks: ClassVar[tuple[type, ...]] = SupervisedTask, ValueTask

    def __post_init__(self) -> None:
        whole(f"{type(self.task).__name__}'s width", getattr(self.task, "width", None))
        super().__post_init__()
        if self.loss == "logistic" and self.has_values:
            raise InputError("The logistic loss is for targets of 0 and 1, not for values.")

    @property
    def has_values(self) -> bool:
        return isinstance(self.task, ValueTask)

    @property
    def measure(self) -> Measure:
        if self.has_values:
            return Measure("Mean squared value error")
        return Measure("Log loss" if self.loss == "logistic" else "Mean squared error")

    def check(self, candidate: Candidate) -> None:
        if isinstance(candidate.rule, Recipe):
            raise InputError(
                f"{type(self.task).__name__} has no actions for {candidate.method} to take. "
                "Give it a task such as MountainCar or CartPole-v1."
            )
        if not isinstance(candidate.rule, Rule | MonteCarlo | NStepTD):
            raise InputError(f"Expected a rule, such as nx.IDBD(), not {candidate.rule!r}.")
        for step in candidate.scaling, candidate.features:
            if (inputs := getattr(step, "inputs", self.task.width)) != self.task.width:
                raise InputError(
                    f"{candidate.method}'s features take {inputs} inputs, "
                    f"but the task gives {self.task.width}."
                )
        if getattr(candidate.features, "outputs", 1) != 1:
            raise InputError(f"{candidate.method}'s network must have one output, as a task has.")
        member = self._member(candidate)
        if self.backend == "jax" and not member:
            raise InputError(
                "The backend jax runs rules that update each weight at each step. "
                f"{type(candidate.rule).__name__} needs the backend numba."
            )
        # What a learner refuses in one member of a family, it refuses in all.
        if not member or member.family not in self._checked:
            learner = self.learner(candidate, 0)
            if isinstance(learner, ValueFunction) and hasattr(self._first_block, "ratios"):
                learner.step_many(np.zeros((0, learner.inputs.size)), [], [], ratios=0.0)
            self._checked.add(member and member.family)
        if max(self.watch, default=0) >= (weights := self.width(candidate)):
            raise InputError(
                f"watch has {max(self.watch)}, but {candidate.method}'s weights "
                f"are numbered 0 to {weights - 1}."
            )

    def families(self, candidates: Sequence[Candidate]) -> list[Family]:
        """Those of the candidates that the back end can step together, by their programs."""
        numbers: dict[Any, list[int]] = {}
        members = [self._member(candidate) for candidate in candidates]
        for number, member in enumerate(members):
            if member:
                numbers.setdefault(member.family, []).append(number)
        families = []
        for own in numbers.values():
            chosen, traced = [candidates[k] for k in own], [members[k].traced for k in own]
            first = self.width(chosen[0]), self.initial_weights(chosen[0])
            families.append(Family(own, chosen, traced, *first))
        return families

    def _member(self, candidate: Candidate) -> Any:
        """Each rule is recorded once for a sweep, or None if the back end has no use for that."""
        if (member := self._members.get(candidate, ...)) is ...:
            rule, member = candidate.rule, None
            per_weight = isinstance(rule, Rule) and not isinstance(rule, MatrixRule)
            if per_weight and (key := self._backend().family_key(self, candidate)):
                supervised = not self.has_values or needs_only_targets(rule)
                width, has_groups = self.width(candidate), candidate.seeded
                traced = trace(rule, width, supervised, self.precision_of(candidate), has_groups)
                kind = type(rule), traced.program, key
                member = Member(self._kinds.setdefault(kind, len(self._kinds)), traced)
            self._members[candidate] = member
        return member

    def precision_of(self, candidate: Candidate) -> str:
        """A network that asks for float32 has it on either back end."""
        own = getattr(candidate.features, "precision", None) if candidate.seeded else None
        return "float32" if own == "float32" else self.precision

    def gives_dense_rows(self, features: FeatureMap | None) -> bool:
        return features is None or isinstance(features.build(self._first_block.X[:1]), np.ndarray)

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
        return next(self.lessons([0]))[0]

    def device_name(self) -> str:
        if self.backend == "numba":
            return super().device_name()
        return str(self._backend().device_name(self.device))

    def most_seeds(self, candidates: Sequence[Candidate]) -> int:
        return int(self._backend().most_seeds(self, candidates))

    def _backend(self) -> Any:
        """Its `run` gives what `records` takes, and then each seed's sum of squared answers."""
        return import_module(f"{__package__}.{self.backend}_backend")

    def learner(self, candidate: Candidate, seed: int, used: Any = None) -> Linear | ValueFunction:
        """A run's fresh learner, of encoded inputs. One that was `used` may serve again."""
        features = candidate.features_for(seed) if candidate.seeded else self.width(candidate)
        loss: Any = self.loss
        kind = ValueFunction if self.has_values else Linear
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
    def _first_block(self) -> Any:
        return self.task.sample(1)

    @property
    def signal_count(self) -> int:
        """The numbers that come with a row: any reward, discount and ratio, and the truth."""
        return len(self._first_block) if self.has_values else 1

    def lessons(self, seeds: Sequence[int], cuts: Indices | None = None) -> Iterator[list[Lesson]]:
        """Each seed's stream to the last step, split so that no lesson runs across a cut."""
        streams = self.task.scored_together(seeds, self.steps)
        return abreast([self._lessons(stream, cuts) for stream in streams])

    def _lessons(self, stream: Iterator[Any], cuts: Indices | None) -> Iterator[Lesson]:
        first = 0
        for block, truth in stream:
            whole = Lesson(first, type(block)(*map(_packed, block)), _packed(truth), first)
            last = min(whole.last, self.steps)
            if self.loss == "logistic" and not ((truth >= 0) & (truth <= 1)).all():
                raise InputError("The logistic loss needs targets from 0 to 1.")
            if cuts is None:
                yield whole.rows(0, last - first)
            else:
                inside = cuts[slice(*cuts.searchsorted([first + 1, last]))].tolist()
                for start, stop in pairwise([first, *inside, last]):
                    yield whole.rows(start - first, stop - first)._replace(origin=start)
            if (first := last) == self.steps:
                return
        raise InputError(f"steps is {self.steps:,}, but the task's stream ended after {first:,}.")

    def _untrained_square(self, candidate: Candidate, seed: int) -> float:
        """The mean square of a run's first predictions, if it learned nothing."""
        if not candidate.seeded and self.initial_weights(candidate) is None:
            return 0.0
        X = next(self.lessons([seed]))[0].block.X
        X = candidate.scaling.fresh().learn_many(X) if candidate.scaling else X
        return float(np.mean(self.learner(candidate, seed).predict_many(X) ** 2))
