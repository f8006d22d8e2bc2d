"""The text of a file or a pipe as it arrives: uncompressed, in UTF-8, with plain line ends.

Text comes in chunks. An empty chunk says that there is no more for now.
"""

import codecs
import io
import lzma
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from threading import Event
from typing import Any

from nexting.errors import InputError
from nexting.sources import formats
from nexting.sources.pipes import POLL_SECONDS, Pipe, StoppedError

STANDARD_INPUT = "-"
GATHER_SECONDS = 0.02  # the longest that a row waits for others to share its chunk
CHECKED_BYTES = 4096  # at the start of a followed file, and before the place reached

Name = str | os.PathLike[str]
Size = Callable[[], int]


class RewrittenError(Exception):
    """A followed file no longer holds what was read from it."""


def is_file(path: Name) -> bool:
    """Whether the input can be read twice, as a pipe cannot."""
    return str(path) != STANDARD_INPUT and Path(path).is_file()


def undecodable(place: str, encoding: str = "UTF-8") -> InputError:
    return InputError(
        f"{place} is not {encoding} text. Name its encoding with --encoding, "
        "such as --encoding cp1252 or --encoding utf-16."
    )


class Stream:
    """An open input. A file stays the same one when it is renamed, and can be read again."""

    def __init__(self, path: Name, encoding: str, stop: Event, sheet: str = "") -> None:
        piped = str(path) == STANDARD_INPUT
        self.path, self.encoding, self.stop, self.sheet = path, encoding, stop, sheet
        self.name = "standard input" if piped else str(path)
        self.file = io.FileIO(sys.stdin.fileno() if piped else path, closefd=not piped)
        self.status = os.fstat(self.file.fileno())
        self.is_file = not piped and stat.S_ISREG(self.status.st_mode)
        self.share: float | None = None  # of the file that has been read
        self._sheet_text: bytes | None = None

    def close(self) -> None:
        self.file.close()

    def format(self) -> str:
        """That of a file. A pipe's is not known until it is read."""
        start = self._bytes_at(0, formats.START_BYTES) if self.is_file else b""
        return formats.format_of(start, self.name)

    def chunks(self, size: Size, poll: float | None = None) -> Generator[bytes]:
        """From the start, in chunks of about `size()` bytes.

        With `poll`, a file is looked at after every so many seconds, until another takes its name.
        """
        after_return = False
        for chunk in self._decoded(self._uncompressed(size, poll)):
            if after_return and chunk == b"\n":
                after_return = False
                continue
            if chunk:
                chunk = chunk.removeprefix(b"\n") if after_return else chunk
                after_return = chunk.endswith(b"\r")
            yield plain_line_ends(chunk)

    def _decoded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            "".encode(self.encoding)  # refuses codecs that are not for text
            if codecs.lookup(self.encoding).name != "utf-8" and self.format() != formats.WORKBOOK:
                chunks = _as_utf8(chunks, self.encoding)  # UTF-8 is checked where it is parsed
            yield from _without_padding(chunks)
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not a known encoding.") from None
        except UnicodeError as error:
            raise undecodable(self.name, self.encoding) from error

    def _uncompressed(self, size: Size, poll: float | None) -> Iterator[bytes]:
        try:
            chunks = self._from_file(size, poll) if self.is_file else self._from_pipe(size)
            for index, chunk in enumerate(chunks):
                if not index:  # what was compressed has a format too
                    self._require_text(formats.format_of(chunk, self.name))
                yield chunk
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name} is truncated or damaged: {error}.") from error

    def _require_text(self, kind: str) -> None:
        if kind != formats.TEXT:
            raise InputError(
                f"{self.name} is {kind}, which cannot be piped, compressed, followed or read as "
                "a log."
            )

    def _from_pipe(self, size: Size) -> Iterator[bytes]:
        with Pipe(self.file.fileno(), self.stop) as pipe:
            decompressor = formats.DECOMPRESSORS.get(formats.format_of(pipe.peek(), self.name))
            reader = decompressor(io.BufferedReader(pipe)) if decompressor else pipe
            while chunk := _gathered(reader, pipe, size()):
                yield chunk
                if not pipe.is_ready(0):
                    yield b""
                while not (decompressor or pipe.is_ready(POLL_SECONDS) or self.stop.is_set()):
                    yield b""

    def _from_file(self, size: Size, poll: float | None) -> Iterator[bytes]:
        kind = self.format()
        if kind == formats.TEXT and poll is not None:
            yield from self._growing(size, poll)
            return
        reader, source, length = self._reader(kind, poll is not None)
        while chunk := reader.read(size()):
            self._check_stop()
            self.share = source.tell() / max(length, source.tell())
            yield chunk
        while poll is not None and not self._is_replaced():  # compressed, so never appended to
            if _version(os.fstat(self.file.fileno())) != _version(self.status):
                raise RewrittenError
            yield from self._pause(poll)

    def _reader(self, kind: str, followed: bool) -> tuple[Any, Any, int]:
        """What to read, what shows how far that has gone, and the length of the latter."""
        self.file.seek(0)
        if kind == formats.WORKBOOK and not followed:
            from nexting.sources.workbooks import sheet_as_text

            if self._sheet_text is None:
                self._sheet_text = sheet_as_text(self.file.read(), self.name, self.sheet)
            text = io.BytesIO(self._sheet_text)
            return text, text, len(self._sheet_text)
        decompressor = formats.DECOMPRESSORS.get(kind)
        reader = decompressor(self.file) if decompressor else self.file
        return reader, self.file, self.status.st_size

    def _growing(self, size: Size, poll: float) -> Iterator[bytes]:
        offset, head, tail, version = 0, b"", b"", (-1, -1)
        while True:
            self._check_stop()
            replaced = self._is_replaced()
            chunk, now = self._bytes_at(offset, size()), _version(os.fstat(self.file.fileno()))
            # Checked after the read, so that no chunk of other content is ever handed on.
            kept = self._bytes_at(0, len(head)), self._bytes_at(offset - len(tail), len(tail))
            if kept != (head, tail) or (now != version and now[0] == version[0]):
                raise RewrittenError
            offset, version = offset + len(chunk), now
            head += chunk[: CHECKED_BYTES - len(head)]
            tail = (tail + chunk[-CHECKED_BYTES:])[-CHECKED_BYTES:]
            if chunk:
                yield chunk
            elif replaced:
                return
            else:
                yield from self._pause(poll)

    def _bytes_at(self, offset: int, size: int) -> bytes:
        self.file.seek(offset)
        return self.file.read(size)

    def _is_replaced(self) -> bool:
        """The writer may go on in the renamed file, until it first writes to the new one."""
        try:
            named = Path(self.path).stat()
        except FileNotFoundError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, self.status)

    def _pause(self, seconds: float) -> Iterator[bytes]:
        yield b""
        self.stop.wait(seconds)
        self._check_stop()

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise StoppedError


def plain_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _gathered(reader: Any, pipe: Pipe, size: int) -> bytes:
    """Wait for some bytes, and add those that follow at once, up to `size`."""
    parts = [reader.read1(size)]
    deadline = time.monotonic() + GATHER_SECONDS
    while parts[-1] and (size := size - len(parts[-1])) and pipe.is_ready(0.001):
        try:
            parts.append(reader.read1(size))
        except StoppedError:
            break
        if time.monotonic() > deadline:
            break
    return b"".join(parts)


def _as_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chunks:
        if (text := decoder.decode(chunk)) or not chunk:
            yield text.encode()
    decoder.decode(b"", final=True)


def _without_padding(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Drop a byte-order mark, and the zeros that open a file truncated under its writer."""
    start = b""
    for chunk in chunks:
        start = (start + chunk).lstrip(b"\0")
        if not chunk:
            yield chunk
        elif not codecs.BOM_UTF8.startswith(start):
            yield start.removeprefix(codecs.BOM_UTF8)
            break
    yield from chunks
