"""Predicting an example and learning its target: dense, sparse or through a network.

`control` holds the step's settings, then the four numbers below; each array fewer makes a call
from Python quicker. `work` is None for dense rows of a linear model, a network's workspace, or a
`sparse_workspace`. A NaN result means that the input was invalid or the weights have diverged.
"""

import math
from typing import Any

import numpy as np

from nexting.approximators.network import NO_DROPOUT
from nexting.compiler.jit import inline, kernel
from nexting.compiler.rows import Row, Rows, by_layout, is_valid, row_at
from nexting.compiler.simd import dot, gather, gathered_dot
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.rules.state import TOO_LARGE
from nexting.rules.steps import run_step

INPUT_SIZE, CARRIED_ROWS, LOGISTIC, UPDATES = -4, -3, -2, -1


def sparse_workspace(state: Floats) -> Any:
    """A table to pack a row's weights into, and room to merge its repeated indices."""
    stride = state.shape[-1]
    table = padded(*state.shape[-2:])
    return table, padded(stride), np.zeros(stride, np.int64), np.zeros(stride, np.uint32)


@inline
def forward(work: Any, w: Floats, x: Floats, t: float) -> float:
    work[0].forward(w, x, work[1], work[3][1:], int(t))
    return float(work[3][1])


@inline
def backward(work: Any, w: Floats, x: Floats, gradient: Floats) -> None:
    work[0].backward(w, x, work[1], work[3], gradient)


@inline
def width_of(work: Any) -> int:
    return int(work[0].layers[-1].weights + work[0].layers[-1].fan_in + 1)


def dense_output(x: Row, w: Floats, work: Any) -> float:
    if work is None:
        return dot(w, x)
    return forward(work, w, x, NO_DROPOUT)


def _sparse_output(x: Row, w: Floats, work: Any) -> float:
    return gathered_dot(w, x[0], x[1])


output_of = by_layout(dense_output, _sparse_output)


@inline
def link(control: Floats, output: float) -> tuple[float, float]:
    """The prediction, and the curvature of the loss there."""
    if not control[LOGISTIC]:
        return output, 1.0
    p = 1 / (1 + math.exp(-output))
    return p, p * (1 - p)


@inline
def _update(
    address: int, control: Floats, state: Floats, x: Floats, output: float, target: float
) -> bool:
    prediction, curvature = link(control, output)
    t = control[UPDATES]
    control[UPDATES] = t + 1
    size = run_step(address, control, state, x, x.size, target - prediction, curvature, t)
    return size < TOO_LARGE


def _dense_learn(
    x: Row, y: float, address: int, control: Floats, state: Floats, work: Any
) -> float:
    output = output_of(x, state[0], work)
    if work is None:
        return output if _update(address, control, state, x, output, y) else math.nan
    thinned = forward(work, state[0], x, control[UPDATES]) if work[0].dropout else output
    gradient = work[2][0, : width_of(work)]
    backward(work, state[0], x, gradient)
    return output if _update(address, control, state, gradient, thinned, y) else math.nan


@inline
def _merge_repeats(indices: Indices, values: Floats, work: Any) -> int:
    """Write each distinct index, and the sum of its values, to the workspace. Returns how many."""
    _, sums, distinct, places = work
    n = 0
    for k in range(indices.size):
        i = np.uint64(indices[k])
        if places[i]:
            sums[places[i] - 1] += values[k]
        else:
            distinct[n], sums[n], places[i] = indices[k], values[k], n + 1
            n += 1
    for k in range(n):
        places[np.uint64(distinct[k])] = 0
    return n


@inline
def _update_packed(
    address: int, control: Floats, state: Floats, table: Floats, x: Row, output: float, y: float
) -> bool:
    """Pack the row's weights side by side, so that the same SIMD step serves, and put them back."""
    indices, values = x
    for row in range(int(control[CARRIED_ROWS])):
        gather(table[row], state[row], indices)
    is_stable = _update(address, control, table, values, output, y)
    for row in range(int(control[CARRIED_ROWS])):
        for k in range(indices.size):
            state[row, np.uint64(indices[k])] = table[row, k]
    return is_stable


def _sparse_learn(
    x: Row, y: float, address: int, control: Floats, state: Floats, work: Any
) -> float:
    indices, values = x
    disorder = 0
    for k in range(1, indices.size):
        disorder |= indices[np.uint64(k)] - indices[np.uint64(k - 1)] - 1  # negative unless rising
    output = gathered_dot(state[0], indices, values)
    if disorder < 0:
        n = _merge_repeats(indices, values, work)
        indices, values = work[2][:n], work[1][:n]
    is_stable = _update_packed(address, control, state, work[0], (indices, values), output, y)
    return output if is_stable else math.nan


# Returns the output from before learning.
learn_row = by_layout(_dense_learn, _sparse_learn)


@kernel
def predict_one(control: Floats, state: Floats, work: Any, x: Row) -> float:
    if not is_valid(x, int(control[INPUT_SIZE])):
        return math.nan
    return link(control, output_of(x, state[0], work))[0]


@kernel
def learn_one(address: int, control: Floats, state: Floats, work: Any, x: Row, y: float) -> float:
    is_target = 0 <= y <= 1 if control[LOGISTIC] else abs(y) < TOO_LARGE
    if not (is_target and is_valid(x, int(control[INPUT_SIZE]))):
        return math.nan
    return link(control, learn_row(x, y, address, control, state, work))[0]


@kernel
def learn_rows(
    address: int, control: Floats, state: Floats, work: Any, X: Rows, y: Floats, out: Floats
) -> bool:
    """Write each row's prediction to `out`, and learn. False for invalid input or divergence."""
    for t in range(y.size):
        x = row_at(X, t)
        if work is None and not is_valid(x, int(control[INPUT_SIZE])):  # others come checked
            return False
        out[t] = link(control, learn_row(x, y[t], address, control, state, work))[0]
        if math.isnan(out[t]):
            return False
    return True


@kernel
def predict_rows(control: Floats, state: Floats, work: Any, X: Rows, out: Floats) -> None:
    for t in range(out.size):
        out[t] = link(control, output_of(row_at(X, t), state[0], work))[0]
