"""The arithmetic that users write rules in, and the errors that guide them."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nexting as nx
from nexting.compiler.step import compile_program
from nexting.rules import built_in, exp, log, maximum, minimum, skips_inactive, sqrt, total, where
from nexting.rules.tracing import trace


class Weight(NamedTuple):
    w: float
    alpha: float


def rule_that_stores(function, mark):
    @dataclass(frozen=True)
    class Store(nx.Rule):
        def initial(self):
            return Weight(0.0, 0.0)

        @mark
        def update(self, s, x):
            return s._replace(alpha=function(x))

    return Store()


def compiled(function, x, mark=lambda update: update):
    model = nx.Linear(rule_that_stores(function, mark), len(x))
    model.learn(x, 0.0)
    return model.step_sizes


@pytest.mark.parametrize(
    "function",
    [
        lambda x: exp(x) + log(abs(x)) * sqrt(x * x + 1) - 2 / -x,
        lambda x: (
            where((x > 0) & (x <= 1) | ~(x >= -1), x**3, x**-2) + (x != 1) * 2**x + abs(x) ** 0.3
        ),
        lambda x: np.sqrt(np.abs(x)) + (np.arange(21) > x) * np.maximum(x, 0),
        lambda x: maximum(0.5, x) * minimum(x, 0) + total(x * total(x + 1)) * np.arange(21),
    ],
)
def test_compiled_arithmetic_equals_numpy(function):
    x = np.random.default_rng(0).standard_normal(21)
    assert_allclose(compiled(function, x), function(x), rtol=1e-13)


def test_exp_and_log_are_accurate_over_their_whole_range():
    x = np.r_[np.linspace(-700, 700, 4000), -1e9, 1e9]
    with np.errstate(over="ignore"):
        assert_allclose(compiled(exp, x), np.exp(x), rtol=1e-13)
    assert_allclose(compiled(exp, x[:-2] / 100), np.exp(x[:-2] / 100), rtol=2e-15)
    x = np.r_[np.geomspace(1e-300, 1e140, 4001), np.linspace(0.5, 2, 1000)]
    assert_allclose(compiled(log, x), np.log(x), rtol=2e-15, atol=1e-18)
    assert_allclose(compiled(lambda x: log(x - 2), [1, 2, 3]), [np.nan, -np.inf, 0])


def test_weights_with_no_input_take_part_unless_the_rule_skips_them():
    assert compiled(lambda x: total(x + 1), [2, 0, 3]).tolist() == [8, 8, 8]
    assert compiled(lambda x: total(x + 1), [2, 0, 3], skips_inactive).tolist() == [7, 0, 7]
    mean = compiled(lambda x: total(x) / total(1), [2, 0, 3], skips_inactive)
    assert mean.tolist() == [2.5, 0, 2.5]


def test_an_edited_helper_or_constant_is_never_stale():
    for factor, helper in (2, exp), (3, exp), (3, sqrt):
        result = compiled(lambda x, factor=factor, helper=helper: factor * helper(x), [4.0])
        assert result[0] == pytest.approx(factor * helper(4.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: max(x, 0),
        lambda x: x if x > 0 else 0,
        math.exp,
        np.mean,
        np.tanh,
        lambda x: np.dot(x, x),
    ],
)
def test_python_branches_get_an_error_that_names_the_alternative(function):
    with pytest.raises(nx.InputError, match="Use where"):
        compiled(function, [1.0])


def test_settings_that_saving_would_lose_are_refused():
    class Plain(nx.Rule):
        def __init__(self):
            self.rate = 0.5

    with pytest.raises(nx.InputError, match="declare rate as a field"):
        nx.Linear(Plain(), 1)


def test_an_unknown_parameter_lists_the_known_ones():
    class Typo(nx.LMS):
        def update(self, s, x, delta):
            return s

    with pytest.raises(nx.InputError, match=r"asks for 'delta'.*error"):
        nx.Linear(Typo(), 1)


@pytest.mark.parametrize(
    "name", sorted(built_in().keys() - {"RLS", "Kalman", "LSTD", "MonteCarlo", "NStepTD"})
)
def test_every_rules_loop_is_vectorised(name, monkeypatch, tmp_path):
    monkeypatch.setenv("NEXTING_CACHE_DIR", str(tmp_path))  # cached code cannot be inspected
    step = compile_program.__wrapped__(trace(built_in()[name](), 8).program)
    multiplications = re.findall(
        r"= (?:fmul|.*call(?= .*@llvm\.fm(?:a|uladd)\.)) (\S+)",
        step.compiled.library.get_llvm_str(),
    )
    assert multiplications.count("<8") > multiplications.count("double")
    packed = r"\b(v?(mul|fmadd\d*)pd|fm(ul|la)\S*\s+v\d+)"  # x86 or Arm
    assert re.search(packed, step.compiled.library.get_asm_str())
