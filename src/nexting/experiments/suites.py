"""Several tasks in one sweep: their names, the results on each, and the results across them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.experiments.candidates import described, flatten, leaves, shown, varied
from nexting.experiments.protocol import Measure
from nexting.experiments.results import Results
from nexting.experiments.scores import Scores, table_of
from nexting.reports import typeset
from nexting.state import Settings
from nexting.tasks.gymnasium import ENVIRONMENT, Gymnasium


def named_tasks(given: Any) -> dict[str, Any]:
    """Each task under its label or its class, with whatever sets it apart from others of that."""
    groups: dict[str, list[Any]] = {}
    for label, group in given.items() if isinstance(given, Mapping) else [(None, given)]:
        for task in leaves(group):
            if isinstance(task, str) and ENVIRONMENT.fullmatch(task):
                groups.setdefault(task if label is None else str(label), []).append(Gymnasium(task))
                continue
            if not isinstance(task, Settings):
                raise InputError(f"task must be a task, such as SignFlips(), not {task!r}.")
            groups.setdefault(type(task).__name__ if label is None else str(label), []).append(task)
    if not groups:
        raise InputError("A sweep needs at least one task.")
    names: list[str] = []
    for label, tasks in groups.items():
        rows = [dict(flatten(task)) for task in tasks]
        differing = varied(rows)
        names += [described(label, row, differing) for row in rows]
    return dict(zip(numbered(names), leaves(groups.values()), strict=True))


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with a number after any that comes more than once."""
    counts, seen, found = Counter(names), Counter[str](), []
    for name in names:
        unique = name
        while counts[unique] > (unique == name):
            seen[name] += 1
            unique = f"{name} {seen[name]}"
        found.append(unique)
    return found


class Suite(Mapping[str, Results]):
    """Each task's `Results`, by its name or its number. Tables have theirs one below another."""

    def __init__(self, results: Mapping[str, Results]) -> None:
        self._results = dict(results)

    def __getitem__(self, task: str | int) -> Results:
        return list(self.values())[task] if isinstance(task, int) else self._results[task]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"Suite({', '.join(map(repr, self))})"

    @cached_property
    def across(self) -> "Across":
        """The results of keeping one setting for all the tasks."""
        return Across(list(self.values()))

    @cached_property
    def losses(self) -> Floats:
        """Tasks × settings × seeds. A task that has one run for all seeds repeats it."""
        return np.stack(np.broadcast_arrays(*(results.losses for results in self.values())))

    @property
    def reused(self) -> int:
        return sum(results.reused for results in self.values())

    @property
    def device(self) -> str:
        return "; ".join(sorted({name for each in self.values() for name in each.devices}))

    @cached_property
    def tasks(self) -> pl.DataFrame:
        """A row for each task: its name, and the settings in which those of its class differ."""
        tasks = [results.protocol.task for results in self.values()]
        rows = [dict(flatten(task, "task.")) for task in tasks]
        kept = {
            name
            for kind in set(map(type, tasks))
            for name in varied([row for row, t in zip(rows, tasks, strict=True) if type(t) is kind])
        }
        rows = [{key: _brief(value) for key, value in row.items() if key in kept} for row in rows]
        return table_of([{"task": name} | row for name, row in zip(self, rows, strict=True)])

    @cached_property
    def runs(self) -> pl.DataFrame:
        return self._stacked(lambda results: results.runs)

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        return self._stacked(lambda results: results.summary(level))

    def mean_curves(self, level: float = 0.95) -> pl.DataFrame:
        return self._stacked(lambda results: results.mean_curves(level))

    def best(self, level: float = 0.95) -> pl.DataFrame:
        """Each method's best setting for each task."""
        return self._stacked(lambda results: results.best(level))

    def compare(self, settings: Sequence[int] | None = None, level: float = 0.95) -> pl.DataFrame:
        """Holm's correction is over one task's pairs."""
        return self._stacked(lambda results: results.compare(settings, level))

    def _stacked(self, table: Callable[[Results], pl.DataFrame]) -> pl.DataFrame:
        parts = (
            self.tasks[k].join(table(results), how="cross", maintain_order="right")
            for k, results in enumerate(self.values())
        )
        return pl.concat(parts, how="vertical_relaxed")

    def _repr_html_(self) -> str:
        by_task = self.best().drop(self.tasks.columns[1:])
        across = typeset.html(self.across.best(), self.across.explanation)
        return typeset.html(by_task, " ".join(self.across.caveats())) + across


class Across(Scores):
    """Each seed's runs of a setting on all the tasks, as one score that has no units.

    A loss is divided by that of the task's best setting, and the geometric mean is taken over
    tasks. A reward is scaled from the task's worst setting, at 0, to its best, at 1, and averaged.
    A setting that diverges on any task has diverged.
    """

    def __init__(self, tasks: Sequence[Results]) -> None:
        self.tasks, self.candidates = tasks, tasks[0].candidates
        self.seeds = max((results.seeds for results in tasks), key=len)
        self.is_reward = tasks[0].measure.is_reward

    @property
    def measure(self) -> Measure:
        column = self.tasks[0].measure.column
        return Measure(f"Relative {column}", f"relative_{column}", self.is_reward)

    @property
    def explanation(self) -> str:
        scale = "1 would match the best setting of any method on every task."
        return f"With one setting for all {len(self.tasks):,} tasks. {scale}"

    @cached_property
    def relative(self) -> Floats:
        """Tasks × settings × seeds."""
        scaled = _scaled_rewards if self.is_reward else _scaled_losses
        return np.stack(np.broadcast_arrays(*(scaled(results.losses) for results in self.tasks)))

    @cached_property
    def losses(self) -> Floats:
        return self._over_tasks(self.relative)

    def best(self, level: float = 0.95) -> pl.DataFrame:
        """`tuned_by_task` is the method's score if each task has its own best setting."""
        tuned = [
            scores[each.winners] for scores, each in zip(self.relative, self.tasks, strict=True)
        ]
        means = self._over_tasks(np.stack(tuned))[:, self.picked_on :].mean(axis=1)
        return super().best(level).with_columns(tuned_by_task=pl.Series(means, nan_to_null=True))

    def caveats(self) -> list[str]:
        return list(dict.fromkeys(line for results in self.tasks for line in results.caveats()))

    def _over_tasks(self, scores: Floats) -> Floats:
        means: Floats = scores.mean(axis=0) if self.is_reward else np.exp(np.log(scores).mean(0))
        return means


def _brief(value: Any) -> Any:
    """A setting can be a whole matrix of transitions, and is repeated in every row of a table."""
    return shown(value) if isinstance(value, tuple | list) else value


def _scaled_losses(losses: Floats) -> Floats:
    logarithms = np.log(np.maximum(losses, 1e-100))  # an exact fit has a logarithm too
    ratios: Floats = np.exp(logarithms - _extreme(np.fmin, logarithms))
    return ratios


def _scaled_rewards(rewards: Floats) -> Floats:
    worst, best = _extreme(np.fmin, rewards), _extreme(np.fmax, rewards)
    return 1 - (best - rewards) / (best - worst or 1)


def _extreme(which: Any, scores: Floats) -> float:
    """That of the settings' means, among those that never diverged."""
    return float(which.reduce(scores.mean(axis=1)))
