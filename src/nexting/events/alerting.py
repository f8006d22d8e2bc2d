"""What happened in a batch of events, in order, as alerts."""

from collections.abc import Callable
from functools import partial
from itertools import count, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.events.alerts import (
    COMMANDS,
    ESCALATION,
    RISK,
    TACTICS,
    Alert,
    Alerts,
    own_names,
)
from nexting.events.cells import COMMAND, DIGEST, SHOWN, TYPED
from nexting.events.reasons import reasons
from nexting.events.records import Events
from nexting.events.times import timestamp
from nexting.events.tracker import Work
from nexting.events.wording import Wording
from nexting.reports.markup import shorten

COMMANDS_SHOWN, LONGEST_SHOWN = 10, 200
NEW_COMMANDS = -1  # stands for a campaign


class BatchAlerts:
    """The lines that one batch of events gives rise to. `clock` is the log's, at each event."""

    def __init__(
        self, alerts: Alerts, work: Work, events: Events, clock: Floats, wording: Wording
    ) -> None:
        self.alerts, self.work, self.events, self.now = alerts, work, events, clock.tolist()
        self.wording, self.profile = wording, wording.profile
        self.lines: list[Alert] = []

    def make(self, raised: Indices, changes: dict[int, Alert]) -> list[Alert]:
        """`raised` are the events at which a session's risk first passed the threshold."""
        work, sessions = self.work, self.work.sessions
        self._note_typing()
        ended = [sessions[name][work.ended["row"]].tolist() for name in ("number", "sequence")]
        escalated = work.decided["event"][sessions["label"][work.decided["row"]] == 1]
        at = np.r_[raised, escalated]
        self.addresses = dict(zip(at.tolist(), self.events.shown(1, at), strict=True))
        risks = work.examples["risk"][work.asked[raised]]
        happenings: list[tuple[int, Callable[[int, Any], None], Any]] = [
            *zip(changes, repeat(self._changed), changes.values()),
            *zip(work.ended["event"].tolist(), repeat(self._ended), zip(count(), *ended)),
            *zip(raised.tolist(), repeat(self._risk), risks.tolist()),
            *zip(escalated.tolist(), repeat(self._escalated), repeat(None)),
        ]
        is_due = self.alerts.is_due
        for e, happen, what in sorted(happenings, key=itemgetter(0)):
            if is_due(self.now[e]):
                self.lines += self.alerts.flush(self.now[e])
            happen(e, what)
        for entry in filter(lambda entry: isinstance(entry[0], int), self.alerts.typing.values()):
            entry[0] = self.events.all_shown(entry[0])
        return self.lines + (self.alerts.flush(self.now[-1]) if self.now else [])

    def _risk(self, e: int, risk: float) -> None:
        is_news = self.alerts.watch_list.note_risk(self.addresses[e], self.now[e], risk)
        if is_news or not self.alerts.is_grouping:
            why = partial(reasons, self.work, at := self.work.asked[e], self.wording)
            self._add(
                e, self.work.examples["campaign"][at], lambda: self._alert(RISK, e, risk, why())
            )

    def _escalated(self, e: int, _: None) -> None:
        is_news = self.alerts.watch_list.note_escalation(self.addresses[e], self.now[e])
        if is_news and self.alerts.is_grouping:
            why = [f"it went on to {self.profile.verb}, with no alert before"]
            key = self.work.sessions["campaign"][self.work.rows[e]]
            self._add(e, key, lambda: self._alert(ESCALATION, e, 1.0, why))

    def _add(self, e: int, key: int, alert: Callable[[], Alert]) -> None:
        """A campaign is the addresses that share their strongest sign, or else their client."""
        key, address = int(key), self.addresses[e]
        known = self.alerts.campaigns.get(key)
        name = known[1] if known else self._campaign(key)
        self.alerts.watch_list.note_campaign(address, name)
        self.lines += self.alerts.add(key, name, alert, address, self.now[e])

    def _campaign(self, key: int) -> str:
        sign, value = divmod(key, 1 << 32)
        if sign:
            return self.wording.value(sign - 1, value)
        return self.wording.derived("client", value & DIGEST) if value else "no common sign"

    def _note_typing(self) -> None:
        """Each session's first command, for now by its place, and those that may be shown."""
        typing, events, rows = self.alerts.typing, self.events, self.work.rows
        typed = np.flatnonzero((events.records["flags"] & TYPED > 0) & (rows >= 0))
        numbers = self.work.sessions["number"][rows[typed]].tolist()
        for e, number in zip(typed.tolist(), numbers, strict=True):
            commands = typing.setdefault(number, [e, []])[1]
            if self.profile.show and len(commands) < COMMANDS_SHOWN:
                cells = events.cells[events.records["start"][e] : events.records["stop"][e]]
                for cell in cells[cells["roles"] & (COMMAND | SHOWN) == COMMAND | SHOWN][:1]:
                    text = events.text[cell["start"] : cell["stop"]].tobytes()
                    commands.append(shorten(text.decode(errors="replace"), LONGEST_SHOWN))

    def _ended(self, e: int, ended: tuple[int, int, int]) -> None:
        alerts, (note, number, sequence) = self.alerts, ended
        shown, commands = alerts.typing.pop(number, (None, []))
        if not (alerts.is_new(sequence) and shown is not None and alerts.is_grouping):
            return
        shown = self.events.all_shown(shown) if isinstance(shown, int) else shown
        if alerts.watch_list.note_commands(shown[1], self.now[e]):
            session = self.work.sessions[self.work.ended["row"][note]]
            what = (
                f"a sequence of {n:,} commands" if (n := session["commands"]) > 1 else "a command"
            )
            why = [f"{what} not seen before, #{sequence & DIGEST:05x}"]
            alert = self._line(COMMANDS, session["last_time"], shown, None, why)
            alert |= {"commands": commands} if commands else {}
            self.lines += alerts.add(
                NEW_COMMANDS, "new commands", lambda: alert, shown[1], self.now[e]
            )

    def _changed(self, e: int, change: Alert) -> None:
        line = self._line(TACTICS, self.events.records["time"][e], None, None, [])
        self.lines += [self.alerts.counted(line | change)] if self.alerts.is_grouping else []

    def _alert(self, kind: str, e: int, risk: float, why: list[str]) -> Alert:
        return self._line(
            kind, self.events.records["time"][e], self.events.all_shown(e), round(risk, 4), why
        )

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
