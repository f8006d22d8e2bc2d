"""Files of lines, such as the predictions, kept in step with the saved state."""

import os
import stat
import sys
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Self

import polars as pl

from nexting.errors import InputError
from nexting.runs.paths import is_standard_output
from nexting.sources.bookmarks import Prefix
from nexting.state import Settings

TAIL_BYTES = 4096
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED = r"^'([+\-]\d+(\.\d+)?)$"  # a label such as -1, which is only a number
NO_FORMULAS = pl.col(pl.String).str.replace(FORMULA, "'$1").str.replace(SIGNED, "$1")
CONTROL = r"[\p{Cc}\u202a-\u202e\u2066-\u2069&&[^\t\n]]"  # and what reverses the text around it


@dataclass(frozen=True)
class FileEnd(Settings):
    """Where an output ended when the state was saved, and its last bytes there."""

    size: int
    tail: Prefix


class OutputFile:
    """Opened by the first `write`, so that a run that fails at once leaves an old file alone.

    With `resumed`, lines are added to the file. Those after `written` came after the last save of a
    run that was killed: they are cut, since the same rows are about to be predicted again.
    """

    def __init__(self, path: Path, flag: str, resumed: bool, written: FileEnd | None) -> None:
        self.path, self.flag, self.resumed, self.written = path, flag, resumed, written
        self.file: BinaryIO | None = None
        self.on_disk = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.file and not is_standard_output(self.path):
            self.file.close()

    def write(self, lines: pl.DataFrame | bytes) -> None:
        """Add lines. A frame is CSV that a spreadsheet will not run, under one header."""
        header = b""
        if isinstance(lines, pl.DataFrame):
            header = b"" if self.file else _header(lines)
            lines = _csv(lines)
        self.file = self.file or self._open(header)
        rest = memoryview(lines)
        while rest:  # an unbuffered standard output may take only a part
            rest = rest[self.file.write(rest) :]
        self.file.flush()

    def end(self) -> FileEnd | None:
        if self.file is None:
            return self.written if self.resumed else FileEnd(0, Prefix())
        return _written(self.path, os.fstat(self.file.fileno()).st_size) if self.on_disk else None

    def sync(self) -> None:
        if self.file and self.on_disk:
            os.fsync(self.file.fileno())

    def rewind(self, end: FileEnd | None) -> None:
        """Take back the lines after an earlier end, if this is the file that had it."""
        if self.file and self.on_disk:
            self.file.close()
            self.file, self.resumed = None, True
        self.written = end

    def _open(self, header: bytes) -> BinaryIO:
        if is_standard_output(self.path):
            file = sys.stdout.buffer
        else:
            if self.resumed and self.path.is_file() and self._cut_back(header):
                self.on_disk = True
                return self.path.open("ab")
            file = self.path.open("wb")
            self.on_disk = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        file.write(header)
        return file

    def _cut_back(self, header: bytes) -> bool:
        """Whether any lines are left."""
        with self.path.open("r+b") as file:
            if file.read(len(header)) not in (header, b""):
                raise InputError(
                    f"{self.path} does not hold this run's lines, so they cannot be added to it. "
                    f"Give {self.flag} another name."
                )
            if self.written and self.written == _written(self.path, self.written.size):
                file.truncate(self.written.size)
            file.seek(max(0, (size := file.seek(0, os.SEEK_END)) - 1))
            if file.read(1) not in b"\n":
                file.write(b"\n")
            return size > 0


def _written(path: Path, size: int) -> FileEnd:
    with path.open("rb") as file:
        file.seek(max(0, size - TAIL_BYTES))
        return FileEnd(size, Prefix().plus(file.read(min(size, TAIL_BYTES))))


def whole_csv(frame: pl.DataFrame) -> bytes:
    return _header(frame) + _csv(frame)


def _header(frame: pl.DataFrame) -> bytes:
    return _csv(pl.DataFrame([frame.columns], orient="row"))


def _csv(frame: pl.DataFrame) -> bytes:
    """Text that would be a formula gets the apostrophe that marks it as text."""
    if pl.String in frame.dtypes:
        frame = frame.with_columns(NO_FORMULAS.str.replace_all(CONTROL, "\ufffd"))
    lines = BytesIO()
    frame.write_csv(lines, include_header=False)
    return lines.getvalue()
