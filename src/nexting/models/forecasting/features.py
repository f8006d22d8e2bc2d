"""What is known of a target at an origin, as one example.

Amounts of the target are measured from the smoothers' average, in the series' unit, so that one
model serves series of any size (Montero-Manso and Hyndman 2021, on global models).
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.simd import local
from nexting.compiler.sparse import Indices
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip, is_known
from nexting.models.encoding import replay_buffer as buffer
from nexting.models.encoding.calendar import DAY, MONDAY, WEEK, YEAR, day_of_month
from nexting.models.encoding.smoothers import LEVELS, RATES, SMOOTHERS
from nexting.models.forecasting import inputs
from nexting.models.forecasting.panel import INTERMITTENT, Panel
from nexting.models.forecasting.paths import Paths

REACH = 15.0  # units
MOST_OWN, MOST_IN_FULL = 8, 12  # inputs that have weights in each series, and all their features
# The smoothers whose forecasts are features, as view × len(RATES) + rate.
CHOSEN = (0, 2, 3, 4, 5, 7, 8, 10, 12, 14, 16, 19, 22, 1, 6, 9, 13, 15, 17, 18)
(
    BIAS, SHORT_LAG, LONG_LAG, USUAL_LAG, SHORT_CHANGE, LONG_CHANGE, LAG_CHANGE, DRIFT, GROWTH,
    TREND, FADING, FADING_SEASONAL, FADING_SHORT, FADING_LONG, REGRESSED, FORECASTS,
) = range(16)  # fmt: skip
OWN = FORECASTS + 13  # each series has weights of its own for so many
LAST_CHANGE, SLOW_TREND, NEARER = range(FORECASTS + len(CHOSEN), FORECASTS + len(CHOSEN) + 3)
# The rest are for the nonlinear members alone.
(
    STEPS, AGE, ZEROS, SIZE, NEAR_ERROR, FAR_ERROR, SEASONALITY, PERSISTENCE, HEIGHT, WEEKDAY,
    MONTH_DAY, WAVES,
) = range(NEARER + 1, NEARER + 13)  # fmt: skip
INPUTS = WAVES + 6
PLAIN, SCALED, RELATIVE = range(3)  # how a feature becomes an input of the replay buffer


def width_for(columns: int) -> int:
    return INPUTS + columns * inputs.WIDTH


def linear_features(columns: int, is_own: bool) -> Indices:
    first, each = (OWN, inputs.OWN) if is_own else (STEPS, inputs.LINEAR)
    starts = range(INPUTS, width_for(columns), inputs.WIDTH)
    starts, later = (
        (starts[:MOST_OWN], ()) if is_own else (starts[:MOST_IN_FULL], starts[MOST_IN_FULL:])
    )
    return np.array([*range(first), *(s + k for s in starts for k in range(each)), *later])


def buffer_inputs(are_categories: list[bool]) -> list[tuple[int, int, int]]:
    """For each input of the replay buffer, its feature, its form and its role."""
    number, category = buffer.NUMBER, buffer.CATEGORY
    wanted = [
        (BIAS, PLAIN, number if k == buffer.MOVE else buffer.HIDDEN) for k in range(buffer.LAST)
    ]
    forecasts = SHORT_LAG, LONG_LAG, USUAL_LAG, *(FORECASTS + k for k in (0, 3, 5, 6, 10))
    wanted += [(k, RELATIVE, number) for k in forecasts]
    wanted += [(REGRESSED, RELATIVE, number)]
    wanted += [(k, SCALED, number) for k in (SHORT_CHANGE, LONG_CHANGE, TREND)]
    wanted += [(k, PLAIN, category if k == WEEKDAY else number) for k in range(STEPS, INPUTS)]
    for j, is_category in enumerate(are_categories):
        own = inputs.BRIEF if is_category or j >= MOST_IN_FULL else inputs.NONLINEAR
        wanted += [(width_for(j) + k, PLAIN, number) for k in own]
        wanted.append((width_for(j) + inputs.VALUE, PLAIN, category if is_category else number))
    return wanted


class PathWriter(Struct):
    panel: Panel
    paths: Paths

    def __init__(self, panel: Panel, examples: int) -> None:
        self.panel, self.paths = panel, Paths(examples, width_for(panel.inputs.columns.size))

    @virtual
    def write(self, series: int, tick: int, is_scored: bool) -> None:
        """Add the example whose target is at this tick, as seen from the series' origin."""
        panel, paths = self.panel, self.paths
        own, smoothers, step = panel.series[series], panel.smoothers, paths.steps[paths.count]
        x, steps, unit = paths.features[paths.count], tick - own.origin, panel.unit(series)
        paths.count += 1
        near, forecasts = smoothers.errors[series], local(SMOOTHERS, panel.targets[series])
        far = local(SMOOTHERS, near)  # a smoother that has lately fallen behind is no good far off
        for i in range(SMOOTHERS):
            far[i] = max(panel.far_errors[series, i], near[i])
        smoothers.forecast(series, panel.phase(series, tick), steps, forecasts)
        by_near, by_far = smoothers.average(near, forecasts), smoothers.average(far, forecasts)
        start = (by_near + by_far) / 2

        short = panel.short_lag * ((steps - 1) // panel.short_lag + 1)
        long = panel.long_lag * ((steps - 1) // panel.long_lag + 1)
        long += panel.long_lag * (long == short)
        places, total, count = local(3 + inputs.SEASONAL_LAGS, panel.clock.ticks), 0.0, 0
        places[0], places[1] = panel.place(series, tick), panel.place(series, own.origin)
        places[2] = panel.place(series, tick - long)
        for k in range(inputs.SEASONAL_LAGS):
            places[3 + k] = panel.place(series, tick - short - k * panel.short_lag)
            y = panel.target(series, tick - short - k * panel.short_lag)
            if is_known(y):
                total, count = total + y, count + 1
        lag, levels = panel.target(series, tick - short), smoothers.levels[series]
        amounts = local(STEPS, forecasts)
        amounts[BIAS], amounts[SHORT_LAG], amounts[USUAL_LAG] = (
            unit,
            lag - start,
            total / count - start,
        )
        amounts[LONG_LAG] = panel.target(series, tick - long) - start
        amounts[SHORT_CHANGE] = own.last - panel.target(series, own.origin - short)
        amounts[LONG_CHANGE] = own.last - panel.target(series, own.origin - long)
        amounts[LAG_CHANGE] = lag - panel.target(series, tick - short - panel.short_lag)
        amounts[DRIFT] = forecasts[LEVELS] - forecasts[0]
        amounts[GROWTH] = (levels[2] - own.began) / (own.count + 5) * steps
        amounts[TREND] = (levels[5] - levels[6]) * 2 * steps / panel.steps
        amounts[SLOW_TREND] = (levels[6] - levels[7]) * steps / panel.steps
        amounts[LAST_CHANGE], amounts[NEARER] = own.before - own.last, by_near - by_far
        for k in range(len(CHOSEN)):
            amounts[FORECASTS + k] = forecasts[CHOSEN[k]] - start
        fading = 3 * 0.8**steps
        amounts[FADING], amounts[FADING_SEASONAL] = (
            fading * (forecasts[0] - start),
            fading * (forecasts[4] - start),
        )
        amounts[FADING_SHORT] = fading * amounts[SHORT_CHANGE]
        amounts[FADING_LONG] = fading * amounts[LONG_CHANGE]
        amounts[REGRESSED] = 0.0
        regression = panel.regression
        if panel.is_regressed(series) and regression.series[series].count > 2:
            regressors = local(regression.own.width, forecasts)
            slot = panel.regressors(series, tick, regressors)
            amounts[REGRESSED] = regression.average(series, slot, regressors) - start
            ratio = regression.least_error(series) / (unit * panel.least_errors(series)[0])
            amounts[REGRESSED] /= 1 + ratio**4
        for k in range(STEPS):
            x[k] = clip(amounts[k] / unit, REACH) if is_known(amounts[k]) else 0.0

        plain, quick, slow = math.inf, math.inf, math.inf
        for i in range(len(RATES)):
            plain = min(plain, near[i])
        for i in range(0, LEVELS, len(RATES)):
            quick, slow = min(quick, near[i]), min(slow, near[i + 2])
        least, least_far = panel.least_errors(series)
        prior = unit * panel.caution(series)
        x[STEPS], x[AGE], x[ZEROS] = (
            math.log(steps),
            math.log(min(max(own.count, 1), 2000)),
            own.zeros,
        )
        x[SIZE], x[HEIGHT] = math.log(abs(start) / unit + 0.1), (start - own.mean) / unit
        x[NEAR_ERROR], x[FAR_ERROR] = math.log(least), math.log(least_far)
        x[SEASONALITY] = math.log((plain + prior) / (least * unit))
        x[PERSISTENCE] = math.log((quick + prior) / (slow + prior))
        self.write_calendar(series, tick, x)
        panel.inputs.write(series, places, min(abs(start) / unit, 20.0) / 5, x[INPUTS:])

        step.path, step.series, step.steps, step.is_scored = panel.paths, series, steps, is_scored
        step.priority = math.log(uniform(6, panel.paths, 0) + 1e-300) / (panel.paths + 1)
        step.time, step.y = panel.times[series, places[0]], panel.targets[series, places[0]]
        step.start, step.unit, step.naive = start, unit, lag if is_known(lag) else own.last
        step.floor, step.zeros = -np.inf if own.is_signed else 0.0, own.zeros
        reach = min(x[STEPS] / math.log(1 + panel.steps / 2), 1.3)
        growth = panel.error_growth(series, math.log(least_far / least))
        step.spread, step.usual_spread = least * math.exp(growth * reach), least_far
        step.event_input, step.event = panel.inputs.event(series, places[0], panel.rows)
        step.is_settled = own.count > panel.short_lag + min(max(panel.short_lag, 4), 24)
        step.is_sparse = own.zeros > INTERMITTENT
        if step.is_sparse:  # a run of zeros says little of the next error's size
            step.spread, step.usual_spread = max(step.spread, 0.7), max(step.usual_spread, 0.7)
        if steps > panel.steps:  # farther than any forecast that it has learned from
            beyond = 1 - panel.steps / steps
            step.spread = (
                step.spread / math.sqrt(1 - beyond) + beyond**2 * abs(amounts[DRIFT]) / unit
            )

    @inline
    def write_calendar(self, series: int, tick: int, x: Any) -> None:
        panel, clock = self.panel, self.panel.clock
        time, phase = panel.times[series, panel.place(series, tick)], panel.phase(series, tick)
        x[WEEKDAY:INPUTS] = 0.0
        for s in range(3):
            length = panel.smoothers.seasons[s].length if s < 2 else YEAR
            if length > 0 and (s < 2 or (clock.is_dated and 0 < clock.step < WEEK)):
                angle = 2 * math.pi * (phase % length / length)
                x[WAVES + 2 * s], x[WAVES + 2 * s + 1] = math.sin(angle), math.cos(angle)
        if clock.is_dated and 0 < clock.step <= DAY:
            x[WEEKDAY] = (time - MONDAY) % WEEK // DAY
            x[MONTH_DAY] = day_of_month(time) if clock.step == DAY else 0.0
