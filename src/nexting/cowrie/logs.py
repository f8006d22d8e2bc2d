"""Cowrie's JSON log, as the reader of logs takes it."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

import numpy as np

from nexting.cowrie.events import Events, parse
from nexting.cowrie.kinds import MALFORMED
from nexting.errors import InputError
from nexting.sources.following import Source
from nexting.sources.lines import Lines, count_lines
from nexting.sources.merging import ParsedLines

MOST_LINES = 1 << 15
NO_EVENTS = (
    "Found no Cowrie events. Name Cowrie's JSON log, cowrie.json, which has one JSON object on "
    "each line, in UTF-8, with an eventid, a timestamp and a session."
)


class CowrieFormat:
    live_name = "cowrie.json"

    def __init__(self) -> None:
        self.unfinished: set[str] = set()  # the files whose last line may still be being written

    def parse(self, source: Source) -> Generator[ParsedLines | None]:
        with closing(source.lines()) as blocks:
            for lines in blocks:
                if lines and lines.first_line == 1 and _is_array(lines.data):
                    raise InputError(f"{lines.name} is a JSON array. {NO_EVENTS}")
                yield from map(self._parsed, _bounded(lines)) if lines else [None]

    def join(self, records: list[Events]) -> Events:
        return np.concatenate(records) if len(records) > 1 else records[0]

    def _parsed(self, lines: Lines) -> ParsedLines:
        stand_ins = b"?\n" * lines.too_long  # so that those lines count as malformed
        events = parse(stand_ins + lines.data)
        self.unfinished.discard(lines.name)
        if lines.data[-1:] not in b"\n" and events["kind"][-1] == MALFORMED:
            events = events[:-1]
            self.unfinished.add(lines.name)
        times = np.where(events["time"] > 0, events["time"], np.nan)
        return ParsedLines(
            events, times, lines, (events["end"] - len(stand_ins)).clip(0, len(lines.data))
        )


def _is_array(start: bytes) -> bool:
    return b"".join(start[:200].split()).startswith(b'[{"')


def _bounded(lines: Lines) -> Generator[Lines]:
    """Split blocks of very short lines, since even a blank one takes an event's worth of memory."""
    while count_lines(lines.data) > MOST_LINES:
        size = lines.data.index(b"\n", MOST_LINES - 1) + 1
        yield replace(lines, data=lines.data[:size])
        lines = lines.after(size)
    yield lines
