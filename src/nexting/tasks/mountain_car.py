"""Mountain Car. Sutton and Barto (2018), Example 10.1."""

import math
from dataclasses import dataclass
from typing import ClassVar

from nexting.compiler.sparse import Floats
from nexting.errors import whole
from nexting.learners.inputs import numbers
from nexting.tasks.control import ControlTask, Environment

LEFT, GOAL, FASTEST = -1.2, 0.5, 0.07


@dataclass(frozen=True)
class MountainCar(ControlTask):
    """A weak car must back up one slope to climb the other. Every step pays -1.

    It observes its position and velocity, which lie from `low` to `high`. The actions are reverse,
    coast and forward.

    Args:
        limit: The most steps in an episode. The book has no limit, and Gymnasium's is 200.
        discount: γ.

    >>> from nexting.tasks import MountainCar
    >>> tiles = nx.TileCoding(MountainCar.low, MountainCar.high)
    >>> agent = nx.Sarsa(nx.TrueOnlineTD(0.1), tiles, actions=3, epsilon=0.0)
    >>> bool(nx.train(MountainCar(), agent, episodes=100).lengths[-10:].mean() < 150)
    True

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Example 10.1.
    """

    limit: int | None = None
    discount: float = 1.0

    inputs, actions = 2, 3
    low: ClassVar[tuple[float, ...]] = LEFT, -FASTEST
    high: ClassVar[tuple[float, ...]] = GOAL, FASTEST

    def __post_init__(self) -> None:
        whole("limit", 1 if self.limit is None else self.limit, 1, 2**62)
        numbers(self.discount, "discount", (), 0, 1)

    def environment(self, seed: int) -> Environment:
        return Car(self.inputs, seed, self.limit)


class Car(Environment):
    def reset(self) -> None:
        self.x[0], self.x[1] = -0.6 + 0.2 * self.draws.uniform(), 0.0

    def step(self, action: Floats) -> float:
        position, velocity = self.x[0], self.x[1]
        velocity += 0.001 * (action[0] - 1) - 0.0025 * math.cos(3 * position)
        velocity = min(max(velocity, -FASTEST), FASTEST)
        position = min(max(position + velocity, LEFT), GOAL)
        self.x[0], self.x[1] = position, 0.0 if position == LEFT else velocity
        self.terminated = position == GOAL
        return -1.0
