"""The head for a number: squared loss on the change from the last target, in its usual size."""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats
from nexting.features.scaling import clip, is_known, standardized
from nexting.models.encoding.calendar import DAY, HOUR
from nexting.models.encoding.contexts import Contexts, growth_of
from nexting.models.encoding.history import FEWEST_CHANGES, FORGETTING, REACH, History
from nexting.models.example import LAST_TARGET, Example, copy
from nexting.models.heads.head import HUBER, Head
from nexting.models.heads.intervals import BINS, Intervals
from nexting.state import array

LEAST_NOISE = 0.02
WILD = 25.0  # a target this many deviations out is a glitch, unless the next one agrees with it
RECORD = 8.0  # or it is within this many times the farthest so far
FAR_MISS, LONG_RUN = 3.0, 6  # so many misses in a row, each by so many deviations, show a shift
ROUGH = 0.7
LIMIT_TOUCHES = 3
LEAP, TRUST_RATE = 8.0, 0.002  # after a change of so many units, predictions must have earned trust
LARGEST_TARGET = 1e5  # in units: far below the weights that count as divergence
LARGEST_ERROR = 30.0  # in units, so that one wild target does not widen intervals for long
REFRAMING = 8.0  # the replay buffer's frame stands until the unit has changed by this factor
PLAIN_WIDTH, FULL_WIDTH = 3, 10

_BLANK = {
    "offset": 0.0,  # taken off every label: the sum of the wild jumps that proved real
    "jump": np.nan,  # the last of those, until it is undone
    "farthest": 0.0,  # from the centre, of late
    "suspect": np.nan,  # the last label if it was wild
    "run": 0.0,  # of far misses on one side, with that side's sign
    "least": np.inf,
    "least_touches": 0.0,
    "greatest": -np.inf,
    "greatest_touches": 0.0,
    "origin": 0.0,  # of the replay buffer's frame
    "scale": 0.0,
    "prediction": np.nan,  # the last one,
    "error": 0.0,  # and its error
}
SERIES = np.dtype([(name, np.float64) for name in _BLANK], align=True)


class Squared(Head):
    """The identity link, and squared loss."""

    has_dispersion = True

    def link(self, scores: Floats, means: Floats) -> None:
        copy(means, scores)

    def unlink(self, means: Floats, scores: Floats) -> None:
        copy(scores, means)

    def differentiate(self, targets: Floats, means: Floats, curvatures: Floats) -> None:
        for i in range(targets.size):
            means[i], curvatures[i] = targets[i] - means[i], 1.0

    def compare(self, example: Example, first: int, residuals: Floats) -> None:
        for m in range(residuals.size):
            residuals[m] = example.target - example.votes[first + m, 0]


class NumberHead(Squared):
    glitches: int
    roughness: float  # the usual unit over the size of the level, from which a new series starts
    last_unit: float
    carried: float  # E[error × the next prediction's move], and
    carried_power: float  # E[error²]: their ratio is how much of an error persists
    agreement: float  # E[predicted change × change], and
    power: float  # E[predicted change²]: their ratio is how far predictions can be trusted
    intervals: Intervals
    series: Any = array("series", dtype=SERIES, fill=tuple(_BLANK.values()))

    context_widths = FULL_WIDTH, PLAIN_WIDTH

    def __init__(self) -> None:
        self.intervals = Intervals()
        self.allocate(series=1)

    def locate(self, history: History, example: Example) -> None:
        own, level = self.series[example.series], history.levels[example.series]
        example.offset, example.start = own.offset, example.row[LAST_TARGET]
        example.unit = unit = history.unit(example.series)
        example.center = (level.center - example.start) / unit if unit > 0 else 0.0
        origin, scale = _frame(own, level, unit)
        example.shift, example.gain = (example.start - origin) / scale, unit / scale
        example.votes[0, 0] = 0.0

    def encode(
        self, history: History, contexts: Contexts, c: int, i: int, example: Example, out: Floats
    ) -> None:
        """Guesses at how far the target will lie from its centre, or from its start.

        Each is shrunk towards zero for a key seldom seen. The first three need no order.
        """
        entry, recent = contexts.table[i], contexts.recent[example.series, c]
        start, unit, lowest = example.start, example.unit, history.lowest[example.series]
        gain, level = entry.count / (entry.count + 0.5) / unit, entry.level
        out[0] = gain * (level - history.levels[example.series].center)
        out[1] = gain * (entry.recent_level - level)
        out[2] = entry.effect
        if out.size == FULL_WIDTH:
            usual = max(recent.levels - lowest, 0.0) + 0.2 * unit
            excess = clip((recent.targets - recent.levels) / usual, 3.0)
            growth = growth_of(entry, lowest, unit)
            out[3] = gain * (level - start)
            out[4] = gain * (level - entry.start)  # an additive season
            out[5] = gain * (start - lowest) * (growth - 1)  # a proportional one
            out[6] = gain * (entry.recent_level - entry.recent_start)
            out[7] = gain * recent.surprise
            out[8] = gain * (level - lowest) * excess  # a busy day stays busy
            out[9] = gain * (entry.recent_start - entry.start)
        for j in range(out.size):
            out[j] = clip(out[j], REACH)

    def absorb(self, history: History, example: Example, label: float) -> None:
        series = example.series
        own, level, change = self.series[series], history.levels[series], history.changes[series]
        if example.unit > 0:
            own.origin, own.scale = _frame(own, level, example.unit)
        example.is_glitch = _is_glitch(own, history, series, label)
        example.has_jumped = example.offset != own.offset
        example.y = y = label - own.offset
        example.target = clip((y - example.start) / example.unit, LARGEST_TARGET)
        example.weight /= self.widening(history, example) ** 2
        is_first = level.count == 0
        history.absorb(series, y, example.start, example.is_glitch)
        if is_first and self.roughness * y != 0:
            # Where noise is as large as the level, a first target near 0 is no sign of the scale.
            change.scale = max(self.roughness * abs(y), self.last_unit * (self.roughness > ROUGH))
            change.count, change.variance = FEWEST_CHANGES, change.scale**2
        elif series and example.unit > 0:
            roughness = min(example.unit / math.hypot(level.center, level.scale), 2.0)
            self.roughness += max(1 / self.labels, FORGETTING) * (roughness - self.roughness)
            self.last_unit = example.unit
        self.labels += 1
        self.glitches += example.is_glitch
        if not example.is_glitch:
            own.farthest = max(abs(y - level.center), (1 - 0.1 * FORGETTING) * own.farthest)
            own.least_touches = 1 if label < own.least else own.least_touches + (label == own.least)
            touches = own.greatest_touches + (label == own.greatest)
            own.greatest_touches = 1 if label > own.greatest else touches
            own.least, own.greatest = min(own.least, label), max(own.greatest, label)

    def weigh(self, example: Example, recent_power: float, usual_power: float) -> None:
        example.limit = HUBER * math.sqrt(max(recent_power, usual_power))
        example.precision = 1 / ((2 * recent_power + usual_power) / 3 + LEAST_NOISE)

    def review(self, history: History, example: Example) -> None:
        own, unit = self.series[example.series], example.unit
        prediction = example.start + unit * example.votes[-1, 0]
        miss, widening = example.y - prediction, self.widening(history, example)
        size = min(abs(miss), LARGEST_ERROR * unit) if unit > 0 else abs(miss)
        if history.levels[example.series].count > 1:
            bins = _bins(history, example)
            self.intervals.learn(example.series, bins, size / widening, example.spread / widening)
        if unit == 0 or example.is_glitch:
            return
        change, scale = prediction - example.start, own.scale
        self.agreement += TRUST_RATE * (change / scale * (change + miss) / scale - self.agreement)
        self.power += TRUST_RATE * ((change / scale) ** 2 - self.power)
        if example.steps == 1 and is_known(own.prediction):
            rate, error = max(1 / self.labels, FORGETTING), clip(own.error / unit, 4.0)
            move = clip((prediction - own.prediction) / unit, 8.0)
            self.carried += rate * (error * move - self.carried)
            self.carried_power += rate * (error * error - self.carried_power)
        own.prediction, own.error = prediction, miss
        if not history.is_used:  # with no lags, a shift of level would take long to follow
            is_far = abs(miss) > FAR_MISS * history.levels[example.series].scale
            side = math.copysign(1.0, miss) * is_far
            own.run = own.run + side if own.run * side > 0 else side
            if abs(own.run) == LONG_RUN:
                own.offset, own.run = own.offset + miss, 0.0

    def report(self, history: History, example: Example, blend: Floats, out: Floats) -> None:
        own, series = self.series[example.series], example.series
        change = example.unit * example.votes[-1, 0]
        trust = self.agreement / (self.power + 1e-300)
        if history.is_used and _is_unfamiliar(example):
            change *= min(max(2 * trust - 0.6, 0.0), 1.0)
        elif history.is_used and self.power > 0 and self.labels < 1 / TRUST_RATE:
            # The vote has little to go by yet. Under a half, the last value has done better.
            change *= min(max(4 * trust - 1, 0.0), 1.0)
        prediction = example.offset + example.start + change
        example.spread = self.intervals.spread(series, _bins(history, example))
        example.spread *= self.widening(history, example)
        # An extreme that keeps recurring is a limit, and so is 0 for what has never been negative.
        low = 0.0 if own.least >= 0 and own.least_touches else -np.inf
        low = own.least if own.least_touches >= LIMIT_TOUCHES else low
        high = own.greatest if own.greatest_touches >= LIMIT_TOUCHES else np.inf
        out[0] = min(max(prediction, low), high)
        if blend.size:
            spread = example.spread
            if spread == 0:  # nothing has varied yet
                spread = (abs(prediction) or 1.0) / (1 + self.intervals.errors[series])
                low, high = min(low, 0.0) if low >= 0 else -np.inf, np.inf
            half_width = spread * dot(self.intervals.multipliers[series], blend)
            out[1] = min(max(prediction - half_width, low), high)
            out[2] = min(max(prediction + half_width, low), high)

    def weigh_parts(self, example: Example, parts: Floats) -> float:
        error = clip(example.target - example.votes[-1, 0], example.limit)
        for i in range(parts.size):
            parts[i] *= 2 * error + parts[i]
        return error * error

    @inline
    def widening(self, history: History, example: Example) -> float:
        """How much larger errors are after some missing targets, each of whose errors persists."""
        if example.steps == 1:
            return 1.0
        share = min(max(self.carried / (self.carried_power + 1e-12), 0.1), 1.5)
        share += max(share - 1, 0.0) * min(example.steps / 3, 8)  # a trend compounds
        spread = self.intervals.spreads[example.series] + 1e-300
        most = max(history.levels[example.series].scale / spread, 1.5)
        grown = (example.steps - 1) * share**2
        return math.sqrt(1 + grown / (1 + grown / most**2))

    def describe(self) -> dict[str, Any]:
        return {"targets": self.labels, "wild_targets": self.glitches}


@inline
def _frame(own: Any, level: Any, unit: float) -> tuple[float, float]:
    is_near = abs(level.center - own.origin) < REFRAMING**3 * unit
    if is_near and unit < REFRAMING * own.scale and own.scale < REFRAMING * unit:
        return own.origin, own.scale
    return level.center, unit if unit > 0 else 1.0


@inline
def _is_unfamiliar(example: Example) -> bool:
    """Whether the target has lately leapt so far that the members must extrapolate."""
    lags, largest = example.lags, 0.0
    for i in range(1, lags.size):
        largest = max(largest, abs(lags[i] - lags[i - 1]))
    return largest > LEAP * example.unit


@inline
def _bins(history: History, example: Example) -> tuple[int, int]:
    """The prediction's height among the series' targets, and the hour."""
    prediction = example.start + example.unit * example.votes[-1, 0]
    height = clip(standardized(history.levels[example.series], prediction), 2.2)
    hour = int(example.time % DAY / HOUR) if is_known(example.time) else BINS - 1
    return int(2 * height + 4.5), hour


@inline
def _is_glitch(own: Any, history: History, series: int, label: float) -> bool:
    """Whether a label is too wild to remember.

    A second like it moves the offset instead, and a jump straight back needs no second.
    """
    level, suspect, own.suspect = history.levels[series], own.suspect, np.nan
    jump = label - own.offset - history.lags[series, 0]
    if abs(label - suspect) < abs(jump) / 4 or abs(jump + own.jump) < abs(jump) / 4:
        own.offset += jump
        own.jump = np.nan if np.isnan(suspect) else jump
        return False
    distance = min(abs(jump), abs(label - own.offset - level.center))
    spread = max(level.scale, history.changes[series].scale)
    if level.count < 16 or distance <= max(WILD * spread, RECORD * own.farthest):
        return False
    own.suspect = label
    return True
