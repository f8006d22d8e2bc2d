"""A model names the curves and interactions that are there, and no others."""

import numpy as np
import polars as pl
import pytest

import nexting as nx

RNG = np.random.default_rng(0)
X = pl.DataFrame(RNG.normal(size=(3000, 6)), list("abcdef"))
X = X.with_columns(kind=pl.Series(RNG.choice(["p", "q", "r"], len(X))))
a, b, c, d = X["a", "b", "c", "d"].to_numpy().T
IS_P = (X["kind"] == "p").to_numpy()
NOISE = RNG.logistic(size=len(X))


def found(kind, y):
    model = kind()
    model.learn_many(X, y)
    described, findings = model.describe(), model.findings()
    assert all(0 < each.strength <= 1 for each in findings)
    assert len(described["curves"]) + len(described["interactions"]) == len(findings)
    return set(described["curves"]), {frozenset(pair) for pair in described["interactions"]}


@pytest.mark.parametrize(
    ("score", "curves", "pairs"),
    [
        (3 * a - 2 * b + 2 * IS_P, "", []),
        (3 * np.sin(2 * a) + 3 * b * c + d, "a", ["bc"]),
        (2 * a * a - 2 + 4 * d * (IS_P - 0.33), "a", [("d", "kind")]),
    ],
)
@pytest.mark.parametrize("kind", [nx.Regressor, nx.Classifier, nx.MultiClassifier])
def test_the_true_shapes_are_named(kind, score, curves, pairs):
    y = {
        nx.Regressor: score + 0.3 * NOISE,
        nx.Classifier: score + NOISE > 0,
        nx.MultiClassifier: np.where(score + NOISE > 0, "up", "down"),
    }[kind]
    assert found(kind, y) == (set(curves), set(map(frozenset, pairs)))


def test_a_target_that_wanders_has_none():
    assert found(nx.Regressor, np.cumsum(NOISE) + a) == (set(), set())


@pytest.mark.parametrize("model", [nx.Regressor(), nx.Regressor(rule=nx.IDBD())])
def test_there_are_none_before_there_are_rows_or_under_one_rule(model):
    assert model.findings() == []
    model.learn_many(X[:50], (b * c)[:50])
    assert model.findings() == []
