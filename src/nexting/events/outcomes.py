"""Within the compiled loop: examples wait for their labels, and sessions enter their past."""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.events.cells import (
    paired,
)
from nexting.events.evidence import learn
from nexting.events.signs import (
    ENDINGS_KEPT,
    ESCALATED,
    FIRST,
    OUTCOMES_KEPT,
    REMEMBERED,
)
from nexting.events.tracker import (
    DECIDED,
    ENDED,
    LABELLED,
    NONE,
    Tracker,
)
from nexting.models.encoding.contexts import find

STEPS_LEARNED = 24  # of a session's later events, so that an endless one costs no more than others
BUSY = 100  # open sessions


@kernel
def visitor_of(t: Tracker, session: Any) -> int:
    """The place of the session's address, which starts afresh if it is new or was forgotten."""
    key = np.uint64(session["address"] + 1)
    place = find(t.visitors, key)
    if place < 0:
        place = -1 - place
        new = t.visitors[place]
        new["key"], new["touched"], new["first_time"] = key, session["number"], session["began"]
        new["count"] = new["last_time"] = new["endings"] = new["client"] = new["open"] = 0
        new["ended"] = new["escalations"] = new["since"] = new["outcomes"] = 0
        new["username"] = new["credentials"] = new["earlier_credentials"] = new["steps"] = NONE
        for i in range(REMEMBERED):
            new["fields"][i] = 0
    return place


@inline
def wait(t: Tracker, at: int) -> None:
    session = t.sessions[t.examples[at]["session"]]
    if t.waiting < t.most_waiting or session["oldest"] == NONE:
        if session["oldest"] == NONE:
            session["oldest"] = at
        else:
            t.examples[session["newest"]]["next"] = at
        session["newest"], t.examples[at]["waits"] = at, True
        t.examples[at]["weight"] = 1 / (1 + t.maker.model.crowding * session["waiting"])
        t.waiting, session["waiting"] = t.waiting + 1, session["waiting"] + 1


@inline
def _note(t: Tracker, what: int, row: int) -> None:
    note = t.notes[what, t.places[what]]
    note["row"], note["event"] = row, t.event
    t.places[what] += 1


@kernel
def label_oldest(t: Tracker, row: int, label: float) -> None:
    """The label is 1 if the outcome came, 0 if it did not, and NaN if none will be known.

    Under `within`, a yes comes sooner than a no. In a new or a busy log it is not learned until
    its time is up, or the model would meet a long run of yeses, and nothing else.
    """
    session = t.sessions[row]
    at = session["oldest"]
    example = t.examples[at]
    session["oldest"], example["label"] = example["next"], label
    if session["oldest"] == NONE:
        session["newest"] = NONE
    session["waiting"] -= 1
    if example["asks"]:
        _note(t, LABELLED, at)
        t.scored += label == label and (t.within > 0 or example["asks"] == FIRST)
    example["is_labelled"] = True
    if not (t.within and example["teaches"] and (t.open > BUSY or not t.maker.model.labels)):
        learn_from(t, example)


@kernel
def learn_from(t: Tracker, example: Any) -> None:
    example["waits"], t.waiting, y = False, t.waiting - 1, example["label"]
    t.waiting_terms -= (example["stop"] - example["start"]) * example["teaches"]
    if example["teaches"] and example["asks"] and y == y:
        period = int(example["time"] // t.within) if t.within else 0
        mark = 2 * paired(example["owner"] + 1, period) + int(y)
        terms = t.maker.terms[example["start"] : example["stop"]]
        learn(t.maker.model, terms, example, example["owner"], mark)


@kernel
def drop(t: Tracker, row: int, label: float) -> None:
    session = t.sessions[row]
    if session["gone"]:
        return
    while session["oldest"] != NONE:
        label_oldest(t, row, label)
    decide(t, row, label)
    t.open, session["gone"] = t.open - 1, True
    if session["commands"]:
        _note(t, ENDED, row)


@kernel
def decide(t: Tracker, row: int, label: float) -> None:
    session = t.sessions[row]
    if session["decided"]:
        return
    session["decided"], session["label"] = True, label
    visitor = t.visitors[visitor_of(t, session)]
    visitor["open"] = max(visitor["open"] - 1, 0)
    if label == label:
        y = int(label)
        ending = ESCALATED if y else session["ending"]
        visitor["endings"] = (8 * visitor["endings"] + ending) % 8**ENDINGS_KEPT
        visitor["outcomes"] = (2 * visitor["outcomes"] + y) % 2**OUTCOMES_KEPT
        visitor["since"] = 0 if y else visitor["since"] + 1
        visitor["steps"] = min(session["steps"], STEPS_LEARNED) if session["predicted"] else 0
        visitor["ended"] += 1
        visitor["escalations"] += y
        t.labelled += session["predicted"]
        t.escalated += session["predicted"] and y == 1
    _note(t, DECIDED, row)
