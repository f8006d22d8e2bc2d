"""SplitMix64 (Steele, Lea and Flood 2014). Saved states and seeded streams depend on its bits."""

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
