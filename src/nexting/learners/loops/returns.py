"""n-step and Monte Carlo targets, for any supervised rule. Monte Carlo is n = ∞.

States wait in a `ring` of rows, whose length is a power of two, until their targets are known.
`followed` has the reward and discount that came after each. `memory` holds the fields below.
"""

import math
from typing import Any

from nexting.compiler.jit import inline, kernel
from nexting.compiler.rows import Row, Rows, by_layout, is_valid, row_at
from nexting.compiler.sparse import Floats
from nexting.learners.loops.supervised import INPUT_SIZE, LOGISTIC, learn_row, link, output_of
from nexting.rules.state import TOO_LARGE

FIRST, END, N = range(3)  # the waiting states are numbers FIRST to END - 1

Learner = Any  # (address, control, state, memory, followed)


def _dense_put(x: Row, ring: Rows, slot: int) -> bool:
    for i in range(x.size):
        ring[slot, i] = x[i]
    return True


def _sparse_put(x: Row, ring: Rows, slot: int) -> bool:
    starts, ends, indices, _ = ring
    if x[0].size * starts.size > indices.size:
        return False
    ends[slot] = starts[slot] + x[0].size
    kept = row_at(ring, slot)
    for k in range(x[0].size):
        kept[0][k], kept[1][k] = x[0][k], x[1][k]
    return True


_put = by_layout(_dense_put, _sparse_put)


@inline
def _has_stored(x: Row, learner: Learner, ring: Rows) -> bool:
    """Put x in the next slot, if there is one and it is large enough."""
    memory, slots = learner[3], len(learner[4])
    return memory[END] - memory[FIRST] < slots and _put(x, ring, memory[END] & (slots - 1))


@kernel
def finish(learner: Learner, ring: Rows, work: Any) -> bool:
    """Teach each waiting state its return up to the newest one, which alone is left waiting."""
    address, control, state, memory, followed = learner
    wrap, newest = len(followed) - 1, memory[END] - 1
    for i in range(newest - 2, memory[FIRST] - 1, -1):
        this, after = followed[i & wrap], followed[(i + 1) & wrap]
        this[0], this[1] = this[0] + this[1] * after[0], this[1] * after[1]
    is_stable = True
    while memory[FIRST] < newest and is_stable:
        slot = memory[FIRST] & wrap
        target = followed[slot, 0]
        if followed[slot, 1]:
            end = output_of(row_at(ring, newest & wrap), state[0], work)
            target += followed[slot, 1] * link(control, end)[0]
        is_stable = not math.isnan(
            learn_row(row_at(ring, slot), target, address, control, state, work)
        )
        memory[FIRST] += 1
    return is_stable


@inline
def _arrive(
    x: Row, reward: float, discount: float, learner: Learner, ring: Rows, work: Any
) -> float:
    """The value of x, which has just been stored, from before learning. NaN on divergence."""
    address, control, state, memory, followed = learner
    wrap, first, newest = len(followed) - 1, memory[FIRST], memory[END]
    value = link(control, output_of(x, state[0], work))[0]
    followed[(newest - 1) & wrap, 0], followed[(newest - 1) & wrap, 1] = reward, discount
    memory[END] += 1
    if discount == 0:
        return value if finish(learner, ring, work) else math.nan
    if newest - first == memory[N]:
        target = value
        for i in range(newest - 1, first - 1, -1):
            target = followed[i & wrap, 0] + followed[i & wrap, 1] * target
        memory[FIRST] += 1
        if math.isnan(learn_row(row_at(ring, first & wrap), target, address, control, state, work)):
            return math.nan
    return value


@kernel
def step_one(
    learner: Learner, ring: Rows, work: Any, x: Row, reward: float, discount: float
) -> float:
    """The value of x; NaN for invalid input or divergence; infinite if the ring must grow."""
    control = learner[1]
    is_reward = (
        reward >= 0 and reward + discount <= 1 if control[LOGISTIC] else abs(reward) < TOO_LARGE
    )
    if not (is_reward and 0 <= discount <= 1 and is_valid(x, int(control[INPUT_SIZE]))):
        return math.nan
    if not _has_stored(x, learner, ring):
        return math.inf
    value = _arrive(x, reward, discount, learner, ring, work)
    return value if abs(value) < math.inf else math.nan


@kernel
def step_rows(
    learner: Learner,
    ring: Rows,
    work: Any,
    X: Rows,
    rewards: Floats,
    discounts: Floats,
    skip: Any,
    out: Floats,
    start: int,
) -> int:
    """Rows already checked. Returns the row at which the ring must grow, or -1 on divergence."""
    for t in range(start, len(out)):
        x = row_at(X, t)
        if skip[t]:
            out[t, 0] = link(learner[1], output_of(x, learner[2][0], work))[0]
            continue
        if not _has_stored(x, learner, ring):
            return t
        out[t, 0] = _arrive(x, rewards[t, 0], discounts[t, 0], learner, ring, work)
        if not abs(out[t, 0]) < math.inf:
            return -1
    return len(out)
