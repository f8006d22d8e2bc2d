"""Event logs in files, folders and pipes, as one stream in order of time with each event once."""

import math
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from nexting.errors import InputError
from nexting.sources import rotation
from nexting.sources.digests import Digests
from nexting.sources.following import Follower, Source
from nexting.sources.merging import ParsedLines, Queued, merge
from nexting.sources.overlap import Overlap
from nexting.sources.pipes import StoppedError
from nexting.sources.position import Batch
from nexting.sources.streams import is_file

BLOCK_BYTES, SMALLEST_BLOCK = 1 << 21, 1 << 12
SEARCHED_LINES = 1000  # for a file's first event


class LogFormat(Protocol):
    live_name: str  # of the log that is being written, which is followed even while it is empty

    def parse(self, source: Source) -> Generator[ParsedLines | None]:
        """The unread events of `source.lines()`, with a None wherever that has one."""

    def join(self, records: list[Any]) -> Any:
        """Several lots of records as one."""


@dataclass(frozen=True)
class LogBatch(Batch):
    records: Any = None  # None in the first batch, which only says where the logs stand

    @property
    def is_empty(self) -> bool:
        return self.records is None or not len(self.records)


class LogFile(NamedTuple):
    path: Path
    status: os.stat_result
    start: float | None  # the time of its first event, if it has one


class LogReader:
    """Reads what the follower's position has not passed. Of a folder, the files that hold events.

    With `rotations`, a live log brings along what it has been rotated into since it was last read.
    """

    def __init__(
        self, paths: Sequence[Path], form: LogFormat, follower: Follower, rotations: bool
    ) -> None:
        self.form, self.follower = form, follower
        self.pipes = [path for path in paths if not is_file(path) and not path.is_dir()]
        self.folders = [path for path in paths if path.is_dir()]
        self.named = [path for path in paths if is_file(path)]
        self.files = list(self._list())
        self.live = self._live() if rotations else []
        if not rotations and len(self.files) + len(self.pipes) < 2:
            follower.position = None  # one file can repeat no other, so no digests are needed
        for path in self.live:
            follower.watch(path)
        self.open_files = 0

    def _list(self) -> Iterator[LogFile]:
        inside = [path for folder in self.folders for path in rotation.files_in(folder)]
        for path in dict.fromkeys([*self.named, *inside]):
            try:
                file = LogFile(path, path.stat(), self._first_time(path))
            except (InputError, OSError) as error:
                if path in self.named:
                    raise
                self.follower.passed_over[path] = str(error)
                continue
            if file.start is not None or path in self.named or path.name == self.form.live_name:
                yield file
            elif file.status.st_size:
                self.follower.passed_over[path] = "it holds no events."

    def _first_time(self, path: Path) -> float | None:
        follower = replace(self.follower, position=None, block_bytes=SMALLEST_BLOCK)
        with closing(follower.open(path)) as source, closing(self.form.parse(source)) as parsed:
            for events in filter(None, parsed):
                if len(times := events.times[~np.isnan(events.times)]):
                    return float(times[0])
                if events.lines.first_line > SEARCHED_LINES or events.lines.too_long:
                    break
        return None

    def _live(self) -> list[Path]:
        """The logs whose names show no rotation, or failing that the last one named."""
        paths = (file.path for file in self.files if not rotation.looks_rotated(file.path))
        return list({path.resolve(): path for path in paths}.values()) or self.named[-1:]

    def read(self, follow: bool = False) -> Generator[LogBatch]:
        if follow and self.folders and not self.live:
            raise InputError(f"There is no {self.form.live_name} to follow in {self.folders[0]}.")
        follower, position = self.follower, self.follower.position
        follower.poll /= max(1, len(self.live))  # they wait in turn
        yield LogBatch(position=position)
        with ExitStack() as stack, suppress(StoppedError):
            logs = [(start, stack.enter_context(closing(log))) for start, log in self._logs(follow)]
            for held, horizon in merge(logs):
                taken = [(queued, queued.take(horizon)) for queued in held]
                times = np.concatenate([queued.times[places] for queued, places in taken])
                order = np.argsort(times, kind="stable") if len(taken) > 1 else slice(None)
                records = self.form.join([_rows(q.events.records, places) for q, places in taken])
                if position and follower.position:
                    digests = Digests.joined([q.digests[at] for q, at in taken if q.digests])
                    files = np.concatenate([np.full(len(at), q.serial) for q, at in taken])
                    are_events = digests[order].rows > 0
                    seen = position.seen.plus(digests[order][are_events], files[order][are_events])
                    position = replace(position, seen=seen).marked(q.mark() for q in held)
                    if all(queued.end <= horizon for queued in held):
                        position = replace(position, rotated_until=follower.position.rotated_until)
                yield LogBatch(records[order], position=position)

    def _logs(self, follow: bool) -> Iterator[tuple[float, Generator[Queued | None]]]:
        follower, listed = self.follower, {file.status.st_ino for file in self.files}
        for pipe in self.pipes:
            yield -math.inf, self._queued(follower.one(pipe))
        # Of two copies that start together, the longer is read first.
        for file in sorted(self.files, key=lambda file: -file.status.st_size):
            start = -math.inf if file.start is None else file.start
            if file.path in self.live:
                sources = follower.sources(file.path, follow, listed - {file.status.st_ino})
                yield -math.inf if follower.has_rotated(file.path) else start, self._queued(sources)
            else:
                yield start, self._queued(self._reopened(file))

    def _reopened(self, file: LogFile) -> Generator[Source]:
        """A rotation may have renumbered the file since it was listed."""
        path, inode = file.path, file.status.st_ino
        if not (path.exists() and path.stat().st_ino == inode):
            path = rotation.with_inode(path.parent, inode) or path
        yield from self.follower.one(path, optional=file.path not in self.named)

    def _queued(self, sources: Generator[Source]) -> Generator[Queued | None]:
        with closing(sources), suppress(FileNotFoundError):
            for source in sources:
                overlap = Overlap(source, dated=True) if self.follower.position else None
                self._share_memory(+1)
                for events in self.form.parse(source):
                    if events and len(events.times):
                        yield self._new(events, source, overlap)
                    elif events is None and source.follow:
                        yield None
                self._share_memory(-1)
                if overlap and overlap.old and not overlap.new:
                    self.follower.passed_over[source.path] = "its events are in another file too."

    def _new(self, events: ParsedLines, source: Source, overlap: Overlap | None) -> Queued:
        position, new = self.follower.position, np.ones(len(events.times), np.bool_)
        if not (position and overlap):
            return Queued(events, np.flatnonzero(new), None, source.serial)
        digests = Digests.of_lines(events.lines.data, events.ends, events.times)
        are_events = ~np.isnan(events.times)
        digests.rows[~are_events] = 0
        if are_events.any():
            new[are_events] = overlap.match(digests[are_events], position).new
        seen = position.seen.plus(digests[are_events & new], source.serial)
        mark = events.lines.mark(int(events.ends[-1]))
        self.follower.position = replace(position, seen=seen).marked([mark])
        return Queued(events, np.flatnonzero(new), digests, source.serial)

    def _share_memory(self, opened: int) -> None:
        """The more files overlap in time, the smaller the block that each one holds."""
        self.open_files += opened
        self.follower.block_bytes = BLOCK_BYTES // min(max(self.open_files // 2, 1), 32)


def _rows(records: Any, places: np.ndarray) -> Any:
    """Without a copy, where the places are consecutive."""
    is_span = len(places) and places[-1] - places[0] == len(places) - 1
    return records[int(places[0]) : int(places[-1]) + 1] if is_span else records[places]
