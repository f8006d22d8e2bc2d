"""Objects as plain trees, and back. An object's attributes are its saved form."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import fields
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from nexting.errors import InputError, NextingError, StateError
from nexting.state.codec import VERSION, Node, decode, encode, rewritten
from nexting.state.files import replace_file
from nexting.state.shapes import Array, Sizes, require_shape
from nexting.state.tags import CLASSES, TAGS

# What classes and migrations raise when a tree is not what they wrote.
MALFORMED = ValueError, TypeError, LookupError, AttributeError, MemoryError, RecursionError


class Settings:
    """The base of frozen dataclasses that describe something, such as rules and feature maps."""

    __dataclass_fields__: ClassVar[dict[str, Any]]


class Saveable:
    """The base of objects that learn. All attributes but the `transient` ones are saved.

    Arrays are declared with `array`, and checked as they load. Two attributes that share memory
    are loaded as two copies, so make views transient. A `lock` is held while the object is saved.
    """

    transient: ClassVar[tuple[str, ...]] = ()
    arrays: ClassVar[dict[str, Array]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        declared = {name: value for name, value in vars(cls).items() if isinstance(value, Array)}
        cls.arrays = cls.arrays | declared

    @classmethod
    def dimensions(cls) -> set[str]:
        """The names that its arrays' shapes use."""
        return {d for each in cls.arrays.values() for d in each.dimensions if isinstance(d, str)}

    def allocate(self, **sizes: int) -> None:
        """Make each declared array that is not there yet. Scratch waits until it has a size."""
        for name, declared in self.arrays.items():
            if name not in vars(self) and (declared.saved or declared.is_sized(self, sizes)):
                setattr(self, name, declared.filled(declared.shape(self, sizes)))

    def make_room_for(self, **least: int) -> None:
        """Have at least these sizes in named dimensions. They double, so that growth is rare."""
        for name, declared in self.arrays.items():
            old = getattr(self, name)
            wanted = (least.get(str(dimension), 0) for dimension in declared.dimensions)
            pairs = zip(old.shape, wanted, strict=True)
            shape = tuple(n if n >= size else 1 << (size - 1).bit_length() for n, size in pairs)
            if shape != old.shape:
                setattr(self, name, declared.filled(shape))
                getattr(self, name)[tuple(map(slice, old.shape))] = old

    def check_shapes(self, given: Sizes | None = None) -> Sizes:
        """The size of each named dimension, once all the arrays agree on it, and with `given`."""
        sizes = dict(given or {})
        for name, declared in self.arrays.items():
            value: Any = vars(self).get(name)
            if declared.saved or value is not None:
                declared.bind(self, np.shape(value) or (0,) * len(declared.dimensions), sizes)
                shape = declared.shape(self, sizes)
                require_shape(f"{type(self).__name__}'s {name}", value, shape, declared.dtype)
        return sizes

    def _restore(self) -> None:
        """Check and rebuild what `check_shapes` cannot, after loading, unpickling or copying."""

    def __getstate__(self) -> dict[str, Any]:
        scratch = (name for name, declared in self.arrays.items() if not declared.saved)
        left_out = {*self.transient, *scratch}
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(
                self, name, np.require(value, None, ["C", "W"]) if name in self.arrays else value
            )
        self.allocate(**self.check_shapes())
        self._restore()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to `path`. A failure leaves the previous file as it was."""
        lock = getattr(self, "lock", None)
        try:
            with lock.reading() if lock else nullcontext():
                replace_file(Path(path), encode(self, _node_of))
        except OSError as error:
            raise StateError(f"Cannot save to {path}: {error.strerror}.") from error


def load(path: str | os.PathLike[str], rules: type | Iterable[type] = ()) -> Any:
    """Open what `save`, or a command's `--state`, wrote in this release or an earlier one.

    Args:
        path: The file.
        rules: The classes of your own that it may name: rules, feature maps, renewals or members.

    >>> nx.Linear(nx.LMS(0.5), features=2).save("model.nx")
    >>> nx.load("model.nx").rule.step_size
    0.5
    """
    given = rules if isinstance(rules, Iterable) else [rules]
    classes = [rule if isinstance(rule, type) else type(rule) for rule in given]
    try:
        with Path(path).open("rb") as file:
            version, tree = decode(file, path)
        if version < VERSION:
            from nexting.state.migrations import migrate

            tree = migrate(tree, version)
        return rewritten(tree, partial(_object_of, {cls.__name__: cls for cls in classes}))
    except OSError as error:
        raise StateError(f"Cannot open {path}: {error.strerror}.") from error
    except MALFORMED as error:
        if isinstance(error, NextingError) and not isinstance(error, InputError):
            raise
        raise StateError(f"{path} is not a valid state: {str(error).rstrip('.')}.") from error


def _node_of(value: Any) -> Node:
    cls = type(value)
    if isinstance(value, Settings):
        attributes = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
    elif isinstance(value, Saveable):
        attributes = value.__getstate__()
    else:
        raise StateError(
            f"A value of type {cls.__name__} cannot be saved: use numbers, text or tuples."
        )
    tag = TAGS.get(f"{cls.__module__}:{cls.__qualname__}")
    return Node(tag or cls.__name__, attributes, own=tag is None)


def _object_of(own: dict[str, type], node: Node) -> Any:
    cls: Any = own.get(node.tag) if node.own else CLASSES.get(node.tag)
    if cls is None:
        raise StateError(
            f"This state uses {node.tag!r}, which is not part of nexting. "
            "Pass that class, as in nx.load(path, rules=[MyRule]) or --rule module:MyRule."
        )
    cls = cls if node.own else resolve_name(cls)
    if issubclass(cls, Settings):
        return cls(**node.fields)
    restored = cls.__new__(cls)
    restored.__setstate__(node.fields)
    return restored
