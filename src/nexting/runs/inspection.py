"""What a saved object has learned, found by what it offers, so new learners need no code here."""

from typing import Any

import numpy as np

from nexting.state import Saveable

FACTS = ("rule", "features", "loss", "steps")
LARGEST_SHOWN = 10


def inspect_saved(saved: Any) -> dict[str, Any]:
    """A JSON-able account of any saved learner or run."""
    found: dict[str, Any] = {"kind": type(saved).__name__}
    for name in FACTS:
        value = getattr(saved, name, None)
        if value is not None and not isinstance(value, Saveable | np.ndarray):
            found[name] = value if isinstance(value, int | str) else repr(value)
    if hasattr(saved, "describe"):
        found |= saved.describe()
    if hasattr(saved, "relevance") and callable(saved.relevance) and "relevance" not in found:
        found["relevance"] = {str(name): share for name, share in saved.relevance().items()}
    if isinstance(weights := getattr(saved, "weights", None), np.ndarray):
        found["weights"] = _weights(weights, getattr(saved, "step_sizes", None))
    if len(found) == 1:
        found |= {name: _brief(value) for name, value in saved.__getstate__().items()}
    return found


def _weights(weights: Any, step_sizes: Any) -> dict[str, Any]:
    if np.shape(step_sizes) != weights.shape:  # several rules share these weights
        step_sizes = None
    order = np.argsort(-np.abs(weights), axis=None, kind="stable")[:LARGEST_SHOWN]
    places = zip(*np.unravel_index(order, weights.shape), strict=True)
    largest = [
        {"index": ", ".join(map(str, place)), "weight": float(weights[place])}
        | ({} if step_sizes is None else {"step_size": float(step_sizes[place])})
        for place in places
    ]
    return {"count": weights.size, "nonzero": int(np.count_nonzero(weights)), "largest": largest}


def _brief(value: object) -> object:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    return value if isinstance(value, int | float | str | None) else type(value).__name__
