"""What the target did before in the same context: the same category, hour, or place in a cycle.

A context maps each row to a key: the value of a text column, the time of week, the row number
modulo a period, or two such things crossed. One bounded table remembers the targets under each key.
"""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats
from nexting.features.scaling import is_known

# Every row starts with these two values, so that a context can use them as it does columns.
ROW_NUMBER, START, FIRST_COLUMN = range(3)

SLOW, FAST = 0.03, 0.3  # the least rates at which a key's means move
SLOW_IF_BINARY = 0.002  # a 0 or a 1 says less than an amount does
WAYS = 4  # places in the table where a key may live
SMALLEST_TABLE, LARGEST_TABLE = 1 << 9, 1 << 18


class Part(NamedTuple):
    """A value's bin: floor(((value - origin) mod period) / width). A zero skips that step."""

    place: float
    origin: float = 0.0
    period: float = 0.0
    width: float = 0.0


UNUSED = Part(-1.0)
Cross = tuple[Part, Part]  # what a context groups rows by. The second part may be unused.

CONTEXT = np.dtype(
    [
        ("parts", "f8", (2, len(UNUSED))),
        ("salt", "u8"),  # keeps its keys apart from those of other contexts
        ("surprise", "f8"),  # how far the last target lay from what this context expected
        ("targets", "f8"),  # a short running mean of targets,
        ("levels", "f8"),  # and of their keys' usual levels
    ]
)
ENTRY = np.dtype(
    [
        ("key", "u8"),
        ("touched", "f8"),  # the number of the last row that had this key
        ("count", "f8"),
        ("level", "f8"),  # the mean target
        ("start", "f8"),  # the mean starting point of those targets
        ("recent_level", "f8"),
        ("recent_start", "f8"),
        ("effect", "f8"),  # what the model's own errors say that it still lacks here
    ]
)
NO_KEY = np.uint64(0)


class Contexts(NamedTuple):
    definitions: Any
    table: Any
    filled: Any  # how many keys have ever taken an entry
    least_rate: float  # at which a key's slow means move

    @staticmethod
    def empty(searched: int, binary: bool) -> "Contexts":
        definitions = np.zeros(searched, CONTEXT)
        definitions["parts"] = UNUSED
        table, filled = np.zeros(SMALLEST_TABLE, ENTRY), np.zeros(1, np.int64)
        return Contexts(definitions, table, filled, SLOW_IF_BINARY if binary else SLOW)

    def widened(self, places: list[int]) -> "Contexts":
        """With a context for each of these text columns."""
        more = np.zeros(len(places), CONTEXT)
        for i, place in enumerate(places):
            more[i] = definition((Part(place), UNUSED), salt=place)
        return self._replace(definitions=np.concatenate([self.definitions, more]))

    def in_use(self) -> list[Cross]:
        return [(Part(*a), Part(*b)) for a, b in self.definitions["parts"].tolist()]

    def with_room(self) -> "Contexts":
        """With the table doubled while it is crowded. Each key gains one more bit of address."""
        if not is_crowded(self):
            return self
        size = self.table.size
        table = np.zeros(2 * size, ENTRY)
        upper = (self.table["key"] & np.uint64(size)).astype(bool)
        table[np.arange(size) + size * upper] = self.table
        return self._replace(table=table).with_room()


def definition(parts: Cross, salt: int) -> tuple[Any, ...]:
    return parts, (salt + 1) * 0x9E3779B97F4A7C15 % 2**64, 0.0, np.nan, np.nan


@inline
def is_crowded(contexts: Contexts) -> bool:
    size = contexts.table.size
    return bool(size < LARGEST_TABLE and 8 * contexts.filled[0] > size)


@inline
def bin_of(value: Any, origin: float, period: float, width: float) -> Any:
    """Works on one value when compiled, and on an array when not."""
    value = value - origin
    if period > 0:
        value = value - period * np.floor(value / period)
    return np.floor(value / width) if width > 0 else value


@inline
def key_of(context: Any, row: Floats) -> np.uint64:
    key = context["salt"]
    for part in range(2):
        place, origin, period, width = context["parts"][part]
        if place >= 0:
            value = row[int(place)]
            if not is_known(value):
                return NO_KEY
            bits = np.float64(bin_of(value, origin, period, width) + 0.0).view(np.uint64)
            key = (key ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0xFF51AFD7ED558CCD)
            key = (key ^ (key >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
            key ^= key >> np.uint64(29)
    return key  # type: ignore[no-any-return]


@inline
def find(table: Any, key: np.uint64) -> int:
    """The key's entry. If it has none: -1 less the entry to take, the one least missed."""
    first = int(np.int64(key & np.uint64(table.size - WAYS)))
    stalest = first
    for i in range(first, first + WAYS):
        if table[i]["key"] == key:
            return i
        if _worth(table[i]) < _worth(table[stalest]):
            stalest = i
    return int(-1 - stalest)


@inline
def _worth(entry: Any) -> float:
    """Recency, with a head start for keys that recur, so that a flood of new keys spares them."""
    return float(entry["touched"] + 1e5 * min(entry["count"], 8.0))


@inline
def growth_of(entry: Any, lowest: float, unit: float) -> float:
    """The factor by which the target usually grows into this key, above its lowest value."""
    cushion = 0.05 * unit - lowest
    before = max(entry["start"] + cushion, 0.05 * unit)
    return float(min(max(entry["level"] + cushion, 0.0) / before, 8.0))


@inline
def remember(
    contexts: Contexts, which: int, row: Floats, y: float, lowest: float, unit: float, error: float
) -> None:
    """Add a target, and the model's error on it, to the entry of the row's key."""
    context, table, start = contexts.definitions[which], contexts.table, row[START]
    key = key_of(context, row)
    if key == NO_KEY:
        return
    i = find(table, key)
    entry = table[i if i >= 0 else -1 - i]
    if i < 0:
        contexts.filled[0] += 1
        entry["key"], entry["count"], entry["effect"] = key, 0.0, 0.0
        entry["level"] = entry["recent_level"] = y
        entry["start"] = entry["recent_start"] = start
    context["surprise"] = y - lowest - (start - lowest) * growth_of(entry, lowest, unit)
    if np.isnan(context["targets"]):
        context["targets"] = context["levels"] = y
    context["targets"] += FAST * (y - context["targets"])
    context["levels"] += FAST * (entry["level"] - context["levels"])
    entry["touched"] = row[ROW_NUMBER]
    entry["count"] += 1
    slow, fast = max(1 / entry["count"], contexts.least_rate), max(1 / entry["count"], FAST)
    entry["level"] += slow * (y - entry["level"])
    entry["start"] += slow * (start - entry["start"])
    entry["recent_level"] += fast * (y - entry["recent_level"])
    entry["recent_start"] += fast * (start - entry["recent_start"])
    entry["effect"] += max(1 / (entry["count"] + 3), SLOW) * (error - 0.05 * entry["effect"])


@kernel
def replay(contexts: Contexts, which: int, lines: Floats, lowest: float, unit: float) -> None:
    """Give a new context a past. Each line is a row, and then its target."""
    for t in range(len(lines)):
        remember(contexts, which, lines[t], lines[t, -1], lowest, unit, 0.0)
