"""The default back end: one seed's stream, fed to the ordinary learner of each candidate."""

import math
from collections.abc import Sequence
from threading import Event
from typing import Any

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import DivergenceError
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import SMALLEST_PROBABILITY, Protocol
from nexting.learners.value import ValueFunction


def run(
    protocol: Protocol,
    candidates: Sequence[Candidate],
    seeds: Sequence[int],
    stop: Event | None = None,
) -> Floats:
    """Records, by candidate and then seed. Once `stop` is set, it gives up within a block."""
    sums = np.zeros((len(candidates), len(seeds), protocol.ends.size))
    step_sizes = np.full((*sums.shape, len(protocol.watch)), np.nan)
    learners: list[Any] = [None] * len(candidates)
    squares = []
    for column, seed in enumerate(seeds):
        for row, candidate in enumerate(candidates):
            learners[row] = protocol.learner(candidate, seed, learners[row])
        results = sums[:, column], step_sizes[:, column]
        squares.append(_run_seed(protocol, dict(enumerate(learners)), seed, stop, *results))
    return protocol.records(candidates, seeds, sums, step_sizes, np.array(squares) / protocol.steps)


def _run_seed(
    protocol: Protocol,
    learners: dict[int, Any],
    seed: int,
    stop: Event | None,
    sums: Floats,
    step_sizes: Floats,
) -> float:
    """Fill in each candidate's `sums` and `step_sizes`. Returns the sum of the squared answers."""
    ends, watch, logistic = protocol.ends, list(protocol.watch), protocol.loss == "logistic"
    squares = 0.0
    for first, block, truth in protocol.lessons(seed, ends if watch else None):
        stretch = int(ends.searchsorted(first, side="right"))
        for row, learner in list(learners.items()):
            if stop and stop.is_set():
                raise InterruptedError
            learn = learner.step_many if isinstance(learner, ValueFunction) else learner.learn_many
            try:
                predictions = learn(**block._asdict())
            except DivergenceError:
                sums[row, stretch:] = np.nan
                del learners[row]
                continue
            _add_losses(predictions, truth, logistic, first, ends[stretch:], sums[row, stretch:])
            if watch:
                step_sizes[row, stretch] = learner.step_sizes[watch]
        if not learners:
            break
        squares += np.einsum("i,i", truth, truth)
    return squares


@kernel
def _add_losses(
    predictions: Floats, truth: Floats, logistic: bool, first: int, ends: Indices, sums: Floats
) -> None:
    start = 0
    for stretch in range(ends.size):
        stop, total = min(ends[stretch] - first, truth.size), sums[stretch]
        for t in range(start, stop):
            if logistic:
                p = min(max(predictions[t], SMALLEST_PROBABILITY), 1 - SMALLEST_PROBABILITY)
                total -= truth[t] * math.log(p) + (1 - truth[t]) * math.log(1 - p)
            else:
                total += (truth[t] - predictions[t]) * (truth[t] - predictions[t])
        sums[stretch], start = total, stop
        if stop == truth.size:
            break
