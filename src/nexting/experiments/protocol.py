"""What all the runs on one task share, and the record that each of them leaves.

Another kind of task joins sweeps as a subclass of `Protocol`, listed in `sweeps.PROTOCOLS`.
Threads, clusters, resuming, tables and figures need nothing more. `spec.py` says how a spec names
its tasks and methods.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import Any, ClassVar, NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_name

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.experiments.candidates import Candidate

CHOICES = {
    "loss": ("squared", "logistic"),
    "backend": ("numba", "jax"),
    "precision": ("float64", "float32"),
}
UNIT_WORK = 2**25  # updates of a weight: short runs go together, to spread the cost of a unit


class Measure(NamedTuple):
    """What runs are scored by."""

    title: str  # on an axis
    column: str = "loss"  # in a table
    is_reward: bool = False  # whether more is better, and scores may be negative
    along: str = "Step"  # what `steps` counts


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """`nexting.sweep` describes the fields. A subclass has the methods that raise here."""

    task: Any
    steps: int
    burn_in: int
    points: int
    watch: tuple[int, ...]
    loss: str
    backend: str
    precision: str
    device: str | None

    tasks: ClassVar[tuple[type, ...]]  # the classes of task that it runs

    def __post_init__(self) -> None:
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
        if self.device not in (None, "cpu") and self.backend != "jax":
            raise InputError(f"The device {self.device!r} needs the backend jax.")

    @property
    def measure(self) -> Measure:
        raise NotImplementedError

    def check(self, candidate: Candidate) -> None:
        """Raise now whatever would stop this candidate's runs later."""
        raise NotImplementedError

    def width(self, candidate: Candidate) -> int:
        """How many weights its runs have, which says how costly they are."""
        raise NotImplementedError

    def run(
        self, candidates: Sequence[Candidate], seeds: Sequence[int], stop: Event | None
    ) -> Floats:
        """`records` of these runs. It raises InterruptedError soon after `stop` is set.

        A run's record must not depend on which others are made with it.
        """
        raise NotImplementedError

    def is_seeded(self, candidate: Candidate) -> bool:
        """Whether its runs differ from seed to seed."""
        return bool(self.task.seeded or candidate.seeded)

    def opening(self) -> Any:
        """Arrays that change if the task does, for a task that reads files or calls other code."""
        return None

    def device_name(self) -> str:
        """What `run` computes on, in this process."""
        return f"CPU ({get_host_cpu_name()}), with Numba"

    def most_seeds(self, candidates: Sequence[Candidate]) -> int:
        """How many seeds one call of `run` should have, which is what a kill can lose."""
        return max(1, UNIT_WORK // (self.steps * sum(map(self.width, candidates))))

    @cached_property
    def marks(self) -> Indices:
        """The step at which each point of a curve ends."""
        points = min(self.points, self.steps)
        return np.array([self.steps * (point + 1) // points for point in range(points)])

    @cached_property
    def ends(self) -> Indices:
        """Runs sum their scores over stretches that end here: at each mark, and the burn-in."""
        return np.union1d(self.marks, [self.burn_in or self.steps])

    @property
    def record_size(self) -> int:
        return 1 + min(self.points, self.steps) * (1 + len(self.watch))

    def records(self, sums: Floats, step_sizes: Floats) -> Floats:
        """For each run: its score, its curve, then its step sizes. NaN marks divergence.

        `sums` is settings × seeds × stretches, and `step_sizes` that × watched weights.
        """
        last = self.ends.searchsorted(self.marks)
        first_scored = self.ends.searchsorted(self.burn_in, side="right")
        with np.errstate(over="ignore", invalid="ignore"):
            score = sums[..., first_scored:].sum(axis=2) / (self.steps - self.burn_in)
            curves = np.add.reduceat(sums, np.append(0, last[:-1] + 1), axis=2)
        curves /= np.diff(self.marks, prepend=0)
        score[~np.isfinite(curves).all(axis=2)] = np.nan
        histories = step_sizes[:, :, last].reshape(*score.shape, -1)
        records = np.concatenate([score[..., None], curves, histories], axis=2)
        records[np.isinf(records)] = np.nan
        return records


def check_whole(name: str, value: object, least: int) -> None:
    whole(name, value, least, 2**63 - 1)  # so that it fits NumPy's and SQLite's integers
