"""The tables of a spec that name a class, and the objects that they stand for."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import nexting
from nexting import tasks
from nexting.approximators.base import Architecture
from nexting.approximators.renewal import Renewal
from nexting.errors import InputError
from nexting.experiments.candidates import combinations, parameters
from nexting.experiments.recipes import RECIPES, Recipe
from nexting.features.base import FeatureMap
from nexting.features.scaling import Standardizer
from nexting.rules.contract import Rule
from nexting.rules.names import built_in, own_class
from nexting.rules.settings import UnknownNameError, check_keys
from nexting.state import Settings
from nexting.tasks.base import Task

Table = dict[str, Any]


class Role(NamedTuple):
    """What a table's name can be. Any other is a user's own class, as `module:Class`."""

    noun: str
    shipped: dict[str, Any]
    bases: tuple[type, ...]  # of a user's own
    sweeps_every_list: bool = False  # or else not those of settings that can hold a list


def _exported(module: Any, bases: tuple[type, ...]) -> dict[str, Any]:
    found = {name: getattr(module, name) for name in module.__all__ if not name.endswith("Task")}
    return {
        name: cls
        for name, cls in found.items()
        if isinstance(cls, type)
        and issubclass(cls, bases)
        and is_dataclass(cls)
        and cls not in bases
    }


_MAPS = FeatureMap, Architecture, Renewal
RULE = Role("rule", built_in(), (Rule,), sweeps_every_list=True)
AGENT = Role("agent", RECIPES, (Recipe,), sweeps_every_list=True)
TASK = Role("task", _exported(tasks, (Task,)), (Task,))
FEATURES = Role("feature", _exported(nexting, _MAPS) | {"Standardizer": Standardizer}, _MAPS)
# A table within another has the same role, unless its key is here.
INNER_ROLES = {"rule": RULE, "actor_rule": RULE, "task": TASK, "features": FEATURES}


def build(table: Table, role: Role, also: tuple[str, ...] = (), inputs: int = 0) -> list[Any]:
    """An object for every combination of a table's lists.

    The keys in `also` are the caller's. `inputs` is the width for features that do not give one.
    """
    cls = named_class(table, role, also)
    given = {key: value for key, value in table.items() if key not in ("name", *also)}
    if inputs and issubclass(cls, Architecture | Standardizer):
        key = "features" if cls is Standardizer else "inputs"
        given = {key: inputs} | given if key in (parameters(cls) or ()) else given
    return [cls(**settings) for settings in each_setting(cls, given, role, also, inputs)]


def named_class(table: Table, role: Role, also: tuple[str, ...] = ()) -> Any:
    if not isinstance(name := table.get("name"), str):
        every = {key for cls in role.shipped.values() for key in parameters(cls) or ()}
        check_keys(table, ["name", *also, *sorted(every)], f"A table of {role.noun}s")
        example = next(iter(role.shipped))
        raise InputError(f'A table of {role.noun}s needs a name, such as name = "{example}".')
    if ":" in name:
        return own_class(name, role.bases, role.noun)
    name = next((each for each in role.shipped if each.lower() == name.lower()), name)
    try:
        check_keys([name], role.shipped, f"The list of {role.noun} classes", "name")
    except UnknownNameError as error:
        advice = " Name a Gymnasium environment with its version, as in CartPole-v1."
        raise UnknownNameError(f"{error}{advice * (role is TASK)}") from None
    return role.shipped[name]


def each_setting(
    make: Callable[..., Any], given: Table, role: Role, also: tuple[str, ...] = (), inputs: int = 0
) -> list[Table]:
    """The arguments of `make`, for every combination of the lists that are swept."""
    owner, known = make.__name__, parameters(make)
    if known is not None:
        check_keys(given, ["name", *also, *known], owner)
        for key, each in known.items():
            if key not in given and each.default is each.empty and each.kind != each.VAR_POSITIONAL:
                raise InputError(f"{owner} needs the key {key!r}.")
    lists = () if role.sweeps_every_list else _holding_lists(make)
    axes = {}
    for key, value in given.items():
        inner = INNER_ROLES.get(key, role)
        values = [value] if key in lists or not isinstance(value, list) else value
        axes[key] = [each for value in values for each in _values(value, key, inner, inputs)]
    return list(combinations(axes, owner))


def _values(value: Any, key: str, role: Role, inputs: int) -> list[Any]:
    """All that one value of a setting stands for: a table within it may have lists of its own."""
    if key in ("rule", "actor_rule") or (isinstance(value, dict) and key != "options"):
        return [each for table in tables(value, key) for each in build(table, role, (), inputs)]
    if not isinstance(value, list):
        return [value]
    if not any(isinstance(item, dict) for item in value):
        return [tuple(value)]
    parts = {str(k): _values(item, key, role, 0) for k, item in enumerate(value)}
    return [tuple(each.values()) for each in combinations(parts, key)]


def _holding_lists(make: Callable[..., Any]) -> set[str]:
    """The settings whose annotation or default says that one value can be a list."""
    hints: Table = {}
    with suppress(NameError):  # an annotation that only a type checker can resolve
        hints = get_type_hints(make) | get_type_hints(getattr(make, "__init__", make))
    known = (parameters(make) or {}).items()
    lists = {key for key, each in known if isinstance(each.default, list | tuple)}
    return lists | {key for key, hint in hints.items() if not _is_single(hint)}


def _is_single(hint: Any) -> bool:
    if get_origin(hint) in (Union, UnionType):
        return all(map(_is_single, get_args(hint)))
    is_class = inspect.isclass(hint) and get_origin(hint) is None
    return is_class and (issubclass(hint, (int, float, str, NoneType, Settings, PurePath)))


def tables(value: Any, key: str) -> list[Table]:
    found = value if isinstance(value, list) else [value]
    if not found or not all(isinstance(table, dict) for table in found):
        raise InputError(f'{key} must be one or more tables with a name = "...", not {value!r}.')
    return found
