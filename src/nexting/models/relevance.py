"""Which columns earn their keep: the recent loss that each one's part of the prediction saves.

A column's part is the sum of its features' terms, less that sum's recent mean, since a constant
could do that much. The saving is how much larger the loss would have been without it.
"""

import math
from typing import NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.encoder import Growth

EVERY = 5  # examples from one measurement to the next: a prime, to fall out of step with seasons
RATE = 0.005
NOBODY = -1  # owns the bias and the target's history. As an index, it is the spare last column.
PART, MEAN, SAVING = range(3)  # the rows of `Relevance.tally`


class Relevance(NamedTuple):
    owners: Indices  # two columns for each feature, which differ only in a cross
    tally: Floats  # the spare column's saving is the loss that remains

    def widened(self, growth: Growth, columns: int) -> "Relevance":
        owners = np.repeat(growth.owners[:, None], 2, axis=1)
        owners[growth.moved] = self.owners
        return Relevance(owners, np.insert(self.tally, [NOBODY] * columns, 0, axis=1))

    def shares(self) -> Floats:
        """Each column's saving, over all of them and the loss that remains."""
        savings = np.maximum(self.tally[SAVING], 0)
        return savings[:NOBODY] / (savings.sum() or 1)  # type: ignore[no-any-return]


@inline
def split_terms(relevance: Relevance, terms: Floats) -> None:
    """Put each column's part of one prediction in the tally."""
    parts, owners = relevance.tally[PART], relevance.owners
    parts[:] = 0.0
    for i in range(len(owners)):
        parts[owners[i, 0]] += terms[i] / 2
        parts[owners[i, 1]] += terms[i] / 2


@inline
def sampling_weight(count: int, binary: bool, y: float, error: float, ones: float) -> int:
    """How many examples this one is measured for. The rare and the surprising always are."""
    if binary and (abs(error) > 0.25 or abs(y - ones) > 0.6):
        return 1
    return EVERY if count % EVERY == 0 else 0


@inline
def measure(
    relevance: Relevance, y: float, error: float, binary: bool, count: int, weight: int, ones: float
) -> None:
    """Update the savings from the parts of a prediction that missed `y` by `error`.

    When one label is rare, as `ones` tells, it takes more examples to see enough of it.
    """
    tally, pace = relevance.tally, min(1.0, 3 * min(ones, 1 - ones))
    rate = weight * max(1 / count, pace * RATE)
    for i in range(tally.shape[1] - 1):
        part = tally[PART, i] - tally[MEAN, i]
        tally[MEAN, i] += weight * max(1 / count, RATE / 8) * part
        if binary:
            saving = math.log(1 + abs(error) * (math.exp(min(part if y else -part, 30.0)) - 1))
        else:
            saving = part * (2 * error + part)
        tally[SAVING, i] += rate * (saving - tally[SAVING, i])
    loss = -math.log(1 - abs(error)) if binary else error * error
    tally[SAVING, NOBODY] += rate * (loss - tally[SAVING, NOBODY])
