"""`MLP`, `ThresholdUnits` and `TraceUnits` on JAX. They draw the same random numbers there."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nexting.approximators.activations import Hidden, Unit, trace_pass
from nexting.approximators.continual_backprop import ContinualBackprop
from nexting.approximators.generate_and_test import GenerateAndTest
from nexting.approximators.jax import Change, Function, Own, Scoring, initial_testers
from nexting.approximators.mlp import MLP
from nexting.approximators.renewal import renewal_of
from nexting.approximators.threshold_units import ThresholdUnits
from nexting.approximators.trace_units import BY_A, BY_B, BY_W, H, TraceUnits
from nexting.compiler import jax as backend
from nexting.compiler.jax import Leaves, jax, jnp, uniform
from nexting.errors import InputError


def function_for(architecture: Any) -> Function:
    """Networks that differ only in their seeds and rates have equal functions."""
    a = architecture
    if type(a) is MLP:
        scoring = Scoring.of(renewal_of(a.renewal, ContinualBackprop), a.hidden)
        shapes = tuple(each for fan_in, size in a.shapes for each in ((size, fan_in), (size,)))
        hidden = Hidden(a.activation, a.layer_norm, a.dropout > 0)
        return Perceptron(a.inputs, shapes, scoring, hidden, bool(scoring and a.sparsity))
    if type(a) is ThresholdUnits:
        scoring = Scoring.of(renewal_of(a.renewal, GenerateAndTest), (a.units,))
        return ThresholdLayer(a.inputs, ((a.units,), ()), scoring)
    if type(a) is TraceUnits:
        scoring = Scoring.of(renewal_of(a.renewal, ContinualBackprop), (a.units,))
        return TraceLayer(a.inputs, ((a.units, 1 + a.inputs, 2), (a.units, 2), ()), scoring)
    raise InputError(
        "The backend jax runs MLP, ThresholdUnits and TraceUnits. "
        f"{type(a).__name__} needs the backend numba."
    )


@dataclass(frozen=True)
class Perceptron(Function):
    """Its blocks are each layer's matrix and biases. Each hidden layer has a `Unit` of arrays."""

    hidden: Hidden
    renews_sparsely: bool

    def initial(self, architecture: MLP) -> Own:
        a, zeroed = architecture, [architecture.zeroed(n) for n, _ in architecture.shapes]
        own = {"seed": a.seed % 2**16, "dropout": float(a.dropout), "gain": float(a.gain)}
        testers = initial_testers(renewal_of(a.renewal, ContinualBackprop), a.hidden)
        return own | testers | {"zeroed": np.array(zeroed)}

    def _start(self, layer: int) -> int:
        """The number of its first weight."""
        return sum(map(math.prod, self.shapes[: 2 * layer]))

    def _each_unit(self, name: str, s: Any) -> Any:
        program, constants = trace_pass(self.hidden, name)
        leaves = Leaves(constants.astype(s.a.dtype), (), s, ())
        return Unit(*backend.run(program, leaves, {"share": 1 / len(s.a)}).field)

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        below, units = state, []
        for k in range(len(w) // 2 - 1):
            a = _product(w[2 * k], below) + w[2 * k + 1]
            kept: Any = jnp.ones_like(a)
            if self.hidden.has_dropout and t is not None:
                draws = uniform(own["seed"], t, self._start(k + 1) + np.arange(len(a)))
                kept = ((draws >= own["dropout"]) / (1 - own["dropout"])).astype(a.dtype)
            units.append(self._each_unit("forward", Unit(a, a, a, a, kept)))
            below = units[-1].output
        return (_product(w[-2], below) + w[-1])[0], units

    def gradient(self, w: Any, state: Any, units: Any) -> tuple[Any, ...]:
        delta, blocks = jnp.ones_like(w[-1]), []
        for k in reversed(range(len(w) // 2)):
            blocks += [delta, jnp.outer(delta, units[k - 1].output if k else state)]
            if k:
                s = units[k - 1]._replace(delta=_product(delta, w[2 * k]))
                delta = self._each_unit("backward", s).delta
        return tuple(blocks[::-1])

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        return units[layer].output, abs(w[2 * layer + 2]).sum(axis=0), abs(w[2 * layer]).sum(axis=1)

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[list[Change], Own]:
        k, width, fan_in = 2 * layer, self._start(len(self.shapes)), self.shapes[2 * layer][1]
        places = self._start(layer) + unit * fan_in + np.arange(fan_in)
        w = own["gain"] / math.sqrt(fan_in) * (2 * uniform(own["seed"], t, width + places) - 1)
        if self.renews_sparsely:
            draws = uniform(own["seed"], t, 2 * width + places) * np.arange(fan_in, 0, -1)
            _, is_zero = jax.lax.scan(
                lambda left, draw: (left - (draw < left), draw < left), own["zeroed"][layer], draws
            )
            w = jnp.where(is_zero, 0.0, w)
        return [(k, unit, w), (k + 1, unit, 0.0), (k + 2, (..., unit), 0.0)], own


@dataclass(frozen=True)
class ThresholdLayer(Function):
    """Its blocks are the readout's weights and its bias."""

    def initial(self, architecture: ThresholdUnits) -> Own:
        a = architecture
        own = {"seed": a.seed % 2**16, "matches needed": float(a.threshold * a.inputs)}
        testers = initial_testers(renewal_of(a.renewal, GenerateAndTest), (a.units,))
        return own | testers | {"signs": a.initial_signs().astype(np.int8)}

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        x = state.astype(jnp.float32)[:, None]
        matches = jnp.where(own["signs"] > 0, x, 1 - x).sum(axis=0)
        units = (matches > own["matches needed"]).astype(state.dtype)
        return (w[0] * units).sum() + w[1], units

    def gradient(self, w: Any, state: Any, units: Any) -> tuple[Any, ...]:
        return units, jnp.ones_like(w[1])

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        return units, abs(w[0]), self.inputs

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[list[Change], Own]:
        draws = uniform(own["seed"], t, unit * self.inputs + np.arange(self.inputs))
        signs = own["signs"].at[:, unit].set(jnp.where(draws < 0.5, -1, 1).astype(jnp.int8))
        return [(0, unit, 0.0)], own | {"signs": signs}


@dataclass(frozen=True)
class TraceLayer(Function):
    """Its blocks are the units' weights, the readout's, and its bias. Its state is complex."""

    def initial(self, architecture: TraceUnits) -> Own:
        a = architecture
        testers = initial_testers(renewal_of(a.renewal, ContinualBackprop), (a.units,))
        return {"seed": a.seed % 2**16} | testers

    def blank(self, dtype: Any) -> Any:
        shape = self.shapes[0][0], BY_W + self.inputs
        return jnp.zeros(shape, jnp.result_type(dtype, jnp.complex64))

    def advance(self, w: Any, x: Any, state: Any) -> Any:
        (nu, theta), h = jnp.exp(w[0][:, 0].T), state[:, H]
        r, k, u = jnp.exp(-nu), jnp.sqrt(-jnp.expm1(-2 * nu)), (_complex(w[0][:, 1:]) * x).sum(1)
        L = r * jnp.exp(1j * theta)
        by_a = L * (state[:, BY_A] - nu * h) + nu * r * r / k * u
        by_b = L * (state[:, BY_B] + 1j * theta * h)
        by_w = L[:, None] * state[:, BY_W:] + jnp.outer(k, x)
        return jnp.column_stack([L * h + k * u, by_a, by_b, by_w])

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        units = jnp.maximum(_in_pairs(state[:, H]), 0)
        return (w[1] * units).sum() + w[2], units

    def gradient(self, w: Any, state: Any, units: Any) -> tuple[Any, ...]:
        g = _complex(w[1] * (units > 0))[:, None] * state.conjugate()
        own = jnp.concatenate([g[:, None, BY_A:BY_W].real, _in_pairs(g[:, BY_W:])], axis=1)
        return own, units, jnp.ones_like(w[2])

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        return units.sum(axis=1), abs(w[1]).sum(axis=1), abs(w[0][:, 1:]).sum(axis=(1, 2))

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[list[Change], Own]:
        size = 2 * (1 + self.inputs)
        u, v = 1 - uniform(own["seed"], t, unit * size + np.arange(size)).reshape(-1, 2).T
        turn = jnp.log(jnp.stack([-jnp.log(u[0]) / 2, 2 * math.pi * v[0]]))
        normals = jnp.sqrt(-2 * jnp.log(u[1:]) / self.inputs) * jnp.exp(2j * math.pi * v[1:])
        return [(0, unit, jnp.vstack([turn, _in_pairs(normals)])), (1, unit, 0.0)], own

    def forget(self, unit: Any, state: Any) -> Any:
        return state.at[unit].set(0)


def _product(a: Any, b: Any) -> Any:
    """By default, a GPU may round float32 factors to 10 bits."""
    return jnp.dot(a, b, precision="highest")


def _complex(pairs: Any) -> Any:
    return jax.lax.complex(pairs[..., 0], pairs[..., 1])


def _in_pairs(z: Any) -> Any:
    return jnp.stack([z.real, z.imag], axis=-1)
