"""What the constructed features of Sutton and Barto's section 9.5 share, and how they combine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.errors import InputError, whole
from nexting.features.base import FeatureMap
from nexting.features.compiled import CompiledColumns, CompiledMap, CompiledParts
from nexting.features.settings import column_numbers


class Construction(FeatureMap):
    """A built-in feature map, whose `build` checks its input as it goes."""

    def transform(self, X: ArrayLike) -> Floats | SparseRows:
        """The features of each row of X."""
        try:
            rows = np.ascontiguousarray(X, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{type(self).__name__} takes rows of numbers: {error}.") from error
        if rows.shape[1:] != (self.inputs,):
            raise InputError(
                f"{type(self).__name__} takes rows of {self.inputs} inputs, "
                f"not an array of shape {rows.shape}."
            )
        return self.build(rows)

    def build(self, X: Floats) -> Floats | SparseRows:
        """`transform` for C-ordered float64 of the right width. It refuses what is not finite."""
        raise NotImplementedError

    def _refuse(self, X: Floats, row: int) -> InputError:
        """The error for a row at which a kernel stopped."""
        column = int(np.argmax(np.nan_to_num(np.abs(X[row]), nan=np.inf)))
        return InputError(
            f"{type(self).__name__} cannot encode {X[row, column]} (row {row}, input {column})."
        )

    def _settle(self, **settings: Any) -> None:
        """Store checked settings. As tuples, they let maps be compared, hashed and saved."""
        vars(self).update(settings)


@dataclass(frozen=True)
class Identity(Construction):
    """The inputs themselves.

    Args:
        dimensions: How many there are.
        bias: Whether a constant 1 follows them.

    >>> nx.Identity(2, bias=True).transform([[5, 6]])
    array([[5., 6., 1.]])
    """

    dimensions: int
    bias: bool = False

    def __post_init__(self) -> None:
        self._settle(dimensions=whole("dimensions", self.dimensions))

    @cached_property
    def inputs(self) -> int:
        return self.dimensions

    @cached_property
    def width(self) -> int:
        return self.dimensions + bool(self.bias)

    def build(self, X: Floats) -> Floats:
        features = np.empty((len(X), self.width))
        if (row := _copy(X, features)) < len(X):
            raise self._refuse(X, row)
        return features

    def _compiled(self) -> CompiledMap:
        return CompiledMap(self.width)


@dataclass(frozen=True)
class OnColumns(Construction):
    """A map that sees only some `columns` of rows with `of` inputs."""

    features: FeatureMap
    columns: Sequence[int]
    of: int

    def __post_init__(self) -> None:
        self._settle(of=whole("of", self.of))
        self._settle(columns=column_numbers("columns", self.columns, self.of))
        if len(self.columns) != self.features.inputs:
            raise InputError(
                f"{type(self.features).__name__} takes {self.features.inputs} inputs, "
                f"but {len(self.columns)} columns were named."
            )

    @cached_property
    def inputs(self) -> int:
        return self.of

    @cached_property
    def width(self) -> int:
        return self.features.width

    @cached_property
    def _columns(self) -> Indices:
        return np.array(self.columns)

    def build(self, X: Floats) -> Floats | SparseRows:
        return self.features.build(X.take(self._columns, axis=1))

    def _compiled(self) -> CompiledMap | None:
        part = self.features.compiled()
        return part and CompiledColumns(part, self._columns)

    def step_sizes(self, step_size: float) -> Floats:
        return self.features.step_sizes(step_size)


@dataclass(frozen=True)
class Concatenate(Construction):
    """Several maps of the same inputs, side by side. Sparse if any of them is."""

    parts: Sequence[FeatureMap]

    def __post_init__(self) -> None:
        self._settle(parts=tuple(self.parts))
        inputs = [part.inputs for part in self.parts]
        if len(set(inputs)) != 1:
            raise InputError(
                f"Maps side by side must take the same inputs, but these take {inputs}. "
                "Use .on(columns, of=...) to give each its own columns."
            )

    @cached_property
    def inputs(self) -> int:
        return self.parts[0].inputs

    @cached_property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def build(self, X: Floats) -> Floats | SparseRows:
        blocks = [part.build(X) for part in self.parts]
        dense = [block for block in blocks if not isinstance(block, SparseRows)]
        if len(dense) == len(blocks):
            return np.concatenate(dense, axis=1)
        return _side_by_side([_compressed(block) for block in blocks], self.width)

    def _compiled(self) -> CompiledMap | None:
        parts = [compiled for part in self.parts if (compiled := part.compiled())]
        return CompiledParts(parts) if len(parts) == len(self.parts) else None

    def step_sizes(self, step_size: float) -> Floats:
        return np.concatenate([part.step_sizes(step_size) for part in self.parts])


def binary_rows(starts: Indices, indices: Indices, width: int) -> SparseRows:
    """Rows whose listed features are 1. For one row, np.ones and `SparseRows(...)` are slower."""
    ones = np.empty(indices.size)
    ones.fill(1.0)
    return tuple.__new__(SparseRows, (starts, indices, ones, width))


def _compressed(block: Floats | SparseRows) -> SparseRows:
    if isinstance(block, SparseRows):
        return block
    width = block.shape[1]
    columns = np.empty(block.shape, np.int64)
    columns[:] = np.arange(width)
    return SparseRows(np.arange(0, block.size + 1, width), columns.ravel(), block.ravel(), width)


def _side_by_side(blocks: list[SparseRows], width: int) -> SparseRows:
    starts = blocks[0].starts
    for block in blocks[1:]:
        starts = starts + block.starts
    size = starts.item(-1)
    indices, values, ends, first = np.empty(size, np.int64), np.empty(size), starts.copy(), 0
    for block in blocks:
        _append(block.starts, block.indices, block.values, first, ends, indices, values)
        first += block.width
    return SparseRows(starts, indices, values, width)


@kernel
def _append(
    starts: Indices,
    indices: Indices,
    values: Floats,
    first: int,
    ends: Indices,
    all_indices: Indices,
    all_values: Floats,
) -> None:
    """Add a block's entries to the end of each row, numbering its features from `first`."""
    for t in range(starts.size - 1):
        for k in range(starts[t], starts[t + 1]):
            all_indices[ends[t]] = first + indices[k]
            all_values[ends[t]] = values[k]
            ends[t] += 1


@kernel
def _copy(X: Floats, features: Floats) -> int:
    """Like every map's kernel, return the number of rows done: all, unless one is not finite."""
    for t in range(X.shape[0]):
        if not is_finite(X, t):
            return t
        features[t, -1] = 1.0  # the bias, which the last input overwrites if there is none
        for j in range(X.shape[1]):
            features[t, j] = X[t, j]
    return len(X)


@inline
def is_finite(X: Floats, t: int) -> bool:
    finite = True
    for j in range(X.shape[1]):
        finite &= math.isfinite(X[t, j])
    return finite
