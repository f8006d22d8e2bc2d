"""The compiled loop over events: when each session is predicted, and when it is decided."""

import math
from typing import Any

import numpy as np

from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline, kernel, spliced
from nexting.compiler.sparse import Indices
from nexting.events.cells import (
    ATTEMPT,
    BASELINE,
    ENDS,
    HOLDS,
    OPENS,
    OUTCOME,
    TYPED,
    Text,
    paired,
)
from nexting.events.evidence import predict
from nexting.events.outcomes import (
    STEPS_LEARNED,
    decide,
    drop,
    label_oldest,
    learn_from,
    visitor_of,
    wait,
)
from nexting.events.signs import (
    FIRST,
    LATER,
    LOGGED_IN,
    NO_LOGIN,
    REFUSED_OFTEN,
    REFUSED_ONCE,
    SILENT,
    WITHIN,
    add_fields,
    add_past,
    campaign_of,
    remember_fields,
)
from nexting.events.tracker import (
    CLOSING,
    EXAMPLES,
    LONGEST_CLOSED,
    NONE,
    OLDEST_EXAMPLE,
    OLDEST_SESSION,
    SESSIONS,
    Tracker,
)

LONGEST_SESSION = 86_400.0  # seconds
MOST_HELD = 4  # events before the first prediction
OWNER_BITS = (1 << 31) - 1


@kernel
def follow(t: Tracker, events: Any, ids: Indices, cells: Any, text: Text, first: int) -> int:
    """Take events from `first` on, until a pause is due. Returns the place of the next."""
    for e in range(first, len(events)):
        if t.scored >= t.due:
            return e
        event, flags, t.event = events[e], events[e]["flags"], e
        t.events += 1
        _pass_time(t, event["time"])
        row, t.clock[e] = t.row_of[ids[e]], t.now
        if t.within and row != NONE and _has_lapsed(t, row, event["time"]):
            drop(t, row, 0.0)
        if row == NONE or t.sessions[row]["gone"]:
            if not flags & OPENS or (flags & ENDS and not flags & OUTCOME):
                t.orphans += 1
                continue
            row = t.row_of[ids[e]] = _begin(t, event, NONE)
        elif t.within and t.now - t.sessions[row]["began"] > max(LONGEST_SESSION, t.within):
            row = t.row_of[ids[e]] = _begin(t, event, row)
        t.rows[e] = row
        session, own = t.sessions[row], cells[event["start"] : event["stop"]]
        visitor = t.visitors[visitor_of(t, session)]
        if event["client"]:
            session["client"] = visitor["client"] = event["client"]
        is_early = not (flags & OUTCOME or session["decided"])
        if flags & BASELINE and math.isnan(session["baseline_at"]) and is_early:
            session["baseline_at"] = event["time"]
        is_asking = not flags & (OUTCOME | ENDS) and (t.within > 0 or not session["decided"])
        if is_asking:
            _ask(t, row, visitor, event, own, text)
        _remember(session, visitor, event, own, is_asking)
        if flags & OUTCOME:
            _escalate(t, row, visitor, event["time"])
        if flags & ENDS:
            _close(t, row)
    return len(events)


@spliced
def _pass_time(t: Tracker, time: float) -> None:
    """The log's clock is the median of the last three times, so that one wild date is harmless."""
    a, b = (t.recent_times[0], t.recent_times[1]) if t.events > 1 else (time, time)
    t.recent_times[0], t.recent_times[1] = b, time
    median = max(min(a, b), min(max(a, b), time))
    t.now = median if median < t.now - max(LONGEST_SESSION, t.within) else max(t.now, median)
    places = t.places
    while t.within and places[OLDEST_EXAMPLE] < places[EXAMPLES]:
        example = t.examples[places[OLDEST_EXAMPLE]]
        if example["waits"]:
            if abs(t.now - example["time"]) <= t.within or abs(time - example["time"]) <= t.within:
                break
            if not example["is_labelled"]:
                label_oldest(t, example["session"], 0.0)
                if t.sessions[example["session"]]["oldest"] == NONE:
                    drop(t, example["session"], 0.0)
            if example["waits"]:
                learn_from(t, example)
        places[OLDEST_EXAMPLE] += 1
    while places[LONGEST_CLOSED] < places[CLOSING]:
        row = t.closing[places[LONGEST_CLOSED]]
        if not t.sessions[row]["gone"] and abs(time - t.sessions[row]["last_time"]) < t.lateness:
            break
        drop(t, row, 0.0)
        places[LONGEST_CLOSED] += 1


@inline
def _has_lapsed(t: Tracker, row: int, time: float) -> bool:
    """The clock is an event behind, so in a quiet log a key's own return may end its silence."""
    at = t.sessions[row]["oldest"]
    if time - t.sessions[row]["last_time"] <= t.within:
        return False
    while at != NONE and time - t.examples[at]["time"] > t.within:  # the last may have come late
        at = t.examples[at]["next"]
    return bool(at == NONE)


@spliced
def _begin(t: Tracker, event: Any, before: int) -> int:
    """A key that never falls silent gets a new session each day, which takes on what waits."""
    row, time = int(t.places[SESSIONS]), event["time"]
    session = t.sessions[row]
    session["opening"] = session["oldest"] = session["newest"] = NONE
    if before != NONE:
        old = t.sessions[before]
        session["oldest"], session["newest"] = old["oldest"], old["newest"]
        session["waiting"] = old["waiting"]
        at, old["oldest"], old["newest"] = old["oldest"], NONE, NONE
        while at != NONE:
            t.examples[at]["session"], at = row, t.examples[at]["next"]
        drop(t, before, 0.0)
    _expire(t, time)
    session["number"], session["key"], session["address"] = t.begun, event["key"], event["address"]
    session["began"] = session["last_time"] = time
    session["alerted_at"] = session["baseline_at"] = session["decided_at"] = np.nan
    visitor = t.visitors[visitor_of(t, session)]
    visitor["count"] += 1
    visitor["open"] += 1
    session["visit"], session["ending"] = visitor["count"], SILENT
    session["pause"], session["risk"] = abs(time - visitor["last_time"]), np.nan
    session["client"] = visitor["client"] if t.within else 0
    visitor["touched"], visitor["last_time"] = t.begun, time
    t.begun, t.open, t.places[SESSIONS] = t.begun + 1, t.open + 1, row + 1
    return row


@spliced
def _expire(t: Tracker, time: float) -> None:
    """Make room for one more session, and drop those that have been open too long."""
    while t.places[OLDEST_SESSION] < t.places[SESSIONS]:
        oldest = t.sessions[t.places[OLDEST_SESSION]]
        is_recent = t.within > 0 or abs(time - oldest["began"]) < LONGEST_SESSION
        if not oldest["gone"] and is_recent and t.open < t.most_open:
            break
        t.expired += not oldest["decided"]
        # Under `within`, to give these no label would teach that every key escalates.
        drop(t, t.places[OLDEST_SESSION], 0.0 if t.within else np.nan)
        t.places[OLDEST_SESSION] += 1


@spliced
def _ask(t: Tracker, row: int, visitor: Any, event: Any, cells: Any, text: Text) -> None:
    """Make the event's example. One that is held only keeps its terms, for the first prediction."""
    session, maker = t.sessions[row], t.maker
    asks = LATER if session["predicted"] else 0 if event["flags"] & HOLDS else FIRST
    if not asks and session["steps"] >= MOST_HELD:
        return
    kind = WITHIN if t.within else asks or FIRST
    is_later = kind == LATER
    maker.begin(event["kind"] + 1 if is_later else 0)
    while asks == FIRST and not t.within and session["oldest"] != NONE:
        held = t.examples[session["oldest"]]
        for term in maker.terms[held["start"] + 1 : held["stop"]]:
            maker.append(term["sign"], term["value"])
        label_oldest(t, row, np.nan)
    add_fields(maker, cells, text)
    at = _new_example(t, row, event)
    example = t.examples[at]
    if asks:
        if asks == FIRST:
            session["predicted"], session["steps"], session["opening"] = True, 0, at
            session["endings"] = visitor["endings"]
            session["ending"] = max(session["ending"], NO_LOGIN)
        add_past(maker, kind, session, visitor, event)
        terms, before = maker.terms[maker.start : maker.count], session["risk"]
        example["risk"], example["base_rate"] = predict(
            maker.model, terms, example["owner"], before if is_later else np.nan
        )
        session["risk"], t.asked[t.event] = example["risk"], at
        if not (is_later or session["decided"]):
            session["campaign"] = campaign_of(maker, session["client"])
        example["client"], example["campaign"] = session["client"], session["campaign"]
        example["is_early"] = not session["decided"]
    example["asks"], example["start"], example["stop"] = asks, maker.start, maker.count
    if t.within or session["steps"] <= STEPS_LEARNED:
        size = maker.count - maker.start
        # Sampled well before the room runs out, or the examples learned would come in waves.
        is_sampled = 4 * t.waiting * size * uniform(0, t.events, 0) < t.most_waiting_terms
        has_room = t.waiting_terms + size <= t.most_waiting_terms
        example["teaches"] = has_room and (is_sampled or not t.within)
        wait(t, at)
        example["teaches"] &= example["waits"]
        t.waiting_terms += size * example["teaches"]
        t.unlearned += asks > 0 and not example["teaches"]


@inline
def _new_example(t: Tracker, row: int, event: Any) -> int:
    at = int(t.places[EXAMPLES])
    example, t.places[EXAMPLES] = t.examples[at], at + 1
    example["number"], example["session"], example["next"] = t.events, row, NONE
    example["owner"] = t.sessions[row]["number"] & OWNER_BITS
    example["kind"], example["time"] = event["kind"], event["time"]
    return at


@spliced
def _remember(session: Any, visitor: Any, event: Any, cells: Any, was_asked: bool) -> None:
    flags = event["flags"]
    if was_asked:
        if session["predicted"] and session["ending"] == NO_LOGIN and not flags & ATTEMPT:
            session["earlier"] = paired(session["earlier"], event["details"])
        session["steps"] += 1
    if flags & (ATTEMPT | BASELINE) and was_asked:
        visitor["earlier_credentials"] = visitor["credentials"]
        visitor["username"] = event["username"]
        visitor["credentials"] = paired(event["username"], event["password"])
        refused = REFUSED_ONCE if session["ending"] == NO_LOGIN else REFUSED_OFTEN
        session["ending"] = max(session["ending"], LOGGED_IN if flags & BASELINE else refused)
    if flags & TYPED:
        session["commands"] += 1
        session["sequence"] = paired(session["sequence"] + 1, event["command"])
    if not session["closed_at"]:
        session["last_time"] = event["time"]
    session["previous"] = event["kind"]
    session["kinds"] |= 1 << event["kind"] % 61
    if session["predicted"]:
        remember_fields(visitor, cells)


@spliced
def _escalate(t: Tracker, row: int, visitor: Any, time: float) -> None:
    session = t.sessions[row]
    while session["oldest"] != NONE:
        is_late = t.within > 0 and time - t.examples[session["oldest"]]["time"] > t.within
        label_oldest(t, row, 0.0 if is_late else 1.0)
    visitor["escalated_at"] = time
    session["outcomes"] += 1
    if not session["decided"]:
        session["decided_at"] = time
    decide(t, row, 1.0)
    if t.within:  # the session ends when this has waited its time
        at = int(t.places[EXAMPLES])
        t.examples[at]["session"], t.examples[at]["next"], t.examples[at]["time"] = row, NONE, time
        t.places[EXAMPLES] += 1
        wait(t, at)


@spliced
def _close(t: Tracker, row: int) -> None:
    session = t.sessions[row]
    if not t.lateness or session["decided"] or session["ending"] != LOGGED_IN:
        drop(t, row, 0.0)
    elif not session["closed_at"]:
        session["closed_at"], t.closing[t.places[CLOSING]] = t.events, row
        t.places[CLOSING] += 1
