"""The profile of Cowrie's JSON log."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.events.cells import (
    ADDRESS,
    ATTEMPT,
    BASELINE,
    CLIENT,
    COMMAND,
    ENDS,
    HOLDS,
    IGNORED,
    MALFORMED,
    OPENS,
    OUTCOME,
    PASSWORD,
    SHOWN,
    TYPED,
    USERNAME,
)
from nexting.events.profile import Match, Profile
from nexting.events.records import Block

PREFIX = "cowrie."
WORDS = {
    "session.connect": "connection",
    "client.version": "banner",
    "client.kex": "key exchange",
    "client.fingerprint": "public key offered",
    "client.size": "terminal opened",
    "client.var": "environment variable",
    "login.failed": "login refused",
    "login.success": "login accepted",
    "session.closed": "close",
    "session.params": "shell started",
    "log.open": "recording started",
    "log.closed": "recording ended",
    "command.input": "command",
    "command.failed": "unknown command",
    "command.success": "known command",
    "session.file_download": "download",
    "session.file_download.failed": "failed download",
    "session.file_upload": "upload",
    "direct-tcpip.request": "proxy request",
    "direct-tcpip.data": "proxied data",
}
FLAGS = {
    "session.connect": OPENS | HOLDS,
    "client.version": OPENS,
    "login.failed": ATTEMPT,
    "login.success": ATTEMPT | BASELINE,
    "session.closed": ENDS,
    "command.input": TYPED,
}
OUTCOMES = {
    "command": ("run a command", ["command.input"]),
    "transfer": ("transfer a file", ["session.file_download", "session.file_upload"]),
    "proxy": ("try to use the honeypot as a proxy", ["direct-tcpip.request"]),
}
SAFE = "eventid sensor src_ip dst_port protocol version hassh fingerprint type arch shasum ja4"
ROLES = {
    **dict.fromkeys(SAFE.split(), SHOWN),
    # These say how an event was logged. `message` repeats the rest, passwords included.
    **dict.fromkeys(["message", "system", "iserror", "time", "epoch", "uuid", "session"], IGNORED),
    "src_ip": SHOWN | ADDRESS,
    "version": SHOWN | CLIENT,
    "username": USERNAME,
    "password": PASSWORD,
    "input": COMMAND,
}


@dataclass(frozen=True)
class Cowrie(Profile):
    escalation: str = "command"  # a key of `OUTCOMES`

    live_name: ClassVar[str] = "cowrie.json"
    what: ClassVar[str] = "Cowrie"
    aliases: ClassVar[dict[str, str]] = {
        "version": "banner",
        "client": "banner",
        "src_ip": "address",
        "src_ip subnet": "subnet",
        "src_ip network": "network",
    }

    @classmethod
    def of(cls, **given: Any) -> "Cowrie":
        """With `within`, the key is the address, and no longer the session."""
        kinds = OUTCOMES[given.get("escalation", "command")][1]
        outcome = tuple(Match("eventid", PREFIX + kind) for kind in kinds)
        key = ("src_ip",) if given.get("within") else ("sensor", "session")
        return cls(key, "timestamp", outcome, address="src_ip", **given)

    @property
    def lateness(self) -> float:  # type: ignore[override]
        return 60.0 if self.escalation == "transfer" and not self.within else 0.0

    @property
    def name(self) -> str:
        return self.escalation

    @property
    def verb(self) -> str:
        return OUTCOMES[self.escalation][0]

    @property
    def baseline_name(self) -> str:
        return "successful login"

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return "sensor", "session", "src_ip"

    def roles(self, name: str) -> int:
        return super().roles(name) | ROLES.get(name, 0)

    def _usual_roles(self, name: str) -> int:
        return 0

    def flags(self, block: Block) -> Indices:
        flags: Indices = block.mapped("eventid", self._flags_of)
        if self.escalation == "transfer":
            downloads = block.mapped("eventid", f"{PREFIX}session.file_download".__eq__)
            at = np.flatnonzero(downloads)
            urls, paths = (block.texts(block.places(name)[at]) for name in ("url", "destfile"))
            flags[at[[not fetched for fetched in map(_was_fetched, urls, paths)]]] &= ~OUTCOME
        if self.within:
            return flags & ~(ENDS | HOLDS) | OPENS
        # Telnet has no banner to wait for.
        is_telnet = block.mapped("protocol", "telnet".__eq__) * (flags & OPENS)
        return np.where(is_telnet, flags & ~HOLDS, flags)

    def _flags_of(self, eventid: str) -> int:
        """What a plug-in logs before the banner waits for it, as the connection does."""
        kind = eventid.removeprefix(PREFIX)
        flags = FLAGS.get(kind, 0 if kind in WORDS else HOLDS if kind else MALFORMED)
        return flags | OUTCOME * (kind in OUTCOMES[self.escalation][1])

    def kinds(self, block: Block) -> Indices:
        spans = block.spans(block.places("eventid"))
        spans[:, 0] += block.mapped("eventid", lambda text: len(PREFIX) * text.startswith(PREFIX))
        return spans

    def in_words(self, kind: str) -> str:
        return WORDS.get(kind, kind)

    def no_events(self) -> str:
        return (
            "Found no Cowrie events. Name Cowrie's JSON log, cowrie.json, which has one JSON "
            "object on each line, in UTF-8, with an eventid, a timestamp and a session."
        )


def _was_fetched(url: str, path: str) -> bool:
    """Cowrie also logs as downloads the files that `echo hi > a` writes, and captured input.

    Those have no `url`, or in older releases the file's path or "stdin" in its place.
    """
    return url != path and not re.fullmatch(r"|stdin|/.*", url, re.DOTALL)
