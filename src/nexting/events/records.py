"""Rows of any fields, as the arrays that the compiled loop reads. A field may hold anything."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Indices
from nexting.events.cells import (
    ADDRESS,
    BLANK,
    CLIENT,
    COMMAND,
    DATE,
    DIGEST,
    FIELD,
    IGNORED,
    IP,
    KEYLESS,
    MALFORMED,
    NUMBER,
    PASSWORD,
    SHOWN,
    SKIPPED,
    USERNAME,
    Text,
    digest_of,
    paired,
    read_cells,
)
from nexting.events.profile import Profile
from nexting.events.times import Times
from nexting.tables.json_lines import DEEPEST
from nexting.tables.names import fold

Row = dict[str, Any]

MOST_ITEMS = 8  # of a list of objects
MOST_REMEMBERED = 100_000  # names, over all the sets of them that are cached
ABSENT = -1

EVENT = np.dtype(
    [
        ("time", "f8"),
        *((name, "i8") for name in ("flags", "start", "stop")),  # the last two, of its cells
        *((name, "i8") for name in ("key", "address", "kind", "client")),  # codes
        *((name, "i8") for name in ("username", "password", "command", "details")),  # digests
    ]
)


@dataclass(frozen=True)
class Events:
    """Indexing chooses events, and leaves their cells where they are."""

    records: Any  # of `EVENT`
    shown: Any  # for each event: its kind, its address and the profile's labels, as text
    rows: Any  # as they were read
    cells: Any
    text: Text
    names: dict[int, str]  # of the fields

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, which: Any) -> "Events":
        return replace(
            self, records=self.records[which], shown=self.shown[which], rows=self.rows[which]
        )

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        names: dict[int, str] = {}
        pieces, cell_count, text_size = [], 0, 0
        for part in parts:
            first, last = part.records["start"].min(), part.records["stop"].max()
            records, cells = part.records.copy(), part.cells[first:last].copy()
            start, stop = (cells["start"][0], cells["stop"][-1] + 1) if len(cells) else (0, 0)
            for end in "start", "stop":
                records[end] += cell_count - first
                cells[end] += text_size - start
            pieces.append((records, part.shown, part.rows, cells, part.text[start:stop]))
            cell_count, text_size = cell_count + len(cells), text_size + stop - start
            names |= part.names
        records, shown, rows, cells, text = map(np.concatenate, zip(*pieces, strict=True))
        return cls(records, shown, rows, cells, text, names)


def field_code(name: str) -> int:
    return crc32(fold(name).encode(errors="replace")) >> 1


class Block:
    """Some rows, with their fields at hand as columns."""

    def __init__(self, rows: list[Row], layouts: "_Layouts") -> None:
        for e, row in enumerate(rows):
            try:
                "".join(row.values())
            except TypeError:
                rows[e] = dict(_flat("", row, 0))
        self.rows, shapes = rows, list(map(tuple, rows))
        packed = list(map(layouts.__getitem__, shapes))
        fields = np.frombuffer(b"".join([*packed, bytes(FIELD.itemsize)]), FIELD)
        self.names = {code: name for shape in set(shapes) for code, name in layouts.names[shape]}
        # One more cell, with no text, stands for a field that an event lacks.
        values = [*chain.from_iterable(map(dict.values, rows)), ""]
        self.cells, self.text = read_cells(values)
        self.cells["field"], self.cells["roles"] = fields["field"], fields["roles"]
        self.fields, self.roles = fields["field"].copy(), fields["roles"].copy()
        self.values = np.fromiter(values, object, len(values))
        self.sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        self.owners = np.repeat(np.arange(len(rows)), self.sizes)
        self.found: dict[str, Indices] = {}

    def first(self, are_wanted: Any) -> Indices:
        """Each event's first cell among these."""
        places, wanted = np.full(len(self.rows), ABSENT), np.flatnonzero(are_wanted[:-1])[::-1]
        places[self.owners[wanted]] = wanted
        return places

    def places(self, name: str) -> Indices:
        if name not in self.found:
            self.found[name] = self.first(self.fields == field_code(name))
        return self.found[name]

    def column(self, name: str) -> Any:
        return self.values[self.places(name)]

    def has_role(self, roles: int) -> Any:
        return self.first(self.roles & roles) != ABSENT

    def mapped(self, name: str, function: Callable[[str], Any], dtype: Any = np.int64) -> Any:
        """A function of a field's text, which is called once for each distinct one."""
        texts = self.column(name).tolist()
        results = {text: function(text) for text in set(texts)}
        return np.fromiter(map(results.__getitem__, texts), dtype, len(texts))


class _Layouts(dict[tuple[str, ...], bytes]):
    """The fields and roles for each set of names, of which most logs have only a few."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.names: dict[tuple[str, ...], list[tuple[int, str]]] = {}
        self.fields: dict[str, tuple[int, int]] = {}
        self.size = 0

    def __missing__(self, shape: tuple[str, ...]) -> bytes:
        for name in set(shape).difference(self.fields):
            self.fields[name] = field_code(name), self.profile.roles(fold(name))
        fields = [self.fields[name] for name in shape]
        self.names[shape] = [(code, name) for (code, _), name in zip(fields, shape, strict=True)]
        self[shape], self.size = np.array(fields, FIELD).tobytes(), self.size + len(shape)
        return self[shape]


class EventReader:
    def __init__(self, profile: Profile, date_format: str = "") -> None:
        self.profile, self.times = profile, Times(date_format)
        self.layouts = _Layouts(profile)

    def read(self, rows: list[Row], blank: Sequence[int] = ()) -> Events:
        """An empty row is malformed, unless it is one of the `blank` ones."""
        if self.layouts.size > MOST_REMEMBERED:
            self.layouts = _Layouts(self.profile)
        profile, block = self.profile, Block(rows, self.layouts)
        records, codes = np.zeros(len(rows), EVENT), block.cells["code"]
        records["stop"] = np.cumsum(block.sizes)
        records["start"] = records["stop"] - block.sizes
        records["time"] = self.times.read(block.column(profile.time).tolist())
        keys = [codes[block.places(name)] for name in profile.key]
        records["key"] = keys[0]
        for key in keys[1:]:
            records["key"] = paired(records["key"], key)
        records["kind"] = codes[block.places(profile.kind)] & DIGEST
        flags = profile.flags(block) | KEYLESS * (keys[-1] == 0)
        records["flags"] = np.where(np.isnan(records["time"]), MALFORMED, flags)
        records["flags"][list(blank)] = BLANK
        records["time"][records["flags"] & MALFORMED > 0] = np.nan
        addresses = self._addresses(block)
        records["address"] = paired(codes[addresses], 0)
        _summarise(records, block.cells)

        shown = np.empty((len(rows), 2 + len(profile.labels)), object)
        shown[:, 0] = profile.kinds(block)
        for i, places in enumerate([addresses, *map(block.places, profile.labels)], 1):
            shown[:, i] = block.values[places]
        objects = np.fromiter(block.rows, object, len(rows))
        return Events(records, shown, objects, block.cells, block.text, block.names)

    def _addresses(self, block: Block) -> Indices:
        """A field that only has an address's usual name must also hold one. It is safe to show."""
        are_named = block.roles & ADDRESS > 0
        if not self.profile.address:
            are_ips = block.cells["spells"] == IP
            block.cells["roles"][are_named & ~are_ips] &= ~ADDRESS
            are_named &= are_ips
            block.cells["roles"][are_named] |= SHOWN
        keys = block.places(self.profile.key[0])
        if self.profile.within and not self.profile.address:
            return keys
        places = block.first(are_named)
        return places if self.profile.address else np.where(places == ABSENT, keys, places)


@kernel
def _summarise(records: Any, cells: Any) -> None:
    """`details` is a digest of all of an event's own words, in whatever order they come."""
    for event in records:
        for cell in cells[event["start"] : event["stop"] if not event["flags"] & SKIPPED else 0]:
            roles, digest = cell["roles"], digest_of(cell["field"], cell["code"])
            if roles & IGNORED:
                continue
            if roles & CLIENT:
                event["client"] = paired(cell["code"], 0) if roles & SHOWN else digest
            if roles & USERNAME:
                event["username"] = digest
            if roles & PASSWORD:
                event["password"] = digest
            if roles & COMMAND:
                event["command"] = digest
            if roles & PASSWORD or cell["spells"] not in (NUMBER, IP, DATE):
                event["details"] = (event["details"] + digest) & DIGEST


def _flat(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    """Nested fields are named as in `http.url`. A list of plain values is one text."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, bool):
        yield name, json.dumps(value)
    elif isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        yield name, ", ".join(map(str, value))
    elif value is not None and depth < DEEPEST:
        items = value.items() if isinstance(value, dict) else enumerate(value[:MOST_ITEMS])
        for key, inner in items:
            inner_name = f"{name}.{key}" if depth else str(key)
            if isinstance(inner, str):
                yield inner_name, inner
            else:
                yield from _flat(inner_name, inner, depth + 1)
