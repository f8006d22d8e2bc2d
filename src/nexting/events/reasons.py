"""Why a risk was high: the signs and the events that raised its odds most."""

import math
from heapq import nlargest
from itertools import pairwise
from typing import Any

import numpy as np

from nexting.events.cells import DIGEST
from nexting.events.evidence import logit
from nexting.events.signs import DERIVED, DIGESTS, FIRST, LAST, NAMES, PRESENT
from nexting.events.tracker import NONE, Work
from nexting.events.wording import Wording

MOST_REASONS = 3
LEAST_REASON = 0.1  # in log odds
NEWCOMER = "an address not seen before"
LEAST_RISK = 1e-6

Reason = tuple[float, str]


def reasons(work: Work, at: int, wording: Wording) -> list[str]:
    """For an example: the signs at its session's start, the events since, and its own signs."""
    example = work.examples[at]
    session = work.sessions[example["session"]]
    found, chain = _signs(work, example, wording), [example]
    if example["asks"] != FIRST and not wording.profile.within:
        place = session["opening"]
        while NONE < place < at:
            chain.insert(-1, work.examples[place])
            place = work.examples[place]["next"]
        found = _signs(work, chain[0], wording) + found if len(chain) > 1 else found
    for before, after in pairwise(chain):
        low, high = (min(max(each["risk"], LEAST_RISK), 1 - LEAST_RISK) for each in (before, after))
        event = wording.derived("event", int(after["kind"]))
        found.append((logit(high) - logit(low), f"{event} (risk from {low:.0%} to {high:.0%})"))
    strongest: dict[str, str] = {}
    for rise, words in sorted(found, reverse=True):
        if rise >= LEAST_REASON and len(strongest) < MOST_REASONS:
            strongest.setdefault(words.rpartition(" (")[0], words)
    usual = f"no one sign stands out; the base rate is {chain[0]['base_rate']:.0%}"
    return list(strongest.values()) or [usual]


def _signs(work: Work, example: Any, wording: Wording) -> list[Reason]:
    """A field's signs are one reason, worded by the strongest. So are a client's crosses."""
    terms = work.terms[example["start"] + 1 : example["stop"]]
    terms = terms[np.abs(terms["part"]) > LEAST_REASON / 10]
    is_new = work.sessions[example["session"]]["visit"] == 1 and example["asks"] == FIRST
    client = wording.parts_of(0, DERIVED)[0]
    sums: dict[str, float] = {}
    leading: dict[str, tuple[float, int, int]] = {}
    columns = [wording.signs[name][terms["sign"]] for name in ("field", "form")]
    columns += [terms[name] for name in ("sign", "value", "part")]
    for field, form, sign, value, part in zip(*(c.tolist() for c in columns), strict=True):
        names = wording.parts_of(field, form)
        if DIGESTS.intersection(names):
            continue
        is_past = form == LAST or (form == DERIVED and NAMES[field % 256] not in PRESENT)
        name = client if client in names else NEWCOMER if is_new and is_past else " ".join(names)
        sums[name] = sums.get(name, 0.0) + part
        if name == client and form == DERIVED:
            part = -math.inf
        leading[name] = max(leading.get(name, (part, sign, value)), (part, sign, value))
    found = []
    for name in nlargest(MOST_REASONS, sums, key=sums.__getitem__):
        part, sign, value = leading[name]
        if part == -math.inf:
            words = wording.derived("client", int(example["client"]) & DIGEST)
        else:
            words = name if name == NEWCOMER else wording.value(sign, value)
        odds = f"{math.exp(sums[name]):.1f}" if sums[name] < math.log(1000) else "1000 or more"
        found.append((sums[name], f"{words} (odds x{odds})"))
    return found
