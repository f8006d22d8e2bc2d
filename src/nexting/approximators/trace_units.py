"""Linear recurrent trace units, learned in real time. Elelimy, White, Bowling and White (2024).

A unit's state h is a complex number, which each step shrinks and turns before it adds the input.
No unit feeds another, so the derivatives of h by its own parameters can be carried forward exactly,
at a cost that is linear in the weights.

    ν = exp(a)    θ = exp(b)    L = exp(-ν + iθ)    k = √(1 - |L|²)    h ← L h + k W·x
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nexting.approximators.base import Approximator, Architecture
from nexting.approximators.continual_backprop import ContinualBackprop
from nexting.approximators.mlp import MLP
from nexting.approximators.network import NO_DROPOUT, Network
from nexting.approximators.perceptron import sum_columns, sum_sizes
from nexting.approximators.renewal import (
    ACTIVATION,
    INCOMING,
    OUTGOING,
    Renewal,
    Tester,
    renewal_of,
    reset,
)
from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.native import at, view
from nexting.compiler.sparse import Floats, Indices
from nexting.errors import whole
from nexting.state import array

# A unit's weights are the complex numbers a + ib, and then W. Its memory is h, and h's derivatives
# by a, by b, and then by the real part of each W.
H, BY_A, BY_B, BY_W = range(4)


@dataclass(frozen=True)
class TraceUnits(Architecture):
    """A recurrent layer under a linear one, for predictions that need a memory of past inputs.

    The outputs read the positive parts of each unit's real and imaginary parts. The memory goes
    on from one example to the next, and `start` clears it.

    Args:
        inputs: How many there are.
        units: How many there are.
        outputs: How many linear outputs read the units, each with its own bias.
        renewal: The replacement rate of `ContinualBackprop`, or any `Renewal`.
        seed: For the initial weights.

    >>> X = np.random.default_rng(0).choice([-1.0, 1.0], (20_000, 1))
    >>> y = np.roll(X[:, 0], 2)  # the input of two steps before
    >>> predictions = nx.Linear(nx.Adam(0.003), nx.TraceUnits(1, units=8)).learn_many(X, y)
    >>> bool(np.mean((predictions - y)[-1000:] ** 2) < 0.05)
    True

    Elelimy, White, Bowling and White (2024), "Real-time recurrent learning using trace units in
    reinforcement learning".
    """

    inputs: int
    units: int
    outputs: int = 1
    renewal: float | Renewal = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name in "inputs", "units", "outputs":
            whole(name, getattr(self, name))
        whole("seed", self.seed, 0)
        renewal_of(self.renewal, ContinualBackprop)

    @cached_property
    def readout(self) -> MLP:
        return MLP(2 * self.units, (), outputs=self.outputs)

    @property
    def width(self) -> int:
        return 2 * self.units * (1 + self.inputs) + self.readout.width

    def initial_weights(self) -> Floats:
        """Each unit's weights in turn, and then the readout's matrix and biases."""
        rng, features = np.random.default_rng(self.seed), 2 * self.units
        a, b = _draw_turn(*1 - rng.random((2, self.units)))
        W = rng.standard_normal((self.units, 2 * self.inputs)) / math.sqrt(self.inputs)
        readout = rng.standard_normal(self.outputs * features) / math.sqrt(features)
        return np.concatenate([np.c_[a, b, W].ravel(), readout, np.zeros(self.outputs)])

    def groups(self) -> tuple[Indices, Indices]:
        own = np.arange(self.units).repeat(2 * (1 + self.inputs))
        units, layers = self.readout.groups()
        return np.r_[own, self.units + units], np.r_[0 * own, 1 + layers]

    def approximator(self) -> "TraceLayer":
        return TraceLayer(self)


@inline
def _draw_turn(u: Any, v: Any) -> tuple[Any, Any]:
    """a and b, from two uniform numbers: |L|² is the first, and θ that share of a whole turn."""
    return np.log(-np.log(u) / 2), np.log(2 * np.pi * v)


class TraceLayer(Approximator):
    """Its scratch holds the features that the readout sees, and then the gradient at each."""

    inputs: int
    units: int
    seed: int
    readout_at: int
    readout: Network
    scratch: Floats = array(2, "scratch")
    gradients: Floats = array(2, "gradient")

    def __init__(self, settings: TraceUnits) -> None:
        self.inputs, self.units, self.seed = settings.inputs, settings.units, settings.seed % 2**16
        self.readout = Network(settings.readout)
        self.readout_at = settings.width - settings.readout.width
        renewal = renewal_of(settings.renewal, ContinualBackprop)
        testers = [Tester(renewal, self.units)] if renewal else []
        memory = 2 * self.units * (BY_W + self.inputs)
        super().__init__(settings.outputs, 4 * self.units, settings.width, memory, testers)

    @inline
    def advance(self, w: Floats, x: Floats, memory: Floats) -> Floats:
        weights = view(at(w, 0), (self.units, 1 + self.inputs), np.complex128)
        states = view(at(memory, 0), (self.units, BY_W + self.inputs), np.complex128)
        for i in range(self.units):
            nu, theta = math.exp(weights[i, 0].real), math.exp(weights[i, 0].imag)
            r, s, W = math.exp(-nu), states[i], weights[i, 1:]
            L = complex(r * math.cos(theta), r * math.sin(theta))
            k, h, u = math.sqrt(-math.expm1(-2 * nu)), s[H], 0j
            for j in range(x.size):
                u += complex(W[j].real * x[j], W[j].imag * x[j])
                s[BY_W + j] = _flushed(L * s[BY_W + j] + k * x[j])
            s[BY_A] = _flushed(L * (s[BY_A] - nu * h) + nu * r * r / k * u)
            s[BY_B] = _flushed(L * (s[BY_B] + 1j * theta * h))
            s[H] = _flushed(L * h + k * u)
        return memory

    @inline
    def forward(self, w: Floats, state: Floats, scratch: Floats, outputs: Floats, t: int) -> None:
        states = view(at(state, 0), (self.units, BY_W + self.inputs), np.complex128)
        for i in range(self.units):
            h = states[i, H]
            scratch[2 * i], scratch[2 * i + 1] = max(h.real, 0.0), max(h.imag, 0.0)
        self.readout.forward(w[self.readout_at :], scratch, scratch, outputs, NO_DROPOUT)

    @inline
    def gradient(
        self, w: Floats, state: Floats, scratch: Floats, slopes: Floats, buffer: Floats
    ) -> Floats:
        above, by_feature = w[self.readout_at :], scratch[2 * self.units :]
        self.readout.backward(above, scratch, scratch, slopes, buffer[self.readout_at :])
        self.readout.input_gradient(above, scratch, slopes, by_feature)
        states = view(at(state, 0), (self.units, BY_W + self.inputs), np.complex128)
        gradient = view(at(buffer, 0), (self.units, 1 + self.inputs), np.complex128)
        for i in range(self.units):
            s, g = states[i], gradient[i]
            slope = complex(
                by_feature[2 * i] * (s[H].real > 0), by_feature[2 * i + 1] * (s[H].imag > 0)
            )
            g[0] = complex((slope * s[BY_A].conjugate()).real, (slope * s[BY_B].conjugate()).real)
            for j in range(self.inputs):
                g[1 + j] = slope * s[BY_W + j].conjugate()
        return buffer

    @inline
    def measure(self, layer: int, w: Floats, scratch: Floats, tester: Tester) -> None:
        """A unit's activation and outgoing weights are those of its two features together."""
        outgoing, size = scratch[2 * self.units : 4 * self.units], 2 * (1 + self.inputs)
        sum_columns(w[self.readout_at :], self.outputs, outgoing)
        for i in range(self.units):
            tester.rows[ACTIVATION, i] = scratch[2 * i] + scratch[2 * i + 1]
            tester.rows[OUTGOING, i] = outgoing[2 * i] + outgoing[2 * i + 1]
            if tester.reads_incoming:
                tester.rows[INCOMING, i] = sum_sizes(w[i * size + 2 : (i + 1) * size])

    @inline
    def renew(self, layer: int, unit: int, rules: Any, t: int) -> None:
        size, span = 2 * (1 + self.inputs), 2 * (BY_W + self.inputs)
        for j in range(unit * size, (unit + 1) * size, 2):
            u, v = 1 - uniform(self.seed, t, j), 1 - uniform(self.seed, t, j + 1)
            if j == unit * size:
                first, second = _draw_turn(u, v)
            else:  # two normal numbers, by Box and Muller's transform
                radius, angle = math.sqrt(-2 * math.log(u) / self.inputs), 2 * math.pi * v
                first, second = radius * math.cos(angle), radius * math.sin(angle)
            reset(rules, j, first)
            reset(rules, j + 1, second)
        for output in range(self.outputs):
            for part in range(2):
                reset(rules, self.readout_at + 2 * (output * self.units + unit) + part, 0.0)
        self.memory[unit * span : (unit + 1) * span] = 0.0

    def activations(self, scratch: Floats) -> list[Floats]:
        return [scratch[:, : 2 * self.units]]


@inline
def _flushed(z: complex) -> complex:
    """A memory of an input that has gone quiet becomes 0 before it reaches the slow denormals."""
    return complex(z.real if abs(z.real) > 1e-150 else 0.0, z.imag if abs(z.imag) > 1e-150 else 0.0)
