"""The access-control queue. Sutton and Barto (2018), Example 10.2."""

from dataclasses import dataclass

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.features.tiles import StateAggregation
from nexting.learners.inputs import floats, numbers
from nexting.state import array
from nexting.tasks.control import ControlTask, Environment


@dataclass(frozen=True)
class AccessControl(ControlTask):
    """Customers queue for servers, for ever. Action 1 accepts one, who pays their priority.

    It observes the number of free servers, and the place of the customer's priority in the list.
    `table` is a feature for each such state.

    Args:
        servers: How many there are. With none free, a customer is rejected.
        priorities: Each is equally likely.
        release: The chance that a busy server becomes free in a step.
        discount: γ. At 1, it needs `DifferentialTD`.

    >>> from nexting.tasks import AccessControl
    >>> task = AccessControl()
    >>> agent = nx.Sarsa(nx.DifferentialTD(step_size_ratio=1), task.table, actions=2)
    >>> round(float(nx.train(task, agent, steps=1_000_000).rewards[500_000:].mean()), 1)
    2.6

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Example 10.2.
    """

    servers: int = 10
    priorities: tuple[float, ...] = (1, 2, 4, 8)
    release: float = 0.06
    discount: float = 1.0

    inputs, actions, is_episodic = 2, 2, False

    def __post_init__(self) -> None:
        whole("servers", self.servers, 1, 10_000)
        if not (priorities := floats(self.priorities, "priorities")).size:
            raise InputError("priorities must have at least one number.")
        numbers(priorities, "priorities", (priorities.size,))
        vars(self)["priorities"] = tuple(np.asarray(self.priorities).tolist())
        numbers(self.release, "release", (), 0, 1)
        numbers(self.discount, "discount", (), 0, 1)

    @property
    def table(self) -> StateAggregation:
        counts = self.servers + 1, len(self.priorities)
        return StateAggregation(0, counts, counts)

    def environment(self, seed: int) -> Environment:
        queue = Queue(self.inputs, seed)
        queue.servers, queue.release = self.servers, self.release
        queue.priorities = np.array(self.priorities, np.float64)
        return queue


class Queue(Environment):
    servers: int
    release: float
    priorities: Floats = array("priorities")

    def reset(self) -> None:
        self.next_customer(self.servers)

    def step(self, action: Floats) -> float:
        is_served = action[0] == 1 and self.x[0] > 0
        reward, free = self.priorities[int(self.x[1])] * is_served, int(self.x[0]) - is_served
        for _ in range(self.servers - free):
            free += self.draws.uniform() < self.release
        self.next_customer(free)
        return float(reward)

    @inline
    def next_customer(self, free: int) -> None:
        self.x[0], self.x[1] = free, self.draws.below(self.priorities.size)
