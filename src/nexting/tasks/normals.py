"""Standard normal numbers, fast: NumPy's take longer to draw than a rule takes to learn from them.

Box and Muller's transform of SplitMix64 (Steele, Lea and Flood 2014). Each pair depends only on
its position, and the logarithm and sine are polynomials good to 1e-10, so the loop vectorises.
"""

import math

import numpy as np

from nexting.compiler.hashing import GOLDEN, mix
from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats

_MANTISSA = np.uint64((1 << 52) - 1)
_ONE = np.float64(1.0).view(np.uint64)
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)


def normals(rng: np.random.Generator, *shape: int) -> Floats:
    """An array of independent N(0, 1) numbers, for one draw from `rng`."""
    values = np.empty(math.prod(shape))
    fill_normals(np.uint64(key_of(rng)), values.size, values)
    return values.reshape(shape)


def key_of(rng: np.random.Generator) -> int:
    return rng.bit_generator.random_raw()


@kernel
def fill_normals(key: np.uint64, size: int, out: Floats) -> None:
    """As many as `out` holds, of the `size` numbers that a key stands for."""
    first, second = out[: (size + 1) // 2], out[(size + 1) // 2 :]
    # Separate loops, since short chains of dependent arithmetic overlap better than a long one.
    for i in range(first.size):
        u = _uniform(key + np.uint64(2 * i) * GOLDEN)
        first[i] = math.sqrt(-2 * _log(1 - u))
    for i in range(second.size):
        cosine, sine = _on_circle(_uniform(key + np.uint64(2 * i + 1) * GOLDEN))
        second[i] = first[i] * sine
        first[i] *= cosine
    rest = first[second.size :]
    for i in range(rest.size):
        rest[i] *= _on_circle(_uniform(key + np.uint64(2 * (second.size + i) + 1) * GOLDEN))[0]


@inline
def _uniform(z: np.uint64) -> float:
    """SplitMix64's output for the state z, as a number in [0, 1)."""
    return np.uint64(_ONE | (mix(z) >> np.uint64(12))).view(np.float64) - 1


@inline
def _log(x: float) -> float:
    """ln x = k ln 2 + 2 artanh((m - 1)/(m + 1)), where x = 2ᵏ m and √½ ≤ m < √2."""
    bits = np.float64(x).view(np.uint64) + (_ONE - _ROOT_HALF)
    k = np.int32(np.int32(bits >> np.uint64(52)) - 1023)
    m = np.uint64((bits & _MANTISSA) + _ROOT_HALF).view(np.float64)
    s = (m - 1) / (m + 1)
    q = s * s
    series = (2 + q * (2 / 3)) + q * q * ((2 / 5 + q * (2 / 7)) + q * q * (2 / 9 + q * (2 / 11)))
    return float(k * 0.6931471805599453 + s * series)


@inline
def _on_circle(u: float) -> tuple[float, float]:
    """The cosine and sine of 2π(u - ½): Taylor's series at a quarter of it, doubled twice."""
    a = (u - 0.5) * (math.pi / 2)
    q = a * a
    r = q * q
    s = a * (
        (1 - q * (1 / 6)) + r * ((1 / 120 - q * (1 / 5040)) + r * (1 / 362880 - q * (1 / 39916800)))
    )
    s, c = 2 * s * math.sqrt(1 - s * s), 1 - 2 * s * s
    return 1 - 2 * s * s, 2 * s * c
