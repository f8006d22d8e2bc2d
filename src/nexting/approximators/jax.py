"""Approximators on JAX: their interface, the linear one, and the renewal of hidden units.

All is pure, and for many runs at once: every array's last two axes are seeds × settings, with
length 1 where it is shared. It needs JAX's 64-bit types, whatever the weights' precision.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nexting.approximators.renewal import AGE, Renewal, trace_renewal
from nexting.compiler import jax as backend
from nexting.compiler.jax import Leaves, jax, jnp
from nexting.compiler.program import Program

Own = dict[str, Any]  # what a run's approximator keeps besides its weights


class Scoring(NamedTuple):
    """What a `Renewal` is, apart from the values of its settings."""

    program: Program
    starts_at_median: bool
    sizes: tuple[int, ...]  # of the layers
    most: tuple[int, ...]  # how many of each one's units can be due after one update

    @classmethod
    def of(cls, renewal: Renewal | None, sizes: tuple[int, ...]) -> Self | None:
        if renewal is None:
            return None
        most = tuple(min(size, math.ceil(renewal.replacement_rate * size)) for size in sizes)
        return cls(trace_renewal(renewal)[0], renewal.starts_at_median, sizes, most)


@dataclass(frozen=True)
class Function:
    """A linear function, and the interface of the networks, which follows `Approximator`'s.

    It is static: runs whose functions are equal share compiled code, and differ in their `Own`.
    """

    scoring: Scoring | None = None

    def initial(self, architecture: Any) -> Own:
        """One run's, in NumPy."""
        return {}

    def blank(self, x: Any, own: Own) -> Any:
        """A state of zeros, given an input."""
        return jnp.zeros_like(x)

    def advance(self, w: Any, own: Own, x: Any, state: Any) -> Any:
        """The state that x leads to from the last one."""
        return x

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        """The output, and the units behind it. They drop out by the pattern of any update t."""
        return (w * state).sum(axis=0), None

    def gradient(self, w: Any, own: Own, state: Any, units: Any) -> Any:
        return state

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        """Each unit's activation, outgoing weights and incoming weights."""
        raise NotImplementedError

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[Any, Any, Own]:
        """The places and values of the weights that make a unit new in each run where it is ≥ 0."""
        raise NotImplementedError

    def forget(self, unit: Any, state: Any) -> Any:
        """The state that goes on, once that unit is new."""
        return state


def initial_testers(renewal: Renewal | None, sizes: tuple[int, ...]) -> Own:
    """For each layer: the ages and the units' state as rows, and the replacements that are due."""
    if renewal is None:
        return {}
    _, constants, initial, _ = trace_renewal(renewal)
    new_unit = np.array([0.0, *initial])
    testers = [(new_unit[:, None].repeat(size, axis=1), np.zeros(())) for size in sizes]
    settings = {"constants": constants, "new unit": new_unit, "maturity": renewal.maturity}
    return settings | {"testers": testers}


def renew(
    f: Function, fields: Any, fresh: Any, own: Own, state: Any, units: Any, t: Any, counts: Any
) -> tuple[Any, Own, Any]:
    """As `Testers.renew` after update t, if that `counts`. `fresh` is a new weight's fields but w.

    Returns the rule's fields, `own` and the state.
    """
    carried = fields, own, state
    for layer in range(len(f.scoring.sizes) if f.scoring else 0):
        carried = _renew_layer(f, layer, carried, fresh, units, t, counts)
    return carried


def _renew_layer(
    f: Any, layer: int, carried: Any, fresh: Any, units: Any, t: Any, counts: Any
) -> Any:
    fields, own, state = carried
    rows, due = old = own["testers"][layer]
    measures = [jnp.zeros_like(rows[0]) + each for each in f.measure(layer, fields[0], units)]
    leaves = Leaves(own["constants"], (), (*measures, *rows), (due,))
    scored = backend.run(f.scoring.program, leaves, {"t": t.astype(float)})
    new = jnp.stack(scored.field[AGE:]), scored.shared[0]
    rows, due = (jnp.where(counts, *both) for both in zip(new, old, strict=True))
    new_unit, size = own["new unit"], rows.shape[1]
    if f.scoring.starts_at_median:
        new_unit = new_unit.at[1].set(jnp.sort(rows[1], axis=0)[size // 2])

    def replace_one(_: int, carry: Any) -> Any:
        (fields, own, state), rows, due = carry
        utility = jnp.where(rows[0] > own["maturity"], rows[1], jnp.inf)
        unit = jnp.where((due >= 1) & (utility.min(axis=0) < jnp.inf), utility.argmin(axis=0), -1)
        places, w, own = f.renewed(layer, unit, own, t)
        values = [w, *(jnp.take_along_axis(each, places, 0, mode="clip") for each in fresh)]
        places = jnp.where(unit < 0, len(fields[0]), places)
        fields = tuple(_put(*both, places) for both in zip(fields, values, strict=True))
        rows = jnp.where(numbers(size) == unit, new_unit[:, None], rows)
        return (fields, own, f.forget(unit, state)), rows, due - (unit >= 0)

    start = (fields, own, state), rows, due
    (fields, own, state), *tester = jax.lax.fori_loop(0, f.scoring.most[layer], replace_one, start)
    testers = [tuple(tester) if k == layer else each for k, each in enumerate(own["testers"])]
    return fields, own | {"testers": testers}, state


def _put(field: Any, values: Any, places: Any) -> Any:
    """A place past the end is left out."""
    values = values.astype(field.dtype)
    return jnp.put_along_axis(field, places, values, 0, inplace=False, mode="drop")


def numbers(count: int) -> Any:
    """0 to count - 1, along the first axis."""
    return np.arange(count)[:, None, None]
