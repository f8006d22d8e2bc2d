"""A plain tree as bytes: JSON, then arrays, then a checksum. It knows no class of the library.

A tree holds None, numbers, text, bytes, times, UUIDs, arrays, Python's collections and `Node`s.
"""

import datetime as dt
import hashlib
import io
import json
import math
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from nexting.errors import StateError

MAGIC = b"nexting state "
VERSION = 2
CHECKSUM_BYTES = 32
BLOCK_BYTES = 1 << 20

_SEQUENCES: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, type] = {"dict": dict, "OrderedDict": OrderedDict}
# Kept as text. They are here because users choose them as labels, and as keys for late ones.
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "UUID": uuid.UUID,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
}


@dataclass
class Node:
    """An object, by its tag and its fields. A user's `own` class is tagged with its name."""

    tag: str
    fields: dict[str, Any]
    own: bool = False


def rewritten(tree: Any, change: Callable[[Node], Any]) -> Any:
    """The tree with `change(node)` in place of each node, the innermost first."""
    if isinstance(tree, Node):
        return change(Node(tree.tag, rewritten(tree.fields, change), tree.own))
    if isinstance(tree, dict):
        return type(tree)((key, rewritten(value, change)) for key, value in tree.items())
    if isinstance(tree, deque):
        return deque((rewritten(item, change) for item in tree), tree.maxlen)
    if isinstance(tree, list | tuple):
        return type(tree)(rewritten(item, change) for item in tree)
    return tree


def encode(
    tree: Any, node_of: Callable[[Any], Node] | None = None, version: int = VERSION
) -> list[bytes | memoryview]:
    """The parts of a file. `node_of` is asked about whatever is not plain.

    The parts share the arrays' memory, so write them before those change.
    """
    arrays: list[bytes | memoryview] = []

    def to_json(value: Any) -> Any:
        kind = type(value).__name__
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, np.ndarray):
            arrays.extend(_npy(value))
            return {"array": list(value.shape)}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, dt.datetime):  # a pandas Timestamp too
            return {"datetime": value.isoformat()}
        if kind in _FROM_TEXT:
            return {kind: str(value)}
        if isinstance(value, list):
            return [to_json(item) for item in value]
        if isinstance(value, deque):
            return {"deque": to_json([list(value), value.maxlen])}
        if kind in _SEQUENCES:
            return {kind: to_json(list(value))}
        if kind in _MAPPINGS:
            return {kind: to_json([list(pair) for pair in value.items()])}
        node = node_of(value) if node_of and not isinstance(value, Node) else value
        fields = {name: to_json(item) for name, item in node.fields.items()}
        return {"own" if node.own else "object": [node.tag, fields]}

    header = b"%s%d\n%s\n" % (MAGIC, version, json.dumps(to_json(tree)).encode())
    checksum = hashlib.sha256(header)
    for part in arrays:
        checksum.update(part)
    return [header, *arrays, checksum.digest()]


def _npy(values: np.ndarray) -> tuple[bytes, memoryview]:
    header, values = io.BytesIO(), np.require(values, None, "C")
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(values))
    return header.getvalue(), values.reshape(-1).view(np.uint8).data


def decode(file: BinaryIO, name: object) -> tuple[int, Any]:
    """A file's format version, and its tree."""
    first = file.readline(len(MAGIC) + 10)
    version, checksum = _version(first, name), hashlib.sha256(first)
    end = file.seek(0, io.SEEK_END) - CHECKSUM_BYTES
    for start in range(file.seek(len(first)), end, BLOCK_BYTES):
        checksum.update(file.read(min(BLOCK_BYTES, end - start)))
    if checksum.digest() != file.read():
        raise StateError(f"{name} is truncated or damaged: its checksum does not match.")
    file.seek(len(first))
    return version, _from_json(json.loads(file.readline()), file)


def _version(line: bytes, name: object) -> int:
    if MAGIC.startswith(line):
        raise StateError(f"{name} is {'truncated' if line else 'empty'}.")
    version = line.removeprefix(MAGIC).strip()
    if not line.startswith(MAGIC) or not version.isdigit() or not int(version):
        raise StateError(f"{name} is not a nexting state file.")
    if int(version) > VERSION:
        raise StateError(
            f"{name} has format {int(version)}, newer than this release's {VERSION}. "
            "Upgrade nexting to open it."
        )
    return int(version)


def _from_json(value: Any, arrays: BinaryIO) -> Any:
    if isinstance(value, list):
        return [_from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return np.lib.format.read_array(arrays, allow_pickle=False)
    if kind in _FROM_TEXT:
        return _FROM_TEXT[kind](content)
    if kind == "deque":
        return deque(*_from_json(content, arrays))
    if collection := _SEQUENCES.get(kind) or _MAPPINGS.get(kind):
        return collection(_from_json(content, arrays))
    tag, fields = content
    return Node(tag, {key: _from_json(item, arrays) for key, item in fields.items()}, kind == "own")
