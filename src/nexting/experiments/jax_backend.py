"""The JAX back end: all of a family's settings and seeds advance together, on JAX's own device.

Streams are the default back end's, made on the host while the device works.
"""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nexting.approximators.jax_networks import function_for
from nexting.compiler.sparse import Floats
from nexting.experiments import devices
from nexting.experiments.batches import pieces
from nexting.experiments.candidates import Candidate
from nexting.experiments.families import Family
from nexting.experiments.jax_runs import kind_of
from nexting.experiments.lessons import Encoding
from nexting.experiments.losses import SMALLEST_PROBABILITY
from nexting.experiments.prediction import Prediction
from nexting.rules.state import TOO_LARGE

MOST_WEIGHTS = 2**25  # on the device at once
# Each seed holds a block of its stream in memory, so only a few settings get the larger number.
SEEDS, MOST_SEEDS, ENOUGH_RUNS = 128, 256, 2**14

device_name = devices.device_name


def family_key(protocol: Prediction, candidate: Candidate) -> tuple[Any, ...]:
    """What a family must share besides a program."""
    sizes = protocol.width(candidate), protocol.precision_of(candidate)
    return Encoding.of(candidate), candidate.seeded and function_for(candidate.features), *sizes


def most_seeds(protocol: Prediction, candidates: Sequence[Candidate]) -> int:
    wanted = min(max(SEEDS, ENOUGH_RUNS // len(candidates)), MOST_SEEDS)
    return max(1, min(wanted, MOST_WEIGHTS // sum(map(protocol.width, candidates))))


@partial(jax.jit, static_argnames=["kind", "dtype", "unroll"], donate_argnames="state")
def scan(kind: Any, state: Any, fixed: Any, rows: Any, dtype: str, unroll: int) -> tuple[Any, Any]:
    """Learn from a piece of every seed's stream, and sum each run's losses."""

    def body(carry: Any, row: Any) -> tuple[Any, None]:
        state, predictions = kind.advance(carry[0], fixed, *row)
        return (state, carry[1] + _loss(predictions, row[1][-1, :, None], kind.logistic)), None

    X, signals = (each.astype(dtype) for each in rows)
    start = state, jnp.zeros_like(kind.parts(state)[0][..., 0])
    (state, sums), _ = jax.lax.scan(body, start, (X, signals.swapaxes(0, 1)), unroll=unroll)
    size = abs(kind.parts(state)[0]).sum(axis=-1)
    return state, jnp.where(size < min(TOO_LARGE, float(np.finfo(dtype).max)), sums, jnp.nan)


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
        all_runs = [_Runs(protocol, family, seeds) for family in families]
        for piece in stream:
            if stop and stop.is_set():
                raise InterruptedError
            stretch, sent = protocol.ends.searchsorted(piece.last), []
            inputs = {key: jax.device_put(X) for key, X in piece.inputs.items()}
            signals = jax.device_put(piece.signals)
            for runs in all_runs:
                losses = runs.learn((inputs[runs.family.encoding], signals), unroll)
                sent.append((runs.family.numbers, stretch, losses))
            squares += np.square(piece.signals[-1], dtype=np.float64).sum(axis=0)
            collect()  # those of the piece before, so that the device always has work in hand
            waiting[:] = sent
            if protocol.watch and piece.last == protocol.ends[stretch]:
                for runs in all_runs:
                    sizes = runs.step_sizes(piece.last - protocol.has_values)
                    step_sizes[runs.family.numbers, :, stretch] = sizes[..., protocol.watch]
        collect()
    step_sizes[np.isnan(sums)] = np.nan
    return sums, step_sizes, squares


class _Runs:
    """A family's, on the device."""

    def __init__(self, protocol: Prediction, family: Family, seeds: Sequence[int]) -> None:
        self.family, self.kind = family, kind_of(family, protocol.loss == "logistic")
        self.dtype = protocol.precision_of(family.candidates[0])
        self.state, self.fixed = self.kind.start(family, seeds, self.dtype, protocol.has_values)

    def learn(self, rows: Any, unroll: int) -> Any:
        self.state, losses = scan(self.kind, self.state, self.fixed, rows, self.dtype, unroll)
        return losses

    def step_sizes(self, updates: int) -> Floats:
        parts = [np.asarray(each, float).swapaxes(0, 1) for each in self.kind.parts(self.state)]
        return self.family.step_sizes(parts, updates)
