"""Rows that wait at the end of their series for a target, which a later export may bring."""

from typing import NamedTuple

import numpy as np

from nexting.sources.digests import Mask, Words, is_among
from nexting.tables.batches import Rows
from nexting.tables.identity import has_target, series_digests
from nexting.tables.schema import Schema

MOST_CELLS = 1 << 22


class Held(NamedTuple):
    rows: Rows
    series: Words
    labelled: Mask

    def where(self, chosen: Mask) -> "list[Held]":
        part = (self.rows.where(chosen), self.series[chosen], self.labelled[chosen])
        return [Held(*part)] if chosen.any() else []


class Waiting:
    """Holds back rows with no target until a later row of their series has one."""

    def __init__(self) -> None:
        self.parts: list[Held] = []

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    @property
    def is_full(self) -> bool:
        return sum(len(part.rows) * part.rows.frame.width for part in self.parts) > MOST_CELLS

    def add(self, rows: Rows, schema: Schema, is_cut: bool) -> tuple[list[Rows], Mask]:
        """The earlier rows that these settle, and which of these now wait. A cut last row does."""
        options = rows.context.options
        labelled = has_target(rows.frame, schema, options.target)
        if labelled.all() and not (is_cut or self.parts):
            return [], ~labelled
        series = rows.digests.series if rows.digests else series_digests(rows.frame, options)
        settling = np.flatnonzero(labelled[: len(rows) - is_cut])  # a cut row may yet change
        distinct, which = np.unique(series, return_inverse=True)
        last = np.full(len(distinct), -1)
        np.maximum.at(last, which[settling], settling)
        released, parts, self.parts = [], self.parts, []
        for part in parts:
            if (done := is_among(part.series, distinct[last >= 0])).any():
                released.append(part.rows.where(done))
            self.parts += part.where(~done)
        waits = np.arange(len(rows)) > last[which]
        self.parts += Held(rows, series, labelled).where(waits)
        return released, waits

    def take(self) -> list[Held]:
        parts, self.parts = self.parts, []
        return parts
