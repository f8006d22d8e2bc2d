"""A sweep's TOML file, whose keys are the arguments of `sweep` and of the classes it names.

`spec_names.py` has the classes that each kind of table can name, and `METHODS` has the headings
under which methods are listed.
"""

import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nexting.errors import InputError
from nexting.experiments.candidates import Candidate, described, gather, leaves, varied
from nexting.experiments.spec_names import (
    AGENT,
    FEATURES,
    RULE,
    TASK,
    Role,
    Table,
    build,
    each_setting,
    named_class,
    tables,
)
from nexting.features.scaling import Standardizer
from nexting.rules.settings import check_keys
from nexting.tasks.gymnasium import ENVIRONMENT

Warn = Callable[[str], object]
# Control characters, line breaks, and the marks that reorder the text after them.
CONTROL = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069]")
METHODS = {"rules": RULE, "agents": AGENT}
PLAIN_KEYS = (
    "steps", "burn_in", "seeds", "loss", "points", "watch", "figures", "backend", "precision",
    "device", "episodes",
)  # fmt: skip


def read(path: Path, out: Path | None = None, warn: Warn = warnings.warn) -> dict[str, Any]:
    """The keyword arguments for `sweep` that the file describes, with results going to `out`."""
    try:
        spec = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    check_keys(spec, ("task", "tasks", *METHODS, "features", *PLAIN_KEYS), str(path))
    for keys, heading in (("task", "tasks"), "[task]"), (METHODS, "[[rules]]"):
        if not spec.keys() & keys:
            raise InputError(f"{path} needs a {heading} table.")

    tasks: dict[str, list[Any]] = {}
    for table in (
        each for key in spec if key.startswith("task") for each in tables(spec[key], key)
    ):
        for label, task in _tasks(table, path.parent, out, warn):
            tasks.setdefault(label, []).append(task)
    first, *others = leaves(tasks.values())
    candidates = [
        _candidates(table, METHODS[key], spec.get("features"), getattr(first, "width", 0))
        for key in spec
        if key in METHODS
        for table in tables(spec[key], key)
    ]
    plain = {key: spec[key] for key in PLAIN_KEYS if key in spec}
    return {"task": tasks if others else first, "rules": gather(candidates), "out": out} | plain


def _tasks(table: Table, folder: Path, out: Path | None, warn: Warn) -> list[tuple[str, Any]]:
    """Each task that a table describes, under its label."""
    label = _label(table)
    if ENVIRONMENT.fullmatch(str(table.get("name"))):
        label, table = label or table["name"], table | {"name": "Gymnasium", "env": table["name"]}
    if "name" in table or not {"file", "target"} & set(table):
        found = build(table, TASK, ("label", *("file", "target") * ("name" not in table)))
        return [(label or type(task).__name__, task) for task in found]

    from nexting.experiments.output import check_not_overwritten
    from nexting.experiments.tabular import KEYS, read_task

    check_keys(table, ["label", *KEYS], "[task]")
    for key in "file", "target":
        if not all(isinstance(each, str) for each in leaves(table.get(key))):
            raise InputError(f'[task] needs {key} = "...", or else the name of a generated task.')
    rows = each_setting(read_task, {key: table[key] for key in table if key != "label"}, TASK)
    differing, labelled = varied(rows), []
    for row in rows:
        check_not_overwritten(file := folder / row["file"], out)
        names = differing if label else [key for key in differing if key != "file"]
        task = read_task(**row | {"file": file}, warn=warn)
        labelled.append((described(label or row["file"], row, names), task))
    return labelled


def _candidates(table: Table, role: Role, shared_features: Any, inputs: int) -> list[Candidate]:
    if role is RULE and str(table.get("name")) in AGENT.shipped:
        raise InputError(f"{table['name']} is an agent, so list it under [[agents]].")
    features = table.get("features", shared_features)
    if features is not None:
        features = [_features(each, inputs) for each in tables(features, "features")]
    rules = build(table, role, also=("label", "features"))
    if "features" in table and not getattr(rules[0], "takes_features", True):
        raise InputError("Agent makes its own features. To choose them, name ActorCritic.")
    return gather({label: rules} if (label := _label(table)) else rules, features)


def _features(table: Table, inputs: int) -> list[Any]:
    if "then" not in table or named_class(table, FEATURES) is not Standardizer:
        return build(table, FEATURES, inputs=inputs)
    following = [build(each, FEATURES, inputs=inputs) for each in tables(table["then"], "then")]
    if any(isinstance(each, Standardizer) for each in leaves(following)):
        raise InputError("then must name a feature map or a network.")
    firsts = build(table, FEATURES, ("then",), inputs)
    return [(first, then) for first in firsts for then in leaves(following)]


def _label(table: Table) -> str:
    if not isinstance(label := table.get("label", ""), str) or CONTROL.search(label):
        raise InputError(f"label must be one line of text, not {label!r}.")
    return label
