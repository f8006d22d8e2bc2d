"""Each notebook runs from top to bottom, and what its cells end with can be shown."""

import ast
import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_cell(source, names):
    """The value of its last line, if that is an expression."""
    cell = ast.parse(source)
    last = cell.body.pop().value if isinstance(cell.body[-1], ast.Expr) else ast.Constant(None)
    exec(compile(cell, "cell", "exec"), names)
    return eval(ast.unparse(last), names)


@pytest.fixture
def cells():
    plt.switch_backend("agg")
    yield json.loads((EXAMPLES / "chapter9.ipynb").read_text(encoding="utf-8"))["cells"]
    plt.close("all")


def test_chapter_9_runs_and_shows_what_it_says(cells):
    names = {}
    values = [run_cell("".join(c["source"]), names) for c in cells if c["cell_type"] == "code"]
    tables = [each._repr_html_() for each in values if hasattr(each, "_repr_html_")]
    images = [each._repr_png_()[0] for each in values if hasattr(each, "_repr_png_")]
    assert any("n = 4 (rule.step_size" in table for table in tables if table)
    assert [image[:4] for image in images] == [b"\x89PNG"] * 2
    assert names["early"].best()["loss"].arg_min() in (1, 2)  # "a middling n is best"
    assert names["results"].compare()["low"][0] > 0  # LSTD "learns from the fewest steps"


def test_links_lead_to_files(cells):
    for link in re.findall(r"\]\(([^)#\s]+)", json.dumps(cells)):
        assert (EXAMPLES / link).exists(), link
