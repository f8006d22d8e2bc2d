"""Every format gives the same typed frame for the same table."""

import io
import itertools
import json
import zipfile
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from table_helpers import Resumed, Table, write

from nexting.errors import InputError

TABLE = pl.DataFrame(
    {
        "at": [datetime(2024, 1, 31, 8, 30), datetime(2024, 2, 1), datetime(2024, 2, 2, 9)],
        "day": [date(2023, 5, 1), date(2023, 5, 2), None],
        "stamp_ts": [1_700_000_000, 1_700_000_060, 1_700_000_200],
        "open": [True, False, None],
        "zip": ["10001", "02134", "94110"],
        "sky": ["Sunny", "SUNNY", None],
        "tiny": [1.5e-12, 0.123456789012, -3.0],
        "y": [True, False, True],
    }
)
EXPECTED = [
    {name: cell for name, cell in row.items() if cell is not None}
    for row in TABLE.with_columns(
        pl.col("day").cast(pl.Datetime),
        pl.from_epoch("stamp_ts"),
        pl.col("open").cast(pl.Float64),
        pl.col("y").cast(pl.String),
    ).to_dicts()
]


def workbook(*sheets):
    """Each sheet is a list of rows."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for place, row in enumerate(rows):
                sheet.write_row(place, 1, row)
    return file.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def arff(frame):
    kinds = {pl.String: "string", pl.Boolean: "{true,false}", pl.Datetime: "date", pl.Date: "date"}
    header = (f"@attribute {s.name} {kinds.get(s.dtype.base_type(), 'numeric')}\n" for s in frame)
    return f"@relation t\n{''.join(header)}@data\n" + frame.write_csv(
        None, include_header=False, null_value="?"
    )


FORMATS = {
    "CSV": pl.DataFrame.write_csv,
    "JSON Lines": lambda frame: "".join(
        json.dumps(r, default=str) + "\n" for r in frame.to_dicts()
    ),
    "Parquet": parquet,
    "workbook": lambda frame: workbook([frame.columns, *frame.rows()]),
    "ARFF": arff,
}


@pytest.mark.parametrize("form", FORMATS)
def test_one_table_in_any_format(read, form):
    table = read(FORMATS[form](TABLE))
    assert (table.rows, table.warnings) == (EXPECTED, "")


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(FORMATS, 2)))
def test_an_overlapping_export_in_another_format_adds_only_its_new_row(tmp_path, first, second):
    run = Resumed()
    run.read(write(tmp_path / "first", FORMATS[first](TABLE[:2])))
    run.read(write(tmp_path / "second", FORMATS[second](TABLE[1:])))
    assert run.rows == EXPECTED


@pytest.mark.parametrize("form", FORMATS)
def test_a_settled_kind_holds_through_any_later_format(tmp_path, form):
    first = write(tmp_path / "first", "code,size,on,y\nA,1,?!,1\nB,2,maybe,2\nC,3,no,3\n")
    later = pl.DataFrame({"code": [7], "size": ["4"], "on": [True], "y": [4]})
    *_, last = Table([first, write(tmp_path / "later", FORMATS[form](later))]).rows
    assert last == {"code": "7", "size": 4, "on": "true", "y": 4}


@pytest.mark.parametrize("form", ["Parquet", "ARFF"])
def test_declared_text_stays_text(read, form):
    frame = pl.DataFrame({"grade": ["1", "2", "3"], "y": ["None", "Fault", None]})
    assert read(FORMATS[form](frame)).rows == [
        {"grade": "1", "y": "None"},
        {"grade": "2", "y": "Fault"},
        {"grade": "3"},
    ]


def test_the_index_that_pandas_saves_is_no_column_unless_it_holds_dates(read):
    for index, kept in ([5, 3], 1), (pd.to_datetime(["2024-01-01", "2024-01-02"]).to_list(), 2):
        frame = pl.DataFrame({"y": [1, 2], "__index_level_0__": index})
        assert len(read(parquet(frame)).rows[0]) == kept


@pytest.mark.parametrize("drop", [(), ("blobs", "deep")])
def test_parquet_with_bytes_in_lists(read, drop):
    frame = pl.DataFrame({"y": [1], "blobs": [[b"\xff"]], "deep": [[{"a": [b"\0"], "b": 1}]]})
    (row,) = read(parquet(frame), drop=drop).rows
    assert row == {"y": 1} if drop else "ff" in row["blobs"]


def test_a_parquet_file_that_is_written_again_with_more_rows(tmp_path):
    run = Resumed()
    for stop, expected in (3, [0, 1, 2]), (3, []), (5, [3, 4]):
        frame = pl.DataFrame({"x": "two\r\nlines", "y": range(stop)})
        assert run.read(write(tmp_path / "a[1].parquet", parquet(frame))) == expected


REPORT = [
    ["Power by day"],
    [],
    ["day", "from", "y"],
    [date(2024, 1, 1), time(8, 30), 1.5],
    [],
    [date(2024, 1, 2), time(9), 2],
    ["Total", None, 3.5],
]


def test_a_workbook_with_a_cover_a_title_blank_rows_and_totals(read):
    assert read(workbook([["Read me"], ["first"]], REPORT)).rows == [
        {"day": datetime(2024, 1, 1), "from": time(8, 30), "y": 1.5},
        {"day": datetime(2024, 1, 2), "from": time(9), "y": 2},
    ]


@pytest.mark.parametrize(
    ("last", "rows"),
    [(["All sites", 7], 3), ([None, 7], 3), (["d", 8], 4), ([date(2024, 1, 4), 7], 4)],
)
def test_a_workbook_s_last_row_is_no_data_if_it_adds_up_the_others(read, last, rows):
    assert len(read(workbook([["site", "y"], ["a", 1], ["b", 2], ["c", 4], last])).rows) == rows


def test_a_sheet_is_chosen_by_name_or_number(read):
    book = workbook(REPORT, [["x", "y"], [0, 7]])
    assert read(book, sheet="sheet2").column("y") == read(book, sheet="2").column("y") == [7]
    with pytest.raises(InputError, match="no sheet 'Data', but 'Sheet1', 'Sheet2'"):
        read(book, sheet="Data")


def test_another_zip_archive_is_named(read):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", "y\n1\n")
    with pytest.raises(InputError, match="is a zip archive"):
        read(file.getvalue())


@pytest.mark.parametrize("form", FORMATS)
def test_a_name_that_looks_like_a_pattern_is_only_a_name(tmp_path, form):
    frame = pl.DataFrame({"a": ["x", "z"], "b": ["2024-01-02", "2024-01-03"], "y": [1, 2]})
    frame.columns = ["^a$", "^b$", "y"]
    run = Resumed()
    for rows in 1, 2:
        run.read(write(tmp_path / "table", FORMATS[form](frame[:rows])))
    assert run.rows[1] == {"^a$": "z", "^b$": datetime(2024, 1, 3), "y": 2}
