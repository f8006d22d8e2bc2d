"""Crosses: a category for each combination of other columns' values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from nexting.errors import InputError

EVEN_CLAIM = 0.01  # so that two columns that matter only together get half each
_EXACT = (1 << 52) - 1
_ODD = 0x2545F4914F6CDD1D
SEPARATOR = "\x1f"  # ASCII's unit separator, so that "a" + "bc" differs from "ab" + "c"


def cross_name(*columns: str) -> str:
    return " × ".join(columns)


def crossed(a: Any, b: Any) -> Any:
    """The category for a pair of numbered ones, as a number that a float holds exactly.

    It takes arrays of int64. Two zeros give zero.
    """
    mixed = ((a & _EXACT) * _ODD ^ b & _EXACT) * _ODD
    return (mixed ^ mixed >> 32) & _EXACT


def with_crosses(frame: pl.DataFrame, crosses: Iterable[Sequence[str]]) -> pl.DataFrame:
    """Add a text column for each group of columns. It is missing where any of them is.

    A ready-made model learns each category apart, so a cross lets it learn what two columns mean
    together, such as a sign that matters on one network only.
    """
    added = {}
    for columns in crosses:
        if absent := [name for name in columns if name not in frame.schema]:
            raise InputError(f"Cannot cross {cross_name(*columns)}: no column is {absent[0]!r}.")
        added[cross_name(*columns)] = pl.concat_str(columns, separator=SEPARATOR)
    return frame.with_columns(**added)


def uncrossed(shares: Mapping[Any, float], crosses: Iterable[Sequence[str]]) -> dict[str, float]:
    """Relevance with each cross's share handed to its columns, the greatest first.

    They divide it as they rank alone. A cross with a column that never varies is only a copy of
    the other column, and an even split would credit the wrong one.
    """
    totals = dict(shares)
    for columns in crosses:
        if share := totals.pop(cross_name(*columns), 0.0):
            claims = {name: shares.get(name, 0.0) + EVEN_CLAIM * share for name in columns}
            for name, claim in claims.items():
                totals[name] = totals.get(name, 0.0) + share * claim / sum(claims.values())
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
