"""The compiled loop of the ready-made models: predict a row, observe it, learn from a label.

A prediction may leave its example in a slot, to wait for its label. So learning at once, learning
at a horizon and learning from late labels are only different orders of the same few events.
"""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline, kernel, spliced
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct
from nexting.features.scaling import clip, is_known
from nexting.models.encoding.columns import Table
from nexting.models.encoding.encoder import Encoder
from nexting.models.ensemble import Ensemble
from nexting.models.example import FIRST_COLUMN, LAST_TARGET, TICK, Example, Slots, copy
from nexting.models.heads.head import Head
from nexting.models.relevance import Relevance, add_terms
from nexting.state import array

# An event is any of these, in this order.
MATCH = 1  # find the example that was predicted a horizon before this row
RECALL = 2  # bring back the example in the slot
PREDICT = 4
KEEP = 8  # put it in the slot
OBSERVE = 16
LABEL = 32
IN_ORDER = 64  # labels come with their rows, so predictions stand in for those that are missing
UNLEARNED = 128  # the label only enters the history
EVENT = np.dtype([(name, np.int64) for name in ("action", "slot", "row")], align=True)
LONGEST_FILL = 16  # steps of a gap that are predicted one by one
HEAVIEST = 1000.0  # times the mean weight


class Parts(Struct):
    """All that the loop reads and writes."""

    horizon: int
    missing_targets: int
    mean_weight: float
    search_at: int  # a number of updates
    clock_changes: int  # that the members know of
    encoder: Encoder
    head: Head
    ensemble: Ensemble
    slots: Slots
    relevance: Relevance

    @inline
    def is_due(self) -> bool:
        """Whether there is something to do that allocates, and so needs Python."""
        has_changed = self.encoder.clock.changes != self.clock_changes
        is_due = self.ensemble.is_due or self.ensemble.updates >= self.search_at or has_changed
        return is_due or self.encoder.contexts.is_crowded()


class Batch(Struct):
    """Rows, their events, and room for their predictions. An array that is not set is empty."""

    events: Any = array("events", dtype=EVENT)
    labels: Floats = array("events")
    weights: Floats = array("weighted events")
    values: Floats = array("rows", "given columns")
    words: Indices = array("words", dtype=np.int64)
    sources: Indices = array("columns", dtype=np.int64)  # each column's among the given, or -1
    series: Indices = array("rows of series", dtype=np.int64)
    blend: Floats = array("levels")
    out: Floats = array("rows", "results")
    moments: Floats = array("rows", 3)  # each row's step and time, and the time predicted for
    parts: Floats = array("explained rows", "given columns")

    def __init__(self, table: Table, sources: Indices, results: int) -> None:
        self.values, self.words, self.sources = table.values, table.words, sources
        self.out = np.zeros((len(table.values), results))
        self.moments = np.zeros((len(table.values), 3))

    @inline
    def read(self, t: int, example: Example) -> None:
        example.series = self.series[t] if self.series.size else 0
        values, row = self.values[t], example.row[FIRST_COLUMN:]
        for i, source in enumerate(self.sources):
            row[i] = values[np.uint64(source)] if source >= 0 else np.nan


@kernel
def run_events(model: Parts, example: Example, batch: Batch, first: int, last: int) -> int:
    """Run these events. Returns the number of the next, inverted (~) if something is due first."""
    encoder, clock, horizon = model.encoder, model.encoder.clock, model.horizon
    for e in range(first, last):
        action, slot, t = batch.events[e].action, batch.events[e].slot, batch.events[e].row
        steps, is_matched, time = 1, True, np.nan
        if action & LABEL and 1 < model.head.outputs <= batch.labels[e]:
            model.head.is_full = True
            return ~e
        if action & RECALL and slot != example.slot:
            model.slots.exchange(slot, example, False)
            example.updates = -1
        elif action & (MATCH | PREDICT):
            batch.read(t, example)
        if action & (MATCH | PREDICT | OBSERVE) and encoder.time_place >= 0:
            time = encoder.time_of(example.row)
            steps = clock.steps_to(example.series, time)
        series = example.series
        tick, example.slot = clock.ticks[series] + steps - 1, -1
        slot = 1 + series * horizon + tick % horizon if horizon else slot
        if action & MATCH:
            is_matched = _match(model, example, slot, tick, time, steps)
        if action & PREDICT:
            gap = steps - 1 if action & IN_ORDER and encoder.history.is_used else 0
            _predict(model, example, batch, t, tick, time, gap)
            batch.moments[t, 0], batch.moments[t, 1], batch.moments[t, 2] = tick, time, example.time
        if action & KEEP:
            model.slots.exchange(slot, example, True)
            example.slot = slot
        if action & OBSERVE:
            if action & IN_ORDER and steps > 1:
                copy(encoder.history.lags[series], example.lags)
                copy(encoder.history.trends[series], example.trends)
                encoder.history.unknown[series] = example.steps - 1
            if encoder.time_place >= 0:
                clock.observe(series, time, steps)
            clock.ticks[series] = tick + 1
            encoder.observe(example)
        if action & LABEL:
            weight = batch.weights[e] if batch.weights.size else 1.0
            if is_known(batch.labels[e]) and weight > 0:
                is_learned = is_matched and not action & UNLEARNED
                _learn(model, example, batch.labels[e], weight, is_learned)
            else:
                model.missing_targets += 1
                if action & (IN_ORDER | MATCH) and encoder.history.is_used:
                    is_held = action & MATCH and not (
                        is_matched and encoder.history.unknown[series]
                    )
                    held = encoder.history.lags[series, 0]
                    encoder.history.impute(series, held if is_held else _expected(example))
                    if not horizon:
                        encoder.mark_labelled(example)
        if action & (OBSERVE | LABEL) and model.is_due():
            return ~(e + 1)
    return last


@inline
def _expected(example: Example) -> float:
    return float(example.start + example.unit * example.votes[-1, 0])


@spliced
def _match(model: Parts, example: Example, slot: int, tick: int, time: float, steps: int) -> bool:
    """With no example for this row, its label will only enter the history."""
    history, series = model.encoder.history, example.series
    for _ in range(min(steps - 1, history.lags.shape[1]) if history.is_used else 0):
        history.impute(series, history.lags[series, 0])
    if model.slots.origins[slot].tick == tick and model.slots.origins[slot].steps:
        model.slots.exchange(slot, example, False)
        example.updates = -1
        return True
    example.tick, example.time, example.steps = tick, time, 1
    center = history.levels[series].center
    example.row[LAST_TARGET] = history.lags[series, 0] if history.is_used else center
    model.head.locate(history, example)
    return False


@spliced
def _predict(
    model: Parts, example: Example, batch: Batch, t: int, tick: int, time: float, gap: int
) -> None:
    """A gap is like rows with nothing but their times, whose predictions become this row's lags."""
    encoder, head, series, row = model.encoder, model.head, example.series, example.row
    history, clock, count = encoder.history, encoder.clock, encoder.history.levels[series].count
    copy(example.lags, history.lags[series])
    copy(example.trends, history.trends[series])
    gap, before = gap if count else 0, encoder.movements.labelled[series]
    for left in range(min(gap, LONGEST_FILL), -1, -1):
        example.time, example.token_count = time, 0
        if left:
            example.time = clock.after(clock.times[series], gap + 1 - left)
            row[FIRST_COLUMN:] = np.nan
            encoder.set_time(row, example.time)
        else:
            if gap:
                batch.read(t, example)
            encoder.write_tokens(example, batch.words)
        if model.horizon and encoder.time_place >= 0:
            example.time = clock.after(time, model.horizon)
        row[TICK], example.tick = tick - left, tick - left + model.horizon
        example.steps = 1 + history.unknown[series] + gap - left
        encoder.encode(head, example, before)
        model.ensemble.predict(head, example, left == 0)
        if left:
            history.push(example.lags, example.trends, _expected(example), count)
            before = example.parts[FIRST_COLUMN:]  # which is free until it is explained
            copy(before, example.x[1 : encoder.history_at])
    head.report(history, example, batch.blend, batch.out[t])
    if len(batch.parts) and example.unit > 0:  # or else no member was asked
        model.ensemble.explain(head, example, example.likeliest())
        add_terms(example, encoder.owners)
        for i, source in enumerate(batch.sources):
            if source >= 0:
                batch.parts[t, source] = example.parts[FIRST_COLUMN + i]


@spliced
def _learn(model: Parts, example: Example, label: float, weight: float, is_matched: bool) -> None:
    encoder, head, ensemble, relevance = model.encoder, model.head, model.ensemble, model.relevance
    model.mean_weight += (weight - model.mean_weight) / min(head.labels + 1, 10_000)
    example.weight = min(weight / model.mean_weight, HEAVIEST)
    head.absorb(encoder.history, example, label)
    if ensemble.follows and not example.is_glitch:
        ensemble.follow(example)
    if not is_matched:
        return
    head.review(encoder.history, example)
    if example.unit == 0:
        return
    if example.updates != ensemble.updates:
        ensemble.rescore(head, example)
    measured = relevance.sampling_weight(head, example)
    if measured:
        output = example.likeliest()
        ensemble.explain(head, example, output)
        add_terms(example, encoder.owners)
        ensemble.stages[len(ensemble.stages) - 1].weigh(head, example)
        relevance.measure(head, example, output, measured)
    ensemble.learn(head, example)
    if not example.is_glitch:
        ensemble.stages[0].weigh(head, example)
        encoder.associate(example, head.score_per_unit * clip(ensemble.first_error, example.limit))
