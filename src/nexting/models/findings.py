"""What a ready-made model has found out, in its user's terms."""

from typing import Any

from nexting.models.encoding.columns import Column, Name
from nexting.models.encoding.contexts import FIRST_COLUMN, ROW_NUMBER, START, UNUSED, Part
from nexting.models.encoding.search import DAY, HOUR, WEEK, YEAR
from nexting.models.encoding.signals import MISSING
from nexting.models.forecaster import Forecaster
from nexting.models.recipe import recipe

USEFUL = 10.0  # the χ² of a context worth telling of
CYCLES = {HOUR: "time of hour", DAY: "time of day", WEEK: "day of week", YEAR: "month"}


def relevance(forecaster: Forecaster) -> dict[Name, float]:
    shares: dict[Name, float] = {}
    measured = forecaster.parts.relevance.shares().tolist()
    for column, share in zip(forecaster.columns, measured, strict=True):
        shares[column.name] = shares.get(column.name, 0.0) + share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def describe(forecaster: Forecaster) -> dict[str, Any]:
    parts, columns = forecaster.parts, forecaster.columns
    assembly = parts.assembly
    found = _useful_contexts(forecaster)
    periods = {part.period for context in found for part in context if part.place == ROW_NUMBER}
    phrases = (" × ".join(_words(part, columns) for part in c) for c in found)
    return {
        "rows": forecaster.rows,
        "targets": int(assembly.layout[0]["labels"]),
        "missing_targets": int(parts.status[0]["missing_targets"]),
        "wild_targets": int(assembly.history.past[0]["glitches"]),
        "missing": _missing(forecaster),
        "periods": sorted(map(int, periods)),
        "contexts": list(dict.fromkeys(phrases)),
        "members": {name: round(float(share), 3) for name, share in _shares(forecaster).items()},
    }


def _shares(forecaster: Forecaster) -> dict[str, float]:
    mixture, fit = forecaster.parts.mixture, forecaster.parts.fit
    names = (member.name for member in recipe(forecaster.binary, forecaster.rule))
    second = fit.standing[0]["share"]
    shares = dict(zip(names, (1 - second) * mixture.members["share"], strict=True))
    return shares | {"least squares": second} if fit.frame.size else shares


def _useful_contexts(forecaster: Forecaster) -> list[list[Part]]:
    """The searched contexts that the model leans on, most useful first."""
    contexts = forecaster.parts.assembly.contexts.in_use()
    useful = [c for c in range(forecaster.searched) if forecaster.worth_of(c) > USEFUL]
    useful.sort(key=forecaster.worth_of, reverse=True)
    return [[part for part in contexts[c] if part != UNUSED] for c in useful]


def _missing(forecaster: Forecaster) -> dict[str, int]:
    """For each name, the rows in which it had no value of any kind."""
    counts: dict[str, int] = {}
    missed = forecaster.parts.assembly.signals.memory[MISSING]
    for column, count in zip(forecaster.columns, missed, strict=True):
        name = str(column.name)
        counts[name] = counts.get(name, forecaster.rows) - (forecaster.rows - int(count))
    return {name: count for name, count in counts.items() if count > 0}


def _words(part: Part, columns: list[Column]) -> str:
    if part.place == ROW_NUMBER:
        return f"a cycle of {part.period:.0f} rows"
    name = (
        "the last target" if part.place == START else columns[int(part.place) - FIRST_COLUMN].name
    )
    if part.period:
        return f"{'weekend' if part.width == 5 * DAY else CYCLES[part.period]} ({name})"
    return f"bands of {name}" if part.width else str(name)
