"""Structs whose kernels are compiled for the exact classes of their parts."""

from functools import cache
from typing import Any, Self

from nexting.compiler.lowering import StructList, StructType
from nexting.compiler.structs import Struct


class Generic(Struct):
    """A kernel sees a plain struct's parts as the classes that its annotations name.

    It sees this one's as they are, so it inlines their own methods, and has their own fields. That
    takes a compilation for each combination, and no time when it runs.
    """

    def specialize(self) -> None:
        """Call this once the parts are set. The items of a list must be of one class."""
        kinds = []
        for name, (kind, _) in self._layout.fields.items():
            if isinstance(kind, StructType):
                kinds.append((name, vars(self)[name]._numba_type_))
            elif isinstance(kind, StructList) and vars(self)[name]:
                kinds.append((name, StructList(vars(self)[name][0]._numba_type_)))
        cls: Any = type(self)
        vars(self)["_numba_type_"] = _variant(cls, tuple(kinds))._numba_type_

    def twin(self) -> Self:
        """Another struct with the same numbers, which shares this one's arrays and parts."""
        twin: Self = type(self).__new__(type(self))
        twin._memory[:] = self._memory
        own = vars(twin) | {"_tables": dict(self._tables)}
        vars(twin).update(vars(self) | own)
        return twin


@cache
def _variant(cls: type[Generic], kinds: tuple[tuple[str, Any], ...]) -> Any:
    """The same words as `cls`, under a name that tells the disk cache what its parts are."""
    name = f"{cls.__qualname__}[{', '.join(str(kind) for _, kind in kinds)}]"
    variant: Any = type(name, (cls,), {"__module__": cls.__module__})
    fields = cls._layout.fields | {key: (kind, cls._layout.fields[key][1]) for key, kind in kinds}
    variant._layout = variant._layout._replace(fields=fields)
    return variant
