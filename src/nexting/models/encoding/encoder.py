"""All the features of a row, side by side in one vector that grows as columns arrive.

    bias | levels | history | movements | contexts

Features that stand for amounts of the target are in its unit, so none of them has a scale.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding import history as lags
from nexting.models.encoding.columns import Kind
from nexting.models.encoding.contexts import (
    FIRST_COLUMN,
    NO_KEY,
    ROW_NUMBER,
    START,
    Contexts,
    find,
    key_of,
    remember,
)
from nexting.models.encoding.history import History, center_of, height_of, write_history
from nexting.models.encoding.signals import (
    MOVEMENTS,
    Signals,
    absorb_movements,
    absorb_row,
    mark_labelled,
    write_levels,
    write_movements,
)
from nexting.models.encoding.target_encoding import (
    AMOUNTS_WIDTH,
    ODDS_WIDTH,
    PLAIN_WIDTH,
    write_amounts,
    write_odds,
)

PLAIN_LAGS = 3
LOGITS = 4.0  # for each unit of probability, at even odds

LAYOUT = np.dtype(
    [
        ("binary", "i8"),
        ("history", "i8"),
        ("movements", "i8"),  # for each column
        ("context_width", "i8"),
        ("history_at", "i8"),
        ("movements_at", "i8"),
        ("contexts_at", "i8"),
        ("rows", "i8"),
        ("labels", "i8"),
        ("ones", "f8"),
    ],
)


class Growth(NamedTuple):
    """How the vector changed when columns arrived."""

    moved: Indices  # where each old feature is now
    owners: Indices  # for each new feature, its column; -1 for the old ones
    first: list[int]  # the plainest feature of each new column that has one

    def spread(self, array: Floats) -> Floats:
        """An array with a column for each feature, with zeros for the new ones."""
        wider = np.zeros((len(array), self.owners.size))
        wider[:, self.moved] = array
        return wider


class Assembly(NamedTuple):
    layout: Any
    signals: Signals
    history: History
    contexts: Contexts

    @staticmethod
    def empty(binary: bool, history: bool, plain: bool, searched: int) -> "Assembly":
        """`plain` keeps only levels, a few lags and the means under each category."""
        rich = history and not plain
        context_width = (ODDS_WIDTH if binary else AMOUNTS_WIDTH) if rich else PLAIN_WIDTH
        end = 1 + (lags.WIDTH if rich else PLAIN_LAGS * history)
        layout = [(binary, history, MOVEMENTS * rich, context_width, 1, end, end, 0, 0, 0.0)]
        parts = Signals.empty(), History.empty(), Contexts.empty(searched, binary)
        return Assembly(np.array(layout, LAYOUT), *parts)

    @property
    def width(self) -> int:
        return self.features_of(self.contexts.definitions.size).start  # type: ignore[no-any-return]

    def features_of(self, context: int) -> slice:
        at, width = (int(self.layout[0][name]) for name in ("contexts_at", "context_width"))
        return slice(at + context * width, at + (context + 1) * width)

    def widened(self, kinds: Sequence[Kind]) -> tuple["Assembly", Growth]:
        """With more columns, whose first values were in the last row observed."""
        layout = self.layout.copy()
        at, n, more = layout[0], self.signals.moments.shape[1], len(kinds)
        places = np.arange(n, n + more)
        numeric, texts = np.equal(kinds, "number"), places[np.equal(kinds, "category")]
        ends = [at["history_at"], *(at["movements_at"] + n * np.arange(1, at["movements"] + 1))]
        of_texts = np.repeat(texts, at["context_width"])
        before = np.concatenate([np.repeat(ends, more), np.full(of_texts.size, self.width)])
        new = np.concatenate([np.tile(places, len(ends)), of_texts])
        owners = np.insert(np.full(self.width, -1), before, new)
        at["history_at"] += more
        at["movements_at"] += more
        at["contexts_at"] += more * len(ends)
        first = [*range(owners.size - of_texts.size, owners.size, at["context_width"])]
        signals = self.signals.widened(numeric.tolist(), missed=at["rows"] - 1)
        contexts = self.contexts.widened((texts + FIRST_COLUMN).tolist())
        growth = Growth(np.flatnonzero(owners < 0), owners, first + (1 + places[numeric]).tolist())
        return Assembly(layout, signals, self.history, contexts), growth


@inline
def rate_of(layout: Any) -> float:
    """The share of all labels that were 1, kept off the ends."""
    return float((layout["ones"] + 0.5) / (layout["labels"] + 1))


@inline
def write_features(assembly: Assembly, unit: float, row: Floats, x: Floats) -> None:
    """Fill `x`, and the head of `row`, from the row's columns and the past. It changes no state."""
    layouts, signals, history, contexts = assembly
    at, past, center = layouts[0], history.past[0], center_of(history)
    row[ROW_NUMBER], row[START] = at["rows"], past["lags"][0] if at["history"] else center
    x[0] = 1.0
    levels, lagged = x[1 : at["history_at"]], x[at["history_at"] : at["movements_at"]]
    write_levels(signals, row[FIRST_COLUMN:], levels)
    write_history(history, unit / LOGITS if at["binary"] else unit, lagged)
    if at["binary"] and at["history"]:  # log odds start from zero, so the last label is a feature
        lagged[0] = LOGITS * (row[START] - 0.5) * (at["labels"] > 0)
    write_movements(signals, levels, height_of(history), x[at["movements_at"] : at["contexts_at"]])
    width, rate = at["context_width"], rate_of(at)
    for c in range(contexts.definitions.size):
        context, first = contexts.definitions[c], at["contexts_at"] + c * width
        key, out = key_of(context, row), x[first : first + width]
        i = find(contexts.table, key) if key != NO_KEY and unit > 0 else -1
        if i < 0:
            for j in range(width):
                out[j] = 0.0
        elif at["binary"]:
            write_odds(contexts.table[i], rate, out)
        else:
            write_amounts(context, contexts.table[i], row[START], center, past["lowest"], unit, out)


@inline
def observe(assembly: Assembly, row: Floats, x: Floats) -> None:
    """Add a row's columns to the past."""
    at = assembly.layout[0]
    at["rows"] += 1
    absorb_row(assembly.signals, row[FIRST_COLUMN:])
    if at["history"]:
        absorb_movements(assembly.signals, x[1 : at["history_at"]], at["movements"] > 0)


@inline
def associate(
    assembly: Assembly, row: Floats, x: Floats, y: float, error: float, unit: float
) -> None:
    """Add a row's target, and the error made on it, to the past of each context that it was in."""
    at, lowest = assembly.layout[0], assembly.history.past[0]["lowest"]
    if at["movements"]:
        mark_labelled(assembly.signals, x[1 : at["history_at"]])
    for c in range(assembly.contexts.definitions.size):
        remember(
            assembly.contexts, c, row, y, lowest, unit, error * (LOGITS if at["binary"] else 1)
        )
