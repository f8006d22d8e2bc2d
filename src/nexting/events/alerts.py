"""Alerts for a person to read: one for an address, and one an hour for a campaign."""

import math
from collections.abc import Callable
from typing import Any

from nexting.events.watch_list import WatchList
from nexting.state import Saveable

Alert = dict[str, Any]

TYPES = "risk", "escalation", "commands", "campaign", "tactics"
RISK, ESCALATION, COMMANDS, CAMPAIGN, TACTICS = TYPES
GATHERING = 3600.0  # seconds from one line of a campaign to its next
MOST_GATHERED = 100  # addresses in a line
MOST_CAMPAIGNS, MOST_SEQUENCES = 1000, 50_000
ALERTS_KEPT = 20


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

    def is_due(self, now: float) -> bool:
        for oldest in self.campaigns.values():
            is_over = not -2 * GATHERING < now - oldest[0] < 0
            return is_over or len(self.campaigns) > MOST_CAMPAIGNS
        return False

    def flush(self, now: float = math.inf) -> list[Alert]:
        """The lines of the campaigns whose hour is over."""
        lines = []
        while self.is_due(now):
            key, (due, name, first, addresses) = next(iter(self.campaigns.items()))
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
        name: str,
        alert: Callable[[], Alert],
        address: str,
        now: float,
    ) -> list[Alert]:
        """An address's own line, unless its campaign has just had one."""
        if not (self.is_grouping and key in self.campaigns):
            if self.is_grouping:
                self.campaigns[key] = [now + GATHERING, name, None, []]
            return [self.counted(alert() | {"campaign": name})]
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


def own_names(names: tuple[str, ...], taken: list[str]) -> list[str]:
    return [f"key {name}" if name in taken else name for name in names]
