"""Continual prediction: learning from every example of an endless, drifting stream."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nexting.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The names in `api.py` load on first use, so that the command starts before Numba has."""
    api = import_module("nexting.api")
    if name not in globals():  # as the subpackages now are
        globals()[name] = getattr(api, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__getattr__("__all__")})
