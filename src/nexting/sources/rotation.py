"""The files that a log has been rotated into, found by their names."""

import os
import re
from contextlib import suppress
from pathlib import Path

_ARCHIVE = r"\.(?:gz|bz2|xz)$"
_STAMP = r"[-_.]\d[-_.:T\d]*"
_ROTATED = re.compile(rf"\d{{4}}[-_]?\d\d?[-_]?\d\d?|\.\d+$|{_ARCHIVE}")


def looks_rotated(path: Path) -> bool:
    """Whether a name has a date, a rotation number or an archive's suffix."""
    return bool(_ROTATED.search(path.name))


def is_archive(path: Path) -> bool:
    return bool(re.search(_ARCHIVE, path.name))


def files_in(folder: Path) -> list[Path]:
    """Not those in folders below, where a honeypot keeps what attackers upload."""
    return sorted(path for path in folder.iterdir() if path.name[0] != "." and path.is_file())


def with_inode(folder: Path, inode: int) -> Path | None:
    """Where a file is now, after renaming."""
    with suppress(OSError), os.scandir(folder) as entries:
        return next((Path(e) for e in entries if e.inode() == inode and e.is_file()), None)
    return None


def siblings(log: Path) -> dict[Path, os.stat_result]:
    """Such as app.log.2.gz, app.log-20240131 and app-2024-01-31.log, the oldest first."""
    name, stem, suffix = map(re.escape, (log.name, log.stem, log.suffix))
    fits = re.compile(rf"(?:{name}(?:{_STAMP}|\.old)|{stem}{_STAMP}{suffix})(?:{_ARCHIVE})?")
    found = {}
    with suppress(PermissionError):  # a folder may be searchable and not readable
        for path in map(log.with_name, filter(fits.fullmatch, os.listdir(log.parent))):  # noqa: PTH208
            with suppress(FileNotFoundError):  # rotated away this moment
                if path.is_file():
                    found[path] = path.stat()
    return dict(sorted(found.items(), key=lambda item: _age(item[0].name[len(log.stem) :])))


def is_named_after(path: Path, log: Path) -> bool:
    """app.log.1 is surely a part of app.log, but shop_2.csv may be no part of shop.csv."""
    return path.name.startswith(log.name)


def pattern_of(path: Path) -> str:
    return re.sub(r"\d+", "0", re.sub(_ARCHIVE, "", path.name))


def _age(stamp: str) -> list[int]:
    """Dates count up towards the newest file, and rotation numbers down."""
    numbers = [int(digits) for digits in re.findall(r"\d+", re.sub(_ARCHIVE, "", stamp))]
    return [-numbers[0]] if len(numbers) == 1 and numbers[0] < 1000 else numbers
