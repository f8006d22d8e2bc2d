"""The open sessions, their examples and their addresses' past, kept from batch to batch."""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Indices
from nexting.events.hashed import WithTables, fields, require_places
from nexting.events.signs import REMEMBERED, TERMS_OF_A_CELL, Terms
from nexting.state import array

MOST_VISITORS = 1 << 16
MOST_OPEN = 1 << 15
MOST_WAITING_TERMS, MOST_WAITING_EXAMPLES = 1 << 20, 1 << 16
NONE = -1

SESSION = np.dtype(
    [
        *fields("i8", "number key address client"),
        *fields("f8", "began last_time pause label"),
        *fields("f8", "alerted_at baseline_at decided_at"),  # times, or NaN
        *fields("f8", "first_risk risk"),  # and the latest
        *fields("i8", "visit endings"),  # of its address, as they were at its first prediction
        ("campaign", "i8"),
        ("opening", "i8"),  # the example of its first prediction
        ("closed_at", "i8"),  # the count of events when it closed, if it awaits a late one
        *fields("i8", "ending steps outcomes waiting"),  # how far it has got
        *fields("i8", "previous kinds"),  # the kind of its last event, and a bit for each so far
        ("earlier", "i8"),  # a digest of what it said of itself before any login
        *fields("i8", "commands sequence"),  # how many it has typed, and their digest
        *fields("i8", "oldest newest"),  # of its examples that wait, which are linked by `next`
        *fields("?", "predicted decided gone"),
    ]
)
EXAMPLE = np.dtype(
    [
        *fields("i8", "number owner session next"),
        *fields("i8", "start stop"),  # of its terms
        ("asks", "i8"),  # FIRST or LATER; 0 if it only holds terms, or marks a time
        *fields("i8", "kind client campaign"),
        *fields("f8", "time risk base_rate label weight"),
        *fields("?", "waits teaches is_labelled"),
        ("is_early", "?"),  # its session was not yet decided
    ]
)
VISITOR = np.dtype(  # an address's past. `find` forgets those seen least lately and least often.
    [
        ("key", "u8"),
        *fields("f8", "touched count first_time last_time escalated_at"),
        *fields("i8", "endings username credentials earlier_credentials client"),
        *fields("i8", "open ended escalations"),  # counts of sessions,
        *fields("i8", "since outcomes"),  # those since the last to escalate, and a bit for each
        ("steps", "i8"),  # of the last
        ("fields", "i8", REMEMBERED),  # each a field's code and the digest of its last value
    ]
)
# Things that happened before or at an event of the batch, each with a row of sessions or examples.
NOTE = np.dtype(fields("i8", "row event"))


class Work(NamedTuple):
    """What a batch of events came to."""

    sessions: Any  # in the order that they began
    examples: Any  # likewise
    terms: Any
    rows: Indices  # for each event: its session's, or NONE,
    asked: Indices  # and its example's if it was predicted, or NONE
    labelled: Any  # notes of examples
    decided: Any  # of sessions whose outcome came
    ended: Any  # of sessions that had typed commands


class Tracker(WithTables):
    """All that the compiled loop reads and writes, but for the events."""

    within: float
    lateness: float
    events: int
    orphans: int
    begun: int
    open: int
    expired: int
    labelled: int  # sessions that were predicted and decided,
    escalated: int  # and those of them that escalated
    unlearned: int  # examples, for want of room
    scored: int  # labels that count towards `due`,
    due: int  # at which the loop pauses
    waiting: int
    waiting_terms: int
    now: float  # by the log's clock
    recent_times: Any = array(2)
    maker: Terms
    sessions: Any = array("open_sessions", dtype=SESSION)
    examples: Any = array("waiting_examples", dtype=EXAMPLE)
    visitors: Any = array("most_visitors", dtype=VISITOR)
    most_open: int
    most_waiting: int
    most_waiting_terms: int
    # The rest is about one batch: the ends of what is filled, and the fronts of the queues.
    event: int
    places: Indices = array(9, dtype=np.int64, saved=False)
    row_of: Indices = array("ids", dtype=np.int64, saved=False)  # for each distinct key
    closing: Indices = array("queue", dtype=np.int64, saved=False)  # sessions that await lateness
    rows: Indices = array("batch", dtype=np.int64, saved=False)
    asked: Indices = array("batch", dtype=np.int64, saved=False)
    clock: Any = array("batch", saved=False)  # `now` at each event
    notes: Any = array(3, "notes", dtype=NOTE, saved=False)
    transient = ("event",)

    def __init__(self, within: float, lateness: float) -> None:
        self.within, self.lateness, self.maker = within, lateness, Terms(within > 0)
        self.most_visitors, self.most_open = MOST_VISITORS, MOST_OPEN
        self.most_waiting, self.most_waiting_terms = MOST_WAITING_EXAMPLES, MOST_WAITING_TERMS
        self.most_waiting_terms //= 2 if within else 1  # where they are sampled
        self.allocate(open_sessions=0, waiting_examples=0)

    def _restore(self) -> None:
        self.check_shapes({"open_sessions": self.open, "waiting_examples": self.waiting})
        examples, sessions = self.examples, self.sessions
        require_places(examples["session"][~examples["is_labelled"]], len(sessions))
        require_places(np.r_[examples["start"], examples["stop"]], self.maker.count + 1)
        links = np.r_[examples["next"], sessions["opening"], sessions["oldest"], sessions["newest"]]
        require_places(links, len(examples), NONE)
        if np.any((examples["next"] != NONE) & (examples["next"] <= np.arange(len(examples)))):
            raise ValueError("the examples are out of order")

    def make_room(self, records: Any) -> Indices:
        """For a batch of events. Returns a number for the key of each, counted from 0."""
        kept, count, maker = len(self.sessions), len(records), self.maker
        ids = np.unique(np.r_[self.sessions["key"], records["key"]], return_inverse=True)[1]
        self.row_of = np.full(len(ids), NONE)
        self.row_of[ids[:kept]] = np.arange(kept)
        closed_at = self.sessions["closed_at"]
        closing = np.argsort(closed_at)[np.count_nonzero(closed_at == 0) :]
        self.closing = _extended(closing, count)
        self.places[:] = 0
        self.places[[SESSIONS, EXAMPLES, CLOSING]] = kept, len(self.examples), len(closing)
        self.sessions, self.examples = (_extended(a, count) for a in (self.sessions, self.examples))
        # A held term is copied once, and stays in place while its example is the latest.
        cells = int((records["stop"] - records["start"]).sum())
        own = TERMS_OF_A_CELL * cells + (1 + maker.planned + REMEMBERED) * count
        maker.terms = _extended(maker.terms, 2 * own + maker.count)
        self.rows, self.asked = np.full(count, NONE), np.full(count, NONE)
        self.clock = np.zeros(count)
        self.notes = np.empty((3, max(len(self.sessions), len(self.examples))), NOTE)
        return ids[kept:]

    def work(self) -> Work:
        places = self.places
        notes = (self.notes[k, : places[k]] for k in (LABELLED, DECIDED, ENDED))
        sessions, examples = self.sessions[: places[SESSIONS]], self.examples[: places[EXAMPLES]]
        return Work(sessions, examples, self.maker.terms, self.rows, self.asked, *notes)

    def keep(self, work: Work) -> None:
        """Let go of what is over, and renumber the rest."""
        are_open, are_waiting = ~work.sessions["gone"], work.examples["waits"]
        sessions, examples = work.sessions[are_open], work.examples[are_waiting]
        new_place = np.append(np.cumsum(are_waiting) - 1, NONE)
        for links in sessions["opening"], sessions["oldest"], sessions["newest"], examples["next"]:
            links[:] = new_place[links]
        examples["session"] = (np.cumsum(are_open) - 1)[examples["session"]]
        for links in examples["session"], examples["next"]:
            links[examples["is_labelled"]] = NONE
        sizes = (examples["stop"] - examples["start"]) * examples["teaches"]
        stops = np.cumsum(sizes)
        places = np.repeat(examples["start"] - stops + sizes, sizes) + np.arange(sizes.sum())
        self.maker.terms, self.maker.count = work.terms.take(places), len(places)
        examples["start"], examples["stop"] = stops - sizes, stops
        self.sessions, self.examples, self.maker.start = sessions, examples, 0


LABELLED, DECIDED, ENDED, SESSIONS, EXAMPLES, CLOSING = range(6)
OLDEST_SESSION, OLDEST_EXAMPLE, LONGEST_CLOSED = range(6, 9)


def _extended(rows: Any, more: int) -> Any:
    """Pages that are never written take no memory."""
    longer = np.zeros(len(rows) + more, rows.dtype)
    longer[: len(rows)] = rows
    return longer
