"""Sweeps of agents, each of which makes its own stream."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import product
from threading import Event
from typing import Any, ClassVar

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.control.controller import Controller
from nexting.errors import DivergenceError, InputError
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import Measure, Protocol
from nexting.experiments.recipes import Recipe
from nexting.tasks.control import ControlTask, Episodes, Interaction, Steps, require_suited

LONGEST_EPISODE = 1_000_000  # a run that counts episodes has diverged if one outlasts this


@dataclass(frozen=True, kw_only=True)
class Control(Protocol):
    """Each step is scored by the return of its episode, or with no episodes by its reward.

    So every setting is scored on the same number of steps, however long its episodes are.
    """

    task: ControlTask

    tasks: ClassVar[tuple[type, ...]] = (ControlTask,)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend != "numba":
            raise InputError("Agents need the backend numba.")
        if self.watch or self.loss != "squared":
            raise InputError("Agents are scored by their rewards, and take no loss or watch.")

    @property
    def measure(self) -> Measure:
        title = "Return of the episode" if self.task.is_episodic else "Reward per step"
        return Measure(title, "reward", is_reward=True)

    def check(self, candidate: Candidate) -> None:
        if not isinstance(candidate.rule, Recipe):
            raise InputError(
                f"{type(self.task).__name__} needs an agent, such as Agent or Sarsa, not the rule "
                f"{candidate.method}. A spec lists them under [[agents]]."
            )
        if candidate.scaling:
            raise InputError("An agent takes no Standardizer. Give it scale_inputs.")
        require_suited(self.task, agent := self.agent(candidate, 0))
        agent.prepare()  # which compiles it, once for all threads

    def width(self, candidate: Candidate) -> int:
        return int((candidate.features or self.task).width)

    def most_seeds(self, candidates: Sequence[Candidate]) -> int:
        return 1

    def opening(self) -> Any:
        with closing(self.task.environment(0)) as environment:
            environment.begin()
            return environment.x.copy(), getattr(environment, "source", None)

    def agent(self, candidate: Candidate, seed: int) -> Controller:
        recipe: Recipe = candidate.rule
        features = candidate.features_for(seed) or self.task.inputs
        return recipe.agent(features, self.task.actions, seed)

    def run(
        self, candidates: Sequence[Candidate], seeds: Sequence[int], stop: Event | None
    ) -> Floats:
        sums = np.empty((len(candidates), len(seeds), self.ends.size))
        for (row, candidate), (column, seed) in product(enumerate(candidates), enumerate(seeds)):
            interaction = Interaction(self.task, self.agent(candidate, seed), seed)
            totals, done = np.zeros(self.ends.size), 0
            with closing(interaction.environment), suppress(DivergenceError):
                for score, counts in self.scores(_until(stop, self.blocks(interaction))):
                    totals += _sums_before(self.ends - done, score, counts)
                    done += int(counts.sum())
            sums[row, column] = np.diff(np.where(self.ends <= done, totals, np.nan), prepend=0)
        return self.records(sums, np.zeros((*sums.shape, 0)))

    def blocks(self, interaction: Interaction) -> Iterator[Steps]:
        return interaction.run(self.steps, math.inf)

    def scores(self, blocks: Iterator[Steps]) -> Iterator[tuple[Floats, Any]]:
        """Scores in order, and for how many of `steps` each one stands."""
        if not self.task.is_episodic:
            yield from ((rewards, np.ones(rewards.size, int)) for rewards, _ in blocks)
            return
        last, episodes = (0.0, 0), Episodes()
        for returns, lengths in map(episodes.add, blocks):
            last = (returns[-1], lengths[-1]) if lengths.size else last
            yield returns, lengths
        # The run's end cuts an episode short. Until it outlasts the one before, that stands for it.
        final = episodes.total if episodes.length >= last[1] else last[0]
        yield np.array([final]), np.array([episodes.length])


@dataclass(frozen=True, kw_only=True)
class EpisodicControl(Control):
    """Its `steps` are episodes, and each is scored by its return."""

    def __post_init__(self) -> None:
        if not (isinstance(self.task, ControlTask) and self.task.is_episodic):
            raise InputError(f"A sweep of {type(self.task).__name__} counts steps, not episodes.")
        super().__post_init__()

    @property
    def measure(self) -> Measure:
        return Measure("Return", "reward", is_reward=True, along="Episode")

    def blocks(self, interaction: Interaction) -> Iterator[Steps]:
        return interaction.run(math.inf, self.steps)

    def scores(self, blocks: Iterator[Steps]) -> Iterator[tuple[Floats, Any]]:
        episodes = Episodes()
        for returns, lengths in map(episodes.add, blocks):
            yield returns, np.ones_like(lengths)
            if episodes.length > LONGEST_EPISODE:
                return


def _until(stop: Event | None, blocks: Iterator[Steps]) -> Iterator[Steps]:
    for block in blocks:
        if stop and stop.is_set():
            raise InterruptedError
        yield block


def _sums_before(ends: Any, scores: Floats, counts: Any) -> Floats:
    """For each end, the sum of so many of the scores, with each repeated by its count."""
    steps, sums = np.append(0, counts.cumsum()), np.append(0, (scores * counts).cumsum())
    return np.asarray(np.interp(ends, steps, sums))
