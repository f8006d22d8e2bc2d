"""The terms of an example: the signs in an event's fields, and those in its address's past.

Nothing here says what is suspicious. Each value is a small number or a digest.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline, kernel
from nexting.compiler.sparse import Indices
from nexting.events import cells as cell_kinds
from nexting.events.cells import (
    ADDRESS,
    CLIENT,
    DATE,
    DIGEST,
    IGNORED,
    IP,
    LOWER_CASE,
    NUMBER,
    PASSWORD,
    SHOWN,
    USERNAME,
    Text,
    digest_of,
    extended,
    paired,
)
from nexting.events.evidence import TERM, Evidence
from nexting.events.hashed import WithTables, fields, hashed, require_places
from nexting.models.encoding.contexts import find
from nexting.state import array

# A sign's form. Those from SIZE on are a number's bins, each with 2 more bits than the last.
CONTEXT, DERIVED, EXACT, WORD, SUBNET, NETWORK, LAST, SIZE = range(8)
SIZES = 4
MOST_WORDS, RARE = 12, 8  # a text's words count until it has come so often
TERMS_OF_A_CELL = 1 + MOST_WORDS
MOST_TERMS = 2048  # of an example
MOST_TEXTS, LONGEST_TEXT = 1 << 14, 100
REMEMBERED = 16  # fields of an address's last events
ADDRESS_BITS = (1 << 31) - 1
LEAST_IN_COMMON = 0.5  # in log odds, for a sign to mark a campaign

ENDINGS = ["none", "silent", "no login", "refused once", "refused often", "logged in", "escalated"]
SILENT, NO_LOGIN, REFUSED_ONCE, REFUSED_OFTEN, LOGGED_IN, ESCALATED = range(1, len(ENDINGS))
ENDINGS_KEPT = 4  # as the octal digits of one number, the latest last
OUTCOMES_KEPT = 8
COUNTED_VISITS = 256  # later ones are told apart only by their power of two

NAMES = [
    *("client", "hour", "visit", "visits", "first visit", "pause", "exact pause", "age"),
    *("last ending", "recent endings", "escalations", "recent escalations"),
    *("time since escalating", "visits since escalating", "open sessions", "last length"),
    *("last user name", "last credentials", "delay", "step", "last event", "events so far"),
    *("progress", "earlier fields", "all fields", "event", "outcomes so far", "recent events"),
]
PRESENT = "client", "hour", "delay"  # those that an address has on its first visit too
DIGESTS = {"earlier fields", "all fields"}  # which predict, but would name nothing
# What each kind of prediction looks at, besides the event's fields. A "?" seldom tells. A tool
# works through the same script wherever it runs, so its name and its place in the script say
# together what comes next.
PLANS = {
    "first": (
        "hour?; visit; visits; pause; age?; last ending; recent endings; escalations; "
        "recent escalations; time since escalating?; visits since escalating; open sessions?; "
        "last length; last credentials; delay; client, visit; client, recent endings; "
        "client, last user name; client, first visit; client, delay; client, last ending; "
        "pause, last ending; exact pause, last ending"
    ),
    "later": (
        "last event; step; client; client, step; earlier fields; all fields; delay; last ending; "
        "progress; client, all fields"
    ),
    "within": (
        "client; hour?; visit; pause; age?; escalations; time since escalating; last ending; "
        "recent endings; last credentials; step; event, delay; event, last event; events so far; "
        "outcomes so far; progress; all fields; client, step; client, outcomes so far; "
        "client, events so far; event, time since escalating; event, client; "
        "event, step; event, recent events; events so far, recent events"
    ),
}
FIRST, LATER, WITHIN = range(1, 4)
PLAN = np.dtype(fields("i8", "kind first second is_weak"))
TEXT = np.dtype([("key", "u8"), *fields("f4", "touched count"), ("text", "u1", LONGEST_TEXT)])


def _plan() -> Any:
    lines = []
    for kind, plan in enumerate(PLANS.values(), FIRST):
        for sign in plan.split("; "):
            places = [NAMES.index(name) for name in sign.removesuffix("?").split(", ")]
            lines.append((kind, places[0], places[-1], sign.endswith("?")))
    return np.array(lines, PLAN)


class Terms(WithTables):
    """The terms of the examples that await their labels, and then those of the one being made."""

    count: int
    example: int  # the number of the one being made,
    start: int  # its first term,
    context: int  # and what keeps its signs apart from those of other kinds of example
    address_sign: int
    client_field: int
    model: Evidence
    terms: Any = array("terms", dtype=TERM)
    texts: Any = array("most_texts", dtype=TEXT)  # of values that may be shown
    plan: Any = array("planned", dtype=PLAN)
    derived: Indices = array(len(NAMES), dtype=np.int64, saved=False)

    def __init__(self, is_within: bool) -> None:
        self.model, self.most_texts, self.plan = Evidence(is_within), MOST_TEXTS, _plan()
        self.planned = len(self.plan)
        self.allocate(terms=0)

    def _restore(self) -> None:
        self.check_shapes({"terms": self.count})
        require_places(self.terms["sign"], len(self.model.signs))
        require_places(np.r_[self.plan["first"], self.plan["second"]], len(NAMES))

    def text_of(self, field: int, form: int, value: int) -> str | None:
        """Of a cell that had this value, if it may be shown and has not been forgotten."""
        with np.errstate(over="ignore"):
            key = _text_key(field, form, value)
        first = int(key) & len(self.texts) - 4
        for entry in self.texts[first : first + 4]:
            if entry["key"] == key:
                return str(entry["text"].tobytes().split(b"\0")[0].decode(errors="replace"))
        return None

    @inline
    def begin(self, context: int) -> None:
        self.example, self.start, self.context = self.example + 1, self.count, context
        self.append(self.model.sign_of(context, 0, CONTEXT, 0.0), 0)

    @inline
    def append(self, sign: int, value: int) -> None:
        if self.count - self.start < MOST_TERMS:
            self.model.signs[sign]["example"] = self.example
            self.terms[self.count]["sign"], self.terms[self.count]["value"] = sign, value
            self.count += 1


@inline
def _text_key(field: int, form: int, value: int) -> np.uint64:
    return hashed(np.uint64(field << 8 | form) << np.uint64(24), value)


@kernel
def _add(terms: Terms, field: int, form: int, value: int, is_weak: bool) -> int:
    """Returns the sign, or -1 if the example has it already. Only words may come again."""
    sign = terms.model.sign_of(terms.context, field, form, terms.model.weak if is_weak else 1.0)
    if terms.model.signs[sign]["example"] == terms.example and form != WORD:
        return -1
    terms.append(sign, value)
    return sign


@kernel
def _add_cell(terms: Terms, cell: Any, form: int, code: int, is_weak: bool, text: Text) -> int:
    field, roles = cell["field"], cell["roles"]
    value = code & ADDRESS_BITS if roles & ADDRESS else digest_of(field, code)
    sign = _add(terms, field, form, value, is_weak)
    if sign >= 0 and roles & SHOWN:
        _keep_text(terms, _text_key(field, form, value), text)
    return sign


@kernel
def _keep_text(terms: Terms, key: Any, text: Text) -> None:
    place = find(terms.texts, key)
    entry = terms.texts[place if place >= 0 else -1 - place]
    if place < 0:
        entry["key"], entry["count"] = key, 0
        for i in range(LONGEST_TEXT):
            entry["text"][i] = text[i] if i < len(text) else 0
    entry["touched"], entry["count"] = terms.model.labels, entry["count"] + 0.125


@inline
def campaign_of(terms: Terms, client: int) -> int:
    """The example's strongest sign and value that other addresses can share, or else its client."""
    campaign, strongest = client & DIGEST, LEAST_IN_COMMON
    for term in terms.terms[terms.start + 1 : terms.count]:
        if term["part"] > strongest and term["sign"] != terms.address_sign:
            form = terms.model.signs[term["sign"]]["form"]
            if form not in (DERIVED, LAST):
                campaign, strongest = (term["sign"] + 1) << 32 | term["value"], term["part"]
    return campaign


@kernel
def add_fields(terms: Terms, cells: Any, text: Text) -> None:
    for cell in cells:
        roles, spells, own = cell["roles"], cell["spells"], text[cell["start"] : cell["stop"]]
        if roles & IGNORED or (spells == DATE and not roles & PASSWORD):
            continue
        is_whole = roles & (USERNAME | PASSWORD) != 0  # its parts would give it away
        is_weak = not is_whole and (spells == NUMBER or (spells == IP and not roles & ADDRESS))
        sign = _add_cell(terms, cell, EXACT, cell["code"], is_weak, own)
        if sign < 0 or is_whole:
            continue
        if roles & ADDRESS and not terms.context:
            terms.address_sign = sign
        if roles & CLIENT and spells != NUMBER:
            terms.client_field = terms.client_field or cell["field"]
        if roles & CLIENT and roles & SHOWN:
            _keep_text(terms, _text_key(0, DERIVED, paired(cell["code"], 0) & DIGEST), own)
        if spells == IP:
            _add_cell(terms, cell, SUBNET, cell["subnet"], is_weak, own)
            _add_cell(terms, cell, NETWORK, cell["network"], is_weak, own)
        elif terms.model.count_of(sign, terms.terms[terms.count - 1]["value"]) > RARE:
            if spells == NUMBER:
                _add_cell(terms, cell, SIZE, bin_of(cell["number"], 0), True, own)
        elif spells == NUMBER:
            for k in range(SIZES):
                _add_cell(terms, cell, SIZE + k, bin_of(cell["number"], 2 * k), True, own)
        else:
            _add_words(terms, cell, own)


@inline
def bin_of(number: float, bits: int) -> int:
    """Its sign, its power of two, and so many of its next binary digits."""
    return int(np.float64(number).view(np.int64) >> 52 - bits)


@inline
def _add_words(terms: Terms, cell: Any, text: Text) -> None:
    """Runs of letters and digits, in any case, unless one is the whole text."""
    start = code = words = 0
    for at in range(len(text) + 1):
        byte = text[at] if at < len(text) else 0
        is_digit = cell_kinds.ZERO <= byte <= cell_kinds.NINE
        if is_digit or 0 <= (byte | LOWER_CASE) - cell_kinds.LOWER_A < 26 or byte >= 0x80:
            code = extended(code, byte | LOWER_CASE)
            continue
        if 0 < at - start < len(text):
            _add_cell(terms, cell, WORD, code, True, text[start:at])
            words += 1
            if words == MOST_WORDS:
                return
        start, code = at + 1, 0


@inline
def remember_fields(visitor: Any, cells: Any) -> None:
    for cell in cells:
        if not cell["roles"] & (IGNORED | ADDRESS | CLIENT) and cell["spells"] != DATE:
            is_size = cell["spells"] == NUMBER and not cell["roles"] & (USERNAME | PASSWORD)
            field = cell["field"]
            code = bin_of(cell["number"], 1) if is_size else cell["code"]
            visitor["fields"][field % REMEMBERED] = field << 20 | digest_of(field, code)


@inline
def _powers(amount: float, bits: float) -> int:
    """0 under 1, and then 1 more for each factor of 2 to the power of `bits`."""
    return int(math.log2(amount) / bits) + 1 if amount >= 1 else 0


@kernel
def add_past(terms: Terms, kind: int, session: Any, visitor: Any, event: Any) -> None:
    """The signs that `PLANS` has for this kind of prediction, and the address's last fields."""
    visit, pause, time, escalations = (
        session["visit"],
        session["pause"],
        event["time"],
        visitor["escalations"],
    )
    since, recent, steps = visitor["since"], visitor["outcomes"], session["steps"]
    delay, escalated = _powers(1000 * abs(time - session["last_time"]), 1), 0
    while recent:
        escalated, recent = escalated + (recent & 1), recent >> 1
    for i, value in enumerate(
        (
            session["client"] & DIGEST,
            int(time // 3600) % 24,
            visit if visit < COUNTED_VISITS else 1 << int(math.log2(visit)),
            _powers(visit, 1),
            int(visit == 1),
            -1 if visit == 1 else _powers(pause, 2),
            -1 if visit == 1 else _powers(4 * pause, 0.5),
            _powers(abs(time - visitor["first_time"]), 2),
            visitor["endings"] % 8,
            visitor["endings"],
            _powers(escalations, 1),
            16 * min(visitor["ended"], OUTCOMES_KEPT) + escalated,
            _powers(abs(time - visitor["escalated_at"]), 2) if escalations else -1,
            min(since, 3 + _powers(since, 1)) if escalations else -1,
            min(visitor["open"], 3),
            visitor["steps"],
            visitor["username"],
            paired(visitor["earlier_credentials"], visitor["credentials"]) & DIGEST,
            delay if kind == FIRST else delay + delay % 2,
            steps if steps < 16 else 8 + _powers(steps, 0.5),
            session["previous"],
            session["kinds"] % DIGEST,
            session["ending"],
            session["earlier"] & DIGEST,
            event["details"],
            event["kind"],
            _powers(session["outcomes"], 1),
            _powers(session["waiting"], 1),
        )
    ):
        terms.derived[i] = value
    for sign in terms.plan:
        if sign["kind"] == kind:
            first, second = sign["first"], sign["second"]
            value = terms.derived[first]
            if first != second:
                value = paired(value + 1, terms.derived[second]) & DIGEST
            _add(terms, first << 8 | second, DERIVED, value, sign["is_weak"] != 0)
    if kind != LATER:
        for last in visitor["fields"]:
            if last:
                _add(terms, last >> 20, LAST, last & DIGEST, True)
