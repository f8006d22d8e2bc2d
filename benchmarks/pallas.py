"""A Pallas kernel that runs a whole stretch of a supervised sweep in one launch.

Each program takes one seed and a tile of settings, holds their state in registers, and loops over
the steps by the back end's own `one_step`. So it has no equation of its own.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

from nexting.compiler.jax import Run
from nexting.experiments.jax_backend import one_step

TILE = 32


def _kernel(program, logistic, constants, vectors, fields, t, X, y, new_fields, sums):
    def body(k, carry):
        state, total = carry
        run = Run(constants, vectors, state, t[0] + k)
        (run, _), loss = one_step(program, logistic, (run, None), (X[k][:, None], y[k]))
        return run.fields, total + loss

    start = tuple(field[...] for field in fields), jnp.zeros(sums.shape, sums.dtype)
    state, sums[...] = jax.lax.fori_loop(0, y.shape[0], body, start)
    for field, value in zip(new_fields, state, strict=True):
        field[...] = value


@partial(jax.jit, static_argnames=["program", "logistic", "interpret"], donate_argnames="state")
def advance(program, logistic, state, rows, interpret=False):
    """As `jax_backend.scan`. With `interpret`, on any device and slowly."""
    (run, _), (X, y) = state, rows
    width, seeds, settings = run.fields[0].shape
    # Triton's arrays are a power of two long. The extra weights have no input, so never move.
    weights, tiles = pl.next_power_of_2(width), pl.cdiv(settings, TILE)
    extra = {"weights": (0, weights - width), "settings": (0, tiles * TILE - settings)}
    by_weight = [extra["weights"], (0, 0), extra["settings"]]

    fields = tuple(jnp.pad(field, by_weight, "edge") for field in run.fields)
    constants = jnp.pad(run.constants, [(0, 1), (0, 0), extra["settings"]])  # never of size 0
    vectors = jnp.pad(run.vectors, [(0, 1), *by_weight])
    X = jnp.pad(X, [(0, 0), (0, 0), extra["weights"]])

    field = pl.BlockSpec((weights, None, TILE), lambda seed, tile: (0, seed, tile))
    in_specs = [
        pl.BlockSpec((len(constants), None, TILE), lambda seed, tile: (0, 0, tile)),
        pl.BlockSpec((len(vectors), weights, None, TILE), lambda seed, tile: (0, 0, 0, tile)),
        (field,) * len(fields),
        pl.BlockSpec((1,), lambda seed, tile: (0,)),
        pl.BlockSpec((None, *X.shape[1:]), lambda seed, tile: (seed, 0, 0)),
        pl.BlockSpec((None, y.shape[1]), lambda seed, tile: (seed, 0)),
    ]
    shapes = fields, fields[0][0]
    fields, sums = pl.pallas_call(
        partial(_kernel, program, logistic),
        grid=(seeds, tiles),
        in_specs=in_specs,
        out_specs=((field,) * len(fields), pl.BlockSpec((None, TILE), lambda *place: place)),
        out_shape=jax.tree.map(lambda like: jax.ShapeDtypeStruct(like.shape, like.dtype), shapes),
        compiler_params=triton.CompilerParams(num_warps=1),
        interpret=interpret,
    )(constants, vectors, fields, run.t[None], X, y)
    fields = tuple(field[:width, :, :settings] for field in fields)
    return (run._replace(fields=fields, t=run.t + y.shape[1]), None), sums[:, :settings]
