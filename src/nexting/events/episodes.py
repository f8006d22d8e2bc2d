"""Value prediction over episodes that run at the same time, such as the sessions of a server."""

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.sparse import Floats, Indices, SparseRows
from nexting.learners.value import ValueFunction
from nexting.models.waiting import Labels
from nexting.state import Saveable, array

Flags = NDArray[np.bool_]

UNLEARNED = -1  # the key of a state that is only to be predicted


class Episodes(Saveable):
    """Feeds a `ValueFunction`, which takes one episode at a time, from many that interleave.

    A state is predicted as it arrives, and kept. When its episode ends, with a reward, the states
    are learned from in order, as they stood. Every state has `active` indices and values.
    """

    keys: Indices = array("states", dtype=np.int64)
    indices: Indices = array("states", "active", dtype=np.int64)
    values: Floats = array("states", "active")

    def __init__(self, value: ValueFunction, width: int, active: int) -> None:
        self.value = value
        self.width = width
        self.allocate(states=0, active=active)

    def observe_many(self, indices: Indices, values: Floats, keys: Indices, ends: Labels) -> Floats:
        """The value of each state. `keys` name their episodes, and no key is used again.

        Each of `ends` comes after so many of these states. A reward of NaN drops the episode.
        """
        kept = len(self.keys)
        keys = np.concatenate([self.keys, keys])
        # The last row is the terminal state, which has no features.
        indices = np.vstack([self.indices, indices, np.zeros((1, indices.shape[1]), np.int64)])
        values = np.vstack([self.values, values, np.zeros((1, values.shape[1]))])
        rows, rewards, discounts, arriving = _schedule(keys, kept, ends)
        starts = np.arange(len(rows) + 1) * indices.shape[1]
        states = SparseRows(starts, indices[rows].ravel(), values[rows].ravel(), self.width)
        predictions = self.value.step_many(states, rewards, discounts, predict_only=arriving)
        waiting = np.flatnonzero((keys != UNLEARNED) & ~np.isin(keys, ends.keys))
        self.keys, self.indices, self.values = keys[waiting], indices[waiting], values[waiting]
        return predictions[arriving]


def _schedule(keys: Indices, kept: int, ends: Labels) -> tuple[Indices, Floats, Floats, Flags]:
    """One sequence of rows: each new state where it arrived, and each episode where it ended.

    Returns the rows, their rewards and discounts, and which of them are only to be predicted.
    """
    new = np.arange(kept, len(keys))
    ended = np.flatnonzero(np.isin(ends.keys, keys) & ~np.isnan(ends.y))
    by_key = ended[np.argsort(ends.keys[ended])]
    replayed = np.flatnonzero(np.isin(keys, ends.keys[ended]))
    their_end = by_key[np.searchsorted(ends.keys[by_key], keys[replayed])]

    rows = np.concatenate([new, replayed, np.full(len(ended), len(keys))])
    episode = np.concatenate([np.full(len(new), len(ends.keys)), their_end, ended])
    moment = np.concatenate([new - kept, ends.after[their_end], ends.after[ended]])
    rewards = np.concatenate([np.zeros(len(new) + len(replayed)), ends.y[ended]])

    order = np.lexsort((rows, episode, moment))
    rows, episode = rows[order], episode[order]
    goes_on = (np.diff(episode, prepend=-1) == 0) & (rows < len(keys))
    return rows, rewards[order], goes_on.astype(np.float64), order < len(new)
