"""The boundary: what users pass is checked here, and becomes the rows that kernels take."""

from collections.abc import Iterator
from functools import lru_cache
from numbers import Integral
from typing import Any, cast

import numpy as np

from nexting.approximators.mlp import MLP
from nexting.compiler.jit import chunks
from nexting.compiler.rows import Row, Rows, first_invalid
from nexting.compiler.sparse import Floats, Sparse, SparseRows
from nexting.errors import InputError
from nexting.features.base import FeatureMap
from nexting.rules.state import TOO_LARGE

Features = int | FeatureMap | MLP
Batch = Floats | SparseRows

FLOAT = np.dtype(np.float64)
MAX_WIDTH = 1 << 28
MAPPING_COST = 32  # mapped features are made in smaller chunks, which stay in the cache


def floats(value: Any, name: str) -> Floats:
    """Any array of real numbers, as contiguous float64."""
    if type(value) is np.ndarray and value.dtype is FLOAT and value.flags.c_contiguous:
        return value
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "fiubO" or isinstance(value, dict):
            raise TypeError(f"it holds {type(array.flat[0].item()).__name__}")
        array = np.asarray(array, FLOAT, order="C")
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{name} must be made of real numbers, not {value!r:.60}.") from error
    return np.where(value.mask, np.nan, array) if hasattr(value, "fill_value") else array


def number(value: Any, name: str) -> float:
    return float(
        value if type(value) is int and abs(value) < TOO_LARGE else numbers(value, name, ())
    )


def numbers(
    value: Any, name: str, shape: tuple[int, ...], low: float = -TOO_LARGE, high: float = TOO_LARGE
) -> Floats:
    """Targets, rewards or discounts: an array of that shape, all within bounds."""
    array = floats(value, name)
    if array.shape != shape:
        wanted = f"have shape {shape}" if shape else "be one number"
        raise InputError(f"{name} must {wanted}, but has shape {array.shape}.")
    if array.size and not low <= array.min() <= array.max() <= high:
        at = np.argwhere(~((array >= low) & (array <= high)))[0]
        place = at.tolist() if shape else ""
        limits = f"from {low:g} to {high:g}" if high < TOO_LARGE else f"finite and within ±{high:g}"
        raise InputError(f"{name}{place} is {array[tuple(at)]}, but must be {limits}.")
    return array


def for_kernels(batch: Batch) -> Rows:
    if isinstance(batch, SparseRows):
        return batch.starts[:-1], batch.starts[1:], batch.indices, batch.values
    return batch


def as_sparse(X: Floats) -> SparseRows:
    rows, columns = np.nonzero(X)
    starts = np.searchsorted(rows, np.arange(len(X) + 1))
    return SparseRows(starts, np.ascontiguousarray(columns), X[rows, columns], X.shape[1])


class Inputs:
    """Turns examples into features. `size` numbers come in, and there are `width` weights."""

    def __init__(self, features: Features) -> None:
        self.map = features if isinstance(features, FeatureMap) else None
        if isinstance(features, FeatureMap | MLP):
            self.size, self.width = features.inputs, features.width
        elif isinstance(features, Integral) and not isinstance(features, bool) and features > 0:
            self.size = self.width = int(features)
        else:
            raise InputError(
                f"features must be a width of 1 or more, a feature map or an MLP, not {features!r}."
            )
        if self.width > MAX_WIDTH:
            raise InputError(f"{self.width:,} features are more than the limit of {MAX_WIDTH:,}.")
        self.is_plain = isinstance(features, Integral)
        self.row_size = self.width if self.map else self.size  # of a row as kernels get it
        self.layout = "any"  # or the one that the learner needs: "dense" or "sparse"

    def one(self, x: Any) -> Row:
        """One example's features. Their values are left for the kernel, and `check`, to judge."""
        if not (type(x) is np.ndarray and x.dtype is FLOAT and x.strides == (8,)):
            if type(x) is Sparse and self.map is None and self.layout != "dense":
                return _sparse_row(x)
            if isinstance(x, Sparse | SparseRows) or hasattr(x, "tocsr"):
                return _only_row(self._features(self._batch_of(x)))
            x = self._vector(x)
        if self.map is None and self.layout != "sparse":
            return x
        return _only_row(self._features(x[None] if x.size == self.size else self._batch_of(x)))

    def check(self, x: Any) -> Batch:
        """One example as a batch of one, or an error that says what is wrong with it."""
        batch = self._batch_of(x)
        if self.map:
            self._checked_features(batch)
        return batch

    def _batch_of(self, x: Any) -> Batch:
        batch: Batch
        if isinstance(x, Sparse):
            indices, values = _sparse_row(x)
            batch = SparseRows(np.array([0, indices.size]), indices, values, self.size)
        elif isinstance(x, SparseRows) and x.shape[0] == 1:
            batch = x
        elif hasattr(x, "tocsr"):
            batch = SparseRows.from_scipy(x.reshape(1, -1))
        else:
            batch = self._vector(x)[None]
        return _checked(batch, self.size, "x")

    def many(self, X: Any) -> Batch:
        """Examples, all of them checked before any is learned."""
        return _checked(self.unchecked(X), self.size, "X[{}]")

    def unchecked(self, X: Any) -> Batch:
        if hasattr(X, "tocsr") and X.ndim == 2:
            X = SparseRows.from_scipy(X)
        elif isinstance(X, list | tuple) and X and all(isinstance(x, Sparse) for x in X):
            indices, values = zip(*map(_sparse_row, X), strict=True)
            starts = np.cumsum([0, *map(len, indices)])
            X = SparseRows(starts, np.concatenate(indices), np.concatenate(values), self.size)
        elif not isinstance(X, SparseRows):
            X = floats(X, "X")
            X = X.reshape(0, self.size) if X.shape == (0,) else X
            if X.ndim != 2:
                raise InputError(f"X must have a row for each example, but has shape {X.shape}.")
        return cast(Batch, X)

    def chunks(self, X: Batch, dense_work: int, sparse_work: int) -> Iterator[tuple[slice, Batch]]:
        """Features for a bounded number of rows at a time, given a row's or an entry's work."""
        count = X.shape[0]
        sample = self._features(rows_of(X, slice(0, 1))) if self.map and count else X
        work = dense_work
        if isinstance(sample, SparseRows) and self.layout != "dense" and count:
            entries = int(sample.starts[-1] - sample.starts[0]) // sample.shape[0] + 1
            work = min(work, entries * sparse_work)
        spans = chunks(count, work * (MAPPING_COST if self.map else 1))
        if self.map and len(spans) > 1 and not isinstance(X, SparseRows):
            # If any row's features overflow, these do: refuse before learning from the others.
            self._checked_features(X[[X.argmin() // self.size, X.argmax() // self.size]])
        for span in spans:
            yield span, self._checked_features(rows_of(X, span))

    def _vector(self, x: Any) -> Floats:
        vector = floats(x, "x")
        if vector.ndim > 1:
            raise InputError(f"x must be one example, a 1-D array, but has shape {vector.shape}.")
        return vector if vector.ndim else vector[None]

    def _checked_features(self, X: Batch) -> Batch:
        features, name = self._features(X), f"{type(self.map).__name__}'s output"
        return _checked(features, self.width, name) if self.map else features

    def _features(self, X: Batch) -> Batch:
        if self.map is not None:
            X = self.map.build(X.toarray() if isinstance(X, SparseRows) else X)
        if isinstance(X, SparseRows):
            return X.toarray() if self.layout == "dense" else X
        return as_sparse(X) if self.layout == "sparse" else X


def rows_of(X: Batch, span: slice) -> Batch:
    return X.rows(span) if isinstance(X, SparseRows) else X[span]


def _only_row(X: Batch) -> Row:
    if not isinstance(X, SparseRows):
        return X[0]
    span = slice(X.starts[0], X.starts[1])
    return X.indices[span], X.values[span]


@lru_cache(64)
def _ones(count: int) -> Floats:
    return np.ones(count)


def _sparse_row(x: Sparse) -> Row:
    indices = np.ascontiguousarray(x.indices)
    if indices.ndim != 1 or (indices.dtype.kind not in "iu" and indices.size):
        raise InputError(f"Sparse indices must be a list of whole numbers, not {x.indices!r:.60}.")
    values = _ones(indices.size) if x.values is None else floats(x.values, "Sparse values")
    if values.shape != indices.shape:
        raise InputError(f"There are {indices.size} sparse indices, but {values.size} values.")
    return indices.astype(np.int64, copy=False), values


def _checked(X: Batch, size: int, name: str) -> Batch:
    count, width = X.shape
    if width != size:
        whole = name.removesuffix("[{}]")
        raise InputError(f"{whole} has {width} features, but this learner takes {size}.")
    if (t := first_invalid(for_kernels(X), count, size)) == count:
        return X
    if isinstance(X, SparseRows):
        span = slice(X.starts[t], X.starts[t + 1])
        indices, values = X.indices[span], X.values[span]
    else:
        indices, values = np.arange(size), X[t]
    if (outside := indices[(indices < 0) | (indices >= size)]).size:
        raise InputError(f"{name.format(t)} has index {outside[0]}, outside 0 to {size - 1}.")
    worst = np.argmax(np.abs(values))  # a NaN, if there is one
    raise InputError(
        f"{name.format(t)} has {values[worst]} as feature {indices[worst]}. Inputs must be finite "
        "and below 1e150; nx.Regressor and nx.Classifier accept missing values."
    )
