"""The settings that a sweep compares."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from nexting.approximators.base import Architecture
from nexting.errors import InputError
from nexting.features.base import FeatureMap
from nexting.rules.contract import Rule
from nexting.rules.returns import MonteCarlo, NStepTD
from nexting.rules.settings import check_keys
from nexting.state import Settings

MOST_COMBINATIONS = 10**6
# The columns that results have besides the settings.
RESERVED = frozenset({"setting", "method", "seed", "seeds", "loss", "low", "high", "diverged"})


@dataclass(frozen=True)
class Candidate:
    """One setting of a method: a rule, and a feature map or network if it has one."""

    method: str
    rule: Any
    features: Any = None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every value by name, with dots for nesting, as in `rule.step_size`."""
        values = {f"rule.{k}" if k in RESERVED else k: v for k, v in _flatten(self.rule)}
        if self.features is not None:
            values["features"] = type(self.features).__name__
            values.update(_flatten(self.features, "features."))
        return values

    @property
    def seeded(self) -> bool:
        """A network's first weights are part of a run's luck, so they change with the seed."""
        return isinstance(self.features, Architecture)

    def features_for(self, seed: int) -> Any:
        if not self.seeded:
            return self.features
        mixed = np.random.SeedSequence([self.features.seed, seed]).generate_state(1)
        return replace(self.features, seed=int(mixed[0]))


def grid(kind: Any, /, **settings: Any) -> list[Any]:
    """Every combination of the listed values.

    Args:
        kind: The class of a rule, a feature map or a network.
        settings: Its own. A value that is not a list, range or array is the same throughout, so
            write a setting that has several numbers of its own as a tuple.

    >>> nx.grid(nx.LMS, step_size=[0.1, 0.2])
    [LMS(step_size=0.1, halve_after=None), LMS(step_size=0.2, halve_after=None)]
    """
    check_keys(settings, [field.name for field in fields(kind) if field.init], kind.__name__)
    axes = []
    for name, values in settings.items():
        axis = values.tolist() if isinstance(values, np.ndarray) else values
        axes.append(axis if isinstance(axis, list | range) else [axis])
        if not axes[-1]:
            raise InputError(f"{kind.__name__}'s {name} is an empty list.")
    if (count := math.prod(map(len, axes))) > MOST_COMBINATIONS:
        raise InputError(f"{count:,} combinations are over the limit of {MOST_COMBINATIONS:,}.")
    return [kind(**dict(zip(settings, values, strict=True))) for values in product(*axes)]


def gather(rules: Any, features: Any = None) -> list[Candidate]:
    """The candidates that `sweep`'s arguments describe, in order and each once."""
    maps = _leaves(features)
    groups = rules.items() if isinstance(rules, Mapping) else [(None, rules)]
    found = []
    for method, group in groups:
        for item in _leaves(group):
            if isinstance(item, Candidate):
                found.append(item)
            else:
                name = type(item).__name__ if method is None else str(method)
                found += [Candidate(name, item, each) for each in maps]
    if not found:
        raise InputError("A sweep needs at least one rule.")
    for candidate in found:
        if not isinstance(candidate.rule, Rule | MonteCarlo | NStepTD):
            raise InputError(f"Expected a rule, such as nx.IDBD(), not {candidate.rule!r}.")
        if not isinstance(candidate.features, FeatureMap | Architecture | None):
            raise InputError(f"features must be a feature map, not {candidate.features!r}.")
    return list(dict.fromkeys(found))


def _leaves(nested: Any) -> list[Any]:
    if isinstance(nested, Iterable) and not isinstance(nested, str):
        return [leaf for item in nested for leaf in _leaves(item)]
    return [nested]


def _flatten(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields(settings):
        if field.init:
            value = getattr(settings, field.name)
            if isinstance(value, Settings):
                yield prefix + field.name, type(value).__name__
                yield from _flatten(value, f"{prefix}{field.name}.")
            else:
                yield prefix + field.name, value
