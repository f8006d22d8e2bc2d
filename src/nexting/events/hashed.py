"""Hashed tables of a fixed size, which forget the entries met least lately and least often."""

from typing import Any

import numpy as np

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import inline
from nexting.compiler.structs import Struct
from nexting.models.encoding.contexts import WAYS
from nexting.state.shapes import require_shape


class WithTables(Struct):
    """An array whose length is named `most_...` is a table. Only the entries in use are saved."""

    @classmethod
    def _table_names(cls) -> list[str]:
        return [name for name, each in cls.arrays.items() if each.dimensions == (f"most_{name}",)]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        for name in self._table_names():
            table, places = state[name], np.flatnonzero(state[name]["key"])
            is_full = 2 * len(places) > len(table)  # then a copy would only cost memory
            state[name] = (
                [np.arange(len(table)), table] if is_full else [places, table.take(places)]
            )
        return state

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        tables = {}
        for name in self._table_names():
            (places, entries), size = attributes[name], attributes[f"most_{name}"]
            if size < WAYS or size.bit_count() > 1:
                raise ValueError(f"a hashed table cannot have {size} entries")
            require_shape(f"the places of {name}", places, (len(entries),), np.int64)
            require_shape(name, entries, places.shape, self.arrays[name].dtype)
            tables[name] = np.zeros(size, entries.dtype)
            tables[name][places] = entries
        super().__setstate__(attributes | tables)


def fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


def require_places(places: Any, size: int, least: int = 0) -> None:
    if np.any((places < least) | (places >= size)):
        raise ValueError("an index lies outside its array")


@inline
def hashed(key: np.uint64, value: int) -> np.uint64:
    return mix(key + np.uint64(value) * np.uint64(0xD1B54A32D192ED03) + GOLDEN)
