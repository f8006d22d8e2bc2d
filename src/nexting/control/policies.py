"""How an action is drawn from a function's outputs. Sutton and Barto (2018), 2.2, 13.1 and 13.7."""

import math
from typing import TYPE_CHECKING

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.control.actions import Bounds
from nexting.control.draws import Draws
from nexting.state import array

LEAST_DEVIATION = 1e-6


class Policy(Struct):
    """A subclass has these `@inline` methods. A numbered action is an array of one number.

    draw(outputs, draws, action)
        Writes an action, and notes in `choice` whatever `score` will need.
    prefer(outputs, action)
        Writes the action that it would take with no exploration.
    score(outputs, bonus, slopes)
        For an actor, after `draw`: slopes = ∂(ln π(action) + bonus × entropy)/∂outputs.
    restrain(outputs, weight, slopes)
        After `score`: adds those of a barrier, which pushes back from where they would vanish.
    """

    choice: Floats = array("parts")

    def __init__(self, outputs: int, parts: int = 1) -> None:
        self.outputs, self.choice = outputs, np.zeros(parts)

    @inline
    def prefer(self, outputs: Floats, action: Floats) -> None:
        action[0] = best_of(outputs)

    if TYPE_CHECKING:

        def draw(self, outputs: Floats, draws: Draws, action: Floats) -> None: ...

        def score(self, outputs: Floats, bonus: float, slopes: Floats) -> None: ...

        def restrain(self, outputs: Floats, weight: float, slopes: Floats) -> None: ...


@inline
def best_of(values: Floats) -> int:
    """The place of the first of the largest."""
    best = 0
    for k in range(1, values.size):
        best = k if values[k] > values[best] else best
    return best


class EpsilonGreedy(Policy):
    """Any action with probability ε, and otherwise one of the best."""

    epsilon: float

    @inline
    def draw(self, outputs: Floats, draws: Draws, action: Floats) -> None:
        if self.epsilon and draws.uniform() < self.epsilon:
            action[0] = draws.below(outputs.size)
            return
        best, ties = best_of(outputs), 1
        for k in range(best + 1, outputs.size):
            if outputs[k] == outputs[best]:
                ties += 1
                best = k if draws.below(ties) == 0 else best
        action[0] = best


class Softmax(Policy):
    """The outputs are preferences: π(a) ∝ exp(h(a))."""

    chances: Floats = array("outputs")

    def __init__(self, actions: int) -> None:
        super().__init__(actions)
        self.chances = np.zeros(actions)

    @inline
    def weigh(self, outputs: Floats) -> float:
        """Sets `chances`. Returns what to take from an output to leave its ln π."""
        chances, top, total = self.chances, outputs[best_of(outputs)], 0.0
        for k in range(outputs.size):
            chances[k] = math.exp(outputs[k] - top)
            total += chances[k]
        for k in range(outputs.size):
            chances[k] /= total
        return float(top + math.log(total))

    @inline
    def draw(self, outputs: Floats, draws: Draws, action: Floats) -> None:
        self.weigh(outputs)
        chosen, rest = 0, draws.uniform() - self.chances[0]
        while rest >= 0 and chosen + 1 < outputs.size:
            chosen += 1
            rest -= self.chances[chosen]
        action[0] = self.choice[0] = chosen

    @inline
    def score(self, outputs: Floats, bonus: float, slopes: Floats) -> None:
        shift, pi, entropy = self.weigh(outputs), self.chances, 0.0
        for k in range(outputs.size):
            entropy -= pi[k] * (outputs[k] - shift)
        for k in range(outputs.size):
            by_entropy = -pi[k] * (outputs[k] - shift + entropy)
            slopes[k] = (k == self.choice[0]) - pi[k] + bonus * by_entropy

    @inline
    def restrain(self, outputs: Floats, weight: float, slopes: Floats) -> None:
        """The barrier is the mean of ln π over the actions (Agarwal et al. 2021, section 5.2)."""
        for k in range(outputs.size):
            slopes[k] += weight * (1 / outputs.size - self.chances[k])


class Gaussian(Policy):
    """The outputs are each part's mean, and then the numbers whose softplus is its deviation.

    Both are in units in which finite bounds are ±1. An action past a bound is clipped to it.
    """

    low: Floats = array("parts")
    high: Floats = array("parts")
    center: Floats = array("parts")
    radius: Floats = array("parts")

    def __init__(self, bounds: Bounds) -> None:
        super().__init__(2 * len(bounds.low), len(bounds.low))
        self.low, self.high = np.array(bounds)
        # Some environments write "unbounded" as the largest float32.
        is_finite = np.abs(bounds).max(axis=0) < np.finfo(np.float32).max
        low, high = np.where(is_finite, bounds, [[-1.0], [1.0]])
        self.center, self.radius = ((low + high) / 2).clip(*bounds), (high - low) / 2

    @inline
    def placed(self, j: int, value: float) -> float:
        return float(min(max(self.center[j] + self.radius[j] * value, self.low[j]), self.high[j]))

    @inline
    def prefer(self, outputs: Floats, action: Floats) -> None:
        for j in range(action.size):
            action[j] = self.placed(j, outputs[j])

    @inline
    def draw(self, outputs: Floats, draws: Draws, action: Floats) -> None:
        for j in range(action.size):
            noise = self.choice[j] = draws.normal()
            action[j] = self.placed(j, outputs[j] + noise * _deviation(outputs[action.size + j]))

    @inline
    def score(self, outputs: Floats, bonus: float, slopes: Floats) -> None:
        parts = self.choice.size
        for j in range(parts):
            noise, given = self.choice[j], outputs[parts + j]
            sigma = _deviation(given)
            slopes[j] = noise / sigma
            slopes[parts + j] = (noise * noise - 1 + bonus) / sigma / (1 + math.exp(-given))

    @inline
    def restrain(self, outputs: Floats, weight: float, slopes: Floats) -> None:
        """The barrier is minus half the square of how far a mean lies past a bound."""
        for j in range(self.choice.size):
            mean = self.center[j] + self.radius[j] * outputs[j]
            if not self.low[j] <= mean <= self.high[j]:
                slopes[j] -= weight * (mean - self.placed(j, outputs[j])) / self.radius[j]


@inline
def _deviation(output: float) -> float:
    return max(output, 0.0) + math.log1p(math.exp(-abs(output))) + LEAST_DEVIATION
