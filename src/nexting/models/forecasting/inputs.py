"""The inputs that are known ahead, kept for each series' recent steps, and features made of them.

A forecast from past targets has the past inputs' effects in it. So each feature is how far an input
lies from what it was in the steps that such a forecast leans on. A category counts as the mean
error that has come with it.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip, is_known
from nexting.state import array

FAST, SLOW = 0.15, 0.03
EFFECTS = 1 << 13
FARTHEST = 8.0  # deviations
SEASONAL_LAGS = 4
RARE = 0.06  # of the rows
# Each input's features: how far it lies from its value at the usual lags, of late, and so on.
# A bent one is that of a smooth |z|, and a lasting one is that of its fast mean.
(
    FROM_USUAL, FROM_RECENT, BENT_FROM_USUAL, FROM_LAG, FROM_LONG_LAG, FROM_ORIGIN, BY_HEIGHT,
    BENT_FROM_LAG, LASTING, BENT_LASTING, VALUE, SCORE, FAST_SCORE, SLOW_SCORE, LAG_SCORE,
    ORIGIN_SCORE, WIDTH,
) = range(17)  # fmt: skip
OWN, LINEAR = FROM_LAG, VALUE  # one series' own weights see so many, and the pooled ones so many
BRIEF = FROM_USUAL, FROM_RECENT, SCORE
NONLINEAR = FROM_USUAL, FROM_RECENT, FROM_LAG, FROM_LONG_LAG, BENT_FROM_LAG, *range(SCORE, WIDTH)

COLUMN = np.dtype(
    [(name, np.float64) for name in ("is_category", "is_signed", "is_amount", "origin", "count")]
    + [(name, np.float64) for name in ("power", "relative_power")]
)
MEANS = np.dtype([(name, np.float64) for name in ("count", "mean", "fast", "slow")])
HELD = np.dtype([(name, np.float32) for name in ("value", "fast", "slow")])


class Inputs(Struct):
    """A number is held less its column's origin, and a category as its place in `effects`."""

    columns: Any = array("inputs", dtype=COLUMN)
    means: Any = array("series", "inputs", dtype=MEANS)
    held: Any = array("series", "inputs", "ring", dtype=HELD)
    effects: Floats = array("effects", 2)  # the mean, and the count

    def __init__(self, ring: int) -> None:
        self.allocate(series=1, inputs=0, ring=ring, effects=0)

    def _restore(self) -> None:
        codes = self.held["value"][:, self.columns["is_category"] > 0]
        if codes.size and (
            len(self.effects) != EFFECTS or (codes < 0).any() or (codes >= EFFECTS).any()
        ):
            raise ValueError("the categories do not fit their table")

    def add(self, is_category: bool) -> None:
        self.resize("inputs", self.columns.size + 1)
        self.columns["is_category"][-1], self.held["value"][:, -1] = is_category, np.nan
        if is_category:
            self.resize("effects", EFFECTS)

    @inline
    def hold(self, series: int, place: int, values: Floats) -> None:
        for j in range(values.size):
            column, means, held = (
                self.columns[j],
                self.means[series, j],
                self.held[series, j, place],
            )
            if column.is_category:
                code = np.uint64(values[j] + 1 if is_known(values[j]) else 0.0)
                held.value = mix(code + np.uint64(j + 1) * GOLDEN) % np.uint64(EFFECTS)
            else:
                column.origin = column.origin if column.count else values[j]
                held.value = (
                    clip(values[j] - column.origin, 1e30) if is_known(values[j]) else np.nan
                )
            value = self.value(series, j, place)
            if is_known(value):
                means.count += 1
                means.mean += (value - means.mean) / means.count
                means.fast += max(FAST, 1 / means.count) * (value - means.fast)
                means.slow += max(SLOW, 1 / means.count) * (value - means.slow)
            held.fast, held.slow = means.fast, means.slow

    @inline
    def measure(self, series: int, values: Floats) -> None:
        """How far each input strays within a series: in all, and relative to that series' mean."""
        for j in range(values.size):
            column, means = self.columns[j], self.means[series, j]
            if is_known(values[j]):
                column.count += 1
                column.is_signed = column.is_signed or values[j] <= 0
                column.is_amount = column.is_amount or values[j] * (values[j] - 1) != 0
                mean = column.origin + means.mean
                column.power += ((values[j] - mean) ** 2 - column.power) / column.count
                relative = 0.0 if column.is_signed else (values[j] / mean - 1) ** 2
                column.relative_power += (relative - column.relative_power) / column.count

    @inline
    def skip(self, series: int, place: int) -> None:
        for j in range(self.columns.size):
            held, means = self.held[series, j, place], self.means[series, j]
            held.value, held.fast, held.slow = np.nan, means.fast, means.slow

    @inline
    def associate(self, series: int, place: int, error: float) -> None:
        for j in range(self.columns.size):
            code = self.held[series, j, place].value
            if self.columns[j].is_category and is_known(code):
                effect = self.effects[int(code)]
                effect[1] += 1
                effect[0] += max(1 / (effect[1] + 3), 0.002) * (error - effect[0])

    @inline
    def value(self, series: int, j: int, place: int) -> float:
        value = np.float64(self.held[series, j, place].value) if place >= 0 else np.nan
        is_coded = self.columns[j].is_category and is_known(value)
        return float(self.effects[int(value), 0] if is_coded else value)

    @inline
    def event(self, series: int, place: int, rows: int) -> tuple[int, int]:
        """The input with the rarest value here, and that value's place among the effects; or -1."""
        chosen, event, least = -1, 0, RARE
        for j in range(self.columns.size):
            column, value = self.columns[j], self.held[series, j, place].value
            if is_known(value) and (column.is_category or not column.is_amount):
                code, share = j, 1 - abs(value - self.means[series, j].mean)
                if column.is_category:
                    code, share = int(value), self.effects[int(value), 1] / (rows + 1)
                if share < least:
                    chosen, event, least = j, code, share
        return chosen, event

    @inline
    def gain(self, series: int, j: int) -> float:
        """One over the usual deviation. That of a positive input, such as a price, is relative."""
        column = self.columns[j]
        scale = math.sqrt(column.power)
        if not column.is_signed:
            scale = math.sqrt(column.relative_power) * (column.origin + self.means[series, j].mean)
        return 1.0 if column.is_category else 1 / scale if scale > 0 else 0.0

    @virtual
    def regressors(self, series: int, place: int, x: Floats) -> None:
        """For as many inputs as x has room: a standard score, and a bent one."""
        x[:] = 0.0
        for j in range(x.size // 2):
            z = (self.value(series, j, place) - self.means[series, j].mean) * self.gain(series, j)
            z = clip(z, FARTHEST) if is_known(z) else 0.0
            x[2 * j], x[2 * j + 1] = z, (_bent(z) - 1) / 2

    @inline
    def write(self, series: int, places: Indices, height: float, out: Any) -> None:
        """`places` has the target's, the origin's, the long lag's and then each short lag's."""
        for j in range(self.columns.size):
            mean, gain, x = self.means[series, j].mean, self.gain(series, j), out[j * WIDTH :]
            now, then = self.held[series, j, places[0]], self.held[series, j, max(places[1], 0)]
            lagged = self.held[series, j, places[3] if places[3] >= 0 else max(places[1], 0)]
            z = (self.value(series, j, places[0]) - mean) * gain
            usual = bent = count = 0.0
            for place in places[3:]:
                past = (self.value(series, j, place) - mean) * gain
                if is_known(past):
                    usual, bent, count = usual + past, bent + _bent(past), count + 1
            lag, long_lag = self.value(series, j, places[3]), self.value(series, j, places[2])
            lag, origin = (lag - mean) * gain, self.value(series, j, places[1])
            fast, lag_fast = (now.fast - mean) * gain, (lagged.fast - mean) * gain
            x[VALUE], x[SCORE], x[FAST_SCORE] = now.value, z if is_known(z) else 0.0, fast
            x[SLOW_SCORE], x[LAG_SCORE] = (now.slow - mean) * gain, lag_fast
            x[ORIGIN_SCORE] = recent = (then.fast - mean) * gain
            x[FROM_USUAL], x[FROM_RECENT], x[FROM_LAG] = z - usual / count, z - recent, z - lag
            x[FROM_LONG_LAG] = z - (long_lag - mean) * gain
            x[FROM_ORIGIN], x[BY_HEIGHT] = z - (origin - mean) * gain, x[FROM_USUAL] * height
            x[BENT_FROM_USUAL], x[BENT_FROM_LAG] = _bent(z) - bent / count, _bent(z) - _bent(lag)
            x[LASTING], x[BENT_LASTING] = fast - lag_fast, _bent(fast) - _bent(lag_fast)
            for k in range(LINEAR):
                x[k] = clip(x[k], FARTHEST) if is_known(x[k]) else 0.0


@inline
def _bent(z: float) -> float:
    """A smooth |z|, since both heat and cold may raise a target."""
    return math.sqrt(z * z + 0.25)
