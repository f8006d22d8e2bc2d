"""The compiled loop over events: when each session is to be predicted, and when it is decided."""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Indices
from nexting.cowrie.events import SHOWN
from nexting.cowrie.kinds import ACCEPTED, BANNER, CLOSED, CONNECT, REFUSED
from nexting.cowrie.signs import (
    COLUMNS,
    ENDINGS_KEPT,
    ESCALATED,
    LOGGED_IN,
    NO_LOGIN,
    REFUSED_OFTEN,
    REFUSED_ONCE,
    SIGNS,
    SILENT,
    write_signs,
)
from nexting.cowrie.trajectory import STEPS_LEARNED, write_step
from nexting.models.encoding.contexts import find
from nexting.models.encoding.crosses import crossed

LONGEST_SESSION = 86_400.0  # seconds
NONE = -1
FIRST, LATER = 1, 2  # what an event may ask for


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


SESSION = np.dtype(
    [
        *_fields("i8", "number key sensor port address subnet network banner"),
        *_fields("f8", "began pause closed label base_rate first_risk"),
        ("visit", "i8"),  # of its address
        ("closed_at", "i8"),  # the count of events when it closed, if it awaits a late one
        ("ending", "i8"),  # how far it has got
        ("previous", "i8"),  # the kind of its last event
        ("client", "i8"),  # a digest of what the client has said of itself
        ("steps", "i8"),
        *_fields("?", "predicted decided gone alerted"),
        ("signs", "i8", len(SIGNS)),  # what the first prediction was made from,
        ("contributions", "f4", len(COLUMNS)),  # and what each column added to its log odds
        ("kinds", "u1", STEPS_LEARNED),  # its later events,
        ("risks", "f4", STEPS_LEARNED),  # and the risk after each
        ("banner_text", "u1", SHOWN["version"]),
    ]
)
VISITOR = np.dtype(  # an address's past. `find` forgets those seen least lately and least often.
    [
        ("key", "u8"),
        *_fields("f8", "touched count last_time"),
        *_fields("i8", "endings username credentials earlier_credentials"),
    ]
)
COUNTS = np.dtype(_fields("i8", "events orphans begun open labelled escalated expired"))
# Places in the arrays of one batch: the ends of what is filled, and the fronts of the two queues.
PLACES = np.dtype(_fields("i8", "event sessions decided closing oldest longest_closed"))


class Work(NamedTuple):
    """What a batch of events asks of the models. Nothing in it depends on a prediction."""

    sessions: Any  # in the order that they began
    asked: Indices  # for each event: 0, FIRST or LATER,
    rows: Indices  # its session's row,
    steps: Indices  # and if LATER, the session's state
    decided: Indices  # each predicted session whose outcome came, and the event before which it did


class Workspace(NamedTuple):
    """All that the loop reads and writes, but for the events."""

    work: Work
    row_of: Indices  # for each distinct session id in this batch
    closing: Indices  # the rows of closed sessions that await a late event
    visitors: Any
    counts: Any
    places: Any


@kernel
def follow(
    events: Any, ids: Indices, escalates: Any, lateness: float, most_open: int, workspace: Workspace
) -> None:
    """`ids` numbers each event's session from 0, and `escalates` says which kinds are outcomes."""
    counts, places, sessions = workspace.counts[0], workspace.places[0], workspace.work.sessions
    for e in range(len(events)):
        event, kind, places["event"] = events[e], events[e]["kind"], e
        counts["events"] += 1
        _finish_closing(workspace, event["time"], lateness)
        row = workspace.row_of[ids[e]]
        if row == NONE or sessions[row]["gone"]:
            if kind != CONNECT and kind != BANNER:
                counts["orphans"] += 1
                continue
            _expire(workspace, event["time"], most_open)
            row = workspace.row_of[ids[e]] = _begin(workspace, event)
        workspace.work.rows[e] = row
        if kind == CLOSED:
            _close(workspace, row, event["time"], lateness)
        elif escalates[kind]:
            _decide(workspace, row, 1.0)
        elif not sessions[row]["decided"] and (kind != CONNECT or event["telnet"]):
            _advance(workspace, sessions[row], event)


@kernel
def _visitor(workspace: Workspace, session: Any) -> int:
    """The place of the session's address, which starts afresh if it is new or was forgotten."""
    key = np.uint64(session["address"] + 1)
    place = find(workspace.visitors, key)
    if place < 0:
        place = -1 - place
        new = workspace.visitors[place]
        new["key"], new["touched"], new["count"], new["last_time"] = key, session["number"], 0, 0
        new["endings"] = 0
        new["username"] = new["credentials"] = new["earlier_credentials"] = NONE
    return place


@inline
def _begin(workspace: Workspace, event: Any) -> int:
    counts, row = workspace.counts[0], int(workspace.places[0]["sessions"])
    session = workspace.work.sessions[row]
    session["number"], session["key"] = counts["begun"], event["session"]
    session["sensor"], session["port"] = event["sensor"], event["port"]
    session["address"], session["subnet"] = event["address"], event["subnet"]
    session["network"], session["began"] = event["network"], event["time"]
    visitor = workspace.visitors[_visitor(workspace, session)]
    visitor["count"] += 1
    session["visit"], session["ending"] = visitor["count"], SILENT
    session["pause"] = abs(event["time"] - visitor["last_time"])
    visitor["touched"], visitor["last_time"] = session["number"], event["time"]
    counts["begun"] += 1
    counts["open"] += 1
    workspace.places[0]["sessions"] += 1
    return row


@inline
def _advance(workspace: Workspace, session: Any, event: Any) -> None:
    """The first prediction comes at the banner, or at whatever comes in its place."""
    counts, e, kind = workspace.counts[0], workspace.places[0]["event"], event["kind"]
    visitor = workspace.visitors[_visitor(workspace, session)]
    if not session["predicted"]:
        workspace.work.asked[e] = FIRST
        session["predicted"], session["banner"], session["ending"] = True, event["banner"], NO_LOGIN
        session["base_rate"] = (counts["escalated"] + 0.5) / (counts["labelled"] + 1)
        write_signs(session, visitor)
    else:
        workspace.work.asked[e] = LATER
        if kind < REFUSED:
            session["client"] = crossed(session["client"], event["all_details"])
        write_step(session, event, workspace.work.steps[e])
        session["steps"] += 1
        session["previous"] = kind
    if kind in (REFUSED, ACCEPTED):
        visitor["earlier_credentials"] = visitor["credentials"]
        visitor["username"] = event["username"]
        visitor["credentials"] = crossed(event["username"], event["password"])
        refused = REFUSED_ONCE if session["ending"] == NO_LOGIN else REFUSED_OFTEN
        session["ending"] = max(session["ending"], LOGGED_IN if kind == ACCEPTED else refused)


@inline
def _close(workspace: Workspace, row: int, time: float, lateness: float) -> None:
    session, places = workspace.work.sessions[row], workspace.places[0]
    if not lateness or session["decided"] or session["ending"] != LOGGED_IN:
        _drop(workspace, row, 0.0)
    elif not session["closed_at"]:
        session["closed"], session["closed_at"] = time, workspace.counts[0]["events"]
        workspace.closing[places["closing"]] = row
        places["closing"] += 1


@inline
def _finish_closing(workspace: Workspace, time: float, lateness: float) -> None:
    places = workspace.places[0]
    while places["longest_closed"] < places["closing"]:
        row = workspace.closing[places["longest_closed"]]
        session = workspace.work.sessions[row]
        if not session["gone"] and abs(time - session["closed"]) < lateness:
            break
        _drop(workspace, row, 0.0)
        places["longest_closed"] += 1


@inline
def _expire(workspace: Workspace, time: float, most_open: int) -> None:
    """Make room for one more session, and drop those that have been open too long."""
    counts, places = workspace.counts[0], workspace.places[0]
    while places["oldest"] < places["sessions"]:
        oldest = workspace.work.sessions[places["oldest"]]
        recent = abs(time - oldest["began"]) < LONGEST_SESSION
        if not oldest["gone"] and recent and counts["open"] < most_open:
            break
        counts["expired"] += not oldest["decided"]
        _drop(workspace, places["oldest"], np.nan)
        places["oldest"] += 1


@inline
def _drop(workspace: Workspace, row: int, label: float) -> None:
    _decide(workspace, row, label)
    workspace.counts[0]["open"] -= not workspace.work.sessions[row]["gone"]
    workspace.work.sessions[row]["gone"] = True


@kernel
def _decide(workspace: Workspace, row: int, label: float) -> None:
    """The label is 1 if the session escalated, 0 if it did not, and NaN if none will come."""
    session, counts, places = workspace.work.sessions[row], workspace.counts[0], workspace.places[0]
    if session["decided"]:
        return
    session["decided"], session["label"] = True, label
    if label == label:
        visitor = workspace.visitors[_visitor(workspace, session)]
        ending = ESCALATED if label else session["ending"]
        visitor["endings"] = (8 * visitor["endings"] + ending) % 8**ENDINGS_KEPT
    if session["predicted"]:
        outcome = workspace.work.decided[places["decided"]]
        outcome[0], outcome[1] = row, places["event"]
        places["decided"] += 1
        counts["labelled"] += label == label
        counts["escalated"] += label == 1
