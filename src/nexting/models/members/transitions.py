"""What the last label says of the next: a semi-Markov chain (Yu 2010) over the classes.

It learns how often a label repeats after a run of each length, and which label follows which. It
casts two votes: its own, and the baseline's times its evidence, as Bayes' rule would have it.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.models.example import Example
from nexting.models.members.member import Member
from nexting.state import array

LONGEST_RUN = 48
PRIOR_RUNS, PRIOR_MOVES = 4.0, 20.0  # the counts with which general rates stand in for particular
FORGETTING = 0.002


class Transitions(Member):
    runs: Floats = array(LONGEST_RUN + 1, 2)  # changes and repeats, by length; row 0 has them all
    moves: Any = array("outputs", "outputs", dtype=np.float32)

    title, casts = "last label", 2

    def predict(self, example: Example, scores: Floats) -> None:
        last, run, usual = (
            int(example.lags[0]),
            int(min(example.lags[1], LONGEST_RUN)),
            example.votes[0],
        )
        if not run:
            return
        overall = (self.runs[0, 1] + usual[last]) / (self.runs[0, 0] + self.runs[0, 1] + 1)
        repeat = self.runs[run, 1] + PRIOR_RUNS * overall
        repeat /= self.runs[run, 0] + self.runs[run, 1] + PRIOR_RUNS
        total, K = 1e-300, usual.size
        for k in range(K):
            total += (self.moves[last, k] + PRIOR_MOVES * usual[k]) * (k != last)
        for k in range(K):
            if usual[k] > 0:
                share = (self.moves[last, k] + PRIOR_MOVES * usual[k]) / total
                scores[k] = math.log((repeat if k == last else (1 - repeat) * share) + 1e-12)
                scores[K + k] += scores[k] - math.log(usual[k])

    def learn(self, example: Example, scores: Floats) -> None:
        last, run = int(example.lags[0]), int(min(example.lags[1], LONGEST_RUN))
        if run:
            for row in 0, run:
                for is_repeat in range(2):
                    self.runs[row, is_repeat] *= 1 - FORGETTING
                    self.runs[row, is_repeat] += (example.target == last) == is_repeat
            for k in range(len(self.moves)):
                self.moves[last, k] = (1 - FORGETTING) * self.moves[last, k] + (k == example.target)

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        return float(shares[1])

    def vote_names(self) -> list[str]:
        return ["last label alone", "last label with the columns"]
