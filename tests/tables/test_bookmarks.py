"""The place in a file is remembered by its content; a growing file can be followed."""

import gzip
import threading

import polars as pl
import pytest
from table_helpers import rows_of, write

from nexting.errors import InputError
from nexting.sources.bookmarks import Bookmarks
from nexting.sources.lines import LineReader
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader


def text(start, stop):
    return "x,y\n" + "".join(f"{i % 3},{i}\n" for i in range(start, stop))


@pytest.fixture
def new_rows():
    bookmarks = Bookmarks()

    def new_rows(*paths):
        reader = TableReader(ReadOptions(("y",)), bookmarks=bookmarks)
        blocks = list(reader.read(paths))
        for block in blocks:
            bookmarks.advance(block.mark)
        new_rows.remarks = " ".join(reader.remarks)
        return [row["y"] for row in rows_of(blocks)]

    return new_rows


def test_a_file_is_known_when_grown_renamed_zipped_or_given_other_line_ends(new_rows, tmp_path):
    assert new_rows(write(tmp_path / "a.csv", text(0, 8))) == list(range(8))
    assert new_rows(tmp_path / "a.csv") == []
    assert new_rows(write(tmp_path / "b.csv", text(0, 9).replace("\n", "\r\n"))) == [8]
    assert new_rows(write(tmp_path / "c.gz", gzip.compress(text(0, 11).encode()))) == [9, 10]


def test_a_file_named_twice_is_read_once(new_rows, tmp_path):
    path = write(tmp_path / "a.csv", text(0, 2))
    assert new_rows(path, path) == [0, 1]


def test_new_content_under_an_old_name_is_new_and_the_old_stays_known(new_rows, tmp_path):
    path = tmp_path / "today.csv"
    assert new_rows(write(path, text(0, 5))) == [0, 1, 2, 3, 4]
    assert new_rows(write(path, text(5, 7))) == [5, 6]
    assert new_rows(write(tmp_path / "yesterday.csv", text(0, 5))) == []


@pytest.mark.parametrize("changed", [text(0, 9).replace("0,6", "1,6"), text(0, 6)])
def test_an_edited_or_shortened_file_is_refused(new_rows, tmp_path, changed):
    new_rows(write(tmp_path / "a.csv", text(0, 8)))
    with pytest.raises(InputError, match="has changed within the 9 lines"):
        new_rows(write(tmp_path / "a.csv", changed))


def test_a_half_written_row_waits_for_the_next_run(new_rows, tmp_path):
    assert new_rows(write(tmp_path / "a.csv", "x,y\n0,0\n1")) == [0]
    assert "Line 3" in new_rows.remarks
    assert new_rows(write(tmp_path / "a.csv", "x,y\n0,0\n1,1\n")) == [1]


def test_a_row_that_proves_to_have_been_cut_is_reported_and_not_read_again(new_rows, tmp_path):
    assert new_rows(write(tmp_path / "a.csv", text(0, 5) + "1,1")) == [0, 1, 2, 3, 4, 1]
    assert new_rows(write(tmp_path / "a.csv", text(0, 5) + "1,15\n2,20\n")) == [20]
    assert "Line 7" in new_rows.remarks


def test_a_parquet_file_that_is_written_again_with_more_rows(new_rows, tmp_path):
    for stop, expected in (3, [0, 1, 2]), (3, []), (5, [3, 4]):
        pl.DataFrame({"x": 0.5, "y": range(stop)}).write_parquet(tmp_path / "a[1].parquet")
        assert new_rows(tmp_path / "a[1].parquet") == expected


def test_over_long_lines_can_be_left_out_and_counted(tmp_path):
    path, bookmarks = write(tmp_path / "log", "a\n" + "x" * 50 + "\nb\n"), Bookmarks()
    reader = LineReader(bookmarks, block_bytes=4, longest_line=10, skip_long=True)
    blocks = list(reader.read(path))
    assert b"".join(lines.data for lines in blocks) == b"a\nb\n"
    assert sum(lines.too_long for lines in blocks) == 1
    bookmarks.advance(blocks[-1].mark())
    assert list(reader.read(path)) == []


def test_follow_waits_for_whole_rows_and_survives_rotation_and_truncation(tmp_path):
    path, stop = write(tmp_path / "live.csv", "x,y\n0,0\n1,1"), threading.Event()
    blocks = TableReader(ReadOptions(("y",)), stop=stop).read([path], follow=True)

    def arrived():
        return [row["y"] for row in rows_of([next(blocks)])]

    assert arrived() == [0]
    with path.open("a") as file:
        file.write("5\n")
    path.rename(tmp_path / "old.csv")
    write(path, "y;x\n2;0\n3;0\n")
    assert arrived() == [15]
    assert arrived() == [2, 3]
    write(path, "y\n4\n5")
    assert arrived() == [4]
    stop.set()
    assert list(blocks) == []
