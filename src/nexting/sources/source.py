"""The text of a file or a pipe as it arrives: uncompressed, in UTF-8, with plain line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import select
import stat
import sys
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from threading import Event
from typing import Any

from nexting.errors import InputError

STANDARD_INPUT = "-"
POLL_SECONDS = 0.05
GATHER_SECONDS = 0.02  # the longest that a row waits for others to share its block
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
PARQUET, ZIP = b"PAR1", b"PK\x03\x04"

Name = str | os.PathLike[str]


class StoppedError(Exception):
    """Reading was asked to stop before the input ended."""


def is_file(path: Name) -> bool:
    """Whether the input can be read twice, as a pipe cannot."""
    return str(path) != STANDARD_INPUT and Path(path).is_file()


class Source:
    """One input. With `follow`, a file ends only when it is replaced or truncated."""

    def __init__(
        self, path: Name, encoding: str = "utf-8", follow: bool = False, stop: Event | None = None
    ) -> None:
        self.path = path
        self.name = "standard input" if str(path) == STANDARD_INPUT else str(path)
        self.encoding = encoding
        self.follow = follow and is_file(path)
        self.stop = stop or Event()
        self.share: float | None = None  # of the file that has been read

    def chunks(self, size: Callable[[], int]) -> Generator[bytes]:
        """Pieces of about `size()` bytes, or less if that is all there is for now."""
        after_return = False
        for chunk in self._decoded(size):
            if after_return:
                chunk = chunk.removeprefix(b"\n")
            after_return = chunk.endswith(b"\r")
            if b"\r" in chunk:
                chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield chunk

    def _decoded(self, size: Callable[[], int]) -> Iterator[bytes]:
        chunks = self._uncompressed(size)
        try:
            if codecs.lookup(self.encoding).name == "utf-8":
                yield from _without_mark(chunks)  # checked where it is parsed, which is quicker
            else:
                "".encode(self.encoding)  # refuses codecs that are not for text
                yield from _without_mark(map(str.encode, codecs.iterdecode(chunks, self.encoding)))
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not a known encoding.") from None
        except UnicodeError as error:
            raise undecodable(self.name, self.encoding) from error

    def _uncompressed(self, size: Callable[[], int]) -> Iterator[bytes]:
        with _Arrivals(self) as arrivals:
            stream: Any = io.BufferedReader(arrivals)
            start = stream.peek(8)
            if start.startswith(ZIP):
                raise InputError(f"{self.name} is a zip archive or a workbook. Export it as CSV.")
            if start.startswith(PARQUET) and b"\x15" in start[4:5]:
                yield from self._parquet()
                return
            for magic, decompressor in DECOMPRESSORS.items():
                if start.startswith(magic):
                    stream = decompressor(stream)
            try:
                while chunk := arrivals.gather(stream, size()):
                    self.share = arrivals.share()
                    yield chunk
            except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
                raise InputError(f"{self.name} is truncated or damaged: {error}.") from error

    def _parquet(self) -> Iterator[bytes]:
        from nexting.sources.parquet import parquet_as_csv

        if self.follow or not is_file(self.path):
            raise InputError(f"{self.name} is Parquet, which cannot be piped or followed.")
        for chunk, share in parquet_as_csv(Path(self.path)):
            if self.stop.is_set():
                raise StoppedError
            self.share = share
            yield chunk


def undecodable(place: str, encoding: str = "UTF-8") -> InputError:
    return InputError(
        f"{place} is not {encoding} text. Name its encoding with --encoding, "
        "such as --encoding cp1252 or --encoding utf-16."
    )


def _without_mark(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Drop a byte-order mark, however the first bytes were divided."""
    start = b""
    for chunk in chunks:
        start += chunk
        if not codecs.BOM_UTF8.startswith(start):
            yield start.removeprefix(codecs.BOM_UTF8)
            break
    yield from chunks


class _Arrivals(io.RawIOBase):
    """Raw bytes, waited for in short steps so that a request to stop is heard."""

    file: io.FileIO | None = None

    def __init__(self, source: Source) -> None:
        self.source = source
        piped = str(source.path) == STANDARD_INPUT
        self.file = io.FileIO(sys.stdin.fileno() if piped else source.path, closefd=not piped)
        self.descriptor = self.file.fileno()
        self.regular = stat.S_ISREG(os.fstat(self.descriptor).st_mode)
        self.position = 0

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        if self.file:
            self.file.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        assert self.file
        while not self.source.stop.is_set() and not self._ready(POLL_SECONDS):
            if self._replaced() and not self._ready(0):
                return 0
        if self.source.stop.is_set():
            raise StoppedError
        count = self.file.readinto(buffer) or 0
        self.position += count
        return count

    def gather(self, stream: io.BufferedIOBase, size: int) -> bytes:
        """Wait for some bytes, and add those that follow at once, up to `size`."""
        if self.regular and not self.source.follow:
            return stream.read(size)
        parts = [stream.read1(size)]
        deadline = time.monotonic() + GATHER_SECONDS
        while parts[-1] and (size := size - len(parts[-1])) and time.monotonic() < deadline:
            if not self._ready(0.001):
                break
            try:
                parts.append(stream.read1(size))
            except StoppedError:
                break  # what has been taken from a pipe cannot be read again, so it goes on
        return b"".join(parts)

    def share(self) -> float | None:
        size = os.fstat(self.descriptor).st_size
        return self.position / size if size and self.regular and not self.source.follow else None

    def _ready(self, seconds: float) -> bool:
        """Whether a read would return at once. If not, this has waited for up to `seconds`."""
        if not self.regular:  # Windows cannot ask this of a pipe, so there the read itself waits
            return os.name == "nt" or bool(select.select([self.descriptor], [], [], seconds)[0])
        if not self.source.follow or os.fstat(self.descriptor).st_size > self.position:
            return True
        time.sleep(seconds)
        return False

    def _replaced(self) -> bool:
        if not self.source.follow:
            return False
        try:
            named = Path(self.source.path).stat()
        except FileNotFoundError:
            return False  # renamed, and its successor is not there yet
        same = os.path.samestat(named, os.fstat(self.descriptor))
        return not same or named.st_size < self.position
