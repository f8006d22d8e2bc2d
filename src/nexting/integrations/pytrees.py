"""Any per-weight rule as an optimiser for a JAX pytree, such as a Flax or Equinox network.

The rules need the gradient of the *prediction*, not of a loss, and the error apart from it.
Both functions are pure, so they work under `jit`, `vmap` and `scan`.
"""

from typing import Any, NamedTuple

from nexting.errors import InputError, require
from nexting.rules import jax as engine
from nexting.rules.contract import Rule
from nexting.rules.signals import INPUTS, SIGNALS, SUPERVISED

_array = require("jax.numpy", "jax").asarray
_flatten = require("jax.flatten_util", "jax").ravel_pytree


class State(NamedTuple):
    fields: tuple[Any, ...]  # those of the rule's state after w, each a flat array
    shared: tuple[Any, ...]
    t: Any


def init(rule: Rule, parameters: Any) -> State:
    """The rule's state for these parameters. It does not hold the parameters themselves."""
    w = _flatten(parameters)[0]
    leaves, t = engine.init(rule, w.size, w.dtype)[1]
    return State(leaves.field[1:], leaves.shared, t)


def update(
    rule: Rule, state: State, parameters: Any, gradient: Any, error: Any, **signals: Any
) -> tuple[Any, State]:
    """The next parameters and state, given ∂prediction/∂parameters and target - prediction.

    For TD(λ), `error` is δ and `previous_discount` decays the traces. Pass by name whatever else
    the rule's `update` asks for, such as `curvature`; `next_x` is a pytree like `gradient`.
    """
    w, unflatten = _flatten(parameters)
    program, fresh = engine.init(rule, w.size, w.dtype, has_groups=True)
    if unknown := signals.keys() - {*INPUTS, *SIGNALS}:
        raise InputError(f"A rule cannot read {', '.join(sorted(unknown))}.")
    if missing := program.reads - SUPERVISED - signals.keys():
        raise InputError(f"{type(rule).__name__} also needs {', '.join(sorted(missing))}.")
    given = {
        name: _flatten(value)[0] if name in INPUTS else _array(value, w.dtype).reshape(())
        for name, value in {"x": gradient, "error": error, **signals}.items()
    }
    leaves = fresh.leaves._replace(field=(w, *state.fields), shared=state.shared)
    run = engine.update(program, engine.Run(leaves, state.t), **given)
    return unflatten(run.w), State(run.leaves.field[1:], run.leaves.shared, run.t)
