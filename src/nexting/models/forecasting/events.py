"""Rare values of inputs, such as holidays, whose effects are too large and few for a robust fit.

Each keeps the mean of the forecasts' relative errors on its rows, which counts as far as it stands
out from chance and from its own scatter (James and Stein 1961).
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.structs import Struct
from nexting.models.forecasting.inputs import EFFECTS
from nexting.state import array

LEAST_RATE, SIGNIFICANT = 0.03, 12.0  # the χ² below which an effect is taken for chance
EVENT = np.dtype([(name, np.float64) for name in ("count", "mean", "power", "noise")])


class Events(Struct):
    table: Any = array("events", dtype=EVENT)

    def __init__(self) -> None:
        self.allocate(events=0)

    def _restore(self) -> None:
        if self.table.size not in (0, EFFECTS):
            raise ValueError("the events do not fit their table")

    @inline
    def adjusted(self, step: Any, forecast: float, spread: float) -> tuple[float, float]:
        own, scale = self.table[step.event], _scale(step, forecast)
        if own.count < 2:
            return forecast, spread
        scatter = max(own.power - own.mean**2, 0.0) * own.count / (own.count - 1)
        variance = (max(scatter, own.noise) + 1e-300) / min(own.count, 1 / LEAST_RATE)
        share = max(1 - SIGNIFICANT * variance / (own.mean**2 + 1e-300), 0.0)
        doubt = scale * math.sqrt(max(scatter - own.noise, 0.0) + (1 - share) ** 2 * own.mean**2)
        adjusted = max(forecast + share * own.mean * scale, step.floor)
        return adjusted, math.sqrt(spread * spread + 0.5 * doubt * doubt)

    @inline
    def learn(self, step: Any, forecast: float, spread: float) -> None:
        own, scale = self.table[step.event], _scale(step, forecast)
        error = min(max((step.y - forecast) / scale, -100.0), 100.0)
        own.count += 1
        rate = max(1 / own.count, LEAST_RATE)
        own.mean += rate * (error - own.mean)
        own.power += rate * (error * error - own.power)
        own.noise += rate * (min(1.25 * spread / scale, 100.0) ** 2 - own.noise)


@inline
def _scale(step: Any, forecast: float) -> float:
    return float(max(forecast, step.unit) if step.floor == 0 else step.unit)
