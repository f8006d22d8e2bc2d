"""Objects that Python and kernels share, with fields by name and methods called by address.

    class Mean(Struct):
        count: int = 0
        sums: Floats = array("columns")

        @inline
        def add(self, x: Floats) -> None: ...

A kernel sees the fields that are annotated `int`, `float`, `bool`, a `Struct` or a list of them,
and the declared arrays. It may set the numbers and the arrays' entries. It gets the whole object
as one pointer, so a call costs the same however many fields there are.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import numpy as np
from numba import from_dtype, njit, types

from nexting.compiler.cache import source_digest
from nexting.compiler.jit import OPTIONS, Function, cached
from nexting.compiler.lowering import Layout, StructList, StructType, register
from nexting.compiler.sparse import Floats, Indices
from nexting.state import Saveable
from nexting.state.shapes import Array, Sizes

NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}
ARGUMENTS = {**NUMBERS, type(None): types.void, Floats: types.float64[::1]}

_serial = count()


def virtual(method: Function) -> Function:
    """Kernels call this method by address, so they are compiled once for all subclasses.

    Its annotations give the types. An override is compiled by itself, and needs no decorator.
    """
    method.is_virtual = True  # type: ignore[attr-defined]
    return method


class _Number:
    def __init__(self, kind: type, word: int) -> None:
        self.kind, self.word = kind, word
        self.view = "_floats" if kind is float else "_words"

    def __get__(self, struct: "Struct | None", _: object = None) -> Any:
        return self if struct is None else self.kind(vars(struct)[self.view][self.word])

    def __set__(self, struct: "Struct", value: Any) -> None:
        vars(struct)[self.view][self.word] = self.kind(value)


class _Reference:
    """Python reads the attribute itself. Setting it also tells kernels where it lies."""

    def __init__(self, name: str, kind: Any, word: int, declared: Array | None) -> None:
        self.name, self.kind, self.word, self.declared = name, kind, word, declared
        self.item = get_args(kind)[0] if get_origin(kind) is list else None

    def __set__(self, struct: "Struct", value: Any) -> None:
        if self.declared:
            wanted = self.declared.dtype, len(self.declared.dimensions), True
            if (value.dtype, value.ndim, value.flags.c_contiguous) != wanted:
                raise TypeError(f"{self.name} must be a C-ordered {wanted[1]}-D {wanted[0]} array")
            words = [value.ctypes.data, *value.shape]
        elif self.item:
            addresses = [self._address_of(item, self.item) for item in value]
            table = struct._tables[self.name] = np.array(addresses, np.int64)
            words = [table.ctypes.data, table.size]
        else:
            words = [self._address_of(value, self.kind)]
        struct._memory[self.word : self.word + len(words)] = words
        vars(struct)[self.name] = value

    def _address_of(self, value: Any, kind: type["Struct"]) -> int:
        if not isinstance(value, kind):
            raise TypeError(f"{self.name} must be a {kind.__name__}, not {value!r:.60}")
        return value._address


class Struct(Saveable):
    """Assign a new list or array to a field: kernels do not see one that is resized in place."""

    _layout: ClassVar[Layout] = Layout({}, {}, 0, ())
    _numbers: ClassVar[dict[str, Any]] = {}  # with their defaults
    _numba_type_: ClassVar[StructType]
    _memory: Indices
    _address: int
    _tables: dict[str, Indices]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        fields, virtuals, size = (
            dict(cls._layout.fields),
            dict(cls._layout.virtuals),
            cls._layout.size,
        )
        annotations = inspect.get_annotations(cls, eval_str=True)
        cls._numbers = dict(cls._numbers)
        for name in annotations | cls.arrays:
            kind = _field_type(annotations.get(name), cls.arrays.get(name))
            if name not in fields and kind is not None:
                fields[name] = kind, size
                size += 1 + getattr(kind, "ndim", 0)
        for name in fields.keys() & {*vars(cls), *annotations}:
            kind, word = fields[name]
            if plain := next((t for t, number in NUMBERS.items() if number == kind), None):
                cls._numbers[name] = vars(cls).get(name, 0)
                setattr(cls, name, _Number(plain, word))
            else:
                reference = _Reference(name, annotations.get(name), word, cls.arrays.get(name))
                setattr(cls, name, reference)
        # A class of the package is known to the disk cache by its source. Others are not cached.
        version = source_digest(cls.__module__) or next(_serial)
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__qualname__}@{version}")
        for name, method in vars(cls).items():
            if getattr(method, "is_virtual", False):
                virtuals[name], size = (_signature(cls, method), size), size + 1
        cls._layout = Layout(fields, virtuals, size, (*cls._layout.ancestry, cls._numba_type_))
        register(cls)

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self = super().__new__(cls)
        # A margin on each side, so that no cache line is shared with another thread's struct.
        memory = np.zeros(cls._layout.size + 17, np.int64)[8:-8]
        views = {"_words": memory.data, "_floats": memory.view(np.float64).data}
        vars(self).update(views, _memory=memory, _address=memory.ctypes.data, _tables={})
        for name, default in cls._numbers.items():
            if default:
                setattr(self, name, default)
        for name, (_signature, word) in cls._layout.virtuals.items():
            memory[word] = _compiled(next(c for c in cls.__mro__ if name in vars(c)), name)[0]
        return self

    def _parts(self) -> Iterator["Struct"]:
        """The structs that this one's fields hold."""
        for name, (kind, _) in self._layout.fields.items():
            if isinstance(kind, StructType | StructList) and name not in self.transient:
                yield from vars(self)[name] if isinstance(kind, StructList) else [vars(self)[name]]

    def check_shapes(self, given: Sizes | None = None) -> Sizes:
        """A dimension that a struct names has the same size in all its parts."""
        sizes = super().check_shapes(given)
        for part in self._parts():
            part.check_shapes(sizes)
        return sizes

    def resize(self, dimension: str, size: int, places: Indices | None = None) -> None:
        """Grow a named dimension, here and in all parts. Old entries go first, or to `places`."""
        for name, declared in self.arrays.items():
            if dimension in declared.dimensions and name in vars(self):
                old = vars(self)[name]
                axes = list(zip(declared.dimensions, old.shape, strict=True))
                new = declared.filled(tuple(size if d == dimension else n for d, n in axes))
                if places is None:
                    new[tuple(map(slice, old.shape))] = old
                else:
                    new[np.ix_(*(places if d == dimension else range(n) for d, n in axes))] = old
                setattr(self, name, new)
        for part in self._parts():
            part.resize(dimension, size, places)

    def copy_of(self, dimension: str = "", chosen: Indices | None = None) -> Self:
        """A twin with only these entries along a dimension. It shares all the other arrays."""
        twin: Self = type(self).__new__(type(self))
        for name, value in Struct.__getstate__(self).items():
            if isinstance(value, Struct):
                value = value.copy_of(dimension, chosen)
            elif name in self.arrays and dimension in self.arrays[name].dimensions:
                value = value.take(chosen, self.arrays[name].dimensions.index(dimension))
            setattr(twin, name, value)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in self._numbers if name not in self.transient}
        attributes = super().__getstate__().items()
        return saved | {name: value for name, value in attributes if not name.startswith("_")}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if private := [n for n in attributes if n.startswith("_") or n in self.transient]:
            raise ValueError(f"{type(self).__name__} cannot be given {private[0]}")
        super().__setstate__(attributes)


def _field_type(annotation: Any, declared: Array | None) -> Any:
    if declared:
        return types.Array(from_dtype(declared.dtype), len(declared.dimensions), "C")
    if get_origin(annotation) is list:
        item = getattr(get_args(annotation)[0], "_numba_type_", None)
        return item and StructList(item)
    return NUMBERS.get(annotation) or getattr(annotation, "_numba_type_", None)


def _signature(cls: type[Struct], method: Callable[..., Any]) -> Any:
    hints = get_type_hints(method).values()
    *arguments, result = (ARGUMENTS.get(hint) or hint._numba_type_ for hint in hints)
    return result(cls._numba_type_, *arguments)


@cache
def _compiled(cls: type[Struct], name: str) -> tuple[int, Any]:
    """The address of a class's own version of a virtual method, and what keeps it alive."""
    method, signature = vars(cls)[name], cls._layout.virtuals[name][0]
    native = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(method)
    cached(native, method, source_digest(cls.__module__))
    native.compile(signature.return_type(cls._numba_type_, *signature.args[1:]))
    (result,) = native.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), native
