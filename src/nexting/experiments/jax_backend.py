"""The JAX back end: all of a family's settings and seeds advance together, on JAX's own device.

Streams are the default back end's, made on the host. On the device, every array's axes are
weights × seeds × settings, with length 1 where it is shared: neighbours in memory then do the same
arithmetic, and a sum over weights adds whole planes.
"""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nexting.approximators.jax import Function
from nexting.approximators.jax_networks import function_for
from nexting.compiler.arithmetic import GROUPS
from nexting.compiler.jax import Leaves
from nexting.compiler.sparse import Floats
from nexting.experiments import devices
from nexting.experiments.batches import pieces
from nexting.experiments.candidates import Candidate
from nexting.experiments.families import Family
from nexting.experiments.lessons import Encoding
from nexting.experiments.losses import SMALLEST_PROBABILITY
from nexting.experiments.prediction import Prediction
from nexting.learners.jax import Kind, Runs, blank_memory, learn, step
from nexting.rules.jax import Run
from nexting.rules.state import TOO_LARGE

MOST_WEIGHTS = 2**25  # on the device at once
# Each seed holds a block of its stream in memory, so only a few settings get the larger number.
SEEDS, MOST_SEEDS, ENOUGH_RUNS = 128, 512, 2**14

device_name = devices.device_name


def family_key(protocol: Prediction, candidate: Candidate) -> tuple[Any, ...]:
    """What a family must share besides a program."""
    sizes = protocol.width(candidate), protocol.precision_of(candidate)
    return Encoding.of(candidate), _function(candidate), *sizes


def _function(candidate: Candidate) -> Function:
    return function_for(candidate.features) if candidate.seeded else Function()


def most_seeds(protocol: Prediction, candidates: Sequence[Candidate]) -> int:
    wanted = min(max(SEEDS, ENOUGH_RUNS // len(candidates)), MOST_SEEDS)
    return max(1, min(wanted, MOST_WEIGHTS // sum(map(protocol.width, candidates))))


@partial(jax.jit, static_argnames=["kind", "unroll"], donate_argnames="runs")
def scan(kind: Kind, runs: Runs, X: Any, signals: Any, unroll: int) -> tuple[Runs, Any]:
    """Learn from a piece of every seed's stream, and sum each run's losses."""

    def body(carry: tuple[Runs, Any], row: Any) -> tuple[tuple[Runs, Any], None]:
        x, (*given, truth) = row
        runs, prediction = (
            step(kind, carry[0], x, *given) if given else learn(kind, carry[0], x, truth)
        )
        return (runs, carry[1] + _loss(prediction, truth, kind.logistic)), None

    w = runs.run.w
    rows = [each[..., None].astype(w.dtype) for each in (X.swapaxes(1, 2), signals.swapaxes(0, 1))]
    (runs, sums), _ = jax.lax.scan(body, (runs, jnp.zeros_like(w[0])), rows, unroll=unroll)
    size = abs(runs.run.w).sum(axis=0)
    return runs, jnp.where(size < min(TOO_LARGE, float(np.finfo(w.dtype).max)), sums, jnp.nan)


def _loss(prediction: Any, truth: Any, logistic: bool) -> Any:
    if not logistic:
        return (truth - prediction) ** 2
    p = jnp.clip(prediction, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return -(truth * jnp.log(p) + (1 - truth) * jnp.log(1 - p))


def run(
    protocol: Prediction,
    candidates: Sequence[Candidate],
    seeds: Sequence[int],
    stop: Event | None = None,
    unroll: int | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Once `stop` is set, it gives up within a piece."""
    families, device = protocol.families(candidates), devices.find_device(protocol.device)
    unroll = unroll or (1 if device.platform == "cpu" else 4)  # a GPU pays to launch each turn
    sums = np.zeros((len(candidates), len(seeds), protocol.ends.size))
    step_sizes = np.full((*sums.shape, len(protocol.watch)), np.nan)
    squares = np.zeros(len(seeds))
    waiting: list[Any] = []  # losses that the device may not have finished
    widths = {key: (key.map or protocol.task).width for key in (f.encoding for f in families)}

    def collect() -> None:
        for numbers, stretch, losses in waiting:
            sums[numbers, :, stretch] += np.asarray(losses).T

    with (
        jax.enable_x64(True),  # these two hold in this thread and block only
        jax.default_device(device),
        closing(pieces(protocol, widths, seeds, protocol.precision)) as stream,
    ):
        kinds = [_kind(protocol, family) for family in families]
        states = [_start(protocol, *each, seeds) for each in zip(families, kinds, strict=True)]
        for piece in stream:
            if stop and stop.is_set():
                raise InterruptedError
            stretch, sent = protocol.ends.searchsorted(piece.last), []
            inputs = {key: jax.device_put(X) for key, X in piece.inputs.items()}
            signals = jax.device_put(piece.signals)
            for k, family in enumerate(families):
                given = inputs[family.encoding], signals, unroll
                states[k], losses = scan(kinds[k], states[k], *given)
                sent.append((family.numbers, stretch, losses))
            squares += np.square(piece.signals[-1], dtype=np.float64).sum(axis=0)
            collect()  # those of the piece before, so that the device always has work in hand
            waiting[:] = sent
            if protocol.watch and piece.last == protocol.ends[stretch]:
                for family, runs in zip(families, states, strict=True):
                    sizes = _step_sizes(family, runs.run)
                    step_sizes[family.numbers, :, stretch] = sizes[..., protocol.watch]
        collect()
    step_sizes[np.isnan(sums)] = np.nan
    return sums, step_sizes, squares


def _kind(protocol: Prediction, family: Family) -> Kind:
    first = family.candidates[0]
    has_groups = any(op == "sum" and source in GROUPS for op, _, source in family.program.nodes)
    architecture = first.features if has_groups else None
    return Kind(family.program, _function(first), protocol.loss == "logistic", architecture)


def _start(protocol: Prediction, family: Family, kind: Kind, seeds: Sequence[int]) -> Runs:
    dtype = protocol.precision_of(family.candidates[0])

    def by_setting(values: Floats) -> Any:
        return jnp.asarray(np.moveaxis(values, 0, -1)[..., None, :], dtype)

    def by_run(values: Floats) -> tuple[Any, ...]:
        return tuple(by_setting(each).repeat(len(seeds), -2) for each in values.swapaxes(0, 1))

    fields, own = by_run(family.fields), {}
    if family.candidates[0].seeded:
        w, own = _networks(kind.f, family.candidates, seeds)
        fields = w.astype(dtype), *fields[1:]
    settings = by_setting(family.constants), by_setting(family.vectors)
    run = Run(Leaves(*settings, fields, by_run(family.shared)), jnp.zeros((), int))
    fresh = tuple(by_setting(family.fields[:, 1:])) if kind.f.scoring else ()
    inputs = (family.encoding.map or protocol.task).width
    state = kind.f.blank(jnp.zeros((inputs, len(seeds), 1), dtype), own)
    return Runs(run, fresh, own, state, blank_memory(state, run.w) if protocol.has_values else None)


def _networks(f: Function, candidates: Sequence[Candidate], seeds: Sequence[int]) -> Any:
    """Each run's first weights and `Own`. A network that rules share is made once."""
    owners = {candidate.features: candidate for candidate in candidates}
    made = [each.features_for(seed) for seed in seeds for each in owners.values()]
    places = dict(zip(owners, range(len(owners)), strict=True))
    chosen = np.array([places[candidate.features] for candidate in candidates])

    def by_run(*arrays: Any) -> Any:
        stacked = np.stack(arrays, axis=-1)
        return jnp.asarray(stacked.reshape(*stacked.shape[:-1], len(seeds), -1))[..., chosen]

    return jax.tree.map(by_run, *((each.initial_weights(), f.initial(each)) for each in made))


def _step_sizes(family: Family, run: Run) -> Floats:
    parts = jax.device_get([*run.leaves.field, *(each[None] for each in run.leaves.shared)])
    return family.step_sizes([each.T.astype(np.float64) for each in parts], int(run.t))
