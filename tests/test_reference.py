"""The reference is current, and every public name's docstring is complete."""

import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

build = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "docs/reference/build.py"))
NAMES = {value.__name__: value for value in build.PUBLIC.values()}
every_name = pytest.mark.parametrize("name", NAMES)

# These are no method or task from the literature, so they cite no paper.
UNCITED = """
    DivergenceError InputError StateError load Sparse Identity FeatureMap Renewal Rule
    grid sweep train evaluate Examples Transitions OffPolicyTransitions Recording Table
    ControlTask LinearTask SupervisedTask ValueTask
    AbruptChange CyclicChange PeriodicChange DriftingRidges DriftingScales ShiftingScales
""".split()  # noqa: SIM905


def test_the_reference_is_current():
    pages = build.pages()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python docs/reference/build.py"
    assert {*build.FOLDER.glob("*.md")} == {*pages}


@every_name
def test_each_parameter_is_described(name):
    """In its own docstring, or in that of a public name which it refers to."""
    others = [other for other in re.findall(r"`(\w+)`", NAMES[name].__doc__) if other in NAMES]
    docs = [inspect.cleandoc(NAMES[each].__doc__) for each in (name, *others)]
    described = {each for doc in docs for names, _ in build.arguments(doc) for each in names}
    assert {parameter.name for parameter in build.parameters(NAMES[name])} <= described


@every_name
def test_there_is_an_example(name):
    assert ">>> " in NAMES[name].__doc__


@every_name
def test_a_method_from_the_literature_cites_its_paper(name):
    assert name in UNCITED or re.search(r"\((19|20)\d\d\)", NAMES[name].__doc__)
