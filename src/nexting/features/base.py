"""What a learner needs of a feature map."""

import numpy as np

from nexting.compiler.sparse import Floats, SparseRows
from nexting.errors import InputError
from nexting.state import Settings


class FeatureMap(Settings):
    """A fixed function from `inputs` numbers to `width` features. Subclasses are dataclasses."""

    @property
    def inputs(self) -> int:
        raise NotImplementedError

    @property
    def width(self) -> int:
        raise NotImplementedError

    def transform(self, X: Floats) -> Floats | SparseRows:
        """The features of each row. Learners pass finite, C-ordered float64 of `inputs` columns."""
        raise NotImplementedError

    def build(self, X: Floats) -> Floats | SparseRows:
        """`transform`, refusing what is not finite. A map may do both in one compiled pass."""
        if not np.isfinite(X).all():
            raise InputError(f"{type(self).__name__} cannot encode {X[~np.isfinite(X)][0]}.")
        features = self.transform(X)
        if isinstance(features, SparseRows):
            return features
        return np.ascontiguousarray(features, np.float64)
