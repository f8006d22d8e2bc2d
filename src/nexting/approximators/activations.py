"""What a layer of hidden units does to its weighted sums, and to the gradient that comes back.

They are written in the arithmetic of rules, for one unit, and `total` sums over the layer.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.arithmetic import Tape, exp, sqrt, total, where
from nexting.compiler.plans import plan
from nexting.compiler.program import Program
from nexting.compiler.sparse import Floats
from nexting.compiler.step import compile_program

LEAK = 0.01
NORM_EPSILON = 1e-5

# An activation gives a unit's output, and the slope there.
Activation = Callable[[float], tuple[float, float]]


def relu(a: float) -> tuple[float, float]:
    return where(a > 0, a, 0), where(a > 0, 1, 0)


def leaky_relu(a: float) -> tuple[float, float]:
    return where(a > 0, a, LEAK * a), where(a > 0, 1, LEAK)


def elu(a: float) -> tuple[float, float]:
    return where(a > 0, a, exp(a) - 1), where(a > 0, 1, exp(a))


def sigmoid(a: float) -> tuple[float, float]:
    h = 1 / (1 + exp(-a))
    return h, h * (1 - h)


def tanh(a: float) -> tuple[float, float]:
    h = 1 - 2 / (1 + exp(2 * a))
    return h, 1 - h * h


def swish(a: float) -> tuple[float, float]:
    gate, slope = sigmoid(a)
    return a * gate, gate + a * slope


ACTIVATIONS: dict[str, Activation] = {
    each.__name__: each for each in (relu, leaky_relu, elu, sigmoid, tanh, swish)
}


class Unit(NamedTuple):
    a: float  # the weighted sum, which layer normalisation standardises
    output: float
    delta: float  # the gradient at the output, and then at the weighted sum
    shrink: float  # 1/σ, for the layer's weighted sums
    kept: float  # 0 for a unit that has dropped out, and 1/(1 - dropout) for the others


SUM, OUTPUT, DELTA, _, KEPT = range(len(Unit._fields))


class Hidden(NamedTuple):
    """One kind of hidden layer. `share` is 1 over its number of units."""

    activation: str
    layer_norm: bool
    has_dropout: bool

    def forward(self, s: Unit, share: float) -> Unit:
        if self.layer_norm:
            centered = s.a - total(s.a) * share
            shrink = 1 / sqrt(total(centered * centered) * share + NORM_EPSILON)
            s = s._replace(a=centered * shrink, shrink=shrink)
        output, _ = ACTIVATIONS[self.activation](s.a)
        return s._replace(output=output * s.kept if self.has_dropout else output)

    def backward(self, s: Unit, share: float) -> Unit:
        _, slope = ACTIVATIONS[self.activation](s.a)
        delta = s.delta * (slope * s.kept if self.has_dropout else slope)
        if self.layer_norm:
            delta = (delta - total(delta) * share - total(delta * s.a) * share * s.a) * s.shrink
        return s._replace(delta=delta)


def trace_pass(hidden: Hidden, name: str) -> tuple[Program, Floats]:
    """The program for "forward" or "backward", and its constants."""
    tape = Tape()
    unit: Any = Unit(*(tape.leaf("field", row) for row in range(len(Unit._fields))))
    with tape.recording():
        new = getattr(hidden, name)(unit, tape.leaf("signal", "share"))
    return Program.of(tape, new, signals=("share",)), np.array(tape.constants)


@cache
def compile_pass(hidden: Hidden, name: str, dtype: str) -> tuple[int, Floats, int]:
    """Its step's address, its constants and the rows it needs."""
    program, constants = trace_pass(hidden, name)
    return compile_program(program, dtype).address, constants, plan(program).rows
