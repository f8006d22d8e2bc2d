"""Recursive least squares with exponential forgetting, which cannot wind up."""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.jit import inline
from nexting.compiler.matrix import downdate, multiply, prevent_windup
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.rules.contract import MatrixRule


class Vectors(NamedTuple):
    w: float
    g: float
    energy: float


@dataclass(frozen=True)
class RLS(MatrixRule):
    """The least-squares fit to recent examples, for few and correlated inputs. It costs O(d²).

    Args:
        forgetting: It remembers about 1/(1 - this) examples.
        regularization: P starts as I over this.

    >>> model = nx.Linear(nx.RLS(), features=2)
    >>> predictions = model.learn_many([[1, 0], [1, 1]] * 5, [2, 5] * 5)
    >>> model.weights.round(1)
    array([2., 3.])

    Plackett (1950), "Some theorems in least squares".
    """

    forgetting: float = 0.999
    regularization: float = 0.01

    def initial(self) -> Vectors:
        return Vectors(w=0.0, g=0.0, energy=self.regularization)

    def diagonal(self) -> float:
        return 1 / self.regularization

    @staticmethod
    @inline
    def update(
        settings: Floats, s: Floats, P: Floats, x: Floats, _x: Floats, error: float, *_: float
    ) -> None:
        f, regularization = settings[0], settings[1]
        w, g, energy = s[0], s[1], s[2]
        prevent_windup(P, energy, x, regularization, f, g, g)
        multiply(g, P, x)
        divisor = f + max(dot(g, x), 0.0)
        combine(w, 1.0, w, error / divisor, g)
        downdate(P, g, g, divisor, f)
