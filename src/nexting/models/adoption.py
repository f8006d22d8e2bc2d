"""Takes the contexts and codes that a search of recent rows finds into a model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.contexts import UNUSED, Cross
from nexting.models.encoding.encoder import Encoder
from nexting.models.encoding.replay_buffer import (
    LABEL,
    LAST,
    ROW_LAST_TARGET,
    ROW_TICK,
    SERIES,
)
from nexting.models.encoding.search import find_contexts, looks_like_codes
from nexting.models.example import FIRST_COLUMN, LAST_TARGET

if TYPE_CHECKING:
    from nexting.models.predictor import Predictor

FEWEST_ROWS = 32
SEARCHED_ROWS, SEARCHED_COLUMNS = 4096, 64
REPLAYED = 256  # rows at a time, between which the table of contexts may grow
PROVEN = 30.0  # a context whose active features are worth this χ² stays, whatever the search says


def recent_rows(predictor: "Predictor") -> tuple[Indices, Floats]:
    """Their places in the replay buffer, and the rows as they were observed."""
    buffer, own = predictor.ensemble.buffer, predictor.encoder.inputs
    latest = buffer.order()[-SEARCHED_ROWS:]
    raw = np.flatnonzero((own["place"] >= FIRST_COLUMN) & ~own["is_feature"] & (own["period"] == 0))
    raw = raw[np.unique(own["place"][raw], return_index=True)[1]]
    raw = raw[own["place"][raw] == FIRST_COLUMN + np.arange(raw.size)]
    return latest, buffer.inputs[np.ix_(latest, np.r_[ROW_TICK, ROW_LAST_TARGET, raw])]


def search(predictor: "Predictor") -> None:
    """Adopt the contexts that recent rows favour, in place of the least useful others."""
    encoder, buffer = predictor.encoder, predictor.ensemble.buffer
    latest, rows = recent_rows(predictor)
    inputs = buffer.inputs[latest]
    kinds = [column.kind for column in predictor.columns[: rows.shape[1] - FIRST_COLUMN]]
    _try_codes(predictor, rows, inputs, kinds)
    if not encoder.searched or len(rows) < FEWEST_ROWS:
        return
    current = encoder.contexts.crosses()[: encoder.searched]
    kept = [context for context in current if context[0] != UNUSED]
    searched, y = rows[:, : FIRST_COLUMN + SEARCHED_COLUMNS].copy(), inputs[:, LABEL]
    if has_series := encoder.clock.times.size > 1:  # whose targets differ in scale
        searched[:, LAST_TARGET], y = inputs[:, LAST], buffer.targets[latest]
    history = encoder.history.is_used
    chosen = find_contexts(searched, y, kinds[:SEARCHED_COLUMNS], kept, encoder.searched, history)
    if has_series:
        chosen = [c for c in chosen if all(part.place != LAST_TARGET for part in c)]
    worths = {
        c: predictor.worth_of(c) if context in kept else -1.0
        for c, context in enumerate(current)
        if context not in chosen
    }
    free = sorted((c for c in worths if worths[c] < PROVEN), key=worths.__getitem__)
    for c, context in zip(free, (new for new in chosen if new not in kept), strict=False):
        _adopt(predictor, c, context)
        _replay(predictor, c, rows, inputs)


def _try_codes(predictor: "Predictor", rows: Floats, inputs: Floats, kinds: list[Any]) -> None:
    """A column of ids stays a number, and becomes a category too."""
    encoder = predictor.encoder
    whole = ~(rows[:, FIRST_COLUMN:] % 1 > 0).any(axis=0)
    for j in np.flatnonzero(whole & np.equal(kinds, "number") if kinds else []).tolist():
        is_tried = encoder.tokens[j] or encoder.has_context_for(FIRST_COLUMN + j)
        if not is_tried and looks_like_codes(rows[:, FIRST_COLUMN + j]):
            predictor.grow_features([], [j])
            predictor.finish_growth()
            if encoder.context_width:
                _replay(predictor, encoder.contexts.salts.size - 1, rows, inputs)


def _adopt(predictor: "Predictor", c: int, context: Cross) -> None:
    predictor.encoder.adoptions += 1
    predictor.encoder.define_context(c, context, salt=-1 - predictor.encoder.adoptions)
    for member in predictor.ensemble.members():
        member.renew(predictor.encoder.features_of(c))


def _replay(predictor: "Predictor", c: int, rows: Floats, inputs: Floats) -> None:
    """Give a new context a past."""
    series, y = inputs[:, SERIES].astype(np.int64), inputs[:, LABEL].copy()
    for first in range(0, len(rows), REPLAYED):
        span = slice(first, first + REPLAYED)
        _remember(predictor.encoder, c, rows[span], series[span], y[span])
        predictor.encoder.contexts.make_room()


@kernel
def _remember(encoder: Encoder, c: int, rows: Floats, series: Indices, y: Floats) -> None:
    for t in range(len(rows)):
        encoder.remember(c, series[t], rows[t], y[t], encoder.history.unit(series[t]), 0.0)
