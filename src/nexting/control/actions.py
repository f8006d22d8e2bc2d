"""What an agent may do: one of some numbered actions, or a vector within bounds."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from nexting.errors import InputError, whole
from nexting.features.settings import numbers

MAX_ACTIONS = 1 << 20


class Bounds(NamedTuple):
    """Of each part of a continuous action. They may be infinite."""

    low: tuple[float, ...]
    high: tuple[float, ...]


def checked_actions(actions: Any) -> int | Bounds:
    """From a count, a pair (low, high), or a Gymnasium space that is plainly one of these."""
    if isinstance(getattr(actions, "n", None), Integral) and getattr(actions, "start", 1) == 0:
        actions = actions.n
    elif np.ndim(getattr(actions, "low", 0)) == 1:
        actions = actions.low, actions.high
    if isinstance(actions, Integral):
        return whole("actions", actions, 1, MAX_ACTIONS)
    if not (isinstance(actions, tuple) and len(actions) == 2):
        raise InputError(
            "actions must be their number, or for continuous ones a tuple (low, high), "
            f"not {actions!r:.60}. nx.train adapts any other Gymnasium space."
        )
    low, high = numbers("low", actions[0]), numbers("high", actions[1])
    if low.ndim + high.ndim > 2 or 0 in (sizes := {low.size, high.size}) or len(sizes - {1}) > 1:
        raise InputError(f"The actions' bounds have shapes {low.shape} and {high.shape}.")
    low, high = np.broadcast_arrays(low, high)
    if not (is_sound := (low <= high) & (low < np.inf) & (high > -np.inf)).all():
        j = is_sound.argmin()
        raise InputError(f"Part {j} of the action cannot lie from {low[j]:g} to {high[j]:g}.")
    return Bounds(tuple(low.tolist()), tuple(high.tolist()))
