"""Numbers as people and spreadsheets write them: 1,234.5, 1 234,5, $12, 7%, (3), −3 and 3-."""

import re
import unicodedata
from collections.abc import Iterable

_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₽₩₺₪₴₱฿]|kr\.?|zł|Kč|Ft|CHF"
_DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:{_CURRENCY})? ?(?P<late_sign>-)?"
    r"(?P<digits>[0-9.,][0-9.,' ]{0,60}?)(?P<exponent>[eE][-+]?[0-9]{1,4})?"
    rf" ?(?:%|°[CF]?|{_CURRENCY})?(?(open)\)|(?P<last_sign>-)?)"
)
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})"  # India's 1,23,456
        rf"(?:[{mark}](?P<part>[0-9]*))?"
    )
    for mark, group in (".,", ",.")
}
_SAME = str.maketrans("−–’", "--'")
_GROUPING = str.maketrans("", "", ".,' ")


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it allows. "1,234" has two; a word has none."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_SAME)
    number = _DECORATED.fullmatch(cell)
    if not number:
        return {}
    signs = [s for s in number.group("open", "sign", "late_sign", "last_sign") if s]
    sign = "-" if signs and signs != ["+"] else ""
    values = {}
    for mark, pattern in _BY_DECIMAL_MARK.items():
        digits = pattern.fullmatch(number["digits"])
        if digits and len(signs) < 2 and (digits["whole"] or digits["part"]):
            whole, part = digits["whole"].translate(_GROUPING), digits["part"] or ""
            values[mark] = float(f"{sign}{whole}.{part}{number['exponent'] or ''}")
    return values


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove, each by allowing no other."""
    return {mark for values in map(readings, cells) if len(values) == 1 for mark in values}
