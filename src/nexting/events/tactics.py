"""A change of tactics: the signs that told have stopped telling, and others tell."""

from typing import Any

from nexting.state import Saveable

CHANGES_SHOWN = 3
LEAST_SHOWN = 0.05  # of relevance
LEAST_CHANGE = 0.35  # by which one sign's share must rise, and another's fall
LEAST_GAIN = 0.1  # for each label. With less, the shares are mostly noise.
SETTLING = 4  # looks, at the start and after a change, while the shares are still moving
FOLLOWING = 0.1  # the rate at which the usual shares follow

Changes = dict[str, dict[str, list[float]]]


class Tactics(Saveable):
    def __init__(self) -> None:
        self.usual: dict[str, float] = {}
        self.settling = SETTLING

    def look(self, shares: dict[str, float], gain: float) -> Changes | None:
        """The signs that rose and fell, if the shares have moved far from the usual ones."""
        if gain < LEAST_GAIN:
            return None
        ends = {n: [self.usual.get(n, 0.0), shares.get(n, 0.0)] for n in self.usual | shares}
        moves = [now - then for then, now in ends.values()]
        has_changed = not self.settling and min(max(moves), -min(moves)) >= LEAST_CHANGE
        self.settling = SETTLING if has_changed else max(self.settling - 1, 0)
        rate = 1.0 if self.settling else FOLLOWING
        usual = {name: then + rate * (now - then) for name, (then, now) in ends.items()}
        self.usual = {name: share for name, share in usual.items() if share > LEAST_SHOWN / 10}
        return changes(ends) if has_changed else None


def changes(ends: dict[str, list[float]]) -> Changes:
    """From each sign's share before and after."""

    def most(direction: int) -> dict[str, list[float]]:
        change = {name: direction * (now - then) for name, (then, now) in ends.items()}
        largest = sorted(change, key=lambda name: -change[name])[:CHANGES_SHOWN]
        return {
            name: [round(share, 4) for share in ends[name]]
            for name in largest
            if change[name] >= LEAST_SHOWN
        }

    return {"rose": most(+1), "fell": most(-1)}


def in_sentences(changed: dict[str, Any]) -> list[str]:
    return [
        f"{way.capitalize()}: "
        + ", ".join(f"{name} ({a:.0%} to {b:.0%})" for name, (a, b) in changed[way].items())
        + "."
        for way in ("rose", "fell")
        if changed[way]
    ]
