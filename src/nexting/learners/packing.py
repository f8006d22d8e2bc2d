"""A rule's step on a sparse row: its weights are packed side by side, and the dense step serves."""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.native import at, view
from nexting.compiler.rows import Row
from nexting.compiler.simd import dot, gather, gathered_dot, is_rising, scatter
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.compiler.structs import Struct
from nexting.rules.state import AnyRuleState
from nexting.state import array


class Packing(Struct):
    """A `table` like a rule's rows, and room to merge a row's repeated indices."""

    table: Floats = array("rule rows", "padded width")
    sums: Floats = array("width")
    distinct: Indices = array("width", dtype=np.int64)
    places: Any = array("width", dtype=np.uint32)  # all 0 between steps

    def __init__(self, rows: int, width: int) -> None:
        self.table = padded(rows, width)
        self.allocate(width=width)

    @inline
    def merge_repeats(self, indices: Indices, values: Floats) -> int:
        """Note each distinct index, and the sum of its values. Returns how many there are."""
        sums, places, n = self.sums, self.places, 0
        distinct = view(at(self.distinct, 0), (indices.size,), indices)  # in the indices' own type
        for k in range(indices.size):
            i = np.uint64(indices[k])
            if places[i]:
                sums[places[i] - 1] += values[k]
            else:
                distinct[n], sums[n], places[i] = indices[k], values[k], n + 1
                n += 1
        for k in range(n):
            places[np.uint64(distinct[k])] = 0
        return n

    @inline
    def pack(self, rule: AnyRuleState, x: Row) -> tuple[Row, float]:
        """Fill the table with x's weights. Returns x with no index repeated, and w·x."""
        indices, values = x
        output = math.nan
        if not is_rising(indices):
            output = gathered_dot(rule.rows[0], indices, values)  # to the bit what `predict` gives
            n = self.merge_repeats(indices, values)
            indices, values = view(at(self.distinct, 0), (n,), indices), self.sums[:n]
        for row in rule.compiled.used:
            gather(self.table[row], rule.rows[row], indices)
        return (indices, values), dot(self.table[0], values) if math.isnan(output) else output

    @inline
    def apply(self, rule: AnyRuleState, x: Row) -> float:
        """Run a rule, whose signals are set, on the table, and put its weights back."""
        indices, values = x
        size = rule.apply(self.table, values.size, values, values, at(values, 0))
        for row in rule.compiled.changed:
            scatter(rule.rows[row], self.table[row], indices)
        return size
