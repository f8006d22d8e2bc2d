"""Coming averages of a few signals at one timescale, from two kinds of LSTD(λ).

The coming average less the current reading is the discounted sum of the signal's *changes*, so that
is the value that is learned. Its features are how far each signal stands from its own moving
averages, which makes it blind to levels and units. One LSTD for each signal sees that signal alone
at seven memories. Another sees every column at two, and its matrix serves all the signals. Each
signal then trusts the two by their recent error against what came true.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats, Indices
from nexting.features.scaling import clip, is_known
from nexting.learners.weights import Weights
from nexting.rules.lstd import GAIN, LSTD
from nexting.state import Saveable, array

MEMORIES = 7
SHARED_MEMORIES = (2, 6)
WARM_UP = 10  # readings; sensors often start with nonsense
LIMIT = 20.0  # changes and features are cut at this many spreads
TRUST = 3  # a member's weight is its recent error to the power of minus this

COLUMN = np.dtype(
    [(name, float) for name in ("level", "readings", "moves", "is_wild", "spread", "change")]
    + [(name, float, MEMORIES) for name in ("deviations", "x", "next_x")],
    align=True,
)
# `error` is Σ(return - value)² over recent rows, kept up to date by the trace `pending`.
MEMBER = np.dtype([(name, float) for name in ("value", "error", "pending")], align=True)


class ComingAverages(Saveable):
    """Reads `columns` numbers a row, and predicts those at the positions `signals`."""

    signals: Indices = array("predicted", dtype=np.int64)
    decays: Floats = array(MEMORIES)
    columns: Any = array("read", dtype=COLUMN)
    members: Any = array("predicted", 2, dtype=MEMBER)
    shared_weights: Floats = array("predicted", "shared features")
    shared_inputs: Floats = array(2, "shared features")

    def __init__(self, timescale: float, columns: int, signals: list[int]) -> None:
        slowest = max(1500.0, 20 * timescale)
        self.timescale, self.signals = float(timescale), np.array(signals, np.int64)
        self.decays = 1 - 1 / np.geomspace(2, slowest, MEMORIES)
        self.forgetting = 1 - 1 / (3 * slowest)
        self.own = Weights(LSTD(0.97, 3.0, self.forgetting), MEMORIES, copies=len(signals))
        self.shared = Weights(LSTD(0.95, 30.0, self.forgetting), 2 * columns)
        self.allocate(predicted=len(signals), read=columns, **{"shared features": 2 * columns})

    def _restore(self) -> None:
        widths = [state.width for state in (*self.own.rules, *self.shared.rules)]
        expected = [MEMORIES] * self.signals.size + [2 * self.columns.size]
        is_within = np.all((self.signals >= 0) & (self.signals < self.columns.size))
        if widths != expected or self.shared_inputs.shape[1] != widths[-1] or not is_within:
            raise ValueError("the coming averages' weights do not fit their columns")

    def learn_many(self, X: Floats) -> Floats:
        out = np.empty((len(X), self.signals.size))
        _learn_rows(
            (self.columns, self.decays, self.forgetting, 1 - 1 / self.timescale),
            self.own, self.shared.rules[0],
            self.shared_weights, self.shared_inputs, self.members, self.signals, X, out,
        )  # fmt: skip
        return out


@inline
def _read(column: Any, value: float, decays: Floats, forgetting: float) -> None:
    """Take in a reading. A missing one leaves the level as it was, and so does a lone wild one."""
    spread, deviations = column["spread"], column["deviations"]
    change = square = 0.0
    if is_known(value):
        is_wild = abs(value - column["level"]) > LIMIT * spread > 0
        if column["is_wild"] or not is_wild:
            change = value - column["level"] if column["readings"] >= WARM_UP else 0.0
            column["level"] = value
        column["is_wild"] = is_wild
        column["readings"] += 1
    change = clip(change, LIMIT * spread) if spread else change
    for m in range(MEMORIES):
        deviation = decays[m] * (deviations[m] + change)
        deviations[m] = deviation if abs(deviation) > 1e-12 * spread else 0.0
        square += deviation * deviation / MEMORIES
    if change:  # a stuck sensor must not wear its spread away
        column["moves"] += 1
        rate = max(1 / column["moves"], 1 - forgetting)
        spread = column["spread"] = math.sqrt(spread * spread + rate * (square - spread * spread))
    unit = 1 / spread if spread else 0.0
    column["change"] = change
    for m in range(MEMORIES):
        column["x"][m] = column["next_x"][m]
        column["next_x"][m] = clip(deviations[m] * unit, LIMIT)


@inline
def _judge(member: Any, value: float, change: float, discount: float, memory: float) -> float:
    """A member's recent error. Each TD error belongs to the return of every row before it."""
    delta = change + discount * value - member["value"]
    reach = 1 / (1 - discount * discount * memory)
    member["error"] = max(
        memory * member["error"] + delta * (reach * delta + 2 * member["pending"]), 0.0
    )
    member["pending"] = discount * memory * (member["pending"] + reach * delta)
    member["value"] = value
    return float(member["error"])


@inline
def _step(rule: Any, x: Floats, next_x: Floats, error: float, discount: float) -> None:
    signals = rule.signals
    signals.error, signals.previous_discount, signals.discount = error, discount, discount
    rule.apply(rule.rows, x.size, x, next_x, 0)


@kernel
def _learn_rows(
    signal: Any,
    own: Any,
    shared: Any,
    shared_weights: Floats,
    shared_inputs: Floats,
    members: Any,
    signals: Indices,
    X: Floats,
    out: Floats,
) -> None:
    columns, decays, forgetting, discount = signal
    memory = 1 - 4.5 * (1 - forgetting)
    x, next_x = shared_inputs[0], shared_inputs[1]
    for t in range(len(X)):
        for j in range(columns.size):
            _read(columns[j], X[t, j], decays, forgetting)
            for i, m in enumerate(SHARED_MEMORIES):
                x[2 * j + i], next_x[2 * j + i] = columns[j]["x"][m], columns[j]["next_x"][m]
        # With no error this moves only the matrix, and leaves the gain that every signal then uses.
        _step(shared, x, next_x, 0.0, discount)
        gain = shared.rows[GAIN, : x.size]
        for k in range(signals.size):
            column, w, state = columns[signals[k]], shared_weights[k], own.rules[k].rows
            change, spread = column["change"], column["spread"]
            combine(w, 1.0, w, change + discount * dot(w, next_x) - dot(w, x), gain)
            before, now = column["x"], column["next_x"]
            error = (change / spread if spread else 0.0) + discount * dot(state[0], now)
            _step(own.rules[k], before, now, error - dot(state[0], before), discount)

            # LSTD's matrix can pass close to singular, so members are held to the signal's range.
            bound = 0.0
            for m in range(MEMORIES):
                bound = max(bound, abs(column["deviations"][m]) + 2 * spread)
            alone, together = clip(spread * dot(state[0], now), bound), clip(dot(w, next_x), bound)
            alone_error = _judge(members[k, 0], alone, change, discount, memory)
            together_error = _judge(members[k, 1], together, change, discount, memory)
            trust = 1 / (1 + (alone_error / together_error) ** TRUST) if together_error else 0.0
            out[t, k] = column["level"] + trust * alone + (1 - trust) * together
