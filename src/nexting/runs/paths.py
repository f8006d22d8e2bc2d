"""Checks on a run's files, made before anything is read or written."""

import os
import stat
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nexting.errors import InputError
from nexting.sources.streams import STANDARD_INPUT, Name

STANDARD_OUTPUT = "-"
STREAMED = ("--predictions", "--alerts")  # written line by line, so a pipe will do


def is_standard_output(name: Name | None) -> bool:
    return str(name) in (STANDARD_OUTPUT, "/dev/stdout")


def check_paths(inputs: Sequence[Name], outputs: Mapping[str, Name | None]) -> None:
    """Every input exists, and every output, keyed by its flag, can be written and harms nothing."""
    taken = {_input_identity(path): "an input" for path in inputs}
    if len(streaming := [f for f in STREAMED if is_standard_output(outputs.get(f))]) > 1:
        raise InputError(f"{' and '.join(streaming)} cannot both have standard output.")
    for flag, name in outputs.items():
        if name is None:
            continue
        if flag in STREAMED and is_standard_output(name):
            with suppress(OSError):  # `>> data.csv` would feed the run its own predictions
                status = os.fstat(sys.stdout.fileno())
                if stat.S_ISREG(status.st_mode) and taken.get(_identity(status)) == "an input":
                    raise InputError("Standard output is also an input. Send it to another file.")
            continue
        path = Path(name)
        _check_writable(flag, path)
        identity = _identity(path.stat()) if path.exists() else path.resolve()
        if identity in taken:
            raise InputError(f"{flag} {path} is also {taken[identity]}. Give it another name.")
        taken[identity] = f"the file for {flag}"


def _input_identity(name: Name) -> object:
    if str(name) == STANDARD_INPUT:
        if sys.stdin is None:
            raise InputError("Standard input is closed.")
        status = os.fstat(sys.stdin.fileno())  # `< data.csv` makes that file an input
        return None if sys.stdin.isatty() else _identity(status)
    if Path(name).is_dir():
        raise InputError(f"{name} is a folder. Name the files in it.")
    return _identity(Path(name).stat())


def _identity(status: os.stat_result) -> object:
    """The same for every name of a file, hard links included."""
    return status.st_dev, status.st_ino


def _check_writable(flag: str, path: Path) -> None:
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"{flag} {path} is a folder. Name a file.")
    # These are written by replacing the file, which would destroy a device such as /dev/null.
    special = is_standard_output(path) or (path.exists() and not path.is_file())
    if special and flag not in STREAMED:
        raise InputError(f"{flag} needs an ordinary file, which {path} is not.")
    if not special and not folder.is_dir():
        raise InputError(f"{flag} {path}: the folder {folder} does not exist.")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise InputError(f"{flag} {path} cannot be written: permission denied.")
