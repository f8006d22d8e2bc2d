"""Networks on JAX: their interface, and the renewal of their units.

All is pure and for one run, so `vmap` applies. Weights are blocks, as `compiler.jax` takes them. It
needs JAX's 64-bit types, whatever the weights' precision.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nexting.approximators.renewal import AGE, Renewal, trace_renewal
from nexting.compiler import jax as backend
from nexting.compiler.jax import Leaves, jax, jnp
from nexting.compiler.program import Program

Own = dict[str, Any]  # what a run's network keeps besides its weights
Change = tuple[int, Any, Any]  # a block, an index into it, and the new weights there


class Scoring(NamedTuple):
    """What a `Renewal` is, apart from the values of its settings."""

    program: Program
    starts_at_median: bool
    most: tuple[int, ...]  # how many of each layer's units can be due after one update

    @classmethod
    def of(cls, renewal: Renewal | None, sizes: tuple[int, ...]) -> Self | None:
        if renewal is None:
            return None
        most = tuple(min(size, math.ceil(renewal.replacement_rate * size)) for size in sizes)
        return cls(trace_renewal(renewal)[0], renewal.starts_at_median, most)


@dataclass(frozen=True)
class Function:
    """A network with one output. The methods follow those of `Approximator`.

    It is static: runs whose functions are equal share compiled code, and differ in their `Own`.
    """

    inputs: int
    shapes: tuple[tuple[int, ...], ...]  # of the blocks
    scoring: Scoring | None

    def initial(self, architecture: Any) -> Own:
        """In NumPy."""
        raise NotImplementedError

    def blank(self, dtype: Any) -> Any:
        """A state of zeros."""
        return jnp.zeros(self.inputs, dtype)

    def advance(self, w: Any, x: Any, state: Any) -> Any:
        """The state that x leads to from the last one."""
        return x

    def forward(self, w: Any, own: Own, state: Any, t: Any = None) -> tuple[Any, Any]:
        """The output, and the units behind it. They drop out by the pattern of any update t."""
        raise NotImplementedError

    def gradient(self, w: Any, state: Any, units: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def measure(self, layer: int, w: Any, units: Any) -> tuple[Any, Any, Any]:
        """Each unit's activation, outgoing weights and incoming weights."""
        raise NotImplementedError

    def renewed(self, layer: int, unit: Any, own: Own, t: Any) -> tuple[list[Change], Own]:
        """What makes a unit new. For a unit past the end, every index is past the end too."""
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
    for layer in range(len(f.scoring.most) if f.scoring else 0):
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
        new_unit = new_unit.at[1].set(jnp.sort(rows[1])[size // 2])

    def replace_one(_: int, carry: Any) -> Any:
        (fields, own, state), rows, due = carry
        utility = jnp.where(rows[0] > own["maturity"], rows[1], jnp.inf)
        is_due = (due >= 1) & (utility.min() < jnp.inf)
        unit = jnp.where(is_due, utility.argmin(), size)
        changes, own = f.renewed(layer, unit, own, t)
        carried = _reset(fields, fresh, changes), own, f.forget(unit, state)
        return carried, rows.at[:, unit].set(new_unit), due - is_due

    start = (fields, own, state), rows, due
    (fields, own, state), *tester = jax.lax.fori_loop(0, f.scoring.most[layer], replace_one, start)
    testers = [tuple(tester) if k == layer else each for k, each in enumerate(own["testers"])]
    return fields, own | {"testers": testers}, state


def _reset(fields: Any, fresh: Any, changes: list[Change]) -> Any:
    """JAX leaves out a write past the end."""
    blocks = [list(field) for field in fields]
    for k, index, w in changes:
        for field, value in zip(blocks, [w, *(each[k][index] for each in fresh)], strict=True):
            field[k] = field[k].at[index].set(jnp.asarray(value, field[k].dtype))
    return tuple(map(tuple, blocks))
