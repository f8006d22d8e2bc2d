"""The Kalman filter for weights that take a random walk: the optimum that K1 approximates."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.jit import inline
from nexting.compiler.matrix import downdate, multiply
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.rules.contract import MatrixRule


class Vectors(NamedTuple):
    w: float
    g: float
    q: float


@dataclass(frozen=True)
class Kalman(MatrixRule):
    """Three variances: of a weight's step (Q's diagonal), of the noise (R), and of w at first."""

    drift: float = 1e-4
    noise: float = 1.0
    variance: float = 1.0

    remedy: ClassVar[str] = "Standardise the inputs, or lower its variance."
    by_weight: ClassVar[tuple[str, ...]] = ("drift", "variance")

    def initial(self) -> Vectors:
        return Vectors(w=0.0, g=0.0, q=self.drift)

    def diagonal(self) -> float:
        return self.variance

    @staticmethod
    @inline
    def update(
        settings: Floats, s: Floats, P: Floats, x: Floats, _x: Floats, error: float, *_: float
    ) -> None:
        R = settings[1]
        w, g, q = s[0], s[1], s[2]
        multiply(g, P, x)
        divisor = R + max(dot(g, x), 0.0)
        combine(w, 1.0, w, error / divisor, g)
        downdate(P, g, g, divisor, 1.0)
        for i in range(x.size):
            P[i, i] += q[i]
