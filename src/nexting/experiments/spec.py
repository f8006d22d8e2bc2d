"""A sweep's TOML file, whose keys are the arguments of `sweep` and of the classes it names."""

import inspect
import re
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any

import nexting
from nexting import tasks
from nexting.approximators.base import Architecture
from nexting.approximators.renewal import Renewal
from nexting.errors import InputError
from nexting.experiments.candidates import Candidate, gather, grid
from nexting.experiments.output import TABLES
from nexting.experiments.tabular import read_task
from nexting.features.base import FeatureMap
from nexting.rules.names import built_in, rule_class
from nexting.rules.settings import check_keys
from nexting.runs.paths import check_paths
from nexting.tasks.base import Task

Warn = Callable[[str], object]
# Control characters, line breaks, and the marks that reorder the text after them.
CONTROL = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]")
PLAIN_KEYS = ("steps", "burn_in", "seeds", "loss", "points", "watch", "backend", "precision")


def read(path: Path, out: Path | None = None, warn: Warn = warnings.warn) -> dict[str, Any]:
    """The keyword arguments for `sweep` that the file describes, with results going to `out`."""
    try:
        spec = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    check_keys(spec, ("task", "rules", "features", *PLAIN_KEYS), str(path))
    for key, heading in ("task", "[task]"), ("rules", "[[rules]]"):
        if key not in spec:
            raise InputError(f"{path} needs a {heading} table.")
    rules = [_candidates(table, spec.get("features")) for table in _tables(spec["rules"], "rules")]
    plain = {key: spec[key] for key in PLAIN_KEYS if key in spec}
    return {
        "task": _task(spec["task"], path.parent, out, warn),
        "rules": gather(rules),
        "out": out,
    } | plain


def _task(table: Any, folder: Path, out: Path | None, warn: Warn) -> Any:
    if not isinstance(table, dict) or "name" in table or not {"file", "target"} & set(table):
        return _build(table, "task")
    check_keys(table, inspect.getfullargspec(read_task).args, "[task]")
    for key in "file", "target":
        if not isinstance(table.get(key), str):
            raise InputError(f'[task] needs {key} = "...", or else the name of a generated task.')
    file = folder / table["file"]
    results = (out / f"{name}.csv" for name in TABLES) if out and out.is_dir() else ()
    for result in results:
        check_paths([file], {"The result": result})
    return read_task(**table | {"file": file}, warn=warn)


def _candidates(table: dict[str, Any], shared_features: Any) -> list[Candidate]:
    features = table.get("features", shared_features)
    if features is not None:
        features = [_build(each, "features") for each in _tables(features, "features")]
    if not isinstance(label := table.get("label", ""), str) or CONTROL.search(label):
        raise InputError(f"label must be one line of text, not {label!r}.")
    rules = _rules(table, also=("label", "features"))
    return gather({label: rules} if label else rules, features)


def _rules(table: dict[str, Any], also: tuple[str, ...] = ()) -> list[Any]:
    """Every combination of a table's lists. A table within it is a rule, with lists of its own."""
    cls, settings = _class_and_settings(table, "rules", also)
    for key, value in settings.items():
        if key == "rule" or _has_tables(value):
            settings[key] = [rule for inner in _tables(value, key) for rule in _rules(inner)]
    return grid(cls, **settings)


def _build(table: Any, role: str) -> Any:
    """A task or feature map, in which a list is one value and a table is another of its kind."""
    if not isinstance(table, dict):
        raise InputError(f'{role} must be a table with a name = "...", not {table!r}.')
    cls, settings = _class_and_settings(table, role)
    for key, value in settings.items():
        if isinstance(value, dict):
            settings[key] = _build(value, role)
        elif isinstance(value, list):
            settings[key] = tuple(_build(v, role) if isinstance(v, dict) else v for v in value)
    return cls(**settings)


def _class_and_settings(
    table: dict[str, Any], role: str, also: tuple[str, ...] = ()
) -> tuple[Any, dict[str, Any]]:
    known = _classes(role)
    if not isinstance(name := table.get("name"), str):
        every = {field.name for cls in known.values() for field in fields(cls)}
        extra = ("file", "target") if role == "task" else also
        check_keys(table, ["name", *extra, *sorted(every)], f"A table of {role}")
        raise InputError(f'A table of {role} needs a name, such as name = "{next(iter(known))}".')
    if ":" in name and role == "rules":
        cls = rule_class(name)
    else:
        name = next((each for each in known if each.lower() == name.lower()), name)
        check_keys([name], known, f"The list of {role.removesuffix('s')} classes", "name")
        cls = known[name]
    wanted = [field for field in fields(cls) if field.init]
    check_keys(table, ["name", *also, *(field.name for field in wanted)], cls.__name__)
    for field in wanted:
        if field.name not in table and field.default is field.default_factory is MISSING:
            raise InputError(f"{cls.__name__} needs the key {field.name!r}.")
    return cls, {key: value for key, value in table.items() if key not in ("name", *also)}


def _classes(role: str) -> dict[str, Any]:
    if role == "rules":
        return built_in()
    module = tasks if role == "task" else nexting
    base = Task if role == "task" else FeatureMap | Architecture | Renewal
    names = (name for name in module.__all__ if not name.endswith("Task"))  # those are bases
    exported = {name: getattr(module, name) for name in names}
    return {
        name: cls
        for name, cls in exported.items()
        if isinstance(cls, type)
        and issubclass(cls, base)
        and is_dataclass(cls)
        and cls not in (FeatureMap, Renewal)
    }


def _has_tables(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_has_tables, value)))


def _tables(value: Any, key: str) -> list[dict[str, Any]]:
    tables = value if isinstance(value, list) else [value]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise InputError(f'{key} must be one or more tables with a name = "...", not {value!r}.')
    return tables
