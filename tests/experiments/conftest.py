import sys
from pathlib import Path

import pytest

from nexting.cli import run

OWN_RULE = """
from dataclasses import dataclass
from typing import NamedTuple
import nexting as nx

class Weight(NamedTuple):
    w: float

@dataclass(frozen=True)
class Delta(nx.Rule):
    loss: float = 0.01  # named as one of the results' own columns is

    def initial(self):
        return Weight(0.0)

    def update(self, s, x, error):
        return Weight(s.w + self.loss * error * x)
"""


@pytest.fixture
def own_rule(tmp_path, monkeypatch):
    """Puts the rule own_delta:Delta in the working folder."""
    (tmp_path / "own_delta.py").write_text(OWN_RULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("own_delta", None)


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs the command on a spec's text, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def sweep(text, *flags):
        Path("spec.toml").write_text(text)
        return run(["sweep", "spec.toml", "--out", "out", *flags])

    return sweep


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small sweep's time."""
    monkeypatch.setattr("nexting.experiments.output.FIGURES", {})
