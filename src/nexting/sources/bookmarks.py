"""How far each file has been read. Files are known by content, so may be renamed or zipped."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from nexting.errors import InputError
from nexting.sources.source import Name
from nexting.state import Saveable, Settings

MOST_FILES = 10_000
OPENING_BYTES = 1 << 16


@dataclass(frozen=True)
class Prefix(Settings):
    """The start of a text, by its length and checksum. It holds none of the text."""

    size: int = 0
    checksum: int = 0

    def plus(self, data: bytes | memoryview) -> "Prefix":
        return Prefix(self.size + len(data), crc32(data, self.checksum))


@dataclass(frozen=True)
class Bookmark(Settings):
    serial: int  # with the path, tells apart the files that have had one name
    path: str
    opening: Prefix = Prefix()  # the first lines: enough to tell an edited file from another
    read: Prefix = Prefix()
    lines: int = 0


class Bookmarks(Saveable):
    """The place reached in each of the latest files."""

    def __init__(self) -> None:
        self.marks: dict[tuple[str, int], Bookmark] = {}

    def advance(self, mark: Bookmark | None) -> None:
        """Note that everything up to `mark` has been learned. A pipe's mark is None."""
        if mark is not None:
            self.marks.pop((mark.path, mark.serial), None)
            self.marks[mark.path, mark.serial] = mark
            if len(self.marks) > MOST_FILES:
                del self.marks[next(iter(self.marks))]

    def find(self, path: Name, chunks: Iterator[bytes]) -> Bookmark:
        """The furthest place reached in the text `chunks`, or a new bookmark at its start."""
        place = str(Path(path).resolve())
        marks = list(self.marks.values())
        text = _Scan(chunks)
        alike = [m for m in sorted(marks, key=lambda m: m.opening.size) if text.opens(m.opening)]
        same = [m for m in sorted(alike, key=lambda m: m.read.size) if text.starts_with(m.read)]
        if same:
            return same[-1]
        for mark in alike:
            if mark.path == place:
                raise InputError(
                    f"{path} has changed within the {mark.lines:,} lines that this state has "
                    "already read, so its new rows cannot be told from the old. Put the new rows "
                    "in a file of their own, or start again with another --state."
                )
        return Bookmark(1 + max((mark.serial for mark in marks), default=0), place)


class _Scan:
    """One pass over a text, asked about ever longer prefixes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.head = b""
        self.head_prefix = self.prefix = Prefix()
        self.rest: memoryview | None = None

    def opens(self, opening: Prefix) -> bool:
        while len(self.head) < opening.size and (chunk := next(self.chunks, None)) is not None:
            self.head += chunk
        self.head_prefix = self.head_prefix.plus(self.head[self.head_prefix.size : opening.size])
        return self.head_prefix == opening

    def starts_with(self, prefix: Prefix) -> bool:
        if self.rest is None:
            self.rest = memoryview(self.head)
        while (lacking := prefix.size - self.prefix.size) > len(self.rest):
            self.prefix = self.prefix.plus(self.rest)
            chunk = next(self.chunks, None)
            self.rest = memoryview(chunk or b"")
            if chunk is None:
                return False
        self.prefix, self.rest = self.prefix.plus(self.rest[:lacking]), self.rest[lacking:]
        return self.prefix == prefix
