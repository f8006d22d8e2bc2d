"""From a row and its series' past to an example, which grows as columns arrive.

    x       bias | levels | history | movements | contexts        for linear members
    inputs  the same raw, with the calendar and some of x         for the replay buffer

Features that stand for amounts of the target are in its unit, so none of them has a scale.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip, is_known, standardized
from nexting.models.encoding.calendar import DAY, MONDAY, WEEK, YEAR
from nexting.models.encoding.clock import Clock
from nexting.models.encoding.columns import Kind
from nexting.models.encoding.contexts import NO_KEY, UNUSED, Contexts, Cross, Part, find
from nexting.models.encoding.history import History
from nexting.models.encoding.movements import MOVEMENTS, Movements
from nexting.models.encoding.replay_buffer import (
    CATEGORY,
    CHANGE,
    HIDDEN,
    INPUT,
    LAST,
    NUMBER,
    OWN_INPUTS,
    TRENDS,
)
from nexting.models.example import FIRST_COLUMN, LAST_TARGET, TICK, Example, copy
from nexting.models.heads.head import Head
from nexting.state import array

PLAIN_LAGS = 3
MOST_INPUTS, MOST_TOKENS = 320, 256
WORDS, ITSELF = 1, 2
NOBODY = TICK  # owns the bias. The target's own past belongs to LAST_TARGET.
CALENDARS = {"timestamp": [(DAY, 0.0), (WEEK, DAY), (YEAR, 0.0)], "time of day": [(DAY, 0.0)]}


class Growth(NamedTuple):
    """How x changes when columns or contexts arrive."""

    width: int
    columns: int  # how many are new
    moved: Indices  # where each old feature goes
    plainest: list[int]  # the first feature of each new column or context


class Encoder(Struct):
    """`is_rich` is false for a lone rule, which gets levels, a few lags and category means."""

    rows: int
    is_rich: bool
    history_at: int
    movements_at: int
    contexts_at: int
    context_width: int
    movement_count: int  # for each column
    searched: int  # the first contexts, which the search fills
    adoptions: int  # of contexts, each of which needs keys of its own
    history: History
    movements: Movements
    contexts: Contexts
    clock: Clock
    owners: Indices = array("features", 2, dtype=np.int64)  # two places in the row, for a cross
    inputs: Any = array("inputs", dtype=INPUT)
    tokens: Indices = array("columns", dtype=np.int64)  # what each gives: none, WORDS or ITSELF
    time_place: int = -1  # in the row,
    time_of_day_place: int = -1  # and that of a second column which completes it

    def __init__(self, head: Head, history: History, is_rich: bool, searched: int) -> None:
        self.history, self.movements, self.clock = history, Movements(), Clock()
        is_full = history.is_used and is_rich
        self.is_rich, self.context_width = is_rich, head.context_widths[not is_full]
        self.searched = searched if self.context_width else 0
        self.contexts = Contexts(self.searched, head.least_context_rate)
        self.movement_count, self.history_at = MOVEMENTS * is_full, 1
        past = history.lags.shape[1] + history.trend_rates.size if is_rich else PLAIN_LAGS
        self.movements_at = self.contexts_at = 1 + past * history.is_used
        self.inputs = np.array(OWN_INPUTS if is_rich else [], INPUT)
        self.allocate(features=self.features, columns=0)
        self.owners[1 : self.movements_at] = LAST_TARGET

    def _restore(self) -> None:
        columns, past = self.columns, self.history.lags.shape[1] + self.history.trend_rates.size
        layout = self.history_at - 1, self.contexts_at - self.movements_at
        limits = np.where(self.inputs["is_feature"], self.features, FIRST_COLUMN + columns)
        if (
            layout != (columns, columns * self.movement_count)
            or not 0 <= self.movements_at - self.history_at <= past
            or not np.all(self.inputs["place"] < limits)
            or max(self.time_place, self.time_of_day_place) >= FIRST_COLUMN + columns
            or not np.all(self.contexts.definitions[:, :, 0] < FIRST_COLUMN + columns)
        ):
            raise ValueError("the encoder's features do not fit its columns and lags")

    @property
    def columns(self) -> int:
        return len(self.movements.moments)

    @property
    def features(self) -> int:
        return int(self.features_of(self.contexts.salts.size).start)

    def features_of(self, context: int) -> slice:
        first = self.contexts_at + context * self.context_width
        return slice(first, first + self.context_width)

    def plan_growth(self, kinds: Sequence[Kind], contexts: int) -> Growth:
        """Where the features go, if these columns and so many more contexts arrive."""
        ends = [self.history_at]
        ends += [self.movements_at + self.columns * (k + 1) for k in range(self.movement_count)]
        old = np.arange(self.features)
        moved = old + len(kinds) * np.searchsorted(ends, old, side="right")
        width = self.features + len(kinds) * len(ends)
        added = contexts * self.context_width
        levels = [self.history_at + j for j, kind in enumerate(kinds) if kind == "number"]
        firsts = range(width, width + added, self.context_width or 1)
        return Growth(width + added, len(kinds), moved, [*firsts, *levels])

    def describe_columns(self, kinds: Sequence[Kind], growth: Growth) -> None:
        """Take on new columns, once the arrays have grown. They were missing from earlier rows."""
        more, new = len(kinds), np.arange(self.columns - len(kinds), self.columns)
        self.history_at, self.movements_at = self.history_at + more, self.movements_at + more
        self.contexts_at += more * (1 + self.movement_count)
        self.movements.is_numeric[new] = [kind == "number" for kind in kinds]
        self.movements.missing[new] = self.rows - 1
        for first in 1, *(self.movements_at + k * self.columns for k in range(self.movement_count)):
            self.owners[first + new] = (FIRST_COLUMN + new)[:, None]
        is_feature = self.inputs["is_feature"]
        self.inputs["place"][is_feature] = growth.moved[self.inputs["place"][is_feature]]

    def missing_inputs(self, kinds: Sequence[Kind]) -> list[tuple[Any, ...]]:
        """What the replay buffer should keep of columns of these kinds, and does not yet."""
        wanted: list[tuple[Any, ...]] = []
        categories = enumerate(
            self.contexts.definitions[self.searched :, 0, 0].tolist(), self.searched
        )
        contexts = {int(place): c for c, place in categories}
        for j, kind in enumerate(kinds[:MOST_INPUTS] if self.is_rich else ()):
            place, role = (
                FIRST_COLUMN + j,
                {"number": NUMBER, "category": CATEGORY}.get(kind, HIDDEN),
            )
            wanted.append((place, place, role, False, 0.0, 0.0))
            if kind == "number" and (place in contexts or self.tokens[j]):
                wanted.append((place, place, CATEGORY, False, 0.0, 0.0))
            if kind == "number" and self.movement_count and j < MOST_INPUTS // 8:
                wanted.append((self.movements_at + j, place, CHANGE, True, 0.0, 0.0))
            if place in contexts:  # the mean target under the row's key
                wanted.append(
                    (self.features_of(contexts[place]).start, place, NUMBER, True, 0.0, 0.0)
                )
            for period, width in CALENDARS.get(kind, []):
                wanted.append((place, place, CATEGORY if width else NUMBER, False, period, width))
        known = set(self.inputs.tolist())
        return [each for each in wanted if each not in known][: MOST_INPUTS - self.inputs.size]

    def define_context(self, context: int, parts: Cross, salt: int) -> None:
        self.contexts.define(context, parts, salt)
        places = [max(int(part.place), LAST_TARGET) for part in parts if part != UNUSED]
        self.owners[self.features_of(context)] = places[0], places[-1]

    def has_context_for(self, place: int) -> bool:
        return (Part(place), UNUSED) in self.contexts.crosses()[self.searched :]

    @inline
    def time_of(self, row: Floats) -> float:
        if self.time_place < 0:
            return np.nan
        time = float(row[self.time_place])
        is_date = self.time_of_day_place >= 0 and time % DAY == 0
        return time + row[self.time_of_day_place] if is_date else time

    @inline
    def set_time(self, row: Floats, time: float) -> None:
        row[self.time_place] = time
        if self.time_of_day_place >= 0:
            row[self.time_place], row[self.time_of_day_place] = time - time % DAY, time % DAY

    @inline
    def write_tokens(self, example: Example, words: Indices) -> None:
        """A column of words holds the place of their count in `words`, which they follow."""
        count = 0
        for j in range(self.tokens.size if example.tokens.size else 0):
            value = example.row[FIRST_COLUMN + j]
            if self.tokens[j] and is_known(value):
                first, length = (
                    (int(value) + 1, words[int(value)]) if self.tokens[j] == WORDS else (0, 1)
                )
                for i in range(first, first + min(length, example.tokens.size - count)):
                    word = words[i] if first else int(clip(value, 2.0**62))
                    example.tokens[count] = mix(np.uint64(word) + np.uint64(j + 1) * GOLDEN)
                    example.token_columns[count] = FIRST_COLUMN + j
                    count += 1
        example.token_count = count

    @virtual
    def encode(self, head: Head, example: Example, before: Floats) -> None:
        """Fill `x` and `inputs` from the example's row, its lags and the levels `before` it."""
        history, contexts, series = self.history, self.contexts, example.series
        row, x, level = example.row, example.x, history.levels[series]
        row[LAST_TARGET] = example.lags[0] if history.is_used else level.center
        head.locate(history, example)
        x[0] = 1.0
        levels, past = x[1 : self.history_at], x[self.history_at : self.movements_at]
        self.movements.write_levels(series, row[FIRST_COLUMN:], levels)
        history.write(example, example.unit / head.score_per_unit, past)
        if past.size and not head.has_dispersion:  # scores do not start from the last label
            past[0] = head.score_per_unit * (row[LAST_TARGET] - 0.5) * (level.count > 0)
        height = clip(standardized(level, example.lags[0]), 4.0)
        self.movements.write(
            series, levels, before, height, x[self.movements_at : self.contexts_at]
        )
        width = self.context_width
        for c in range(contexts.salts.size):
            key, out = contexts.key_of(c, series, row), x[self.contexts_at + c * width :][:width]
            i = find(contexts.table, key) if key != NO_KEY and example.unit > 0 else -1
            if i >= 0:
                head.encode(history, contexts, c, i, example, out)
            else:
                for j in range(width):
                    out[j] = 0.0
        if self.is_rich:
            self.write_inputs(example)

    @inline
    def write_inputs(self, example: Example) -> None:
        inputs, lags, row = example.inputs, example.lags, example.row
        for i in range(inputs.size):
            own = self.inputs[i]
            value = example.x[own.place] if own.is_feature else row[own.place]
            if own.period > 0:
                value = (value - MONDAY) % own.period
                value = np.floor(value / own.width) if own.width > 0 else value
            inputs[i] = value if is_known(value) else np.nan
        if self.history.is_used and example.unit > 0:
            gain = example.gain / example.unit
            inputs[LAST] = example.shift + gain * (lags[0] - example.start)
            for k in range(1, TRENDS - LAST):
                inputs[LAST + k] = gain * (lags[0] - lags[min(k, lags.size - 1)])
            for k in range(min(example.trends.size, 2)):
                inputs[TRENDS + k] = gain * (example.trends[-k] - lags[0])

    @virtual
    def observe(self, example: Example) -> None:
        """Add a row's columns to the past."""
        self.rows += 1
        self.movements.absorb_values(example.row[FIRST_COLUMN:])
        if self.history.is_used:
            levels, with_trends = example.x[1 : self.history_at], self.movement_count > 0
            self.movements.absorb_levels(example.series, levels, example.scratch, with_trends)

    @inline
    def mark_labelled(self, example: Example) -> None:
        if self.movement_count:
            copy(self.movements.labelled[example.series], example.x[1 : self.history_at])

    @virtual
    def associate(self, example: Example, error: float) -> None:
        """Add a row's target, and the error made on it, to each context that it was in."""
        self.mark_labelled(example)
        for c in range(self.contexts.salts.size):
            self.remember(c, example.series, example.row, example.y, example.unit, error)

    @virtual
    def remember(
        self, c: int, series: int, row: Floats, y: float, unit: float, error: float
    ) -> None:
        lowest = self.history.lowest[series]
        self.contexts.remember(c, series, row, y, lowest, unit, error, self.rows)
