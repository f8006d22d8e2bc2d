"""Checks on the names and the values of settings."""

import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import fields
from difflib import get_close_matches
from functools import cache, cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from nexting.errors import InputError
from nexting.state import Settings

_POSITIVE = "above 0", lambda value: value > 0
_NOT_NEGATIVE = "0 or more", lambda value: value >= 0
_FRACTION = "from 0 to 1", lambda value: (value >= 0) & (value <= 1)
_MEMORY = "at least 0 and below 1", lambda value: (value >= 0) & (value < 1)
_RATE = "above 0 and at most 1", lambda value: (value > 0) & (value <= 1)
# A setting's name means the same everywhere, and so do its limits.
LIMITS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **dict.fromkeys(["step_size", "meta_step_size", "step_size_ratio", "drift"], _NOT_NEGATIVE),
    **dict.fromkeys(["correction_decay", "perturbation"], _NOT_NEGATIVE),
    **dict.fromkeys(["halve_after", "max_rate", "min_step_size", "noise"], _POSITIVE),
    **dict.fromkeys(["regularization", "timescale", "variance", "caution", "epsilon"], _POSITIVE),
    **dict.fromkeys(["forgetting", "step_size_decay"], _RATE),
    **dict.fromkeys(["mean_decay", "square_decay", "peak_decay", "utility_decay"], _MEMORY),
    **dict.fromkeys(["trace_decay", "replacement_rate"], _FRACTION),
    "weight_decay": _NOT_NEGATIVE,
}
# What papers and other libraries call these settings.
SYNONYMS = {
    "step_size": ("alpha", "α", "lr", "learning_rate"),
    "meta_step_size": ("theta", "θ", "mu", "μ"),
    "trace_decay": ("lambda", "lambda_", "lam", "lamda", "lmbda", "λ"),
    **dict.fromkeys(["step_size_ratio", "max_rate", "utility_decay"], ("eta", "η")),
    **dict.fromkeys(["renewal", "replacement_rate"], ("rho", "ρ")),
    **dict.fromkeys(["perturbation", "radius"], ("sigma", "σ")),
    "correction_decay": ("beta", "β"),
    "mean_decay": ("beta1", "b1", "betas"),
    **dict.fromkeys(["square_decay", "peak_decay"], ("beta2", "b2")),
    "caution": ("kappa", "κ"),
    "timescale": ("tau", "τ"),
    "discount": ("gamma", "γ"),
}


class UnknownNameError(InputError, TypeError):
    """Python's own error for an unknown keyword is a TypeError, so this is one too."""


class CheckedSettings(Settings):
    """Settings that answer an unknown keyword with the nearest one that they have."""

    def __new__(cls, *_: Any, **keywords: Any) -> Self:
        if keywords and (known := _keywords(cls.__init__)) is not None:
            check_keys(keywords, known, cls.__name__, "setting")
        return super().__new__(cls)


@cache
def _keywords(function: Callable[..., Any]) -> list[str] | None:
    spec = inspect.getfullargspec(function)
    return None if spec.varkw else spec.args[1:] + spec.kwonlyargs


def check_keys(given: Iterable[str], valid: Iterable[str], owner: str, noun: str = "key") -> None:
    """Refuse a name that is not valid, and offer the nearest one that is."""
    known = list(valid)
    for name in given:
        if name not in known:
            spellings = {
                word: key for key in known for word in (key.lower(), *SYNONYMS.get(key, ()))
            }
            nearest = get_close_matches(name.lower(), spellings, n=1, cutoff=0)
            hint = f"Did you mean {spellings[nearest[0]]!r}? " if nearest else ""
            if name in ("discount", *SYNONYMS["discount"]) and "step_size" in known:
                hint = "The discount comes with each step. "
            choices = ", ".join(known) or "none"
            raise UnknownNameError(
                f"{owner} has no {noun} {name!r}. {hint}The choices are: {choices}."
            )


def require_fields(settings: Settings) -> None:
    """Refuse an attribute that saving would lose."""
    for name in vars(settings).keys() - settings.__dataclass_fields__:
        if not isinstance(getattr(type(settings), name, None), cached_property):
            raise InputError(
                f"{type(settings).__name__} must declare {name} as a field of a "
                "@dataclass(frozen=True), not set it in __init__."
            )


def check_values(settings: Settings) -> None:
    """Hold each setting to the `LIMITS` of its name, and turn arrays into tuples."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.name in LIMITS and not (value is None and field.default is None):
            _check(f"{type(settings).__name__}'s {field.name}", value, *LIMITS[field.name])
        elif isinstance(field.default, bool) and not isinstance(value, bool | np.bool_):
            raise InputError(f"{field.name} must be True or False, not {value!r}.")
        if isinstance(value, list | tuple | np.ndarray | np.generic):
            plain = np.asarray(value).tolist()  # so that settings compare, hash and print
            vars(settings)[field.name] = tuple(plain) if np.ndim(value) else plain


def _check(name: str, value: Any, limit: str, holds: Callable[[Any], Any]) -> None:
    if type(value) is float and math.isfinite(value) and holds(value):
        return
    items = value if isinstance(value, list | tuple) else np.atleast_1d(value)
    numeric = all(isinstance(item, Real) and not isinstance(item, bool) for item in items)
    if not (numeric and np.isfinite(items).all() and np.all(holds(np.asarray(items)))):
        raise InputError(f"{name} must be a finite number, {limit}, not {value!r:.60}.")
