"""Several logs read as one, in order of time."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.cowrie.events import Events, parse
from nexting.cowrie.kinds import MALFORMED
from nexting.sources.bookmarks import Bookmark
from nexting.sources.lines import Lines, count_lines

MOST_LINES = 1 << 15
FIRST_FEW = 8


@dataclass
class Batch:
    """Events to learn from, and the places in the files that are reached once they are learned."""

    events: Events
    marks: list[Bookmark | None] = field(default_factory=list)
    unfinished: int = 0  # last lines that may still be being written, and so are left unread


def bounded(blocks: Iterator[Lines]) -> Iterator[Lines]:
    """Split blocks of very short lines, since even a blank one takes an event's worth of memory."""
    for lines in blocks:
        while count_lines(lines.data) > MOST_LINES:
            size = lines.data.index(b"\n", MOST_LINES - 1) + 1
            head, rest = lines.data[:size], lines.data[size:]
            yield replace(lines, data=head)
            line = lines.first_line + count_lines(head)
            lines = replace(lines, data=rest, first_line=line, start=lines.mark(size), too_long=0)
        yield lines


class Block:
    """The parsed lines of one log, handed out in file order."""

    def __init__(self, lines: Lines, not_before: float = -math.inf) -> None:
        self.lines = lines
        self.stand_ins = b"?\n" * lines.too_long  # so that those lines count as malformed
        self.events = parse(self.stand_ins + lines.data)
        cut_short = lines.data[-1:] not in b"\n"
        self.unfinished = cut_short and bool(self.events["kind"][-1] == MALFORMED)
        times = self.events["time"][: len(self.events) - self.unfinished]
        self.times = np.maximum(_sorting_times(times), not_before)
        self.end = float(self.times[-1]) if self.times.size else not_before
        self.taken = 0

    def take(self, until: float) -> slice:
        """The events up to a time that have not been taken yet."""
        start = self.taken
        self.taken = max(start, int(np.searchsorted(self.times, until, side="right")))
        return slice(start, self.taken)

    def mark(self) -> Bookmark | None:
        """The place after all that has been taken."""
        if self.taken < max(1, self.lines.too_long):
            return None
        return self.lines.mark(int(self.events["end"][self.taken - 1]) - len(self.stand_ins))


def _sorting_times(times: Floats) -> Floats:
    """Times that never fall, so that merging keeps each file's own order.

    Each is the least that is yet to come: one date far in the future then delays nothing. A date
    from before the first few counts as none, or it would hurry all the events ahead of it.
    """
    sound = times >= times[times > 0][:FIRST_FEW].min(initial=math.inf)
    times = np.where(sound, times, times[sound][-1] if sound.any() else -math.inf)
    return np.minimum.accumulate(times[::-1])[::-1]


def interleave(blocks: Sequence[Block], until: float = math.inf) -> Batch:
    """The blocks' events up to a time, in order."""
    taken = [(block, block.take(until)) for block in blocks]
    events, *others = [block.events[span] for block, span in taken]
    if others:
        times = np.concatenate([block.times[span] for block, span in taken])
        events = np.concatenate([events, *others]).take(np.argsort(times, kind="stable"))
    unfinished = sum(block.unfinished and block.end <= until for block in blocks)
    return Batch(events, [block.mark() for block in blocks], unfinished)


def merge(logs: Sequence[tuple[float, Iterator[Lines]]]) -> Generator[Batch]:
    """Merge logs, each given with its first time. Only those that overlap are open at once."""
    waiting = deque(sorted(logs, key=lambda log: log[0]))
    reached: dict[Iterator[Lines], float] = {}  # by each open log
    held: list[Block] = []
    fresh = 0
    while waiting or reached:
        if waiting and waiting[0][0] <= min(reached.values(), default=math.inf):
            reached[waiting.popleft()[1]] = -math.inf
        log = min(reached, key=reached.__getitem__)
        if (lines := next(log, None)) is None:
            del reached[log]
        else:
            held.append(Block(lines, reached[log]))
            reached[log], fresh = held[-1].end, fresh + 1
        if held and fresh >= len(reached):  # a batch costs time for each log, so it waits for all
            # No event from before this time is still unread.
            horizon = min([*reached.values(), waiting[0][0] if waiting else math.inf])
            yield interleave(held, horizon)
            held, fresh = [block for block in held if block.end > horizon], 0
