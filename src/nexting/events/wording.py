"""Signs and their values in words. A value that may not be shown appears as its digest."""

import math
from collections import defaultdict
from contextlib import suppress
from heapq import nlargest
from ipaddress import ip_network
from typing import Any

import numpy as np

from nexting.events.hashed import hashed
from nexting.events.profile import Profile, duration
from nexting.events.records import Events
from nexting.events.signs import (
    CONTEXT,
    DERIVED,
    DIGESTS,
    ENDINGS,
    EXACT,
    LAST,
    NAMES,
    NETWORK,
    SIZE,
    SUBNET,
    WORD,
    Terms,
)
from nexting.models.encoding.crosses import cross_name, uncrossed
from nexting.reports.markup import shorten
from nexting.state import Saveable

MOST_NAMES, MOST_KINDS, LONGEST_NAME = 20_000, 256, 100
VALUES_SHOWN, SIGNS_SEARCHED = 3, 4
LEAST_EXCESS = 2.0  # standard deviations of outcomes beyond the base rate's, to name a value


class Names(Saveable):
    """What the codes of fields and of kinds of event stand for."""

    def __init__(self) -> None:
        self.fields: dict[int, str] = {}
        self.kinds: dict[int, str] = {}

    def add(self, events: Events) -> None:
        fields, kinds = events.names, events.records["kind"]
        new = fields.keys() - self.fields.keys()
        self.fields |= {code: shorten(fields[code], LONGEST_NAME) for code in new}
        for first in np.sort(np.unique(kinds, return_index=True)[1]).tolist():
            if len(self.kinds) < MOST_KINDS and kinds[first] not in self.kinds:
                self.kinds[int(kinds[first])] = events.all_shown(first)[0]

    def forget(self, signs: Any) -> None:
        if len(self.fields) > MOST_NAMES:
            used = self.fields.keys() & signs["field"].tolist()
            self.fields = {code: self.fields[code] for code in used}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"fields": dict(sorted(self.fields.items()))}


class Wording:
    def __init__(self, profile: Profile, names: Names, maker: Terms) -> None:
        self.profile, self.names, self.maker = profile, names, maker
        self.signs, self.values = maker.model.signs, maker.model.values
        self.known: dict[tuple[int, int], tuple[str, ...]] = {}
        self.crosses: dict[str, tuple[str, ...]] = {}
        self.credited: dict[int, str] = {}  # by a sign's key

    def parts_of(self, field: int, form: int) -> tuple[str, ...]:
        """The name of a sign, or the two of a cross."""
        if (field, form) not in self.known:
            if form == DERIVED:
                parts = [self._derived(NAMES[i % len(NAMES)]) for i in divmod(field, 256)]
            else:
                name = self.names.fields.get(field, "a forgotten field")
                pattern = {SUBNET: "{} subnet", NETWORK: "{} network", LAST: "last {}"}
                parts = [pattern.get(form, "{}").format(name)]
            aliases = self.profile.aliases
            self.known[field, form] = tuple(dict.fromkeys(aliases.get(p, p) for p in parts))
        return self.known[field, form]

    def _derived(self, name: str) -> str:
        if name == "client":
            return self.names.fields.get(self.maker.client_field, name)
        return self.profile.kind if name == "event" else name

    def gains(self) -> dict[str, float]:
        """Each sign's recent covariance with the outcome. A cross's goes to its two signs."""
        places = np.flatnonzero(self.signs["gain"])
        keys, credited = self.signs["key"][places].tolist(), self.credited
        gains: dict[str, float] = defaultdict(float)
        for place, key, gain in zip(
            places.tolist(), keys, self.signs["gain"][places].tolist(), strict=True
        ):
            if key not in credited:
                parts = self.parts_of(*self.signs[place][["field", "form"]].tolist())
                credited[key] = "" if DIGESTS.intersection(parts) else cross_name(*parts)
                self.crosses |= {credited[key]: parts} if len(parts) > 1 else {}
            gains[credited[key]] += gain
        telling = {name: gain for name, gain in gains.items() if name and gain > 0}
        return uncrossed(telling, [self.crosses[name] for name in telling if name in self.crosses])

    def drivers(self, wanted: list[str]) -> dict[str, list[dict[str, Any]]]:
        """For each of these signs, the values that have had the most outcomes to spare."""
        places: dict[str, list[int]] = {name: [] for name in wanted}
        for place in np.flatnonzero(self.signs["gain"] > 0).tolist():
            field, form = self.signs[place][["field", "form"]].tolist()
            places.get(cross_name(*self.parts_of(field, form)), []).append(place)
        found = {}
        for name, at in places.items():
            strongest = nlargest(SIGNS_SEARCHED, at, key=self.signs["gain"].__getitem__)
            if values := next(filter(None, map(self._drivers, strongest)), None):
                found[name] = values
        return found

    def _drivers(self, place: int) -> list[dict[str, Any]]:
        values = self.values[self.values["sign"] == place]
        values = values[
            values["key"] == hashed(self.signs["key"][place : place + 1], values["value"])
        ]
        usual = self.signs[self.signs["form"] == CONTEXT]
        rate = usual["rate"][np.argmax(usual["count"])]
        excess = values["positives"] - rate * values["count"]
        excess[excess < LEAST_EXCESS * np.sqrt(rate * (1 - rate) * values["count"]) + 1] = 0
        chosen = [i for i in np.argsort(-excess)[:VALUES_SHOWN] if excess[i]]
        found = [
            {
                "value": self.value(place, int(value["value"])),
                "sessions": round(float(value["count"])),
                "rate": float(value["positives"] / value["count"]),
            }
            for value in values[chosen]
        ]
        name = self.parts_of(*self.signs[place][["field", "form"]].tolist())[0]
        return [each for each in found if each["value"] != f"its {name}"]

    def value(self, sign: int, value: int) -> str:
        """A sign with this value, such as `network 192.0.0.0/16`."""
        field, form = self.signs[sign][["field", "form"]].tolist()
        name = " with ".join(self.parts_of(field, form))
        if form == DERIVED:
            first, second = divmod(field, 256)
            return self.derived(NAMES[first % len(NAMES)], value) if first == second else name
        text = self.maker.text_of(field, EXACT if form == LAST else form, value)
        if text is None:
            what = "with the word " if form == WORD else "in the range " if form >= SIZE else ""
            return f"{name} {what}#{value:05x}"
        if form in (SUBNET, NETWORK):
            return f"{name} {_block(text, form == NETWORK)}"
        if form >= SIZE:
            return f"{name} {_range(float(text), 2 * (form - SIZE))}"
        is_plain = text and not text.strip("0123456789.:")
        return f"{name} {'with the word ' * (form == WORD)}" + (text if is_plain else f'"{text}"')

    def derived(self, name: str, value: int) -> str:
        match name:
            case "client":
                name = self.parts_of(0, DERIVED)[0]
                text = self.maker.text_of(0, DERIVED, value)
                return (
                    f'{name} "{text}"'
                    if text
                    else f"{name} #{value:05x}"
                    if value
                    else "no " + name
                )
            case "event" | "last event":
                kind = self.names.kinds.get(value)
                words = self.profile.in_words(kind) if kind else f"{self.profile.kind} #{value:05x}"
                return words if name == "event" else f"just after {words}"
            case "hour":
                return f"the hour from {value:02}:00 UTC"
            case "visit":
                return f"visit {value:,} from this address"
            case "pause" if value >= 0:
                return f"a pause of under {duration(4.0**value)} since its last visit"
            case "time since escalating" if value >= 0:
                return f"it escalated less than {duration(4.0**value)} ago"
            case "recent escalations":
                return f"it escalated in {value % 16} of its last {value // 16} sessions"
            case "last ending" | "recent endings" | "progress":
                endings = (ENDINGS[int(digit) % len(ENDINGS)] for digit in f"{value:o}")
                return f"its {name}: {', '.join(endings)}"
            case "delay":
                return f"a delay of under {duration(2.0**value / 1000)} since its last event"
            case "step" if value < 16:
                return f"event {value + 1} of the session"
        return f"its {name}"


def _block(text: str, is_wide: bool) -> str:
    with suppress(ValueError):
        address = ip_network(text).network_address
        address = getattr(address, "ipv4_mapped", None) or address
        bits = ((24, 16) if address.version == 4 else (64, 32))[is_wide]
        return str(ip_network((address, bits), strict=False))
    return f"of {text}"


def _range(number: float, bits: int) -> str:
    """The numbers that share its power of two and so many more binary digits."""
    width = 2.0 ** (math.frexp(number)[1] - 1 - bits) * (number != 0)
    low = abs(number) - abs(number) % (width or 1)
    ends = sorted(math.copysign(end, number) for end in (low, low + width))
    return f"from {ends[0]:.5g} to {ends[1]:.5g}" if width else "0"
