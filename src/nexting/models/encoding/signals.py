"""Features of the numeric columns: each one's level, change, and departure from its trend."""

import math
from typing import NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.features.scaling import (
    LIMIT,
    clip,
    is_known,
    new_moments,
    standardized,
    track_robustly,
)

FORGETTING = 0.001
TREND_RATE = 0.04
MOVEMENTS = 4  # features for each column, besides its level

# The rows of `Signals.memory`. A power is a mean square; a gain is one over its root.
NUMERIC, MISSING, LAST, LABELLED, TREND, USUAL, SEEN = range(7)
LEVEL_POWER, STEP_POWER, CHANGE_POWER, DEPARTURE_POWER, CHANGE_GAIN, DEPARTURE_GAIN = range(7, 13)


class Signals(NamedTuple):
    """What is remembered of each column."""

    moments: Floats
    memory: Floats

    @staticmethod
    def empty() -> "Signals":
        return Signals(new_moments(0), np.zeros((DEPARTURE_GAIN + 1, 0)))

    def widened(self, numeric: list[bool], missed: int) -> "Signals":
        """With more columns, each of which was missing from `missed` rows."""
        memory = np.zeros((len(self.memory), len(numeric)))
        memory[NUMERIC], memory[MISSING] = numeric, missed
        moments = np.hstack([self.moments, new_moments(len(numeric))])
        return Signals(moments, np.hstack([self.memory, memory]))


@inline
def write_levels(signals: Signals, row: Floats, levels: Floats) -> None:
    """Standardise a row. A missing value is the last one, shrunk by its autocorrelation."""
    moments, memory = signals
    for i in range(levels.size):
        levels[i] = clip(standardized(moments, i, row[i]), LIMIT)
        if not is_known(row[i]) and memory[LEVEL_POWER, i] > 0:
            correlation = 1 - memory[STEP_POWER, i] / (2 * memory[LEVEL_POWER, i])
            levels[i] = max(correlation, 0.0) * memory[LAST, i]


@inline
def write_movements(signals: Signals, levels: Floats, height: float, out: Floats) -> None:
    """All the changes, then departures, then changes and levels times the target's `height`.

    A change is measured from the row whose target is the last one known, so that the two match.
    The products let a column's effect be in proportion to the target, as it is for most counts.
    There a level is taken from its usual value: one that only climbs stays far above its centre,
    and would stand in for the height itself.
    """
    memory, n = signals.memory, out.size // MOVEMENTS
    for i in range(n):
        change = clip((levels[i] - memory[LABELLED, i]) * memory[CHANGE_GAIN, i], LIMIT)
        out[i] = change
        out[n + i] = clip((levels[i] - memory[TREND, i]) * memory[DEPARTURE_GAIN, i], LIMIT)
        out[2 * n + i] = change * height / 2
        out[3 * n + i] = (levels[i] - memory[USUAL, i]) * height / 2


@inline
def absorb_row(signals: Signals, row: Floats) -> None:
    moments, memory = signals
    for i in range(moments.shape[1]):
        if not is_known(row[i]):
            memory[MISSING, i] += 1
        elif memory[NUMERIC, i]:
            track_robustly(moments, i, row[i], FORGETTING)


@inline
def absorb_movements(signals: Signals, levels: Floats, with_trends: bool) -> None:
    """A level of exactly zero is a column with nothing to say yet, and leaves the powers alone."""
    memory = signals.memory
    seen, last, labelled, trend = memory[SEEN], memory[LAST], memory[LABELLED], memory[TREND]
    for i in range(levels.size):
        z = levels[i]
        seen[i] += z != 0
        k = (z != 0) * (FORGETTING if seen[i] * FORGETTING >= 1 else 1 / (seen[i] + 1))
        memory[LEVEL_POWER, i] += k * (z * z - memory[LEVEL_POWER, i])
        memory[STEP_POWER, i] += k * ((z - last[i]) ** 2 - memory[STEP_POWER, i])
        last[i] = z
        if with_trends:
            memory[CHANGE_POWER, i] += k * ((z - labelled[i]) ** 2 - memory[CHANGE_POWER, i])
            memory[DEPARTURE_POWER, i] += k * ((z - trend[i]) ** 2 - memory[DEPARTURE_POWER, i])
            memory[CHANGE_GAIN, i] = _gain(memory[CHANGE_POWER, i])
            memory[DEPARTURE_GAIN, i] = _gain(memory[DEPARTURE_POWER, i])
            memory[USUAL, i] += k * (z - memory[USUAL, i])
            trend[i] += TREND_RATE * (z - trend[i])


@inline
def _gain(power: float) -> float:
    # Levels have no units, so a floor is sound. It keeps a smooth column's jitter small.
    return 1 / math.sqrt(power + 1e-4)


@inline
def mark_labelled(signals: Signals, levels: Floats) -> None:
    for i in range(levels.size):
        signals.memory[LABELLED, i] = levels[i]
