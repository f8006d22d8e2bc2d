"""Recent examples, from which the search for contexts and the nonlinear members learn.

It keeps inputs raw. At growing intervals it fits them an encoding: a standard score and a bin for
each number, and the same for an indicator of each common category. Both are coarse enough that a
change of units, with its rounding, changes neither.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.models.example import LAST_TARGET, TICK, Example
from nexting.state import array

# An input is a place in the row or in x, perhaps as a time within a period. Its role says when it
# is encoded: never, always, if the target depends on its past, or if its column does too.
HIDDEN, NUMBER, CATEGORY, PAST, CHANGE = range(5)
INPUT = np.dtype(
    [
        *((name, np.int64) for name in ("place", "owner", "role")),
        ("is_feature", np.bool_),
        *((name, np.float64) for name in ("period", "width")),
    ]
)
# The first inputs. The last target is followed by its changes over one and two steps.
ROW_TICK, ROW_LAST_TARGET, LABEL, SERIES, BASELINE, MOVE, LAST, _, _, TRENDS, _ = range(11)
OWN_INPUTS = [
    (TICK if k == ROW_TICK else LAST_TARGET, LAST_TARGET, role, False, 0.0, 0.0)
    for k, role in enumerate([*[HIDDEN] * 4, NUMBER, *[PAST] * 6])
]

# An encoded input is an input's value, or else whether it equals `value`, which may be NaN.
ENCODING = np.dtype(
    {
        "names": ["input", "is_indicator", "value", "owner", "center", "gain"],
        "formats": [np.int64, np.bool_, np.float64, np.int64, np.float64, np.float64],
    }
)
SMALLEST, FIRST_FIT, LONGEST_WAIT = 256, 16, 8192
EDGES = 255
FITTED_ROWS = 4096
MOST_ENCODED, MOST_INDICATORS = 256, 24
SQUASH = 3.0  # standard scores stay within this
GRAIN = 4096.0  # and they and the targets are whole numbers over this


class ReplayBuffer(Struct):
    """It holds up to `limit` rows: the latest, or if `is_reservoir` a sample that favours them."""

    limit: int
    is_reservoir: bool
    count: int  # of rows held
    latest: int  # where the last one went
    age: int  # rows since it last forgot
    fit_at: int = FIRST_FIT  # an age
    is_encoding: bool  # whether any member needs it to be
    inputs: Floats = array("capacity", "inputs", fill=np.nan)
    baselines: Floats = array("capacity", "outputs", dtype=np.float32)
    targets: Floats = array("capacity")
    weights: Floats = array("capacity")
    encoding: Any = array("encoded", dtype=ENCODING)
    edges: Floats = array("encoded", EDGES)
    z: Floats = array("capacity", "encoded", dtype=np.float32, saved=False)
    bins: Any = array("encoded", "capacity", dtype=np.uint8, saved=False)

    def __init__(self, limit: int, inputs: int, outputs: int, is_reservoir: bool = False) -> None:
        self.limit, self.is_reservoir, self.latest = limit, is_reservoir, -1
        self.allocate(capacity=min(SMALLEST, limit), inputs=inputs, outputs=outputs, encoded=0)

    def _restore(self) -> None:
        sources = self.encoding["input"]
        is_within = -1 <= self.latest < self.count <= len(self.inputs) <= self.limit
        if not (is_within and np.all((sources >= 0) & (sources < self.inputs.shape[1]))):
            raise ValueError("the replay buffer's counts do not fit its arrays")
        self.encode_all()

    @inline
    def is_full(self) -> bool:
        return self.count == len(self.inputs) < self.limit

    @inline
    def is_stale(self) -> bool:
        return self.is_encoding and self.age >= self.fit_at

    @virtual
    def encode(self, inputs: Floats, example: Example) -> None:
        """Set an example's `z` and `bins`. A missing number is at the centre, and in bin 0."""
        for j in range(self.encoding.size):
            own, edges = self.encoding[j], self.edges[j]
            value = inputs[own.input]
            if own.is_indicator:
                value = 1.0 * (value == own.value or (np.isnan(value) and np.isnan(own.value)))
            z, below = (value - own.center) * own.gain, 0
            for half in 128, 64, 32, 16, 8, 4, 2, 1:
                below += half * (edges[np.uint64(below + half - 1)] < value)
            z = z / math.sqrt(1 + z * z / SQUASH**2) if abs(z) < 1e150 else 0.0
            example.z[j], example.bins[j] = rounded(z), below

    @virtual
    def record(self, example: Example) -> None:
        self.age += 1
        if self.count < len(self.inputs):
            self.latest, self.count = self.count, self.count + 1
        elif self.is_reservoir:
            place = int(uniform(0, self.age, 0) * max(self.age / 2, self.count))
            self.latest = place if place < self.count else self.latest  # which then was not kept
        else:
            self.latest = (self.latest + 1) % self.count
        row, inputs = self.latest, example.inputs
        inputs[LABEL], inputs[SERIES] = example.y, example.series
        kept = self.inputs[row]
        for i in range(inputs.size):
            kept[i] = inputs[i]
        for k in range(example.baseline.size):
            self.baselines[row, k] = rounded(example.shift + example.gain * example.baseline[k])
        self.targets[row] = rounded(example.shift + example.gain * example.target)
        self.weights[row] = example.weight
        if self.is_encoding:
            self.keep_encoded(row, example)

    @inline
    def keep_encoded(self, row: int, example: Example) -> None:
        for j in range(self.encoding.size):
            self.z[row, j], self.bins[j, row] = example.z[j], example.bins[j]

    def order(self) -> Indices:
        """The rows held, oldest first."""
        return np.roll(np.arange(self.count), -1 - self.latest)

    def forget(self, kept: int) -> None:
        """Keep only the latest rows."""
        rows = self.order()[-kept:]
        for values in self.inputs, self.baselines, self.targets, self.weights:
            values[: rows.size] = values[rows]
        self.count = self.age = self.fit_at = rows.size
        self.latest = rows.size - 1

    def new_encodings(self, inputs: Any) -> list[tuple[Any, ...]]:
        """For the inputs and the categories that have come to be worth one."""
        rows, roles = self._sample(), inputs["role"]
        X, known = self.inputs[rows], set(map(_identity, self.encoding.tolist()))
        varies = np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)
        wanted = varies & (roles == NUMBER)
        if (roles == PAST).any() and _are_related(X[:, LAST], self.targets[rows], 0.05):
            wanted |= varies & (roles == PAST)
            for i in np.flatnonzero(varies & (roles == CHANGE)).tolist():
                column = X[:, np.argmax(inputs["owner"] == inputs["owner"][i])]
                wanted[i] = _are_related(column[1:], column[:-1], 0.3)
        found = [(i, False, 0.0) for i in np.flatnonzero(wanted).tolist()]
        fewest = max(4, len(X) // 200)
        gaps = np.isnan(X).sum(axis=0)
        is_gappy = (roles == NUMBER) & (gaps >= 4 * fewest) & (gaps < len(X))
        found += [(i, True, np.nan) for i in np.flatnonzero(is_gappy).tolist()]
        for i in np.flatnonzero(roles == CATEGORY).tolist():
            values, counts = np.unique(X[:, i], return_counts=True)
            room = MOST_INDICATORS - sum(key[:2] == (i, True) for key in known)
            order = np.argsort(-counts, kind="stable")[: 1 if values.size == 2 else MOST_INDICATORS]
            common = [(i, True, values[k]) for k in order if fewest <= counts[k] < len(X)]
            found += [key for key in common if _identity(key) not in known][: max(room, 0)]
        new = [
            (*key, inputs["owner"][key[0]], 0.0, 0.0)
            for key in found
            if _identity(key) not in known
        ]
        return new[: MOST_ENCODED - self.encoding.size]

    def fit(self) -> None:
        """Fit each encoded input's centre, gain and bins to the rows held, and encode them all."""
        own = self.encoding
        X = self.inputs[self._sample()][:, own["input"]]
        equal = (own["value"] == X) | (np.isnan(X) & np.isnan(own["value"]))
        values = np.sort(np.where(own["is_indicator"], equal, X).T, axis=1)
        own["center"], own["gain"] = _center_and_gain(values)
        own["gain"][own["is_indicator"]] = 1.5
        self.edges[:] = _edges(values)
        self.fit_at = self.age + min(max(self.age // 2, 1), LONGEST_WAIT)
        self.encode_all()

    def encode_all(self) -> None:
        if self.is_encoding and self.encoding.size:
            sizes = dict.fromkeys(Example.dimensions(), 0) | {"encoded": self.encoding.size}
            _encode_rows(self, Example(**sizes))

    def _sample(self) -> Indices:
        """Pairs of neighbouring rows, from all over the buffer."""
        rows = self.order()
        return rows.compress(np.arange(rows.size) // 64 % -(-rows.size // FITTED_ROWS) == 0)


@inline
def rounded(value: float) -> float:
    return float(np.floor(value * GRAIN + 0.5) / GRAIN)


@kernel
def _encode_rows(buffer: ReplayBuffer, example: Example) -> None:
    for row in range(buffer.count):
        buffer.encode(buffer.inputs[row], example)
        buffer.keep_encoded(row, example)


def _identity(encoding: tuple[Any, ...]) -> tuple[Any, ...]:
    return encoding[0], encoding[1], repr(float(encoding[2]))


def _are_related(a: Floats, b: Floats, least: float) -> bool:
    """Whether their ranks' correlation is above `least`, and far above chance."""
    known = np.isfinite(a + b)
    if known.sum() < FIRST_FIT:
        return False
    ranks = [np.searchsorted(np.sort(v[known]), v[known]) for v in (a, b)]
    with np.errstate(all="ignore"):
        return bool(abs(np.ravel(np.corrcoef(ranks))[1]) > max(least, 3.5 / math.sqrt(known.sum())))


def _center_and_gain(values: Floats) -> tuple[Floats, Floats]:
    """The mean, and one over the deviation, of each sorted row with its extremes pulled in."""
    counts = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
    cut = counts // 200 + (counts > 16)
    low, high = (np.take_along_axis(values, k, axis=1) for k in (cut, counts - 1 - cut))
    # A column that is nearly always one value would be left with no other.
    values = np.where(low < high, np.clip(values, low, high), values) - low
    mean = np.nansum(values, axis=1, keepdims=True) / counts
    deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=1, keepdims=True) / counts)
    return np.ravel(np.nan_to_num(low + mean)), np.ravel(
        1 / np.where(deviation > 0, deviation, np.inf)
    )


def _edges(values: Floats) -> Floats:
    """For each sorted row, edges midway between values. Half go by rank and half by distinct rank.

    So a value that is rare, beside one that is very common, still gets a bin of its own.
    """
    count, length = values.shape
    counts = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
    rises = values[:, 1:] > values[:, :-1]
    distinct = np.cumsum(rises, axis=1)
    shares = np.arange(1, length) / counts + distinct / np.maximum(distinct[:, -1:], 1)
    shares = np.maximum.accumulate(np.where(rises, shares / 2, 0), axis=1)
    apart = 2 * np.arange(count)[:, None]  # so that one search serves all the rows
    wanted = np.linspace(0, 1, EDGES)[1:] * shares[:, -1:] * (1 - 1e-9) + 1e-12
    places = np.searchsorted((shares + apart).ravel(), wanted + apart) - apart // 2 * (length - 1)
    places = places.clip(0, length - 2)
    middles = sum(np.take_along_axis(values, places + k, axis=1) / 2 for k in (0, 1))
    middles = np.where(shares[:, -1:] > 0, middles, np.inf)
    return np.column_stack([np.full(count, -np.inf), middles])
