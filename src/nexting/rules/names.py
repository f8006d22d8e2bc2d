"""Rules by name, as a command line or a sweep's spec gives them."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from nexting.errors import InputError
from nexting.rules.contract import Rule
from nexting.state import Settings


def built_in() -> dict[str, Any]:
    """The class of every rule that the package exports."""
    exported = vars(sys.modules["nexting.rules"]).items()
    return {
        name: cls
        for name, cls in sorted(exported)
        if isinstance(cls, type) and issubclass(cls, Settings) and cls is not Rule
    }


def rule_class(name: str) -> Any:
    """A built-in rule, in any letter case, or your own as `module:Class`.

    The module is looked for among those installed, and then in the working folder.
    """
    if ":" not in name:
        wanted = name.lower().replace("-", "").replace("_", "").strip()
        for known, cls in built_in().items():
            if known.lower() == wanted:
                return cls
        raise InputError(
            f"There is no rule named {name!r}. Choose from {', '.join(built_in())}, "
            "or name your own as module:Class."
        )
    return own_class(name, (Rule,), "rule")


def own_class(name: str, bases: tuple[type, ...], noun: str) -> Any:
    """The class that `module:Class` names, which must derive from one of `bases`."""
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        cls = getattr(import_module(module.removesuffix(".py")), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot load the {noun} {name!r}: {error}.") from error
    if not (isinstance(cls, type) and issubclass(cls, bases)):
        wanted = " or ".join(base.__name__ for base in bases)
        raise InputError(f"{name!r} is not a subclass of nexting's {wanted}.")
    return cls


def named(name: str) -> Any:
    """The rule of that name, with its default settings."""
    return rule_class(name)()
