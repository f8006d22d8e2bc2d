"""Several logs read as one, in order of time."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.sources.bookmarks import Bookmark
from nexting.sources.digests import Digests
from nexting.sources.lines import Lines

FIRST_FEW = 8


class ParsedLines(NamedTuple):
    """What a log's parser makes of some lines."""

    records: Any  # an array or a frame: anything that an array of places can index
    times: Floats  # in seconds; NaN for a record that is no event, such as a malformed line
    lines: Lines
    ends: Indices  # of each record, in `lines.data`


@dataclass
class Queued:
    """One log's events, handed out in file order."""

    events: ParsedLines
    new: Indices  # the places of those that have not been seen in another file
    digests: Digests | None
    serial: int
    taken: int = 0

    def __post_init__(self) -> None:
        self.times = _sorting_times(self.events.times)

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def take(self, until: float) -> Indices:
        """The places of the new events up to a time that have not been taken yet."""
        start = self.taken
        self.taken = max(start, int(np.searchsorted(self.times, until, side="right")))
        return self.new[slice(*np.searchsorted(self.new, [start, self.taken]))]

    def mark(self) -> Bookmark | None:
        """The place after all that has been taken."""
        return self.events.lines.mark(int(self.events.ends[self.taken - 1])) if self.taken else None


Log = Iterator[Queued | None]  # None says that a followed log has no more for now


def _sorting_times(times: Floats) -> Floats:
    """Times that never fall, so that merging keeps each file's own order.

    Each is the least that is yet to come: one date far in the future then delays nothing. A date
    from before the first few counts as none, or it would hurry all the events ahead of it.
    """
    sound = times >= times[~np.isnan(times)][:FIRST_FEW].min(initial=math.inf)
    times = np.where(sound, times, times[sound][-1] if sound.any() else -math.inf)
    return np.minimum.accumulate(times[::-1])[::-1]


def merge(logs: Sequence[tuple[float, Log]]) -> Iterator[tuple[list[Queued], float]]:
    """Queued events, each time with the horizon before which no event is still unread.

    Each log comes with its first time. Only those that overlap in time are open at once.
    """
    waiting = deque(sorted(logs, key=lambda log: log[0]))
    reached: dict[Log, float] = {}  # by each open log that may have more at hand
    idle: list[Log] = []
    held: list[Queued] = []
    fresh = 0
    while waiting or reached or idle:
        if waiting and waiting[0][0] <= min(reached.values(), default=math.inf):
            reached[waiting.popleft()[1]] = -math.inf
        if not reached:
            reached, idle = dict.fromkeys(idle, -math.inf), []
        log = min(reached, key=reached.__getitem__)
        if isinstance(queued := next(log, False), Queued):
            queued.times = np.maximum(queued.times, reached[log])
            held.append(queued)
            reached[log], fresh = queued.end, fresh + 1
        else:
            del reached[log]
            idle += [log] if queued is None else []
        if held and fresh >= len(reached):  # a batch costs time for each log, so it waits for all
            horizon = min([*reached.values(), waiting[0][0] if waiting else math.inf])
            yield held, horizon
            held, fresh = [queued for queued in held if queued.end > horizon], 0
            reached, idle = reached | dict.fromkeys(idle, -math.inf), []
