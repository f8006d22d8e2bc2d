"""The addresses that have raised an alert or escalated, ranked by how much and how lately."""

from heapq import nlargest
from typing import Any

from nexting.events.times import timestamp
from nexting.state import Saveable

MOST_WATCHED = 10_000
HALF_LIFE = 86_400.0  # seconds
QUIET = 7 * 86_400.0  # for which an address must be absent to be news again
BETWEEN_NEW_COMMANDS = 86_400.0
# An address's entry is a list, which is quick to save.
SCORE, RISK, ALERTS, ESCALATIONS, FIRST_SEEN, LAST_SEEN, COMMANDS_AT, CAMPAIGN = range(8)
COLUMNS = ["rank", "address", "score", "risk", "alerts", "escalations", "first_seen", "last_seen"]
COLUMNS += ["campaign"]


class WatchList(Saveable):
    """An address's score gains the risk of each alert and 1 for each escalation, and then fades."""

    def __init__(self) -> None:
        self.entries: dict[str, list[Any]] = {}

    def note_risk(self, address: str, now: float, risk: float) -> bool:
        """Returns whether the address is news."""
        entry, is_news = self._scored(address, now, risk)
        entry[RISK], entry[ALERTS] = risk, entry[ALERTS] + 1
        return is_news

    def note_escalation(self, address: str, now: float) -> bool:
        entry, is_news = self._scored(address, now, 1.0)
        entry[ESCALATIONS] += 1
        return is_news

    def note_campaign(self, address: str, name: str) -> None:
        self.entries[address][CAMPAIGN] = name

    def note_commands(self, address: str, now: float) -> bool:
        """Some tools put a random word in each session, so new commands are news once a day."""
        if (entry := self.entries.get(address)) is None:
            return True
        if entry[COMMANDS_AT] is not None and abs(now - entry[COMMANDS_AT]) < BETWEEN_NEW_COMMANDS:
            return False
        entry[COMMANDS_AT] = now
        return True

    def _scored(self, address: str, now: float, gain: float) -> tuple[list[Any], bool]:
        entry = self.entries.get(address)
        is_news = entry is None or abs(now - entry[LAST_SEEN]) > QUIET
        if entry is None:
            if len(self.entries) >= MOST_WATCHED:
                self.entries = {a: self.entries[a] for a in self._leading(MOST_WATCHED // 2, now)}
            entry = self.entries[address] = [0.0, None, 0, 0, now, now, None, ""]
        entry[SCORE], entry[LAST_SEEN] = _score(entry, now) + gain, now
        return entry, is_news

    def _leading(self, count: int, now: float) -> list[str]:
        return nlargest(count, self.entries, key=lambda address: _score(self.entries[address], now))

    def ranked(self, now: float, count: int = MOST_WATCHED) -> list[dict[str, Any]]:
        lines = []
        for rank, address in enumerate(self._leading(count, now), 1):
            entry = self.entries[address]
            risk = None if entry[RISK] is None else round(entry[RISK], 4)
            counts, times = entry[ALERTS:FIRST_SEEN], map(timestamp, entry[FIRST_SEEN:COMMANDS_AT])
            line = (
                rank,
                address,
                round(_score(entry, now), 4),
                risk,
                *counts,
                *times,
                entry[CAMPAIGN],
            )
            lines.append(dict(zip(COLUMNS, line, strict=True)))
        return lines


def _score(entry: list[Any], now: float) -> float:
    return float(entry[SCORE] * 0.5 ** (abs(now - entry[LAST_SEEN]) / HALF_LIFE))
