"""Plans: the orders of events that make up learning at once, at a horizon, or from late labels."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.models.events import ACTION, FORECAST, LABEL, OBSERVE, ROW, SLOT, UNMATCHED
from nexting.models.forecaster import NOW
from nexting.state import Saveable

Plan = tuple[Indices, Floats]  # the events, and the label of each


class Labels(NamedTuple):
    """Labels that arrive among a batch of rows. Label j comes once `after[j]` rows have."""

    after: Any
    keys: Any
    y: Any


def plan_at_once(y: Floats) -> Plan:
    plan = np.empty((y.size, 3), np.int64)
    plan[:, ACTION], plan[:, SLOT], plan[:, ROW] = (
        FORECAST | OBSERVE | LABEL,
        NOW,
        np.arange(y.size),
    )
    return plan, y


def plan_at_horizon(y: Floats, horizon: int, rows_before: int) -> Plan:
    """Each target labels the example of `horizon` rows ago, whose slot its own row then takes."""
    t = np.arange(y.size)
    plan = np.empty((y.size, 2, 3), np.int64)
    plan[:, :, ACTION] = LABEL, FORECAST | OBSERVE
    plan[:, :, SLOT], plan[:, :, ROW] = (1 + (rows_before + t) % horizon)[:, None], t[:, None]
    plan[: max(horizon - rows_before, 0), 0, ACTION] = FORECAST | LABEL | UNMATCHED
    return plan.reshape(-1, 3), np.repeat(y, 2)


class Waiting(Saveable):
    """The slot of each key whose label has not come, oldest first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.slots: OrderedDict[Hashable, int] = OrderedDict()
        self.free: list[int] = []
        self.dropped = self.unknown = 0

    @property
    def needed(self) -> int:
        """How many slots the examples take, the one that never waits included."""
        return 1 + len(self.slots) + len(self.free)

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
                events += FORECAST | OBSERVE, self._admit(keys[t]), t
                labels.append(math.nan)
                t += 1
            if label is None:
                break
            if (slot := self.slots.pop(key, None)) is None:
                self.unknown += 1
                continue
            self.free.append(slot)
            events += LABEL, slot, 0
            labels.append(label)
        return np.array(events, np.int64).reshape(-1, 3), np.array(labels, np.float64)

    def _admit(self, key: Hashable) -> int:
        slots = self.slots
        if key in slots:  # the newer prediction is the one that the label answers
            slots.move_to_end(key)
        elif len(slots) == self.limit:
            self.dropped += 1
            slots[key] = slots.popitem(last=False)[1]
        else:
            slots[key] = self.free.pop() if self.free else self.needed
        return slots[key]
