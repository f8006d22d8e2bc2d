"""The blocks that a stream arrives in."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats
from nexting.errors import InputError

# A megabyte of inputs: enough that Python, which holds the GIL between blocks, hardly shows.
BLOCK_CELLS = 2**17
FEWEST_ROWS = 256  # a user's smaller blocks are joined
NEGLIGIBLE = 1e-9  # a return is known once the rewards still to come are discounted to this
MOST_WAITING = 2**27  # numbers in the rows that wait for their returns, which is a gigabyte


class Examples(NamedTuple):
    """Consecutive examples, as `learn_many` takes them.

    Args:
        X: A row for each.
        y: Their targets.

    >>> from nexting.tasks import SignFlips
    >>> nx.Linear(nx.LMS(), 20).learn_many(*SignFlips().sample(5)).shape
    (5,)
    """

    X: Floats
    y: Floats


class Transitions(NamedTuple):
    """Consecutive arrivals, as `step_many` takes them.

    Args:
        X: A row for each state that was arrived at.
        rewards, discounts: Those that arrived with it.

    >>> from nexting.tasks import BoyanChain
    >>> nx.ValueFunction(nx.TD(), 4).step_many(*BoyanChain().sample(5)).shape
    (5,)
    """

    X: Floats
    rewards: Floats
    discounts: Floats


class OffPolicyTransitions(NamedTuple):
    """`Transitions` under a behaviour policy.

    Args:
        ratios: π/b for the action that led to each. `step_many` takes them by name.

    >>> from nexting.tasks import Baird
    >>> *arrivals, ratios = Baird().sample(5)
    >>> nx.ValueFunction(nx.TDC(), 8).step_many(*arrivals, ratios=ratios).shape
    (5,)
    """

    X: Floats
    rewards: Floats
    discounts: Floats
    ratios: Floats


Block = TypeVar("Block", Examples, Transitions, OffPolicyTransitions)


def block_rows(width: int) -> int:
    """How many rows a block of this width should have."""
    return max(1, BLOCK_CELLS // width)


def cut(block: Block, rows: slice) -> Block:
    return type(block)(*(part[rows] for part in block))


def joined(blocks: Iterable[Block]) -> Block:
    if not (every := list(blocks)):
        raise InputError("The stream ended before its first row.")
    return type(every[0])(*map(np.concatenate, zip(*every, strict=True)))


def take(blocks: Iterable[Block], steps: int) -> Iterator[Block]:
    """Yield blocks up to `steps` rows in all, cutting the last one short."""
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}.")
    for block in blocks:
        yield cut(block, slice(steps))
        if (steps := steps - len(block.X)) <= 0:
            return


def unzipped(together: Iterator[Sequence[Block]], count: int) -> list[Iterator[Block]]:
    """Separate streams, from one that gives a block of each. `tee` would hold read blocks."""
    queues: list[deque[Block]] = [deque() for _ in range(count)]

    def stream(own: deque[Block]) -> Iterator[Block]:
        while True:
            for queue, block in zip(queues, () if own else next(together, ()), strict=False):
                queue.append(block)
            if not own:
                return
            yield own.popleft()

    return [stream(queue) for queue in queues]


def checked(stream: Iterable[Any], kinds: Sequence[Any], width: int, name: str) -> Iterator[Any]:
    """A user's stream of rows or blocks, as sound blocks of whichever of `kinds` it fits."""
    waiting, count = [], 0
    for given in stream:
        block = _as_block(given, kinds, width, name)
        waiting.append(block)
        kinds, count = [type(block)], count + len(block.X)
        if count >= min(FEWEST_ROWS, block_rows(width)):
            yield _sound(joined(waiting), name)
            waiting, count = [], 0
    if count:
        yield _sound(joined(waiting), name)


def _as_block(given: Any, kinds: Sequence[Any], width: int, name: str) -> Any:
    """It is a copy, since a stream may use its arrays again. One number serves for all rows."""
    try:
        (kind,) = (each for each in kinds if len(each._fields) == len(given))
        X, *signals = (np.array(part, np.float64, order="C") for part in given)
        X = X[None] if X.shape == (width,) else X
        if X.shape[1:] == (width,):
            return kind(X, *(np.broadcast_to(part, len(X)) for part in signals))
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"{name}'s stream must yield ({', '.join(kinds[0]._fields)}): a row of {width} numbers, or "
        f"an array of such rows, and a number for each. It gave {given!r:.80}."
    )


def _sound(block: Any, name: str) -> Any:
    for field, values in block._asdict().items():
        if not np.isfinite(values).all():
            raise InputError(f"{name}'s stream has missing or infinite values in {field}.")
        if field in ("discounts", "ratios") and values.min() < 0:
            raise InputError(f"{name}'s stream has {field} below 0.")
        if field == "discounts" and values.max() > 1:
            raise InputError(f"{name}'s stream has discounts above 1.")
    return block


def with_returns(blocks: Iterable[Transitions]) -> Iterator[tuple[Transitions, Floats]]:
    """The rows again, once enough has followed to know their returns, and with those."""
    waiting: list[Transitions] = []
    count = due = 0
    for block in blocks:
        if len(block) > len(Transitions._fields):
            raise InputError(
                "Off-policy returns are not the target's, so the task needs values_of."
            )
        waiting.append(block)
        count += len(block.X)
        if count >= due:
            rest = yield from _scored(joined(waiting))
            waiting, count = [rest], len(rest.X)
            due = 2 * count  # so that no row is gone over many times
            if rest.X.size > MOST_WAITING:
                raise InputError(
                    f"{count:,} rows are waiting for their returns. End episodes with a discount "
                    "of 0, or give the task a values_of method."
                )
    if waiting:
        yield from _scored(joined(waiting))


def _scored(block: Transitions) -> Any:
    """Yield the rows whose returns are known, if there are any, and return the others."""
    if known := known_returns(block.discounts, NEGLIGIBLE):
        yield cut(block, slice(known)), returns_of(block.rewards, block.discounts)[:known]
    return cut(block, slice(known, None))


def known_returns(discounts: Floats, negligible: float) -> int:
    """How many rows have had all of their return but that share."""
    return int((np.cumprod(discounts[:0:-1]) <= negligible).sum())


def returns_of(rewards: Floats, discounts: Floats) -> Floats:
    """The discounted sum of the rewards that follow each row."""
    returns = np.zeros(len(rewards))
    _discount_backwards(rewards, discounts, returns)
    return returns


@kernel
def _discount_backwards(rewards: Floats, discounts: Floats, returns: Floats) -> None:
    for t in range(returns.size - 1, 0, -1):
        returns[t - 1] = rewards[t] + discounts[t] * returns[t]
