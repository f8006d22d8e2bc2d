"""Finished runs, kept in SQLite, whose transactions leave the file whole after a kill."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Floats
from nexting.errors import StateError

FILE_NAME = "finished.sqlite"


class Store:
    """Records by seed, and by a key that stands for everything else that a run depends on."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self.commit = database, database.commit
        database.execute(
            "CREATE TABLE IF NOT EXISTS records "
            "(key TEXT, seed INT, record BLOB, device TEXT, PRIMARY KEY (key, seed))"
        )

    def fill(
        self, keys: Sequence[str], seeds: Sequence[int], records: Floats, done: NDArray[np.bool_]
    ) -> set[str]:
        """Copy each finished run into `records`, and mark it in `done`. Returns their devices."""
        columns, devices = {seed: column for column, seed in enumerate(seeds)}, set()
        query = "SELECT seed, record, device FROM records WHERE key = ?"
        for row, key in enumerate(keys):
            for seed, record, device in self.database.execute(query, [key]):
                if seed in columns:
                    records[row, columns[seed]] = np.frombuffer(record, "<f8")
                    done[row, columns[seed]] = True
                    devices.add(device)
        return devices

    def add(self, keys: Sequence[str], seeds: Sequence[int], records: Floats, device: str) -> None:
        """Runs by key and seed, which the next `commit` makes lasting."""
        rows = (
            (key, seed, record.tobytes(), device)
            for key, by_seed in zip(keys, records.astype("<f8"), strict=True)
            for seed, record in zip(seeds, by_seed, strict=True)
        )
        self.database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", rows)


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    path = folder / FILE_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StateError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield Store(database)
    except sqlite3.OperationalError as error:
        raise StateError(f"Cannot keep finished runs in {path}: {error}.") from error
    except sqlite3.DatabaseError as error:
        raise StateError(f"{path} is damaged ({error}). Delete it to start afresh.") from error
