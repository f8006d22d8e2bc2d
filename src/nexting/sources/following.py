"""Opening each input where it was left, and following a log through rotation and rewriting."""

import os
import time
from collections.abc import Collection, Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from nexting.errors import InputError
from nexting.sources import formats, rotation
from nexting.sources.bookmarks import Bookmark, Found, find
from nexting.sources.lines import LONGEST_LINE, Lines, Splitter
from nexting.sources.pipes import POLL_SECONDS
from nexting.sources.position import Position
from nexting.sources.streams import Name, RewrittenError, Stream

BLOCK_BYTES = 1 << 20
QUIET_SECONDS, MOST_QUIET_WAITS = 0.05, 40  # for a file that is being rewritten


@dataclass
class Follower:
    """Opens inputs. Its reader moves `position` on, and may change `block_bytes` between blocks."""

    position: Position | None = None  # None keeps no places, and so reads everything
    stop: Event = field(default_factory=Event)
    encoding: str = "utf-8"
    sheet: str = ""
    block_bytes: int = BLOCK_BYTES
    longest_line: int = LONGEST_LINE
    skip_long: bool = False
    poll: float = POLL_SECONDS
    passed_over: dict[Path, str] = field(default_factory=dict)  # files that were not read, and why
    serial: int = 0  # the highest that this has given out
    reading: set[int] = field(default_factory=set)  # the serials of the files being read

    def open(self, path: Name, optional: bool = False) -> "Source":
        """Damage to an `optional` file, which the user did not name, is only noted."""
        return Source(self, Stream(path, self.encoding, self.stop, self.sheet), optional)

    def one(self, path: Name, optional: bool = False) -> Generator["Source"]:
        """A file by itself, opened when it is wanted."""
        with closing(self.open(path, optional)) as source:
            yield source.locate()

    def watch(self, log: Name) -> None:
        """Note which rotated files are there already, and so were not asked for."""
        place, position = _place(log), self.position
        if position and place not in position.rotated_until and not self.latest_mark(log):
            self._note_rotations(log, rotation.siblings(Path(log)).values())

    def sources(
        self, log: Name, follow: bool = False, leaving: Collection[int] = ()
    ) -> Generator["Source"]:
        """What a watched log has been rotated into, and then the log. With `follow`, for ever.

        Files whose inodes are in `leaving` are already being read by someone else.
        """
        while True:
            # Opened before its siblings are listed, so that no rotation can fall in between.
            with closing(self.open(log)) as live, ExitStack() as stack:
                live.locate()
                if live.stream.is_file and not live.goes_on(self.latest_mark(log)):
                    siblings = rotation.siblings(Path(log))
                    inodes = {live.stream.status.st_ino, *leaving}
                    siblings = {p: s for p, s in siblings.items() if s.st_ino not in inodes}
                    if rotated := self._rotated(Path(log), siblings, inodes, stack):
                        yield from (source.locate() for source in rotated)
                        live.locate().succeeds = True
                    if not self.passed_over.keys() & siblings:
                        self._note_rotations(log, siblings.values())
                live.follow = follow and live.stream.is_file
                yield live
            if not live.follow:
                return
            self._wait_until_quiet(Path(log))
            leaving = ()

    def has_rotated(self, log: Name) -> bool:
        return bool(self._newer(log, rotation.siblings(Path(log))))

    def _rotated(
        self,
        log: Path,
        siblings: dict[Path, os.stat_result],
        inodes: set[int],
        stack: ExitStack,
    ) -> list["Source"]:
        """The file that was being read, and then any that came and went unseen."""
        if not self.position:
            return []
        newer, mark = self._newer(log, siblings), self.latest_mark(log)
        is_gone = mark and mark.inode not in inodes
        renamed = rotation.with_inode(log.parent, mark.inode) if mark and is_gone else None
        known: list[Source] = []
        unseen: list[Source] = []
        for path in dict.fromkeys([*newer, *list(siblings)[-1:], *filter(None, [renamed])]):
            with suppress(FileNotFoundError, PermissionError):
                source = stack.enter_context(closing(self.open(path, optional=True))).locate()
                if source.found and not known:
                    # Compression can make a new file of one that is older than this.
                    unseen = [other for other in unseen if not rotation.is_archive(other.path)]
                if source.found:
                    known.append(source)
                elif path in newer and (known or _place(log) in self.position.rotated_until):
                    unseen.append(source)
        patterns = {rotation.pattern_of(source.path) for source in known}
        return known + [
            source
            for source in unseen
            if rotation.is_named_after(source.path, log)
            or rotation.pattern_of(source.path) in patterns
        ]

    def _newer(self, log: Name, siblings: dict[Path, os.stat_result]) -> list[Path]:
        until = self.position.rotated_until.get(_place(log), 0) if self.position else 0
        return [path for path, status in siblings.items() if status.st_mtime_ns > until]

    def _note_rotations(self, log: Name, siblings: Collection[os.stat_result]) -> None:
        if self.position:
            noted = self.position.rotated_until
            until = max([noted.get(_place(log), 0), *(status.st_mtime_ns for status in siblings)])
            self.position = replace(self.position, rotated_until=noted | {_place(log): until})

    def latest_mark(self, log: Name) -> Bookmark | None:
        place, marks = _place(log), self.position.bookmarks.values() if self.position else ()
        return next((mark for mark in reversed(list(marks)) if mark.path == place), None)

    def _wait_until_quiet(self, path: Path) -> None:
        size, waits = -1, 0
        while not self.stop.is_set():
            with suppress(FileNotFoundError):
                before, size, waits = size, path.stat().st_size, waits + 1
                if size == before or waits > MOST_QUIET_WAITS:
                    return
            time.sleep(QUIET_SECONDS)


def _place(path: Name) -> str:
    """A link that is pointed at each new file is one log, so only its folder is resolved."""
    return str(Path(path).parent.resolve() / Path(path).name)


class Source:
    """An open input, and where its unread part starts."""

    def __init__(self, follower: Follower, stream: Stream, optional: bool) -> None:
        self.follower, self.stream, self.optional = follower, stream, optional
        self.path, self.name = Path(stream.path), stream.name
        self.follow = False
        self.succeeds = False  # the file that had its name is known to have been rotated away
        self.rewritten = False  # it was left because its content changed
        self.serial = 0
        self.found: list[Found] = []  # the bookmarks that lie in it, the furthest last
        self.edited = False  # it opens as its namesake did, which is known by its bookmark alone
        self.namesake = False  # some file of this name has been read

    def close(self) -> None:
        self.stream.close()

    def locate(self) -> "Source":
        follower = self.follower
        if not follower.position:
            return self
        marks = follower.position.bookmarks.values()
        if self.stream.is_file and marks:
            with closing(self._text()) as text:
                # A copy that is read beside its original is another file.
                idle = [mark for mark in marks if mark.serial not in follower.reading]
                self.found, alike = find(idle, text)
            place = _place(self.path)
            while self.found and not self._is_surely(self.found[-1].mark):
                self.found.pop()
            self.namesake = any(mark.path == place for mark in marks)
            self.edited = not self.found and any(m.path == place and not m.rows_seen for m in alike)
        if self.found and follower.position.is_furthest(self.found[-1].mark):
            self.serial = self.found[-1].mark.serial
        else:
            self.serial = follower.serial = 1 + max(follower.serial, follower.position.last_serial)
        return self

    def _is_surely(self, mark: Bookmark) -> bool:
        """Whether this is the bookmark's file. Content shows that, unless it never changes."""
        position, latest = self.follower.position, self.follower.latest_mark(self.path)
        is_renamed = mark.inode == self.stream.status.st_ino and mark.path != _place(self.path)
        is_own = self.optional or is_renamed or (latest and latest.serial == mark.serial)
        return bool(is_own or (position and position.is_telling(mark)))

    def goes_on(self, mark: Bookmark | None) -> bool:
        return bool(mark and self.found and mark.serial == self.found[-1].mark.serial)

    @property
    def start(self) -> Bookmark | None:
        if not (self.follower.position and self.stream.is_file):
            return None
        mark = self.found[-1].mark if self.found else Bookmark(self.serial, "")
        inode = self.stream.status.st_ino
        return replace(mark, serial=self.serial, path=_place(self.path), inode=inode)

    def lines(self) -> Generator[Lines | None]:
        """The unread lines. None says that there are no more for now."""
        self.follower.reading.add(self.serial)
        try:
            yield from self._split(self.start, self.follower.poll if self.follow else None)
        except RewrittenError:
            self.rewritten = True
        finally:
            self.follower.reading.discard(self.serial)

    def first_lines(self) -> Generator[Lines | None]:
        """A file's lines from its start, for a header that lies before the unread ones."""
        return self._split(None, None)

    def _split(self, start: Bookmark | None, poll: float | None) -> Generator[Lines | None]:
        follower = self.follower
        splitter = Splitter(self.stream, start, follower.longest_line, follower.skip_long)
        with closing(self._chunks(poll)) as chunks, suppress(_DamagedError):
            yield from splitter.split(chunks)

    def _text(self) -> Generator[bytes]:
        if not self.optional and self.stream.format() == formats.PARQUET:
            from nexting.sources.parquet import parquet_text

            yield from parquet_text(self.stream)
        else:
            with suppress(_DamagedError):
                yield from self._chunks(None)

    def _chunks(self, poll: float | None) -> Generator[bytes]:
        follower = self.follower
        try:
            yield from self.stream.chunks(
                lambda: min(follower.block_bytes, follower.longest_line), poll
            )
        except InputError as error:
            if not self.optional:
                raise
            follower.passed_over[self.path] = str(error)  # such as an archive being written
            raise _DamagedError from error


class _DamagedError(Exception):
    """The rest of an optional file cannot be read."""
