"""Temporal-difference steps, for one prediction or many over the same features.

`states` has one state for each prediction. `memory` holds the header below, then each prediction's
last discount and last value. `work` is None, a network's workspace, or a `live_workspace`.
"""

import math
from typing import Any

from nexting.compiler.jit import inline, kernel
from nexting.compiler.rows import Row, Rows, by_layout, is_valid, row_at
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats
from nexting.compiler.step import after
from nexting.learners.loops.live import admit, age, apply_swaps, live_output, retire
from nexting.learners.loops.supervised import (
    CARRIED_ROWS,
    INPUT_SIZE,
    UPDATES,
    backward,
    dense_output,
    forward,
    width_of,
)
from nexting.rules.state import TOO_LARGE
from nexting.rules.steps import call_step

# HAS_BEGUN is 0 until an episode has a first state. TRACE_ROWS has a bit for each trace's row.
HAS_BEGUN, LIVE_COLUMNS, TRACE_DECAY, TRACE_ROWS, READS_X, READS_NEXT_X, LARGEST_DISCOUNT = range(7)
FIRST, END, HEADER = range(7, 10)  # this call updates predictions FIRST to END - 1
LAST_DISCOUNT, LAST_VALUE = HEADER, HEADER + 1

Learner = Any  # (address, control, states, memory, previous)


def _own(values: Any, k: int) -> float:
    return float(values[k])


def _common(values: Any, k: int) -> float:
    return float(values)


for_prediction = by_layout(_own, _common)


def _sparse_value(x: Row, w: Floats, work: Any) -> float:
    return live_output(work, w, x)


value_of = by_layout(dense_output, _sparse_value)


@inline
def _update(
    learner: Learner,
    k: int,
    x: Floats,
    next_x: Floats,
    value: float,
    next_value: float,
    rewards: Any,
    discounts: Any,
) -> bool:
    """One prediction's transition. An episode's first state arrives from nowhere, with nothing."""
    address, control, states, memory, _ = learner
    reward = for_prediction(rewards, k) * memory[HAS_BEGUN]
    discount = for_prediction(discounts, k) * memory[HAS_BEGUN]
    error = reward + discount * next_value - value
    previous_discount, old_value = memory[LAST_DISCOUNT + 2 * k], memory[LAST_VALUE + 2 * k]
    memory[LAST_DISCOUNT + 2 * k], memory[LAST_VALUE + 2 * k] = discount, next_value
    if not (memory[HAS_BEGUN] or memory[READS_NEXT_X]):
        return True
    t = control[UPDATES]
    signals = (error, 1.0, t, previous_discount, discount, reward, value, next_value, old_value)
    upcoming = after(states[k]) if len(states) > 1 else after(next_x)
    size = call_step(address, control, states[k], x, next_x, next_x.size, signals, upcoming)
    return size < TOO_LARGE


def _dense_arrive(x: Row, rewards: Any, discounts: Any, learner: Learner, work: Any) -> bool:
    _, control, states, memory, previous = learner
    is_stable = True
    for k in range(int(memory[FIRST]), int(memory[END])):
        w = states[k, 0]
        next_value = value_of(x, w, work)
        if work is None:
            value = dot(w, previous)
            is_stable &= _update(learner, k, previous, x, value, next_value, rewards, discounts)
        else:
            width = width_of(work)
            gradient, next_gradient, value = work[2][0, :width], work[2][1, :width], 0.0
            if memory[READS_NEXT_X]:
                backward(work, w, x, next_gradient)
            if not memory[HAS_BEGUN]:
                gradient[:] = 0.0
            else:
                value = forward(work, w, previous, control[UPDATES])
                if memory[READS_X]:
                    backward(work, w, previous, gradient)
            is_stable &= _update(
                learner, k, gradient, next_gradient, value, next_value, rewards, discounts
            )
    for i in range(x.size):
        previous[i] = x[i]
    return is_stable


def _sparse_arrive(x: Row, rewards: Any, discounts: Any, learner: Learner, work: Any) -> bool:
    _, control, states, memory, previous = learner
    was_live, rows = int(memory[LIVE_COLUMNS]), int(control[CARRIED_ROWS])
    still_live, retired = retire(work, previous, was_live)
    n, swapped = admit(work, previous, still_live, retired, x)
    is_stable = True
    for k in range(int(memory[FIRST]), int(memory[END])):
        state = states[k]
        apply_swaps(work, state, rows, 0, retired)
        for row in range(min(rows, 53)):
            if int(memory[TRACE_ROWS]) >> row & 1:
                state[row, still_live:was_live] = 0.0
        apply_swaps(work, state, rows, retired, swapped)
        value, next_value = dot(state[0], previous[:n]), live_output(work, state[0], x)
        is_stable &= _update(
            learner, k, previous, work[3][:n], value, next_value, rewards, discounts
        )
    age(work, previous, n, memory[LARGEST_DISCOUNT] * memory[TRACE_DECAY])
    memory[LIVE_COLUMNS] = n
    return is_stable


_arrive = by_layout(_dense_arrive, _sparse_arrive)


@inline
def arrive(x: Row, rewards: Any, discounts: Any, learner: Learner, work: Any) -> bool:
    is_stable = _arrive(x, rewards, discounts, learner, work)
    _, control, states, memory, _ = learner
    largest = 0.0
    for k in range(len(states)):
        largest = max(largest, for_prediction(discounts, k))
    memory[LARGEST_DISCOUNT] = largest * memory[HAS_BEGUN]
    control[UPDATES] += memory[HAS_BEGUN]
    memory[HAS_BEGUN] = 1.0
    return is_stable


@kernel
def step_one(
    address: int,
    control: Floats,
    states: Floats,
    memory: Floats,
    previous: Floats,
    work: Any,
    x: Row,
    reward: float,
    discount: float,
) -> float:
    """The first prediction's value of x, or NaN for invalid input or divergence."""
    is_input = (
        abs(reward) < TOO_LARGE and 0 <= discount <= 1 and is_valid(x, int(control[INPUT_SIZE]))
    )
    if is_input and arrive(x, reward, discount, (address, control, states, memory, previous), work):
        return float(memory[LAST_VALUE])
    return math.nan


@kernel
def step_rows(
    learner: Learner, work: Any, X: Rows, rewards: Floats, discounts: Floats, skip: Any, out: Floats
) -> bool:
    """Rows already checked, with a column for each prediction. False on divergence."""
    states, memory = learner[2], learner[3]
    for t in range(len(out)):
        x = row_at(X, t)
        if not (skip[t] or arrive(x, rewards[t], discounts[t], learner, work)):
            return False
        for k in range(int(memory[FIRST]), int(memory[END])):
            out[t, k] = value_of(x, states[k, 0], work) if skip[t] else memory[LAST_VALUE + 2 * k]
    return True


@kernel
def value_one(control: Floats, states: Floats, work: Any, x: Row, out: Floats) -> bool:
    if not is_valid(x, int(control[INPUT_SIZE])):
        return False
    size = 0.0
    for k in range(len(states)):
        out[k] = value_of(x, states[k, 0], work)
        size += abs(out[k])
    return size < math.inf


@kernel
def value_rows(states: Floats, work: Any, X: Rows, out: Floats) -> None:
    for t in range(len(out)):
        for k in range(len(states)):
            out[t, k] = value_of(row_at(X, t), states[k, 0], work)
