"""A feature map as kernels call it, one example at a time, so that a loop never leaves them."""

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.native import at, view
from nexting.compiler.rows import Row
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.state import array


class CompiledMap(Struct):
    """This one is the identity, with a constant 1 in any features past the inputs."""

    width: int
    count: int  # of the last example's entries, for callers to set
    is_sparse: bool  # if not, `indices` are those of all the features, in order
    indices: Indices = array("entries", dtype=np.int64)
    values: Floats = array("entries")

    def __init__(self, width: int, entries: int | None = None) -> None:
        """A sparse map has at most so many `entries` for an example."""
        self.width, self.is_sparse = width, entries is not None
        size = width if entries is None else entries
        self.indices, self.values = np.arange(size), np.ones(size)

    @virtual
    def encode(self, x: Floats) -> int:
        """Put the features of a finite x first in `indices` and `values`. Returns their count."""
        copy(self.values, x)
        return self.values.size

    @inline
    def as_rows(self, x: Floats) -> tuple[Floats, Floats]:
        """x and `values` as tables of one row, for the kernels that map many."""
        values = self.values
        return view(at(x, 0), (1, x.size), x), view(at(values, 0), (1, values.size), values)

    @inline
    def write_dense(self, out: Floats) -> None:
        if not self.is_sparse:
            copy(out, self.values)
            return
        out[:] = 0.0
        for i in range(self.count):
            out[self.indices[i]] += self.values[i]


class GivenFeatures(CompiledMap):
    """For features that Python builds. It must `give` them before each call."""

    def give(self, row: Row) -> None:
        if self.is_sparse:
            count = self.count = row[0].size
            self.indices[:count], self.values[:count] = row
        else:
            self.values[:], self.count = row, self.width

    def encode(self, x: Floats) -> int:
        return self.count


class CompiledColumns(CompiledMap):
    part: CompiledMap
    columns: Indices = array("inputs", dtype=np.int64)
    chosen: Floats = array("inputs")

    def __init__(self, part: CompiledMap, columns: Indices) -> None:
        self.part, self.columns, self.chosen = part, columns, np.zeros(columns.size)
        self.width, self.is_sparse = part.width, part.is_sparse
        self.indices, self.values = part.indices, part.values

    def encode(self, x: Floats) -> int:
        for j in range(self.columns.size):
            self.chosen[j] = x[self.columns[j]]
        return self.part.encode(self.chosen)


class CompiledParts(CompiledMap):
    parts: list[CompiledMap]

    def __init__(self, parts: list[CompiledMap]) -> None:
        entries = sum(part.values.size for part in parts)
        is_sparse = any(part.is_sparse for part in parts)
        super().__init__(sum(part.width for part in parts), entries if is_sparse else None)
        self.parts = parts

    def encode(self, x: Floats) -> int:
        count = first = 0
        for k in range(len(self.parts)):
            part = self.parts[k]
            for i in range(part.encode(x)):
                self.indices[count], self.values[count] = first + part.indices[i], part.values[i]
                count += 1
            first += part.width
        return count
