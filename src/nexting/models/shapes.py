"""The curves and interactions in the rows that the nonlinear members learn from.

A curve is what a column's bins explain beyond a straight line. An interaction is what a pair's
cells explain beyond all the curves: Lou et al. (2013), "Accurate intelligible models with pairwise
interactions".
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.columns import Name

CURVE_BINS, PAIR_BINS, MOST_CATEGORIES = 12, 4, 12
FEWEST_ROWS, MOST_FOUND, MOST_CLASSES = 100, 5, 4
LEAST_STRENGTH, SIGNIFICANT = 0.005, 7.0  # of the variance; standard deviations of χ²

Groupings = dict[tuple[int, ...], Indices]  # for some columns, the cell of each row


class Finding(NamedTuple):
    kind: Literal["curve", "interaction"]
    columns: tuple[Name, ...]
    strength: float  # the share of the target's variance


class Candidate(NamedTuple):
    name: Name
    values: Floats
    is_category: bool

    def bins(self, count: int) -> Indices:
        """Quantiles, or the commonest categories. The missing have a bin of their own."""
        if not self.is_category:
            edges = np.unique(np.nanquantile(self.values, np.arange(1, count) / count))
            return np.where(np.isnan(self.values), 0, 1 + np.searchsorted(edges, self.values))
        _, codes, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        return np.minimum(ranks[codes], MOST_CATEGORIES)


def find_shapes(
    columns: Sequence[Candidate], past: Floats, y: Floats, has_classes: bool
) -> list[Finding]:
    """The strongest first. What the target's `past` explains belongs to no column."""
    columns = [c for c in columns if np.unique(c.values[~np.isnan(c.values)]).size > 1]
    if len(y) < FEWEST_ROWS or not columns:
        return []
    if has_classes:
        classes, counts = np.unique(y, return_counts=True)
        outcomes = [1.0 * (y == k) for k in classes[np.argsort(-counts)][:MOST_CLASSES]]
    else:
        outcomes = [np.clip(y, *np.quantile(y, [0.002, 0.998]))]
    strengths: dict[tuple[Name, ...], float] = {}
    for outcome in outcomes[: 1 if len(outcomes) == 2 else None]:
        for names, strength in _strengths(columns, past, outcome, has_classes):
            strengths[names] = max(strengths.get(names, 0.0), min(strength, 1.0))
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:MOST_FOUND]
    return [Finding("curve" if len(n) == 1 else "interaction", n, strengths[n]) for n in strongest]


def _strengths(
    columns: Sequence[Candidate], past: Floats, y: Floats, is_binary: bool
) -> Iterator[tuple[tuple[Name, ...], float]]:
    variance = max(_Fit(y, [*past.T], False).residuals.var(), 0.05 * y.var(), 1e-300)
    fine, coarse = ([column.bins(count) for column in columns] for count in (CURVE_BINS, PAIR_BINS))
    lines = [
        _means(b, y) if c.is_category else c.values for c, b in zip(columns, fine, strict=True)
    ]
    fit = _Fit(y, [*past.T, *lines, *(np.isnan(v) for v in lines if np.isnan(v).any())], is_binary)
    curves: Groupings = {(k,): bins for k, bins in enumerate(fine) if not columns[k].is_category}
    pairs: Groupings = {
        (j, k): coarse[j] * (coarse[k].max() + 1) + coarse[k]
        for j, k in combinations(range(len(columns)), 2)
    }
    for groupings in curves, pairs:
        for _ in range(min(MOST_FOUND, len(groupings))):
            left = fit.residuals
            for bins in coarse if groupings is pairs else ():
                left = left - _means(bins, left)
            gains = {key: _gain(codes, left) / variance for key, codes in groupings.items()}
            if gains[best := max(gains, key=gains.__getitem__)] < LEAST_STRENGTH:
                break
            yield tuple(columns[k].name for k in best), float(gains[best])
            codes, scaled = groupings.pop(best), [lines[k] / np.nanmax(abs(lines[k])) for k in best]
            product = np.prod(scaled, axis=0)
            cells = [1.0 * (codes == code) for code in np.unique(codes)]
            slopes = [product * cell for cell in cells] if len(best) == 1 else [product]
            fit = _Fit(y, [fit.scores, *lines, *cells, *slopes], is_binary)


def _gain(codes: Indices, y: Floats) -> float:
    """The variance that the groups' means explain beyond chance, or 0 if that could be all."""
    counts, sums, squares = (np.bincount(codes, weights) for weights in (None, y, y * y))
    groups = np.count_nonzero(counts)
    if (sums**2 / (squares + 1e-300)).sum() < groups + SIGNIFICANT * math.sqrt(2 * groups):
        return 0.0
    return float(((sums**2 - squares) / counts.clip(1)).sum() / len(y))


def _means(codes: Indices, y: Floats) -> Floats:
    return np.asarray((np.bincount(codes, y) / np.bincount(codes).clip(1))[codes])


class _Fit:
    """Least squares, or logistic regression by Newton's method. A missing value is the mean."""

    def __init__(self, y: Floats, lines: Sequence[Floats], is_binary: bool) -> None:
        X = np.column_stack([np.ones(len(y)), *lines])
        X /= np.fmax(np.fmax.reduce(np.abs(X), axis=0), 1e-300)
        X = np.nan_to_num(X - np.nansum(X, axis=0) / np.isfinite(X).sum(axis=0).clip(1))
        X /= X.std(axis=0) + 1e-12
        X[:, 0], w, ridge = 1.0, np.zeros(X.shape[1]), 0.01 * np.eye(X.shape[1])
        for _ in range(7 if is_binary else 2):
            self.scores = X @ w
            mean = (1 + np.tanh(self.scores / 2)) / 2 if is_binary else self.scores
            curvatures, self.residuals = mean * (1 - mean) if is_binary else 1.0, y - mean
            w += np.linalg.solve((X.T * curvatures) @ X + ridge, X.T @ self.residuals - ridge @ w)
