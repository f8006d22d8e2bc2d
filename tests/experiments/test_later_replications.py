"""Feature finding, off-policy prediction and memory, on few enough runs to be quick."""

from importlib import import_module

import pytest

EVERY_SOURCE = {"published", "reference", "exact", "claim"}


# Each seed of the last two draws its own target, so on few seeds only the paired claims can hold.
@pytest.mark.parametrize(
    ("name", "size", "sources"),
    [
        ("baird", {"runs": 3}, EVERY_SOURCE),
        ("collision", {"runs": 20}, EVERY_SOURCE),
        ("centering", {"seeds": 3}, EVERY_SOURCE),
        ("conditioning", {"seeds": 2}, EVERY_SOURCE),
        ("mahmood2012", {"seeds": 3}, EVERY_SOURCE),
        ("mahmood2013", {"seeds": 2, "most_features": 100}, {"claim"}),
        ("dohare2024", {"seeds": 4}, {"claim"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_checks_pass(name, size, sources):
    replication = import_module(f"nexting.experiments.replications.{name}").replicate(**size)
    checks = [check for check in replication.checks if check.source in sources]
    assert checks
    assert [check for check in checks if not check.passed] == []
    for plate in replication.plates:
        assert len({len(column) for column in plate.columns.values()}) == 1
