"""Rows that an exporter adds to a table, and that are not data: units, totals and footnotes."""

import re
from collections.abc import Sequence
from itertools import takewhile

from nexting.tables.columns import DATE, TEXT, kind_of
from nexting.values.missing import MISSING_MARKS
from nexting.values.units import UNITS

MOST_UNIT_ROWS = 3  # a data logger adds rows that say how each value was sampled
SUMS = (
    r"(?:grand |sub-?)?"
    r"(?:total[es]?|totaal|sum|summe|som|suma|gesamt\w*|total général|итого|合計|合计)"
)
TOTALS = rf"(?i:{SUMS}|average|mean|mittelwert|moyenne)(?:[\s:;,|\"(]|$)"

is_sum = re.compile(rf"(?i){SUMS}:?").fullmatch
_looks_like_unit = re.compile(
    r"[\[(].{1,20}[\])]|%.{0,3}|[°º].{0,2}|(?i:deg ?[CF]?)|[µμa-zA-Z]{1,3}/(?:[sh]|m\^?[23²³])"
).fullmatch


def kinds_in(row: Sequence[str]) -> list[str]:
    """A missing cell has none."""
    return ["" if cell in MISSING_MARKS else kind_of(cell)[0] for cell in map(str.strip, row)]


def is_words(row: Sequence[str]) -> bool:
    cells = [cell for cell in map(str.strip, row) if cell not in MISSING_MARKS]
    return bool(cells) and all(kind_of(cell)[0] == TEXT for cell in cells)


def header_rows(rows: Sequence[Sequence[str]], ended: bool) -> int | None:
    """How many rows of words lie between the names and the values. None if it is too soon."""
    if rows and set(map(str.strip, rows[0])) == {"", "-"}:  # where no column has a unit
        return 1
    words = sum(1 for _ in takewhile(is_words, rows[: MOST_UNIT_ROWS + 1]))
    if not rows or words > MOST_UNIT_ROWS:
        return 0
    # No single letters, such as W or s, which may well be categories.
    cells = map(str.strip, rows[0])
    has_unit = any(_looks_like_unit(cell) or (cell in UNITS and len(cell) > 1) for cell in cells)
    if max(1, words) == len(rows):
        return None if words and has_unit and not ended else 0
    pairs = zip(kinds_in(rows[0]), kinds_in(rows[max(1, words)]), strict=False)
    above_values = [above for above, below in pairs if below not in ("", TEXT)]
    if not words:  # some unit is a number, such as 1
        return int(has_unit and above_values.count(TEXT) > 1)
    return words if has_unit or (len(above_values) > 1 and TEXT in above_values) else 0


def is_note(row: Sequence[str], kinds: Sequence[str]) -> bool:
    """Totals or a footnote, which cannot be a category's row: a value or a date is wanting."""
    place, label = next((place, cell) for place, cell in enumerate(row) if cell)
    is_misplaced = place < len(kinds) and kinds[place] not in ("", TEXT)
    if re.match(TOTALS, label):
        blank = (kind for kind, cell in zip(kinds, row, strict=False) if not cell)
        return is_misplaced or DATE in blank
    is_alone = place == 0 and len(kinds) > 1 and not any(row[1:]) and is_words([label])
    return is_alone and (is_misplaced or (len(row) == 1 and " " in label))
