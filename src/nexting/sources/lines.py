"""Chunks of text as blocks of whole lines, starting after what has been read before."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.sources.bookmarks import Bookmark
from nexting.sources.streams import Stream, undecodable

LONGEST_LINE = 16 << 20
SLICE_BYTES = 1 << 20


@dataclass(frozen=True)
class Lines:
    """Consecutive lines of one input. Only its very last line can lack a line end."""

    data: bytes
    name: str
    first_line: int
    share: float | None  # of the file that has been read
    start: Bookmark | None  # the place just before `data`, if places are being kept
    too_long: int = 0  # lines left out just before these

    @cached_property
    def count(self) -> int:
        return count_lines(self.data)

    def mark(self, size: int) -> Bookmark | None:
        """The place after the first `size` bytes."""
        data = self.data[:size]
        count = self.count if size == len(self.data) else count_lines(data)
        return self.start and self.start.plus(data, count)

    def after(self, size: int) -> "Lines":
        """These lines without their first `size` bytes."""
        first_line = self.first_line + count_lines(self.data[:size])
        return Lines(self.data[size:], self.name, first_line, self.share, self.mark(size))

    def plus(self, more: "Lines") -> "Lines":
        return replace(self, data=self.data + more.data, share=more.share)

    def ends(self) -> Indices:
        """The offset after each line."""
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1
        return ends if self.data[-1:] in b"\n" else np.append(ends, len(self.data))

    def text(self) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            line = self.first_line + self.data.count(b"\n", 0, error.start)
            raise undecodable(f"Line {line:,} of {self.name}") from None


def count_lines(data: bytes) -> int:
    """A last line with no line end counts too."""
    return count_bytes(data, "\n") + (data[-1:] not in b"\n")


def count_bytes(data: bytes, character: str) -> int:
    """Several times as quick as `data.count`. Slices keep the scratch memory in the cache."""
    codes, code = np.frombuffer(data, np.uint8), ord(character)
    starts = range(0, len(codes), SLICE_BYTES)
    return sum(int(np.count_nonzero(codes[at : at + SLICE_BYTES] == code)) for at in starts)


class Splitter:
    """Gathers one input's chunks into lines. One that is too long is refused, or left out."""

    def __init__(
        self, stream: Stream, start: Bookmark | None, longest: int, skip_long: bool
    ) -> None:
        self.stream, self.place = stream, start
        self.longest, self.skip_long = longest, skip_long
        self.lines = start.lines if start else 0
        self.known = start.read.size if start else 0  # bytes still to pass over
        self.within_line = False
        self.too_long = 0

    def split(self, chunks: Iterable[bytes]) -> Iterator[Lines | None]:
        """None says that there are no more for now."""
        pending = bytearray()
        for chunk in chunks:
            if not chunk:
                yield None
                continue
            chunk = self._unread(chunk)
            if len(pending) + (chunk.find(b"\n") + 1 or len(chunk)) > self.longest:
                self._leave_out(bytes(pending))
                pending.clear()
                chunk = self._rest_of_line(chunk)
            if whole := chunk.rfind(b"\n") + 1:
                yield self._take(b"".join([pending, memoryview(chunk)[:whole]]))
                pending.clear()
            pending += chunk[whole:]
        if pending or self.too_long:
            yield self._take(bytes(pending))

    def _unread(self, chunk: bytes) -> bytes:
        if self.known:
            old, chunk = chunk[: self.known], chunk[self.known :]
            self.known -= len(old)
            self.within_line = not self.known and not old.endswith(b"\n")
        return self._rest_of_line(chunk) if self.within_line else chunk

    def _rest_of_line(self, chunk: bytes) -> bytes:
        """Pass over the end of a line whose start is gone, and return what follows it."""
        tail, end, chunk = chunk.partition(b"\n")
        self._pass(tail + end, 0)
        self.within_line = not end
        return chunk

    def _leave_out(self, start_of_line: bytes) -> None:
        if not self.skip_long:
            raise InputError(
                f"Line {self.lines + 1:,} of {self.stream.name} is longer than the limit of "
                f"{self.longest:,} bytes."
            )
        self._pass(start_of_line, 1)
        self.too_long += 1

    def _take(self, data: bytes) -> Lines:
        stream = self.stream
        lines = Lines(data, stream.name, self.lines + 1, stream.share, self.place, self.too_long)
        self._pass(data, lines.count)
        self.too_long = 0
        return lines

    def _pass(self, data: bytes, lines: int) -> None:
        self.lines += lines
        self.place = self.place and self.place.plus(data, lines)
