"""Random numbers for kernels, from a state that is one whole number."""

import math
import zlib

import numpy as np

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import inline
from nexting.compiler.structs import Struct
from nexting.errors import whole


class Draws(Struct):
    """SplitMix64. Those with the same seed and different purposes are independent."""

    state: int

    def __init__(self, seed: int, purpose: str) -> None:
        entropy = [zlib.crc32(purpose.encode()), whole("seed", seed, 0)]
        self.state = np.random.SeedSequence(entropy).generate_state(2).view(np.int64)[0]

    @inline
    def uniform(self) -> float:
        state = np.uint64(self.state) + GOLDEN
        self.state = np.int64(state)  # type: ignore[assignment]
        return float(mix(state) >> np.uint64(11)) * 2.0**-53

    @inline
    def below(self, count: int) -> int:
        return int(self.uniform() * count)

    @inline
    def normal(self) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.uniform()))
        return radius * math.cos(2 * math.pi * self.uniform())
