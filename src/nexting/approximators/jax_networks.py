"""`MLP`, `ThresholdUnits` and `TraceUnits` on JAX, with one output. They draw the same numbers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nexting.approximators.activations import Hidden, Unit, trace_pass
from nexting.approximators.continual_backprop import ContinualBackprop
from nexting.approximators.generate_and_test import GenerateAndTest
from nexting.approximators.jax import Function, Own, Scoring, initial_testers, numbers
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
        hidden = Hidden(a.activation, a.layer_norm, a.dropout > 0)
        return Perceptron(scoring, tuple(a.shapes), hidden, bool(scoring and a.sparsity))
    if type(a) is ThresholdUnits:
        return ThresholdLayer(Scoring.of(renewal_of(a.renewal, GenerateAndTest), (a.units,)))
    if type(a) is TraceUnits:
        scoring = Scoring.of(renewal_of(a.renewal, ContinualBackprop), (a.units,))
        return TraceLayer(scoring, a.inputs, a.units)
    raise InputError(
        "The backend jax runs MLP, ThresholdUnits and TraceUnits. "
        f"{type(a).__name__} needs the backend numba."
    )


@dataclass(frozen=True)
class Perceptron(Function):
    """Its units are a `Unit` of arrays for each hidden layer."""

    shapes: tuple[tuple[int, int], ...] = ()
    hidden: Hidden = Hidden("relu", False, False)  # noqa: RUF009
    renews_sparsely: bool = False

    def initial(self, architecture: MLP) -> Own:
        a, zeroed = architecture, np.array([architecture.zeroed(n) for n, _ in self.shapes])
        own = {"seed": a.seed % 2**16, "dropout": float(a.dropout), "gain": float(a.gain)}
        testers = initial_testers(renewal_of(a.renewal, ContinualBackprop), a.hidden)
        return own | testers | {"zeroed": zeroed}

    def _start(self, k: int) -> int:
        """Where layer k begins in the weights."""
        return sum((fan_in + 1) * size for fan_in, size in self.shapes[:k])

    def _layer(self, k: int, w: Any) -> tuple[Any, Any]:
        (fan_in, size), own = self.shapes[k], w[self._start(k) : self._start(k + 1)]
        return own[:-size].reshape(size, fan_in, *w.shape[1:]), own[-size:]

    def _each_unit(self, name: str, s: Any) -> Any:
        program, constants = trace_pass(self.hidden, name)
        leaves = Leaves(constants.astype(s.a.dtype), (), s, ())
        return Unit(*backend.run(program, leaves, {"share": 1 / len(s.a)}).field)

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        below, units = state, []
        for k, (_, size) in enumerate(self.shapes):
            matrix, biases = self._layer(k, w)
            a = (matrix * below).sum(axis=1) + biases
            if k == len(self.shapes) - 1:
                break
            ones: Any = jnp.ones_like(a)
            kept = ones
            if self.hidden.has_dropout and t is not None:
                draws = uniform(own["seed"], t, self._start(k + 1) + numbers(size))
                kept = ((draws >= own["dropout"]) / (1 - own["dropout"])).astype(a.dtype)
            units.append(self._each_unit("forward", Unit(a, ones, ones, ones, kept)))
            below = units[-1].output
        return a[0], units

    def gradient(self, w: Any, own: Own, state: Any, units: Any) -> Any:
        delta, parts = jnp.ones_like(w[:1]), []
        for k in reversed(range(len(self.shapes))):
            below = units[k - 1].output if k else state
            parts += [delta, (delta[:, None] * below).reshape(-1, *w.shape[1:])]
            if k:
                at_outputs = (self._layer(k, w)[0] * delta[:, None]).sum(axis=0)
                delta = self._each_unit("backward", units[k - 1]._replace(delta=at_outputs)).delta
        return jnp.concatenate(parts[::-1])

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        incoming, outgoing = (abs(self._layer(k, w)[0]) for k in (layer, layer + 1))
        return units[layer].output, outgoing.sum(axis=0), incoming.sum(axis=1)

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[Any, Any, Own]:
        (fan_in, size), (_, above) = self.shapes[layer : layer + 2]
        width, end = self._start(len(self.shapes)), self._start(layer + 1)
        incoming = self._start(layer) + unit * fan_in + numbers(fan_in)
        w = own["gain"] / math.sqrt(fan_in) * (2 * uniform(own["seed"], t, width + incoming) - 1)
        if self.renews_sparsely:
            draws = uniform(own["seed"], t, 2 * width + incoming) * (fan_in - numbers(fan_in))
            is_zero = jax.lax.scan(
                lambda left, draw: (left - (draw < left), draw < left), own["zeroed"][layer], draws
            )[1]
            w = jnp.where(is_zero, 0.0, w)
        cleared = end + unit + size * (numbers(1 + above) - 1)  # the bias, then the outgoing
        return jnp.concatenate([incoming, cleared]), jnp.concatenate([w, 0.0 * cleared]), own


@dataclass(frozen=True)
class ThresholdLayer(Function):
    """Its units are their outputs, and the number of inputs."""

    def initial(self, architecture: ThresholdUnits) -> Own:
        a = architecture
        own = {"seed": a.seed % 2**16, "matches needed": float(a.threshold * a.inputs)}
        testers = initial_testers(renewal_of(a.renewal, GenerateAndTest), (a.units,))
        return own | testers | {"signs": a.initial_signs().astype(np.int8)}

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        x = state.astype(jnp.float32)[:, None]
        matches = jnp.where(own["signs"] > 0, x, 1 - x).sum(axis=0)
        outputs = (matches > own["matches needed"]).astype(w.dtype)
        return _read_out(w, outputs), (outputs, len(x))

    def gradient(self, w: Any, own: Own, state: Any, units: Any) -> Any:
        return jnp.concatenate([units[0], jnp.ones_like(w[:1])])

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        return units[0], abs(w[:-1]), units[1]

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[Any, Any, Own]:
        inputs, size = own["signs"].shape[:2]
        is_negative = uniform(own["seed"], t, unit * inputs + numbers(inputs)) < 0.5
        drawn = jnp.where(is_negative, -1, 1).astype(jnp.int8)[:, None]
        signs = jnp.where(numbers(size) == unit, drawn, own["signs"])
        return unit[None], 0.0 * unit[None], own | {"signs": signs}


@dataclass(frozen=True)
class TraceLayer(Function):
    """Its state is complex, with a row for each of H, BY_A, BY_B and BY_W on, and then units."""

    inputs: int = 0
    units: int = 0

    def initial(self, architecture: TraceUnits) -> Own:
        renewal = renewal_of(architecture.renewal, ContinualBackprop)
        return {"seed": architecture.seed % 2**16} | initial_testers(renewal, (self.units,))

    def _split(self, w: Any) -> tuple[Any, Any]:
        """(a + ib and then W) × units, and the readout's weights."""
        pairs = w[: -2 * self.units - 1].reshape(self.units, 1 + self.inputs, 2, *w.shape[1:])
        return jax.lax.complex(*pairs.swapaxes(0, 2)), w[-2 * self.units - 1 :]

    def blank(self, x: Any, own: Own) -> Any:
        shape = BY_W + self.inputs, self.units, *own["seed"].shape
        return jnp.zeros(shape, jnp.result_type(x, jnp.complex64))

    def advance(self, w: Any, own: Own, x: Any, state: Any) -> Any:
        weights, s, x = self._split(w)[0], state, x[:, None]
        nu, theta = jnp.exp(weights[0].real), jnp.exp(weights[0].imag)
        r, k, u = jnp.exp(-nu), jnp.sqrt(-jnp.expm1(-2 * nu)), (weights[1:] * x).sum(axis=0)
        L, h = r * jnp.exp(1j * theta), s[H]
        by_a, by_b = L * (s[BY_A] - nu * h) + nu * r * r / k * u, L * (s[BY_B] + 1j * theta * h)
        return jnp.concatenate([jnp.stack([L * h + k * u, by_a, by_b]), L * s[BY_W:] + k * x])

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        features = jnp.maximum(_in_pairs(state[H : H + 1]), 0)
        return _read_out(self._split(w)[1], features), features

    def gradient(self, w: Any, own: Own, state: Any, units: Any) -> Any:
        by_feature = self._split(w)[1][:-1] * (units > 0)
        g = jax.lax.complex(by_feature[::2], by_feature[1::2]) * state.conjugate()
        turns = jax.lax.complex(g[BY_A].real, g[BY_B].real)
        by_weight = _in_pairs(jnp.concatenate([turns[None], g[BY_W:]]))
        return jnp.concatenate([by_weight, units, jnp.ones_like(w[:1])])

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        weights, readout = self._split(w)
        incoming = (abs(weights[1:].real) + abs(weights[1:].imag)).sum(axis=0)
        return units[::2] + units[1::2], abs(readout[:-1:2]) + abs(readout[1::2]), incoming

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[Any, Any, Own]:
        size = 2 * (1 + self.inputs)
        places, outgoing = unit * size + numbers(size), self.units * size + 2 * unit + numbers(2)
        draws = 1 - uniform(own["seed"], t, places)
        u, v = draws[::2], 2 * math.pi * draws[1::2]
        turn = jax.lax.complex(jnp.log(-jnp.log(u[:1]) / 2), jnp.log(v[:1]))
        normals = jnp.sqrt(-2 * jnp.log(u[1:]) / self.inputs) * jnp.exp(1j * v[1:])
        w = _in_pairs(jnp.concatenate([turn, normals])[:, None])
        return jnp.concatenate([places, outgoing]), jnp.concatenate([w, 0.0 * outgoing]), own

    def forget(self, unit: Any, state: Any) -> Any:
        return jnp.where(numbers(self.units) == unit, 0, state)


def _read_out(w: Any, features: Any) -> Any:
    return (w[:-1] * features).sum(axis=0) + w[-1]


def _in_pairs(z: Any) -> Any:
    """Complex rows × units, as each unit's real and imaginary parts in turn."""
    return jnp.stack([z.real, z.imag]).swapaxes(0, 2).reshape(-1, *z.shape[2:])
