"""The loss of a prediction, and its sum over each stretch of a run."""

import math

from nexting.compiler.jit import brief_kernel, inline, kernel
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats, Indices

SMALLEST_PROBABILITY = 1e-7  # float32 can still tell 1 - this from 1


@inline
def loss_of(prediction: float, truth: float, logistic: bool) -> float:
    if not logistic:
        return (truth - prediction) * (truth - prediction)
    p = min(max(prediction, SMALLEST_PROBABILITY), 1 - SMALLEST_PROBABILITY)
    return -(truth * math.log(p) + (1 - truth) * math.log(1 - p))


@brief_kernel
def sum_of_squares(values: Floats) -> float:
    return dot(values, values)


@kernel
def add_losses(
    predictions: Floats, truth: Floats, logistic: bool, first: int, ends: Indices, sums: Floats
) -> None:
    """These come after `first` steps, and the first stretch is the one that they begin in."""
    start = 0
    for stretch in range(ends.size):
        stop, total = min(ends[stretch] - first, truth.size), sums[stretch]
        for t in range(start, stop):
            total += loss_of(predictions[t], truth[t], logistic)
        sums[stretch], start = total, stop
        if stop == truth.size:
            break
