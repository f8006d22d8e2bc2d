"""Numbers as people and spreadsheets write them: 1,234.5, 1 234,5, $12, 7%, (3), 3- and 1.2K."""

import re
import unicodedata
from collections.abc import Iterable

from nexting.values.units import UNITS, split_unit

BOOLEANS = {"true": 1.0, "false": 0.0}  # in any case

_POWERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9", "T": "e12"}
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₽₩₺₪₴₱฿]|kr\.?|zł|Kč|Ft|CHF"
_DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:{_CURRENCY})? ?(?P<late_sign>-)?"
    r"(?P<digits>[0-9.,][0-9.,' ]{0,60}?)(?P<exponent>[eE][-+]?[0-9]{1,4}|(?<! )(?:[kKMBT]|bn))?"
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


def _without_unit(cell: str) -> dict[str, float]:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_SAME)
    number = _DECORATED.fullmatch(cell)
    if not number:
        return {}
    signs = [s for s in number.group("open", "sign", "late_sign", "last_sign") if s]
    sign = "-" if signs and signs != ["+"] else ""
    values, exponent = {}, number["exponent"] or ""
    for mark, pattern in _BY_DECIMAL_MARK.items():
        digits = pattern.fullmatch(number["digits"])
        if digits and len(signs) < 2 and (digits["whole"] or digits["part"]):
            whole, part = digits["whole"].translate(_GROUPING), digits["part"] or ""
            values[mark] = float(f"{sign}{whole}.{part}{_POWERS.get(exponent, exponent)}")
    return values


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it allows. "1,234" has two; a word has none.

    A well-known unit may follow, but 12A and 3 Elm may be a seat and an address.
    """
    if values := _without_unit(cell):
        return values
    number, unit = split_unit(cell)
    return _without_unit(number) if unit in UNITS and (len(unit) > 1 or " " in cell) else {}


def number_and_unit(cell: str) -> tuple[dict[str, float], str]:
    """The readings of a cell in a column of numbers, where true is 1 and any unit may follow."""
    if (truth := BOOLEANS.get(cell.lower())) is not None:
        return dict.fromkeys(_BY_DECIMAL_MARK, truth), ""
    if values := _without_unit(cell):
        return values, ""
    number, unit = split_unit(cell)
    return _without_unit(number) if unit else {}, unit


def is_code(cell: str) -> bool:
    """Digits with a leading zero, such as the postcode 02134, are a name and no quantity."""
    return len(cell) > 1 and cell[0] == "0" and cell.isascii() and cell.isdigit()


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove, each by allowing no other."""
    return {mark for values in map(readings, cells) if len(values) == 1 for mark in values}
