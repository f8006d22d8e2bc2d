"""A family's runs on some seeds, as arrays on JAX's device. Each kind has the layout that suits it.

A kind is static, and so is what one compiled loop serves. Its methods are:

start(family, seeds, dtype, has_values)
    The runs' state, and what else their steps read.
advance(state, fixed, X, signals)
    The state after one row of each seed's stream, and the predictions as seeds × settings.
parts(state)
    Each field and then each shared number, as seeds × settings × weights.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nexting.approximators.jax_networks import function_for
from nexting.compiler.arithmetic import GROUPS
from nexting.compiler.jax import Leaves, in_blocks, joined
from nexting.compiler.program import Program
from nexting.compiler.sparse import Floats
from nexting.experiments.families import Family
from nexting.learners.jax import Network, State
from nexting.rules import jax as engine


def kind_of(family: Family, logistic: bool) -> "LinearRuns | NetworkRuns":
    if not (first := family.candidates[0]).seeded:
        return LinearRuns(family.program, logistic)
    has_groups = any(op == "sum" and source in GROUPS for op, _, source in family.program.nodes)
    architecture = first.features if has_groups else None
    return NetworkRuns(
        Network(family.program, function_for(first.features), logistic, architecture)
    )


class LinearRuns(NamedTuple):
    """Axes are weights × seeds × settings, with length 1 where an array is shared.

    Neighbours in memory then do the same arithmetic, and a sum over weights adds whole planes.
    """

    program: Program
    logistic: bool

    def start(self, family: Family, seeds: Sequence[int], dtype: str, has_values: bool) -> Any:
        def by_setting(values: Floats) -> Any:
            return jnp.asarray(np.moveaxis(values, 0, -1)[..., None, :], dtype)

        def by_run(values: Floats) -> tuple[Any, ...]:
            return tuple(by_setting(each).repeat(len(seeds), -2) for each in values.swapaxes(0, 1))

        settings = by_setting(family.constants), by_setting(family.vectors)
        leaves = Leaves(*settings, by_run(family.fields), by_run(family.shared))
        shapes = (family.width, len(seeds), 1), (len(seeds), 1), (len(seeds), len(family)), ()
        memory = engine.Memory(*(jnp.zeros(each, dtype) for each in shapes)) if has_values else None
        return (engine.Run(leaves, jnp.zeros((), int)), memory), None

    def advance(self, state: Any, fixed: None, X: Any, signals: Any) -> Any:
        (run, memory), x, (*given, truth) = state, X.T[..., None], signals[..., None]
        if memory is None:
            run, prediction = engine.learn(self.program, run, x, truth, self.logistic)
        else:
            run, memory, prediction = engine.step(self.program, run, memory, x, *given)
        return (run, memory), prediction

    def parts(self, state: Any) -> list[Any]:
        _, _, fields, shared = state[0].leaves
        return [jnp.moveaxis(each, 0, -1) for each in fields] + [each[..., None] for each in shared]


class NetworkRuns(NamedTuple):
    """Axes are seeds × settings, and then a block's own, as XLA's matrix products prefer."""

    network: Network

    @property
    def logistic(self) -> bool:
        return self.network.logistic

    def start(self, family: Family, seeds: Sequence[int], dtype: str, has_values: bool) -> Any:
        f, runs = self.network.f, (len(seeds), len(family))

        def by_run(values: Any) -> Any:
            return jnp.tile(jnp.asarray(values, dtype), (len(seeds), *[1] * np.ndim(values)))

        def rows(values: Floats, spread: Any = by_run) -> tuple[Any, ...]:
            return tuple(in_blocks(spread(each), f.shapes) for each in values.swapaxes(0, 1))

        def zeros(like: Any = np.zeros((), dtype)) -> Any:  # noqa: B008
            return jnp.zeros((*runs, *like.shape), like.dtype)

        w, own = self._networks(family, seeds)
        fields = in_blocks(w.astype(dtype), f.shapes), *rows(family.fields[:, 1:])
        shared = tuple(map(by_run, family.shared.T))
        leaves = Leaves(by_run(family.constants), rows(family.vectors), fields, shared)
        memory = engine.Memory(zeros(f.blank(dtype)), zeros(), zeros(), zeros())
        run = engine.Run(leaves, jnp.zeros(runs, int))
        fresh = rows(family.fields[:, 1:], partial(jnp.asarray, dtype=dtype)) if f.scoring else ()
        return State(run, memory if has_values else None, own, zeros(f.blank(dtype))), fresh

    def _networks(self, family: Family, seeds: Sequence[int]) -> Any:
        """Each run's first weights and `Own`. A network that rules share is made once."""
        owners = {candidate.features: candidate for candidate in family.candidates}
        made = [each.features_for(seed) for seed in seeds for each in owners.values()]
        places = dict(zip(owners, range(len(owners)), strict=True))
        chosen = np.array([places[candidate.features] for candidate in family.candidates])

        def by_run(*arrays: Any) -> Any:
            shape = len(seeds), len(owners), *np.shape(arrays[0])
            return jnp.asarray(np.reshape(arrays, shape))[:, chosen]

        first = ((each.initial_weights(), self.network.f.initial(each)) for each in made)
        return jax.tree.map(by_run, *first)

    def advance(self, state: State, fresh: Any, X: Any, signals: Any) -> Any:
        def one(s: State, fresh: Any, x: Any, signals: Any) -> Any:
            if s.memory is None:
                return self.network.learn(s, fresh, x, signals[-1])
            return self.network.step(s, fresh, x, *signals[:-1])

        return jax.vmap(jax.vmap(one, (0, 0, None, None)), (0, None, 0, 1))(
            state, fresh, X, signals
        )

    def parts(self, state: State) -> list[Any]:
        _, _, fields, shared = state.run.leaves
        return [*map(jax.vmap(jax.vmap(joined)), fields), *(each[..., None] for each in shared)]
