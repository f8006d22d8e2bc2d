"""A step size from sample inputs. Sutton and Barto, section 9.6."""

import math

import numpy as np
from numpy.typing import ArrayLike

from nexting.compiler.jit import chunks
from nexting.compiler.sparse import SparseRows
from nexting.errors import InputError
from nexting.features.base import FeatureMap
from nexting.features.construction import Identity
from nexting.features.settings import numbers


def suggest_step_size(
    samples: ArrayLike, features: FeatureMap | None = None, presentations: float = 10
) -> float:
    """α = 1 / (τ E[x·x]), the book's rule of thumb.

    Args:
        samples: Typical inputs, as rows.
        features: Their map. With none, they are the features themselves.
        presentations: τ, about how often an input should come before it is learned.

    >>> nx.suggest_step_size([[0.3]], nx.TileCoding(0, 1, tilings=8), presentations=10)
    0.0125

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Eq. 9.19.
    """
    X = numbers("samples", samples)
    if X.ndim != 2 or X.size == 0:
        raise InputError(f"samples must have a row for each input, not shape {X.shape}.")
    if not 0 < presentations < math.inf:
        raise InputError(f"presentations must be positive, not {presentations}.")
    features = features or Identity(X.shape[1])
    if not isinstance(features, FeatureMap):
        raise InputError(f"The rule of thumb needs a feature map, not {features!r:.60}.")
    if X.shape[1] != features.inputs:
        raise InputError(f"The map takes {features.inputs} inputs, but samples have {X.shape[1]}.")
    total = 0.0
    for rows in chunks(len(X), min(features.width, 2**16)):
        x = features.build(np.ascontiguousarray(X[rows]))
        values = x.values if isinstance(x, SparseRows) else x
        total += float(np.vdot(values, values))
    if not 0 < total < math.inf:
        raise InputError(f"The features' squares sum to {total}, so they suggest no step size.")
    return len(X) / (presentations * total)
