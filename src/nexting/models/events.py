"""The compiled loop of the ready-made models: forecast a row, observe it, learn from a label.

A forecast leaves an example in a slot, where it waits for its label. So learning at once, learning
at a horizon and learning from late labels are only different orders of the same three events.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline, kernel, spliced
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats, Indices
from nexting.features.scaling import clip, is_known
from nexting.models.encoding.contexts import FIRST_COLUMN, START, is_crowded
from nexting.models.encoding.encoder import Assembly, associate, observe, rate_of, write_features
from nexting.models.encoding.history import (
    absorb_target,
    center_of,
    follow_shift,
    is_glitch,
    note_bounds,
    unit_of,
    within_bounds,
)
from nexting.models.encoding.journal import Journal, is_due, record
from nexting.models.intervals import calibrate
from nexting.models.least_squares import Fit, blend_terms, consult, judge_fit, teach_fit
from nexting.models.mixture import (
    MOST_MEMBERS,
    Mixture,
    cast_votes,
    error_limit,
    judge,
    teach,
    write_terms,
)
from nexting.models.relevance import PART, Relevance, measure, sampling_weight, split_terms
from nexting.models.seats import Seats

FORECAST, OBSERVE, LABEL = 1, 2, 4  # an event is any of these, in this order
UNMATCHED = 8  # marks a label that no forecast was made for, which only enters the history
ACTION, SLOT, ROW = range(3)  # the columns of a plan, which has a line for each event
PREDICTION, LOWER, UPPER, EXPLANATION = range(4)  # the columns of the output, as far as they go
LARGEST_TARGET = 1e5  # in units: far below the weights that count as divergence

STATUS = np.dtype([("diverged", "i8"), ("missing_targets", "i8")])
NOTE = np.dtype(
    [
        ("start", "f8"),  # a target is start + unit × what the members predict
        ("unit", "f8"),
        ("center", "f8"),  # measured in that way too
        ("spread", "f8"),
        ("mean", "f8"),
        ("votes", "f8", MOST_MEMBERS),
        ("dampings", "f8", MOST_MEMBERS),
        ("updates", "i8"),  # that the members had made by then
        ("lags", "f8", 2),  # this and the rest are for the least-squares fit
        ("offset", "f8"),
        ("leverage", "f8"),
        ("gap", "f8"),
        ("share", "f8"),
    ]
)


class Examples(NamedTuple):
    """A line of each array for each slot."""

    notes: Any
    rows: Floats
    features: Floats


class Parts(NamedTuple):
    """Everything that a ready-made model knows."""

    status: Any
    examples: Examples
    assembly: Assembly
    journal: Journal
    mixture: Mixture
    fit: Fit
    seats: Seats
    relevance: Relevance
    calibration: Any


@kernel
def run_events(
    plan: Indices,
    labels: Floats,
    X: Floats,
    sources: Indices,
    blend: Floats,
    out: Floats,
    parts: Parts,
) -> int:
    """Run a plan. Returns 0, or how many events it ran before one left a chore for Python.

    `sources` says where each of the model's columns is in X, if anywhere.
    """
    status, examples, assembly = parts.status[0], parts.examples, parts.assembly
    for event in range(len(plan)):
        action, slot, t = plan[event, ACTION], plan[event, SLOT], plan[event, ROW]
        note, row, x = examples.notes[slot], examples.rows[slot], examples.features[slot]
        if action & FORECAST:
            for i in range(sources.size):
                row[FIRST_COLUMN + i] = X[t, sources[i]] if sources[i] >= 0 else np.nan
            _forecast(parts, note, row, x, blend, out[t])
            if out.shape[1] > EXPLANATION:
                _split(parts, note, x)
                _explain(parts.relevance, sources, out[t])
        if action & OBSERVE:
            observe(assembly, row, x)
        if action & LABEL and not is_known(labels[event]):
            status["missing_targets"] += 1
        elif action & LABEL:
            _learn(parts, note, row, x, labels[event], not action & UNMATCHED)
            if status["diverged"] or is_due(parts.journal) or is_crowded(assembly.contexts):
                return event + 1
    return 0


@spliced
def _forecast(parts: Parts, note: Any, row: Floats, x: Floats, blend: Floats, out: Floats) -> None:
    at, history, calibration = (
        parts.assembly.layout[0],
        parts.assembly.history,
        parts.calibration[0],
    )
    past, unit = history.past[0], 1.0 if at["binary"] else unit_of(history)
    write_features(parts.assembly, unit, row, x)
    if at["binary"]:
        note["start"], note["center"] = 0.0, math.log(rate_of(at) / (1 - rate_of(at)))
    else:
        note["start"] = row[START]
        note["center"] = (center_of(history) - row[START]) / unit if unit > 0 else 0.0
    note["unit"], note["spread"] = unit, calibration["spread"]
    note["updates"] = parts.mixture.vote[0]["updates"]
    note["mean"] = cast_votes(parts.mixture, parts.seats, x, note)
    note["gap"] = note["share"] = 0.0
    if parts.fit.frame.size and unit > 0:
        consult(parts.fit, parts.assembly, note, row, x)
    step = note["mean"] + note["share"] * note["gap"]
    prediction = past["offset"] + note["start"] + unit * step
    out[PREDICTION] = within_bounds(past, prediction)
    if blend.size:
        half_width = note["spread"] * dot(calibration["multipliers"], blend)
        out[LOWER] = within_bounds(past, prediction - half_width)
        out[UPPER] = within_bounds(past, prediction + half_width)


@inline
def _split(parts: Parts, note: Any, x: Floats) -> None:
    """Put each column's part of the prediction in the tally of relevance."""
    write_terms(parts.mixture, parts.seats, x)
    if note["share"] > 0:
        blend_terms(parts.fit, parts.assembly.signals.moments, note, x, parts.mixture.scratch)
    split_terms(parts.relevance, parts.mixture.scratch)


@inline
def _explain(relevance: Relevance, sources: Indices, out: Floats) -> None:
    for i in range(sources.size):
        if sources[i] >= 0:
            out[EXPLANATION + sources[i]] = relevance.tally[PART, i]


@spliced
def _learn(parts: Parts, note: Any, row: Floats, x: Floats, label: float, matched: bool) -> None:
    status, _, assembly, journal, mixture, fit, seats, relevance, calibration = parts
    at, history, vote = assembly.layout[0], assembly.history, mixture.vote[0]
    binary = at["binary"]
    glitch = not binary and is_glitch(history, label)
    y = label - history.past[0]["offset"]
    absorb_target(history, y, row[START], glitch)
    at["labels"] += 1
    if binary:
        at["ones"] += y
    elif not glitch:
        note_bounds(history.past[0], label)
    if note["unit"] == 0 or not matched:
        return

    target = clip((y - note["start"]) / note["unit"], LARGEST_TARGET)
    miss = target - note["mean"]
    final_miss, limit = miss - note["share"] * note["gap"], error_limit(vote)
    error = clip(miss, limit)
    calibrate(calibration[0], final_miss, note["unit"], note["spread"])
    jumped = note["offset"] != history.past[0]["offset"]  # so its miss is not what it seems
    if fit.frame.size and not jumped:
        judge_fit(fit, vote, note, miss, glitch)
        teach_fit(fit, assembly, vote, note, row, x, label, miss, glitch)
    judge(mixture, note["votes"], target, error)
    rate = rate_of(at) if binary else 0.5
    weight = sampling_weight(vote["updates"], binary, y, error, rate)
    if weight:
        _split(parts, note, x)
        measure(relevance, y, clip(final_miss, limit), binary, vote["updates"], weight, rate)

    if note["updates"] + 1 != vote["updates"]:  # late, so learn from what they would say now
        cast_votes(mixture, seats, x, note)
    status[0]["diverged"] = not teach(mixture, seats, x, note, target)
    if not glitch:
        associate(assembly, row, x, y, error, note["unit"])
        record(journal, row, y)
        if not (binary or at["history"]):
            follow_shift(history, miss * note["unit"])
