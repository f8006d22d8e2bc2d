"""Target encoding: what the target did before in the same category, hour, or place in a cycle.

A context maps each row to a key: the value of a text column, the time of week, the tick modulo a
period, or two such things crossed. One bounded table remembers each series' targets under each key.
"""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.hashing import GOLDEN
from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.features.scaling import is_known
from nexting.models.encoding.calendar import day_of_month, month_of
from nexting.models.example import LAST_TARGET
from nexting.state import array

SLOW, FAST = 0.03, 0.3  # the least rates at which a key's effect and its recent means move
WAYS = 4  # places in the table where a key may live
SMALLEST_TABLE, LARGEST_TABLE = 1 << 9, 1 << 18
LARGEST_SHARED_TABLE = 1 << 22  # for many series
BY_MONTH, BY_DAY_OF_MONTH = -1.0, -2.0  # periods that only the calendar can tell


class Part(NamedTuple):
    """A value's bin: floor(((value - origin) mod period) / width). A zero skips that step."""

    place: float
    origin: float = 0.0
    period: float = 0.0
    width: float = 0.0


UNUSED = Part(-1.0)
Cross = tuple[Part, Part]  # what a context groups rows by. The second part may be unused.

# `surprise` is how far the last target lay from what a context expected. `targets` is a short
# running mean of targets, and `levels` one of their keys' usual levels.
RECENT = np.dtype([(name, np.float64) for name in ("surprise", "targets", "levels")], align=True)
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
    ],
    align=True,
)
NO_KEY = np.uint64(0)


class Contexts(Struct):
    least_rate: float  # at which a key's slow means move
    filled: int  # how many keys have ever taken an entry
    definitions: Floats = array("contexts", 2, len(UNUSED))
    salts: Any = array("contexts", dtype=np.uint64)  # which keep contexts' keys apart
    recent: Any = array("series", "contexts", dtype=RECENT, fill=(0.0, np.nan, np.nan))
    table: Any = array("entries", dtype=ENTRY)

    def __init__(self, count: int, least_rate: float) -> None:
        self.least_rate = least_rate
        self.allocate(series=1, contexts=count, entries=SMALLEST_TABLE)
        self.definitions[:] = UNUSED

    def _restore(self) -> None:
        if self.table.size < SMALLEST_TABLE or self.table.size.bit_count() > 1:
            raise ValueError(f"a table of contexts cannot have {self.table.size} entries")

    def define(self, context: int, parts: Cross, salt: int) -> None:
        self.definitions[context], self.salts[context] = parts, (salt + 1) * int(GOLDEN) % 2**64
        self.recent[:, context] = 0.0, np.nan, np.nan

    def crosses(self) -> list[Cross]:
        return [(Part(*a), Part(*b)) for a, b in self.definitions.tolist()]

    def make_room(self) -> None:
        """Double the table while it is crowded. Each key gains one more bit of address."""
        while self.is_crowded():
            size, old = self.table.size, self.table
            self.table = np.zeros(2 * size, ENTRY)
            self.table[np.arange(size) + size * (old["key"] & np.uint64(size)).astype(bool)] = old

    @inline
    def is_crowded(self) -> bool:
        largest = LARGEST_TABLE if len(self.recent) == 1 else LARGEST_SHARED_TABLE
        return bool(self.table.size < largest and 8 * self.filled > self.table.size)

    @inline
    def key_of(self, context: int, series: int, row: Floats) -> np.uint64:
        if self.definitions[context, 0, 0] < 0:
            return NO_KEY
        key = self.salts[context] + np.uint64(series) * np.uint64(0xD1B54A32D192ED03)
        for part in range(2):
            place, origin, period, width = self.definitions[context, part]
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
    def remember(
        self,
        context: int,
        series: int,
        row: Floats,
        y: float,
        lowest: float,
        unit: float,
        error: float,
        now: int,
    ) -> None:
        """Add a target, and the model's error on it, to the entry of the row's key."""
        key, start = self.key_of(context, series, row), row[LAST_TARGET]
        if key == NO_KEY:
            return
        i, recent = find(self.table, key), self.recent[series, context]
        entry = self.table[i if i >= 0 else -1 - i]
        if i < 0:
            self.filled += 1
            entry.key, entry.count, entry.effect = key, 0.0, 0.0
            entry.level = entry.recent_level = y
            entry.start = entry.recent_start = start
        recent.surprise = y - lowest - (start - lowest) * growth_of(entry, lowest, unit)
        if np.isnan(recent.targets):
            recent.targets = recent.levels = y
        recent.targets += FAST * (y - recent.targets)
        recent.levels += FAST * (entry.level - recent.levels)
        entry.touched = now
        entry.count += 1
        slow, fast = max(1 / entry.count, self.least_rate), max(1 / entry.count, FAST)
        entry.level += slow * (y - entry.level)
        entry.start += slow * (start - entry.start)
        entry.recent_level += fast * (y - entry.recent_level)
        entry.recent_start += fast * (start - entry.recent_start)
        entry.effect += max(1 / (entry.count + 3), SLOW) * (error - 0.05 * entry.effect)


@inline
def bin_of(value: Any, origin: float, period: float, width: float) -> Any:
    """Works on one value when compiled, and on an array when not."""
    value = value - origin
    if period > 0:
        value = value - period * np.floor(value / period)
    elif period < 0:
        return month_of(value) % 12 if period == BY_MONTH else day_of_month(value)
    return np.floor(value / width) if width > 0 else value


@inline
def find(table: Any, key: np.uint64) -> int:
    """The key's entry. If it has none: -1 less the entry to take, the one least missed."""
    first = int(np.int64(key & np.uint64(table.size - WAYS)))
    stalest, least = first, np.inf
    for i in range(first, first + WAYS):
        if table[i].key == key:
            return i
        # Recency, with a head start for keys that recur, so that a flood of new keys spares them.
        worth = table[i].touched + 1e5 * min(table[i].count, 8.0)
        if worth < least:
            stalest, least = i, worth
    return int(-1 - stalest)


@inline
def growth_of(entry: Any, lowest: float, unit: float) -> float:
    """The factor by which the target usually grows into this key, above its lowest value."""
    cushion = 0.05 * unit - lowest
    before = max(entry.start + cushion, 0.05 * unit)
    return float(min(max(entry.level + cushion, 0.0) / before, 8.0))
