"""The quick way in for one example that has the same columns as the one before it."""

import math
import struct
from functools import cache
from typing import Any

import numpy as np

from nexting.models.encoding.columns import (
    MOST_WORDS,
    Column,
    ColumnReader,
    Name,
    Table,
    category_code,
    word_codes,
)
from nexting.models.events import EVENT, run_events
from nexting.models.predictor import Predictor
from nexting.models.series import UNKNOWN, SeriesIndex, key_of


class Shortcut:
    """A batch of one row with these names. It holds while the model gains no column.

    It takes a row only if reading it would teach the reader nothing.
    """

    def __init__(
        self,
        predictor: Predictor,
        reader: ColumnReader,
        series: SeriesIndex,
        names: list[Name],
        array_names: list[Name] | None,
    ) -> None:
        self.predictor, self.reader, self.series, self.names = predictor, reader, series, names
        kinds = [reader.kinds.get(name, (None,)) for name in names]
        columns = [Column(name, own[0] or "number") for name, own in zip(names, kinds, strict=True)]
        self.wordy = [j for j, own in enumerate(kinds) if "words" in own]
        columns += [Column(names[j], "words") for j in self.wordy]
        self.texts: list[tuple[int, bool, bool]] = []  # with whether digits, and words, are usual
        self.others: list[tuple[int, Name, Any]] = []
        for j, (name, (kind, *_)) in enumerate(zip(names, kinds, strict=True)):
            if kind == "category" and name not in reader.verbatim:
                has_words = j in self.wordy or not reader.reads_words or name in reader.categories
                self.texts.append((j, name in reader.coded, has_words))
            elif kind != "number":
                self.others.append((j, name, kind))
        is_plain = names == array_names and not (self.texts or self.others)
        self.shape = (len(names),) if is_plain else None
        self.keys = [names.index(name) for name in series.names]
        self.pack = struct.Struct(f"{len(columns)}d").pack
        self.batch = batch = predictor.batch_for(Table(columns, np.empty((1, len(columns)))))
        batch.events, batch.labels, batch.weights = np.zeros(1, EVENT), np.zeros(1), np.ones(1)
        batch.words = np.zeros((1 + MOST_WORDS) * len(self.wordy), np.int64)
        batch.series = np.zeros(1, np.int64)
        self.bytes = batch.values.reshape(-1).view(np.uint8).data
        self.events = batch.events.view(np.int64).data
        self.labels: Any = batch.labels.data
        self.weights: Any = batch.weights.data

    def fill(self, x: Any) -> bool:
        """Take an example, if it fits."""
        if type(x) is not dict:
            fits = type(x) is np.ndarray and x.shape == self.shape and x.dtype.kind in "fiub"
            if fits:
                self.batch.values[0] = x
            return fits
        if [*x] != self.names:
            return False
        values = [*x.values()]
        if self.shape is None and not self._decode(values):
            return False
        try:
            self.bytes[:] = self.pack(*values)
        except struct.error:  # something other than a number
            blanks = {name: math.nan for name, value in x.items() if value is None}
            return bool(blanks) and self.fill(x | blanks)
        return True

    def _decode(self, values: list[Any]) -> bool:
        end = 0
        for j in self.wordy:
            text = values[j]
            words = word_codes(text) if isinstance(text, str) and category_code(text) >= 0 else ()
            values.append(end if words else math.nan)
            self.batch.words[end : (end := end + 1 + len(words))] = len(words), *words
        for j, has_digits, has_words in self.texts:
            if not isinstance(text := values[j], str):
                found, values[j] = self.reader.meaning(self.names[j], text)
                if found != "category" and values[j] == values[j]:
                    return False
                continue
            if not (has_words or (text.isascii() and text.isalnum())) and word_codes(text)[1:]:
                return False
            if not has_digits and text.strip().isdigit():
                return False
            values[j] = category_code(text)
        for j, name, kind in self.others:
            if isinstance(values[j], str) and not self.reader.is_settled(name, values[j]):
                return False
            found, values[j] = self.reader.meaning(name, values[j])
            if found != kind and values[j] == values[j]:
                return False
        if self.keys:
            key = key_of(int(values[j]) if values[j] == values[j] else 0 for j in self.keys)
            self.batch.series[0] = self.series.numbers.get(key, UNKNOWN)
        return not self.keys or key in self.series.numbers

    def run(self, action: int, slot: int = 0, label: float = 0.0, weight: float = 1.0) -> Any:
        """One event on the example taken. Returns the room for its prediction."""
        predictor, batch = self.predictor, self.batch
        self.events[0], self.events[1], self.labels[0], self.weights[0] = (
            action,
            slot,
            label,
            weight,
        )
        event, run = 0, _unchecked_loop()
        while (event := ~run(predictor, predictor.example, batch, event, 1)) >= 0:
            predictor.maintain()
        return batch.out


@cache
def _unchecked_loop() -> Any:
    """Past Numba's check of every argument's type, which would take longer than learning does."""
    (compiled,) = run_events.overloads.values()  # type: ignore[attr-defined]
    return compiled.entry_point
