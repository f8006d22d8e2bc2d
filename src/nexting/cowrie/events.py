"""Lines of a log as an array of events. Every field may hold anything that an attacker sent."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.jit import inline, kernel
from nexting.cowrie.kinds import BLANK, IDS, MALFORMED, UNKNOWN
from nexting.cowrie.scanning import (
    CLOSE,
    COLON,
    COMMA,
    DOT,
    END,
    FAILED,
    OPEN,
    OPEN_LIST,
    QUOTE,
    Text,
    code_of,
    past_space,
    past_string,
    past_value,
    unix_time,
    whole_number,
)
from nexting.models.encoding.crosses import crossed
from nexting.sources.lines import count_lines

Events = NDArray[Any]  # of `EVENT`

DETAILS = 3  # of an event's own fields count singly; all of them count together
DIGEST = (1 << 20) - 1  # too short to give a password back: countless texts share each digest
SHOWN = {"sensor": 64, "session": 64, "src_ip": 48, "version": 100}  # bytes kept of each
NAMES = "sensor", "session", "src_ip"  # by which a session is reported

EVENT = np.dtype(
    [
        ("time", "f8"),  # 0 if it is malformed or blank
        ("end", "i8"),  # of its line
        *((name, "i8") for name in ("kind", "telnet", "port")),
        *((name, "i8") for name in ("sensor", "session", "banner", "address", "subnet", "network")),
        *((name, "i8") for name in ("username", "password", "all_details")),  # digests
        ("details", "i8", DETAILS),  # digests too, or -1
        ("text", [(name, "u1", size) for name, size in SHOWN.items()]),
    ]
)


def _codes(*words: str) -> tuple[int, ...]:
    return tuple(code_of(word.encode(), 0, len(word)) for word in words)


EVENT_ID, TIMESTAMP, SENSOR, SESSION = _codes("eventid", "timestamp", "sensor", "session")
ADDRESS, PORT, PROTOCOL, VERSION = _codes("src_ip", "dst_port", "protocol", "version")
USERNAME, PASSWORD, TELNET, NULL = _codes("username", "password", "telnet", "null")
# These say how an event was logged and nothing new: `message` repeats the rest, passwords included.
IGNORED = _codes("message", "system", "isError", "time", "epoch", "uuid", "src_port")
KINDS = np.array(_codes(*(f"cowrie.{name}" for name in IDS)))
ESCAPES = re.compile(r'(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def parse(lines: bytes) -> Events:
    """An event for each line."""
    events = np.zeros(count_lines(lines), EVENT)
    _read_lines(np.frombuffer(lines if lines.endswith(b"\n") else lines + b"\n", np.uint8), events)
    return events


def texts(raw: Text) -> list[str]:
    """What rows of an event's `text` say."""
    lines = np.ascontiguousarray(raw).view(f"S{raw.shape[-1]}").ravel().tolist()
    joined = b"\n".join(lines).decode(errors="replace")
    found = joined.split("\n")[: len(lines)]
    return [ESCAPES.sub(_unescaped, text) for text in found] if "\\" in joined else found


def _unescaped(escapes: re.Match[str]) -> str:
    return str(json.loads(f'"{escapes[0]}"')).encode(errors="replace").decode()


def timestamp(time: float) -> str:
    """A time as Cowrie writes it."""
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@kernel
def _read_lines(text: Text, events: Events) -> None:
    at = 0
    for event in events:
        event["kind"] = MALFORMED
        for i in range(DETAILS):
            event["details"][i] = -1
        at = past_space(text, at)
        stop = _read_object(text, at, event)
        whole = stop != FAILED and text[stop] == END and event["time"] > 0
        if not whole or event["kind"] == MALFORMED or (event["kind"] >= 0 and not event["session"]):
            event["kind"], event["time"] = BLANK if text[at] == END else MALFORMED, 0.0
        event["session"] = crossed(event["sensor"], event["session"])
        at = max(at, stop)
        while text[at] != END:
            at += 1
        event["end"] = at = at + 1


@inline
def _read_object(text: Text, at: int, event: Any) -> int:
    before = OPEN
    while text[at] == before:
        name = past_space(text, at + 1)
        at = past_string(text, name)
        if at == FAILED or text[past_space(text, at)] != COLON:
            return FAILED
        start = past_space(text, past_space(text, at) + 1)
        stop = past_value(text, start)
        if stop == FAILED:
            return FAILED
        _read_field(text, code_of(text, name + 1, at - 1), start, stop, event)
        at, before = past_space(text, stop), COMMA
    return past_space(text, at + 1) if text[at] == CLOSE else FAILED


@kernel
def _read_field(text: Text, name: int, start: int, stop: int, event: Any) -> None:
    if name in IGNORED or text[start] == OPEN_LIST:  # lists of algorithms also come as one hash
        return
    quoted = text[start] == QUOTE
    start, stop = start + quoted, stop - quoted
    value = code_of(text, start, stop)
    if value == NULL and not quoted:
        return
    if name == EVENT_ID:
        event["kind"] = UNKNOWN
        for kind in range(KINDS.size):
            if KINDS[kind] == value:
                event["kind"] = kind
    elif name == TIMESTAMP:
        event["time"] = unix_time(text, start, stop)
    elif name == PROTOCOL:
        event["telnet"] = value == TELNET
    elif name == SENSOR:
        event["sensor"] = value
        _copy(text, start, stop, event["text"]["sensor"])
    elif name == SESSION:
        event["session"] = value
        _copy(text, start, stop, event["text"]["session"])
    elif name == VERSION:
        event["banner"] = crossed(value, 0)
        _copy(text, start, stop, event["text"]["version"])
    elif name == ADDRESS:
        event["address"] = crossed(value, 0)
        _copy(text, start, stop, event["text"]["src_ip"])
        _find_networks(text, start, stop, event)
    else:
        if name == PORT:
            event["port"] = whole_number(text, start, min(stop - start, 5))
        _add_detail(name, crossed(name, value) & DIGEST, event)


@inline
def _copy(text: Text, start: int, stop: int, into: Text) -> None:
    for i in range(min(stop - start, into.size)):
        into[i] = text[start + i]


@inline
def _find_networks(text: Text, start: int, stop: int, event: Any) -> None:
    """The /16 and /24 of an IPv4 address, or the /32 and /64 of an IPv6 one, by its text alone."""
    dots = colons = 0
    for at in range(start, stop):
        dot, colon = text[at] == DOT, text[at] == COLON
        dots, colons = dots + dot, colons + colon
        if (dot and dots == 2) or (colon and colons == 2):
            event["network"] = event["subnet"] = crossed(code_of(text, start, at), 0)
        if (dot and dots == 3) or (colon and colons == 4):
            event["subnet"] = crossed(code_of(text, start, at), 0)


@inline
def _add_detail(name: int, digest: int, event: Any) -> None:
    """Any field that has no other use is a detail, which later predictions may learn from."""
    if name == USERNAME:
        event["username"] = digest
    if name == PASSWORD:
        event["password"] = digest
    event["all_details"] = (event["all_details"] + digest) & DIGEST
    for i in range(DETAILS):
        if event["details"][i] < 0:
            event["details"][i] = digest
            break
