"""A linear function of sparse rows, whose live weights lie side by side at the front.

A weight is live while it has an input or a trace. A rule's dense step then serves, over the live
columns alone. A feature is swapped to the front when it arrives, and out again when its trace has
faded to `CUT_OFF` of what it was.
"""

from typing import Self

import numpy as np

from nexting.approximators.base import Approximator
from nexting.compiler.jit import inline
from nexting.compiler.rows import Row
from nexting.compiler.simd import prefetch
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.rules.state import AnyRuleState
from nexting.state import array

CUT_OFF = 1e-8


class LiveSet(Approximator):
    """Arrays are by column, but for `columns` itself."""

    count: int  # of live columns
    was_live: int
    admitted: int  # the first swaps of this step each bring a weight in, and the rest close gaps
    swapped: int
    features: Indices = array("width", dtype=np.int64)
    columns: Indices = array("width", dtype=np.int64)  # where each feature is
    life: Floats = array("width")  # what is left of a trace
    arriving: Floats = array("padded width")  # the row that has arrived, spread out
    faded: Indices = array("width", dtype=np.int64)
    swaps: Indices = array("width", 2, dtype=np.int64)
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
        self.arriving = padded(width)
        self.allocate(width=width)

    def separate(self) -> Self:
        """A copy for another thread, which goes on to make the same swaps."""
        twin = self.twin()
        twin.features, twin.columns = self.features.copy(), self.columns.copy()
        twin.life, twin.arriving = self.life.copy(), padded(self.life.size)
        twin.faded, twin.swaps = (np.zeros(a.shape, np.int64) for a in (self.faded, self.swaps))
        return twin

    @inline
    def forward(self, w: Floats, state: Row, scratch: Floats, outputs: Floats, t: int) -> None:
        outputs[0] = self.block_value(w, 0, state[0], state[1])

    @inline
    def block_value(self, w: Floats, first: int, indices: Indices, values: Floats) -> float:
        output = 0.0
        for k in range(indices.size):
            output += w[np.uint64(self.columns[np.uint64(first + indices[k])])] * values[k]
        return output

    @inline
    def admit(self, x: Row, previous: Floats) -> None:
        """Make x's features live in the place of faded ones, and spread it over `arriving`."""
        (indices, values), life, columns, n = x, self.life, self.columns, self.count
        for k in range(indices.size):
            column = columns[np.uint64(indices[k])]
            prefetch(self.features, column)
            if column < n:
                life[np.uint64(column)] = max(life[np.uint64(column)], CUT_OFF)
        self.was_live, self.swapped, gaps = n, 0, self.find_faded()
        for k in range(indices.size):
            column = columns[np.uint64(indices[k])]
            if column >= n:
                place = self.faded[gaps - 1] if gaps else n
                n, gaps = n + (gaps == 0), max(gaps - 1, 0)
                self.swap(place, column)
                column, life[place] = place, CUT_OFF
            self.arriving[np.uint64(column)] += values[k]
        self.admitted = self.swapped
        for gap in self.faded[:gaps][::-1]:
            n -= 1
            self.swap(gap, n)
            life[gap], previous[gap], self.arriving[gap] = life[n], previous[n], self.arriving[n]
            previous[n] = self.arriving[n] = 0.0
        self.count = n

    @inline
    def find_faded(self) -> int:
        """List their columns in `faded`, rising. Returns how many there are."""
        life, count = self.life, 0
        for start in range(0, self.count, 16):
            end, found = min(start + 16, self.count), 0
            for k in range(start, end):  # counting is vectorised, and most blocks have none
                found += life[np.uint64(k)] < CUT_OFF
            for k in range(start, end if found else start):
                self.faded[np.uint64(count)] = k
                count += life[np.uint64(k)] < CUT_OFF
        return count

    @inline
    def swap(self, a: int, b: int) -> None:
        """Exchange two columns' features, and note it for `rearrange`."""
        features, i, j = self.features, np.uint64(a), np.uint64(b)
        features[i], features[j] = features[j], features[i]
        self.columns[np.uint64(features[i])], self.columns[np.uint64(features[j])] = a, b
        self.swaps[np.uint64(self.swapped), 0], self.swaps[np.uint64(self.swapped), 1] = a, b
        self.swapped += 1

    @inline
    def rearrange(self, rule: AnyRuleState) -> None:
        """Make the last `admit`'s swaps in a rule's state, and drop the traces that had faded."""
        swaps, traces, found = self.swaps, rule.compiled.traces, 0
        for row in range(len(rule.compiled.initial)):
            values, first = rule.rows[row], 0
            is_trace = found < traces.size and traces[found] == row
            if is_trace:  # which is 0 in every weight that comes in
                found, first = found + 1, self.admitted
                for k in range(first):
                    values[np.uint64(swaps[k, 0])] = 0.0
            for k in range(first, self.swapped):
                a, b = np.uint64(swaps[np.uint64(k), 0]), np.uint64(swaps[np.uint64(k), 1])
                values[a], values[b] = values[b], values[a]
            if is_trace:
                values[self.count : self.was_live] = 0.0

    @inline
    def age(self, previous: Floats, decay: float) -> None:
        """After an update: the arriving row becomes the previous one, and older traces fade."""
        life, arriving = self.life, self.arriving
        for k in range(self.count):
            is_fresh = (arriving[k] != 0) | (previous[k] != 0)
            life[k] = max(life[k] * decay, 1.0 if is_fresh else 0.0)
            previous[k], arriving[k] = arriving[k], 0.0
