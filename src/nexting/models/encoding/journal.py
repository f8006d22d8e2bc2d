"""The latest labelled rows, in which the search for contexts looks, and when it is next due."""

from typing import NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.contexts import FIRST_COLUMN

ROWS, COLUMNS = 4096, 64
FIRST_SEARCH, LONGEST_WAIT = 64, 1 << 15
GROWTH = 0.6  # searches thin out in step with the stream's length
WRITTEN, DUE = 0, 1


class Journal(NamedTuple):
    lines: Floats  # a ring. Each line is the head of a row, and then its target.
    counts: Indices

    @staticmethod
    def empty(kept: bool) -> "Journal":
        return Journal(np.zeros((ROWS * kept, FIRST_COLUMN + 1)), np.array([0, FIRST_SEARCH]))

    def widened(self, columns: int) -> "Journal":
        room = FIRST_COLUMN + COLUMNS + 1 - self.lines.shape[1]
        return self._replace(lines=np.insert(self.lines, [-1] * min(columns, room), np.nan, axis=1))

    def take(self) -> Floats:
        """The lines, oldest first, for a search. It also sets the time of the next one."""
        written = self.counts[WRITTEN]
        self.counts[DUE] += min(int(written * GROWTH), LONGEST_WAIT)
        return np.roll(self.lines[:written], -written, axis=0)


@inline
def record(journal: Journal, row: Floats, y: float) -> None:
    if len(journal.lines):
        line = journal.lines[journal.counts[WRITTEN] % ROWS]
        for i in range(line.size - 1):
            line[i] = row[i]
        line[-1] = y
        journal.counts[WRITTEN] += 1


@inline
def is_due(journal: Journal) -> bool:
    return bool(journal.counts[WRITTEN] >= journal.counts[DUE])
