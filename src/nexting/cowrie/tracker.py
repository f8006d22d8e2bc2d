"""Follows interleaved sessions, and the addresses that they come from, from batch to batch."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.cowrie.events import Events
from nexting.cowrie.kinds import BANNER, IDS, MALFORMED, UNKNOWN, Outcome
from nexting.cowrie.sessions import COUNTS, NONE, PLACES, SESSION, VISITOR, Work, Workspace, follow
from nexting.cowrie.trajectory import PARTS
from nexting.state import Saveable, array

MOST_OPEN = 20_000
MOST_VISITORS = 1 << 16


class Tracker(Saveable):
    sessions: Any = array("open_sessions", dtype=SESSION)
    visitors: Any = array("most_visitors", dtype=VISITOR)
    counts: Any = array(1, dtype=COUNTS)

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.most_visitors = MOST_VISITORS
        self.allocate(open_sessions=0)
        self.malformed = self.unknown = 0

    def _restore(self) -> None:
        self.check_shapes({"open_sessions": self.count("open")})

    def count(self, name: str) -> int:
        return int(self.counts[0][name])

    def known(self, events: Events) -> Events:
        """Those that can be followed. The others are counted."""
        kinds = events["kind"]
        self.malformed += int(np.count_nonzero(kinds == MALFORMED))
        self.unknown += int(np.count_nonzero(kinds == UNKNOWN))
        return events if np.all(kinds >= 0) else events.compress(kinds >= 0)

    def follow(self, events: Events) -> Work:
        """Once the models have added their part to the sessions, hand those back to `keep`."""
        kept = len(self.sessions)
        keys = np.concatenate([self.sessions["key"], events["session"]])
        ids = np.unique(keys, return_inverse=True)[1]
        workspace = self._workspace(ids, len(events), int(np.sum(events["kind"] <= BANNER)))
        escalates = np.array([name in self.outcome.ids for name in IDS])
        follow(events, ids[kept:], escalates, self.outcome.lateness, MOST_OPEN, workspace)
        work, places = workspace.work, workspace.places[0]
        return work._replace(
            sessions=work.sessions[: places["sessions"]], decided=work.decided[: places["decided"]]
        )

    def keep(self, work: Work) -> None:
        self.sessions = work.sessions.compress(~work.sessions["gone"])

    def _workspace(self, ids: Indices, events: int, beginnings: int) -> Workspace:
        kept = len(self.sessions)
        sessions = np.zeros(kept + beginnings, SESSION)
        sessions[:kept] = self.sessions
        row_of = np.full(len(ids), NONE)
        row_of[ids[:kept]] = np.arange(kept)
        closed_at = self.sessions["closed_at"]
        closing = np.argsort(closed_at)[np.count_nonzero(closed_at == 0) :]
        places = np.zeros(1, PLACES)
        places["sessions"], places["closing"] = kept, len(closing)
        shapes = events, events, (events, PARTS), (len(sessions), 2)
        work = Work(sessions, *(np.zeros(shape, np.int64) for shape in shapes))
        closing = np.concatenate([closing, np.zeros(events, np.int64)])
        return Workspace(work, row_of, closing, self.visitors, self.counts, places)
