"""The live weights of a sparse learner with traces, kept side by side at the front of its state.

The dense SIMD step then serves, over the live columns alone. A feature is swapped to the front when
it arrives, and out again when γλ has decayed its trace to `CUT_OFF` of what it was.
"""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices

CUT_OFF = 1e-8

Live = Any  # (order, columns, life, arriving, swaps), from `live_workspace`


def live_workspace(order: Indices, life: Floats) -> Live:
    """`order` gives each column's feature, and `life` what is left of its trace."""
    swaps = np.zeros((2 * order.size, 2), np.int64)
    return order, np.argsort(order), life, np.zeros(order.size), swaps


@inline
def _swap(live: Live, previous: Floats, count: int, a: int, b: int) -> int:
    """Exchange two columns, and note it for `apply_swaps`. Returns the number noted."""
    if a == b:
        return count
    order, columns, life, _, swaps = live
    order[a], order[b] = order[b], order[a]
    columns[order[a]], columns[order[b]] = a, b
    life[a], life[b] = life[b], life[a]
    previous[a], previous[b] = previous[b], previous[a]
    swaps[count, 0], swaps[count, 1] = a, b
    return count + 1


@inline
def retire(live: Live, previous: Floats, n: int) -> tuple[int, int]:
    """Move the faded of n columns behind the others. Returns how many live, and the swaps made."""
    life, swapped, end = live[2], 0, n
    while end:
        start, faded = max(end - 16, 0), 0
        for k in range(start, end):  # counting is vectorised, and most blocks have none
            faded += life[np.uint64(k)] < CUT_OFF
        for k in range(end - 1, start - 1 if faded else end, -1):
            if life[k] < CUT_OFF:
                n -= 1
                swapped = _swap(live, previous, swapped, k, n)
        end = start
    return n, swapped


@inline
def admit(live: Live, previous: Floats, n: int, swapped: int, x: Any) -> tuple[int, int]:
    """Make a row's features live, and spread its values over `arriving`."""
    indices, values = x
    columns, arriving = live[1], live[3]
    for k in range(indices.size):
        if columns[indices[k]] >= n:
            swapped = _swap(live, previous, swapped, columns[indices[k]], n)
            n += 1
        arriving[columns[indices[k]]] += values[k]
    return n, swapped


@inline
def apply_swaps(live: Live, state: Floats, rows: int, start: int, end: int) -> None:
    swaps = live[4]
    for k in range(start, end):
        a, b = np.uint64(swaps[k, 0]), np.uint64(swaps[k, 1])
        for row in range(rows):
            state[row, a], state[row, b] = state[row, b], state[row, a]


@inline
def age(live: Live, previous: Floats, n: int, decay: float) -> None:
    """After an update: the arriving row becomes the previous one, and older traces fade.

    `decay` is the γλ of the step before, since a rule may read a trace before it decays it.
    """
    life, arriving = live[2], live[3]
    for k in range(n):
        life[k] = 1.0 if (arriving[k] != 0) | (previous[k] != 0) else life[k] * decay
        previous[k], arriving[k] = arriving[k], 0.0


@inline
def live_output(live: Live, w: Floats, x: Any) -> float:
    indices, values = x
    columns, output = live[1], 0.0
    for k in range(indices.size):
        output += w[np.uint64(columns[np.uint64(indices[k])])] * values[k]
    return output
