"""Logs whose events are not in order of time."""

import csv
from random import Random

import pytest
from events.honeypot_logs import command, predictions, write
from events.test_any_log import event, lines

from nexting.events import order

FLAGS = "--key=id", "--time=at", "--outcome=type=bad", "--within=10m"
EVENTS = [
    event(kind, 100 * k + delay, f"key {k * 37 % 200}", **({"page": "é" * k} if k % 2 else {}))
    for k in range(200)
    for kind, delay in [("hello", 0), ("bad" if k % 4 == 1 else "ok", 30)]
]
ORDERS = {
    "shuffled": Random(0).sample(EVENTS, len(EVENTS)),
    "by key": sorted(EVENTS, key=lambda each: each["id"]),
    "joined": EVENTS[1::2] + EVENTS[::2],
}


@pytest.fixture
def clean(tmp_path):
    return predictions(tmp_path, write(tmp_path / "clean", lines(EVENTS)), *FLAGS, name="events")


@pytest.mark.parametrize("events", ORDERS.values(), ids=ORDERS)
def test_an_unsorted_file_gives_the_sorted_one_s_predictions(tmp_path, monkeypatch, clean, events):
    monkeypatch.setattr(order, "BATCH", 64)
    log = write(tmp_path / "log", [*lines(events), b"torn\n", b"\n"])
    assert predictions(tmp_path, log, *FLAGS, name="events") == clean
    result = command(log, *FLAGS, name="events")
    assert (result["sessions"]["escalated"], result["warnings"]) == (50, [])
    assert result["skipped"]["malformed_lines"] == 1


def test_an_unsorted_table_is_merged_with_another_log(tmp_path, clean):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, ["type", "at", "id", "page"])
        table.writeheader()
        table.writerows(ORDERS["shuffled"][:300])
    logs = tmp_path / "a.csv", write(tmp_path / "b", lines(ORDERS["shuffled"][300:]))
    assert predictions(tmp_path, *logs, *FLAGS, name="events") == clean


def test_an_unsorted_export_that_grows_is_learned_once(tmp_path):
    for count, new in (300, 300), (400, 100), (400, 0):
        log = write(tmp_path / "log", lines(sorted(EVENTS[:count], key=lambda each: each["id"])))
        assert command(log, *FLAGS, "--state", tmp_path / "s", name="events")["new_events"] == new


def test_what_is_too_large_to_sort_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.setattr(order, "MOST_HELD", 100)
    result = command(write(tmp_path / "log", lines(ORDERS["joined"])), *FLAGS, name="events")
    assert result["events"] == len(EVENTS)
    assert "Time ran back by over 10 min" in result["warnings"][0]
