"""The matrix operations that RLS, Kalman and LSTD are written in. Rows may be padded."""

import math

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats

# The most that a weight's variance may be, over what it would be with uncorrelated inputs.
MAX_INFLATION = 1e10


@inline
def multiply(out: Floats, matrix: Floats, x: Floats) -> None:
    """out = M x"""
    for i in range(len(matrix)):
        out[i] = dot(matrix[i], x)


@inline
def multiply_left(out: Floats, x: Floats, matrix: Floats) -> None:
    """out = xᵀ M"""
    out[:] = 0.0
    for i in range(len(matrix)):
        if x[i] != 0:
            combine(out, 1.0, out, x[i], matrix[i])


@inline
def downdate(matrix: Floats, u: Floats, v: Floats, divisor: float, forgetting: float) -> None:
    """M = (M - u vᵀ/divisor)/forgetting. It overwrites u and v, which may be one vector.

    Both take the same factor, so that a symmetric M stays exactly symmetric.
    """
    factor = 1 / math.sqrt(abs(divisor) * forgetting)
    for i in range(len(matrix)):
        u[i], v[i] = u[i] * factor, v[i] * factor
    sign, growth = math.copysign(1.0, divisor), 1 / forgetting
    for i in range(len(matrix)):
        combine(matrix[i], growth, matrix[i], -sign * u[i], v)


@inline
def prevent_windup(
    matrix: Floats, energy: Floats, x: Floats, prior: float, forgetting: float, u: Floats, v: Floats
) -> None:
    """Bound an inverse matrix that forgetting inflates in the directions that no input excites.

    A weight whose variance passes its limit is observed to be what it already is. Capping the
    matrix's trace would end forgetting for every weight once a single input fell silent.
    `energy` is the recent Σx² of each input, so call this before learning from x, which may be
    far larger than any before it. u and v are overwritten.
    """
    inflated = False
    for i in range(x.size):
        energy[i] = forgetting * energy[i] + (1 - forgetting) * prior + x[i] * x[i]
        inflated |= abs(matrix[i, i]) * energy[i] > MAX_INFLATION
    for i in range(x.size if inflated else 0):
        while MAX_INFLATION < abs(matrix[i, i]) * energy[i] < math.inf:
            for j in range(x.size):
                u[j], v[j] = matrix[j, i], matrix[i, j]
            # By a hundredth at a time: one large cut would be lost to rounding.
            downdate(matrix, u, v, matrix[i, i] / 0.99, 1.0)
