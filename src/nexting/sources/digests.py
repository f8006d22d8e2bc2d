"""Rows as 64-bit digests, which saved states depend on. They give none of the text back."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices

Words = NDArray[np.uint64]
Mask = NDArray[np.bool_]

LABELLED = np.uint64(1)  # the bit of a row's digest that says that it has its target
_LINE_END = ord("\n")


@dataclass(frozen=True)
class Digests:
    """What tells some rows from others. Where they have no time or series, those are zeros."""

    rows: Words
    unlabelled: Words  # as the rows would be with a blank target
    keys: Words  # of the time and the series, which are added to the digest of the other cells
    series: Words
    times: Floats  # NaN unless they are needed for `SeenRows.latest`

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> "Digests":
        return Digests(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def joined(cls, parts: "list[Digests]") -> "Digests":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @classmethod
    def of_lines(cls, data: bytes, ends: Indices, times: Floats) -> "Digests":
        rows = digest_spans(data, ends) | LABELLED
        keys = times.view(np.uint64) << LABELLED
        return cls(rows, rows, keys, np.zeros_like(rows), np.full(len(rows), np.nan))


def digest_spans(data: bytes, ends: Indices) -> Words:
    """A digest of the bytes up to each end from the one before, less line ends around them."""
    digests = np.empty(len(ends), np.uint64)
    _digest_spans(np.frombuffer(data, np.uint8), np.require(ends, np.int64, ["C", "W"]), digests)
    return digests


@kernel
def _digest_spans(data: NDArray[np.uint8], ends: Indices, digests: Words) -> None:
    for span in range(len(ends)):
        at, stop = ends[span - 1] if span else 0, ends[span]
        while at < stop and data[at] == _LINE_END:
            at += 1
        while at < stop and data[stop - 1] == _LINE_END:
            stop -= 1
        digest = np.uint64(stop - at)
        while at < stop:
            word = np.uint64(0)
            for i in range(min(8, stop - at)):
                word |= np.uint64(data[at + i]) << np.uint64(8 * i)
            digest, at = mix(digest + GOLDEN) ^ word, at + 8
        digests[span] = mix(digest + GOLDEN)


def mixed(words: Words) -> Words:
    return mix(words + GOLDEN)  # type: ignore[arg-type, return-value]


def run_digests(rows: Words, length: int) -> Words:
    """A digest of the `length` rows from each place on. `length` is a power of two."""
    for step in (1 << bit for bit in range(length.bit_length() - 1)):
        rows = mixed(rows[:-step]) + rows[step:]
    return rows


def is_among(digests: Words, others: Words) -> Mask:
    """As `np.isin`, but quick: a table of some of their bits first rules most digests out."""
    few, many = sorted([digests, others], key=len)
    bits = min(22, len(few).bit_length() + 6)
    table = np.zeros(1 << bits, np.bool_)
    table[_leading(few, bits)] = True
    likely = table[_leading(many, bits)]
    if many is others:
        return np.isin(digests, others[likely])
    likely[likely] = np.isin(digests[likely], others)
    return likely


def _leading(digests: Words, bits: int) -> Indices:
    return (digests * GOLDEN >> np.uint64(64 - bits)).view(np.int64)


def is_unique(digests: Words) -> Mask:
    _, which, counts = np.unique(digests, return_inverse=True, return_counts=True)
    return np.asarray(counts[which] == 1)
