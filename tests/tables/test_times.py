"""Numbers that are clocks, and files that run newest first."""

import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from table_helpers import Table, piped, write

from nexting.tables import order
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader

START, EPOCH = datetime(2023, 11, 20), datetime(1970, 1, 1)
HOURS = [START + timedelta(hours=hour) for hour in range(40)]
DAYS = [START + timedelta(days=day) for day in range(40)]
CLOCKS = {
    "seconds": (HOURS, lambda t: int((t - EPOCH).total_seconds())),
    "milliseconds": (HOURS, lambda t: int((t - EPOCH).total_seconds()) * 10**3),
    "microseconds": (HOURS, lambda t: int((t - EPOCH).total_seconds()) * 10**6),
    "nanoseconds": (HOURS, lambda t: int((t - EPOCH).total_seconds()) * 10**9),
    "YYYYMMDD": (DAYS, lambda t: t.strftime("%Y%m%d")),
    "YYYYMMDDHH": (HOURS, lambda t: t.strftime("%Y%m%d%H")),
    "YYYYMMDDHHMMSS": (HOURS, lambda t: t.strftime("%Y%m%d%H%M%S")),
    "serials": (HOURS, lambda t: f"{(t - datetime(1899, 12, 30)) / timedelta(1):.6f}"),
}


def table_of(name, cells):
    return f"{name},y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize("name", ["Date", "recordedAt", "time", "x"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_numeric_clock_is_known_by_its_name_or_its_even_steps(read, clock, name):
    times, spell = CLOCKS[clock]
    assert read(table_of(name, map(spell, times))).column(name) == times


def test_a_named_clock_needs_no_order_and_no_second_row(read):
    assert read("timestamp,y\n1700438400.25,1\n").rows[0]["timestamp"].microsecond == 250_000
    assert read("date,y\n45250,1\n45240,2\n45260,3\n").column("date")[0] == START


RANDOM = np.random.default_rng(0)
RISING = np.cumsum(RANDOM.integers(1, 500, 200))


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("order_id", 1_700_000_000 + np.arange(200) * 60),
        ("invoice", 20_240_101 + np.arange(200)),
        ("customer", 202_401 + np.arange(12)),
        ("ticket", 1_700_000_000 + np.arange(200)),
        ("total", 1_700_000_000 + RISING),
        ("odometer", 45_000 + RISING // 100),
        ("meter", 45_000 + np.arange(200) / 2),
        ("time", 36_000 + np.arange(200)),
        ("response_time", RANDOM.integers(1e9, 2e9, 200)),
        ("salary", RANDOM.integers(30_000, 50_000, 200)),
        ("y", 1_700_000_000 + np.arange(200) * 3600),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ids_counters_and_targets_are_no_clocks(read, name, numbers):
    text = f"{name},z\n" + "".join(f"{number},1\n" for number in numbers)
    assert read(text, target="y" if name == "y" else "z").column(name) == numbers.tolist()


@pytest.fixture(params=[None, 64], ids=["whole", "in blocks"])
def learned(tmp_path, request, monkeypatch):
    """The rows' numbers in the order of learning. Each is checked against its row."""
    monkeypatch.setattr(order, "SPOOL_BYTES", 1000)

    def learned(name, cells):
        path = write(tmp_path / "table", table_of(name, cells))
        batches = list(TableReader(ReadOptions(target="y"), block_bytes=request.param).read([path]))
        rows = [row for batch in batches for row in batch.rows.tolist()]
        assert [y + 1 for batch in batches for frame in batch.frames for y in frame["y"]] == rows
        return rows

    return learned


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("day", DAYS),
        ("day", [day.strftime("%m/%d/%Y") for day in DAYS]),
        ("date", [day.strftime("%Y%m%d") for day in DAYS]),
        ("year", range(1980, 2020)),
        ("step", range(40)),
        ("time", [f"{minute // 60}:{minute % 60:02}" for minute in range(500, 540)]),
    ],
)
def test_newest_first_is_learned_oldest_first_under_the_file_s_row_numbers(learned, name, times):
    assert learned(name, list(times)[::-1]) == list(range(40, 0, -1))
    assert learned(name, times) == list(range(1, 41))


@pytest.mark.parametrize("times", [DAYS[:5], range(5)], ids=["dates", "steps"])
def test_many_series_run_either_way(learned, times):
    stacked, interleaved = list(times) * 8, sorted(list(times) * 8)
    assert learned("time", stacked) == learned("time", interleaved) == list(range(1, 41))
    assert learned("time", interleaved[::-1]) == list(range(40, 0, -1))
    each_reversed = [start + row for start in range(0, 40, 5) for row in range(5, 0, -1)]
    assert learned("time", stacked[::-1]) == each_reversed


def test_the_hour_that_repeats_in_autumn_does_not_disturb_a_reversal(learned):
    halves = [START + timedelta(minutes=30 * half) for half in [*range(20), *range(18, 38)]]
    rows = learned("time", halves[::-1])
    assert rows == list(range(40, 0, -1))


def test_other_falling_or_shuffled_columns_reverse_nothing(learned, read):
    assert learned("fuel", range(40, 0, -1)) == list(range(1, 41))
    assert learned("born", random.Random(0).sample(DAYS, 40)) == list(range(1, 41))
    rows = (
        f"{early},{late},{i}\n"
        for i, (early, late) in enumerate(zip(DAYS[::-1], DAYS, strict=True))
    )
    table = read("due,day,y\n" + "".join(rows))
    assert (table.column("y"), table.warnings) == (list(range(40)), "")


def test_a_pipe_that_brings_a_whole_export_is_reversed_too():
    with piped(table_of("day", DAYS[::-1])) as pipe:
        table = Table(pipe)
    assert table.column("day") == DAYS
    assert "'day' runs newest first" in table.notes
