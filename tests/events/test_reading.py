import bz2
import gzip
import json
import os
import sys

import pytest
from events.honeypot_logs import command, generated, line, predictions, visit, write

from nexting.cli import run
from nexting.events import logs
from nexting.events import run as cowrie_run
from nexting.sources import logs as log_reader


@pytest.fixture
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return predictions(folder, write(folder / "cowrie.json", generated()))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(log_reader, "BLOCK_BYTES", 10_000)


def test_a_rotation_set_is_read_in_time_order_whatever_its_names(tmp_path, clean):
    lines = generated()
    write(tmp_path / "a", lines[500:])
    write(tmp_path / "b", [gzip.compress(b"".join(lines[:200]))])
    write(tmp_path / "c", lines[200:500])
    write(tmp_path / "d", [])
    assert predictions(tmp_path, *(tmp_path / name for name in "abcd")) == clean


def test_a_folder_is_read_without_its_other_files_or_copies(tmp_path, clean):
    lines, folder = generated(), tmp_path / "log"
    (folder / "downloads").mkdir(parents=True)
    write(folder / "cowrie.json", lines[300:])
    write(folder / "cowrie.json.1", lines[:300])
    write(folder / "cowrie.json.1.gz", [gzip.compress(b"".join(lines[:300]))])
    write(folder / "a-stale-copy.json", lines[300:350])
    write(folder / "cowrie.log", [b"2026-01-01T00:00:00Z [-] Ready to accept SSH connections\n"])
    write(folder / "downloads" / "forged.json", visit(5, "session.closed"))
    assert predictions(tmp_path, folder) == clean
    passed_over = "a-stale-copy.json", "cowrie.json.1.gz", "cowrie.log"
    assert sorted(command(folder)["files_passed_over"]) == [str(folder / n) for n in passed_over]


@pytest.mark.parametrize("runs", ["joined a b", "a b, joined", "joined, b a", "a, joined b"])
def test_a_joined_log_and_its_parts_are_learned_once(tmp_path, clean, runs):
    lines = generated()
    for name, part in ("a", lines[:300]), ("b", lines[300:]), ("joined", lines):
        write(tmp_path / name, part)
    for names in runs.split(", "):
        paths = [tmp_path / name for name in names.split()]
        rows = predictions(tmp_path, *paths, "--state", tmp_path / "state")
    assert rows == clean


def test_a_damaged_archive_in_a_folder_is_named_and_passed_over(tmp_path, clean):
    (folder := tmp_path / "logs").mkdir()
    write(folder / "cowrie.json.1.bz2", [bz2.compress(b"".join(generated()), 1)])
    write(folder / "cowrie.json.2.bz2", [bz2.compress(b"".join(generated()), 1)[:30], bytes(99)])
    assert predictions(tmp_path, folder) == clean
    assert "damaged" in command(folder)["files_passed_over"][str(folder / "cowrie.json.2.bz2")]


def test_files_that_overlap_in_time_are_merged(tmp_path, clean):
    paths = [write(tmp_path / f"{k}.json", generated()[k::3]) for k in (2, 0, 1)]
    assert predictions(tmp_path, *paths) == clean


def test_one_wild_date_does_not_reorder_the_files(tmp_path, clean):
    wild = line("session.closed", 1e9, "other")
    old = write(tmp_path / "old", [*generated()[:10], wild, *generated()[10:300]])
    assert predictions(tmp_path, write(tmp_path / "new", generated()[300:]), old) == clean


def test_a_clock_that_falls_back_does_not_disturb_the_merge(tmp_path, clean):
    wild = line("session.closed", -1e9, "other")
    odd = generated()[1::2]
    fallen = write(tmp_path / "odd", [*odd[:30], wild, wild, *odd[30:]])
    assert predictions(tmp_path, write(tmp_path / "even", generated()[::2]), fallen) == clean


def test_a_pipe(tmp_path, clean, monkeypatch):
    out, into = os.pipe()
    os.write(into, gzip.compress(b"".join(generated())))
    os.close(into)
    with os.fdopen(out) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert predictions(tmp_path, "-") == clean


def test_junk_is_counted_and_changes_nothing(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(cowrie_run, "LONGEST_LINE", 30_000)
    junk = [b'{"eventid": "cowrie.log\n', b"\0\xff\n", b"[]\n", b"[" * 20_000 + b"\n"]
    junk += [line("login.failed", 1, eventid=None), b"x" * 100_000 + b"\n"]
    harmless = [
        b"\n",
        line("virustotal.scanfile", 1, session=None),
        line("login.failed", 1, "never begun"),
    ]
    log = write(tmp_path / "log", [*generated()[:9], *junk, *harmless, *generated()[9:], b'{"to'])
    assert predictions(tmp_path, log) == clean
    assert command(log)["skipped"] == {
        "malformed_lines": 7,
        "unknown_events": 1,
        "events_of_no_session": 1,
    }


def test_a_flood_of_short_lines_is_read_in_parts_and_only_once(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(logs, "MOST_LINES", 1000)
    log = write(tmp_path / "log", [*generated()[:9], b"1\n" * 20_000, *generated()[9:]])
    assert predictions(tmp_path, log, "--state", tmp_path / "state") == clean
    assert command(log, "--state", tmp_path / "state")["skipped"]["malformed_lines"] == 20_000


def test_a_half_written_line_is_read_once_it_is_whole(tmp_path, clean):
    text, log, state = b"".join(generated()), tmp_path / "cowrie.json", tmp_path / "state"
    for size in 0, 30, 40_000, len(text) - 1, len(text), len(text):
        rows = predictions(tmp_path, write(log, [text[:size]]), "--state", state)
    assert rows == clean
    again = command(log, "--state", state)
    assert (again["new_events"], again["skipped"]["malformed_lines"]) == (0, 0)


def test_a_restart_finds_what_was_rotated_away_meanwhile(tmp_path, clean):
    lines, log, state = generated(), tmp_path / "cowrie.json", tmp_path / "state"
    write(tmp_path / "cowrie.json.2025-12-31", visit(-9000, "session.closed"))  # never asked for
    predictions(tmp_path, write(log, lines[:100]), "--state", state)
    write(tmp_path / "cowrie.json.2026-01-01.gz", [gzip.compress(b"".join(lines[:200]))])
    write(tmp_path / "cowrie.json.2026-01-02", lines[200:400])
    assert predictions(tmp_path, write(log, lines[400:]), "--state", state) == clean


def test_a_damaged_file_is_an_error_that_keeps_what_was_learned(tmp_path, clean, capsys):
    first, state = write(tmp_path / "first", generated()[:100]), tmp_path / "state"
    packed = gzip.compress(b"".join(generated()[100:]))
    second = write(tmp_path / "second.gz", [packed[:-2000]])
    arguments = [first, second, "--state", state, "--predictions", tmp_path / "predictions.csv"]
    assert run(["cowrie", *map(str, arguments)]) == 2
    assert "second.gz is truncated" in capsys.readouterr().err
    write(second, [packed])
    assert predictions(tmp_path, first, second, "--state", state) == clean


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["table.csv"], "no Cowrie events"),
        (["array.json"], "is a JSON array"),
        (["absent.json"], "absent.json"),
        (["empty"], "no Cowrie log"),
        (["--follow"], "needs a log"),
        (["log.json", "--alerts", "log.json"], "also an input"),
        ([".", "--report", "log.json"], "also an input"),
        (["log.json", "--threshold", "50"], "from 0 to 1"),
        (["log.json", "--alerts", "-", "--predictions", "-"], "standard output"),
        (["log.json", "--rule", "magic"], "no rule named"),
        (["log.json", "--state", "state", "--outcome", "proxy"], "--outcome command"),
        (["log.json", "--state", "state", "--rule", "idbd"], "another rule"),
        (["--state", "state"], "real logs"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    write(tmp_path / "table.csv", [b"a,b\n1,2\n"])
    write(tmp_path / "array.json", [b"[", line("session.connect", 0).strip(), b"]"])
    command(write(tmp_path / "log.json", visit(0, "session.closed")), "--state", "state")
    assert run(["cowrie", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert json.loads((tmp_path / "log.json").read_text().splitlines()[0])["session"] == "s"


def test_a_shorter_copy_of_what_was_read_is_not_learned_again(tmp_path, clean):
    lines, log, state = generated(), tmp_path / "cowrie.json", tmp_path / "state"
    copy = write(tmp_path / "copy", lines[:290])  # more was logged before the truncation
    predictions(tmp_path, write(log, lines[:300]), "--state", state)
    copy.rename(tmp_path / "cowrie.json.1")
    assert predictions(tmp_path, write(log, lines[300:]), "--state", state) == clean
    again = command(log, copy := write(tmp_path / "part", lines[50:200]), "--state", state)
    assert (again["new_events"], list(again["files_passed_over"])) == (0, [str(copy)])


def test_the_hole_that_truncation_leaves_is_passed_over(tmp_path, clean):
    lines, log, state = generated(), tmp_path / "cowrie.json", tmp_path / "state"
    for start in range(0, len(lines), 300):
        hole = b"\0" * len(b"".join(lines[:start]))  # the writer keeps its place in the file
        rows = predictions(tmp_path, write(log, [hole, *lines[start:][:300]]), "--state", state)
    assert rows == clean


def test_a_wild_first_date_does_not_hide_later_rotations(tmp_path, clean):
    first = [line("session.closed", 1e9, "other"), *generated()[:100]]
    log, state = tmp_path / "cowrie.json", tmp_path / "state"
    predictions(tmp_path, write(log, first), "--state", state)
    log.rename(tmp_path / "cowrie.json.2026-01-01")
    write(tmp_path / "cowrie.json.2026-01-02", generated()[100:400])
    assert predictions(tmp_path, write(log, generated()[400:]), "--state", state) == clean
