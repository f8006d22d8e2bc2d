"""Every example in the docs runs, and every link leads somewhere."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

from nexting.cli import run

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@every_page
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's Python blocks share a namespace. Of shell blocks, the `nexting` lines are run."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
            continue
        for command in re.findall(r"^nexting (.*)", code.replace("\\\n", " "), re.M):
            assert run(shlex.split(command, comments=True)) == 0, command


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [p.name for p in ROOT.glob("docs/*.*") if f"(docs/{p.name})" not in readme] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci/run").read_text("utf-8")


@pytest.mark.parametrize("name", ["architecture", "state", "how-models-work"])
def test_the_source_files_that_are_named_exist(name):
    text, package = (ROOT / f"docs/{name}.md").read_text("utf-8"), ROOT / "src/nexting"
    for path in re.findall(r"`([\w/]+(?:\.py|/))`", text):
        assert (ROOT / path).exists() or any(package.rglob(path.rstrip("/"))), path
