"""The features that a context gives, from what its entry remembers of the row's key.

Each is shrunk towards zero for a key seldom seen. The first three need no order among the rows.
"""

import math
from typing import Any

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.features.scaling import clip
from nexting.models.encoding.contexts import FAST, growth_of
from nexting.models.encoding.history import REACH

PLAIN_WIDTH, ODDS_WIDTH, AMOUNTS_WIDTH = 3, 5, 10


@inline
def write_amounts(
    context: Any, entry: Any, start: float, center: float, lowest: float, unit: float, out: Floats
) -> None:
    """For a regressor: guesses at how far the target will lie from its centre, or from `start`."""
    gain, level = entry["count"] / (entry["count"] + 0.5) / unit, entry["level"]
    out[0] = gain * (level - center)
    out[1] = gain * (entry["recent_level"] - level)
    out[2] = entry["effect"]
    if out.size == AMOUNTS_WIDTH:
        usual = max(context["levels"] - lowest, 0.0) + 0.2 * unit
        excess = clip((context["targets"] - context["levels"]) / usual, 3.0)
        out[3] = gain * (level - start)
        out[4] = gain * (level - entry["start"])  # an additive season
        out[5] = (
            gain * (start - lowest) * (growth_of(entry, lowest, unit) - 1)
        )  # a proportional one
        out[6] = gain * (entry["recent_level"] - entry["recent_start"])
        out[7] = gain * context["surprise"]
        out[8] = gain * (level - lowest) * excess  # a busy day stays busy
        out[9] = gain * (entry["recent_start"] - entry["start"])
    for i in range(out.size):
        out[i] = clip(out[i], REACH)


@inline
def _log_odds_ratio(mean: float, count: float, rate: float) -> float:
    ones = count * mean + rate
    return math.log(ones * (1 - rate) / ((count + 1 - ones) * rate))


@inline
def write_odds(entry: Any, rate: float, out: Floats) -> None:
    """For a classifier: the log odds of a 1 under this key, over those of the overall `rate`."""
    count = entry["count"]
    out[0] = _log_odds_ratio(entry["level"], min(count, 1000.0), rate)
    out[1] = _log_odds_ratio(entry["recent_level"], min(count, 1 / FAST), rate)
    out[2] = entry["effect"]
    if out.size == ODDS_WIDTH:
        out[3] = 2 * count / (count + 1)
        out[4] = 8 * count / (count + 2) * (entry["level"] - entry["start"])
