"""What a way of turning transitions into updates is, and the two loops that drive any of them."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

from nexting.compiler.entry import as_row
from nexting.compiler.generic import Generic
from nexting.compiler.jit import inline, kernel
from nexting.compiler.rows import Row, Rows, for_prediction, prefetch_rows, row_at
from nexting.compiler.sparse import Floats
from nexting.compiler.step import aligned
from nexting.learners.weights import Weights
from nexting.state import array

LEARNED, DIVERGED, FULL = range(3)


class Method(Generic):
    """Teaches `core` from a stream of states. A subclass has the `@inline` method

        arrive(x, rewards, discounts, ratios)

    which sets `values` for x from before learning, and returns one of the three outcomes above. The
    last three arguments are numbers, or arrays with one for each prediction. After FULL, nothing
    has changed: call `grow`, and then again. For a single prediction,

        criticize(x, reward, discount)

    is `arrive`, and also returns the one-step TD error from before learning.
    """

    core: Weights
    takes_ratios: bool
    first: int  # this object serves predictions `first` to `end` - 1
    end: int
    values: Floats = array("predictions")

    reach: ClassVar[int] = 1  # roughly, the steps for which a sparse feature goes on learning

    def __init__(self, core: Weights) -> None:
        self.core, self.end, self.values = core, core.outputs.size, aligned(core.outputs.size)
        self.takes_ratios = all("ratio" in state.compiled.reads for state in core.rules)

    if TYPE_CHECKING:

        def arrive(self, x: Row, rewards: Any, discounts: Any, ratios: Any) -> int: ...

        def criticize(self, x: Row, reward: float, discount: float) -> tuple[int, float]: ...

    @inline
    def accepts(self, rewards: Any, discounts: Any, ratios: Any) -> bool:
        core, is_sound = self.core, True
        for k in range(self.values.size):
            reward, discount = for_prediction(rewards, k), for_prediction(discounts, k)
            ratio = for_prediction(ratios, k)
            is_sound &= 0 <= discount <= 1 and abs(reward) <= core.largest_target
            is_sound &= ratio == 1 or (self.takes_ratios and 0 <= ratio <= core.largest_target)
            is_sound &= not core.logistic or (reward >= 0 and reward + discount <= 1)
        return is_sound

    @inline
    def is_full(self) -> bool:
        """Whether it must `grow` before another state can arrive."""
        return False

    @inline
    def clear_trace(self, feature: int) -> None:
        """That of one weight of the first prediction, if it keeps any."""

    @property
    def held(self) -> int:
        """How many numbers it holds, beyond a few rows."""
        return 0

    @property
    def state_size(self) -> int:
        """The length of the dense state that an input leads to."""
        return self.core.memory.size or self.core.inputs.row_size

    def end_episode(self, like: Row) -> bool:
        """Let nothing lead on from the last state. `like` is any row. False on divergence."""
        raise NotImplementedError

    def grow(self, entries: int) -> None:
        """Make room for one more state, which has so many entries if it is sparse."""
        raise NotImplementedError

    def shares(self) -> list[Self]:
        """Objects that each serve some of the predictions, for threads. The first is this one."""
        return [self]

    def restore(self, saved: dict[str, Any]) -> None:
        """Take on what `__getstate__` gave."""
        raise NotImplementedError


@kernel
def step_one(method: Method, given: Any, rewards: Any, discounts: Any, ratios: Any) -> float:
    """The first value of a row; NaN on divergence; infinite for bad input, or if it must `grow`."""
    x = as_row(given)
    if not (method.accepts(rewards, discounts, ratios) and method.core.accepts(x)):
        return math.inf
    outcome = method.arrive(x, rewards, discounts, ratios)
    if outcome == LEARNED and abs(method.values[0]) < math.inf:
        return float(method.values[0])
    return math.inf if outcome == FULL else math.nan


@kernel
def step_rows(
    method: Method, X: Rows, signals: Any, only_predict: Any, out: Floats, start: int, check: bool
) -> int:
    """Returns the row at which it must `grow`, or else their count; -1 for a bad row or divergence.

    `signals` are the rewards, discounts and ratios. The last two may have one row, or one column.
    """
    rewards, discounts, ratios = signals
    for t in range(start, len(out)):
        x = row_at(X, t)
        prefetch_rows(x)
        if check and not method.core.accepts(x):
            return -1
        if only_predict.size and only_predict[t]:
            method.core.peek(x, out[t])
            continue
        discount, ratio = discounts[min(t, len(discounts) - 1)], ratios[min(t, len(ratios) - 1)]
        outcome = method.arrive(x, rewards[t], discount, ratio)
        if outcome != LEARNED:
            return t if outcome == FULL else -1
        for k in range(method.first, method.end):
            out[t, k] = method.values[k]
            if not abs(out[t, k]) < math.inf:
                return -1
    return len(out)
