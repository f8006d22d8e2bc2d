"""The JAX back end: it runs a recorded program on whole arrays, whose first axis is the weights."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from nexting.compiler.hashing import bits53, mix32
from nexting.compiler.program import REDUCTIONS, Program
from nexting.errors import InputError, require

if TYPE_CHECKING:
    import jax
else:
    jax = require("jax", "jax")

jnp = jax.numpy
__all__ = ["Leaves", "jax", "jnp", "run", "uniform"]


class Leaves(NamedTuple):
    """A pytree of what a program keeps, by the kind of leaf that reads it."""

    constant: Any
    vector: Any
    field: tuple[Any, ...]
    shared: tuple[Any, ...]


def run(program: Program, leaves: Leaves, given: dict[str, Any]) -> Leaves:
    """The next fields and shared numbers, given the inputs and signals by name.

    For a sum over a "unit" or a "layer", that name gives each weight's number among those.
    """
    values: list[Any] = []
    first = leaves.field[0]

    def if_active(new: Any, old: Any) -> Any:
        return jnp.where(True if program.active is None else values[program.active], new, old)

    for op, args, source in program.nodes:
        operands = [values[arg] for arg in args]
        if op in ("input", "signal"):
            values.append(given[str(source)])
        elif op in Leaves._fields:
            values.append(getattr(leaves, op)[source])
        elif op in REDUCTIONS:
            terms = if_active(operands[0], jnp.full_like(first, 0 if op == "sum" else -jnp.inf))
            if not source:
                values.append(getattr(jnp, op)(terms, axis=0))
            elif (groups := given.get(str(source))) is None:
                raise InputError(f"JAX does not know which weights make a {source} to sum over.")
            else:
                values.append(jax.ops.segment_sum(terms, groups, groups.max() + 1)[groups])
        else:
            values.append(
                _uniform(first, *operands) if op == "uniform" else getattr(jnp, op)(*operands)
            )
    fields = zip(program.results, leaves.field, strict=True)
    shared = zip(program.shared, leaves.shared, strict=True)
    return leaves._replace(
        field=tuple(if_active(values[k], old) for k, old in fields),
        shared=tuple(jnp.broadcast_to(values[k], old.shape) for k, old in shared),
    )


def uniform(seed: Any, t: Any, place: Any) -> Any:
    """The same numbers as `hashing.uniform`, which take JAX's 64-bit types."""
    words: Any = (jnp.asarray(each).astype(jnp.uint64) for each in (seed, t, place))
    return bits53(*words).astype(jnp.float64) * 2.0**-53


def _uniform(like: Any, t: Any, seed: Any) -> Any:
    """The same numbers as `Lanes.uniform`."""
    word = partial(jnp.asarray, dtype=jnp.uint32)
    mix = partial(mix32, xor=jnp.bitwise_xor, shift=jnp.right_shift, times=jnp.multiply, word=word)
    places = word(jnp.arange(len(like))).reshape(-1, *[1] * (like.ndim - 1))
    bits = mix(mix(places) ^ mix(mix(word(seed)) + word(t))) >> 9
    return bits.astype(like.dtype) * 2**-23 + 2**-24
