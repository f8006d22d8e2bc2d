"""A neural network, in the place of a feature map. Sutton and Barto (2018), section 9.7."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Real

import numpy as np

from nexting.approximators.network import Network, workspace
from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.state import Settings


@dataclass(frozen=True)
class MLP(Settings):
    """A multi-layer perceptron with leaky ReLUs, trained one example at a time by any rule.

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(np.atleast_1d(self.hidden).tolist()))
        for size in self.sizes:
            whole("Each layer's size", size)
        if self.layer_norm and 1 in self.hidden:
            raise InputError("Layer normalisation needs at least 2 units in each hidden layer.")
        for name, share in ("dropout", self.dropout), ("sparsity", self.sparsity):
            if not (isinstance(share, Real) and 0 <= float(share) < 1):
                raise InputError(f"{name} must be at least 0 and below 1, not {share!r}.")
        whole("seed", self.seed, 0)

    @property
    def sizes(self) -> list[int]:
        return [self.inputs, *self.hidden, 1]

    @property
    def width(self) -> int:
        """The number of weights, biases included."""
        return sum((fan_in + 1) * size for fan_in, size in pairwise(self.sizes))

    def initial_weights(self) -> Floats:
        """For each layer, a matrix uniform in ±1/√fan_in, then biases of zero."""
        rng, parts = np.random.default_rng(self.seed), []
        for fan_in, size in pairwise(self.sizes):
            matrix = rng.uniform(-1, 1, (size, fan_in)) / np.sqrt(fan_in)
            zeroed = np.arange(fan_in) < min(np.ceil(self.sparsity * fan_in), fan_in - 1)
            matrix[rng.permuted(np.tile(zeroed, (size, 1)), axis=1)] = 0
            parts += [matrix.ravel(), np.zeros(size)]
        return np.concatenate(parts)

    def workspace(self) -> Network:
        return workspace(self.sizes, self.width, self.layer_norm, self.dropout, self.seed)
