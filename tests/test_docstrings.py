"""The examples in docstrings run, and give what they show."""

import collections
import doctest
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import nexting as nx

SOURCE = Path(nx.__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in sorted(SOURCE.glob("nexting/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"nx": nx, "np": np, "collections": collections, "__name__": "__main__"}
    assert not doctest.testmod(import_module(name), extraglobs=given, verbose=False).failed
