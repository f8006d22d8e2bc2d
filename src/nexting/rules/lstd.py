"""Least-squares TD(λ): the TD fixed point of the data so far, by Sherman-Morrison in O(d²).

Sutton and Barto (2018), section 9.8, with traces and optional forgetting.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.jit import inline
from nexting.compiler.matrix import downdate, multiply, multiply_left, prevent_windup
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.rules.contract import MatrixRule
from nexting.rules.tracing import SMALLEST_TRACE


class Vectors(NamedTuple):
    w: float
    z: float
    d: float
    k: float
    v: float
    energy: float
    gain: float  # what w moved by, for each unit of TD error


LEAST = SMALLEST_TRACE["float64"]
GAIN = Vectors._fields.index("gain")


@dataclass(frozen=True)
class LSTD(MatrixRule):
    """The most from each sample, for few features. It costs O(d²).

    Args:
        trace_decay: λ.
        regularization: ε. C, the inverse of A, starts as I/ε.
        forgetting: It remembers about 1/(1 - this) steps.

    >>> value = nx.ValueFunction(nx.LSTD(), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.8.
    """

    trace_decay: float = 0.0
    regularization: float = 1.0
    forgetting: float = 1.0

    traces: ClassVar[tuple[str, ...]] = ("z",)

    def initial(self) -> Vectors:
        return Vectors(w=0.0, z=0.0, d=0.0, k=0.0, v=0.0, energy=self.regularization, gain=0.0)

    def diagonal(self) -> float:
        return 1 / self.regularization

    @staticmethod
    @inline
    def update(
        settings: Floats,
        s: Floats,
        C: Floats,
        x: Floats,
        next_x: Floats,
        error: float,
        previous_discount: float,
        discount: float,
    ) -> None:
        trace_decay, regularization, f = settings[0], settings[1], settings[2]
        w, z, d, k, v, energy, gain = s[0], s[1], s[2], s[3], s[4], s[5], s[6]
        for i in range(x.size):
            decayed = previous_discount * trace_decay * z[i]
            z[i] = (decayed if abs(decayed) > LEAST else 0.0) + x[i]
        combine(d, 1.0, x, -discount, next_x)
        prevent_windup(C, energy, x, regularization, f, k, v)
        multiply(k, C, z)
        multiply_left(v, d, C)  # C is not symmetric, so this is not k
        divisor = f + dot(d, k)
        combine(gain, 0.0, k, 1 / divisor, k)
        combine(w, 1.0, w, error, gain)
        downdate(C, k, v, divisor, f)
