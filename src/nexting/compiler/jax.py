"""The JAX back end: it runs a recorded program on whole arrays.

What has a value for each weight is an array whose first axis is the weights, or for one run a tuple
of *blocks* of any shapes, such as a network's matrices: joining those would cost XLA a copy.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from nexting.compiler.hashing import bits53, mix32
from nexting.compiler.program import REDUCTIONS, Program
from nexting.errors import InputError, require

if TYPE_CHECKING:
    import jax
else:
    jax = require("jax", "jax")

jnp = jax.numpy
__all__ = ["Leaves", "in_blocks", "jax", "jnp", "joined", "run", "uniform"]

NEUTRAL = {"sum": 0.0, "max": -math.inf}


class Leaves(NamedTuple):
    """A pytree of what a program keeps, by the kind of leaf that reads it."""

    constant: Any
    vector: Any
    field: tuple[Any, ...]
    shared: tuple[Any, ...]


def run(program: Program, leaves: Leaves, given: dict[str, Any]) -> Leaves:
    """The next fields and shared numbers, given the inputs and signals by name.

    For a sum over blocks by "unit" or "layer", that name gives each weight's group.
    """
    values: list[Any] = []
    first = leaves.field[0]

    def if_active(new: Any, old: Any) -> Any:
        return _each(
            jnp.where, True if program.active is None else values[program.active], new, old
        )

    for op, args, source in program.nodes:
        operands = [values[arg] for arg in args]
        if op in ("input", "signal"):
            values.append(given[str(source)])
        elif op in Leaves._fields:
            values.append(getattr(leaves, op)[source])
        elif op in REDUCTIONS:
            terms = if_active(operands[0], _each(jnp.full_like, first, NEUTRAL[op]))
            values.append(_group_sums(terms, str(source), given) if source else _reduced(op, terms))
        elif op == "uniform":
            values.append(_each(_uniform, first, _places(first), *operands))
        else:
            values.append(_each(getattr(jnp, op), *operands))
    fields = zip(program.results, leaves.field, strict=True)
    shared = zip(program.shared, leaves.shared, strict=True)
    return leaves._replace(
        field=tuple(if_active(values[k], old) for k, old in fields),
        shared=tuple(jnp.broadcast_to(values[k], old.shape) for k, old in shared),
    )


def in_blocks(flat: Any, shapes: Sequence[tuple[int, ...]]) -> tuple[Any, ...]:
    """The last axis, cut into blocks."""
    ends = list(accumulate(map(math.prod, shapes)))
    parts = zip([0, *ends], ends, shapes, strict=False)
    return tuple(flat[..., a:b].reshape(*flat.shape[:-1], *shape) for a, b, shape in parts)


def joined(blocks: Sequence[Any]) -> Any:
    return jnp.concatenate([block.ravel() for block in blocks])


def _each(function: Callable[..., Any], *operands: Any) -> Any:
    counts = [len(each) for each in operands if isinstance(each, tuple)]
    if not counts:
        return function(*operands)
    spread = (each if isinstance(each, tuple) else [each] * counts[0] for each in operands)
    return tuple(map(function, *spread))


def _reduced(op: str, terms: Any) -> Any:
    if not isinstance(terms, tuple):
        return getattr(jnp, op)(terms, axis=0)
    return reduce(jnp.add if op == "sum" else jnp.maximum, map(getattr(jnp, op), terms))


def _group_sums(terms: Any, over: str, given: dict[str, Any]) -> Any:
    if (groups := given.get(over)) is None:
        raise InputError(f"JAX does not know which weights make a {over} to sum over.")
    sums = jax.ops.segment_sum(joined(terms), groups, groups.max() + 1)
    return in_blocks(sums[groups], [block.shape for block in terms])


def _places(like: Any) -> Any:
    """Each weight's number."""
    if isinstance(like, tuple):
        return in_blocks(jnp.arange(sum(each.size for each in like)), [each.shape for each in like])
    return jnp.arange(len(like)).reshape(-1, *[1] * (like.ndim - 1))


def uniform(seed: Any, t: Any, place: Any) -> Any:
    """The same numbers as `hashing.uniform`, which take JAX's 64-bit types."""
    words: Any = (jnp.asarray(each).astype(jnp.uint64) for each in (seed, t, place))
    return bits53(*words).astype(jnp.float64) * 2.0**-53


def _uniform(like: Any, places: Any, t: Any, seed: Any) -> Any:
    """The same numbers as `Lanes.uniform`."""
    word = partial(jnp.asarray, dtype=jnp.uint32)
    mix = partial(mix32, xor=jnp.bitwise_xor, shift=jnp.right_shift, times=jnp.multiply, word=word)
    bits = mix(mix(word(places)) ^ mix(mix(word(seed)) + word(t))) >> 9
    return bits.astype(like.dtype) * 2**-23 + 2**-24
