"""A multi-layer perceptron's passes, on weights and scratch that the caller keeps."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.approximators.activations import DELTA, KEPT, OUTPUT, Hidden, compile_pass
from nexting.compiler import products
from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.native import at, call
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.compiler.step import padded, padded_size
from nexting.compiler.structs import Struct
from nexting.state import array

if TYPE_CHECKING:
    from nexting.approximators.mlp import MLP

NO_DROPOUT = -1
# `weights` and `units` are where a layer begins in the weights, and in an example's scratch. There
# it has a row of `stride` for each field of `activations.Unit`.
LAYER = np.dtype([(name, np.int64) for name in ("fan_in", "size", "weights", "units", "stride")])


class Network(Struct):
    """The passes of an `MLP`, for kernels. It holds nothing that changes, so threads can share it.

        network = Network(mlp)
        rule = RuleState32(nx.Adam(), mlp.width)     # for MLP(..., precision="float32")
        rule.rows[0, : mlp.width] = mlp.initial_weights()
        scratch = network.scratch(len(X))            # or, in a kernel, for one example:
                                                     # local(network.scratch_size, w)
        # in a kernel
        network.forward(rule.rows[0], X, scratch, outputs, NO_DROPOUT)
        ...                                          # errors = targets - outputs
        network.backward(rule.rows[0], X, scratch, errors, gradient)
        rule.step(gradient, 1.0, 1.0)

    X is one example or a row for each, and `outputs` and `slopes` have `mlp.outputs` numbers for
    each. All arrays are C-ordered and in the MLP's precision, and nothing checks their sizes. An
    example's outputs are the same, to the last bit, in any minibatch.
    """

    inputs: int
    outputs: int
    scratch_size: int  # for each example
    dropout: float
    seed: int
    affine: int
    product: int
    activate: int
    differentiate: int
    layers: Any = array("network layers", dtype=LAYER)
    shares: Floats = array("network layers")
    forward_constants: Floats = array("forward constants")
    backward_constants: Floats = array("backward constants")

    def __init__(self, mlp: "MLP") -> None:
        self.mlp, self.inputs, self.outputs, dtype = mlp, mlp.inputs, mlp.outputs, mlp.precision
        self.dropout, self.seed = mlp.dropout, mlp.seed % 2**16  # all that the hash takes in
        self.affine, self.product = products.affine(dtype).address, products.product(dtype).address
        hidden = Hidden(mlp.activation, mlp.layer_norm, mlp.dropout > 0)
        self.activate, self.forward_constants, rows = compile_pass(hidden, "forward", dtype)
        self.differentiate, self.backward_constants, more = compile_pass(hidden, "backward", dtype)
        layers, weights = [], 0
        for fan_in, size in mlp.shapes:
            stride = padded_size(size, dtype)
            layers.append((fan_in, size, weights, self.scratch_size, stride))
            weights += (fan_in + 1) * size
            self.scratch_size += max(rows, more) * stride * (len(layers) < len(mlp.shapes))
        self.layers = np.array(layers, LAYER)
        self.shares = 1 / self.layers["size"]

    def scratch(self, examples: int = 1) -> Floats:
        """Room for the units of a minibatch. What it holds at first does not matter."""
        return padded(examples * self.scratch_size, dtype=self.mlp.precision)

    @inline
    def forward(self, w: Floats, X: Floats, scratch: Floats, outputs: Floats, t: int) -> None:
        """Units drop out by the patterns of update t and those after it, unless t is NO_DROPOUT."""
        count, span = len(X) if X.ndim == 2 else 1, self.scratch_size
        below, below_span = at(X, 0), self.inputs
        for k in range(len(self.layers)):
            layer, is_last = self.layers[k], k == len(self.layers) - 1
            sums = (at(outputs, 0), self.outputs) if is_last else (at(scratch, layer.units), span)
            shape = count, layer.size, layer.fan_in
            call(self.affine, (*sums, below, below_span, at(w, layer.weights), *shape))
            for row in range(0 if is_last else count):
                units = row * span + layer.units
                for j in range(layer.size if self.dropout else 0):
                    draw = uniform(self.seed, t + row, self.layers[k + 1].weights + j)
                    kept = 1.0 if t == NO_DROPOUT else (draw >= self.dropout) / (1 - self.dropout)
                    scratch[units + KEPT * layer.stride + j] = kept
                self.each_unit(self.activate, self.forward_constants, k, at(scratch, units))
            below, below_span = at(scratch, layer.units + OUTPUT * layer.stride), span

    @inline
    def backward(
        self, w: Floats, X: Floats, scratch: Floats, slopes: Floats, gradient: Floats
    ) -> None:
        """After `forward`: gradient = ∂/∂w of Σ slopes × outputs, over all the examples."""
        count, one = len(X) if X.ndim == 2 else 1, local(1, w)
        one[0] = 1
        for k in range(len(self.layers) - 1, -1, -1):
            layer, below, below_span = self.layers[k], at(X, 0), self.inputs
            delta, span = self.delta(k, w, scratch, slopes, count)
            if k:
                outputs = self.layers[k - 1].units + OUTPUT * self.layers[k - 1].stride
                below, below_span = at(scratch, outputs), self.scratch_size
            matrix, shape = at(gradient, layer.weights), (layer.size, layer.fan_in, count)
            call(self.product, (matrix, layer.fan_in, delta, 1, span, below, below_span, *shape))
            biases = at(gradient, layer.weights + layer.size * layer.fan_in)
            call(self.product, (biases, 0, one, 0, 0, delta, span, 1, layer.size, count))

    @inline
    def input_gradient(self, w: Floats, scratch: Floats, slopes: Floats, out: Floats) -> None:
        """After `forward`: out = ∂/∂X of slopes × outputs. It has the shape of X."""
        count, delta, span = len(out) if out.ndim == 2 else 1, 0, 0
        for k in range(len(self.layers) - 1, -1, -1):
            delta, span = self.delta(k, w, scratch, slopes, count)
        shape = count, self.inputs, self.layers[0].size
        call(self.product, (out, self.inputs, delta, span, 1, w, self.inputs, *shape))

    @inline
    def delta(
        self, k: int, w: Floats, scratch: Floats, slopes: Floats, count: int
    ) -> tuple[int, int]:
        """The gradient at layer k's sums, from the layer above: its address, and its span."""
        last, span = len(self.layers) - 1, self.scratch_size
        if k == last:
            return at(slopes, 0), self.outputs
        layer, above = self.layers[k], self.layers[k + 1]
        source = at(slopes, 0), self.outputs
        if k + 1 < last:
            source = at(scratch, above.units + DELTA * above.stride), span
        delta, shape = at(scratch, layer.units + DELTA * layer.stride), (layer.size, above.size)
        call(
            self.product, (delta, span, *source, 1, at(w, above.weights), layer.size, count, *shape)
        )
        for row in range(count):
            units = at(scratch, row * span + layer.units)
            self.each_unit(self.differentiate, self.backward_constants, k, units)
        return delta, span

    @inline
    def each_unit(self, step: int, constants: Floats, k: int, units: int) -> None:
        layer = self.layers[k]
        call(step, (0, constants, units, layer.stride, layer.size, 0, 0, units, 0, self.shares[k]))

    def __getstate__(self) -> dict[str, Any]:
        return {"mlp": self.mlp}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Network.__init__(self, saved["mlp"])
