"""Trace conditioning, from animal learning: a prediction that needs a memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.tasks.base import ENDLESS, ValueTask, generators
from nexting.tasks.blocks import FEWEST_ROWS, Transitions, block_rows

OUTCOME, CUE, DISTRACTORS = range(3)  # the columns of X
CUE_STEPS, OUTCOME_STEPS = 4, 2
SHORTEST_REST, LONGEST_REST = 80, 120  # steps from an outcome to the next cue


@dataclass(frozen=True, kw_only=True)
class TraceConditioning(ValueTask):
    """A cue comes and goes, and some steps after its onset an outcome follows, which is the reward.

    X has the outcome, the cue and the distractors, each 0 or 1. Between cue and outcome nothing in
    X tells that one is due. Predictions are scored against the returns that follow.

    Args:
        shortest: The fewest steps from a cue's onset to the outcome.
        longest: The most. Any number between is as likely.
        distractors: How many signals come on at random. The j-th does so once in 10j idle steps.
        discount: γ.

    >>> from nexting.tasks import TraceConditioning
    >>> X, rewards, discounts = TraceConditioning(shortest=7, longest=7).sample(10)
    >>> np.flatnonzero(X[:, 1]), np.flatnonzero(rewards)
    (array([0, 1, 2, 3]), array([7, 8]))

    Rafiee, Abbas, Ghiassian, Kumaraswamy, Sutton, Ludvig and White (2022), "From eye-blinks to
    state construction: diagnostic benchmarks for online representation learning".
    """

    shortest: int = 7
    longest: int = 13
    distractors: int = 10
    discount: float = 0.9

    def __post_init__(self) -> None:
        whole("longest", self.longest, whole("shortest", self.shortest))
        whole("distractors", self.distractors, 0)
        if not 0 <= self.discount < 1:
            raise InputError(f"discount must be at least 0 and below 1, not {self.discount}.")

    @property
    def width(self) -> int:
        return DISTRACTORS + self.distractors

    def stream(self, seed: int) -> Iterator[Transitions]:
        return self._stream_for(seed, ENDLESS)

    def _stream_for(self, seed: int, steps: int) -> Iterator[Transitions]:
        (rng,), rows = generators(seed, 1), min(block_rows(self.width), max(steps, FEWEST_ROWS))
        clocks = np.zeros(self.width + 1, np.int64)
        while True:
            X = rng.random((rows, self.width))
            _fill(X, clocks, self.shortest, self.longest)
            yield Transitions(X, X[:, OUTCOME].copy(), np.full(rows, float(self.discount)))


@kernel
def _fill(X: Floats, clocks: Indices, shortest: int, longest: int) -> None:
    """Turn uniform numbers into signals.

    Each column's clock counts down to its signal's end. The cue's counts down to the next trial,
    and a last one to the cue's end.
    """
    for x in X:
        if clocks[CUE] == 0:  # a trial begins
            wait = shortest + int(x[OUTCOME] * (longest - shortest + 1))
            rest = SHORTEST_REST + int(x[CUE] * (LONGEST_REST - SHORTEST_REST + 1))
            clocks[OUTCOME], clocks[CUE], clocks[-1] = wait + OUTCOME_STEPS, wait + rest, CUE_STEPS
        x[OUTCOME], x[CUE] = 0 < clocks[OUTCOME] <= OUTCOME_STEPS, clocks[-1] > 0
        for j in range(DISTRACTORS, x.size):
            if clocks[j] == 0 and x[j] * 10 * (j - DISTRACTORS + 1) < 1:
                clocks[j] = CUE_STEPS + 1  # it stays off for a step after
            x[j] = clocks[j] > 1
        for j in range(clocks.size):
            clocks[j] = max(clocks[j] - 1, 0)
