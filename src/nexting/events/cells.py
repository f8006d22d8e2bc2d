"""The cells of events: each field's text as a code, and as the number or address that it spells."""

import math
import socket
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.jit import inline, kernel

Text = NDArray[np.uint8]

# A field's roles.
SHOWN, IGNORED, ADDRESS, CLIENT, USERNAME, PASSWORD, COMMAND = (1 << bit for bit in range(7))
# An event's flags. One that HOLDS is not predicted until a later one is, and one that is TYPED
# has a command.
OPENS, HOLDS, ENDS, OUTCOME, BASELINE, ATTEMPT, TYPED = (1 << bit for bit in range(7))
MALFORMED, KEYLESS, BLANK = (1 << bit for bit in range(7, 10))  # lines that are skipped
SKIPPED = MALFORMED | KEYLESS | BLANK
# What a cell spells.
TEXT, NUMBER, IP, DATE, MAYBE_IPV6 = range(5)

DIGEST = (1 << 20) - 1  # too short to give a password back: countless texts share each digest
PAIR_BITS, ODD = (1 << 52) - 1, np.uint64(0x2545F4914F6CDD1D)
SEPARATOR = "\0"
DOT, COLON, MINUS, PLUS, SLASH, ZERO, NINE, LOWER_A, LOWER_E, LOWER_F = b".:-+/09aef"
LOWER_CASE = 0x20
MAPPED = bytes(10) + b"\xff\xff"  # how IPv6 writes an IPv4 address

FIELD = np.dtype([("field", "i4"), ("roles", "i4")])
CELL = np.dtype(
    [
        *((name, "i8") for name in ("field", "code", "subnet", "network")),  # codes
        ("number", "f8"),
        *((name, "i4") for name in ("start", "stop")),  # in the text
        *((name, "i4") for name in ("roles", "spells")),
    ]
)


def read_cells(values: list[str]) -> tuple[Any, Text]:
    """The cells, as yet without their fields, and the text that they lie in.

    There, each IPv6 address has its one proper spelling. A value that is no text is a TypeError.
    """
    cells, text = _cells_of(values)
    places = np.flatnonzero(cells["spells"] == MAYBE_IPV6).tolist()
    if found := {at: _groups(ip) for at in places if (ip := _packed(values[at]))}:
        cells, text = _cells_of([found[at][0] if at in found else v for at, v in enumerate(values)])
        at, blocks = list(found), _cells_of([b for each in found.values() for b in each[1:]])[0]
        cells["subnet"][at], cells["network"][at] = blocks["code"].reshape(-1, 2).T
        cells["spells"][at] = IP
    cells["spells"][[at for at in places if at not in found]] = TEXT
    return cells, text


def _cells_of(values: list[str]) -> tuple[Any, Text]:
    text = np.frombuffer(SEPARATOR.join([*values, ""]).encode(errors="replace"), np.uint8)
    cells = np.zeros(len(values), CELL)
    if _read(text, cells) < len(text):
        return _cells_of([value.replace(SEPARATOR, "\ufffd") for value in values])
    return cells, text


def joined_texts(text: Text, spans: Any) -> str:
    """The text from each start to its stop, and after each a `SEPARATOR`."""
    spans = np.ascontiguousarray(spans, np.int64)
    joined = np.zeros(int(np.sum(spans[:, 1] - spans[:, 0])) + len(spans), np.uint8)
    _gather(text, spans, joined)
    return joined.tobytes().decode(errors="replace")


def texts_of(text: Text, spans: Any) -> list[str]:
    return joined_texts(text, spans).split(SEPARATOR)[:-1]


@kernel
def _gather(text: Text, spans: Any, joined: Text) -> None:
    size = 0
    for i in range(len(spans)):
        for at in range(spans[i, 0], spans[i, 1]):
            joined[size], size = text[at], size + 1
        size += 1


def _packed(text: str) -> bytes | None:
    with suppress(OSError, ValueError):
        return socket.inet_pton(socket.AF_INET6, text).removeprefix(MAPPED)
    return None


def _groups(ip: bytes) -> tuple[str, str, str]:
    """The address, its /24 and its /16; or for IPv6, its /64 and its /32."""
    if len(ip) == 4:
        parts = [str(part) for part in ip]
        return ".".join(parts), ".".join(parts[:3]), ".".join(parts[:2])
    return socket.inet_ntop(socket.AF_INET6, ip), ip[:8].hex(), ip[:4].hex()


@inline
def extended(code: int, byte: int) -> int:
    """A step of the FNV-1a hash, which here starts from 0, so that no text has the code 0."""
    return (code ^ int(byte)) * 0x100000001B3 & (1 << 62) - 1


@inline
def finished(code: int) -> int:
    return code ^ code >> 32


@inline
def paired(a: Any, b: Any) -> Any:
    """One code for two, of numbers or of arrays. Unsigned, so that overflow is the same in both."""
    mixed = (np.uint64(a & PAIR_BITS) * ODD ^ np.uint64(b & PAIR_BITS)) * ODD
    return np.int64(mixed ^ mixed >> np.uint64(32)) & PAIR_BITS


@inline
def digest_of(field: int, code: int) -> int:
    return int(paired(field, code) & DIGEST)


@kernel
def _read(text: Text, cells: Any) -> int:
    """Returns how much of the text they take."""
    at = 0
    for cell in cells:
        start, code, dots, colons, digits, letters = at, 0, 0, 0, 0, 0
        while text[at]:
            byte = text[at]
            if byte == DOT:
                dots += 1
                cell["network"], cell["subnet"] = cell["subnet"], finished(code)
            colons += byte == COLON
            digits += ZERO <= byte <= NINE
            letters += LOWER_A <= byte | LOWER_CASE <= LOWER_F
            code, at = extended(code, byte), at + 1
        cell["start"], cell["stop"], cell["code"] = start, at, finished(code)
        size, at = at - start, at + 1
        if dots == 3 and digits == size - 3 and 7 <= size <= 15:
            cell["spells"] = IP
        elif colons >= 2 and colons + dots + digits + letters == size and size <= 45:
            cell["spells"] = MAYBE_IPV6
        elif size >= 10 and digits >= 8 and _is_date(text, start):
            cell["spells"] = DATE
        elif digits and digits >= size - 4:
            cell["number"] = _number(text, start)
            cell["spells"] = NUMBER if math.isfinite(cell["number"]) else TEXT
    return at


@inline
def _is_date(text: Text, at: int) -> bool:
    """Whether it starts as 2026-01-31 or 31/01/2026 do."""
    for first, second in (4, 7), (2, 5):
        mark, fits = text[at + first], True
        for i in range(10):
            fits &= text[at + i] == mark if i in (first, second) else ZERO <= text[at + i] <= NINE
        if fits and mark in (MINUS, SLASH):
            return True
    return False


@inline
def _number(text: Text, at: int) -> float:
    """Near enough to put it in a bin, or NaN."""
    sign = -1.0 if text[at] == MINUS else 1.0
    at += text[at] == MINUS
    whole, scale, has_point = 0.0, 1.0, False
    while ZERO <= text[at] <= NINE or (text[at] == DOT and not has_point):
        if text[at] == DOT:
            has_point = True
        else:
            whole, scale = 10 * whole + (text[at] - ZERO), scale * (10 if has_point else 1)
        at += 1
    if text[at] | LOWER_CASE == LOWER_E and text[at + 1] in (MINUS, PLUS):
        power, base, at = 0.0, 10.0 if text[at + 1] == MINUS else 0.1, at + 2
        while ZERO <= text[at] <= NINE:
            power, at = 10 * power + (text[at] - ZERO), at + 1
        scale *= base**power
    return math.nan if text[at] else sign * whole / scale
