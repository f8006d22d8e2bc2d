"""Finding a column by a name that a person typed."""

import unicodedata
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from nexting.errors import InputError

MOST_COLUMNS = 20_000
NAMES_SHOWN = 8


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches(wanted: str, names: Collection[str]) -> list[str]:
    """The names that are exactly `wanted`, or else those that differ only in case and spaces."""
    folded = _key(wanted)
    return [n for n in names if n == wanted] or [n for n in names if _key(n) == folded]


def _key(name: str) -> str:
    return fold(name).lstrip("# ") or name.strip()


def renamed(
    found: Sequence[str], known: Collection[str], wanted: Collection[str], place: str
) -> list[str]:
    """The column that each name in a file stands for: one that is wanted, or known, or itself."""
    columns = {}
    if missed := set(known).difference(found):
        earlier = {_key(name): name for name in missed}
        columns = {name: earlier.pop(_key(name), name) for name in found if name not in known}
    columns |= {find(name, found, place): name for name in wanted if matches(name, found)}
    return [columns.get(name, name) for name in found]


def find(wanted: str, names: Collection[str], place: str) -> str:
    """The one column that `wanted` names."""
    found = matches(wanted, names)
    if not found:
        raise unknown(wanted, names, place)
    if len(found) > 1:
        raise InputError(
            f"{wanted!r} fits several columns of {place}: {listed(found)}. Rename all but one."
        )
    return found[0]


def unknown(wanted: str, names: Collection[str], place: str) -> InputError:
    folded = {fold(name)[:100]: name for name in names if name}
    nearest = get_close_matches(fold(wanted)[:100], folded, n=NAMES_SHOWN, cutoff=0)
    hint = f" The nearest names are {listed([folded[n] for n in nearest])}." if nearest else ""
    return InputError(f"There is no column {wanted!r} in {place}.{hint}")


def listed(names: Collection[str]) -> str:
    shown = ", ".join(quoted(name) for name in list(names)[:NAMES_SHOWN])
    return shown + (f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else "")


def quoted(text: str, length: int = 60) -> str:
    return repr(text if len(text) <= length else text[:length] + "...")


def check_width(columns: int, place: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{place} has more than the limit of {MOST_COLUMNS:,} columns.")
