"""One row, as the encoder, the members and the head pass it among themselves."""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.native import at, view
from nexting.compiler.simd import combine
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct
from nexting.state import array

# A row starts with these two values, so that a context can use them as it does columns.
TICK, LAST_TARGET, FIRST_COLUMN = range(3)
NOTES = 64

# What a prediction knew. It is the first fields of an `Example`, in their order.
ORIGIN = np.dtype(
    [(name, np.int64) for name in ("series", "tick", "steps", "updates", "token_count")]
    + [(name, np.float64) for name in ("time", "offset", "start", "unit", "center")]
    + [(name, np.float64) for name in ("shift", "gain", "spread")],
    align=True,
)


class Example(Struct):
    """A member predicts a *score* for each output, which the head links to the target's mean.

    For a number, score and mean are the same, and a label is `offset + start + unit × target`.
    """

    series: int
    tick: int  # of the target, in the series' steps
    steps: int  # from the last known target to this one
    updates: int  # that the members had made when they predicted it, or -1
    token_count: int
    time: float  # of the target
    offset: float
    start: float
    unit: float  # 0 until there is one, and members then learn nothing
    center: float  # the score of a model that knows only the usual target
    shift: float  # shift + gain × score is in a frame that stands still, for the replay buffer
    gain: float
    spread: float  # the error's expected size, in the label's units
    slot: int = -1  # where it has just been kept
    # These are set when the label comes.
    y: float  # the label, less the offset
    target: float  # in units; or 0 or 1; or a class's number
    weight: float
    precision: float  # of the target, as far as the link does not say
    limit: float  # errors count in full up to this size
    error: float  # of the baseline
    is_glitch: bool
    has_jumped: bool  # the offset has moved since, so its errors are not what they seem

    origin: Indices = array(ORIGIN.itemsize // 8, dtype=np.int64)
    row: Floats = array("row", fill=np.nan)
    x: Floats = array("features")  # for linear members
    inputs: Floats = array("inputs", fill=np.nan)  # for the replay buffer
    tokens: Indices = array("tokens", dtype=np.int64)  # hashed words,
    token_columns: Indices = array("tokens", dtype=np.int64)  # and where each was
    lags: Floats = array("lags")
    trends: Floats = array("trends")
    baseline: Floats = array("outputs")  # the scores of the stage before the member's
    scores: Floats = array("voters", "outputs")
    votes: Floats = array("voters", "outputs")  # their means
    notes: Floats = array("voters", NOTES)  # what a member's `predict` leaves for its `learn`
    scratch: Floats = array("features")
    parts: Floats = array("row")  # of the prediction, by column
    z: Floats = array("encoded", dtype=np.float32)  # the inputs as the replay buffer encodes them,
    bins: Any = array("encoded", dtype=np.uint8)  # and the bin of each

    def __init__(self, **sizes: int) -> None:
        self.origin = self._memory[: ORIGIN.itemsize // 8]
        self.allocate(**sizes)

    @inline
    def likeliest(self) -> int:
        """The output with the greatest final vote, which is the one that is explained."""
        output = 0
        for k in range(self.baseline.size):
            output = k if self.votes[-1, k] > self.votes[-1, output] else output
        return output

    @inline
    def weight_at(self, error: float) -> float:
        """Huber's weight, times the example's own."""
        return self.weight * (self.limit / abs(error) if abs(error) > self.limit else 1.0)


class Slots(Struct):
    """Examples as they stood when predicted, each of which waits for its label."""

    origins: Any = array("slots", dtype=ORIGIN)
    rows: Floats = array("slots", "row", fill=np.nan)
    features: Floats = array("slots", "features")
    inputs: Floats = array("slots", "inputs", fill=np.nan)
    tokens: Indices = array("slots", "tokens", dtype=np.int64)
    token_columns: Indices = array("slots", "tokens", dtype=np.int64)
    lags: Floats = array("slots", "lags")
    votes: Floats = array("slots", "voters", "outputs")

    def __init__(self, **sizes: int) -> None:
        self.allocate(**sizes)

    @inline
    def exchange(self, slot: int, example: Example, keep: bool) -> None:
        """Keep an example in a slot, or else bring that slot's back."""
        origin = example.origin
        _copy(origin, view(at(self.origins, slot), origin.shape, origin), keep)
        _copy(example.row, self.rows[slot], keep)
        _copy(example.x, self.features[slot], keep)
        _copy(example.inputs, self.inputs[slot], keep)
        _copy(example.lags, self.lags[slot], keep)
        for voter in range(len(example.votes)):
            _copy(example.votes[voter], self.votes[slot, voter], keep)
        _copy(example.tokens, self.tokens[slot], keep)
        _copy(example.token_columns, self.token_columns[slot], keep)


@inline
def _copy(live: Any, kept: Any, keep: bool) -> None:
    source, destination = (live, kept) if keep else (kept, live)
    for i in range(live.size):
        destination[i] = source[i]


@inline
def copy(out: Floats, source: Floats) -> None:
    combine(out, 0.0, source, 1.0, source)
