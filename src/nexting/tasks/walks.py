"""The random walks of Sutton and Barto, and Boyan's chain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nexting.errors import whole
from nexting.tasks.dynamics import MAX_STATES, Dynamics
from nexting.tasks.markov import MarkovTask


@dataclass(frozen=True)
class RandomWalk(MarkovTask):
    """From the middle, jump either way. Leaving pays -1 on the left and +1 on the right.

    The defaults are Example 9.1; `RandomWalk(19, 1)` is the walk of chapters 7 and 12. A learner
    sees one number, the position from 0 to 1, so feature maps take `low=0, high=1`.

    Args:
        states: How many there are.
        jump: The longest jump.

    >>> from nexting.tasks import RandomWalk
    >>> walk = RandomWalk(states=3, jump=1)
    >>> (walk.true_values + 1).round(2)
    array([0.5, 1. , 1.5])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", Example 9.1.
    """

    states: int = 1000
    jump: int = 100

    def __post_init__(self) -> None:
        whole("states", self.states, 1, MAX_STATES)
        whole("jump", self.jump, 1, MAX_STATES)

    @cached_property
    def dynamics(self) -> Dynamics:
        n, here = self.states, np.arange(self.states)
        transitions = np.zeros((n, n + 2))
        for distance in range(1, self.jump + 1):
            for there in here - distance, here + distance:
                outcome = np.where(there < 0, n, np.where(there >= n, n + 1, there))
                transitions[here, outcome] += 1 / (2 * self.jump)
        rewards = np.append(np.zeros(n), [-1.0, 1.0])
        return Dynamics(transitions, rewards, 1.0, here == (n - 1) // 2, (here + 0.5) / n)


@dataclass(frozen=True)
class ContinuingWalk(MarkovTask):
    """Seven states in a row. Leaving pays 1 left and 7 right, and leads back to the middle.

    Args:
        discount: γ.
        centered: Whether the true values are those of the rewards less their average.

    >>> from nexting.tasks import ContinuingWalk
    >>> round(ContinuingWalk().average_reward, 6)
    0.25

    Naik, Wan, Tomar and Sutton (2024), "Reward centering".
    """

    discount: float = 0.9
    centered: bool = True

    @cached_property
    def dynamics(self) -> Dynamics:
        transitions, rewards = (np.eye(7, k=-1) + np.eye(7, k=1)) / 2, np.zeros((7, 7))
        transitions[[0, 6], 3], rewards[[0, 6], 3] = 0.5, [1, 7]
        return Dynamics(transitions, rewards, self.discount, np.eye(7)[3], None, self.centered)


@dataclass(frozen=True)
class BoyanChain(MarkovTask):
    """From the top state, step down by one or two for -3. The last step costs -2.

    A learner sees numbers that interpolate between every fourth state, from the top one to state 0,
    and can represent the true values, -2s, exactly.

    Args:
        features: How many such numbers. Four make the original 13 states.

    >>> from nexting.tasks import BoyanChain
    >>> weights = BoyanChain().td_fixed_point()
    >>> weights[:3].round()
    array([-24., -16.,  -8.])

    Boyan (2002), "Technical update: least-squares temporal difference learning".
    """

    features: int = 4

    def __post_init__(self) -> None:
        whole("features", self.features, 2, MAX_STATES // 4)

    @cached_property
    def dynamics(self) -> Dynamics:
        top = 4 * (self.features - 1)
        here = np.arange(top + 1)
        transitions = np.zeros((top + 1, top + 2))
        transitions[0, -1] = transitions[1, 0] = 1.0
        transitions[here[2:], here[1:-1]] = transitions[here[2:], here[:-2]] = 0.5
        rewards = np.select([here == 0, here == 1], [0.0, -2.0], -3.0)[:, None]
        observations = np.maximum(1 - np.abs(here[:, None] - here[::-4]) / 4, 0.0)
        return Dynamics(transitions, rewards, 1.0, here == top, observations)
