"""Tile coding, and state aggregation as its one-tiling case. Sutton and Barto, section 9.5.4."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.hashing import GOLDEN, mix_high_bits
from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.errors import InputError, whole
from nexting.features.compiled import CompiledMap
from nexting.features.construction import Construction, binary_rows, is_finite
from nexting.features.settings import Numbers, box, column_numbers, each_input
from nexting.state import array

MAX_WIDTH = 2**27  # a gigabyte for each number that a rule keeps for a weight
MAX_TILES = 2**20
MAX_TILINGS = 2**16

# One input, as one subset's tilings see it. `first` is the first of those tilings.
_AXIS = np.dtype(
    [(name, np.int64) for name in ("column", "first", "cells", "stride")]
    + [("low", np.float64), ("span", np.float64)]
)
_PRIME, _ROOT = 2**31 - 1, 742938285  # a generator whose powers have no small linear relation


@dataclass(frozen=True)
class TileCoding(Construction):
    """Several grids over a box, each with one active tile. Inputs beyond it count as at its edge.

    Args:
        low, high: The bounds of each input, or one for all.
        tiles: A tile is 1 over this of an input's range wide.
        tilings: How many grids there are.
        size: If given, tiles are hashed into this many features.
        subsets: The inputs to tile together, such as [[0], [1], [0, 1]]. Each subset has its own
            grids.
        displacement: Tiling k is shifted by k × this / `tilings` of a tile; by default (1, 3, 5,
            ...).

    >>> tiles = nx.TileCoding(0, 1, tiles=4, tilings=2)
    >>> tiles.width, tiles.transform([[0.4]]).indices
    (10, array([1, 7]))

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.5.4.
    """

    low: Numbers
    high: Numbers
    tiles: int | Sequence[int] = 8
    tilings: int = 8
    size: int | None = None
    subsets: Sequence[Sequence[int]] | None = None
    displacement: int | Sequence[int] | None = None

    def __post_init__(self) -> None:
        low, high = box(self.low, self.high)
        self._settle(low=low, high=high, tilings=whole("tilings", self.tilings, 1, MAX_TILINGS))
        tiles = each_input("tiles", self.tiles, self.inputs)
        self._settle(tiles=tuple(whole("tiles", count, 1, MAX_TILES) for count in tiles))
        if self.subsets is not None:
            subsets = (column_numbers("a subset", subset, self.inputs) for subset in self.subsets)
            self._settle(subsets=tuple(subsets) or None)
        if self.displacement is not None:
            shifts = each_input("displacement", self.displacement, self.inputs)
            self._settle(displacement=tuple(whole("displacement", shift, 0) for shift in shifts))
        if self.size is not None:
            self._settle(size=whole("size", self.size, self.active, MAX_WIDTH))
        if self.width > MAX_WIDTH:
            raise InputError(
                f"These grids have more than {MAX_WIDTH:,} tiles. Hash them into fewer features "
                "with TileCoding(size=...), or tile a few inputs at a time with subsets=."
            )

    @cached_property
    def inputs(self) -> int:
        return np.size(self.low)

    @cached_property
    def width(self) -> int:
        return self.size or self.tilings * sum(self._grid_sizes)

    @cached_property
    def active(self) -> int:
        """How many features are 1 for any input."""
        return self.tilings * len(self._subsets)

    def build(self, X: Floats) -> SparseRows:
        rows = len(X)
        indices = np.empty(rows * self.active, np.int64)
        axes, offsets, bounds = self._tables
        if self.active == 1 and not self.size:
            row = _find_groups(X, axes, indices)
        else:
            row = _find_tiles(X, axes, offsets, bounds, self.size is not None, indices)
        if row < rows:
            raise self._refuse(X, row)
        return binary_rows(np.arange(0, indices.size + 1, self.active), indices, self.width)

    def _compiled(self) -> CompiledMap:
        compiled = CompiledTiles(self.width, self.active)
        compiled.axes, compiled.offsets, compiled.bounds = self._tables
        compiled.is_hashed = self.size is not None
        return compiled

    @cached_property
    def _subsets(self) -> Sequence[Sequence[int]]:
        return self.subsets or [range(self.inputs)]

    @cached_property
    def _edges(self) -> list[int]:
        """Tiles along each input. A shifted grid needs one more to cover the range."""
        return [int(tiles) + (self.tilings > 1) for tiles in np.ravel(self.tiles)]

    @cached_property
    def _grid_sizes(self) -> list[int]:
        return [math.prod(self._edges[j] for j in subset) for subset in self._subsets]

    @cached_property
    def _tables(self) -> tuple[NDArray[Any], Indices, Indices]:
        """The axes, each axis's shift in each tiling, and where each tiling's features begin."""
        low, high, tiles = (np.ravel(setting) for setting in (self.low, self.high, self.tiles))
        axes, shifts = [], []
        for number, subset in enumerate(self._subsets):
            stride = 1
            for place, j in enumerate(subset):
                cells = tiles[j] * self.tilings
                axes.append((j, number * self.tilings, cells, stride, low[j], high[j] - low[j]))
                stride = stride * _ROOT % _PRIME if self.size else stride * self._edges[j]
                given = self.displacement
                shifts.append(2 * place + 1 if given is None else np.ravel(given)[j])
        offsets = np.outer(shifts, np.arange(self.tilings)) % self.tilings
        if self.size:
            # Each tiling hashes into a share of its own, so the tiles of one input never collide.
            bounds = np.arange(self.active + 1) * self.size // self.active
        else:
            bounds = np.cumulative_sum(
                np.repeat(self._grid_sizes, self.tilings), include_initial=True
            )
        return np.array(axes, _AXIS), offsets, bounds


@dataclass(frozen=True)
class StateAggregation(Construction):
    """One feature for each of some equal cells of a box.

    Args:
        low, high: The bounds of each input, or one for all.
        groups: The number of intervals along each input.

    >>> nx.StateAggregation(0, 1, groups=4).transform([[0.3]]).toarray()
    array([[0., 1., 0., 0.]])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Example 9.1.
    """

    low: Numbers
    high: Numbers
    groups: int | Sequence[int] = 10
    _tiling: TileCoding = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        low, high = box(self.low, self.high)
        counts = each_input("groups", self.groups, len(low))
        groups = tuple(whole("groups", count, 1, MAX_TILES) for count in counts)
        tiling = TileCoding(low, high, tiles=groups, tilings=1)
        self._settle(low=low, high=high, groups=groups, _tiling=tiling)

    @cached_property
    def inputs(self) -> int:
        return self._tiling.inputs

    @cached_property
    def width(self) -> int:
        return self._tiling.width

    def build(self, X: Floats) -> SparseRows:
        return self._tiling.build(X)

    def _compiled(self) -> CompiledMap | None:
        return self._tiling.compiled()


class CompiledTiles(CompiledMap):
    is_hashed: bool
    axes: Any = array("axes", dtype=_AXIS)
    offsets: Indices = array("axes", "tilings", dtype=np.int64)
    bounds: Indices = array("bounds", dtype=np.int64)

    def encode(self, x: Floats) -> int:
        X, _ = self.as_rows(x)
        _find_tiles(X, self.axes, self.offsets, self.bounds, self.is_hashed, self.indices)
        return self.indices.size


@inline
def _cell(X: Floats, t: int, axis: Any) -> int:
    """A cell is 1/tilings of a tile. Dividing last keeps whole inputs exact."""
    position = (X[t, axis["column"]] - axis["low"]) * axis["cells"] / axis["span"]
    return int(min(max(position, 0.0), axis["cells"] - 1.0))


@kernel
def _find_groups(X: Floats, axes: NDArray[Any], out: Indices) -> int:
    """`_find_tiles` for a single grid, whose loops over tilings would be all overhead."""
    for t in range(X.shape[0]):
        if not is_finite(X, t):
            return t
        group = 0
        for a in range(axes.size):
            group += _cell(X, t, axes[a]) * axes[a]["stride"]
        out[t] = group
    return len(X)


@kernel
def _find_tiles(
    X: Floats, axes: NDArray[Any], offsets: Indices, bounds: Indices, hashed: bool, out: Indices
) -> int:
    tilings, active = offsets.shape[1], bounds.size - 1
    for t in range(X.shape[0]):
        if not is_finite(X, t):
            return t
        row = out[t * active : (t + 1) * active]
        for k in range(active):
            row[k] = 0
        for a in range(axes.size):
            axis = axes[a]
            cell = _cell(X, t, axis)
            tile, stride = int(cell / tilings), axis["stride"]
            room, corner = tilings * (tile + 1) - cell, tile * stride
            grids = row[axis["first"] :]
            for k in range(tilings):
                grids[k] += corner + (stride if offsets[a, k] >= room else 0)
        if hashed:
            for k in range(active):
                row[k] = _scatter(row[k], k, bounds[k + 1] - bounds[k])
        for k in range(active):
            row[k] += bounds[k]
    return len(X)


@inline
def _scatter(tile: int, tiling: int, size: int) -> int:
    """A number below `size`, by the SplitMix64 mixer: the same in every process and release."""
    z = mix_high_bits(np.uint64(tile) + np.uint64(tiling + 1) * GOLDEN)
    return int(((z >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32))
