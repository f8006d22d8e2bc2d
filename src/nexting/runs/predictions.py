"""The predictions file: CSV that a spreadsheet will not run, kept in step with the saved state."""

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
NO_FORMULAS = pl.col(pl.String).str.replace(FORMULA, "'$1")
CONTROL = r"[\p{Cc}&&[^\t\n]]"


@dataclass(frozen=True)
class FileEnd(Settings):
    """Where a predictions file ended when the state was saved, and its last bytes there."""

    size: int
    tail: Prefix


class PredictionFile:
    """Opened by the first `write`, so that a run that fails at once leaves an old file alone.

    With `resumed`, lines are added to the file. Those after `written` came after the last save of a
    run that was killed: they are cut, since the same rows are about to be predicted again.
    """

    def __init__(
        self, path: Path | None, resumed: bool = False, written: FileEnd | None = None
    ) -> None:
        self.path = path
        self.resumed = resumed
        self.written = written
        self.file: BinaryIO | None = None
        self.on_disk = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.file and not is_standard_output(self.path):
            self.file.close()

    def write(self, frame: pl.DataFrame) -> None:
        """Add lines. A frame with no rows makes sure of the header."""
        if self.path is not None:
            header = b"" if self.file else _csv(pl.DataFrame([frame.columns], orient="row"))
            self.write_lines(_csv(frame), header)

    def write_lines(self, lines: bytes, header: bytes = b"") -> None:
        """Add lines of any format."""
        if self.path is None:
            return
        if self.file is None:
            self.file = self._open(self.path, header)
        rest = memoryview(lines)
        while rest:  # an unbuffered standard output may take only a part
            rest = rest[self.file.write(rest) :]
        self.file.flush()

    def sync(self) -> FileEnd | None:
        """Put the lines safely on disk. Keep the result in the state that is saved next."""
        if self.path is None or self.file is None or not self.on_disk:
            return self.written
        os.fsync(self.file.fileno())
        return _written(self.path, os.fstat(self.file.fileno()).st_size)

    def _open(self, path: Path, header: bytes) -> BinaryIO:
        if is_standard_output(path):
            file = sys.stdout.buffer
        else:
            if self.resumed and path.is_file() and path.stat().st_size:
                self._rewind(path, header)
                self.on_disk = True
                return path.open("ab")
            file = path.open("wb")
            self.on_disk = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        file.write(header)
        return file

    def _rewind(self, path: Path, header: bytes) -> None:
        with path.open("r+b") as file:
            if file.read(len(header)) != header:
                raise InputError(
                    f"{path} does not hold this run's predictions, so they cannot be added to it. "
                    "Give --predictions another name."
                )
            if self.written and self.written == _written(path, self.written.size):
                file.truncate(self.written.size)
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            if file.read(1) not in b"\n":
                file.write(b"\n")


def _written(path: Path, size: int) -> FileEnd:
    with path.open("rb") as file:
        file.seek(max(0, size - TAIL_BYTES))
        return FileEnd(size, Prefix().plus(file.read(min(size, TAIL_BYTES))))


def _csv(frame: pl.DataFrame) -> bytes:
    """Text that would be a formula gets the apostrophe that marks it as text."""
    if pl.String in frame.dtypes:
        frame = frame.with_columns(NO_FORMULAS.str.replace_all(CONTROL, "\ufffd"))
    lines = BytesIO()
    frame.write_csv(lines, include_header=False)
    return lines.getvalue()
