"""A neural network, in the place of a feature map. Sutton and Barto (2018), section 9.7."""

import math
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from nexting.approximators.activations import ACTIVATIONS
from nexting.approximators.base import Approximator, Architecture
from nexting.approximators.continual_backprop import ContinualBackprop
from nexting.approximators.perceptron import Perceptron, Perceptron32
from nexting.approximators.renewal import Renewal, renewal_of
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, whole

CHOICES = {"activation": tuple(ACTIVATIONS), "precision": ("float64", "float32")}


def check_share(name: str, share: object) -> None:
    if not (isinstance(share, Real) and 0 <= float(share) < 1):
        raise InputError(f"{name} must be at least 0 and below 1, not {share!r}.")


@dataclass(frozen=True)
class MLP(Architecture):
    """A multi-layer perceptron, trained one example at a time by any rule.

    Args:
        inputs: How many there are.
        hidden: The number of units in each hidden layer.
        layer_norm: Whether each hidden layer is standardised across its units.
        dropout: The share of hidden units left out of each update, never of a prediction.
        sparsity: The share of each unit's incoming weights that start at zero.
        seed: For the initial weights, dropout and renewal.
        outputs: How many linear outputs share the hidden layers.
        activation: "leaky_relu", "relu", "elu", "sigmoid", "tanh" or "swish".
        renewal: The replacement rate ρ of `ContinualBackprop`, or any `Renewal`.
        gain: A new unit's weights are uniform within ±gain/√fan_in.
        precision: "float64", or "float32", which is about twice as fast in wide layers.

    >>> X = np.random.default_rng(0).standard_normal((5000, 2))
    >>> model = nx.Linear(nx.Adam(0.01), nx.MLP(2, hidden=(16,), activation="relu"))
    >>> errors = model.learn_many(X, abs(X[:, 0])) - abs(X[:, 0])
    >>> bool(np.mean(errors[-1000:] ** 2) < 0.02)
    True

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.7.
    """

    inputs: int
    hidden: tuple[int, ...] = (64, 64)
    layer_norm: bool = True
    dropout: float = 0.0
    sparsity: float = 0.0
    seed: int = 0
    outputs: int = 1
    activation: str = "leaky_relu"
    renewal: float | Renewal = 0.0
    gain: float = 1.0
    precision: str = "float64"

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(np.atleast_1d(self.hidden).tolist()))
        for size in self.inputs, *self.hidden, self.outputs:
            whole("Each layer's size", size)
        if self.layer_norm not in (False, True):
            raise InputError(f"layer_norm must be True or False, not {self.layer_norm!r}.")
        if self.layer_norm and 1 in self.hidden:
            raise InputError("Layer normalisation needs at least 2 units in each hidden layer.")
        check_share("dropout", self.dropout)
        check_share("sparsity", self.sparsity)
        if not (isinstance(self.gain, Real) and 0 < float(self.gain) < math.inf):
            raise InputError(f"gain must be a number above 0, not {self.gain!r}.")
        renewal_of(self.renewal, ContinualBackprop)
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
        return sum((fan_in + 1) * size for fan_in, size in self.shapes)

    def layers(self, weights: Any) -> list[tuple[Any, Any]]:
        """Views of a flat vector as each layer's matrix, with a row for each unit, and biases."""
        lengths = [n for fan_in, size in self.shapes for n in (fan_in * size, size)]
        parts = np.split(weights, np.cumsum(lengths))
        return [(W.reshape(len(b), -1), b) for W, b in zip(parts[:-1:2], parts[1::2], strict=True)]

    def initial_weights(self) -> Floats:
        """For each layer, a matrix uniform in ±gain/√fan_in, then biases of zero."""
        rng, weights = np.random.default_rng(self.seed), np.zeros(self.width, self.precision)
        for matrix, _ in self.layers(weights):
            size, fan_in = matrix.shape
            matrix[:] = self.gain * rng.uniform(-1, 1, matrix.shape) / np.sqrt(fan_in)
            zeroed = np.arange(fan_in) < self.zeroed(fan_in)
            matrix[rng.permuted(np.tile(zeroed, (size, 1)), axis=1)] = 0
        return weights

    def zeroed(self, fan_in: int) -> int:
        """How many of a new unit's incoming weights are zero."""
        return min(math.ceil(self.sparsity * fan_in), fan_in - 1)

    def groups(self) -> tuple[Indices, Indices]:
        units, layers, first = np.empty(self.width, np.int64), [], 0
        for k, (matrix, biases) in enumerate(self.layers(units)):
            biases[:] = first + np.arange(len(biases))
            matrix[:], first = biases[:, None], first + len(biases)
            layers.append(np.full(matrix.size + biases.size, k))
        return units, np.concatenate(layers)

    def approximator(self) -> Approximator:
        kind = Perceptron if self.precision == "float64" else Perceptron32
        return kind(self, renewal_of(self.renewal, ContinualBackprop))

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
