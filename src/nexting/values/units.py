"""Numbers with units, such as 5 kW."""

import re
import unicodedata

_PREFIXES = {"": 1, "T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3, "K": 1e3, "h": 100, "c": 0.01}
_PREFIXES |= {"m": 1e-3, "μ": 1e-6, "u": 1e-6, "n": 1e-9}
_BASES = "W Wh VA var V A Ah Hz Pa bar g m l L s J N B bps b/s B/s Ω"
_OTHERS = "psi ppm ppb rpm lux lx dB dBm mph kph km/h m/s K min h lb lbs ft kcal mmHg inHg bpm"
# Each with its base, and its size in that.
UNITS = {p + base: (base, size) for base in _BASES.split() for p, size in _PREFIXES.items()}
UNITS |= {unit: (unit, 1) for unit in _OTHERS.split()}

_QUANTITY = re.compile(r"([-+−]?[0-9][0-9.,]{0,40}) ?([^\W\d_][^\s\d]{0,11}[23]?)")


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the word after it, known as a unit or not; or else the cell and nothing."""
    quantity = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", cell))
    return (quantity[1], quantity[2]) if quantity else (cell, "")


def conversion(unit: str, into: str) -> float | None:
    """What turns a number of one unit into the other, if they measure the same thing."""
    (base, size), (other_base, other_size) = (UNITS.get(u, (u, 1)) for u in (unit, into))
    return size / other_size if base == other_base else None
