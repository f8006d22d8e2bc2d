"""Tasks × settings × seeds, on every core, a GPU or a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, overload

from nexting.errors import InputError, require
from nexting.experiments import executors
from nexting.experiments.candidates import Candidate, gather
from nexting.experiments.control import Control, EpisodicControl
from nexting.experiments.jobs import Job, run_jobs
from nexting.experiments.output import FORMATS, check_formats, write
from nexting.experiments.prediction import Prediction
from nexting.experiments.protocol import Protocol, check_whole
from nexting.experiments.results import Results
from nexting.experiments.store import open_store
from nexting.experiments.suites import Suite, named_tasks
from nexting.tasks.base import Task

PROTOCOLS: list[type[Protocol]] = [Prediction, Control]
MAX_NUMBERS = 2**29  # 4 GB of results


@overload
def sweep(task: Task | str, rules: Any, **options: Any) -> Results: ...
@overload
def sweep(task: Iterable[Any], rules: Any, **options: Any) -> Suite: ...
def sweep(  # type: ignore[misc]
    task: Task | Iterable[Any],
    rules: Any,
    *,
    features: Any = None,
    steps: int | None = None,
    episodes: int | None = None,
    burn_in: int = 0,
    seeds: int | Iterable[int] | None = None,
    loss: str = "squared",
    points: int = 100,
    watch: Iterable[int] = (),
    out: str | os.PathLike[str] | None = None,
    figures: Iterable[str] = FORMATS,
    backend: str | None = None,
    precision: str = "float64",
    device: str | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: Callable[[int, float], None] | None = None,
) -> Results | Suite:
    """Run every rule, with every feature map, on each seed's stream of each task.

    Args:
        task: A task from `nexting.tasks`, a Gymnasium environment's name, or your own.
            Lists of them, or a dict of those by name, give a `Suite` of results: each task's, and
            those `across` tasks.
        rules: A rule, lists of them such as `grid` makes, or a dict of those by method name.
            For a control task, new agents: each run has the task's actions and a seed of its own.
        features: A feature map, a network, a `Standardizer`, or a tuple of a `Standardizer` and
            what follows it. A list of those is swept. By default the inputs themselves.
        steps, burn_in: A run's length (by default a table's), and how many first steps go unscored.
        episodes: For agents, a run's length in place of `steps`. `burn_in` then counts these.
        seeds: A count or the seeds themselves; by default 30, or 1 for a table in its own order.
        loss: "squared" or "logistic".
        points, watch: The length of a curve, and the weights whose step sizes are recorded along
            it.
        out: A folder for tables, figures and finished runs, which a later call does not repeat.
        figures: The formats of the figures there: any of "png", "pdf" and "svg".
        backend, precision: "numba" or "jax", which can also work in "float32".
        device: "cpu", "gpu" or, for the second card, "gpu:1". A GPU implies the backend jax, which
            by default takes the device that JAX prefers.
        workers: How many threads, by default one for each core. The results do not depend on it.
        client: A Dask client or a scheduler's address, to run there instead.
        progress: Called with the number and the share of runs that are finished.

    >>> from nexting.tasks import SignFlips
    >>> results = nx.sweep(SignFlips(), [nx.LMS(0.03), nx.K1()], steps=5000, seeds=4)
    >>> results.losses.shape, int(results.losses.mean(axis=1).argmin())
    ((2, 4), 1)
    >>> suite = nx.sweep(nx.grid(SignFlips, period=[20, 200]), nx.K1(), steps=5000, seeds=4)
    >>> list(suite)
    ['SignFlips (period = 20)', 'SignFlips (period = 200)']
    """
    if backend is None:
        backend = "numba" if device in (None, "cpu") else "jax"
    if backend == "jax" and client is None:
        require("jax", "jax")
    if workers is not None:
        check_whole("workers", workers, 1)
    tasks, formats = named_tasks(task), check_formats(figures)
    shared = {"burn_in": burn_in, "points": points, "watch": tuple(_listed("watch", watch))}
    shared |= {"loss": loss, "backend": backend, "precision": precision, "device": device}
    if episodes is not None:
        check_whole("episodes", episodes, 1)
        if steps is not None:
            raise InputError("A sweep counts steps or episodes, not both.")
    jobs = _jobs(tasks, gather(rules, features), seeds, episodes or steps, bool(episodes), shared)
    if client is None:
        jobs[0].protocol.device_name()  # which says now if there is no such device

    with ExitStack() as stack:
        store = None if out is None else stack.enter_context(open_store(Path(out)))
        local = executors.threads(1 if backend == "jax" else workers or executors.cores())
        pool = stack.enter_context(local if client is None else executors.cluster(client))
        found = run_jobs(jobs, pool, store, progress)

    results = (
        found[0] if isinstance(task, Task | str) else Suite(dict(zip(tasks, found, strict=True)))
    )
    if out is not None:
        write(results, Path(out), formats)
    return results


def _jobs(
    tasks: Mapping[str, Any],
    candidates: Sequence[Candidate],
    seeds: int | Iterable[int] | None,
    steps: int | None,
    by_episode: bool,
    shared: dict[str, Any],
) -> list[Job]:
    """A job for each task, once nothing is left that would stop its runs."""
    protocols = []
    for name, task in tasks.items():
        with _naming(name, tasks):
            kind = next((each for each in PROTOCOLS if isinstance(task, each.tasks)), None)
            if kind is None:
                raise InputError(f"task must be a task, such as SignFlips(), not {task!r}.")
            kind = EpisodicControl if by_episode else kind
            protocols.append(
                kind(task=task, steps=task.length if steps is None else steps, **shared)
            )
    if len({each.measure.is_reward for each in protocols}) > 1:
        raise InputError("Tasks that are scored by losses and by rewards need separate sweeps.")
    are_seeded = [any(map(each.is_seeded, candidates)) for each in protocols]
    numbers = len(candidates) * sum(each.record_size for each in protocols)
    chosen = _seeds(seeds, any(task.seeded for task in tasks.values()), any(are_seeded), numbers)
    has_one_width = len({task.width for task in tasks.values()}) == 1
    jobs = []
    for name, protocol, is_seeded in zip(tasks, protocols, are_seeded, strict=True):
        width = protocol.task.width
        own = candidates if has_one_width else [each.with_inputs(width) for each in candidates]
        with _naming(name, tasks):
            for candidate in own:
                protocol.check(candidate)
        jobs.append(Job(protocol, own, chosen if is_seeded else chosen[:1]))
    return jobs


@contextmanager
def _naming(name: str, tasks: Mapping[str, Any]) -> Iterator[None]:
    """Among several tasks, an error says which one it is about."""
    try:
        yield
    except InputError as error:
        if len(tasks) == 1:
            raise
        raise InputError(f"{name}: {error}") from error


def _seeds(
    seeds: int | Iterable[int] | None, streams_vary: bool, runs_vary: bool, numbers_each: int
) -> list[int]:
    if seeds is None:
        seeds = 30 if streams_vary else 1
    if not isinstance(seeds, Iterable):
        check_whole("seeds", seeds, 1)
        seeds = range(seeds)
    chosen = seeds if isinstance(seeds, range) else list(seeds)
    if len(chosen) * numbers_each > MAX_NUMBERS:
        raise InputError(
            f"The curves of {len(chosen):,} seeds of these runs would take over 4 GB. "
            "Use fewer tasks, settings, seeds, points or watched weights."
        )
    if not chosen:
        raise InputError("seeds is an empty list.")
    if len(chosen) > 1 and not runs_vary:
        raise InputError(
            "A table in its own order is the same for every seed, so intervals over seeds would "
            "mean nothing. Use one seed, or shuffle the table."
        )
    return _listed("seeds", chosen)


def _listed(name: str, values: Any) -> list[int]:
    if not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of whole numbers, not {values!r}.")
    listed = list(values)
    for value in listed:
        check_whole(f"Each of {name}", value, 0)
    if len(set(listed)) < len(listed):
        raise InputError(f"{name} has the same number twice.")
    return [int(value) for value in listed]
