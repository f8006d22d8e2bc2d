"""Monte Carlo and n-step TD. Each only forms a target, which any supervised rule learns from.

Sutton and Barto (2018), sections 9.3 and 9.4, with a discount for each step.
"""

from dataclasses import dataclass

from nexting.errors import InputError, whole
from nexting.rules.contract import Rule
from nexting.rules.lms import LMS
from nexting.rules.settings import CheckedSettings

DEFAULT_RULE = LMS()


@dataclass(frozen=True)
class MonteCarlo(CheckedSettings):
    """When an episode ends, each visit in turn learns the return that followed it.

    An episode that `start` cuts short ends with the value of its last state.

    Args:
        rule: The supervised rule that learns the returns.

    >>> value = nx.ValueFunction(nx.MonteCarlo(nx.LMS(1.0)), features=2)
    >>> values = value.step_many([[1, 0], [0, 1], [0, 0]], [0, 1, 2], discounts=[1, 1, 0])
    >>> value.weights
    array([3., 2.])

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.3.
    """

    rule: Rule = DEFAULT_RULE

    def __post_init__(self) -> None:
        _check_rule(self.rule, "MonteCarlo(LMS(step_size=0.01))")


@dataclass(frozen=True)
class NStepTD(CheckedSettings):
    """Each state learns the next rewards, and then the value of the state that they lead to.

    Args:
        n: How many rewards.
        rule: The supervised rule that learns those targets.

    >>> value = nx.ValueFunction(nx.NStepTD(4, nx.Autostep()), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Sutton and Barto (2018), "Reinforcement learning: an introduction", section 9.4.
    """

    n: int = 4
    rule: Rule = DEFAULT_RULE

    def __post_init__(self) -> None:
        whole("NStepTD's n", self.n)
        _check_rule(self.rule, "NStepTD(4, LMS(step_size=0.01))")


def _check_rule(rule: object, example: str) -> None:
    if not isinstance(rule, Rule):
        raise InputError(f"Expected a supervised rule, as in {example}, not {rule!r}.")
