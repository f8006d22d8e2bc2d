"""The errors that a user can mend. The command prints them without a traceback."""

import math
from importlib import import_module
from numbers import Integral
from types import ModuleType


class NextingError(Exception):
    """Something that the user must mend. The message names the cause."""


class InputError(NextingError, ValueError):
    """Bad data or a bad setting. Nothing was learned from the call that raised it.

    >>> try:
    ...     nx.Linear(nx.LMS(), features=2).learn([1, 2, 3], 4)
    ... except nx.InputError as error:
    ...     isinstance(error, ValueError)
    True
    """


class DivergenceError(NextingError, ArithmeticError):
    """A rule's weights grew without bound.

    Args:
        message: Names the rule, and a remedy.
        step: The number of the update, from 1.

    >>> try:
    ...     nx.Linear(nx.LMS(11.0), features=1).learn_many([[1.0]] * 200, [1.0] * 200)
    ... except nx.DivergenceError as error:
    ...     error.step < 200
    True
    """

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class StateError(NextingError, ValueError):
    """A saved state that cannot be opened or written.

    >>> try:
    ...     nx.load("absent.nx")
    ... except nx.StateError as error:
    ...     print(error)
    Cannot open absent.nx: No such file or directory.
    """


class MissingExtraError(NextingError, ImportError):
    """An optional dependency is not installed."""


def whole(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """A setting that must be a whole number in a range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least:,} or more, not {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value}.")
    return int(value)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module}. In the nexting checkout, run: pip install ".[{extra}]"'
        ) from error
