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
from nexting.experiments.prediction import SMALLEST_PROBABILITY, Prediction
from nexting.learners.value import ValueFunction


def run(
    protocol: Prediction,
    candidates: Sequence[Candidate],
    seeds: Sequence[int],
    stop: Event | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Once `stop` is set, it gives up within a block."""
    sums = np.zeros((len(candidates), len(seeds), protocol.ends.size))
    step_sizes = np.full((*sums.shape, len(protocol.watch)), np.nan)
    learners: list[Any] = [None] * len(candidates)
    squares = []
    for column, seed in enumerate(seeds):
        for row, candidate in enumerate(candidates):
            learners[row] = protocol.learner(candidate, seed, learners[row])
        results = sums[:, column], step_sizes[:, column]
        living = dict(enumerate(learners))
        squares.append(_run_seed(protocol, candidates, living, seed, stop, *results))
    return sums, step_sizes, np.array(squares)


def _run_seed(
    protocol: Prediction,
    candidates: Sequence[Candidate],
    learners: dict[int, Any],
    seed: int,
    stop: Event | None,
    sums: Floats,
    step_sizes: Floats,
) -> float:
    """Fill in each candidate's `sums` and `step_sizes`. Returns the sum of the squared answers."""
    ends, watch, logistic = protocol.ends, list(protocol.watch), protocol.loss == "logistic"
    squares, scalers = 0.0, {c.scaling: c.scaling.fresh() for c in candidates if c.scaling}
    for first, block, truth in protocol.lessons(seed, ends if watch else None):
        stretch = int(ends.searchsorted(first, side="right"))
        scaled: dict[Any, Floats] = {k: each.learn_many(block.X) for k, each in scalers.items()}
        for row, learner in list(learners.items()):
            if stop and stop.is_set():
                raise InterruptedError
            learn = learner.step_many if isinstance(learner, ValueFunction) else learner.learn_many
            try:
                predictions = learn(
                    **block._asdict() | {"X": scaled.get(candidates[row].scaling, block.X)}
                )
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
