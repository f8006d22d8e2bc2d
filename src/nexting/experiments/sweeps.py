"""Settings × seeds, on every core, a GPU or a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError, require
from nexting.experiments import executors, fingerprints
from nexting.experiments.candidates import Candidate, gather
from nexting.experiments.protocol import Protocol, check_whole
from nexting.experiments.results import Results
from nexting.experiments.store import open_store
from nexting.tasks.base import SupervisedTask, ValueTask

MAX_NUMBERS = 2**29  # 4 GB of results
UNIT_WORK = 2**22  # updates of a weight: short runs go together, to spread the cost of a unit
SEEDS_ON_DEVICE = 128  # each holds a block of its stream in memory


class Unit(NamedTuple):
    """Runs that go together: these settings, on the seeds at these positions."""

    settings: Indices
    columns: Indices


def sweep(
    task: SupervisedTask | ValueTask,
    rules: Any,
    *,
    features: Any = None,
    steps: int | None = None,
    burn_in: int = 0,
    seeds: int | Iterable[int] | None = None,
    loss: str = "squared",
    points: int = 100,
    watch: Iterable[int] = (),
    out: str | os.PathLike[str] | None = None,
    backend: str = "numba",
    precision: str = "float64",
    workers: int | None = None,
    client: Any = None,
    progress: Callable[[int, float], None] | None = None,
) -> Results:
    """Run every rule, with every feature map, on each seed's stream of a task.

    Args:
        task: A task from `nexting.tasks`, or your own.
        rules: A rule, lists of them such as `grid` makes, or a dict of those by method name.
        features: A feature map or network, or a list of them; by default the inputs themselves.
        steps, burn_in: A run's length (by default a table's), and how many first steps go unscored.
        seeds: A count or the seeds themselves; by default 30, or 1 for a table in its own order.
        loss: "squared" or "logistic".
        points, watch: The length of a curve, and the weights whose step sizes are recorded along
            it.
        out: A folder for tables, figures and finished runs, which a later call does not repeat.
        backend, precision: "numba" or "jax", which can also work in "float32".
        workers: How many threads, by default one for each core. The results do not depend on it.
        client: A Dask client or a scheduler's address, to run there instead.
        progress: Called with the number and the share of runs that are finished.

    >>> from nexting.tasks import SignFlips
    >>> results = nx.sweep(SignFlips(), [nx.LMS(0.03), nx.K1()], steps=5000, seeds=4)
    >>> results.losses.shape, int(results.losses.mean(axis=1).argmin())
    ((2, 4), 1)
    """
    protocol = Protocol(
        task=task,
        steps=getattr(task, "length", None) if steps is None else steps,  # type: ignore[arg-type]
        burn_in=burn_in,
        points=points,
        watch=tuple(_listed("watch", watch)),
        loss=loss,
        backend=backend,
        precision=precision,
    )
    candidates = gather(rules, features)
    chosen = _seeds(seeds, protocol, candidates)
    for candidate in candidates:
        protocol.check(candidate)
    if backend == "jax" and client is None:
        require("jax", "jax")
    if workers is not None:
        check_whole("workers", workers, 1)
    records = np.empty((len(candidates), len(chosen), protocol.record_size))
    done = np.zeros(records.shape[:2], bool)

    with ExitStack() as stack:
        store = None if out is None else stack.enter_context(open_store(Path(out)))
        if store:
            keys = fingerprints.keys(protocol, candidates)
            store.fill(keys, chosen, records, done)
        reused = int(done.sum())
        local = executors.threads(1 if backend == "jax" else workers or executors.cores())
        pool = stack.enter_context(local if client is None else executors.cluster(client))
        for batch in _run(pool, protocol, candidates, chosen, ~done):
            for unit, found in batch:
                records[np.ix_(*unit)], done[np.ix_(*unit)] = found, True
            if store:
                cells = ((i, j) for unit, _ in batch for i in unit.settings for j in unit.columns)
                store.keep((keys[i], chosen[j], records[i, j]) for i, j in cells)
            if progress:
                progress(int(done.sum()), float(done.mean()))

    results = Results(protocol, candidates, chosen, records, reused)
    if out is not None:
        from nexting.experiments.output import write  # Matplotlib is slow to import

        write(results, Path(out))
    return results


def _backend(protocol: Protocol) -> Any:
    return import_module(f"{__package__}.{protocol.backend}_backend")


def _listed(name: str, values: Any) -> list[int]:
    if not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of whole numbers, not {values!r}.")
    listed = list(values)
    for value in listed:
        check_whole(f"Each of {name}", value, 0)
    if len(set(listed)) < len(listed):
        raise InputError(f"{name} has the same number twice.")
    return [int(value) for value in listed]


def _seeds(
    seeds: int | Iterable[int] | None, protocol: Protocol, candidates: Sequence[Candidate]
) -> list[int]:
    if seeds is None:
        seeds = 30 if protocol.task.seeded else 1
    if not isinstance(seeds, Iterable):
        check_whole("seeds", seeds, 1)
        seeds = range(seeds)
    chosen = seeds if isinstance(seeds, range) else list(seeds)
    if len(candidates) * len(chosen) * protocol.record_size > MAX_NUMBERS:
        raise InputError(
            f"The curves of {len(candidates) * len(chosen):,} runs would take over 4 GB. "
            "Use fewer settings, seeds, points or watched weights."
        )
    if not chosen:
        raise InputError("seeds is an empty list.")
    if len(chosen) > 1 and not protocol.task.seeded and not any(c.seeded for c in candidates):
        raise InputError(
            "A table in its own order is the same for every seed, so intervals over seeds would "
            "mean nothing. Use one seed, or shuffle the table."
        )
    return _listed("seeds", chosen)


def _run(
    pool: executors.Pool,
    protocol: Protocol,
    candidates: Sequence[Candidate],
    seeds: Sequence[int],
    wanted: NDArray[np.bool_],
) -> Iterator[list[tuple[Unit, Floats]]]:
    """Yield the units' records as they finish."""
    shared = pool.share((protocol, candidates, seeds))
    seed_work = protocol.steps * sum(map(protocol.width, candidates))
    most_seeds = SEEDS_ON_DEVICE if protocol.backend == "jax" else max(1, UNIT_WORK // seed_work)
    units = {
        pool.executor.submit(_run_unit, shared, *unit, pool.stop): unit
        for unit in _units(wanted, pool.size, most_seeds)
    }
    for batch in executors.in_batches(list(units)):
        # What did finish is handed over before another unit's error is raised.
        yield [(units.pop(each), each.result()) for each in batch if not each.exception()]
        for each in batch:
            each.result()


def _run_unit(shared: Any, settings: Indices, columns: Indices, stop: Event | None) -> Any:
    protocol, candidates, seeds = shared
    chosen = [candidates[i] for i in settings], [seeds[j] for j in columns]
    return _backend(protocol).run(protocol, *chosen, stop)


def _units(wanted: NDArray[np.bool_], workers: int, most_seeds: int) -> Iterator[Unit]:
    """A seed's settings stay together, to share its stream, unless that leaves workers idle."""
    groups: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(wanted.any(axis=0)):
        groups.setdefault(wanted[:, column].tobytes(), []).append(int(column))
    shares = max(1, workers // max(1, sum(map(len, groups.values()))))
    for columns in groups.values():
        settings = np.flatnonzero(wanted[:, columns[0]])
        batches = max(-(-len(columns) // most_seeds), min(workers, len(columns)))
        for batch in np.array_split(columns, batches):
            for share in range(min(shares, settings.size)):
                yield Unit(settings[share::shares], batch)
