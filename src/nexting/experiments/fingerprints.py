"""Keys that change whenever a run's result could: with any setting, any data, or any code."""

import dis
import hashlib
import inspect
import marshal
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache
from importlib import metadata
from numbers import Number
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

from nexting.compiler.cache import digest
from nexting.experiments.candidates import Candidate
from nexting.experiments.protocol import Protocol
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.tracing import trace
from nexting.state import Settings

PACKAGE = Path(__file__).parents[1]
INSTALLED = [str(PACKAGE), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]


def keys(protocol: Protocol, candidates: Sequence[Candidate]) -> list[str]:
    """A key for each candidate. Renaming a method, or moving to another card, changes none."""
    anywhere = replace(protocol, device=None)
    shared = digest(_package(), np.__version__, _content(anywhere), _content(protocol.opening()))
    return [digest(shared, _content(replace(each, method=""))) for each in candidates]


@cache
def _package() -> str:
    files = sorted(PACKAGE.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _content(value: Any) -> object:
    """Something whose `repr` has the whole of a value, which an array's own does not."""
    if isinstance(value, np.ndarray):
        raw: Any = np.ascontiguousarray(value)
        return value.shape, hashlib.sha256(raw).hexdigest()
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, dict):
        return _content(list(value.items()))
    if not (is_dataclass(value) or isinstance(value, Settings)):
        return value
    given: Any = value  # a task of the user's need not be a dataclass
    names = [f.name for f in fields(given) if f.init] if is_dataclass(given) else vars(given)
    settings = [(name, _content(getattr(value, name))) for name in names]
    own = [cls for cls in type(value).__mro__[:-1] if not cls.__module__.startswith("nexting.")]
    return type(value).__name__, settings, [_code(cls) for cls in own], own and _arithmetic(value)


def _arithmetic(rule: object) -> object:
    """All that a rule computes, wherever its helpers and constants are defined."""
    if not isinstance(rule, Rule) or isinstance(rule, MatrixRule):
        return None
    width = max((len(v) for v in vars(rule).values() if isinstance(v, tuple)), default=1)
    return _content(trace(rule, width)[:3]), _content(rule.with_arrays().initial())


def _code(cls: type) -> str:
    """A class's whole source file, if it has one, and all that its methods reach."""
    try:
        source = Path(inspect.getfile(cls)).read_bytes()
    except (OSError, TypeError):  # as in a notebook
        source = b""
    return digest(source, _reached(cls, {}))


def _reached(value: Any, seen: dict[int, object]) -> object:
    """The user's code and constants that a value leads to, which may lie outside any one file."""
    if isinstance(value, Number | str | np.ndarray):
        return _content(value)
    bundle = is_dataclass(value) or isinstance(value, Namespace | SimpleNamespace)
    if _is_installed(value) and (inspect.isclass(value) or not bundle):
        return _version(getattr(inspect.getmodule(value), "__name__", ""))
    if id(value) in seen:
        return None
    seen[id(value)] = value  # held, so that no other value takes its id
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else value
        return [_reached(item, seen) for item in items]
    if bundle or inspect.isclass(value):
        return _reached(dict(getattr(value, "__dict__", {})), seen)
    function = value.fget if isinstance(value, property) else getattr(value, "__wrapped__", value)
    if not inspect.isfunction(function):
        return None
    names = list(_names(function.__code__))
    used = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            used.append(cell.cell_contents)
    modules = [each for each in used if inspect.ismodule(each) and not _is_installed(each)]
    used += [vars(module).get(name) for module in modules for name in names]
    reached = _reached([function.__defaults__, used], seen)
    return marshal.dumps(function.__code__, 2), reached, [*map(_version, _imports(function))]


def _imports(function: Any) -> list[str]:
    steps = dis.get_instructions(function)
    return [step.argval for step in steps if step.opname == "IMPORT_NAME"]


@cache
def _version(module: str) -> list[str]:
    """Those of the installed packages that provide a module."""
    return [metadata.version(name) for name in _providers().get(module.partition(".")[0], ())]


_providers = cache(metadata.packages_distributions)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _is_installed(value: object) -> bool:
    file = getattr(inspect.getmodule(value), "__file__", None) or ""
    return any(Path(file).is_relative_to(folder) for folder in INSTALLED)
