"""What a feature map is. docs/writing-features.md shows how to write one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.compiler.sparse import Floats, SparseRows
from nexting.errors import InputError
from nexting.features.compiled import CompiledMap
from nexting.rules.settings import CheckedSettings


@dataclass(frozen=True)
class FeatureMap(CheckedSettings):
    """A fixed function from `inputs` numbers to `width` features.

    A subclass is a frozen dataclass. It has those two, as fields, attributes or properties, and
    `transform`. Maps combine: `a + b` lays them side by side, and `a.on(...)` picks columns.

    >>> class Squares(nx.FeatureMap):
    ...     inputs = width = 2
    ...     def transform(self, X):
    ...         return X**2
    >>> (Squares() + nx.Identity(2)).transform([[2, 3]])
    array([[4., 9., 2., 3.]])
    """

    if TYPE_CHECKING:

        @property
        def inputs(self) -> int: ...

        @property
        def width(self) -> int: ...

    def transform(self, X: Floats) -> Any:
        """The features of each row, as an array or a SciPy sparse matrix.

        Learners pass finite, C-ordered float64 with `inputs` columns, which must not be changed.
        """
        raise InputError(f"{type(self).__name__} needs a `transform` method.")

    def build(self, X: Floats) -> Floats | SparseRows:
        """`transform`, with its input and its result checked."""
        name = type(self).__name__
        if not np.isfinite(X).all():
            raise InputError(f"{name} cannot encode {X[~np.isfinite(X)][0]}.")
        found = self.transform(X)
        features: Floats | SparseRows
        if isinstance(found, SparseRows):
            features = found.well_formed()
        elif hasattr(found, "tocsr"):
            features = SparseRows.from_scipy(found)
        else:
            features = np.ascontiguousarray(found, np.float64)
        if features.shape != (len(X), self.width):
            raise InputError(
                f"{name} must turn {len(X)} rows into shape {len(X), self.width}, "
                f"not {features.shape}."
            )
        return features.trimmed(name) if isinstance(features, SparseRows) else features

    def compiled(self) -> CompiledMap | None:
        """The same map for kernels to call, unless any of it is the user's own Python."""
        return self._compiled() if type(self).__module__.startswith("nexting.") else None

    def _compiled(self) -> CompiledMap | None:
        return None

    def step_sizes(self, step_size: float) -> Floats:
        """One step size for each feature, for a rule's `step_size`. Only `Fourier` scales them."""
        return np.full(self.width, float(step_size))

    def on(self, columns: Sequence[int], of: int) -> "FeatureMap":
        """This map, applied to some `columns` of rows that have `of` inputs."""
        from nexting.features.construction import OnColumns

        return OnColumns(self, columns, of)

    def __add__(self, other: "FeatureMap") -> "FeatureMap":
        from nexting.features.construction import Concatenate

        if not isinstance(other, FeatureMap):
            return NotImplemented
        sides = (side.parts if isinstance(side, Concatenate) else [side] for side in (self, other))
        return Concatenate([part for side in sides for part in side])
