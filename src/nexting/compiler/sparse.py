"""Sparse examples."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nexting.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Sparse(NamedTuple):
    """One example, by its non-zero features.

    Args:
        indices: Their numbers. A repeated one is summed.
        values: By default all 1.

    >>> model = nx.Linear(nx.LMS(1.0), features=3)
    >>> _ = model.learn(nx.Sparse([2], [0.5]), 4)
    >>> model.weights
    array([0., 0., 2.])
    """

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

    def well_formed(self) -> "SparseRows":
        """In the types that kernels take, once its rows are known to lie within its entries."""
        starts, indices, values = map(np.asarray, self[:3])
        if starts.dtype.kind + indices.dtype.kind not in ("ii", "iu", "ui", "uu"):
            raise InputError("A sparse matrix's row starts and indices must be whole numbers.")
        if values.dtype.kind not in "fiub":
            raise InputError(f"A sparse matrix must hold real numbers, not {values.dtype}.")
        if {starts.ndim, indices.ndim, values.ndim} != {1} or indices.size != values.size:
            raise InputError(
                f"A sparse matrix has {indices.size} indices but {values.size} values."
            )
        starts = np.ascontiguousarray(starts, np.int64)
        _check_starts(starts, indices.size)
        narrow: Any = np.ascontiguousarray(indices, None if indices.dtype == np.int32 else np.int64)
        return SparseRows(starts, narrow, np.ascontiguousarray(values, np.float64), self.width)

    def trimmed(self, owner: str) -> "SparseRows":
        """With only its own entries, in int64, once they are known to lie within its width."""
        first, span = self.starts[0], slice(self.starts[0], self.starts[-1])
        indices = self.indices[span].astype(np.int64, copy=False)
        if not 0 <= indices.min(initial=0) <= indices.max(initial=0) < self.width:
            raise InputError(f"{owner} gave an index outside 0 to {self.width - 1}.")
        return SparseRows(self.starts - first, indices, self.values[span], self.width)

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseRows":
        """SciPy trusts a matrix's own arrays as it converts, so they are checked before."""
        try:
            if matrix.format == "coo":
                matrix = type(matrix)((matrix.data, matrix.coords), matrix.shape)
            elif matrix.format in ("csc", "bsr"):
                _check_starts(matrix.indptr, matrix.indices.size)
                matrix.copy().check_format(full_check=True)
        except ValueError as error:
            raise InputError(f"This sparse matrix is malformed: {error}") from error
        csr = matrix.tocsr()
        if csr.indptr.size != math.prod(csr.shape[:-1]) + 1:
            raise InputError(f"A sparse matrix of shape {csr.shape} has the wrong number of rows.")
        return cls(csr.indptr, csr.indices, csr.data, csr.shape[-1]).well_formed()


def _check_starts(starts: Indices, entries: int) -> None:
    if (
        not (starts.size and 0 <= starts[0] <= starts[-1] <= entries)
        or (starts[1:] < starts[:-1]).any()
    ):
        raise InputError(
            f"A sparse matrix's indptr must rise from 0 to at most its {entries:,} entries, "
            f"but is {starts}."
        )
