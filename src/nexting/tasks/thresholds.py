"""Tasks whose target is a layer of linear threshold units, so that features must be found."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.tasks.base import SupervisedTask, generators
from nexting.tasks.blocks import Examples, block_rows
from nexting.tasks.normals import normals


def _bits(rng: np.random.Generator, *shape: int) -> Floats:
    return rng.integers(2, size=shape, dtype=np.uint8).astype(np.float64)


def _weighted_units(X: Floats, signs: Floats, least: Floats, weights: Floats) -> Floats:
    """For each row, the sum of the weights of the units whose x·signs is above `least`."""
    y = np.empty(len(X))
    _add_units(X, signs, least, weights, np.empty(weights.size), y)
    return y


@kernel
def _add_units(
    X: Floats, signs: Floats, least: Floats, weights: Floats, units: Floats, y: Floats
) -> None:
    for t in range(y.size):
        units[:] = 0.0
        for j in range(len(signs)):
            combine(units, 1.0, units, X[t, j], signs[j])
        for i in range(units.size):
            units[i] = units[i] > least[i]
        y[t] = dot(units, weights)


@dataclass(frozen=True, kw_only=True)
class ThresholdTarget(SupervisedTask):
    """A fixed sum of `units` threshold units of fair bits, with N(0, 1) weights, and noise.

    Each unit is 1 when more than `threshold` of the bits match its own random pattern.

    Args:
        inputs: The number of bits.
        units: How many there are.
        threshold: β.
        noise: Its standard deviation.

    >>> from nexting.tasks import ThresholdTarget
    >>> ThresholdTarget().sample(100).X.shape
    (100, 20)

    After Mahmood and Sutton (2013), "Representation search through generate and test".
    """

    inputs: int = 20
    units: int = 20
    threshold: float = 0.6
    noise: float = 1.0

    @property
    def width(self) -> int:
        return self.inputs

    def stream(self, seed: int) -> Iterator[Examples]:
        target_rng, rng = generators(seed, 2)
        signs = 2 * _bits(target_rng, self.inputs, self.units) - 1
        weights = normals(target_rng, self.units)
        least = self.threshold * self.inputs - (signs < 0).sum(axis=0)
        while True:
            X = _bits(rng, block_rows(self.inputs), self.inputs)
            y = _weighted_units(X, signs, least, weights)
            yield Examples(X, y + self.noise * normals(rng, len(X)))


@dataclass(frozen=True, kw_only=True)
class SlowlyChangingRegression(SupervisedTask):
    """A fixed target that is too complex for a small learner, of bits that mostly stand still.

    The best small approximation changes whenever the slow bits do, so learning must never stop.

    Args:
        inputs: The number of bits.
        slow: How many of them change only every `period` examples. The others are always new.
        period: See `slow`.
        units: The target's threshold units. All its weights and biases are ±1.
        threshold: β.
        flip_one: Whether one slow bit flips, as in the paper, or all are drawn afresh, as in the
            default of its code. The two also count a unit's bias differently.

    >>> from nexting.tasks import SlowlyChangingRegression
    >>> X, y = SlowlyChangingRegression().sample(10_000)
    >>> int(np.ptp(X, axis=0).sum())
    5

    Dohare, Hernandez-Garcia, Lan, Rahman, Mahmood and Sutton (2024), "Loss of plasticity in deep
    continual learning".
    """

    inputs: int = 20
    slow: int = 15
    period: int = 10_000
    units: int = 100
    threshold: float = 0.7
    flip_one: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.slow > self.inputs:
            raise InputError(f"slow is {self.slow}, but there are {self.inputs} inputs.")

    @property
    def width(self) -> int:
        return self.inputs

    def stream(self, seed: int) -> Iterator[Examples]:
        target_rng, slow_rng, rng = generators(seed, 3)
        signs, biases, weights, bias = (
            2 * _bits(target_rng, *shape) - 1
            for shape in [(self.inputs, self.units), (self.units,), (self.units,), ()]
        )
        negatives = (signs < 0).sum(axis=0) + ((biases < 0) if self.flip_one else biases / 2)
        least = self.threshold * (self.inputs + 1) - negatives - biases
        slow, rows = _bits(slow_rng, self.slow), block_rows(self.inputs)
        while True:
            for first in range(0, self.period, rows):
                fast = _bits(rng, min(rows, self.period - first), self.inputs - self.slow)
                y = _weighted_units(
                    fast, signs[self.slow :], least - slow @ signs[: self.slow], weights
                )
                yield Examples(np.c_[np.tile(slow, (len(fast), 1)), fast], y + bias)
            flipped = np.arange(self.slow) == slow_rng.integers(self.slow)
            slow = abs(slow - flipped) if self.flip_one else _bits(slow_rng, self.slow)
