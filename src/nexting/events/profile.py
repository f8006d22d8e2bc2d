"""What the user has said about a log: which fields are its key and time, and what to predict."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.events.cells import (
    ADDRESS,
    ATTEMPT,
    BASELINE,
    CLIENT,
    COMMAND,
    ENDS,
    IGNORED,
    OPENS,
    OUTCOME,
    PASSWORD,
    SHOWN,
    TYPED,
    USERNAME,
)
from nexting.state import Settings
from nexting.tables.names import fold

if TYPE_CHECKING:
    from nexting.events.records import Block

ANY = "*"
TRUTHS = {"t": "true", "f": "false"}  # Zeek spells them one way in tables, and the other in JSON
SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
# The names that logs commonly give to the fields that have a past worth keeping.
USUAL_NAMES = {
    ADDRESS: r"(.*\.)?(src|source|orig|client|remote|peer)[._ ]?(ip|h|host|addr|address)?"
    r"|ip|ip[._ ]?addr(ess)?|addr(ess)?",
    CLIENT: r".*(user.?agent|remoteversion|software_version|banner)|(client.?)?version|client",
    USERNAME: r"(.*\.)?(user(.?name)?|login)",
    PASSWORD: r".*pass(word|wd|phrase)|(.*\.)?(pass|pwd|pin)",
    COMMAND: r"(.*\.)?(input|cmd|cmdline|command(.?line)?)",
}


@dataclass(frozen=True)
class Match(Settings):
    """The events whose field has this value, in any case and however it is spelled."""

    field: str
    value: str

    @classmethod
    def parse(cls, text: str, flag: str) -> Self:
        field, _, value = map(str.strip, text.partition("="))
        if not (field and value):
            raise InputError(f"{flag} takes FIELD=VALUE, such as type=alert, not {text!r}.")
        return cls(field, value)

    def __str__(self) -> str:
        return f"{self.field}={self.value}"

    def fits(self, text: str) -> bool:
        return bool(text) if self.value == ANY else _meaning(text) == _meaning(self.value)


def _meaning(text: str) -> str:
    text = text.strip().casefold()
    text = TRUTHS.get(text, text)
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


@dataclass(frozen=True)
class Profile(Settings):
    """With `within`, each event's question is whether an outcome follows in so many seconds."""

    key: tuple[str, ...]
    time: str
    outcome: tuple[Match, ...]
    end: tuple[Match, ...] = ()
    within: float = 0.0
    baseline: tuple[Match, ...] = ()  # a rule to compare the alerts with
    address: str = ""  # whose past counts. By default, a field with a usual name, or the key.
    show: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    live_name: ClassVar[str] = ""  # of the log that is being written, if it has a usual one
    what: ClassVar[str] = "event"
    lateness: ClassVar[float] = 0.0  # seconds after the end for which an outcome still counts
    aliases: ClassVar[dict[str, str]] = {}  # for signs

    @classmethod
    def of(cls, **given: Any) -> "Profile":
        """From the flags of a new run."""
        if missing := [f"--{name}" for name in ("key", "time", "outcome") if name not in given]:
            raise InputError(f"Give {' and '.join(missing)}. `nexting events --help` has examples.")
        if not given.keys() & {"end", "within"}:
            raise InputError("Give --end FIELD=VALUE or --within DURATION, to settle a no.")
        return cls(**given)

    @property
    def name(self) -> str:
        return " or ".join(map(str, self.outcome))

    @property
    def verb(self) -> str:
        """Completes "the session will ..."."""
        return f"reach {self.name}"

    @property
    def baseline_name(self) -> str:
        return " or ".join(map(str, self.baseline))

    @property
    def kind(self) -> str:
        """The field that says what sort of event this is."""
        return self.outcome[0].field

    @property
    def slack(self) -> float:
        """Seconds by which an event may come late and still count as in order."""
        return self.within or SECONDS["h"]

    @cached_property
    def address_in_key(self) -> str:
        """The key's field that has an address's usual name, or else its first."""
        return max(self.key, key=lambda name: self._usual_roles(fold(name)) & ADDRESS)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The fields by which an event is reported, after its time."""
        return self.key

    @cached_property
    def _named(self) -> dict[int, set[str]]:
        names = {SHOWN: self.show, IGNORED: (self.time, *self.drop)}
        return {role: set(map(fold, filter(None, given))) for role, given in names.items()}

    def roles(self, name: str) -> int:
        """Of a field, by its folded name. To show or drop an object takes all that it holds."""
        parts = name.split(".")
        nested = {".".join(parts[:depth]) for depth in range(1, min(len(parts), 32))} | {name}
        roles = sum(role for role, names in self._named.items() if nested & names)
        roles |= SHOWN * (name in map(fold, self.key))
        roles |= ADDRESS * (bool(self.address) and name == fold(self.address))
        usual = self._usual_roles(name)
        return roles | (usual & ~ADDRESS | SHOWN * (roles & ADDRESS > 0) if self.address else usual)

    def _usual_roles(self, name: str) -> int:
        return sum(role for role, usual in USUAL_NAMES.items() if re.fullmatch(usual, name[-64:]))

    def is_shown(self, name: str) -> bool:
        return bool(self.roles(fold(name)) & SHOWN)

    def flags(self, block: "Block") -> Indices:
        """What each event means for its session."""
        flags = OPENS + ATTEMPT * block.has_role(USERNAME | PASSWORD)
        flags |= TYPED * block.has_role(COMMAND)
        for flag, tests in (OUTCOME, self.outcome), (ENDS, self.end), (BASELINE, self.baseline):
            for match in tests:
                flags |= flag * block.mapped(match.field, match.fits)
                if match.value == ANY:
                    flags |= flag * block.has_object(match.field)
        return np.asarray(flags)

    def kinds(self, block: "Block") -> Indices:
        """The span of each event's kind, as far as it may be shown."""
        return block.spans(block.places(self.kind)) * self.is_shown(self.kind)

    def in_words(self, kind: str) -> str:
        return f"{self.kind} {kind}" if kind else "a later event"

    def no_events(self) -> str:
        return (
            f"Found no events. Each needs {self.key[-1]!r}, and a time in {self.time!r}: "
            "ISO 8601, Unix time, or as --date-format says."
        )


def parse_duration(text: str) -> float:
    """In seconds, from such as 90s, 15m, 1h30m or 2 days."""
    part = r"(\d*\.?\d+) ?([a-z]+?)s?(?![a-z]) ?"
    spelled = text.strip().lower()
    parts = re.findall(part, spelled) if re.fullmatch(f"(?:{part})+", spelled) else []
    seconds = sum(float(count) * SECONDS.get(unit, math.nan) for count, unit in parts)
    if not 0 < seconds < math.inf or re.search(r"\d ?ms", spelled):
        raise InputError(f"--within takes a length of time such as 90s, 15m or 1h, not {text!r}.")
    return seconds


def duration(seconds: float) -> str:
    """In words, to two or three digits."""
    for unit, size in ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= size * (2 if unit == "days" else 1):
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.2g} s"
