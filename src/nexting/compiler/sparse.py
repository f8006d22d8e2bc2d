"""Sparse examples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Sparse(NamedTuple):
    """One example, by its non-zero features. A repeated index is summed. Values default to 1."""

    indices: ArrayLike
    values: ArrayLike | None = None


class SparseRows(NamedTuple):
    """Examples as compressed rows: row t is `indices` and `values` at starts[t]:starts[t + 1]."""

    starts: Indices
    indices: Indices
    values: Floats
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.starts.size - 1, self.width

    def toarray(self) -> Floats:
        dense = np.zeros(self.shape)
        span = slice(self.starts[0], self.starts[-1])
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.starts))
        np.add.at(dense, (rows, self.indices[span]), self.values[span])
        return dense

    def rows(self, span: slice) -> "SparseRows":
        """Some consecutive rows, without copying."""
        start, stop, _ = span.indices(self.shape[0])
        return self._replace(starts=self.starts[start : stop + 1])

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseRows":
        csr = matrix.tocsr()
        starts, indices = (np.ascontiguousarray(a, np.int64) for a in (csr.indptr, csr.indices))
        return cls(starts, indices, np.ascontiguousarray(csr.data, np.float64), csr.shape[1])
