"""A linear function of sparse rows, whose live weights lie side by side at the front.

A weight is live while it has an input or a trace. A rule's dense step then serves, over the live
columns alone. A feature is swapped to the front when it arrives, and out again when its trace has
decayed to `CUT_OFF` of what it was.
"""

from typing import Self

import numpy as np

from nexting.approximators.base import Approximator
from nexting.compiler.jit import inline
from nexting.compiler.rows import Row
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.rules.state import AnyRuleState
from nexting.state import array

CUT_OFF = 1e-8


class LiveSet(Approximator):
    """Arrays are by column, but for `columns` itself."""

    count: int  # of live columns
    retired: int  # the first swaps of this step, which took weights out
    still_live: int  # how many columns were left after them
    swapped: int
    was_live: int
    features: Indices = array("width", dtype=np.int64)
    columns: Indices = array("width", dtype=np.int64)  # where each feature is
    life: Floats = array("width")  # what is left of a trace
    arriving: Floats = array("padded width")  # the row that has arrived, spread out
    swaps: Indices = array("swaps", 2, dtype=np.int64)
    scratch: Floats = array(2, "scratch")
    gradients: Floats = array(2, "gradient")

    def __init__(self, width: int, live: Indices, life: Floats) -> None:
        """The features `live` take the first columns, and as few others as can be are moved."""
        super().__init__(outputs=1, scratch=0, width=0)
        self.count, first = live.size, np.arange(live.size)
        self.moved = np.r_[first, live[live >= live.size]]
        self.features, self.columns, self.life = np.arange(width), np.arange(width), np.zeros(width)
        self.features[self.moved] = np.r_[live, np.setdiff1d(first, live)]
        self.columns[self.features[self.moved]], self.life[first] = self.moved, life
        self.arriving, self.swaps = padded(width), np.zeros((2 * width, 2), np.int64)

    def separate(self) -> Self:
        """A copy for another thread, which goes on to make the same swaps."""
        twin = self.twin()
        twin.features, twin.columns = self.features.copy(), self.columns.copy()
        twin.life, twin.arriving = self.life.copy(), padded(self.life.size)
        twin.swaps = np.zeros(self.swaps.shape, np.int64)
        return twin

    @inline
    def forward(self, w: Floats, state: Row, scratch: Floats, outputs: Floats, t: int) -> None:
        (indices, values), output = state, 0.0
        for k in range(indices.size):
            output += w[np.uint64(self.columns[np.uint64(indices[k])])] * values[k]
        outputs[0] = output

    @inline
    def admit(self, x: Row, previous: Floats) -> None:
        """Retire the faded, make x's features live, and spread its values over `arriving`."""
        life, columns, n = self.life, self.columns, self.count
        self.swapped, self.was_live, end = 0, n, n
        while end:
            start, faded = max(end - 16, 0), 0
            for k in range(start, end):  # counting is vectorised, and most blocks have none
                faded += life[np.uint64(k)] < CUT_OFF
            for k in range(end - 1, start - 1 if faded else end, -1):
                if life[k] < CUT_OFF:
                    n -= 1
                    self.swap(previous, k, n)
            end = start
        self.retired, self.still_live = self.swapped, n
        indices, values = x
        for k in range(indices.size):
            if columns[indices[k]] >= n:
                self.swap(previous, columns[indices[k]], n)
                n += 1
            self.arriving[columns[indices[k]]] += values[k]
        self.count = n

    @inline
    def swap(self, previous: Floats, a: int, b: int) -> None:
        """Exchange two columns, and note it for `rearrange`."""
        if a != b:
            features, life, i, j = self.features, self.life, np.uint64(a), np.uint64(b)
            features[i], features[j] = features[j], features[i]
            self.columns[np.uint64(features[i])], self.columns[np.uint64(features[j])] = a, b
            life[i], life[j] = life[j], life[i]
            previous[i], previous[j] = previous[j], previous[i]
            self.swaps[self.swapped, 0], self.swaps[self.swapped, 1] = a, b
            self.swapped += 1

    @inline
    def rearrange(self, rule: AnyRuleState) -> None:
        """Make the last `admit`'s swaps in a rule's state, and drop the traces that it retired."""
        self.exchange(rule, 0, self.retired)
        for row in rule.traces:
            rule.rows[row, self.still_live : self.was_live] = 0.0
        self.exchange(rule, self.retired, self.swapped)

    @inline
    def exchange(self, rule: AnyRuleState, start: int, end: int) -> None:
        rows = rule.rows
        for k in range(start, end):
            a, b = np.uint64(self.swaps[k, 0]), np.uint64(self.swaps[k, 1])
            for row in range(len(rule.initial)):
                rows[row, a], rows[row, b] = rows[row, b], rows[row, a]

    @inline
    def age(self, previous: Floats, decay: float) -> None:
        """After an update: the arriving row becomes the previous one, and older traces fade."""
        life, arriving = self.life, self.arriving
        for k in range(self.count):
            is_fresh = (arriving[k] != 0) | (previous[k] != 0)
            life[k] = max(life[k] * decay, 1.0 if is_fresh else 0.0)
            previous[k], arriving[k] = arriving[k], 0.0
