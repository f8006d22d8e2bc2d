"""Checks on the columns that `--series`, `--time` and `--category` name."""

from collections.abc import Sequence

from nexting.errors import InputError
from nexting.tables.names import fold, matches, quoted
from nexting.tables.options import ReadOptions


def check_roles(options: ReadOptions) -> None:
    roles = {"--series": options.series, "--category": options.text, "--time": (options.time,)}
    for flag, names in roles.items():
        if matches(options.target, names):
            raise InputError(
                f"{quoted(options.target)} is the target, so it cannot be given to {flag}."
            )
        if options.time and flag != "--time" and matches(options.time, names):
            raise InputError(f"{quoted(options.time)} cannot be given to both --time and {flag}.")


def same_roles(
    given: ReadOptions,
    one_series: bool,
    series: Sequence[str],
    time: str | None,
    categories: Sequence[str],
) -> list[tuple[str, object, object]]:
    """The given ones beside a saved run's, for `require_same`."""
    return [
        ("--series", "''" if one_series and series else _set(given.series), _set(series)),
        ("--time", fold(given.time) or None, time and fold(time)),
        ("--category", _set(given.text), _set(categories)),
    ]


def _set(names: Sequence[str]) -> str | None:
    return ", ".join(sorted(map(fold, names))) or None
