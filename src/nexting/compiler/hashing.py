"""SplitMix64 (Steele, Lea and Flood 2014). Saved states and seeded streams depend on its bits."""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the step from one state to the next


@inline
def mix_high_bits(z: np.uint64) -> np.uint64:
    """All of the mixer but its last shift, which only the low bits need."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@inline
def mix(z: np.uint64) -> np.uint64:
    z = mix_high_bits(z)
    return z ^ (z >> np.uint64(31))


@inline
def uniform(seed: int, t: int, place: int) -> float:
    """A number in [0, 1) that these three fix, so that there is no generator to save."""
    return float(bits53(np.uint64(seed), np.uint64(t), np.uint64(place))) * 2.0**-53


@inline
def bits53(seed: np.uint64, t: np.uint64, place: np.uint64) -> np.uint64:
    z = ((seed << np.uint64(48)) ^ (t * GOLDEN)) + place * np.uint64(0xD1B54A32D192ED03)
    return mix(z) >> np.uint64(11)


def mix32(z: Any, xor: Any, shift: Any, times: Any, word: Any) -> Any:
    """MurmurHash3's mixer of 32 bits, in a back end's own operations: JAX may have no more."""
    for distance, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        z = times(xor(z, shift(z, word(distance))), word(factor))
    return xor(z, shift(z, word(16)))
