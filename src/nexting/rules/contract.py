"""What a rule is. docs/writing-a-rule.md shows how to write one."""

import copy
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nexting.compiler.arithmetic import exp
from nexting.compiler.jit import Function
from nexting.errors import InputError
from nexting.rules.settings import CheckedSettings, check_values
from nexting.rules.signals import SUPERVISED


@dataclass(frozen=True)
class Rule(CheckedSettings):
    """A way to change one weight. Its fields are its settings, and it holds no state.

    `initial` gives a weight's state, a NamedTuple whose first field is `w`. `update(self, s, ...)`
    returns the next state; its other parameters are any of the inputs and signals in
    `rules.signals`. A setting may be one number for each weight.

    >>> Weight = collections.namedtuple("Weight", "w")
    >>> class Decayed(nx.Rule):
    ...     def initial(self):
    ...         return Weight(1.0)
    ...     def update(self, s, x, error):
    ...         return Weight(0.9 * s.w + 0.5 * error * x)
    >>> model = nx.Linear(Decayed(), features=2)
    >>> _ = model.learn([1, 0], 3)
    >>> model.weights
    array([1.9, 0.9])
    """

    update: ClassVar[Callable[..., Any]]
    traces: ClassVar[tuple[str, ...]] = ()  # fields that decay by γλ, and clear at a `start`
    shared: ClassVar[tuple[str, ...]] = ()  # fields that are one number for all the weights
    remedy: ClassVar[str] = "Lower its step sizes, or standardise the inputs and the target."

    def __post_init__(self) -> None:
        check_values(self)

    def initial(self) -> Any:
        raise InputError(f"{type(self).__name__} needs an `initial` method.")

    def step_sizes(self, s: Any, t: int) -> Any:
        """Each weight's step size: by default its `alpha`, or exp(`beta`), or the setting."""
        if hasattr(s, "alpha"):
            return s.alpha
        return exp(s.beta) if hasattr(s, "beta") else getattr(self, "step_size", math.nan)

    def step_sizes_of(self, fields: dict[str, Any], t: int) -> Any:
        rule = self.with_arrays()
        return rule.step_sizes(type(rule.initial())(**fields), t)

    def with_arrays(self) -> Self:
        """A copy on which arithmetic works for the settings that have one value for each weight."""
        twin = copy.copy(self)
        vars(twin).update({k: np.array(v) for k, v in vars(self).items() if isinstance(v, tuple)})
        return twin


@dataclass(frozen=True)
class MatrixRule(Rule):
    """A rule that keeps a square matrix as well, and so costs O(d²) and takes dense inputs.

    `initial` gives its vectors, and `diagonal` the multiple of the identity that the matrix starts
    as. `update` is an `@inline` static method, `(settings, s, matrix, x, next_x, error,
    previous_discount, discount)`, on the settings in order and the vectors as rows of `s`.
    """

    remedy: ClassVar[str] = "Standardise the inputs, or raise its regularization."
    by_weight: ClassVar[tuple[str, ...]] = ()  # the settings that `initial` turns into vectors

    def diagonal(self) -> float:
        raise NotImplementedError


def skips_inactive(update: Function) -> Function:
    """Mark an `update` that must not reach a weight with no input and no trace, nor count it."""
    update.skips_inactive = True  # type: ignore[attr-defined]
    return update


def learns_at_start(reads: Collection[str]) -> bool:
    """No transition leads to an episode's first state, but a rule that has no other x needs it."""
    return "next_x" in reads and "x" not in reads


def require_supervised(rule: Rule, reads: frozenset[str]) -> None:
    if reads - SUPERVISED:
        name = type(rule).__name__
        raise InputError(f"{name} learns from transitions, not targets: use nx.ValueFunction.")
