"""A reward for unusual observations, which guides an agent until the real rewards can.

    bonus = c (√mean(z²) - 1) / (1 + (clues/10 + t/50,000)²)

z is the standardised observation, so the root is about 1 in a usual state, and for a one-hot state
grows as its count falls. A clue is a reward that ends an episode, or that is over a deviation above
the mean. Where rewards are informative there are many, and the bonus is gone in a few episodes.
"""

import math
from typing import Any

from nexting.compiler.jit import inline
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.features.scaling import MOMENTS, track
from nexting.state import array

CLUES, STEPS = 10, 50_000  # either halves the bonus


class Curiosity(Struct):
    weight: float
    rewards: Any = array(1, dtype=MOMENTS)
    clues: Floats = array(1)

    def __init__(self) -> None:
        self.allocate()

    @inline
    def bonus(self, z: Floats, reward: float, discount: float) -> float:
        m = self.rewards[0]
        track(m, reward, 0.0)
        self.clues[0] += (discount == 0 and reward != 0) or reward > m.mean + m.scale
        age = self.clues[0] / CLUES + m.count / STEPS
        return float(self.weight * (math.sqrt(dot(z, z) / z.size) - 1) / (1 + age * age))

    def fields(self) -> dict[str, Any]:
        return {"rewards": self.rewards, "clues": self.clues}
