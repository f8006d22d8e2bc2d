"""The polynomial and Fourier bases. Sutton and Barto, sections 9.5.1 and 9.5.2.

Both have one feature for each vector c of whole numbers up to `order`. Raising one c_j by 1
multiplies a feature by s_j, or turns it through the angle π s_j, so each feature comes from an
earlier one by a single product, and a row needs no powers and only one cosine for each input.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.features.compiled import CompiledMap
from nexting.features.construction import Construction, is_finite
from nexting.features.settings import Numbers, box
from nexting.state import array

MAX_WIDTH = 2**20


@dataclass(frozen=True)
class _Series(Construction):
    low: Numbers
    high: Numbers
    order: int = 3
    interactions: int | None = None

    def __post_init__(self) -> None:
        low, high = box(self.low, self.high)
        self._settle(low=low, high=high, order=whole("order", self.order))
        if self.interactions is not None:
            self._settle(interactions=whole("interactions", self.interactions))
        if self.width > MAX_WIDTH:
            raise InputError(
                f"Order {self.order} on {self.inputs} inputs gives more than {MAX_WIDTH:,} "
                "features. Lower the order, or couple fewer inputs with interactions=."
            )

    @cached_property
    def inputs(self) -> int:
        return np.size(self.low)

    @cached_property
    def width(self) -> int:
        # Coupling k inputs gives at least 2^k features, so counting stops once it must be too many.
        coupled = range(min(self.interactions or self.inputs, MAX_WIDTH.bit_length()) + 1)
        return sum(math.comb(self.inputs, k) * int(self.order**k) for k in coupled)

    @property
    def coefficients(self) -> Indices:
        """The vector c of each feature, as a row."""
        c = np.zeros((self.width, self.inputs), np.int64)
        for i, (parent, j) in enumerate(self._lineage[1:], start=1):
            c[i] = c[parent]
            c[i, j] += 1
        return c

    @cached_property
    def _box(self) -> Floats:
        return np.array([self.low, np.subtract(self.high, self.low)])

    @cached_property
    def _lineage(self) -> NDArray[np.uint32]:
        """For each feature after the constant: the earlier one, and the input raised from it."""
        lineage, coupled, count = np.zeros((self.width, 2), np.uint32), np.zeros(self.width), 1
        for j in range(self.inputs):
            parents = np.flatnonzero(coupled[:count] < (self.interactions or self.inputs))
            new = np.arange(count, count + self.order * parents.size)
            lineage[new, 0] = np.concatenate([parents, new[: -parents.size]])
            lineage[new, 1] = j
            coupled[new] = np.tile(coupled[parents] + 1, self.order)
            count += new.size
        return lineage


@dataclass(frozen=True)
class Polynomial(_Series):
    """x_i = Π_j s_j^c_ij, with each input scaled so that `low` is 0 and `high` is 1.

    Args:
        low, high: The bounds of each input, or one for all.
        order: The largest entry of c.
        interactions: Keep only the features that couple at most this many inputs.

    >>> nx.Polynomial(0, 1, order=3).transform([[0.5]])
    array([[1.   , 0.5  , 0.25 , 0.125]])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Eq. 9.17.
    """

    def build(self, X: Floats) -> Floats:
        features = np.empty((len(X), self.width))
        if (row := _powers(X, self._box, self._lineage, np.empty(self.inputs), features)) < len(X):
            raise self._refuse(X, row)
        return features

    def _compiled(self) -> CompiledMap:
        return CompiledPowers(self._box, self._lineage)


@dataclass(frozen=True)
class Fourier(_Series):
    """x_i = cos(π s·c_i), with each input scaled so that `low` is 0 and `high` is 1.

    Inputs beyond the bounds count as at the edge, where the cosines would mirror them.

    Args:
        low, high: The bounds of each input, or one for all.
        order: The largest entry of c.
        interactions: Keep only the features that couple at most this many inputs.

    >>> nx.Fourier(0, 1, order=2).transform([[1.0]])
    array([[ 1., -1.,  1.]])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.5.2.
    """

    def build(self, X: Floats) -> Floats:
        features, scratch = np.empty((len(X), self.width)), np.empty(self.width + 2 * self.inputs)
        if (row := _cosines(X, self._box, self._lineage, scratch, features)) < len(X):
            raise self._refuse(X, row)
        return features

    def _compiled(self) -> CompiledMap:
        return CompiledCosines(self._box, self._lineage)

    def step_sizes(self, step_size: float) -> Floats:
        """α / ‖c_i‖, and α for the constant (Konidaris, Osentoski and Thomas 2011)."""
        lengths = np.linalg.norm(self.coefficients, axis=1)
        return np.asarray(step_size / lengths.clip(min=1.0), np.float64)


class _CompiledSeries(CompiledMap):
    box: Floats = array(2, "inputs")
    lineage: NDArray[np.uint32] = array("width", 2, dtype=np.uint32)
    scratch: Floats = array("scratch")

    def __init__(self, box: Floats, lineage: NDArray[np.uint32]) -> None:
        super().__init__(len(lineage))
        self.box, self.lineage, self.scratch = box, lineage, np.zeros(len(lineage) + box.size)


class CompiledPowers(_CompiledSeries):
    def encode(self, x: Floats) -> int:
        X, features = self.as_rows(x)
        _powers(X, self.box, self.lineage, self.scratch, features)
        return self.width


class CompiledCosines(_CompiledSeries):
    def encode(self, x: Floats) -> int:
        X, features = self.as_rows(x)
        _cosines(X, self.box, self.lineage, self.scratch, features)
        return self.width


@kernel
def _powers(X: Floats, box: Floats, lineage: NDArray[np.uint32], s: Floats, x: Floats) -> int:
    for t in range(X.shape[0]):
        for j in range(X.shape[1]):
            s[j] = (X[t, j] - box[0, j]) / box[1, j]
        x[t, 0] = 1.0
        for i in range(1, x.shape[1]):
            x[t, i] = x[t, lineage[i, 0]] * s[lineage[i, 1]]
        if not is_finite(x, t):  # a power of a finite input can overflow too
            return t
    return len(X)


@kernel
def _cosines(
    X: Floats, box: Floats, lineage: NDArray[np.uint32], scratch: Floats, x: Floats
) -> int:
    inputs = X.shape[1]
    cos, sin, sines = scratch[:inputs], scratch[inputs : 2 * inputs], scratch[2 * inputs :]
    for t in range(X.shape[0]):
        if not is_finite(X, t):
            return t
        for j in range(inputs):
            angle = math.pi * min(max((X[t, j] - box[0, j]) / box[1, j], 0.0), 1.0)
            cos[j], sin[j] = math.cos(angle), math.sin(angle)
        x[t, 0], sines[0] = 1.0, 0.0
        for i in range(1, x.shape[1]):
            parent, j = lineage[i, 0], lineage[i, 1]
            real, imaginary = x[t, parent], sines[parent]
            x[t, i] = real * cos[j] - imaginary * sin[j]
            sines[i] = imaginary * cos[j] + real * sin[j]
    return len(X)
