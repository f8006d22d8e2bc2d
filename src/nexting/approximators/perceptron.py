"""An `MLP` as an approximator: its network's passes for one example, and renewing its units."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.approximators.activations import OUTPUT
from nexting.approximators.base import Approximator
from nexting.approximators.network import Network
from nexting.approximators.renewal import ACTIVATION, INCOMING, OUTGOING, Renewal, Tester, reset
from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded_size
from nexting.state import array

if TYPE_CHECKING:
    from nexting.approximators.mlp import MLP


class AnyPerceptron(Approximator):
    """Its scratch holds the network's own, and then the inputs and outputs in its precision."""

    network: Network
    inputs_at: int
    outputs_at: int
    width: int
    gain: float
    zeroed: Indices = array("network layers", dtype=np.int64)

    def __init__(self, mlp: "MLP", renewal: Renewal | None) -> None:
        self.network, self.width, self.has_dropout = Network(mlp), mlp.width, mlp.dropout > 0
        self.gain, self.zeroed = mlp.gain, np.array([mlp.zeroed(n) for n, _ in mlp.shapes])
        self.inputs_at = self.network.scratch_size
        self.outputs_at = self.inputs_at + padded_size(mlp.inputs, mlp.precision)
        testers = [Tester(renewal, size) for size in mlp.hidden] if renewal else []
        super().__init__(mlp.outputs, self.outputs_at + mlp.outputs, mlp.width, testers=testers)

    @inline
    def forward(self, w: Floats, state: Floats, scratch: Floats, outputs: Floats, t: int) -> None:
        x, results = scratch[self.inputs_at :], scratch[self.outputs_at :]
        copy(x, state)
        self.network.forward(w, x, scratch, results, t)
        for k in range(self.outputs):
            outputs[k] = results[k]

    @inline
    def gradient(
        self, w: Floats, state: Floats, scratch: Floats, slopes: Floats, buffer: Floats
    ) -> Floats:
        given = scratch[self.outputs_at :]
        for k in range(self.outputs):
            given[k] = slopes[k]
        self.network.backward(w, scratch[self.inputs_at :], scratch, given, buffer)
        return buffer

    @inline
    def measure(self, k: int, w: Floats, scratch: Floats, tester: Tester) -> None:
        layer, above = self.network.layers[k], self.network.layers[k + 1]
        outputs = layer.units + OUTPUT * layer.stride
        copy(tester.rows[ACTIVATION], scratch[outputs : outputs + layer.size])
        if tester.reads_outgoing:
            sum_columns(w[above.weights :], above.size, tester.rows[OUTGOING, : layer.size])
        for unit in range(layer.size if tester.reads_incoming else 0):
            first = layer.weights + unit * layer.fan_in
            tester.rows[INCOMING, unit] = sum_sizes(w[first : first + layer.fan_in])

    @inline
    def renew(self, k: int, unit: int, rules: Any, t: int) -> None:
        """Its incoming weights are drawn as at the start. Its bias and outgoing ones become 0."""
        layer, above, seed = self.network.layers[k], self.network.layers[k + 1], self.network.seed
        bound, zeros = self.gain / math.sqrt(layer.fan_in), self.zeroed[k]
        for j in range(layer.fan_in):
            i = layer.weights + unit * layer.fan_in + j
            # Dropout draws at the places below the width.
            is_zero = uniform(seed, t, 2 * self.width + i) * (layer.fan_in - j) < zeros
            zeros -= is_zero
            reset(rules, i, 0.0 if is_zero else bound * (2 * uniform(seed, t, self.width + i) - 1))
        reset(rules, above.weights - layer.size + unit, 0.0)
        for row in range(above.size):
            reset(rules, above.weights + row * layer.size + unit, 0.0)

    def activations(self, scratch: Floats) -> list[Floats]:
        hidden = self.network.layers[:-1]
        starts = hidden["units"] + OUTPUT * hidden["stride"]
        return [scratch[:, at : at + size] for at, size in zip(starts, hidden["size"], strict=True)]


class Perceptron(AnyPerceptron):
    scratch: Floats = array(2, "scratch")
    gradients: Floats = array(2, "gradient")


class Perceptron32(AnyPerceptron):
    scratch: Floats = array(2, "scratch", dtype=np.float32)
    gradients: Floats = array(2, "gradient", dtype=np.float32)


@inline
def sum_columns(matrix: Floats, rows: int, out: Floats) -> None:
    """out = Σ|w| down each column of the flat matrix that begins here."""
    out[:] = 0.0
    for row in range(rows):
        weights = matrix[row * out.size :]
        for j in range(out.size):
            out[j] += abs(weights[j])


@inline
def sum_sizes(weights: Floats) -> float:
    total = 0.0
    for j in range(weights.size):
        total += abs(weights[j])
    return total
