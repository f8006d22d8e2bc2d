"""Actor-critic with eligibility traces. Sutton and Barto (2018), sections 13.5 to 13.7.

The critic is a prediction method. The actor is a rule that is given the critic's δ as its error,
and ∇(ln π + τ sign(δ) H) as its x: so the entropy H always gains, by |δ|, as in stream AC(λ).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nexting.approximators.base import Architecture
from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats
from nexting.control.actions import checked_actions
from nexting.control.controller import Controller
from nexting.control.functions import LearnedFunction
from nexting.control.heads import Heads
from nexting.control.loop import Algorithm, Loop
from nexting.control.policies import Gaussian, Softmax
from nexting.errors import InputError
from nexting.learners.choice import ValueRule
from nexting.learners.inputs import Features, numbers
from nexting.learners.method import LEARNED
from nexting.rules.contract import Rule
from nexting.rules.signals import SUPERVISED
from nexting.rules.state import AnyRuleState
from nexting.rules.td import TD
from nexting.state import array

ERROR_MEMORY, LEAST_ERROR = 1000, 1e-12


class ActorCriticStep(Algorithm):
    critic: Heads
    entropy: float
    barrier: float
    is_robust: bool
    error_size: Floats = array(1)  # the recent mean of |δ|
    average_reward: Floats = array(1)  # a view of the critic's, if it keeps one

    @inline
    def step(self, loop: Loop, reward: float, discount: float, begins: bool) -> int:
        actor, critic, is_stable = self.acting, self.critic, True
        if begins:
            is_stable = critic.end_episode() & actor.end_episode()
            critic.forget()
            actor.forget()
        critic.observe(loop.features)
        average = self.average_reward[0]
        outcome, error = critic.method.criticize(critic.row()[0], reward, discount)
        if not begins:
            delta, size = error - average, self.error_size
            self.policy.score(actor.outputs, math.copysign(self.entropy, delta), actor.slopes)
            self.policy.restrain(actor.outputs, math.copysign(self.barrier, delta), actor.slopes)
            if self.is_robust:
                size[0] += max(1 / loop.steps, 1 / ERROR_MEMORY) * (abs(delta) - size[0])
                delta /= size[0] + LEAST_ERROR
            is_stable &= actor.method.follow(actor.row()[0], delta, discount)  # type: ignore[attr-defined]
        actor.observe(loop.features)
        actor.evaluate(True)
        self.policy.draw(actor.outputs, loop.draws, loop.action)
        return self.outcome(is_stable and outcome == LEARNED and error == error, critic)


class ActorCritic(Controller):
    """A critic learns the state values, and an actor moves its policy by the critic's TD error.

    The policy is a softmax over numbered actions, or a Gaussian for each part of a continuous one.
    `critic` and `actor` show their `weights`, `step_sizes` and `rule_state`.

    Args:
        rule: The critic's: any rule that a `ValueFunction` takes.
        features: A width, a feature map or a network. The actor and the critic each have their own.
        actions: How many there are, or for continuous ones a tuple (low, high) of bounds.
        actor_rule: A rule that needs only an error and a trace, such as `TD`, `ObGD` or `Adam`.
            By default it is `rule`, or if that needs more, `TD` with its step size and λ.
        entropy: τ, the weight of the policy's entropy, which keeps it exploring.
        seed: For the actions.
        barrier: The weight of a term that keeps every numbered action possible, or a continuous
            one's mean within its bounds, so that the policy can always change.
        scale_inputs, scale_rewards: As for `Sarsa`.
        robust: Whether those scales outlast wild values and changes of units, and the actor's
            error is divided by its recent size.
        curiosity: The weight of a reward for unusual inputs, which must be scaled. It fades as
            real rewards are found.
        largest_discount: Any larger discount counts as this, so that values stay finite.

    >>> agent = nx.ActorCritic(nx.TD(0.01), features=1, actions=(-1.0, 1.0))
    >>> action = agent.start([1.0])
    >>> for _ in range(5000):  # the best action is 0.5
    ...     action = agent.step([1.0], reward=-((action[0] - 0.5) ** 2), discount=0.0)
    >>> agent.act([1.0]).round(1)
    array([0.5])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", chapter 13. Elsayed, Vasan
    and Mahmood (2024), "Streaming deep reinforcement learning finally works".
    """

    def __init__(
        self,
        rule: ValueRule,
        features: Features,
        actions: Any,
        actor_rule: Rule | None = None,
        entropy: float = 0.0,
        seed: int = 0,
        *,
        barrier: float = 0.0,
        scale_inputs: bool = False,
        scale_rewards: bool = False,
        robust: bool = False,
        curiosity: float = 0.0,
        largest_discount: float = 1.0,
    ) -> None:
        super().__init__(features, seed, scale_inputs, scale_rewards, robust)
        self.actions = actions = checked_actions(actions)
        self.rule, self.features, self._error_size = rule, features, np.zeros(1)
        policy = Softmax(actions) if isinstance(actions, int) else Gaussian(actions)
        self.critic = LearnedFunction(rule, features, 1, self.access)
        if actor_rule is None:
            actor_rule = _actor_rule_like(self.critic.core.rules[0])
        self.settings = {
            "rule": rule,
            "features": features,
            "actions": actions if isinstance(actions, int) else tuple(actions),
            "actor_rule": actor_rule,
            "entropy": float(numbers(entropy, "entropy", (), 0)),
            "seed": seed,
            "barrier": float(numbers(barrier, "barrier", (), 0)),
            "scale_inputs": scale_inputs,
            "scale_rewards": scale_rewards,
            "robust": robust,
            "curiosity": float(numbers(curiosity, "curiosity", (), 0)),
            "largest_discount": float(numbers(largest_discount, "largest_discount", (), 0, 1)),
        }
        if curiosity and not scale_inputs:
            raise InputError("curiosity measures the scaled inputs, so it needs scale_inputs.")
        self.loop.largest_discount, self.loop.curiosity.weight = largest_discount, curiosity
        if isinstance(features, Architecture):
            features = replace(features, seed=features.seed + 1)
        if isinstance(actor_rule, Rule):
            self.actor = LearnedFunction(actor_rule, features, policy.outputs, self.access, True)
        if not (isinstance(actor_rule, Rule) and _suits_an_actor(self.actor.core.rules[0])):
            raise InputError(
                f"{actor_rule!r:.60} cannot train an actor, which has only an error and a trace. "
                "Try nx.TD, nx.ObGD, nx.Adam or nx.AdaMax."
            )
        self._connect([self.critic, self.actor], policy)

    def _new_algorithm(self) -> Algorithm:
        step: ActorCriticStep = ActorCriticStep()
        fields = self.critic.core.rules[0].fields()
        step.policy, step.acting, step.critic = self.policy, self.actor.heads, self.critic.heads
        average = fields.get("average_reward")
        step.average_reward = np.zeros(1) if average is None or average.ndim else average[None]
        step.entropy, step.barrier = self.settings["entropy"], self.settings["barrier"]
        step.is_robust, step.error_size = self.settings["robust"], self._error_size
        step.specialize()
        return step

    def _arrays(self) -> dict[str, Floats]:
        return super()._arrays() | self.loop.curiosity.fields() | {"error_size": self._error_size}

    def value(self, x: Any) -> Any:
        """The critic's value for x, or for each row of x. Nothing is learned."""
        values = self._values(x)
        return float(values[0]) if values.ndim == 1 else values[:, 0]

    def probabilities(self, x: Any) -> Floats:
        """π(a|x) for each numbered action. Nothing is learned."""
        if not isinstance(self.policy, Softmax):
            raise InputError("Continuous actions have no probabilities. `act` gives their mean.")
        with self.access.writing():
            self.policy.weigh(self._outputs(self.actor, x))
            return self.policy.chances.copy()


def _suits_an_actor(state: AnyRuleState) -> bool:
    return state.compiled.reads <= SUPERVISED


def _actor_rule_like(critic: AnyRuleState) -> Rule:
    rule = critic.rule
    if _suits_an_actor(critic) and not critic.has_matrix:
        return rule
    return TD(
        **{name: vars(rule)[name] for name in vars(rule).keys() & {"step_size", "trace_decay"}}
    )
