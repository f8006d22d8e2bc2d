"""Arrays declared by name and shape, so that no compiled loop ever meets one of the wrong size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

Sizes = dict[str, int]


@dataclass(frozen=True)
class Array:
    """A dimension is a number, or a name: that of an attribute, or one that arrays share."""

    dimensions: tuple[int | str, ...]
    dtype: np.dtype[Any]
    fill: Any = 0
    saved: bool = True

    def shape(self, owner: object, sizes: Sizes) -> tuple[int, ...]:
        return tuple(
            name
            if isinstance(name, int)
            else sizes[name]
            if name in sizes
            else getattr(owner, name)
            for name in self.dimensions
        )

    def is_sized(self, owner: object, sizes: Sizes) -> bool:
        names = (name for name in self.dimensions if isinstance(name, str))
        return all(name in sizes or isinstance(getattr(owner, name, None), int) for name in names)

    def bind(self, owner: object, shape: tuple[int, ...], sizes: Sizes) -> None:
        """Take the size of each name that has none yet from this shape."""
        for name, size in zip(self.dimensions, shape, strict=False):
            if isinstance(name, str) and not isinstance(getattr(owner, name, None), int):
                sizes.setdefault(name, size)

    def filled(self, shape: tuple[int, ...]) -> np.ndarray:
        if self.fill == 0:  # these pages take no memory until they are written
            return np.zeros(shape, self.dtype)
        return np.full(shape, np.array(self.fill, self.dtype))


def array(
    *dimensions: int | str, dtype: DTypeLike = np.float64, fill: Any = 0, saved: bool = True
) -> Any:
    """Declare a `Saveable`'s array, as in `sums: Floats = array("series", 512)`.

    `fill` is what its new entries hold. One that is not `saved` is only scratch.
    """
    return Array(dimensions, np.dtype(dtype), fill, saved)


def require_shape(
    name: str, value: Any, shape: tuple[int, ...], dtype: DTypeLike = np.float64
) -> None:
    """Raise the ValueError that `load` reports, unless `value` is such an array."""
    if not isinstance(value, np.ndarray) or value.dtype != dtype:
        raise ValueError(f"{name} is not an array of {np.dtype(dtype)}")
    if value.shape != shape:
        raise ValueError(f"{name} has shape {value.shape}, where it must have {shape}")
