"""Which files make up a log, and reading them once each, through rotations and restarts."""

import math
import os
import re
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from threading import Event

from nexting.cowrie.events import parse
from nexting.cowrie.merging import Batch, Block, bounded, interleave, merge
from nexting.errors import InputError
from nexting.runs.prefetch import prefetch
from nexting.sources.bookmarks import Bookmarks, Prefix
from nexting.sources.lines import LineReader, Lines
from nexting.sources.source import Source, is_file
from nexting.state import Saveable

LIVE_NAME = "cowrie.json"
ROTATED = re.compile(r"\d{4}[-_]?\d\d?[-_]?\d\d?|\.(\d+|gz|bz2|xz)$")
LONGEST_LINE = 4 << 20
BLOCK_BYTES = 1 << 21
HEARTBEAT = 1.0  # seconds
SEARCHED_LINES = 1000  # for a file's first event
NO_EVENTS = (
    "Found no Cowrie events. Name Cowrie's JSON log, cowrie.json, which has one JSON object on "
    "each line, in UTF-8, with an eventid, a timestamp and a session."
)


class Place(Saveable):
    """How far the logs have been read."""

    def __init__(self) -> None:
        self.bookmarks = Bookmarks()
        self.since: float | None = None  # a rotated file that begins before this is not wanted


@dataclass(frozen=True)
class LogFile:
    path: Path
    status: os.stat_result
    start: float | None  # the time of its first event, if it has one
    first_line: bytes

    @property
    def version(self) -> tuple[int, ...]:
        return self.status.st_dev, self.status.st_ino, self.status.st_size, self.status.st_mtime_ns


class _LogReader(LineReader):
    def _chunks(self, source: Source) -> Generator[bytes]:
        """Without the zeros that open a file whose writer kept its place through a truncation."""
        with closing(super()._chunks(source)) as chunks:
            if first := next(filter(None, (chunk.lstrip(b"\0") for chunk in chunks)), None):
                yield first
                yield from chunks


class _RotatedError(Exception):
    """A name has come to mean another file since the files were listed."""


class Logs:
    """The events in files, folders and pipes that `place` has not yet passed.

    With `rotations`, a named file brings along the files that it has been rotated into since the
    first run: they hold what was logged while nothing was reading.
    """

    def __init__(self, paths: Sequence[Path], place: Place, stop: Event, rotations: bool) -> None:
        self.pipes = [path for path in paths if not is_file(path) and not path.is_dir()]
        self.folders = [path for path in paths if path.is_dir()]
        self.named = [path for path in paths if is_file(path)]
        self.place, self.stop, self.rotations = place, stop, rotations
        self.reader = _LogReader(
            place.bookmarks,
            stop,
            block_bytes=BLOCK_BYTES,
            longest_line=LONGEST_LINE,
            skip_long=True,
        )
        self.open_files = 0
        self.finished: set[tuple[int, ...]] = set()
        self.passed_over: dict[Path, str] = {}  # files that are not read, and why
        self.files = self._list()
        if not self.pipes and not any(file.start for file in self.files):
            self._check_empty()

    def _check_empty(self) -> None:
        """A new log may be empty, or halfway through its first line. Anything else is no log."""
        reader = replace(self.reader, bookmarks=None)
        texts = (lines.data for path in self.named for lines in reader.read(path))
        if any(t.strip() and (t.endswith(b"\n") or not t.startswith(b"{")) for t in texts):
            raise InputError(NO_EVENTS)
        if (
            not self.named
            and self.folders
            and not any((f / LIVE_NAME).exists() for f in self.folders)
        ):
            raise InputError(f"There is no Cowrie log in {self.folders[0]}. Look for {LIVE_NAME}.")

    def read(self, follow: bool = False) -> Generator[Batch]:
        """Advance the bookmarks by each batch's marks before asking for the next.

        While nothing is being logged, empty batches come now and then.
        """
        live = self._live_files() if follow else []
        yield from self._catch_up(self.pipes, [])
        if live:
            yield from self._follow(live)

    def _list(self) -> list[LogFile]:
        self.passed_over.clear()
        named = self._look_at(self.named)
        found = self._look_at([path for folder in self.folders for path in _files_in(folder)])
        for file in found:
            if file.start is None and file.status.st_size:
                self.passed_over.setdefault(file.path, "it holds no Cowrie events.")
        files = named + [file for file in found if file.start is not None]
        return self._without_copies(files + self._rotated(named))

    def _rotated(self, named: list[LogFile]) -> list[LogFile]:
        if not self.rotations:
            return []
        names = {path.parent: set[str]() for path in self.named}
        for path in self.named:
            names[path.parent].add(path.name)
        beside = [
            path
            for folder, stems in names.items()
            for path in _files_in(folder)
            if path.name not in stems and path.name.startswith(tuple(stems))
        ]
        dated = [(file.start, file) for file in self._look_at(beside) if file.start is not None]
        if self.place.since is None:
            after_all = math.nextafter(max((start for start, _ in dated), default=0), math.inf)
            self.place.since = min([after_all, *(file.start for file in named if file.start)])
        return [file for start, file in dated if start >= self.place.since]

    def _look_at(self, paths: Sequence[Path]) -> list[LogFile]:
        files = []
        for path in paths:
            with suppress(FileNotFoundError):  # rotated away this moment
                status = path.stat()
                files.append(LogFile(path, status, *self._first_event(path)))
        return files

    def _first_event(self, path: Path) -> tuple[float | None, bytes]:
        reader = replace(self.reader, bookmarks=None, block_bytes=1 << 12)
        with closing(self._lines(path, reader)) as blocks:
            for lines in blocks:
                texts = lines.data.split(b"\n")
                for line, time in zip(texts, parse(lines.data)["time"].tolist(), strict=False):
                    if time:
                        return time, line
                if lines.first_line > SEARCHED_LINES or lines.too_long:
                    break
        return None, b""

    def _lines(self, path: Path, reader: LineReader) -> Generator[Lines]:
        try:
            yield from bounded(reader.read(path))
        except (InputError, PermissionError) as error:
            if path in self.named or path in self.pipes:
                raise
            self.passed_over[path] = str(error)  # such as an archive that is still being written

    def _without_copies(self, files: list[LogFile]) -> list[LogFile]:
        """Of files that open with the same event, such as a log and its gzip, the longest."""
        copies: dict[object, list[LogFile]] = {}
        for file in files:
            copies.setdefault(file.first_line or file.path, []).append(file)
        kept = []
        for same in copies.values():
            kept.append(longest := max(same, key=self._length) if same[1:] else same[0])
            for copy in (file for file in same if file.version != longest.version):
                self.passed_over[copy.path] = f"it begins as {longest.path} does."
        return kept

    def _length(self, file: LogFile) -> int:
        reader = replace(self.reader, bookmarks=None)
        return sum(len(lines.data) for lines in self._lines(file.path, reader))

    def _catch_up(self, pipes: Sequence[Path], leaving: Sequence[Path]) -> Iterator[Batch]:
        streams = [(-math.inf, bounded(self.reader.read(pipe))) for pipe in pipes]
        while not self.stop.is_set():
            files = [f for f in self.files if f.version not in self.finished]
            files = [file for file in files if file.path not in leaving]
            merged = merge([*streams, *((file.start or 0, self._unread(file)) for file in files)])
            with prefetch(merged, self.stop) as batches, suppress(_RotatedError):
                yield from (batch or Batch(parse(b"")) for batch in batches)
                self.finished.update(file.version for file in files)
                return
            self.files = self._list()

    def _unread(self, file: LogFile) -> Iterator[Lines]:
        self._share_memory(+1)
        try:
            blocks = self._lines(file.path, self.reader)
            first = next(blocks, None)
            if not os.path.samestat(file.status, file.path.stat()):
                raise _RotatedError
            if first and self._was_begun(file, first):
                self.passed_over[file.path] = "it is a part of a log that has been read."
                return
            yield from chain([first] if first else [], blocks)
        except FileNotFoundError:
            raise _RotatedError from None
        finally:
            self._share_memory(-1)
        if self.stop.is_set():
            raise _RotatedError  # not its end, so the other files must not run on ahead of it

    def _was_begun(self, file: LogFile, first: Lines) -> bool:
        """Whether a file that no bookmark fits opens with the same event as one that was read.

        Copy-and-truncate leaves such a copy whenever an event is logged between its two steps.
        """
        if not file.first_line or first.start is None or first.start.read.size:
            return False
        marks = list(self.place.bookmarks.marks.values())  # another thread advances them
        return Prefix().plus(file.first_line) in (mark.opening for mark in marks)

    def _share_memory(self, opened: int) -> None:
        """The more files overlap in time, the smaller the block that each one holds."""
        self.open_files += opened
        self.reader.block_bytes = BLOCK_BYTES // min(max(self.open_files // 2, 1), 32)

    def _live_files(self) -> list[Path]:
        """The logs whose names show no rotation, or failing that the last one named."""
        logs = {file.path for file in self.files}
        inside = [path for folder in self.folders for path in _files_in(folder)]
        given = [*self.named, *(p for p in inside if p in logs or p.name == LIVE_NAME)]
        live = list(
            {path.resolve(): path for path in given if not ROTATED.search(path.name)}.values()
        )
        if self.folders and not live:
            raise InputError(f"There is no {LIVE_NAME} to follow in {self.folders[0]}.")
        return live or self.named[-1:]

    def _follow(self, paths: Sequence[Path]) -> Iterator[Batch]:
        logs = [bounded(self.reader.read(path, follow=True)) for path in paths]
        with ThreadPoolExecutor(len(logs)) as pool:
            try:
                reading = {pool.submit(next, log, None): log for log in logs}
                while reading:
                    done = wait(reading, HEARTBEAT, FIRST_COMPLETED).done
                    arrived = {reading.pop(future): future.result() for future in done}
                    blocks = {log: Block(lines) for log, lines in arrived.items() if lines}
                    yield from self._with_rotated_first(list(blocks.values()), paths)
                    reading |= {pool.submit(next, log, None): log for log in blocks}
            finally:
                self.stop.set()

    def _with_rotated_first(self, blocks: list[Block], live: Sequence[Path]) -> Iterator[Batch]:
        if any(block.lines.first_line == 1 for block in blocks):
            # The file before may have grown after its last read, or come and gone unseen.
            self.files = self._list()
            yield from self._catch_up([], leaving=live)
        yield interleave(blocks) if blocks and not self.stop.is_set() else Batch(parse(b""))


def _files_in(folder: Path) -> list[Path]:
    """Not those in folders below, where Cowrie keeps what attackers upload."""
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
