"""Random binary features under a linear layer, as in Mahmood and Sutton (2013)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nexting.approximators.base import Approximator, Architecture
from nexting.approximators.generate_and_test import GenerateAndTest
from nexting.approximators.mlp import MLP, check_share
from nexting.approximators.network import NO_DROPOUT, Network
from nexting.approximators.perceptron import sum_columns
from nexting.approximators.renewal import (
    ACTIVATION,
    INCOMING,
    OUTGOING,
    Renewal,
    Tester,
    renewal_of,
    reset,
)
from nexting.compiler import products
from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.native import at, call, view
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded, padded_size
from nexting.errors import whole
from nexting.state import array

MAX_SIGNS = 1 << 28


@dataclass(frozen=True)
class ThresholdUnits(Architecture):
    """Linear threshold units of inputs that are 0 or 1. Only the weights above them learn.

    A unit has a random weight of ±1 for each input, and so a pattern of bits that it prefers. It
    is 1 when more than `threshold` of the inputs match that pattern.

    Args:
        inputs: How many there are.
        units: How many there are.
        outputs: How many linear outputs read the units, each with its own bias.
        threshold: β.
        renewal: The replacement rate of `GenerateAndTest`, or any `Renewal`.
        seed: For the units' weights.

    >>> model = nx.Linear(nx.NLMS(1.0), nx.ThresholdUnits(2, units=20))
    >>> predictions = model.learn_many([[0, 0], [0, 1], [1, 0], [1, 1]] * 50, [0, 1, 1, 0] * 50)
    >>> abs(predictions[-4:]).round(2)
    array([0., 1., 1., 0.])

    Mahmood and Sutton (2013), "Representation search through generate and test".
    """

    inputs: int
    units: int
    outputs: int = 1
    threshold: float = 0.6
    renewal: float | Renewal = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        whole("units", self.units, 1, MAX_SIGNS // whole("inputs", self.inputs))
        whole("outputs", self.outputs)
        whole("seed", self.seed, 0)
        check_share("threshold", self.threshold)
        renewal_of(self.renewal, GenerateAndTest)

    @cached_property
    def readout(self) -> MLP:
        return MLP(self.units, (), outputs=self.outputs)

    @property
    def width(self) -> int:
        return self.readout.width

    def initial_weights(self) -> Floats:
        return np.zeros(self.width)

    def initial_signs(self) -> Indices:
        """The units' weights, with a column for each unit."""
        return np.random.default_rng(self.seed).choice([-1, 1], (self.inputs, self.units))

    def groups(self) -> tuple[Indices, Indices]:
        return self.readout.groups()

    def approximator(self) -> "ThresholdLayer":
        return ThresholdLayer(self)


class ThresholdLayer(Approximator):
    """Its scratch holds the units' outputs, and then in float32 their matches and the inputs."""

    units: int
    seed: int
    product: int
    matches_needed: float
    readout: Network
    # A column for each unit: its signs, and then how many are -1, which turns v·x into matches.
    signs: Floats = array("inputs and one", "padded units", dtype=np.float32)
    scratch: Floats = array(2, "scratch")
    gradients: Floats = array(2, "gradient")

    def __init__(self, settings: ThresholdUnits) -> None:
        inputs, units = settings.inputs, settings.units
        self.units = units
        self.seed = settings.seed % 2**16
        self.readout = Network(settings.readout)
        self.product = products.product("float32").address
        self.matches_needed = settings.threshold * inputs
        self.signs = padded(inputs + 1, units, dtype=np.float32)
        signs = settings.initial_signs()
        self.signs[:, :units] = [*signs, (signs < 0).sum(axis=0)]
        renewal = renewal_of(settings.renewal, GenerateAndTest)
        scratch = 2 * self.signs.shape[1] + padded_size(inputs + 1)
        testers = [Tester(renewal, units)] if renewal else []
        super().__init__(settings.outputs, scratch, settings.width, testers=testers)

    @inline
    def forward(self, w: Floats, state: Floats, scratch: Floats, outputs: Floats, t: int) -> None:
        signs, (rows, stride) = self.signs, self.signs.shape
        matches = view(at(scratch, stride), (self.units,), signs)
        x = view(at(scratch, 2 * stride), (rows,), signs)
        copy(x, state)
        x[-1] = 1
        call(self.product, (matches, 0, x, 0, 1, signs, stride, 1, matches.size, rows))
        needed = self.matches_needed
        for i in range(matches.size):
            scratch[i] = matches[i] > needed
        self.readout.forward(w, scratch, scratch, outputs, NO_DROPOUT)

    @inline
    def gradient(
        self, w: Floats, state: Floats, scratch: Floats, slopes: Floats, buffer: Floats
    ) -> Floats:
        self.readout.backward(w, scratch, scratch, slopes, buffer)
        return buffer

    @inline
    def measure(self, layer: int, w: Floats, scratch: Floats, tester: Tester) -> None:
        copy(tester.rows[ACTIVATION], scratch[: self.units])
        sum_columns(w, self.outputs, tester.rows[OUTGOING, : self.units])
        if tester.reads_incoming:
            tester.rows[INCOMING, :] = len(self.signs) - 1

    @inline
    def renew(self, layer: int, unit: int, rules: Any, t: int) -> None:
        inputs = len(self.signs) - 1
        self.signs[inputs, unit] = 0
        for j in range(inputs):
            is_negative = uniform(self.seed, t, unit * inputs + j) < 0.5
            self.signs[j, unit] = -1 if is_negative else 1
            self.signs[inputs, unit] += is_negative
        for output in range(self.outputs):
            reset(rules, output * self.units + unit, 0.0)

    def activations(self, scratch: Floats) -> list[Floats]:
        return [scratch[:, : self.units]]

    def fields(self) -> dict[str, Floats]:
        return super().fields() | {"signs": self.signs[:, : self.units]}
