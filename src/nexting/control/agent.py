"""The agent with nothing to tune: one recipe for an actor-critic."""

from dataclasses import replace
from typing import Any

from nexting.approximators.mlp import MLP
from nexting.control.actions import checked_actions
from nexting.control.actor_critic import ActorCritic
from nexting.errors import whole
from nexting.rules.adamax import AdaMax

HIDDEN = 64, 64
CRITIC = AdaMax(step_size=0.008, trace_decay=0.8, mean_decay=0.0, peak_decay=0.99995)
ACTOR = replace(CRITIC, step_size=0.002)
SHARED: dict[str, Any] = {
    "scale_inputs": True,
    "scale_rewards": True,
    "robust": True,
    "curiosity": 0.1,
    "largest_discount": 0.999,
}
NUMBERED: dict[str, Any] = {"entropy": 0.05, "barrier": 0.05}
CONTINUOUS: dict[str, Any] = {"entropy": 0.05, "barrier": 0.1}


class Agent(ActorCritic):
    """Learns to act from each step as it comes, with nothing to tune.

    It scales its own observations and rewards. Its step sizes never fall and no action is ever
    ruled out, so it learns again when the world changes. Until it finds rewards, it seeks unusual
    observations. It looks at most about 1,000 steps ahead, so a task that never ends can have a
    discount of 1. `settings` shows the `ActorCritic` that it is.

    Args:
        inputs: The number of values in an observation, or a flat `Box` space.
        actions: How many there are, or for continuous ones a tuple (low, high) of bounds. A
            `Discrete` or a flat `Box` space will do.
        seed: For the first weights, and the actions.

    >>> agent = nx.Agent(inputs=1, actions=2)
    >>> signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(2000, 1))
    >>> for x in signs:  # action 1 pays for a positive x, and action 0 for a negative one
    ...     action = agent.start(x)
    ...     _ = agent.step(x, reward=float(action == (x[0] > 0)), discount=0.0)
    >>> agent.act([-1.0]), agent.act([1.0])
    (0, 1)

    It builds on stream AC(λ): Elsayed, Vasan and Mahmood (2024), "Streaming deep reinforcement
    learning finally works".
    """

    def __init__(self, inputs: Any, actions: Any, seed: int = 0) -> None:
        is_numbered = isinstance(checked_actions(actions), int)
        if hasattr(inputs, "low") and len(inputs.shape) == 1:
            (inputs,) = inputs.shape
        inputs, seed = whole("inputs", inputs), whole("seed", seed, 0)
        network = MLP(inputs, HIDDEN, seed=2 * seed, precision="float32")
        options = SHARED | (NUMBERED if is_numbered else CONTINUOUS)
        super().__init__(CRITIC, network, actions, ACTOR, seed=seed, **options)

    def __repr__(self) -> str:
        return f"Agent(inputs={self.inputs.size}, actions={self.settings['actions']!r})"

    def __setstate__(self, saved: dict[str, Any]) -> None:
        """A file holds its own recipe, so a change to this one leaves it as it was."""
        ActorCritic.__init__(self, **saved["settings"])
        self._resume(saved)
