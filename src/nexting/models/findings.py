"""What a ready-made model has found out, in its user's terms."""

from typing import Any

from nexting.models.adoption import recent_rows
from nexting.models.encoding.calendar import DAY, HOUR, WEEK, YEAR
from nexting.models.encoding.columns import Column, Name
from nexting.models.encoding.contexts import BY_DAY_OF_MONTH, BY_MONTH, UNUSED, Part
from nexting.models.encoding.replay_buffer import LAST
from nexting.models.example import FIRST_COLUMN, LAST_TARGET, TICK
from nexting.models.predictor import Predictor
from nexting.models.shapes import Candidate, Finding, find_shapes

MOST_SHAPED = 24  # columns, among which curves and interactions are looked for
USEFUL = 10.0  # the χ² of a context worth telling of
CYCLES = {HOUR: "time of hour", DAY: "time of day", WEEK: "day of week", YEAR: "month"}
CYCLES |= {BY_MONTH: "month", BY_DAY_OF_MONTH: "day of month"}


def relevance(predictor: Predictor) -> dict[Name, float]:
    shares: dict[Name, float] = {}
    for column, share in zip(predictor.columns, predictor.relevance.shares().tolist(), strict=True):
        shares[column.name] = shares.get(column.name, 0.0) + share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def shapes(predictor: Predictor) -> list[Finding]:
    """Among the columns that matter most."""
    (latest, rows), buffer = recent_rows(predictor), predictor.ensemble.buffer
    ranks = {name: k for k, name in enumerate(relevance(predictor))}
    columns = [
        Candidate(name, values, kind == "category")
        for (name, kind), values in zip(predictor.columns, rows.T[FIRST_COLUMN:], strict=False)
        if kind in ("number", "category", "time of day")
        if ranks[name] < MOST_SHAPED and name != predictor.time
    ]
    past = buffer.inputs[latest, LAST : LAST + 3 * predictor.encoder.history.is_used]
    return find_shapes(columns, past, buffer.targets[latest], not predictor.head.has_dispersion)


def describe(predictor: Predictor) -> dict[str, Any]:
    found, ensemble = _useful_contexts(predictor), predictor.ensemble
    shaped = shapes(predictor)
    periods = {part.period for context in found for part in context if part.place == TICK}
    unit = "steps" if predictor.encoder.clock.step else "rows"
    phrases = (" × ".join(_words(part, predictor.columns, unit) for part in c) for c in found)
    return {
        "rows": predictor.encoder.rows,
        **predictor.head.describe(),
        "missing_targets": predictor.missing_targets,
        "missing": _missing(predictor),
        "periods": sorted(map(int, periods)),
        "contexts": list(dict.fromkeys(phrases)),
        "curves": [each.columns[0] for each in shaped if each.kind == "curve"],
        "interactions": [list(each.columns) for each in shaped if each.kind == "interaction"],
        "members": {name: round(share, 3) for name, share in ensemble.shares().items()},
        "asleep": [member.name for member in ensemble.members() if member.standing.is_asleep],
    }


def _useful_contexts(predictor: Predictor) -> list[list[Part]]:
    """The searched contexts that the model leans on, most useful first."""
    contexts = predictor.encoder.contexts.crosses()
    useful = [c for c in range(predictor.encoder.searched) if predictor.worth_of(c) > USEFUL]
    useful.sort(key=predictor.worth_of, reverse=True)
    return [[part for part in contexts[c] if part != UNUSED] for c in useful]


def _missing(predictor: Predictor) -> dict[str, int]:
    """For each name, the rows in which it had no value of any kind."""
    counts: dict[str, int] = {}
    rows = predictor.encoder.rows
    for column, count in zip(predictor.columns, predictor.encoder.movements.missing, strict=True):
        if column.kind != "words":
            counts[str(column.name)] = counts.get(str(column.name), rows) - (rows - int(count))
    return {name: count for name, count in counts.items() if count > 0}


def _words(part: Part, columns: list[Column], unit: str) -> str:
    if part.place == TICK:
        return f"a cycle of {part.period:.0f} {unit}"
    is_target = part.place == LAST_TARGET
    name = "the last target" if is_target else columns[int(part.place) - FIRST_COLUMN].name
    if part.period:
        return f"{'weekend' if part.width == 5 * DAY else CYCLES[part.period]} ({name})"
    return f"bands of {name}" if part.width else str(name)
