"""Logs that run newest first, or are not in order of time at all."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.events.records import Events
from nexting.sources.bookmarks import Bookmark
from nexting.sources.lines import Lines
from nexting.sources.merging import ParsedLines

MOST_HELD = 500_000  # events
MOST_SORTED_BYTES = 1 << 28
FEWEST_TO_REORDER, ENOUGH_TO_TELL = 8, 256
LATE_SHARE = 0.25  # of a log's first events, beyond which it is sorted
BATCH = 1 << 14

Parsed = Generator[ParsedLines | None]


@dataclass(frozen=True)
class Rows(Lines):
    """Events that are known again by this text, which is not their file's own."""

    place: Callable[[int], Bookmark | None] = field(default=lambda size: None)

    def mark(self, size: int) -> Bookmark | None:
        return self.place(size)


def oldest_first(blocks: Parsed, slack: float) -> Parsed:
    """A log is read whole if its times fall from its start, or many are over `slack` late."""
    first = next(filter(lambda block: block is None or len(block.times), blocks), None)
    ahead, times = [first], _times(first)
    while _late(times, slack) and len(times) < ENOUGH_TO_TELL and (block := next(blocks, None)):
        ahead, times = [*ahead, block], np.append(times, _times(block))
    steps = np.diff(times)
    is_reversed = (steps < 0).sum() >= max(FEWEST_TO_REORDER, 9 * (steps > 0).sum())
    is_unsorted = _late(times, slack) >= max(FEWEST_TO_REORDER, LATE_SHARE * len(times))
    if not first or not (is_reversed or is_unsorted):
        yield from chain(ahead, blocks)
        return
    held, count, size = [], 0, 0
    for block in filter(None, chain(ahead, blocks)):
        held.append(block)
        count, size = count + len(block.times), size + len(block.lines.data)
        if count <= MOST_HELD and (is_reversed or size <= MOST_SORTED_BYTES):
            continue
        if is_reversed:
            raise InputError(
                f"{first.lines.name} runs newest first, and has more than the limit of "
                f"{MOST_HELD:,} events for such a file. Sort it oldest first."
            )
        yield from chain(held, blocks)  # the summary warns of these
        return
    if is_reversed:
        for block in reversed(held):
            yield from _in_order([block], np.arange(len(block.times))[::-1])
    else:
        times = np.concatenate([block.times for block in held])
        yield from _in_order(held, np.argsort(times, kind="stable"))


def _times(block: ParsedLines | None) -> Floats:
    return block.times[~np.isnan(block.times)] if block else np.zeros(0)


def _late(times: Floats, slack: float) -> int:
    """How many are behind two events in a row, so that one wild date makes none late."""
    reached = np.maximum.accumulate(np.minimum(times[:-2], times[1:-1]))
    return int(np.count_nonzero(times[2:] < reached - slack))


def _in_order(blocks: list[ParsedLines], order: Indices) -> Generator[ParsedLines]:
    events = Events.joined([block.records for block in blocks])
    texts = [each.lines.data[a:b] for each in blocks for a, b in pairwise([0, *each.ends.tolist()])]
    for start in range(0, len(order), BATCH):
        places = order[start : start + BATCH]
        chosen = [texts[place] for place in places.tolist()]
        lines = Rows(b"".join(chosen), blocks[0].lines.name, 1, None, None)
        part = _gathered(events, places)
        yield ParsedLines(part, part.records["time"], lines, np.cumsum(list(map(len, chosen))))


def _gathered(events: Events, places: Indices) -> Events:
    """With their cells and text in the new order too, or a merge would copy the whole log's."""
    records = events.records[places]
    sizes = records["stop"] - records["start"]
    cells = events.cells.take(_ranges(records["start"], sizes))
    lengths = cells["stop"] - cells["start"] + 1
    text = events.text[_ranges(cells["start"], lengths)]
    shifts = np.cumsum(lengths) - lengths - cells["start"]
    records["stop"] = np.cumsum(sizes)
    records["start"] = records["stop"] - sizes
    for end in "start", "stop":
        cells[end] += shifts
    spans = events.spans[places] + np.append(shifts, 0)[records["start"], None, None]
    return Events(records, spans, cells, text, events.names)


def _ranges(starts: Indices, sizes: Indices) -> Indices:
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
