"""Sarsa and Q-learning. Sutton and Barto (2018), sections 10.1 to 10.3, 12.7 and 12.10.

Neither has an update of its own. Each chooses actions, and hands a prediction method the pairs of a
state and an action as if they were states.
"""

from typing import Any, ClassVar

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.control.actions import checked_actions
from nexting.control.controller import Controller
from nexting.control.functions import LearnedFunction
from nexting.control.loop import Algorithm, Loop
from nexting.control.policies import EpsilonGreedy, best_of
from nexting.errors import InputError, whole
from nexting.learners.choice import ValueRule
from nexting.learners.inputs import Features, numbers


class ActionValueStep(Algorithm):
    policy: EpsilonGreedy
    is_off_policy: bool
    clears: bool
    epsilon: float
    anneal: int

    @inline
    def step(self, loop: Loop, reward: float, discount: float, begins: bool) -> int:
        q, is_stable = self.acting, True
        if begins:
            is_stable = q.end_episode()
            q.forget()
        q.observe(loop.features)
        q.evaluate(False)
        left = 1 - loop.steps / self.anneal if loop.steps < self.anneal else 0.0
        self.policy.epsilon = self.epsilon + left * (1 - self.epsilon)
        self.policy.draw(q.outputs, loop.draws, loop.action)
        action = target = int(loop.action[0])
        if self.is_off_policy and not begins and q.outputs[action] < q.outputs[best_of(q.outputs)]:
            target = best_of(q.outputs)
        while True:
            is_stable &= q.arrive(target, reward, discount)
            if target == action:
                break
            # The greedy policy's episode is cut short, as by a time limit, and a new one starts.
            is_stable &= q.end_episode()
            target, reward, discount = action, 0.0, 0.0
        if self.clears:
            q.clear_others(action)
        return self.outcome(is_stable, q)


class ActionValueAgent(Controller):
    """What `Sarsa` and `QLearning` share."""

    is_off_policy: ClassVar[bool]

    def __init__(
        self,
        rule: ValueRule,
        features: Features,
        actions: int,
        epsilon: float = 0.1,
        seed: int = 0,
        *,
        anneal: int = 0,
        clearing: bool = False,
        scale_inputs: bool = False,
        scale_rewards: bool = False,
    ) -> None:
        super().__init__(features, seed, scale_inputs, scale_rewards)
        if not isinstance(count := checked_actions(actions), int):
            raise InputError(
                f"{type(self).__name__} chooses among a number of actions. "
                "For continuous ones, use nx.ActorCritic or nx.Agent."
            )
        if getattr(features, "outputs", 1) not in (1, count):
            raise InputError(f"There are {count} actions, but {features.outputs} outputs.")  # type: ignore[union-attr]
        self.rule, self.features, self.actions = rule, features, count
        self.function = LearnedFunction(rule, features, count, self.access)
        if clearing not in (False, True) or (clearing and not self.function.is_linear):
            raise InputError("clearing is True or False, and only for a linear function.")
        self.settings = {
            "rule": rule,
            "features": features,
            "actions": count,
            "epsilon": float(numbers(epsilon, "epsilon", (), 0, 1)),
            "seed": seed,
            "anneal": whole("anneal", anneal, 0, 2**62),
            "clearing": clearing,
            "scale_inputs": scale_inputs,
            "scale_rewards": scale_rewards,
        }
        policy = EpsilonGreedy(count)
        policy.epsilon = 1.0 if anneal else epsilon
        self._connect([self.function], policy)

    def _new_algorithm(self) -> Algorithm:
        step: ActionValueStep = ActionValueStep()
        settings = self.settings
        step.policy, step.acting = self.policy, self.function.heads  # type: ignore[assignment]
        step.is_off_policy, step.clears = self.is_off_policy, settings["clearing"]
        step.epsilon, step.anneal = settings["epsilon"], settings["anneal"]
        step.specialize()
        return step

    def action_values(self, x: Any) -> Floats:
        """q(x, a) for each action, or a row of them for each row of x. Nothing is learned."""
        return self._values(x)

    @property
    def epsilon(self) -> float:
        """The chance of exploring. Assign to it to change it, which ends any annealing."""
        return self.policy.epsilon  # type: ignore[attr-defined, no-any-return]

    @epsilon.setter
    def epsilon(self, value: float) -> None:
        with self.access.writing():
            epsilon = self.policy.epsilon = float(numbers(value, "epsilon", (), 0, 1))  # type: ignore[attr-defined]
            self.settings |= {"epsilon": epsilon, "anneal": 0}
            self._take(self.loop.features)

    @property
    def weights(self) -> Floats:
        """A copy, with a row for each action if they are linear. Assign to it to set them."""
        return self.function.weights  # type: ignore[no-any-return]

    @weights.setter
    def weights(self, values: Any) -> None:
        self.function.weights = values

    @property
    def step_sizes(self) -> Floats:
        return self.function.step_sizes

    @property
    def rule_state(self) -> dict[str, Any]:
        """A copy of each field of the rule's state, by name."""
        return self.function.rule_state


class Sarsa(ActionValueAgent):
    """Learns the action values of the ε-greedy policy that it follows.

    The rule makes it one-step, n-step, λ, true online, Swift or differential Sarsa.

    Args:
        rule: Any rule that a `ValueFunction` takes.
        features: A width or a feature map, with its own weights for each action; or a network,
            which gets an output for each.
        actions: How many there are. They are numbered from 0.
        epsilon: ε, the chance of a random action. Ties are broken at random.
        seed: For those choices.
        anneal: The number of steps over which the chance falls from 1 to ε.
        clearing: Whether to clear the traces that a state's features have for other actions.
        scale_inputs: Whether to standardise each input, by all that it has been so far.
        scale_rewards: Whether to divide rewards by the deviation of their discounted sum.

    >>> agent = nx.Sarsa(nx.TD(0.1, trace_decay=0.9), features=1, actions=2)
    >>> action = agent.start([1.0])
    >>> for _ in range(1000):  # action 1 pays
    ...     action = agent.step([1.0], reward=float(action), discount=0.5)
    >>> agent.act([1.0])
    1

    Sutton and Barto (2018), "Reinforcement learning: an introduction", chapter 10 and section 12.7.
    """

    is_off_policy = False


class QLearning(ActionValueAgent):
    """Learns the action values of the greedy policy, while it follows an ε-greedy one.

    An action that is not greedy cuts the traces, or an n-step return, as in Watkins's Q(λ).

    Args:
        rule, features, actions, epsilon, seed: As for `Sarsa`.
        anneal, clearing, scale_inputs, scale_rewards: Likewise.

    >>> agent = nx.QLearning(nx.TD(0.1), features=1, actions=2, epsilon=1.0)
    >>> action = agent.start([1.0])
    >>> for _ in range(1000):  # action 1 pays
    ...     action = agent.step([1.0], reward=float(action), discount=0.5)
    >>> agent.action_values([1.0]).round(2)
    array([1., 2.])

    Watkins (1989), "Learning from delayed rewards". Sutton and Barto (2018), section 12.10.
    """

    is_off_policy = True
