"""Which series each row belongs to."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.models.encoding.columns import Column, Name, Table
from nexting.state import Saveable

MOST_SERIES = 100_000
UNKNOWN = 0  # a series that is only asked about, and that has no past

Names = Name | Sequence[Name] | None


def names_in(setting: Names) -> tuple[Name, ...]:
    """A setting that is one column's name, or a list of them."""
    if setting is None:
        return ()
    return tuple(dict.fromkeys(setting)) if isinstance(setting, list | tuple | set) else (setting,)


def key_of(codes: Iterable[Any]) -> Any:
    """One number for some columns' codes, which are whole numbers or arrays of them."""
    key = 0
    for code in codes:
        key = (key * 0x2545F4914F6CDD1D + code) & (1 << 62) - 1
    return key


class SeriesIndex(Saveable):
    """Numbers each combination of some columns' values, from 1, in the order that they came."""

    def __init__(self, names: tuple[Name, ...]) -> None:
        self.names = names
        self.numbers: dict[int, int] = {}

    def _restore(self) -> None:
        if [*self.numbers.values()] != [*range(1, 1 + len(self.numbers))]:
            raise ValueError("the series are not numbered in order")

    def __len__(self) -> int:
        return len(self.numbers)

    def keys_of(self, table: Table) -> Indices:
        given = {column.name for column in table.columns}
        if (absent := [name for name in self.names if name not in given]) and len(table.values):
            raise InputError(f"There is no column {absent[0]!r}, which tells the series apart.")
        places = {column: j for j, column in enumerate(table.columns)}
        found = (places.get(Column(name, "category")) for name in self.names)
        codes = (np.zeros(len(table.values)) if j is None else table.values[:, j] for j in found)
        return key_of(np.nan_to_num(each).astype(np.int64) for each in codes)  # type: ignore[no-any-return]

    def find(self, table: Table, limit: int = MOST_SERIES) -> tuple[Indices, dict[int, int]]:
        """Each row's series, and the numbers that this gives to new ones. Empty with no series."""
        if not self.names:
            return np.zeros(0, np.int64), {}
        keys, firsts, places = np.unique(self.keys_of(table), True, True)
        numbers = np.array([self.numbers.get(key, UNKNOWN) for key in keys.tolist()], np.int64)
        new = np.flatnonzero(numbers == UNKNOWN)
        new = new[np.argsort(firsts[new])]
        numbers[new] = 1 + len(self) + np.arange(new.size)
        if len(self) + new.size > limit:
            raise InputError(
                f"{' and '.join(map(repr, self.names))} would make {len(self) + new.size:,} "
                f"series, which is over the limit of {limit:,}."
            )
        return numbers[places], dict(zip(keys[new].tolist(), numbers[new].tolist(), strict=True))

    def look_up(self, table: Table) -> Indices:
        """Each row's series, of those that are known."""
        numbers = self.find(table, limit=1 << 62)[0]
        return np.where(numbers > len(self), UNKNOWN, numbers)
