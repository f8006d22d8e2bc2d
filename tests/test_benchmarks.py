"""The benchmarks stay in step with the package. Nothing is timed here."""

import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def checkout(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def test_the_gpu_benchmarks_ways_agree_with_the_cpu():
    gpu = import_module("benchmarks.gpu")
    for work in gpu.WORKS.values():
        size = work, np.array([0.001, 0.005]), 2, 100
        for way in gpu.ways("float64", unrolls=[2]).values():
            assert way(*size) == pytest.approx(gpu.shipped(*size))
    gpu.streams_alone("float32", 2, 100)


def test_every_case_can_be_imported():
    for area in pkgutil.iter_modules(import_module("benchmarks.cases").__path__):
        assert import_module(f"benchmarks.cases.{area.name}").COMPARISONS
