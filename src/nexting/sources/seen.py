"""The rows that have been read, as digests in bounded memory."""

from copy import copy

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Indices
from nexting.sources.digests import LABELLED, Digests, Mask, Words, run_digests
from nexting.state import Saveable, array

MOST_ROWS = 100_000
MOST_SAMPLES, SAMPLE_ROWS = 1 << 14, 64
LATEST = np.dtype([("series", "u8"), ("time", "f8")])


class SeenRows(Saveable):
    """Each of the latest rows, and evenly spaced samples of those that have been forgotten.

    A row's index counts from the first that was ever seen. Nothing is changed in place, so a
    reader can run ahead of the state that is being saved.
    """

    digests: Words = array("remembered", dtype=np.uint64)
    keys: Words = array("remembered", dtype=np.uint64)
    files: NDArray[np.int32] = array("remembered", dtype=np.int32)  # their bookmarks' serials
    samples: Words = array("sampled", dtype=np.uint64)  # each of SAMPLE_ROWS rows
    sample_files: NDArray[np.int32] = array("sampled", dtype=np.int32)
    latest: NDArray[np.void] = array("series", dtype=LATEST)  # each one's last labelled time

    def __init__(self) -> None:
        self.count = self.forgotten = 0
        self.stride = SAMPLE_ROWS  # from one sample to the next
        self.allocate(series=0)

    @property
    def remembered(self) -> int:
        return self.count - self.forgotten

    @property
    def sampled(self) -> int:
        return -(-self.forgotten // self.stride)

    def plus(self, rows: Digests, files: int | NDArray[np.int32]) -> "SeenRows":
        if not len(rows):
            return self
        seen = copy(self)
        seen.count += len(rows)
        seen.digests = np.concatenate([self.digests, rows.rows])
        seen.keys = np.concatenate([self.keys, rows.keys])
        seen.files = np.concatenate([self.files, np.full(len(rows), files, np.int32)])
        seen._note_times(
            rows[(rows.series > 0) & (rows.times > -np.inf) & (rows.rows & LABELLED > 0)]
        )
        if seen.remembered > MOST_ROWS:
            seen._forget(seen.remembered - MOST_ROWS)
        return seen

    def revised(self, indices: Indices, digests: Words) -> "SeenRows":
        seen = copy(self)
        seen.digests = self.digests.copy()
        seen.digests[indices - self.forgotten] = digests
        return seen

    def all_samples(self) -> tuple[Indices, Words, NDArray[np.int32]]:
        """Their indices, digests and files, with one more for the oldest rows remembered."""
        indices = np.append(np.arange(self.sampled) * self.stride, self.forgotten)
        oldest = run_digests(self.digests[:SAMPLE_ROWS], SAMPLE_ROWS)
        return indices, np.append(self.samples, oldest), np.append(self.sample_files, self.files[0])

    def has_passed(self, rows: Digests) -> Mask:
        """Which rows are no later than the last one of their series."""
        if not len(self.latest):
            return np.zeros(len(rows), np.bool_)
        places = np.searchsorted(self.latest["series"], rows.series)
        latest = self.latest[places.clip(max=len(self.latest) - 1)]
        return np.asarray((latest["series"] == rows.series) & (rows.times <= latest["time"]))

    def _note_times(self, rows: Digests) -> None:
        if len(rows):
            series = np.concatenate([self.latest["series"], rows.series])
            distinct, which = np.unique(series, return_inverse=True)
            times = np.full(len(distinct), -np.inf)
            np.maximum.at(times, which, np.concatenate([self.latest["time"], rows.times]))
            self.latest = np.empty(len(distinct), LATEST)
            self.latest["series"], self.latest["time"] = distinct, times

    def _forget(self, count: int) -> None:
        starts = np.arange(-self.forgotten % self.stride, count, self.stride)
        runs = self.digests[starts[:, None] + np.arange(SAMPLE_ROWS)]
        self.samples = np.concatenate([self.samples, run_digests(runs.T, SAMPLE_ROWS)[0]])
        self.sample_files = np.concatenate([self.sample_files, self.files[starts]])
        while len(self.samples) > MOST_SAMPLES:
            self.samples, self.sample_files = self.samples[::2], self.sample_files[::2]
            self.stride *= 2
        self.forgotten += count
        self.digests, self.keys = self.digests[count:], self.keys[count:]
        self.files = self.files[count:]
