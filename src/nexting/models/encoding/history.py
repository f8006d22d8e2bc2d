"""The target's own past: where a prediction starts from, its unit, and lags and trends as features.

The past is the labels in the order that they arrived, so gaps and late labels need no special case.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.features.scaling import (
    CENTER,
    COUNT,
    MEAN,
    SCALE,
    clip,
    new_moments,
    standardized,
    track_robustly,
)

LAGS = 5
TREND_RATES = (0.25, 0.06, 0.015)
WIDTH = LAGS + len(TREND_RATES)

LEVEL, CHANGE = 0, 1  # the columns of `History.moments`
FORGETTING = 0.001
WILD = 25.0  # a target this many deviations out is a glitch, unless the next one agrees with it
RECORD = 8.0  # or it is within this many times the farthest so far
REACH = 2 * WILD  # features are cut here, where they can still undo any step that is not wild
FAR_MISS, LONG_RUN = 3.0, 6  # so many misses in a row, each by so many deviations, show a shift
LIMIT_TOUCHES = 3

PAST = np.dtype(
    [
        ("lags", "f8", LAGS),
        ("trends", "f8", len(TREND_RATES)),
        ("lowest", "f8"),
        ("offset", "f8"),  # taken off every target: the sum of the wild jumps that proved real
        ("shift", "f8"),  # the last of those jumps, until it is undone
        ("farthest", "f8"),  # from the centre, of late
        ("bounds", "f8", 2),  # the least and the greatest target, with the offset left in
        ("touches", "f8", 2),  # how often each has come up
        ("suspect", "f8"),  # the last target if it was wild, or else NaN
        ("run", "f8"),  # of far misses on one side, with that side's sign
        ("glitches", "i8"),
    ]
)


class History(NamedTuple):
    past: Any
    moments: Floats

    @staticmethod
    def empty() -> "History":
        past = np.zeros(1, PAST)
        past["suspect"] = past["shift"] = np.nan
        past["bounds"] = np.inf, -np.inf
        return History(past, new_moments(2))


@inline
def center_of(history: History) -> float:
    return float(history.moments[CENTER, LEVEL])


@inline
def height_of(history: History) -> float:
    """How high the last target was, standardised."""
    return clip(standardized(history.moments, LEVEL, history.past[0]["lags"][0]), 4.0)


@inline
def unit_of(history: History) -> float:
    """The usual distance of a target from its starting point. Zero until it has varied a while."""
    moments = history.moments
    if moments[COUNT, CHANGE] < 5:
        return 0.0
    return math.hypot(moments[SCALE, CHANGE], moments[CENTER, CHANGE])


@inline
def write_history(history: History, unit: float, out: Floats) -> None:
    """As many as fit of: the way back to the centre, the last changes, the ways back to trends."""
    past = history.past[0]
    last, gain = past["lags"][0], 1 / unit if unit > 0 else 0.0
    for i in range(out.size):
        if i == 0:
            distance = center_of(history) - last
        elif i < LAGS:
            distance = past["lags"][i - 1] - past["lags"][i]
        else:
            distance = past["trends"][i - LAGS] - last
        out[i] = clip(distance * gain, REACH)


@inline
def is_glitch(history: History, y: float) -> bool:
    """Whether a target is too wild to remember.

    A second like it moves the offset instead, and a jump straight back needs no second.
    """
    past, moments = history.past[0], history.moments
    suspect, past["suspect"] = past["suspect"], np.nan
    jump = y - past["offset"] - past["lags"][0]
    if abs(y - suspect) < abs(jump) / 4 or abs(jump + past["shift"]) < abs(jump) / 4:
        past["offset"] += jump
        past["shift"] = np.nan if np.isnan(suspect) else jump
        return False
    distance = min(abs(jump), abs(y - past["offset"] - center_of(history)))
    spread = max(moments[SCALE, LEVEL], moments[SCALE, CHANGE])
    if moments[COUNT, LEVEL] < 16 or distance <= max(WILD * spread, RECORD * past["farthest"]):
        return False
    past["suspect"] = y
    past["glitches"] += 1
    return True


@inline
def absorb_target(history: History, y: float, start: float, glitch: bool) -> None:
    """Take in a target, less the offset. A glitch only widens the scales, lest they be wrong."""
    past, moments = history.past[0], history.moments
    first = moments[COUNT, LEVEL] == 0
    for i in range(2):
        track_robustly(moments, i, y if i == LEVEL else 0.0 if first else y - start, FORGETTING)
    if glitch:
        return
    for i in range(LAGS - 1, 0, -1):
        past["lags"][i] = y if first else past["lags"][i - 1]
    past["lags"][0] = y
    for i in range(len(TREND_RATES)):
        rate = max(TREND_RATES[i], 1 / moments[COUNT, LEVEL])
        past["trends"][i] += rate * (y - past["trends"][i])
    past["farthest"] = max(abs(y - center_of(history)), (1 - 0.1 * FORGETTING) * past["farthest"])
    drifted = past["lowest"] + 0.1 * FORGETTING * (moments[MEAN, LEVEL] - past["lowest"])
    past["lowest"] = y if first else min(y, drifted)


@inline
def follow_shift(history: History, miss: float) -> None:
    """Move the offset after a shift of level, which a model without lags is slow to follow."""
    past = history.past[0]
    side = math.copysign(1.0, miss) if abs(miss) > FAR_MISS * history.moments[SCALE, LEVEL] else 0.0
    past["run"] = past["run"] + side if past["run"] * side > 0 else side
    if abs(past["run"]) == LONG_RUN:
        past["offset"] += miss
        past["run"] = 0.0


@inline
def note_bounds(past: Any, y: float) -> None:
    for side in range(2):
        if y == past["bounds"][side]:
            past["touches"][side] += 1
        elif (y > past["bounds"][side]) == side:
            past["bounds"][side], past["touches"][side] = y, 1


@inline
def within_bounds(past: Any, prediction: float) -> float:
    """An extreme that keeps recurring, such as a count of zero, is a limit."""
    low = past["bounds"][0] if past["touches"][0] >= LIMIT_TOUCHES else -np.inf
    high = past["bounds"][1] if past["touches"][1] >= LIMIT_TOUCHES else np.inf
    return float(min(max(prediction, low), high))
