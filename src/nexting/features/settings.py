"""Checks on the settings of feature maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole

Numbers = float | Sequence[float] | Floats  # one for all inputs, or one for each


def column_numbers(name: str, columns: Any, inputs: int) -> tuple[int, ...]:
    if np.ndim(columns) != 1 or len(columns) == 0:
        raise InputError(f"{name} must be a list of input numbers, not {columns!r}.")
    return tuple(whole(f"Each of {name}", column, 0, inputs - 1) for column in columns)


def each_input(name: str, value: Any, inputs: int) -> tuple[Any, ...]:
    """A setting given once or for each input, as one value for each."""
    values = np.array(value, dtype=object).ravel().tolist()
    if len(values) not in (1, inputs):
        raise InputError(f"{name} has {len(values)} values, but there are {inputs} inputs.")
    return tuple(values * (inputs // len(values)))


def numbers(name: str, value: Any) -> Floats:
    try:
        return np.array(value, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}.") from error


def box(low: Numbers, high: Numbers) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Checked bounds for each input."""
    lower, upper = numbers("low", low), numbers("high", high)
    inputs = max(lower.size, upper.size, 1)
    lows, highs = each_input("low", lower, inputs), each_input("high", upper, inputs)
    for j, (a, b) in enumerate(zip(lows, highs, strict=True)):
        # Some environments write "unbounded" as the largest float32.
        if not np.max(np.abs([a, b])) < float(np.finfo(np.float32).max):
            raise InputError(
                f"Dimension {j} is unbounded ({a:g} to {b:g}). Give finite low and high that "
                "cover the values which it usually takes."
            )
        if a >= b:
            raise InputError(f"Dimension {j} has low {a:g}, which is not under its high {b:g}.")
    return lows, highs
