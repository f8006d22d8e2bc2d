"""A sweep's runs, cut into units for the workers, and kept as they finish."""

from collections.abc import Callable, Iterator, Sequence
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Floats, Indices
from nexting.experiments import executors, fingerprints
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import Protocol
from nexting.experiments.results import Results
from nexting.experiments.store import Store


class Job(NamedTuple):
    """The runs on one task."""

    protocol: Protocol
    candidates: Sequence[Candidate]
    seeds: Sequence[int]


class Unit(NamedTuple):
    """Runs that go together: these settings, on the seeds at these positions."""

    settings: Indices
    columns: Indices


class Progress:
    """A job's records so far, beginning with those that a store has."""

    def __init__(self, job: Job, store: Store | None) -> None:
        self.job, self.store = job, store
        self.records = np.empty((len(job.candidates), len(job.seeds), job.protocol.record_size))
        self.done, self.devices = np.zeros(self.records.shape[:2], bool), set[str]()
        if store:
            self.keys = fingerprints.keys(job.protocol, job.candidates)
            self.devices = store.fill(self.keys, job.seeds, self.records, self.done)
        self.reused = int(self.done.sum())

    def add(self, unit: Unit, records: Floats, device: str) -> None:
        self.records[np.ix_(*unit)], self.done[np.ix_(*unit)] = records, True
        self.devices.add(device)
        if self.store:
            keys = [self.keys[i] for i in unit.settings]
            self.store.add(keys, [self.job.seeds[j] for j in unit.columns], records, device)

    def results(self) -> Results:
        return Results(*self.job, self.records, self.reused, frozenset(self.devices))


def run_jobs(
    jobs: Sequence[Job],
    pool: executors.Pool,
    store: Store | None,
    report: Callable[[int, float], None] | None,
) -> list[Results]:
    """Make the runs that the store lacks."""
    progresses, waiting = [Progress(job, store) for job in jobs], {}
    workers = -(-pool.size // len(jobs))
    for job, progress in zip(jobs, progresses, strict=True):
        shared = pool.share(job)
        for unit in _units(~progress.done, workers, job.protocol.most_seeds(job.candidates)):
            waiting[pool.executor.submit(_run_unit, shared, *unit, pool.stop)] = progress, unit
    done, total = sum(p.reused for p in progresses), sum(p.done.size for p in progresses)
    for batch in executors.in_batches(list(waiting)):
        # What did finish is kept before another unit's error is raised.
        for future in (each for each in batch if not each.exception()):
            progress, unit = waiting.pop(future)
            progress.add(unit, *future.result())
            done += unit.settings.size * unit.columns.size
        if store:
            store.commit()
        if report:
            report(done, done / total)
        for future in batch:
            future.result()
    return [progress.results() for progress in progresses]


def _run_unit(
    job: Job, settings: Indices, columns: Indices, stop: Event | None
) -> tuple[Floats, str]:
    chosen = [job.candidates[i] for i in settings], [job.seeds[j] for j in columns]
    return job.protocol.run(*chosen, stop), job.protocol.device_name()


def _units(wanted: NDArray[np.bool_], workers: int, most_seeds: int) -> Iterator[Unit]:
    """A seed's settings stay together, to share its stream, unless that leaves workers idle."""
    groups: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(wanted.any(axis=0)):
        groups.setdefault(wanted[:, column].tobytes(), []).append(int(column))
    shares = max(1, workers // max(1, sum(map(len, groups.values()))))
    for columns in groups.values():
        settings = np.flatnonzero(wanted[:, columns[0]])
        rounds = -(-len(columns) // (most_seeds * workers))
        batches = min(rounds * workers, len(columns))
        for batch in np.array_split(columns, batches):
            for share in range(min(shares, settings.size)):
                yield Unit(settings[share::shares], batch)
