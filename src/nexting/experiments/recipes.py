"""An agent's settings, less those that each run supplies: its task's sizes, and its seed."""

import inspect
from dataclasses import field, make_dataclass
from typing import Any, ClassVar

from nexting.control import action_values, actor_critic, agent
from nexting.control.controller import Controller
from nexting.errors import InputError
from nexting.rules.settings import CheckedSettings

SUPPLIED = "inputs", "features", "actions", "seed"


class Recipe(CheckedSettings):
    """A subclass has the name and the arguments of its `kind` of agent."""

    kind: ClassVar[type[Controller]]
    takes_features: ClassVar[bool]

    def agent(self, features: Any, actions: Any, seed: int) -> Controller:
        supplied = {"features" if self.takes_features else "inputs": features, "actions": actions}
        return self.kind(**vars(self), **supplied, seed=seed)


def _recipe(kind: type[Controller]) -> Any:
    known = inspect.signature(kind).parameters
    fields = [
        (name, Any, field() if each.default is each.empty else field(default=each.default))
        for name, each in known.items()
        if name not in SUPPLIED
    ]
    given = {"kind": kind, "takes_features": "features" in known}
    cls = make_dataclass(kind.__name__, fields, bases=(Recipe,), namespace=given, frozen=True)
    cls.__module__ = __name__
    return cls


Agent, ActorCritic = _recipe(agent.Agent), _recipe(actor_critic.ActorCritic)
Sarsa, QLearning = _recipe(action_values.Sarsa), _recipe(action_values.QLearning)
RECIPES = {cls.__name__: cls for cls in (Agent, ActorCritic, QLearning, Sarsa)}


def recipe_of(given: Controller) -> tuple[Recipe, Any]:
    """A new agent's recipe, and its feature map or network if that is a setting of its own."""
    cls = next((each for each in RECIPES.values() if each.kind is type(given)), None)
    if cls is None:
        raise InputError(f"A sweep's agents are {', '.join(RECIPES)}, not {type(given).__name__}.")
    if given.steps:
        raise InputError("Give a sweep a new agent: each run learns from the start.")
    features = given.settings["features"]
    has_own = cls.takes_features and hasattr(features, "width")
    recipe = cls(**{name: given.settings[name] for name in cls.__dataclass_fields__})
    return recipe, features if has_own else None
