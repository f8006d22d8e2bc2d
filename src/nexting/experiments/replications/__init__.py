"""Published experiments, run again and checked. Each is a module with a `replicate()`."""

from collections.abc import Sequence

from nexting.errors import InputError

# The name that a user types, and its module in this package.
MODULES: dict[str, str] = {
    "sutton1992": "sutton1992",
    "sutton1992b": "sutton1992b",
    "degris2024": "degris2024",
    "figure9.1": "figure9_1",
    "figure9.2": "figure9_2",
    "figure9.5": "figure9_5",
    "figure9.8": "figure9_8",
    "figure9.10": "figure9_10",
    "figure10.1": "figure10_1",
    "figure10.2": "figure10_2",
    "figure10.4": "figure10_4",
    "figure10.5": "figure10_5",
    "figure12.10": "figure12_10",
    "figure12.11": "figure12_11",
    "lstd": "lstd",
    "mahmood2012": "mahmood2012",
    "mahmood2013": "mahmood2013",
    "dohare2024": "dohare2024",
    "baird": "baird",
    "collision": "collision",
    "centering": "centering",
    "conditioning": "conditioning",
}


def select(names: Sequence[str]) -> list[str]:
    """The replications to run, each once: all of them if none is named."""
    for name in names:
        if name not in MODULES:
            raise InputError(f"No replication is called {name!r}. There are: {', '.join(MODULES)}.")
    return list(dict.fromkeys(names or MODULES))
