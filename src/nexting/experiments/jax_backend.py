"""The JAX back end: all of a unit's settings and seeds advance together, on JAX's own device.

Streams are the default back end's, made on the host. On the device, every array's axes are
weights × seeds × settings, with length 1 where it is shared: neighbours in memory then do the same
arithmetic, and a sum over weights adds whole planes.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nexting.compiler.jax import Leaves
from nexting.compiler.program import Program
from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.errors import InputError
from nexting.experiments.candidates import Candidate
from nexting.experiments.prediction import SMALLEST_PROBABILITY, Prediction
from nexting.rules import jax as engine
from nexting.rules.state import TOO_LARGE
from nexting.rules.tracing import Traced, trace
from nexting.tasks.base import ValueTask

MOST_STEPS = 1024  # in one call, which also bounds the rounding of a sum of losses in float32
MOST_INPUTS = 2**22  # numbers sent to the device for one call
MOST_WEIGHTS = 2**25  # on the device at once

State = tuple[engine.Run, engine.Memory | None]
Advance = Callable[[Program, bool, State, tuple[Any, ...]], tuple[State, Any]]


class Family(NamedTuple):
    """Candidates that share their arithmetic and their features, and so one compiled loop."""

    program: Program
    features: Any
    scaling: Any
    width: int
    initial_weights: Any
    numbers: list[int]
    rules: list[Any]
    traced: list[Traced]


def one_step(
    program: Program, logistic: bool, state: State, row: Sequence[Any]
) -> tuple[State, Any]:
    """Learn from one row of every seed's stream. Returns the next state and each run's loss."""
    (run, memory), (*given, truth) = state, row
    if memory is None:
        run, prediction = engine.learn(program, run, given[0], truth, logistic)
    else:
        run, memory, prediction = engine.step(program, run, memory, *given)
    if not logistic:
        return (run, memory), (truth - prediction) ** 2
    p = jnp.clip(prediction, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return (run, memory), -(truth * jnp.log(p) + (1 - truth) * jnp.log(1 - p))


@partial(jax.jit, static_argnames=["program", "logistic", "unroll"], donate_argnames="state")
def scan(
    program: Program, logistic: bool, state: State, rows: tuple[Any, ...], unroll: int | None = None
) -> tuple[State, Any]:
    """Learn from `rows`, whose arrays are seeds × steps, and sum each run's losses."""

    def body(carry: tuple[State, Any], row: Sequence[Any]) -> tuple[tuple[State, Any], None]:
        state, loss = one_step(program, logistic, carry[0], row)
        return (state, carry[1] + loss), None

    if unroll is None:  # a GPU pays to launch each turn of a loop
        unroll = 1 if jax.default_backend() == "cpu" else 4
    by_step = [jnp.moveaxis(part, 0, -1)[..., None] for part in rows]
    start = state, jnp.zeros_like(state[0].w[0])
    (state, sums), _ = jax.lax.scan(body, start, by_step, unroll=unroll)
    size = abs(state[0].w).sum(axis=0)
    return state, jnp.where(size < min(TOO_LARGE, float(np.finfo(size.dtype).max)), sums, jnp.nan)


def run(
    protocol: Prediction,
    candidates: Sequence[Candidate],
    seeds: Sequence[int],
    stop: Event | None = None,
    advance: Advance = scan,
) -> tuple[Floats, Floats, Floats]:
    """Once `stop` is set, it gives up within a call."""
    families = _families(protocol, candidates)
    together = max(1, MOST_WEIGHTS // sum(f.width * len(f.numbers) for f in families))
    # These hold in this thread and block only.
    with (
        jax.enable_x64(protocol.precision == "float64"),
        jax.default_device(find_device(protocol.device)),
    ):
        batches = [seeds[first : first + together] for first in range(0, len(seeds), together)]
        found = [_run_seeds(protocol, families, each, stop, advance) for each in batches]
    sums, step_sizes, squares = map(np.hstack, zip(*found, strict=True))
    return sums, step_sizes, squares


def find_device(name: str | None) -> Any:
    """JAX would go on with the CPU in the place of a missing GPU, so a name must be met."""
    found = re.fullmatch(r"([a-z]+)(?::(\d+))?", name) if isinstance(name, str) else None
    if name is not None and not found:
        raise InputError(f'device must be like "cpu", "gpu" or "gpu:1", not {name!r}.')
    platform, number = found.groups() if found else (None, 0)
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, IndexError) as error:
        known = ", ".join(f"{each.platform}:{k}" for k, each in enumerate(jax.local_devices()))
        raise InputError(
            f"JAX finds no device {name!r}, only {known}. For an NVIDIA card it needs its CUDA "
            'plugin: pip install "jax[cuda13]", or "jax[cuda12]" for an older driver.'
        ) from error


def device_name(name: str | None) -> str:
    device = find_device(name)
    kind = "" if device.device_kind == device.platform else f" ({device.device_kind})"
    return f"{device.platform.upper()}{kind}, with JAX {jax.__version__}"


def _run_seeds(
    protocol: Prediction,
    families: Sequence[Family],
    seeds: Sequence[int],
    stop: Event | None,
    advance: Advance,
) -> tuple[Floats, Floats, Floats]:
    states = [_start(protocol, family, len(seeds)) for family in families]
    sums = np.zeros((sum(len(f.numbers) for f in families), len(seeds), protocol.ends.size))
    step_sizes = np.full((*sums.shape, len(protocol.watch)), np.nan)
    squares, logistic = np.zeros(len(seeds)), protocol.loss == "logistic"
    cuts = _cuts(protocol, len(seeds) * max(family.width for family in families))
    pieces = _pieces(protocol, seeds, cuts)
    coming = next(pieces)
    scalers = {f.scaling: [f.scaling.fresh() for _ in seeds] for f in families if f.scaling}
    for cut, stretch in zip(cuts, protocol.ends.searchsorted(cuts), strict=True):
        if stop and stop.is_set():
            raise InterruptedError
        X, *signals = coming
        squares += np.square(signals[-1]).sum(axis=1)
        scaled = {None: X} | {
            key: np.stack([each.learn_many(rows) for each, rows in zip(own, X, strict=True)])
            for key, own in scalers.items()
        }
        maps = {(family.features, family.scaling) for family in families}
        rows = {(f, key): jax.device_put((_features(f, scaled[key]), *signals)) for f, key in maps}
        advanced = [
            advance(family.program, logistic, state, rows[family.features, family.scaling])
            for family, state in zip(families, states, strict=True)
        ]
        states = [state for state, _ in advanced]
        coming = next(pieces, coming)  # while the device works
        for family, ((run, _), losses) in zip(families, advanced, strict=True):
            sums[family.numbers, :, stretch] += np.asarray(losses).T
            if protocol.watch and cut == protocol.ends[stretch]:
                sizes = _step_sizes(family, run)
                step_sizes[family.numbers, :, stretch] = sizes[..., protocol.watch]
    return sums, step_sizes, squares


def _families(protocol: Prediction, candidates: Sequence[Candidate]) -> list[Family]:
    families: dict[tuple[Program, Any, Any], Family] = {}
    for number, candidate in enumerate(candidates):
        width = protocol.width(candidate)
        supervised = not isinstance(protocol.task, ValueTask)
        traced = trace(candidate.rule, width, supervised, protocol.precision)
        key = traced.program, candidate.features, candidate.scaling
        family = families.setdefault(
            key, Family(*key, width, protocol.initial_weights(candidate), [], [], [])
        )
        family.numbers.append(number)
        family.rules.append(candidate.rule)
        family.traced.append(traced)
    return list(families.values())


def _start(protocol: Prediction, family: Family, seeds: int) -> State:
    def by_setting(arrays: Any) -> Any:
        return jnp.asarray(np.stack(arrays, axis=-1)[..., None, :], protocol.precision)

    def by_run(states: list[dict[str, Any]], shape: tuple[int, ...]) -> tuple[Any, ...]:
        return tuple(
            by_setting([np.full(shape, s[name]) for s in states]).repeat(seeds, axis=-2)
            for name in states[0]
        )

    _, constants, vectors, fields, shared, _ = map(list, zip(*family.traced, strict=True))
    if (weights := family.initial_weights) is not None:
        fields = [each | {"w": weights} for each in fields]
    changing = by_run(fields, (family.width,)), by_run(shared, ())
    leaves = Leaves(by_setting(constants), by_setting(vectors), *changing)
    run = engine.Run(leaves, jnp.zeros((), int))
    if not isinstance(protocol.task, ValueTask):
        return run, None
    shapes = (family.width, seeds, 1), (seeds, 1), (seeds, len(family.rules)), ()
    return run, engine.Memory(*(jnp.zeros(shape, protocol.precision) for shape in shapes))


def _cuts(protocol: Prediction, inputs_in_a_step: int) -> Indices:
    """Where calls end. Each length is compiled once, and stretches have at most four."""
    longest = min(max(1, MOST_INPUTS // inputs_in_a_step), MOST_STEPS)
    starts = [0, *protocol.ends[:-1]]
    spans = zip(starts, protocol.ends, strict=True)
    return np.concatenate([np.arange(end, start, -longest)[::-1] for start, end in spans])


def _pieces(protocol: Prediction, seeds: Sequence[int], cuts: Indices) -> Iterator[list[Floats]]:
    """Up to each cut: X, any rewards, discounts and ratios, and the truth, by seed and step."""
    streams = [protocol.lessons(seed, cuts) for seed in seeds]
    for start, cut in zip([0, *cuts[:-1]], cuts, strict=True):
        parts = []
        for stream in streams:
            for first, (X, *signals), truth in stream:
                parts.append((X, *signals, truth) if len(signals) > 1 else (X, truth))
                if first + len(truth) == cut:
                    break
        joined = map(np.concatenate, zip(*parts, strict=True))
        yield [array.reshape(len(seeds), cut - start, *array.shape[1:]) for array in joined]


def _features(features: Any, X: Floats) -> Floats:
    if features is None:
        return X
    mapped = features.build(X.reshape(-1, X.shape[-1]))
    dense: Floats = mapped.toarray() if isinstance(mapped, SparseRows) else mapped
    return dense.reshape(*X.shape[:2], -1)


def _step_sizes(family: Family, run: engine.Run) -> Floats:
    names = [*family.traced[0].fields, *family.traced[0].shared]
    values = jax.device_get([*run.leaves.field, *(each[None] for each in run.leaves.shared)])
    sizes = np.empty(run.w.shape[::-1])  # settings × seeds × weights
    for number, rule in enumerate(family.rules):
        s = {name: each.T[number] for name, each in zip(names, values, strict=True)}
        sizes[number] = rule.step_sizes_of(s, int(run.t))
    return sizes
