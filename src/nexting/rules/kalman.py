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
    """The best linear tracker, if you know how fast the weights drift. It costs O(d²).

    Args:
        drift: Q's diagonal, the variance of a weight's step.
        noise: R, the variance of the noise.
        variance: That of each weight at first.

    >>> model = nx.Linear(nx.Kalman(), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 200, [2, 5] * 200)
    >>> model.weights.round(1)
    array([2., 3.])

    Kalman (1960), "A new approach to linear filtering and prediction problems".
    """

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
