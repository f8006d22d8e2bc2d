"""How far a file has been read. Files are known by content, so may be renamed or zipped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple
from zlib import crc32

from nexting.state import Settings

OPENING_BYTES = 4096


@dataclass(frozen=True)
class Prefix(Settings):
    """The start of a text, by its length and checksum. It holds none of the text."""

    size: int = 0
    checksum: int = 0

    def plus(self, data: bytes | memoryview) -> "Prefix":
        return Prefix(self.size + len(data), crc32(data, self.checksum))


@dataclass(frozen=True)
class Bookmark(Settings):
    serial: int  # the file's own, which it keeps when it grows or is renamed
    path: str
    inode: int = 0  # by which it is found after renaming
    opening: Prefix = Prefix()  # enough to rule out most other files quickly
    read: Prefix = Prefix()
    lines: int = 0
    rows_seen: int = 0  # in all files, once the rows up to here had been

    def plus(self, data: bytes | memoryview, lines: int) -> "Bookmark":
        is_opening = self.read.size < OPENING_BYTES
        opening = self.read.plus(data[: OPENING_BYTES - self.read.size]) if is_opening else None
        read = self.read.plus(data)
        return replace(self, opening=opening or self.opening, read=read, lines=self.lines + lines)


class Found(NamedTuple):
    mark: Bookmark
    torn: bool  # the last line that was read has since been made longer


def find(marks: list[Bookmark], chunks: Iterator[bytes]) -> tuple[list[Found], list[Bookmark]]:
    """The marks that lie in the text, the furthest last, and those of files that opened alike."""
    text = _Scan(chunks)
    openings = text.checksums({mark.opening.size for mark in marks})
    alike = [mark for mark in marks if openings.get(mark.opening.size) == mark.opening.checksum]
    ordered = sorted(alike, key=lambda mark: mark.read.size)
    return [Found(m, text.is_within_line()) for m in ordered if text.starts_with(m.read)], alike


class _Scan:
    """One pass over a text, asked about ever longer prefixes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.head = self.last = b""
        self.prefix = Prefix()
        self.rest: memoryview | None = None

    def checksums(self, sizes: set[int]) -> dict[int, int]:
        """Those of its first so many bytes, as far as it has them. Ask this first."""
        while len(self.head) < max(sizes, default=0) and (chunk := next(self.chunks, b"")):
            self.head += chunk
        found, done, checksum = {}, 0, 0
        for size in sorted(size for size in sizes if size <= len(self.head)):
            found[size] = checksum = crc32(self.head[done:size], checksum)
            done = size
        return found

    def starts_with(self, prefix: Prefix) -> bool:
        while (lacking := prefix.size - self.prefix.size) and (rest := self._rest()):
            passed, self.rest = rest[:lacking], rest[lacking:]
            self.prefix, self.last = self.prefix.plus(passed), bytes(passed[-1:])
        return self.prefix == prefix

    def is_within_line(self) -> bool:
        return self.last != b"\n" and bytes(self._rest()[:1]) not in b"\n"

    def _rest(self) -> memoryview:
        if self.rest is None:
            self.rest = memoryview(self.head)
        self.rest = self.rest or memoryview(next(self.chunks, b""))
        return self.rest
