"""The default back end: a few seeds' streams, fed to runs in vector lanes or to ordinary learners.

Both ways give the same results to the last bit, so each family takes whichever is quicker.
"""

from collections.abc import Iterator, Sequence
from threading import Event
from typing import Any

import numpy as np

from nexting.compiler.run_lanes import RUNS
from nexting.compiler.sparse import Floats
from nexting.errors import DivergenceError
from nexting.experiments.candidates import Candidate
from nexting.experiments.families import Family
from nexting.experiments.lane_runs import MOST_WEIGHTS, LaneRuns, is_worthwhile, lanes_for
from nexting.experiments.lessons import Encoder, Encoding, Lesson
from nexting.experiments.losses import add_losses, sum_of_squares
from nexting.experiments.prediction import Prediction
from nexting.experiments.protocol import Protocol
from nexting.learners.value import ValueFunction


class LearnerRuns:
    """One candidate's runs on some seeds, each by a learner of its own."""

    def __init__(self, protocol: Prediction, number: int, candidate: Candidate) -> None:
        self.protocol, self.numbers, self.candidate = protocol, [number], candidate
        self.encoding = Encoding.of(candidate)
        self.used: dict[int, Any] = {}

    def start(self, seeds: Sequence[int]) -> None:
        for k, seed in enumerate(seeds):
            self.used[k] = self.protocol.learner(self.candidate, seed, self.used.get(k))
        self.living = {k: self.used[k] for k in range(len(seeds))}
        self.sums = np.zeros((1, len(seeds), self.protocol.ends.size))

    @property
    def is_over(self) -> bool:
        return not self.living

    def learn(self, lessons: Sequence[Lesson]) -> None:
        ends, logistic = self.protocol.ends, self.protocol.loss == "logistic"
        stretch = int(ends.searchsorted(lessons[0].first, side="right"))
        for k, learner in list(self.living.items()):
            first, block, truth, origin = lessons[k]
            learn = learner.step_many if isinstance(learner, ValueFunction) else learner.learn_many
            try:
                predictions = learn(**block._asdict())
            except DivergenceError:
                self.sums[0, k, ends > origin] = np.nan
                del self.living[k]
                continue
            add_losses(
                predictions, truth, logistic, first, ends[stretch:], self.sums[0, k, stretch:]
            )

    def step_sizes(self, watch: list[int]) -> Floats:
        sizes = np.full((*self.sums.shape[:2], len(watch)), np.nan)
        for k, learner in self.living.items():
            sizes[0, k] = learner.step_sizes[watch]
        return sizes


def run(
    protocol: Prediction, candidates: Sequence[Candidate], seeds: Sequence[int], stop: Event | None
) -> tuple[Floats, Floats, Floats]:
    """Once `stop` is set, it gives up within a block."""
    sums = np.zeros((len(candidates), len(seeds), protocol.ends.size))
    step_sizes = np.full((*sums.shape, len(protocol.watch)), np.nan)
    squares, families = np.zeros(len(seeds)), protocol.families(candidates)
    runners_for: dict[int, list[Any]] = {}  # by the number of seeds, to be used again
    for span in _batches(len(seeds), _most_together(protocol, candidates), families):
        if (count := span.stop - span.start) not in runners_for:
            runners_for[count] = _runners(protocol, candidates, families, count)
        runners = runners_for[count]
        squares[span] = _run_seeds(protocol, runners, seeds[span], step_sizes[:, span], stop)
        for runner in runners:
            sums[runner.numbers, span] = runner.sums
    return sums, step_sizes, squares


def most_seeds(protocol: Prediction, candidates: Sequence[Candidate]) -> int:
    """Enough to spread the cost of a unit, and for the smallest family to fill its lanes."""
    smallest = min(map(len, protocol.families(candidates)), default=RUNS)
    filling = min(lanes_for(-(-RUNS // smallest)), _most_together(protocol, candidates))
    return max(filling, Protocol.most_seeds(protocol, candidates))


def family_key(protocol: Prediction, candidate: Candidate) -> Encoding | None:
    """What a family must share besides a program. Only short, dense rows gain from lanes."""
    is_short = not candidate.seeded and protocol.width(candidate) <= MOST_WEIGHTS
    has_lanes = is_short and protocol.gives_dense_rows(candidate.features)
    return Encoding.of(candidate) if has_lanes else None


def _most_together(protocol: Prediction, candidates: Sequence[Candidate]) -> int:
    """Each seed needs its own learners, so large ones go one seed at a time."""
    return RUNS if max(map(protocol.width, candidates)) <= MOST_WEIGHTS else 1


def _batches(seeds: int, most: int, families: Sequence[Family]) -> Iterator[slice]:
    """Five seeds would take the lanes of eight. With many settings, four and one are quicker."""
    first, settings = 0, sum(map(len, families))
    while left := seeds - first:
        count = min(left, most if families else 1)
        if settings >= RUNS:
            count = 1 << (count.bit_length() - 1)
        yield slice(first, first := first + count)


def _runners(
    protocol: Prediction, candidates: Sequence[Candidate], families: Sequence[Family], seeds: int
) -> list[Any]:
    lanes = [LaneRuns(protocol, each, seeds) for each in families if is_worthwhile(each, seeds)]
    taken = {number for runs in lanes for number in runs.numbers}
    others = (
        LearnerRuns(protocol, *each) for each in enumerate(candidates) if each[0] not in taken
    )
    return [*lanes, *others]


def _run_seeds(
    protocol: Prediction,
    runners: Sequence[Any],
    seeds: Sequence[int],
    step_sizes: Floats,
    stop: Event | None,
) -> Floats:
    """Fill in `step_sizes` and the runners' sums. Returns each seed's sum of squared answers."""
    sharing: dict[Encoding, list[Any]] = {}
    for runner in runners:
        runner.start(seeds)
        sharing.setdefault(runner.encoding, []).append(runner)
    encoders = [
        (Encoder(key, protocol.task.width, len(seeds)), own) for key, own in sharing.items()
    ]
    ends, watch, squares = protocol.ends, list(protocol.watch), np.zeros(len(seeds))
    for lessons in protocol.lessons(seeds, ends if watch else None):
        squares += [sum_of_squares(each.truth) for each in lessons]
        for encoder, own in encoders:
            for pieces in encoder.encoded(lessons):
                for runner in own:
                    if stop and stop.is_set():
                        raise InterruptedError
                    if not runner.is_over:
                        runner.learn(pieces)
        if watch and ends[stretch := ends.searchsorted(lessons[0].last)] == lessons[0].last:
            for runner in runners:
                step_sizes[runner.numbers, :, stretch] = runner.step_sizes(watch)
        if all(runner.is_over for runner in runners):
            break
    return squares
