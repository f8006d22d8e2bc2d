"""Rows of any fields, as the arrays that the compiled loop reads. A field may hold anything."""

from collections.abc import Callable, Iterable, Sequence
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
    CELL,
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
    joined_texts,
    paired,
    read_cells,
    texts_of,
)
from nexting.events.profile import Profile
from nexting.events.times import Times
from nexting.tables.json_lines import DEEPEST
from nexting.tables.names import fold

Row = dict[str, Any]

MOST_ITEMS = 8  # of a list of objects
MOST_REMEMBERED = 100_000  # names, over all the sets of them that are cached
ABSENT = -1
LONGEST_LABEL = 64  # bytes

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
    spans: Any  # in the text, of each event's kind, its address and the profile's labels
    cells: Any
    text: Text
    names: dict[int, str]  # of the fields

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, which: Any) -> "Events":
        return replace(self, records=self.records[which], spans=self.spans[which])

    def shown(self, column: int, which: Any = slice(None)) -> list[str]:
        """The events' kinds, their addresses, or from 2 on one of their labels."""
        return texts_of(self.text, self.spans[which, column])

    def all_shown(self, e: int) -> list[str]:
        return texts_of(self.text, self.spans[e])

    def row(self, e: int) -> Row:
        cells = self.cells[self.records["start"][e] : self.records["stop"][e]]
        names = map(self.names.__getitem__, cells["field"].tolist())
        return dict(zip(names, texts_of(self.text, _spans(cells)), strict=True))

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
            spans = part.spans + (text_size - start)
            pieces.append((records, spans, cells, part.text[start:stop]))
            cell_count, text_size = cell_count + len(cells), text_size + stop - start
            names |= part.names
        records, spans, cells, text = map(np.concatenate, zip(*pieces, strict=True))
        return cls(records, spans, cells, text, names)


def field_code(name: str) -> int:
    return crc32(fold(name).encode(errors="replace")) >> 1


class Block:
    """Some rows, with their fields at hand as columns."""

    def __init__(self, chunks: Iterable[list[Row]], layouts: "_Layouts") -> None:
        """Each chunk is let go before the next is made, so that its objects stay in the cache."""
        parts, size = [], 0
        packed: list[bytes] = []
        for rows in chunks:
            try:
                cells, text = read_cells(_values(rows))
            except TypeError:
                cells, text = read_cells(_values(rows := list(map(_flattened, rows))))
            packed += map(layouts.__getitem__, map(tuple, rows))
            cells["start"] += size
            cells["stop"] += size
            parts.append((cells, text))
            size += len(text)
        parts.append(read_cells([""]))  # which stands for a field that an event lacks
        parts[-1][0][["start", "stop"]] = size, size
        # As bytes, since NumPy copies records field by field.
        self.cells = np.concatenate([cells.view(np.uint8) for cells, _ in parts]).view(CELL)
        self.text = np.concatenate([text for _, text in parts])
        fields = np.frombuffer(b"".join([*packed, bytes(FIELD.itemsize)]), FIELD)
        self.names = dict(chain.from_iterable(layouts.names[each] for each in set(packed)))
        self.cells["field"], self.cells["roles"] = fields["field"], fields["roles"]
        self.fields, self.roles = fields["field"].copy(), fields["roles"].copy()
        self.sizes = np.fromiter(map(len, packed), np.int64, len(packed)) // FIELD.itemsize
        self.owners = np.repeat(np.arange(len(packed)), self.sizes)
        self.found: dict[str, Indices] = {}
        self.distinct: dict[str, tuple[list[str], Indices]] = {}

    def first(self, are_wanted: Any) -> Indices:
        """Each event's first cell among these."""
        places, wanted = np.full(len(self.sizes), ABSENT), np.flatnonzero(are_wanted[:-1])[::-1]
        places[self.owners[wanted]] = wanted
        return places

    def places(self, name: str) -> Indices:
        if name not in self.found:
            self.found[name] = self.first(self.fields == field_code(name))
        return self.found[name]

    def spans(self, places: Indices) -> Indices:
        return _spans(self.cells.take(places))

    def texts(self, places: Indices) -> list[str]:
        return texts_of(self.text, self.spans(places))

    def has_role(self, roles: int) -> Any:
        return self.first(self.roles & roles) != ABSENT

    def has_object(self, name: str) -> Any:
        """Whether each event has a value in a field within this one."""
        prefix = f"{fold(name)}."
        inner = [code for code, each in self.names.items() if fold(each).startswith(prefix)]
        return self.first(np.isin(self.fields, inner) & (self.cells["code"] != 0)) != ABSENT

    def mapped(self, name: str, function: Callable[[str], Any], dtype: Any = np.int64) -> Any:
        """A function of a field's text, which is called once for each distinct one."""
        if name not in self.distinct:
            places = self.places(name)
            _, first, which = np.unique(self.cells["code"][places], True, True)
            self.distinct[name] = self.texts(places[first]), which
        texts, which = self.distinct[name]
        return np.array(list(map(function, texts)), dtype)[which]


class _Layouts(dict[tuple[str, ...], bytes]):
    """The fields and roles for each set of names, of which most logs have only a few."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.names: dict[bytes, list[tuple[int, str]]] = {}
        self.fields: dict[str, tuple[int, int]] = {}
        self.size = 0

    def __missing__(self, shape: tuple[str, ...]) -> bytes:
        for name in set(shape).difference(self.fields):
            self.fields[name] = field_code(name), self.profile.roles(fold(name))
        fields = [self.fields[name] for name in shape]
        self[shape] = packed = np.array(fields, FIELD).tobytes()
        self.names[packed] = [(code, name) for (code, _), name in zip(fields, shape, strict=True)]
        self.size += len(shape)
        return packed


class EventReader:
    def __init__(self, profile: Profile, date_format: str = "") -> None:
        self.profile, self.times = profile, Times(date_format)
        self.layouts = _Layouts(profile)

    def read(self, chunks: Iterable[list[Row]], blank: Sequence[int] = ()) -> Events:
        """An empty row is malformed, unless it is one of the `blank` ones."""
        if self.layouts.size > MOST_REMEMBERED:
            self.layouts = _Layouts(self.profile)
        profile, block = self.profile, Block(chunks, self.layouts)
        records, codes = np.zeros(len(block.sizes), EVENT), block.cells["code"]
        records["stop"] = np.cumsum(block.sizes)
        records["start"] = records["stop"] - block.sizes
        records["time"] = self.times.read(
            joined_texts(block.text, block.spans(block.places(profile.time)))
        )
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

        labels = [addresses, *map(block.places, profile.labels)]
        spans = np.stack([profile.kinds(block), *map(block.spans, labels)], axis=1)
        spans[..., 1] = np.minimum(spans[..., 1], spans[..., 0] + LONGEST_LABEL)
        return Events(records, spans, block.cells, block.text, block.names)

    def _addresses(self, block: Block) -> Indices:
        """A field that only has an address's usual name must also hold one. It is safe to show."""
        are_named = block.roles & ADDRESS > 0
        if not self.profile.address:
            are_ips = block.cells["spells"] == IP
            block.cells["roles"][are_named & ~are_ips] &= ~ADDRESS
            are_named &= are_ips
            block.cells["roles"][are_named] |= SHOWN
        keys = block.places(self.profile.address_in_key)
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
            if roles & CLIENT and cell["spells"] != NUMBER:
                event["client"] = paired(cell["code"], 0) if roles & SHOWN else digest
            if roles & USERNAME:
                event["username"] = digest
            if roles & PASSWORD:
                event["password"] = digest
            if roles & COMMAND:
                event["command"] = digest
            if roles & PASSWORD or cell["spells"] not in (NUMBER, IP, DATE):
                event["details"] = (event["details"] + digest) & DIGEST


def _spans(cells: Any) -> Indices:
    return np.stack([cells["start"], cells["stop"]], axis=1, dtype=np.int64)


def _values(rows: list[Row]) -> list[str]:
    return list(chain.from_iterable(map(dict.values, rows)))


def _flattened(row: Row) -> Row:
    try:
        "".join(row.values())
    except TypeError:
        flat: Row = {}
        _add_flat(row, flat, "", 0)
        return flat
    return row


def _add_flat(values: Any, flat: Row, prefix: str, depth: int) -> None:
    """Nested fields are named as in `http.url`. A list of plain values is one text."""
    for key, value in values.items():
        kind = type(value)
        if kind is str:
            flat[prefix + key] = value
        elif kind is bool:
            flat[prefix + key] = "true" if value else "false"
        elif kind is list and {dict, list}.isdisjoint(map(type, value)):
            flat[prefix + key] = ", ".join(map(str, value))
        elif value is not None and depth < DEEPEST:
            inner = value if kind is dict else {str(i): v for i, v in enumerate(value[:MOST_ITEMS])}
            _add_flat(inner, flat, f"{prefix}{key}.", depth + 1)
