"""The boundary: what users pass is checked here, and becomes the rows that kernels take."""

from functools import lru_cache
from numbers import Integral
from typing import Any, cast

import numpy as np
from numpy import ndarray

from nexting.approximators.base import Architecture
from nexting.compiler.jit import chunks, kernel
from nexting.compiler.rows import Row, Rows, first_invalid
from nexting.compiler.sparse import Floats, Sparse, SparseRows
from nexting.errors import InputError, whole
from nexting.features.base import FeatureMap
from nexting.rules.settings import require_fields
from nexting.rules.state import TOO_LARGE

Features = int | FeatureMap | Architecture
Batch = Floats | SparseRows

FLOAT = np.dtype(np.float64)
MAX_WIDTH = 1 << 28
# Inputs stay below these, so that a rule can square them.
LARGEST = {"float64": 1e150, "float32": 1e15}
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
    is_plain = isinstance(value, float) or (type(value) is int and abs(value) < TOO_LARGE)
    return float(value if is_plain else numbers(value, name, ()))


def numbers(
    value: Any, name: str, shape: tuple[int, ...], low: float = -TOO_LARGE, high: float = TOO_LARGE
) -> Floats:
    """Targets, rewards or discounts: an array of that shape, all within bounds."""
    array = floats(value, name)
    if array.shape != shape:
        wanted = f"have shape {shape}" if shape else "be one number"
        raise InputError(f"{name} must {wanted}, but has shape {array.shape}.")
    if not _all_within(array.reshape(-1), float(low), float(high)):
        at = np.argwhere(~((array >= low) & (array <= high)))[0]
        place = at.tolist() if shape else ""
        limits = f"from {low:g} to {high:g}" if low != -high else f"finite and within ±{high:g}"
        raise InputError(f"{name}{place} is {array[tuple(at)]}, but must be {limits}.")
    return array


@kernel
def _all_within(values: Floats, low: float, high: float) -> bool:
    is_within = True
    for i in range(values.size):
        is_within &= (values[i] >= low) & (values[i] <= high)
    return is_within


def for_kernels(batch: Batch) -> Rows:
    if isinstance(batch, SparseRows):
        return batch.starts, batch.indices, batch.values
    return batch


def as_sparse(X: Floats) -> SparseRows:
    rows, columns = np.nonzero(X)
    starts = np.searchsorted(rows, np.arange(len(X) + 1))
    return SparseRows(starts, np.ascontiguousarray(columns), X[rows, columns], X.shape[1])


class Inputs:
    """Turns examples into features. `size` numbers come in, and there are `width` weights."""

    def __init__(self, features: Features) -> None:
        self.map = features if isinstance(features, FeatureMap) else None
        if isinstance(features, FeatureMap | Architecture):
            require_fields(features)
            self.size, self.width = (
                whole(f"{type(features).__name__}'s {name}", getattr(features, name, None))
                for name in ("inputs", "width")
            )
        elif isinstance(features, Integral) and not isinstance(features, bool) and features > 0:
            self.size = self.width = int(features)
        else:
            raise InputError(
                "features must be a width of 1 or more, a feature map or a network, "
                f"not {features!r}."
            )
        if self.width > MAX_WIDTH:
            raise InputError(f"{self.width:,} features are more than the limit of {MAX_WIDTH:,}.")
        self.precision = getattr(features, "precision", "float64") if not self.map else "float64"
        self.largest = LARGEST[self.precision]
        self.largest_target = min(self.largest, TOO_LARGE)
        self.row_size = self.width if self.map else self.size  # of a row as kernels get it
        self.layout = "any"  # or the one that the learner needs: "dense" or "sparse"

    def one(self, x: Any) -> Row:
        """One example's features. Their values are left for the kernel, and `check`, to judge."""
        if not (type(x) is ndarray and x.dtype is FLOAT and x.strides == (8,)):
            if type(x) is Sparse and self.map is None and self.layout != "dense":
                return _sparse_row(x)
            if isinstance(x, Sparse | SparseRows) or hasattr(x, "tocsr"):
                return _only_row(self._features(self._batch_of(x)))
            x = self.vector(x)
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
            batch = x.well_formed()
        elif hasattr(x, "tocsr"):
            batch = SparseRows.from_scipy(x)
            if batch.shape[0] != 1:  # a column
                checked(batch, batch.width, "x[{}]", self.largest)
                batch = SparseRows.from_scipy(x.reshape(1, -1))
        else:
            batch = self.vector(x)[None]
        return checked(batch, self.size, "x", self.largest)

    def many(self, X: Any) -> Batch:
        """Examples, all of them checked before any is learned."""
        return self.checked(self.unchecked(X))

    def checked(self, X: Batch) -> Batch:
        return checked(X, self.size, "X[{}]", self.largest)

    def unchecked(self, X: Any) -> Batch:
        if hasattr(X, "tocsr") and X.ndim == 2:
            X = SparseRows.from_scipy(X)
        elif isinstance(X, list | tuple) and X and all(isinstance(x, Sparse) for x in X):
            indices, values = zip(*map(_sparse_row, X), strict=True)
            starts = np.cumsum([0, *map(len, indices)])
            X = SparseRows(starts, np.concatenate(indices), np.concatenate(values), self.size)
        elif isinstance(X, SparseRows):
            X = X.well_formed()
        else:
            X = floats(X, "X")
            X = X.reshape(0, self.size) if X.shape == (0,) else X
            if X.ndim != 2:
                raise InputError(f"X must have a row for each example, but has shape {X.shape}.")
        return cast(Batch, X)

    def gives_dense(self, x: Any) -> bool:
        """Whether an example is sure to reach the kernels as a dense row."""
        stays_dense = self.layout == "any" and self.map is None and type(x) is ndarray
        return self.layout == "dense" or stays_dense

    def can_wait(self, X: Batch, least: int) -> bool:
        """Whether X has `least` numbers and goes to the kernels as it is, which can check it."""
        is_converted = self.layout == ("dense" if isinstance(X, SparseRows) else "sparse")
        if self.map or is_converted or X.shape[1] != self.size:
            return False
        return bool((X.starts[-1] - X.starts[0] if isinstance(X, SparseRows) else X.size) >= least)

    def spans(self, X: Batch, dense_work: int, sparse_work: int) -> list[slice]:
        """X's rows in bounded chunks, given the work for a dense row or for a sparse entry."""
        count, work = X.shape[0], dense_work
        sample = self._features(rows_of(X, slice(0, 1))) if self.map and count else X
        if isinstance(sample, SparseRows) and self.layout != "dense" and count:
            entries = int(sample.starts[-1] - sample.starts[0]) // sample.shape[0] + 1
            work = min(work, entries * sparse_work)
        return chunks(count, work * (MAPPING_COST if self.map else 1))

    def features(self, X: Batch, span: slice) -> Batch:
        """Those of some rows, in the layout that the learner needs."""
        return self._checked_features(rows_of(X, span))

    def check_features(self, X: Batch, spans: list[slice]) -> None:
        for span in spans if self.map else ():
            self.features(X, span)

    def vector(self, x: Any) -> Floats:
        vector = floats(x, "x")
        if vector.ndim > 1:
            raise InputError(f"x must be one example, a 1-D array, but has shape {vector.shape}.")
        return vector if vector.ndim else vector[None]

    def _checked_features(self, X: Batch) -> Batch:
        features, name = self._features(X), f"{type(self.map).__name__}'s output"
        return checked(features, self.width, name) if self.map else features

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
    return X.indices[span].astype(np.int64, copy=False), X.values[span]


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


def checked(X: Batch, size: int, name: str, largest: float = LARGEST["float64"]) -> Batch:
    """X, if its rows have that width and are finite. `name` has {} for the number of a row."""
    count, width = X.shape
    if width != size:
        subject = name.removesuffix("[{}]")
        raise InputError(f"{subject} has {width} features, but this learner takes {size}.")
    if (t := first_invalid(for_kernels(X), count, size, largest**2)) == count:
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
        f"and below 1e{np.log10(largest):.0f}; nx.Regressor and nx.Classifier "
        "accept missing values."
    )
