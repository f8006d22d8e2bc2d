"""Scaling of observations and rewards, as in Elsayed, Vasan and Mahmood (2024), with no epsilon.

Robust scaling also forgets, cuts wild values, and starts again when a scale collapses. It is slower
to do each than `features.scaling.track_robustly`: a rare state is no outlier, and a good policy
keeps to a sliver of the states that a bad one visits.
"""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.features.scaling import MOMENTS, clip, standardized, track
from nexting.state import array

FORGETTING = 2e-5
LIMIT = 10.0  # on a scaled input or reward
WILD = 30.0  # an input moves its statistics as if it lay no more deviations than this from the mean
SETTLED = 100  # once there have been this many
LARGEST_VALUE = 30.0  # of the mean discounted sum, once scaled
COLLAPSE = 10.0  # a scale has collapsed when a whole window lies inside σ divided by this
INPUT_WINDOW, REWARD_WINDOW = 1000, 400  # restarts quadruple these


class Scaling(Struct):
    """Inputs are standardised. Rewards are divided by the deviation of their discounted sum."""

    scales_inputs: bool
    scales_rewards: bool
    is_robust: bool
    moments: Any = array("columns", dtype=MOMENTS)  # each input's, and then the sum's
    discounted: Floats = array(1)  # the sum of this episode's rewards so far
    largest: Floats = array(1)  # of the recent rewards' sizes

    def __init__(
        self, inputs: int, scales_inputs: bool, scales_rewards: bool, is_robust: bool
    ) -> None:
        self.scales_inputs, self.scales_rewards = scales_inputs, scales_rewards
        self.is_robust, self.moments = is_robust, np.zeros(inputs * scales_inputs + 1, MOMENTS)
        self.allocate()

    @inline
    def inputs(self, x: Floats, learns: bool, out: Floats) -> None:
        for i in range(x.size):
            if learns and self.is_robust:
                _track_input(self.moments[i], x[i])
            elif learns:
                track(self.moments[i], x[i], 0.0)
            z = standardized(self.moments[i], x[i])
            out[i] = clip(z, LIMIT) if self.is_robust else z

    @inline
    def reward(self, reward: float, discount: float, begins: bool) -> float:
        total, largest, m = self.discounted, self.largest, self.moments[-1]
        if begins or not self.scales_rewards:
            total[0] = 0.0
            return reward
        total[0] += reward
        if self.is_robust and reward:
            largest[0] *= not _has_collapsed(m, abs(total[0]))
        track(m, total[0], FORGETTING * self.is_robust)
        if self.is_robust:
            largest[0] = max(largest[0] * (1 - FORGETTING), abs(reward))
            m.scale = max(m.scale, abs(m.mean) / LARGEST_VALUE, largest[0] / LIMIT)
        scale = m.scale or abs(total[0]) or 1.0
        total[0] *= discount
        return float(reward / scale)

    @property
    def reward_scale(self) -> float:
        return float(self.moments[-1]["scale"]) or 1.0

    def fields(self) -> dict[str, Any]:
        return {"moments": self.moments, "discounted": self.discounted, "largest": self.largest}


@inline
def _track_input(m: Any, value: float) -> None:
    is_wild = m.count >= SETTLED and 0 < WILD * m.scale < abs(value - m.mean)
    track(m, m.mean + clip(value - m.mean, WILD * m.scale) if is_wild else value, FORGETTING)
    low, high = min(m.low, value), max(m.high, value)
    if (high - low) * COLLAPSE >= m.scale:
        m.low, m.high, m.age = value, value, 0.0
        return
    m.low, m.high, m.age = low, high, m.age + (high > low)
    if m.age >= INPUT_WINDOW * (1 + m.restarts):
        _restart(m, low, high, SETTLED)
        m.restarts = 4 * m.restarts + 3


@inline
def _has_collapsed(m: Any, size: float) -> bool:
    """If so, it restarts. `high` is the window's largest sum, and `low` the scale last given up."""
    if 0 < m.low <= size * COLLAPSE:  # large rewards are only rare
        m.low, m.restarts = 0.0, 4 * m.restarts + 3
    m.high, m.age = max(m.high, size), m.age + 1
    if (m.high * COLLAPSE) ** 2 >= m.variance:
        m.high = m.age = 0.0
    if m.age < REWARD_WINDOW * (1 + m.restarts):
        return False
    m.low = m.scale
    _restart(m, -m.high, m.high, REWARD_WINDOW)
    m.high = 0.0
    return True


@inline
def _restart(m: Any, low: float, high: float, count: int) -> None:
    """As if it had seen only so many values, between these."""
    m.mean = m.center = (low + high) / 2
    m.scale = (high - low) / 4
    m.variance, m.count, m.age = m.scale**2, count, 0.0
