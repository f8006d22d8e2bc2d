"""A neural network, in the place of a feature map. Sutton and Barto (2018), section 9.7."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from nexting.approximators.activations import ACTIVATIONS
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole
from nexting.state import Settings

CHOICES = {"activation": tuple(ACTIVATIONS), "precision": ("float64", "float32")}


@dataclass(frozen=True)
class MLP(Settings):
    """A multi-layer perceptron, trained one example at a time by any rule.

    `layer_norm` standardises each hidden layer across its units. `dropout` is the share of hidden
    units left out of each update, never of a prediction. `sparsity` is the share of each unit's
    incoming weights that start at zero.
    """

    inputs: int
    hidden: tuple[int, ...] = (64, 64)
    layer_norm: bool = True
    dropout: float = 0.0
    sparsity: float = 0.0
    seed: int = 0
    outputs: int = 1
    activation: str = "leaky_relu"
    precision: str = "float64"

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(np.atleast_1d(self.hidden).tolist()))
        for size in self.inputs, *self.hidden, self.outputs:
            whole("Each layer's size", size)
        if self.layer_norm not in (False, True):
            raise InputError(f"layer_norm must be True or False, not {self.layer_norm!r}.")
        if self.layer_norm and 1 in self.hidden:
            raise InputError("Layer normalisation needs at least 2 units in each hidden layer.")
        for name, share in ("dropout", self.dropout), ("sparsity", self.sparsity):
            if not (isinstance(share, Real) and 0 <= float(share) < 1):
                raise InputError(f"{name} must be at least 0 and below 1, not {share!r}.")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        whole("seed", self.seed, 0)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's fan-in and size."""
        return list(pairwise([self.inputs, *self.hidden, self.outputs]))

    @property
    def width(self) -> int:
        """The number of weights, biases included."""
        return sum((fan_in + 1) * size for fan_in, size in self.shapes)

    def layers(self, weights: Any) -> list[tuple[Any, Any]]:
        """Views of a flat vector as each layer's matrix, with a row for each unit, and biases."""
        lengths = [n for fan_in, size in self.shapes for n in (fan_in * size, size)]
        parts = np.split(weights, np.cumsum(lengths))
        return [(W.reshape(len(b), -1), b) for W, b in zip(parts[:-1:2], parts[1::2], strict=True)]

    def initial_weights(self) -> Floats:
        """For each layer, a matrix uniform in ±1/√fan_in, then biases of zero."""
        rng, weights = np.random.default_rng(self.seed), np.zeros(self.width, self.precision)
        for matrix, _ in self.layers(weights):
            size, fan_in = matrix.shape
            matrix[:] = rng.uniform(-1, 1, matrix.shape) / np.sqrt(fan_in)
            zeroed = np.arange(fan_in) < min(np.ceil(self.sparsity * fan_in), fan_in - 1)
            matrix[rng.permuted(np.tile(zeroed, (size, 1)), axis=1)] = 0
        return weights

    def places_in(
        self, wider: "MLP", inputs: Indices | None = None, outputs: Indices | None = None
    ) -> Indices:
        """Where each weight goes in a network with more inputs or outputs.

        `inputs` and `outputs` say where these go among the wider one's: by default, first.
        """
        kept = [np.arange(size) for size in (self.inputs, *self.hidden, self.outputs)]
        kept[0] = kept[0] if inputs is None else inputs
        kept[-1] = kept[-1] if outputs is None else outputs
        parts = []
        for k, (matrix, biases) in enumerate(wider.layers(np.arange(wider.width))):
            parts += [matrix[np.ix_(kept[k + 1], kept[k])].ravel(), biases[kept[k + 1]]]
        return np.concatenate(parts)
