"""The settings that a sweep compares."""

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any, Self

import numpy as np

from nexting.approximators.base import Architecture
from nexting.control.agent import Agent
from nexting.control.controller import Controller
from nexting.errors import InputError
from nexting.experiments.recipes import RECIPES, Recipe, recipe_of
from nexting.features.base import FeatureMap
from nexting.features.scaling import Standardizer
from nexting.rules.settings import check_keys
from nexting.state import Settings

MOST_COMBINATIONS = 10**6
# The columns that results have besides the settings.
RESERVED = frozenset(
    {"task", "setting", "method", "seed", "seeds", "loss", "reward", "low", "high", "diverged"}
)


@dataclass(frozen=True)
class Scaling(Settings):
    """A `Standardizer`'s settings. Each run starts with a fresh one."""

    inputs: int
    forgetting: float
    robust: bool

    @classmethod
    def of(cls, standardizer: Standardizer) -> Self:
        if standardizer.moments["count"].any():
            raise InputError("Give a sweep a new Standardizer: each run learns its own scales.")
        return cls(standardizer.features, standardizer.forgetting, standardizer.robust)

    def fresh(self) -> Standardizer:
        return Standardizer(self.inputs, self.forgetting, self.robust)


@dataclass(frozen=True)
class Candidate:
    """One setting of a method: a rule, any feature map or network, and any scaling before that."""

    method: str
    rule: Any
    features: Any = None
    scaling: Scaling | None = None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every value by name, with dots for nesting, as in `rule.step_size`."""
        values = {f"rule.{k}" if k in RESERVED else k: v for k, v in flatten(self.rule)}
        if self.scaling is not None:
            values["scaling"] = Standardizer.__name__
            values.update(flatten(self.scaling, "scaling."))
        if self.features is not None:
            values["features"] = type(self.features).__name__
            values.update(flatten(self.features, "features."))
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

    def with_inputs(self, inputs: int) -> Self:
        """With its network and scaling made for a task of this width."""
        features = replace(self.features, inputs=inputs) if self.seeded else self.features
        scaling = self.scaling and replace(self.scaling, inputs=inputs)
        return replace(self, features=features, scaling=scaling)


def grid(kind: Any, /, **settings: Any) -> list[Any]:
    """Every combination of the listed values.

    Args:
        kind: The class of a rule, a feature map, a network, an agent or a task.
        settings: Its own. A value that is not a list, range or array is the same throughout, so
            write a setting that has several numbers of its own as a tuple.

    >>> nx.grid(nx.LMS, step_size=[0.1, 0.2])
    [LMS(step_size=0.1, halve_after=None), LMS(step_size=0.2, halve_after=None)]
    """
    if (known := parameters(kind)) is not None:
        check_keys(settings, known, kind.__name__)
    return [kind(**each) for each in combinations(settings, kind.__name__)]


def parameters(kind: Any) -> Mapping[str, inspect.Parameter] | None:
    """The settings that a class or a function takes by name, or None if it takes any."""
    if inspect.isclass(kind) and kind.__init__ is object.__init__:
        return {}
    found = dict(inspect.signature(kind.__init__ if inspect.isclass(kind) else kind).parameters)
    if any(each.kind is each.VAR_KEYWORD for each in found.values()):
        return None
    return dict(list(found.items())[inspect.isclass(kind) :])


def combinations(settings: Mapping[str, Any], owner: str) -> Iterator[dict[str, Any]]:
    axes = []
    for name, values in settings.items():
        axis = values.tolist() if isinstance(values, np.ndarray) else values
        axes.append(axis if isinstance(axis, list | range) else [axis])
        if not axes[-1]:
            raise InputError(f"{owner}'s {name} is an empty list.")
    if (count := math.prod(map(len, axes))) > MOST_COMBINATIONS:
        raise InputError(f"{count:,} combinations are over the limit of {MOST_COMBINATIONS:,}.")
    return (dict(zip(settings, values, strict=True)) for values in product(*axes))


def gather(rules: Any, features: Any = None) -> list[Candidate]:
    """The candidates that `sweep`'s arguments describe, in order and each once."""
    steps = [_feature_steps(each) for each in leaves(features)]
    groups = rules.items() if isinstance(rules, Mapping) else [(None, rules)]
    found = []
    for method, group in groups:
        for item in leaves(group):
            if item is Agent:  # which has nothing to set
                found.append(Candidate(str(method or "Agent"), RECIPES["Agent"]()))
            elif isinstance(item, Candidate):
                found.append(item)
            elif isinstance(item, Settings | Controller):
                name = type(item).__name__ if method is None else str(method)
                rule, own = recipe_of(item) if isinstance(item, Controller) else (item, None)
                is_whole = own or (isinstance(rule, Recipe) and not rule.takes_features)
                chosen = [(own, None)] if is_whole else steps
                found += [Candidate(name, rule, *each) for each in chosen]
            else:
                raise InputError(f"Expected a rule, such as nx.IDBD(), not {item!r}.")
    if not found:
        raise InputError("A sweep needs at least one rule.")
    return list(dict.fromkeys(found))


def _feature_steps(given: Any) -> tuple[Any, Scaling | None]:
    if isinstance(given, Standardizer):
        return None, Scaling.of(given)
    scaling, features = (Scaling.of(given[0]), given[1]) if _is_pair(given) else (None, given)
    if not isinstance(features, FeatureMap | Architecture | None):
        raise InputError(f"features must be a feature map, not {features!r}.")
    return features, scaling


def _is_pair(given: Any) -> bool:
    """Whether it is a Standardizer, and then what reads its outputs."""
    if not (isinstance(given, tuple) and len(given) == 2):
        return False
    return isinstance(given[0], Standardizer) and isinstance(given[1], FeatureMap | Architecture)


def leaves(nested: Any) -> list[Any]:
    if isinstance(nested, Iterable) and not isinstance(nested, str) and not _is_pair(nested):
        return [leaf for item in nested for leaf in leaves(item)]
    return [nested]


def flatten(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting by name, apart from arrays of data. A user's task need not be a dataclass."""
    names = [f.name for f in fields(settings) if f.init] if is_dataclass(settings) else []
    plain = (k for k, v in vars(settings).items() if isinstance(v, Real | str) and k[0] != "_")
    for name in names or list(plain):
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield prefix + name, type(value).__name__
            yield from flatten(value, f"{prefix}{name}.")
        elif not isinstance(value, np.ndarray):
            yield prefix + name, value


def varied(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names of the settings that set these apart. A part's name stands for what it brings."""
    found: list[str] = []
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [repr(row[name]) for row in rows if name in row]
        is_implied = any(name.startswith(f"{part}.") for part in found)
        if len(set(values)) > 1 or (len(values) < len(rows) and not is_implied):
            found.append(name)
    return found


def described(name: str, settings: Mapping[str, Any], names: Iterable[str]) -> str:
    """A name, with the values of those of its settings."""
    values = ", ".join(f"{key} = {shown(settings[key])}" for key in names if key in settings)
    return f"{name} ({values})" if values else name


def shown(value: object) -> str:
    """A setting's value, short enough for a label."""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 40 else f"{text[:20]}…{text[-19:]}"
