"""Alerts for a person to read: one for an address, and one an hour for a campaign."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.events.cells import COMMAND, DIGEST, SHOWN, TYPED
from nexting.events.reasons import reasons
from nexting.events.records import Events
from nexting.events.times import timestamp
from nexting.events.tracker import Work
from nexting.events.watch_list import WatchList
from nexting.events.wording import Wording
from nexting.reports.markup import shorten
from nexting.state import Saveable

Alert = dict[str, Any]

TYPES = "risk", "escalation", "commands", "campaign", "tactics"
RISK, ESCALATION, COMMANDS, CAMPAIGN, TACTICS = TYPES
GATHERING = 3600.0  # seconds from one line of a campaign to its next
MOST_GATHERED = 100  # addresses in a line
MOST_CAMPAIGNS, MOST_SEQUENCES = 1000, 50_000
ALERTS_KEPT = 20
COMMANDS_SHOWN, LONGEST_SHOWN = 10, 200
LONGEST_LABEL = 64
NEW_COMMANDS = -1  # stands for a campaign


class Alerts(Saveable):
    def __init__(self) -> None:
        self.is_grouping = True
        self.watch_list = WatchList()
        # For each campaign with a line in the last hour, oldest first: when its next is due, its
        # name, the first alert that waits for that line, and the addresses.
        self.campaigns: dict[int, list[Any]] = {}
        self.sequences: dict[int, None] = {}  # of commands, the least lately seen first
        self.typing: dict[int, list[Any]] = {}  # by open session: its labels and shown commands
        self.counts = dict.fromkeys(TYPES, 0)
        self.latest: list[Alert] = []

    def flush(self, now: float = math.inf) -> list[Alert]:
        """The lines of the campaigns whose hour is over."""
        lines = []
        while self.campaigns:
            key, (due, name, first, addresses) = next(iter(self.campaigns.items()))
            if abs(due - GATHERING - now) < GATHERING and len(self.campaigns) <= MOST_CAMPAIGNS:
                break
            del self.campaigns[key]
            if addresses:
                lines.append(self._gathered(first, addresses))
                if 0 <= now - due < GATHERING:
                    self.campaigns[key] = [due + GATHERING, name, None, []]
        return lines

    def _gathered(self, first: Alert, addresses: list[str]) -> Alert:
        is_alone = len(addresses) == 1
        return self.counted(
            first if is_alone else first | {"type": CAMPAIGN, "addresses": addresses}
        )

    def counted(self, alert: Alert) -> Alert:
        self.counts[alert["type"]] += 1
        self.latest = [*self.latest[1 - ALERTS_KEPT :], alert]
        return alert

    def add(
        self,
        key: int,
        name: Callable[[], str],
        alert: Callable[[], Alert],
        address: str,
        now: float,
    ) -> list[Alert]:
        """An address's own line, unless its campaign has just had one."""
        if not (self.is_grouping and key in self.campaigns):
            if self.is_grouping:
                self.campaigns[key] = [now + GATHERING, name(), None, []]
            return [self.counted(alert() | {"campaign": name()})]
        campaign = self.campaigns[key]
        campaign[2] = campaign[2] or alert() | {"campaign": campaign[1]}
        campaign[3].append(address)
        if len(campaign[3]) < MOST_GATHERED:
            return []
        line, campaign[2:] = self._gathered(*campaign[2:]), [None, []]
        return [line]

    def is_new(self, sequence: int) -> bool:
        is_new = self.sequences.pop(sequence, True)
        self.sequences[sequence] = None
        if len(self.sequences) > MOST_SEQUENCES:
            del self.sequences[next(iter(self.sequences))]
        return bool(is_new)


class BatchAlerts:
    """The lines that one batch of events gives rise to. `clock` is the log's, at each event."""

    def __init__(
        self, alerts: Alerts, work: Work, events: Events, clock: Floats, wording: Wording
    ) -> None:
        self.alerts, self.work, self.events, self.clock = alerts, work, events, clock
        self.wording, self.profile = wording, wording.profile
        self.lines: list[Alert] = []

    def make(self, raised: Indices, changes: list[tuple[int, Alert]]) -> list[Alert]:
        """`raised` are the events at which a session's risk first passed the threshold."""
        work, typed = self.work, np.flatnonzero(self.events.records["flags"] & TYPED)
        escalated = work.decided[work.sessions["label"][work.decided["row"]] == 1]["event"]
        happenings: list[tuple[int, Callable[[int], None]]] = [
            *((e, partial(self._changed, change)) for e, change in changes),
            *((e, self._typed) for e in typed[work.rows[typed] >= 0].tolist()),
            *((e, partial(self._ended, row)) for row, e in work.ended.tolist()),
            *((e, self._risk) for e in raised.tolist()),
            *((e, self._escalated) for e in escalated.tolist()),
        ]
        self.now = self.clock.tolist()
        for e, happen in sorted(happenings, key=lambda happening: happening[0]):
            self.lines += self.alerts.flush(self.now[e])
            happen(e)
        return self.lines + (self.alerts.flush(self.now[-1]) if self.now else [])

    def _risk(self, e: int) -> None:
        at, watch = self.work.asked[e], self.alerts.watch_list
        address, risk = self._address(e), float(self.work.examples["risk"][at])
        if watch.note_risk(address, self.now[e], risk) or not self.alerts.is_grouping:
            why = partial(reasons, self.work, at, self.wording)
            self._add(e, self.work.examples[at], lambda: self._alert(RISK, e, risk, why()))

    def _escalated(self, e: int) -> None:
        is_news = self.alerts.watch_list.note_escalation(self._address(e), self.now[e])
        if is_news and self.alerts.is_grouping:
            why = [f"it went on to {self.profile.verb}, with no alert before"]
            session = self.work.sessions[self.work.rows[e]]
            self._add(e, session, lambda: self._alert(ESCALATION, e, 1.0, why), is_final=True)

    def _add(self, e: int, of: Any, alert: Callable[[], Alert], is_final: bool = False) -> None:
        """A campaign is the addresses that share their strongest sign, or else their client."""
        key, address = int(of["campaign"]), self._address(e)
        known = self.alerts.campaigns.get(key)
        name = known[1] if known else self._campaign(key)
        self.alerts.watch_list.note_campaign(address, name)
        self.lines += self.alerts.add(key, lambda: name, alert, address, self.now[e])

    def _campaign(self, key: int) -> str:
        sign, value = divmod(key, 1 << 32)
        if sign:
            return self.wording.value(sign - 1, value)
        return self.wording.derived("client", value & DIGEST) if value else "no common sign"

    def _typed(self, e: int) -> None:
        number = int(self.work.sessions["number"][self.work.rows[e]])
        if number not in self.alerts.typing:
            self.alerts.typing[number] = [self.events.shown[e].tolist(), []]
            self.alerts.typing[number][0][:] = map(label, self.alerts.typing[number][0])
        commands = self.alerts.typing[number][1]
        if self.profile.show and len(commands) < COMMANDS_SHOWN:
            record = self.events.records[e]
            cells = self.events.cells[record["start"] : record["stop"]]
            for cell in cells[cells["roles"] & (COMMAND | SHOWN) == COMMAND | SHOWN][:1]:
                text = self.events.text[cell["start"] : cell["stop"]].tobytes()
                commands.append(shorten(text.decode(errors="replace"), LONGEST_SHOWN))

    def _ended(self, row: int, e: int) -> None:
        alerts, session = self.alerts, self.work.sessions[row]
        shown, commands = alerts.typing.pop(int(session["number"]), (None, []))
        sequence, count = int(session["sequence"]), int(session["commands"])
        if not (alerts.is_new(sequence) and shown and alerts.is_grouping):
            return
        if alerts.watch_list.note_commands(shown[1], self.now[e]):
            what = f"a sequence of {count:,} commands" if count > 1 else "a command"
            why = [f"{what} not seen before, #{sequence & DIGEST:05x}"]
            alert = self._line(COMMANDS, session["last_time"], shown, None, why)
            alert |= {"commands": commands} if commands else {}
            self.lines += alerts.add(
                NEW_COMMANDS, lambda: "new commands", lambda: alert, shown[1], self.now[e]
            )

    def _changed(self, change: Alert, e: int) -> None:
        line = self._line(TACTICS, self.events.records["time"][e], None, None, [])
        self.lines += [self.alerts.counted(line | change)] if self.alerts.is_grouping else []

    def _address(self, e: int) -> str:
        return label(self.events.shown[e, 1])

    def _alert(self, kind: str, e: int, risk: float, why: list[str]) -> Alert:
        shown = list(map(label, self.events.shown[e]))
        return self._line(kind, self.events.records["time"][e], shown, round(risk, 4), why)

    def _line(self, kind: str, time: float, shown: Any, risk: Any, why: list[str]) -> Alert:
        event, address, *labels = shown or [None] * (2 + len(self.profile.labels))
        line = {
            "event": event or None,
            "outcome": self.profile.name,
            "prediction": risk,
            "reasons": why,
            "type": kind,
            "campaign": None,
            "addresses": [address] if shown else [],
        }
        names = own_names(self.profile.labels, ["timestamp", *line])
        return {"timestamp": timestamp(time), **dict(zip(names, labels, strict=True)), **line}


def label(text: str) -> str:
    """A key or an address as it is shown. JSON may hold half of a character."""
    text = text[:LONGEST_LABEL]
    return text if text.isascii() else text.encode(errors="replace").decode()


def own_names(names: tuple[str, ...], taken: list[str]) -> list[str]:
    return [f"key {name}" if name in taken else name for name in names]
