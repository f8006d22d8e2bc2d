"""A table that is appended to, rotated, truncated or rewritten, during a run or between two."""

import gzip
import os
import sys
import threading

import pytest
from table_helpers import Resumed, rows_of, write

from nexting.sources.following import Follower
from nexting.sources.position import Position
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader


def text(start, stop, header="x,y\n"):
    return header + "".join(f"{i % 3},{i}\n" for i in range(start, stop))


def append(path, content):
    with path.open("a") as file:
        file.write(content)


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log.csv", text(0, 10))


@pytest.fixture
def followed(log):
    """Call it to read until there are so many rows. It returns all their targets."""
    run, stop = Resumed(), threading.Event()
    batches = run.reader(stop).read([log], follow=True)
    giving_up = threading.Timer(60, stop.set)
    giving_up.start()

    def until(count):
        while len(run.rows) < count:
            run.take(next(batches))
        return run.targets

    until(10)
    yield until
    giving_up.cancel()
    stop.set()
    assert not any(batch.frames for batch in batches)


def test_a_follower_waits_for_the_end_of_a_line(log, followed):
    append(log, "1,10\n2,1")
    followed(11)
    append(log, "1\n")
    assert followed(12) == list(range(12))


@pytest.mark.parametrize("header", ["x,y\n", ""])
def test_renaming(log, followed, header):
    log.rename(old := log.with_name("kept elsewhere"))
    write(log, "")
    append(old, text(10, 12, ""))  # the writer has not heard yet
    followed(12)
    append(log, text(12, 13, header))
    assert followed(13) == list(range(13))


def test_a_successor_may_have_another_header(log, followed):
    log.rename(log.with_name("old"))
    write(log, "y;x\n10;0\n")
    assert followed(11) == list(range(11))


@pytest.mark.parametrize("header", ["x,y\n", "", "\0" * 50])
@pytest.mark.parametrize("rows", [1, 40], ids=["shorter", "longer at once"])
def test_copying_and_truncating(log, followed, header, rows):
    write(log.with_name("log.csv.1"), text(0, 13))
    write(log, text(13, 13 + rows, header))
    assert followed(13 + rows) == list(range(13 + rows))


@pytest.mark.parametrize("start", [0, 4])
@pytest.mark.parametrize("atomic", [False, True])
def test_rewriting_with_more_rows(log, followed, start, atomic):
    for stop in 15, 20:
        write(log.with_name("new") if atomic else log, text(start, stop, "Title\nx,y\n")).replace(
            log
        )
        assert followed(stop) == list(range(stop))


def test_a_blank_target_is_answered_at_once_and_learned_when_it_is_filled(log, followed):
    append(log, "1,\n")
    assert followed(11)[-1] is None
    write(log, text(0, 12))
    assert followed(12) == list(range(12))


@pytest.mark.parametrize(
    "names",
    [
        ("log.csv.2.gz", "log.csv.1"),
        ("log.csv-20240101", "log.csv-20240102"),
        ("log-2024-01-09.csv", "log-2024-01-10.csv"),
    ],
)
def test_a_restart_finds_what_was_rotated_away_meanwhile(log, names):
    write(log.with_name(names[0].replace("2.", "3.").replace("2024", "2023")), text(-9, 0))
    run = Resumed()
    run.read(log)
    first = text(0, 13).encode()
    write(log.with_name(names[0]), gzip.compress(first) if "gz" in names[0] else first)
    write(log.with_name(names[1]), text(13, 20, ""))
    run.read(write(log, text(20, 25, "")))
    assert run.targets == list(range(25))


def test_a_rotation_is_read_even_if_the_file_before_it_is_gone(log):
    write(log.with_name("log.csv.1"), text(-9, 0))
    run = Resumed()
    run.read(log)
    later = log.stat().st_mtime + 1
    os.utime(write(log.with_name("log.csv.1.gz"), gzip.compress(text(10, 15).encode())), (0, later))
    assert run.read(write(log, text(15, 20))) == list(range(10, 20))


def test_files_that_only_have_a_similar_name_are_left_alone(log):
    run = Resumed()
    run.read(log)
    for name in "log_2.csv", "log.csv.bak", "log2.csv":
        write(log.with_name(name), text(100, 110))
    assert run.read(write(log, text(5, 12))) == [10, 11]


def test_a_damaged_rotation_is_reported_and_read_once_it_is_whole(log):
    run, packed = Resumed(), gzip.compress(text(0, 15).encode())
    run.read(log)
    write(log.with_name("log.csv.1.gz"), packed[:-12])
    run.read(write(log, ""))
    assert "log.csv.1.gz is truncated" in run.remarks
    write(log.with_name("log.csv.1.gz"), packed)
    run.read(write(log, text(15, 16)))
    assert run.targets == list(range(16))


def test_over_long_lines_can_be_left_out_and_counted(tmp_path):
    path = write(tmp_path / "log", "a\n" + "x" * 50 + "\nb\n")
    follower = Follower(Position(), block_bytes=4, longest_line=10, skip_long=True)
    blocks = [lines for source in follower.one(path) for lines in source.lines()]
    assert b"".join(lines.data for lines in blocks) == b"a\nb\n"
    assert sum(lines.too_long for lines in blocks) == 1
    follower.position = Position().marked([blocks[-1].mark(2)])
    assert [lines for source in follower.one(path) for lines in source.lines()] == []


def test_a_pipe_is_answered_row_by_row_where_it_cannot_be_polled(monkeypatch):
    monkeypatch.delattr("select.select")  # on Windows it takes only sockets
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end) as pipe, os.fdopen(writing_end, "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", pipe)
        batches = TableReader(ReadOptions(target="y")).read(["-"])
        feed.write(b"y\n")
        for y in range(5):
            feed.write(b"%d\n" % y)
            assert rows_of([next(batches)]) == [{"y": y}]
        batches.close()
