"""Which columns earn their keep: the recent loss that each one's part of the prediction saves.

A column's part is what lay behind it, less its recent mean, since a constant could do that much.
Its saving is how much larger the loss would have been without it. Parts that cancel would each seem
to save much, so between them the columns get only what the model gains over one with no columns.
"""

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.models.example import FIRST_COLUMN, Example
from nexting.models.heads.head import Head
from nexting.state import array

EVERY = 7  # examples from one measurement to the next
RATE = 0.005
# A model with no columns keeps this much of the rest of the prediction.
KEPT = (1.0, 0.5, 0.0)


class Relevance(Struct):
    count: int
    loss: float
    means: Floats = array("row")
    savings: Floats = array("row")
    joint_savings: Floats = array(len(KEPT))

    def __init__(self) -> None:
        self.allocate(row=FIRST_COLUMN)

    def shares(self) -> Floats:
        """Each column's share of the error that there would be with none."""
        savings, joint = np.maximum(self.savings[FIRST_COLUMN:], 0), self.joint_savings.min()
        if joint <= 0 or not savings.any():
            return np.zeros_like(savings)
        return savings / max(savings.sum(), 0.5 * joint) * joint / (joint + self.loss)  # type: ignore[no-any-return]

    @inline
    def sampling_weight(self, head: Head, example: Example) -> int:
        """How many examples this one is measured for. The rare and the surprising always are."""
        self.count += 1
        if head.pace < 1 and abs(head.error(example, 0)) > 0.6:
            return 1
        if not head.has_dispersion and abs(head.error(example, len(example.votes) - 1)) > 0.75:
            return 1
        return EVERY if (self.count + self.count // 89) % EVERY == 0 else 0  # off any season

    @virtual
    def measure(self, head: Head, example: Example, output: int, weight: int) -> None:
        """Update the savings from the example's `parts`, which this overwrites."""
        parts, joint, total = example.parts, local(len(KEPT), example.x), 0.0
        for i in range(FIRST_COLUMN, parts.size):
            if head.outputs == 1:
                parts[i] -= self.means[i]
                self.means[i] += min(weight * max(1 / self.count, RATE / 8), 1.0) * parts[i]
            total += parts[i]
        final, usual = example.votes[-1, output], example.votes[0, output]
        rest = (final - usual if head.has_dispersion else _logit(final) - _logit(usual)) - total
        for k in range(len(KEPT)):
            joint[k] = total + (1 - KEPT[k]) * rest
        # When one label is rare, it takes more examples to see enough of it.
        rate = min(weight * max(1 / self.count, head.pace**1.3 * RATE), 1.0)
        self.loss += rate * (head.weigh_parts(example, joint) - self.loss)
        head.weigh_parts(example, parts)
        for k in range(len(KEPT)):
            self.joint_savings[k] += rate * (joint[k] - self.joint_savings[k])
        for i in range(FIRST_COLUMN, parts.size):
            self.savings[i] += rate * (parts[i] - self.savings[i])


@inline
def _logit(chance: float) -> float:
    return float(np.log(max(chance, 1e-9) / max(1 - chance, 1e-9)))


@inline
def add_terms(example: Example, owners: Indices) -> None:
    """Add each feature's term, from `scratch`, to the parts of its one or two columns."""
    parts, terms = example.parts, example.scratch
    for i in range(len(owners)):
        parts[np.uint64(owners[i, 0])] += terms[i] / 2
        parts[np.uint64(owners[i, 1])] += terms[i] / 2
