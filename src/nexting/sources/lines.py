"""Blocks of whole lines from a file or a pipe, starting after what has been read before."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from nexting.errors import InputError
from nexting.sources.bookmarks import OPENING_BYTES, Bookmark, Bookmarks, Prefix
from nexting.sources.source import Name, Source, StoppedError, is_file, undecodable

LONGEST_LINE = 16 << 20
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Lines:
    """Consecutive lines of one input. Only its very last line can lack a line end."""

    data: bytes
    name: str
    first_line: int  # 1 says that a new file has begun
    share: float | None  # of the file that has been read
    start: Bookmark | None  # the place just before `data`; None for a pipe, or with no bookmarks
    head: bytes  # the first bytes of the file
    too_long: int = 0  # lines left out just before these, under `skip_long`
    torn: bool = False  # the line before these has grown since an earlier run took it as whole

    def mark(self, size: int | None = None, opening_lines: int = 1) -> Bookmark | None:
        """The place after the first `size` bytes of `data`, or after all of it."""
        if self.start is None:
            return None
        data = self.data[:size]
        opening = b"\n".join(self.head.split(b"\n", opening_lines)[:opening_lines])
        return replace(
            self.start,
            opening=Prefix().plus(opening),
            read=self.start.read.plus(data),
            lines=self.first_line - 1 + count_lines(data),
        )

    def after(self, size: int) -> "Lines":
        """These lines without their first `size` bytes."""
        first_line = self.first_line + count_lines(self.data[:size])
        start = self.start and replace(self.start, read=self.start.read.plus(self.data[:size]))
        return replace(self, data=self.data[size:], first_line=first_line, start=start)

    def text(self) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            line = self.first_line + self.data.count(b"\n", 0, error.start)
            raise undecodable(f"Line {line:,} of {self.name}") from None


def count_lines(data: bytes) -> int:
    """A last line with no line end counts too."""
    ends = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return int(ends) + (data[-1:] not in b"\n")


@dataclass
class LineReader:
    """How to read lines. `block_bytes` may be changed between blocks."""

    bookmarks: Bookmarks | None = None
    stop: Event | None = None
    encoding: str = "utf-8"
    block_bytes: int = BLOCK_BYTES
    longest_line: int = LONGEST_LINE
    skip_long: bool = False

    def read(self, path: Name, follow: bool = False) -> Generator[Lines]:
        """The unread lines. With `follow`, also those to come, in this file and its successors.

        Reading does not move the bookmarks: call `advance` once the lines have been learned.
        """
        with suppress(StoppedError):
            while True:
                start = self._bookmark(path)
                source = Source(path, self.encoding, follow, self.stop)
                with closing(self._chunks(source)) as chunks:
                    yield from self._split(chunks, _Cursor(source, start))
                if not source.follow:
                    return

    def _chunks(self, source: Source) -> Generator[bytes]:
        return source.chunks(lambda: min(self.block_bytes, self.longest_line))

    def _bookmark(self, path: Name) -> Bookmark | None:
        if self.bookmarks is None or not is_file(path):
            return None
        with closing(self._chunks(Source(path, self.encoding, stop=self.stop))) as chunks:
            return self.bookmarks.find(path, chunks)

    def _split(self, chunks: Iterable[bytes], cursor: "_Cursor") -> Iterator[Lines]:
        pending = bytearray()
        for chunk in chunks:
            chunk = cursor.unread(chunk)
            if len(pending) + (chunk.find(b"\n") + 1 or len(chunk)) > self.longest_line:
                if not self.skip_long:
                    raise too_long(cursor.source.name, cursor.lines + 1, self.longest_line)
                cursor.leave_out(bytes(pending))
                pending.clear()
                chunk = cursor.rest_of_line(chunk)
            whole = chunk.rfind(b"\n") + 1
            if whole:
                yield cursor.take(b"".join([pending, memoryview(chunk)[:whole]]))
                pending.clear()
            pending += chunk[whole:]
        if pending or cursor.too_long or cursor.torn:
            yield cursor.take(bytes(pending))


def too_long(name: str, line: int, limit: int = LONGEST_LINE) -> InputError:
    return InputError(f"Line {line:,} of {name} is longer than the limit of {limit:,} bytes.")


class _Cursor:
    """The place reached in one input."""

    def __init__(self, source: Source, start: Bookmark | None) -> None:
        self.source = source
        self.place = start
        self.lines = start.lines if start else 0
        self.known = start.read.size if start else 0  # bytes still to pass over
        self.head = b""
        self.within_line = self.torn = False
        self.too_long = 0

    def unread(self, chunk: bytes) -> bytes:
        """The part of the next chunk that is new."""
        self.head += chunk[: OPENING_BYTES - len(self.head)]
        if self.known:
            old, chunk = chunk[: self.known], chunk[self.known :]
            self.known -= len(old)
            self.within_line = not self.known and not old.endswith(b"\n")
        if self.within_line and not self.too_long and chunk[:1] not in b"\n":
            self.torn = True
        return self.rest_of_line(chunk) if self.within_line else chunk

    def rest_of_line(self, chunk: bytes) -> bytes:
        """Pass over the end of a line whose start is gone, and return what follows it."""
        tail, end, chunk = chunk.partition(b"\n")
        self._pass(tail + end)
        self.within_line = not end
        return chunk

    def leave_out(self, start_of_line: bytes) -> None:
        self._pass(start_of_line)
        self.lines += 1
        self.too_long += 1

    def take(self, data: bytes) -> Lines:
        name, share = self.source.name, self.source.share
        lines = Lines(
            data, name, self.lines + 1, share, self.place, self.head, self.too_long, self.torn
        )
        self._pass(data)
        self.lines += count_lines(data)
        self.too_long, self.torn = 0, False
        return lines

    def _pass(self, data: bytes) -> None:
        if self.place:
            self.place = replace(self.place, read=self.place.read.plus(data))
