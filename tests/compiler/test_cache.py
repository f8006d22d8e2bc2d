"""The disk cache, from real processes on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nexting

CALLER = """
from nexting.compiler.jit import kernel
from nexting.compiler.callee import helper

@kernel
def answer():
    return helper()
"""
CALLEE = "from nexting.compiler.jit import inline\n@inline\ndef helper():\n    return {}\n"
SCRIPT = "from nexting.compiler.caller import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    source = Path(nexting.__file__).parent
    copy = shutil.copytree(source, tmp_path / "nexting", ignore=shutil.ignore_patterns("__pyc*"))
    (copy / "__init__.py").write_text("")
    (copy / "compiler/caller.py").write_text(CALLER)
    (copy / "compiler/callee.py").write_text(CALLEE.format(1))
    return copy


def answer_and_hits(package, cache):
    environment = os.environ | {"NEXTING_CACHE_DIR": str(cache), "PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout.split()


def test_it_hits_until_a_callee_changes_or_an_entry_is_torn(package, tmp_path):
    cache = tmp_path / "cache"
    assert answer_and_hits(package, cache) == [b"1", b"0"]
    assert answer_and_hits(package, cache) == [b"1", b"1"]
    (package / "compiler/callee.py").write_text(CALLEE.format(22))
    assert answer_and_hits(package, cache) == [b"22", b"0"]
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:-99])
    assert answer_and_hits(package, cache) == [b"22", b"0"]


def test_with_nowhere_to_write_it_compiles_in_memory(package):
    assert answer_and_hits(package, package / "errors.py" / "not a folder") == [b"1", b"0"]


def test_a_user_with_no_home_folder_compiles_in_memory(package):
    homeless = "import pwd; pwd.getpwuid = {}.__getitem__; "
    environment = {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-c", homeless + SCRIPT]
    done = subprocess.run(command, env=environment, capture_output=True, check=True, cwd=package)
    assert done.stdout.split() == [b"1", b"0"]
    assert not (package / "~").exists()
