"""Receptive fields around centres: coarse coding and radial basis functions.

Sutton and Barto, sections 9.5.3 and 9.5.5.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.errors import InputError, whole
from nexting.features.compiled import CompiledMap
from nexting.features.construction import Construction, binary_rows, is_finite
from nexting.features.settings import Numbers, box, each_input, numbers
from nexting.state import array

MAX_CENTERS = 2**20

# Ten radii out a Gaussian is 2e-22. Taking it as zero keeps denormal numbers, which are slow, out
# of the rules.
_FAR = 100.0


@dataclass(frozen=True)
class _Fields(Construction):
    centers: Sequence[Sequence[float]] | Numbers
    radius: Numbers

    def __post_init__(self) -> None:
        centers = numbers("centers", self.centers)
        if centers.ndim > 2 or centers.size == 0 or not np.isfinite(centers).all():
            raise InputError("centers must be finite, with a row for each field.")
        centers = centers.reshape(len(centers), -1)
        radius = each_input("radius", numbers("radius", self.radius), centers.shape[1])
        if not all(0 < length < math.inf for length in radius):
            raise InputError(f"radius must be positive and finite, not {self.radius}.")
        self._settle(centers=tuple(map(tuple, centers.tolist())), radius=radius)

    @classmethod
    def grid(
        cls,
        low: Numbers,
        high: Numbers,
        count: int | Sequence[int],
        radius: Numbers | None = None,
        **settings: Any,
    ) -> Self:
        """`count` centres along each input, from `low` to `high`.

        The radius is their spacing unless given, and more where that would leave gaps.
        """
        low, high = box(low, high)
        counts = [whole("count", n, 2) for n in each_input("count", count, len(low))]
        whole("The number of centres", math.prod(counts), 1, MAX_CENTERS)
        axes = np.meshgrid(*map(np.linspace, low, high, counts), indexing="ij")
        if radius is None:
            spacing = np.subtract(high, low) / np.subtract(counts, 1)
            radius = spacing * max(1.0, 0.6 * math.sqrt(len(low)))
        return cls(np.stack(axes, axis=-1).reshape(-1, len(low)), radius, **settings)

    @classmethod
    def random(
        cls,
        low: Numbers,
        high: Numbers,
        count: int,
        radius: Numbers,
        seed: int = 0,
        **settings: Any,
    ) -> Self:
        """`count` centres in all, drawn uniformly from the box."""
        low, high = box(low, high)
        shape = whole("count", count, 1, MAX_CENTERS), len(low)
        return cls(np.random.default_rng(seed).uniform(low, high, shape), radius, **settings)

    @cached_property
    def inputs(self) -> int:
        return np.size(self.radius)

    @cached_property
    def width(self) -> int:
        return int(self._geometry.shape[1] - 1)

    @cached_property
    def _geometry(self) -> Floats:
        """A row for each input, so that loops over centres use SIMD: the centres, then 1/radius."""
        return np.vstack([np.array(self.centers), 1 / np.array(self.radius)]).T.copy()


@dataclass(frozen=True)
class CoarseCoding(_Fields):
    """A feature is 1 near its centre. `grid` and `random` place the centres for you.

    Args:
        centers: A row for each feature.
        radius: How near. One for each input makes ellipses.

    >>> nx.CoarseCoding([0, 1, 2], radius=0.8).transform([[0.5]]).toarray()
    array([[1., 1., 0.]])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.5.3.
    """

    def build(self, X: Floats) -> SparseRows:
        rows, distances = len(X), np.empty(self.width)
        starts, indices = np.zeros(rows + 1, np.int64), np.empty(self.width + rows, np.int64)
        row = 0
        while (row := _cover(X, row, self._geometry, distances, starts, indices)) < rows:
            if not is_finite(X, row):
                raise self._refuse(X, row)
            indices = np.resize(indices, 2 * indices.size)
        return binary_rows(starts, indices[: starts[rows]], self.width)

    def _compiled(self) -> CompiledMap:
        compiled = CompiledCover(self.width, self.width)
        compiled.geometry = self._geometry
        compiled.allocate()
        return compiled


@dataclass(frozen=True)
class RadialBasis(_Fields):
    """x_i = exp(-‖s - c_i‖² / 2σ²). `grid` and `random` place the centres for you.

    Args:
        centers: A row for each feature.
        radius: σ, or one for each input.
        normalize: Whether the features are scaled to sum to 1.

    >>> nx.RadialBasis([0, 1], radius=1).transform([[0.0]]).round(2)
    array([[1.  , 0.61]])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.5.5.
    """

    normalize: bool = False

    def build(self, X: Floats) -> Floats:
        features = np.empty((len(X), self.width))
        if (row := _gaussians(X, self._geometry, bool(self.normalize), features)) < len(X):
            raise self._refuse(X, row)
        return features

    def _compiled(self) -> CompiledMap:
        compiled = CompiledGaussians(self.width)
        compiled.geometry, compiled.normalize = self._geometry, self.normalize
        return compiled


class CompiledCover(CompiledMap):
    geometry: Floats = array("inputs", "columns")
    distances: Floats = array("width")
    starts: Indices = array(2, dtype=np.int64)

    def encode(self, x: Floats) -> int:
        _cover(self.as_rows(x)[0], 0, self.geometry, self.distances, self.starts, self.indices)
        return int(self.starts[1])


class CompiledGaussians(CompiledMap):
    normalize: bool
    geometry: Floats = array("inputs", "columns")

    def encode(self, x: Floats) -> int:
        X, features = self.as_rows(x)
        if not _gaussians(X, self.geometry, self.normalize, features):
            self.values[0] = math.nan  # too far from every centre to tell which is nearest
        return self.width


@inline
def _measure(X: Floats, t: int, geometry: Floats, distances: Floats) -> None:
    """The squared distance from row t to each centre, in radii."""
    for i in range(distances.size):
        distances[i] = 0.0
    for j in range(X.shape[1]):
        s, scale = X[t, j], geometry[j, -1]
        for i in range(distances.size):
            gap = (s - geometry[j, i]) * scale
            distances[i] += gap * gap


@inline
def _least(values: Floats) -> float:
    least = math.inf
    for i in range(values.size):
        least = values[i] if values[i] < least else least
    return least


@inline
def _gaussian(squared: float) -> float:
    """exp(-squared / 2) to 13 digits, as a short series to the 256th power.

    A call to `exp` would keep the loop around this from using SIMD.
    """
    y, power = min(squared, _FAR) * (-0.5 / 256), 1.0
    for term in range(11, 0, -1):
        power = 1.0 + y * (1.0 / term) * power
    for _ in range(8):
        power *= power
    return power if squared < _FAR else 0.0


@kernel
def _cover(
    X: Floats, first: int, geometry: Floats, distances: Floats, starts: Indices, indices: Indices
) -> int:
    """List the fields that cover each row from `first` on, stopping if `indices` might fill."""
    for t in range(first, X.shape[0]):
        end = starts[t]
        if not is_finite(X, t) or end + distances.size > indices.size:
            return t
        _measure(X, t, geometry, distances)
        for i in range(distances.size):
            indices[end] = i  # kept only if the field covers: a branch here would be mispredicted
            end += distances[i] <= 1.0
        starts[t + 1] = end
    return len(X)


@kernel
def _gaussians(X: Floats, geometry: Floats, normalize: bool, features: Floats) -> int:
    for t in range(X.shape[0]):
        x = features[t]
        _measure(X, t, geometry, x)
        # Measuring from the nearest centre cancels in the division, and keeps the sum from zero.
        nearest = _least(x) if normalize else 0.0
        if not (is_finite(X, t) and math.isfinite(nearest)):
            return t
        for i in range(x.size):
            x[i] = _gaussian(x[i] - nearest)
        if normalize:
            total = 0.0
            for i in range(x.size):
                total += x[i]
            for i in range(x.size):
                x[i] /= total
    return len(X)
