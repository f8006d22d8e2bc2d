"""A disk cache of compiled code that cannot be stale.

Numba's own cache misses edits to callees in other files, fails on a read-only install or a torn
index, and lets two processes number their entries alike. Here an entry is one file, named by a
digest of everything that the code depends on, and replaced atomically. Any fault is a miss.
"""

import hashlib
import os
import pickle
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from nexting.state import replace_file

UNUSABLE = OSError, RuntimeError  # the second is for a user with no home folder
ROOT = Path(__file__).parents[2]
IMPORT = re.compile(rb"^(?:from|import) (nexting\.[\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's own digest, and the names that it imports from the package."""
    path = ROOT.joinpath(*module.split("."))
    for file in path.with_suffix(".py"), path / "__init__.py":
        if file.is_file():
            source, imported = file.read_bytes(), []
            for parent, names in IMPORT.findall(source):
                children = re.findall(r"\w+", names.decode())
                imported += [parent.decode(), *(f"{parent.decode()}.{name}" for name in children)]
            return hashlib.sha256(source).hexdigest(), imported
    return "", []


@cache
def source_digest(module: str) -> str:
    """A digest of a module and all that it imports from the package; empty for other modules.

    Call it while the module is being imported: a later edit must not name the code loaded now.
    """
    if not module.startswith("nexting.") or not _read(module)[0]:
        return ""
    found, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name], imported = _read(name)
            waiting += imported
    return digest(sorted(found.items()))


class DiskCache(NullCache):  # type: ignore[misc]
    """What Numba consults before and after it compiles one function."""

    def __init__(self, name: str, sources: str) -> None:
        self.name, self.sources = name, sources

    def _path(self, signature: Any, codegen: Any) -> Path:
        folder = os.environ.get("NEXTING_CACHE_DIR") or user_cache_path("nexting")
        arguments = [str(argument) for argument in getattr(signature, "args", signature)]
        switches = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        machine = codegen.magic_tuple(), sys.version, numba.__version__, np.__version__, switches
        return Path(folder, f"{self.name}-{digest(self.sources, arguments, machine)}")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(*UNUSABLE):
            content = self._path(signature, context.codegen()).read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():
                return CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that only this process can use
            return
        payload = dumps(compiled._reduce())
        with suppress(*UNUSABLE):
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(path, [hashlib.sha256(payload).digest(), payload])
