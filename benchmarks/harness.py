"""Runs each side of a comparison in a process of its own, in the environment that it needs.

A case's module is imported in the peers' environments too, so at the top it may import only the
standard library, NumPy and this file.
"""

import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
PEERS = {
    "alberta": ("3.13", ["alberta-framework==0.17.1"]),
    "swifttd": ("3.12", ["swifttd==0.2.0", "numpy"]),
    "torch": ("3.11", ["torch==2.13.0", "numpy"]),
    "experts": ("3.11", ["lightgbm==4.7.0", "statsforecast==2.1.1", "river==0.28.0"]),
    "river": ("3.11", ["river", "vowpalwabbit", "padasip"]),
}


class Side(NamedTuple):
    """`measure(*args)` returns the figure. `environment` is a key of `PEERS`, or None for ours."""

    measure: Callable[..., float]
    args: tuple[Any, ...] = ()
    environment: str | None = None
    name: str = "nexting"


class Comparison(NamedTuple):
    """Lower is better. `unit` is "s" or any label, such as "MB". With no peer, it only reports."""

    work: str
    ours: Side
    peer: Side | None = None
    target: float | None = None  # the least that peer/ours should be
    unit: str = "s"


def best(work: Callable[[], object], units: int = 1, calls: int = 1, repeats: int = 5) -> float:
    """Seconds for one unit: the quickest of several runs, after one that compiles and warms up."""
    work()
    return min(timeit.repeat(work, number=calls, repeat=repeats)) / (calls * units)


def python_of(environment: str | None) -> str:
    """The interpreter for a peer, which is installed on first use."""
    if environment is None:
        return sys.executable
    folder = Path(os.environ.get("NEXTING_PEERS", ROOT / "benchmarks/.peers"), environment)
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "installed").exists():
        version, packages = PEERS[environment]
        uv = [sys.executable, "-m", "uv", "--quiet"]
        install = ["pip", "install", "--compile-bytecode"]  # as pip does, or start-up is slower
        # uv fetches a Python that it cannot find, and it sees only pyenv's active one.
        path = [os.environ["PATH"], *map(str, Path.home().glob(".pyenv/versions/3.*/bin"))]
        create = [*uv, "venv", "--clear", "--python", version, folder]
        subprocess.run(create, env=os.environ | {"PATH": os.pathsep.join(path)}, check=True)
        subprocess.run([*uv, *install, "--python", python, *packages], check=True)
        (folder / "installed").touch()
    return str(python)


def measure(side: Side) -> float:
    call = side.measure.__module__, side.measure.__name__, json.dumps(side.args)
    command = [python_of(side.environment), "-m", "benchmarks.harness", *call]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    return float(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(float(getattr(import_module(sys.argv[1]), sys.argv[2])(*json.loads(sys.argv[3]))))
