"""Plans: the orders of events that make up learning at once, at a horizon, or from late labels."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.models.events import EVENT, IN_ORDER, KEEP, LABEL, MATCH, OBSERVE, PREDICT, RECALL
from nexting.state import Saveable

NO_WEIGHTS = np.zeros(0)
ASK, LEARN = PREDICT | IN_ORDER, PREDICT | OBSERVE | LABEL | IN_ORDER
AT_HORIZON = MATCH | LABEL, PREDICT | KEEP | OBSERVE


class Labels(NamedTuple):
    """Labels that arrive among a batch of rows. Label j comes once `after[j]` rows have."""

    after: Any
    keys: Any
    y: Any


class Plan(NamedTuple):
    events: Any
    labels: Floats  # for each event
    weights: Floats = NO_WEIGHTS


def each_row(actions: Sequence[int], y: Floats, weights: Floats = NO_WEIGHTS) -> Plan:
    """These events for each row in turn."""
    events = np.zeros((y.size, len(actions)), EVENT)
    events["action"], events["row"] = actions, np.arange(y.size)[:, None]
    return Plan(events.ravel(), np.repeat(y, len(actions)), np.repeat(weights, len(actions)))


class Waiting(Saveable):
    """The slot of each key whose label has not come, oldest first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.slots: OrderedDict[Hashable, int] = OrderedDict()
        self.free: list[int] = []
        self.dropped = self.unknown = 0

    def _restore(self) -> None:
        if sorted([*self.slots.values(), *self.free]) != [*range(1, self.needed)]:
            raise ValueError("the waiting keys do not fit their slots")

    @property
    def needed(self) -> int:
        """How many slots the examples take. The first is never used."""
        return 1 + len(self.slots) + len(self.free)

    def most_needed(self, rows: int, after: Sequence[int]) -> int:
        """At any time among so many more rows, were every label's key known."""
        peaks = (count - labels for labels, count in enumerate([*after, rows]))
        return max(self.needed, 1 + min(len(self.slots) + max(peaks), self.limit))

    def plan(
        self,
        keys: Sequence[Hashable],
        after: Sequence[int],
        labelled: Sequence[Hashable],
        y: Floats,
    ) -> Plan:
        events: list[int] = []
        labels: list[float] = []
        t = 0
        for rows, key, label in zip(
            [*after, len(keys)], [*labelled, None], [*y.tolist(), None], strict=True
        ):
            while t < rows:
                events += PREDICT | KEEP | OBSERVE, self.admit(keys[t]), t
                labels.append(math.nan)
                t += 1
            if label is None:
                break
            if key not in self.slots:
                self.unknown += 1
                continue
            events += RECALL | LABEL, self.release(key), 0
            labels.append(label)
        return Plan(np.array(events, np.int64).view(EVENT), np.array(labels, np.float64))

    def admit(self, key: Hashable) -> int:
        slots = self.slots
        if key in slots:  # the newer prediction is the one that the label answers
            slots.move_to_end(key)
        elif len(slots) == self.limit:
            self.dropped += 1
            slots[key] = slots.popitem(last=False)[1]
        else:
            slots[key] = self.free.pop() if self.free else self.needed
        return slots[key]

    def release(self, key: Hashable) -> int:
        self.free.append(self.slots.pop(key))
        return self.free[-1]
