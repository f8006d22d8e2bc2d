import numpy as np
import polars as pl
import pytest

import nexting as nx
from nexting.errors import InputError
from nexting.models.encoding.crosses import crossed, uncrossed, with_crosses


def test_a_cross_tells_every_pair_apart_and_is_missing_with_either():
    frame = pl.DataFrame({"a": ["a", "ab", "a", None], "b": ["bc", "c", "bc", "c"]})
    first, second, third, missing = with_crosses(frame, [("a", "b")])["a × b"]
    assert (first == third, first == second, missing) == (True, False, None)
    with pytest.raises(InputError, match="'c'"):
        with_crosses(frame, [("a", "c")])


def test_numbered_pairs_stay_distinct_as_floats():
    a, b = np.mgrid[-1:300, -1:300]
    assert np.unique(crossed(a, b).astype(float)).size == a.size


def test_a_cross_is_credited_as_its_columns_rank_alone():
    copy = uncrossed({"a": 0.3, "b": 0.0, "a × b": 0.3}, [("a", "b")])
    assert copy == pytest.approx({"a": 0.6, "b": 0.0}, abs=0.01)
    assert uncrossed({"a × b": 0.4}, [("a", "b")]) == pytest.approx({"a": 0.2, "b": 0.2})


def test_a_classifier_learns_exclusive_or_from_a_cross():
    a, b = np.random.default_rng(0).integers(2, size=(2, 200))
    frame = with_crosses(pl.DataFrame({"a": a, "b": b}), [("a", "b")])
    predictions = nx.Classifier(history=False).learn_many(frame, a ^ b)
    assert np.abs(predictions - (a ^ b))[100:].max() < 0.1
