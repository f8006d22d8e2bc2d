"""Which rows of a file have been seen before, in another export or another copy of a log.

Rows may repeat in their own right, so a match counts only if chance would hardly give it. Rows
that have times, and are seldom alike, are matched one by one, in any order. Others are matched
in runs.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.sources import alignment
from nexting.sources.alignment import (
    NOWHERE,
    SELDOM,
    UNLIKELY,
    by_content,
    by_runs,
    changes_in,
    repeat_share,
)
from nexting.sources.digests import LABELLED, Digests, Mask, is_among, is_unique, run_digests
from nexting.sources.following import Source
from nexting.sources.position import Position
from nexting.sources.seen import MOST_ROWS, SAMPLE_ROWS, SeenRows

MATCHES_FOR_AN_EDIT = 4  # or else two files with the same times are of different series
ADVICE = "Put the new rows in a file of their own, or start again with another --state."


class Match(NamedTuple):
    new: Mask
    labelled: Mask  # seen before with no target, and have one now
    changed: Mask  # those, and rows with other changes
    indices: Indices  # of each row that was seen and is remembered
    supersedes: bool = False  # a provisional row has changed, so those must be unlearned first


class Overlap:
    """Matches one file's rows, in order and in windows of any size, to those seen in others.

    Rows are `dated` if their keys hold a date, and not only a step that other files may share.
    """

    def __init__(self, source: Source, dated: bool) -> None:
        assert source.follower.position
        self.source, self.dated = source, dated
        seen = source.follower.position.seen
        self.opened_at, self.seen_before = seen.count, seen
        self.own_until = source.found[-1].mark.rows_seen if source.found else 0
        self.expected = NOWHERE  # the index that the next row has, if the file goes on as it did
        if seen.forgotten <= self.own_until < seen.count and source.found:
            is_own = seen.files[self.own_until - seen.forgotten] == source.found[-1].mark.serial
            self.expected = self.own_until if is_own else NOWHERE
        self.new = self.old = self.edited = 0
        self.doubts: list[str] = []  # about rows that were taken as new

    def match(self, rows: Digests, position: Position, is_cut: bool = False) -> Match:
        """If it `supersedes`, nothing else in it holds: ask again once those rows are gone.

        A last line that `is_cut` comes by itself, and may be only the start of a row.
        """
        seen, is_first = position.seen, not self.new + self.old
        self.opened_at = min(self.opened_at, seen.count)
        old = np.zeros(len(rows), np.bool_)
        indices = np.full(len(rows), NOWHERE)
        if is_cut and 0 <= self.expected < position.settled:  # the export is being written again
            return Match(old, old, old, indices)
        has_others = self.opened_at or seen.count > self.new or len(seen.latest)
        if has_others and (self.source.stream.is_file or self.dated):
            if is_first and self._starts_among_provisional(rows, position):
                return Match(old, old, old, indices, supersedes=True)
            old, indices = self._seen(rows, position)
        found = np.flatnonzero(indices != NOWHERE)
        before, now = seen.digests[indices[found] - seen.forgotten], rows.rows[found]
        changed, labelled = np.zeros((2, len(rows)), np.bool_)
        changed[found] = (before != now) & (before & LABELLED <= now & LABELLED)
        labelled[found] = before & LABELLED < now & LABELLED
        if (indices[found] >= position.settled)[before != now].any():
            return Match(old, old, old, indices, supersedes=True)
        old[found] = True
        edited = int(np.count_nonzero(changed & ~labelled))
        if edited and not rows.keys.any():
            raise self._refusal("has changed within the rows that have been learned")
        if is_first and not old.any():
            self._check_unmatched(rows, seen)
        if indices[-1] != NOWHERE:
            files = seen.files[indices[-1] - seen.forgotten :][:2].tolist()
            self.expected = indices[-1] + 1 if files[:1] == files[1:] else NOWHERE
        elif not old[-1] or self.expected >= seen.forgotten:
            self.expected = NOWHERE
        self.old += int(old.sum())
        self.new += len(rows) - int(old.sum())
        self.edited += edited
        return Match(~old, labelled, changed, indices)

    def remarks(self) -> Iterator[str]:
        if self.edited:
            yield (
                f"{self.source.name} has new values for {self.edited:,} of the rows learned "
                "before. They were not learned again."
            )
        yield from (f"{self.source.name} {doubt}. Its rows were learned." for doubt in self.doubts)

    def _seen(self, rows: Digests, position: Position) -> tuple[Mask, Indices]:
        """Which rows have been forgotten since they were seen, and the indices of the others."""
        seen, expected = position.seen, self.expected
        indices = np.full(len(rows), NOWHERE)
        if self._goes_by_series:
            start, old = 0, self.seen_before.has_passed(rows)
        else:
            start, old = self._among_forgotten(rows, seen)
            expected = seen.forgotten if start else expected
            old |= self._before_memory(rows, seen)
        if start < len(rows):
            indices[start:] = self._among_remembered(rows[start:], position, expected)
        return old, indices

    @cached_property
    def _goes_by_series(self) -> bool:
        """Where a series has one row for each time, its last time stands for its forgotten rows."""
        seen = self.seen_before
        has_series = seen.forgotten and seen.latest["series"].any()
        return bool(has_series and repeat_share(seen.keys) < SELDOM)

    def _is_foreign(self, indices: Indices, files: np.ndarray) -> Mask:
        """Rows that repeat within one file are its own business."""
        is_later = (self.own_until <= indices) & (indices < self.opened_at)
        return np.asarray((files != self.source.serial) | is_later)

    def _among_remembered(self, rows: Digests, position: Position, expected: int) -> Indices:
        seen, nowhere = position.seen, np.full(len(rows), NOWHERE)
        sought = np.concatenate([rows.rows, rows.unlabelled])
        is_anchored = seen.forgotten <= expected < min(seen.count, self.opened_at)
        if not is_anchored and not is_among(sought, seen.digests).any():
            return nowhere
        indices = np.arange(seen.forgotten, seen.count)
        foreign = np.flatnonzero(self._is_foreign(indices, seen.files))
        if not len(foreign):
            return nowhere
        indices, known = indices[foreign], seen.digests[foreign]
        start = int(np.searchsorted(indices, expected)) if is_anchored else NOWHERE
        # A row that has gained its target is sought as it was, if its inputs tell it apart.
        gained = ~is_among(rows.rows, known) & is_among(rows.unlabelled, known)
        sought = np.where(gained & is_unique(rows.unlabelled), rows.unlabelled, rows.rows)
        chance, places = repeat_share(known), by_content(sought, known)
        one_by_one = chance < SELDOM and (
            alignment.tell_rows_apart(rows.keys) or alignment.is_scattered(places, chance)
        )
        if not one_by_one:
            places, doubt = by_runs(sought, rows.unlabelled, known, seen.files[foreign], start)
            if doubt and not is_anchored and not self.new + self.old:
                self._check_doubt()
        are_provisional = indices >= position.settled
        keys, files = seen.keys[foreign], seen.files[foreign]
        stand_ins = alignment.replaced(rows.keys, places, start, keys, files, are_provisional)
        changed = stand_ins != NOWHERE
        if one_by_one and not is_anchored and not self._is_credible(rows, places, changed, chance):
            return nowhere
        places = np.where(changed, stand_ins, places)
        return np.where(places == NOWHERE, NOWHERE, indices[places])

    def _is_credible(self, rows: Digests, places: Indices, changed: Mask, chance: float) -> bool:
        """Another sensor has the same times, and its values agree wherever both stand still."""
        values = rows.rows - rows.keys
        matches = np.count_nonzero(changes_in(values) & (places != NOWHERE))
        is_likely = self.old or self.source.namesake or repeat_share(values) < SELDOM
        needed = np.count_nonzero(changed) * (1 if is_likely else MATCHES_FOR_AN_EDIT)
        return bool(self.old or chance**matches < UNLIKELY) and bool(matches >= needed)

    def _among_forgotten(self, rows: Digests, seen: SeenRows) -> tuple[int, Mask]:
        """Rows that samples place before the remembered ones, and where the rest begin."""
        old = np.zeros(len(rows), np.bool_)
        if not seen.forgotten:
            return 0, old
        indices, samples, files = seen.all_samples()
        foreign, runs = self._is_foreign(indices, files), run_digests(rows.rows, SAMPLE_ROWS)
        shifts = alignment.shifts_by_samples(rows.rows, runs, samples[foreign], indices[foreign])
        if 0 <= self.expected < seen.forgotten:
            shifts.add(self.expected)
        if not shifts:
            return 0, old
        shift = shifts.pop()
        inside = (shift <= indices) & (indices < shift + len(runs))
        agree = (runs[indices[inside] - shift] == samples[inside]).all()
        if shifts or not agree or (shift > 0 and self.new and self.expected == NOWHERE):
            raise self._refusal(
                f"mixes new rows with rows from before the last {MOST_ROWS:,} that were learned"
            )
        stop = min(len(rows), seen.forgotten - shift)
        old[max(0, -shift) : stop] = True
        self.expected = shift + stop if stop == len(rows) else self.expected
        return stop, old

    def _before_memory(self, rows: Digests, seen: SeenRows) -> Mask:
        """A state may know the last time that it learned, and no digests from before it."""
        passed = seen.has_passed(rows) & (rows.series == 0)
        runs_through = passed[:2].all() and (self.source.namesake or not passed.all())
        return np.asarray(passed & bool(self.old or runs_through))

    def _starts_among_provisional(self, rows: Digests, position: Position) -> bool:
        """An export may begin with those rows, and have changed them in every other cell."""
        seen = position.seen
        if not (position.provisional and self.dated) or self.source.found:
            return False
        (places,) = np.nonzero(seen.keys == rows.keys[0])
        is_provisional = len(places) == 1 and places[0] + seen.forgotten >= position.settled
        return bool(is_provisional and seen.digests[places[0]] != rows.rows[0])

    def _is_a_new_version(self) -> bool:
        """Whether the file took the place of one that was read, and not by rotation."""
        source = self.source
        return source.namesake and not (source.found or source.succeeds or source.follow)

    def _check_doubt(self) -> None:
        self.doubts.append("repeats the last rows learned, but so could new rows like them")
        if self._is_a_new_version():
            raise self._refusal("repeats the last rows learned, which have no times and look alike")

    def _check_unmatched(self, rows: Digests, seen: SeenRows) -> None:
        if self.source.edited and self._is_a_new_version():
            raise self._refusal("has changed within the rows that have been learned")
        shared = is_among(rows.keys, seen.keys) if self.dated and not self.source.found else None
        if shared is not None and shared.sum() > 1 and repeat_share(rows.keys) < SELDOM:
            self.doubts.append("has times that have been learned, as another series would")
            if self._is_a_new_version():
                raise self._refusal("has other values at times that have been learned")

    def _refusal(self, cause: str) -> InputError:
        name = self.source.name
        return InputError(f"{name} {cause}, so its new rows cannot be told from the old. {ADVICE}")
