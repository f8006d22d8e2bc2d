"""A multi-layer perceptron's prediction and gradient, which any rule can then learn from.

The weights are one flat vector: for each layer in turn, its matrix by rows, then its biases.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import kernel
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.compiler.step import padded

LEAK = 0.01  # the leaky ReLU's slope below zero
NORM_EPSILON = 1e-5
OUTPUT, NORMED, SLOPE, DELTA = range(4)  # what is kept for each unit
NO_DROPOUT = -1.0

Network = Any  # (sizes, options, units, spreads, gradients), from `workspace`


def workspace(sizes: list[int], width: int, layer_norm: bool, dropout: float, seed: int) -> Network:
    options = np.array([layer_norm, dropout, seed, width], np.float64)
    units = padded(len(sizes), 4, max(sizes))
    return np.array(sizes), options, units, np.ones(len(sizes)), padded(2, width)


@kernel
def _uniform(seed: float, t: float, unit: int) -> float:
    """A hash in [0, 1), by SplitMix64's mixer. Dropout then has no generator to save."""
    z = (np.uint64(seed) << np.uint64(48)) ^ (np.uint64(t) * GOLDEN)
    z += np.uint64(unit) * np.uint64(0xD1B54A32D192ED03)
    return float(mix(z) >> np.uint64(11)) * 2.0**-53


@kernel
def forward(network: Network, w: Floats, x: Floats, t: float) -> float:
    """The prediction. Units drop out by the pattern of update `t`, unless that is `NO_DROPOUT`."""
    sizes, options, units, spreads, _ = network
    dropout = 0.0 if t == NO_DROPOUT else options[1]
    for i in range(x.size):
        units[0, OUTPUT, i] = x[i]
    at = 0
    for layer in range(1, sizes.size):
        below, size = units[layer - 1, OUTPUT, : sizes[layer - 1]], sizes[layer]
        a, biases, mean = units[layer, NORMED, :size], at + size * below.size, 0.0
        for j in range(size):
            a[j] = dot(w[at + j * below.size :], below) + w[biases + j]
            mean += a[j]
        at = biases + size
        if layer == sizes.size - 1:
            break
        if options[0]:
            mean /= size
            for j in range(size):
                a[j] -= mean
            spreads[layer] = math.sqrt(dot(a, a) / size + NORM_EPSILON)
            combine(a, 0.0, a, 1 / spreads[layer], a)
        slope, output = units[layer, SLOPE], units[layer, OUTPUT]
        for j in range(size):
            slope[j] = 1.0 if a[j] > 0 else LEAK
        for j in range(size if dropout else 0):
            slope[j] *= (_uniform(options[2], t, at + j) >= dropout) / (1 - dropout)
        for j in range(size):
            output[j] = slope[j] * a[j]
    return float(units[-1, NORMED, 0])


@kernel
def backward(network: Network, w: Floats, gradient: Floats) -> None:
    """∂prediction/∂w, for the last call of `forward`."""
    sizes, options, units, spreads, _ = network
    units[-1, DELTA, 0] = 1.0
    at = gradient.size
    for layer in range(sizes.size - 1, 0, -1):
        size, fan_in = sizes[layer], sizes[layer - 1]
        delta, below = units[layer, DELTA, :size], units[layer - 1, OUTPUT, :fan_in]
        if layer < sizes.size - 1:
            a, mean = units[layer, NORMED, :size], 0.0
            for j in range(size):
                delta[j] *= units[layer, SLOPE, j]
            for j in range(size):
                mean += delta[j]
            if options[0]:
                mean, along, shrink = mean / size, dot(delta, a) / size, 1 / spreads[layer]
                for j in range(size):
                    delta[j] = (delta[j] - mean - along * a[j]) * shrink
        biases = at - size
        at = biases - size * fan_in
        passed_down = units[layer - 1, DELTA, :fan_in]
        passed_down[:] = 0.0
        for j in range(size):
            gradient[biases + j] = delta[j]
            combine(gradient[at + j * fan_in :], 0.0, below, delta[j], below)
            if layer > 1:
                combine(passed_down, delta[j], w[at + j * fan_in :], 1.0, passed_down)
