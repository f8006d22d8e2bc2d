"""Finds the contexts worth keeping, from the recent rows: seasons, periods, bands and crosses.

It takes out what a linear model explains, and then greedily picks the groupings of rows whose means
best predict the rest, each row being left out of its own group's mean. It runs seldom, in NumPy.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.features.scaling import LARGEST
from nexting.models.encoding.calendar import DAY, HOUR, MONDAY, WEEK
from nexting.models.encoding.columns import Kind
from nexting.models.encoding.contexts import BY_DAY_OF_MONTH, BY_MONTH, UNUSED, Cross, Part, bin_of
from nexting.models.example import FIRST_COLUMN, LAST_TARGET, TICK

SIGNIFICANT = 32.0  # a squared t statistic that chance seldom reaches
INCUMBENCY = 1.25  # a context in use has a longer memory than its rivals would start with
CLAIMED = 0.6  # of what a pick explains. The rest lets in a coarser or a finer view of the same.
BANDS, EDGE = 7.3137, 0.00731  # across the middle nine tenths of a column's values
SMALL = 1 << 14  # whole-number labels below this serve as groups without being sorted
SHORTLIST = 12  # crosses ranked below this are not looked at again
FEWEST_CODES, CODE_GAP = 12, 8
CROSSED = 2  # the first picks, which are tried crossed with everything else


class Grouping(NamedTuple):
    groups: Indices  # of each row
    trust: Floats  # for each row, the weight on the sum of the others in its group


def find_contexts(
    rows: Floats, y: Floats, kinds: Sequence[Kind], kept: list[Cross], room: int, history: bool
) -> list[Cross]:
    """Up to `room` contexts, best first. Those in `kept` compete too."""
    rows = np.where(np.abs(rows) < LARGEST, rows, np.nan)
    residual = _linear_residual(rows, y, kinds)
    parts = list(_candidates(rows, kinds, history))
    groupings = _Groupings(rows)
    waiting = dict.fromkeys([*kept, *((part, UNUSED) for part in parts)])
    chosen: list[Cross] = []
    while len(chosen) < room:
        if history:
            waiting |= {(part, UNUSED): None for part in _periods(rows[:, TICK], residual)}
        scores = {
            context: _fit(groupings[context], residual)[0] * (INCUMBENCY if context in kept else 1)
            for context in waiting
            if context not in chosen
        }
        # Rounding breaks ties between equal groupings the same way in any units.
        best = max(scores, key=lambda context: round(scores[context], 4), default=None)
        if best is None or scores[best] == 0:
            break
        chosen.append(best)
        for context in sorted(scores, key=lambda context: -round(scores[context], 4))[SHORTLIST:]:
            if context[1] != UNUSED and context not in kept:
                del waiting[context]
        residual = residual - CLAIMED * _fit(groupings[best], residual)[1]
        if len(chosen) <= CROSSED:
            leads = [part for part in best if part != UNUSED]
            waiting |= {_cross(a, b): None for a in leads for b in parts if a != b}
    return chosen


def looks_like_codes(values: Floats) -> bool:
    """Whole numbers that recur far more often than amounts so widely spread would, as ids do."""
    values = values[np.abs(values) < 2**53]
    distinct, counts = np.unique(values, return_counts=True)
    if distinct.size < FEWEST_CODES or (distinct % 1).any():
        return False
    usual_gap = np.median(np.diff(distinct))
    return bool(usual_gap >= CODE_GAP and (counts > 1).sum() >= 3 + distinct.size / usual_gap)


def _cross(a: Part, b: Part) -> Cross:
    return min(a, b), max(a, b)


def _linear_residual(rows: Floats, y: Floats, kinds: Sequence[Kind]) -> Floats:
    places = [LAST_TARGET, *(FIRST_COLUMN + i for i, kind in enumerate(kinds) if kind == "number")]
    X, target = _standardized(rows[:, places]), _standardized(y[:, None])[:, 0]
    weights = np.linalg.solve(X.T @ X + 0.01 * np.eye(len(places)), X.T @ target)
    residual = _standardized((target - X @ weights)[:, None])[:, 0]
    return residual.clip(-4, 4)


def _standardized(X: Floats) -> Floats:
    known = ~np.isnan(X)
    count = np.maximum(known.sum(0), 1)
    X = np.where(known, X - X[known.argmax(0), range(X.shape[1])], 0)  # a constant is now exactly 0
    X = (X - X.sum(0) / count) * known
    deviation = np.sqrt((X * X).sum(0) / count)
    return X / np.where(deviation > 0, deviation, 1)  # type: ignore[no-any-return]


def _candidates(rows: Floats, kinds: Sequence[Kind], history: bool) -> Iterator[Part]:
    described = list(enumerate(kinds, FIRST_COLUMN))
    for place, kind in [*described, (LAST_TARGET, "number")] if history else described:
        values = rows[:, place]
        distinct = np.unique(values[~np.isnan(values)])
        if distinct.size < 2 or kind == "words":
            continue
        if kind in ("timestamp", "time of day"):
            yield from _calendar(place, float(np.median(np.diff(distinct))), kind == "timestamp")
            continue
        if kind == "category" or distinct.size <= len(rows) // 8:
            yield Part(place)
        if kind == "number" and distinct.size > 8:
            # The edges of the bands fall between values, where rounding cannot move one across.
            low, high = distinct[[distinct.size // 20, -1 - distinct.size // 20]].tolist()
            yield Part(place, origin=low + (high - low) * EDGE, width=(high - low) / BANDS)


def _calendar(place: int, step: float, dated: bool) -> Iterator[Part]:
    """The cycles of human life, in bins as fine as the step between readings."""
    step = max(round(step / 60), 1) * 60.0
    if step < HOUR:
        yield Part(place, -step / 2, DAY, step)  # from half a step early, to absorb jitter
        yield Part(place, -step / 2, HOUR, step)
    if step < DAY:
        yield Part(place, -30.0, DAY, HOUR)
    if dated:
        yield Part(place, MONDAY - 30, WEEK, DAY)
        yield Part(place, MONDAY - 30, WEEK, 5 * DAY)  # weekday or weekend
    if dated and step >= DAY:
        yield Part(place, period=BY_MONTH)
    if dated and step <= DAY:
        yield Part(place, period=BY_DAY_OF_MONTH)


def _periods(ticks: Floats, residual: Floats) -> Iterator[Part]:
    """Cycles of rows, at the highest peaks of the residual's autocorrelation."""
    at = (ticks - ticks.min()).astype(np.int64)
    span = int(at.max()) + 1
    if span > 4 * at.size:  # labels are too scarce to show a cycle
        return
    size = 1 << (2 * span).bit_length()
    spectrum = np.fft.rfft(np.bincount(at, residual), size)
    correlation = np.fft.irfft(spectrum * spectrum.conj(), size)[2 : span * 2 // 3]
    for peak in np.argsort(-correlation.round(6), kind="stable")[:3]:
        yield Part(TICK, period=float(peak + 2))


class _Groupings(dict[Cross, Grouping]):
    """The grouping that each context makes of the rows, worked out once."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows

    def __missing__(self, context: Cross) -> Grouping:
        first, second = context
        if second != UNUSED:
            a, b = self[first, UNUSED].groups, self[second, UNUSED].groups
            groups = a * (b.max() + 1) + b
        else:
            labels = bin_of(self.rows[:, int(first.place)], *first[1:])
            if first.width or first.period:
                labels = labels.clip(-SMALL, SMALL)
                labels = np.fmin(labels, np.fmax.reduce(labels, initial=0) + 1)
                groups = (labels - labels.min()).astype(np.int64)  # the missing are the last group
            else:
                groups = np.unique(labels, return_inverse=True)[1]
        if groups.max() > SMALL:
            groups = np.unique(groups, return_inverse=True)[1]
        self[context] = Grouping(groups, (1 / (np.bincount(groups) + 1.0))[groups])
        return self[context]


def _fit(grouping: Grouping, residual: Floats) -> tuple[float, Floats]:
    """How well the other rows of its group predict each residual, and that prediction."""
    guess = (np.bincount(grouping.groups, residual)[grouping.groups] - residual) * grouping.trust
    terms = guess * residual
    agreement, power = float(terms.sum()), float(guess @ guess)
    # Judged by the scatter of its own terms, as a few large errors in one group prove nothing.
    if agreement <= 0 or agreement**2 < SIGNIFICANT * float(terms @ terms):
        return 0.0, guess
    weight = min(agreement / power, 2.0)
    saved = weight * (2 * agreement - weight * power)
    return saved * residual.size / float(residual @ residual), weight * guess
