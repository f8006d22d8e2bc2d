"""What cells mean: numbers, missing marks, strays, dates, and the order of rows."""

from datetime import datetime, time

import pytest
from table_helpers import write

from nexting.errors import InputError
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader


def table_of(cells, separator=";"):
    return "\n".join([f"x{separator}y", *(f'"{cell}"{separator}1' for cell in cells), ""])


@pytest.fixture(params=[None, 1], ids=["whole", "row by row"])
def column(read, request):
    def column(*cells, separator=",", **options):
        table = read(table_of(cells, separator), block_bytes=request.param, **options)
        column.warnings, column.notes = table.warnings, table.notes
        return table.column("x")

    return column


def test_missing_marks(column):
    cells = (
        "1.5",
        "NA",
        "N/A",
        "null",
        "",
        " nan ",
        "inf",
        "1e999",
        "-200",
        "-200,0",
        "-200.00",
        "?",
    )
    for separator in ",;":
        assert column(*cells, missing=("-200",), separator=separator) == [1.5] + [None] * 11
        assert column.warnings == ""
        assert "Missing cells: 11," in column.notes
    assert column("a", "unknown", missing=("unknown",)) == ["a", None]


@pytest.mark.parametrize(("filler", "value"), [("", None), ("7", 7)])
def test_a_fraction_after_400_000_rows(tmp_path, filler, value):
    path = write(tmp_path / "late.csv", "x,y\n" + f"{filler},1\n" * 400_000 + "0.4,1\n")
    *_, last = TableReader(ReadOptions(("y",))).read([path])
    assert last.frames[-1]["x"][-2:].to_list() == [value, 0.4]


def test_a_stray_word_is_missing_and_reported(column):
    assert column("1", "2", "ERR", "3", "#DIV/0!") == [1, 2, None, 3, None]
    assert "'x' has 2 cells with no number" in column.warnings
    assert "'ERR', in row 3" in column.warnings


def test_a_stray_in_the_first_row_does_not_make_the_column_text(column):
    assert column("(kW)", "5", "5", "6", "7") == ["(kW)", "5", "5", 6, 7]
    assert "1 cell with no number, counted as missing. The first is '(kW)', in row 1" in (
        column.warnings
    )


def test_a_long_outage_does_not_make_the_column_text(column):
    assert column("1", "2", *["offline"] * 60, "3")[-2:] == [None, 3]


def test_a_code_that_looks_like_a_number_does_not_make_the_column_numeric(column):
    assert column("7", "A", "B", "7", "7", "C") == [7, None, "B", "7", "7", "C"]
    assert column.warnings == ""


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1'234'567", 1234567),
        ("0,125", 0.125),
        ("1,5e3", 1500),
        ("−3", -3),
        ("3-", -3),
        ("(3.5)", -3.5),
        ("-$1,200.00", -1200),
        ("12,5 %", 12.5),
        ("R$ 1.465,03", 1465.03),
        ("₹ 2,46,500", 246500),
        ("-12,50 zł", -12.5),
        ("21.5 °C", 21.5),
        ("４２", 42),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_numbers_as_people_write_them(column, cell, value, separator):
    assert column(cell, separator=separator) == [value]
    assert column.warnings == ""


@pytest.mark.parametrize("cell", ["1,23,4", "--3", "-3-", "(3", "1_000", "0x10", ".", "3 4", "$"])
def test_what_is_not_a_number(column, cell):
    assert column("1", "2", cell) == [1, 2, None]


def test_three_digits_after_a_mark_follow_the_column(column):
    assert column("12,5", "1,234", "1.234", separator=";") == [12.5, 1.234, 1234]
    assert column("12.5", "1,234", "1.234", separator=";") == [12.5, 1234, 1.234]
    assert column.warnings == ""


@pytest.mark.parametrize("block_bytes", [None, 1])
def test_whole_thousands_follow_the_decimal_commas_beside_them(read, block_bytes):
    table = read("x;y\n11,3;1.465\n9,5;987\n", block_bytes=block_bytes)
    assert table.column("y") == [1465, 987]
    assert table.warnings == ""


def test_numbers_with_units_are_not_taken_for_categories_in_silence(column):
    column(*(f"{1000 + i}.5 hPa" for i in range(50)))
    assert "'x' was read as categories" in column.warnings
    column(*(f"{row}{seat}" for row in range(9) for seat in "ABCDEF"))
    assert column.warnings == ""


def test_a_guess_at_the_decimal_mark_is_said_and_can_be_overruled(column):
    assert column("1,234") == [1234]
    assert "read as 1234. If that is 1.234, pass --decimal ','" in column.warnings
    assert column("1.234", separator=";") == [1.234]
    assert "If that is 1234, pass --decimal ','" in column.warnings
    assert column("1,234", "1.234", decimal=",") == [1.234, 1234]
    assert column.warnings == ""


@pytest.mark.parametrize(("cells", "separator"), [(("1,234", "0,5"), ","), (("1.234", "9,5"), ";")])
def test_a_guess_that_proves_wrong_stops_the_reading(column, cells, separator):
    with pytest.raises(InputError, match=r"in row 2 .* --decimal ','"):
        column(*cells, separator=separator)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T18:05:00",
        "2024-01-31 18:05",
        "2024-01-31T18:05:00.000000000Z",
        "2024-01-31 18:05:00+02:00",
        "2024-01-31 18:05:00 UTC",
        "2024/1/31 18:05",
        "31/01/2024 18:05",
        "1/31/24 6:05 PM",
        "31.01.2024 18.05.00",
        "31-Jan-24 18:05",
        "January 31, 2024 18:05",
    ],
)
def test_timestamps_as_people_write_them(column, cell):
    assert column(cell, cell) == [datetime(2024, 1, 31, 18, 5)] * 2


def test_one_column_may_mix_ways_of_writing_a_time(column):
    cells = "2024-01-31", "2024-01-31 01:00", "2024-01-31T02:00:00.25Z", "2024-02-30"
    hours = [datetime(2024, 1, 31, hour) for hour in range(3)]
    assert column(*cells) == [*hours[:2], hours[2].replace(microsecond=250_000), None]
    assert "'2024-02-30', in row 4" in column.warnings


def test_times_of_day(column):
    assert column("18.00.00", "10.03.04", "7:30") == [time(18), time(10, 3, 4), time(7, 30)]


@pytest.mark.parametrize(("settling", "month"), [("13/02/2024", 3), ("02/13/2024", 1)])
def test_dates_wait_until_the_data_settles_their_order(column, settling, month):
    waiting, settled, later = column("01/02/2024", settling, "01/03/2024")
    assert (waiting, settled, later.month) == (None, datetime(2024, 2, 13), month)
    assert "--date-format" not in column.warnings


def test_the_time_of_day_does_not_wait(column):
    assert column("01/02/2024 9:30", "13/02/2024 9:30") == [
        time(9, 30),
        datetime(2024, 2, 13, 9, 30),
    ]


def test_dates_that_stay_open_name_the_column_and_the_flag(column):
    assert column("01/02/2024", "02/02/2024") == [None, None]
    assert "'x' could be day first or month first" in column.warnings
    assert "--date-format '%d/%m/%Y'" in column.warnings


def test_a_date_in_the_other_order_is_reported_and_not_swapped(column):
    assert column("13/02/2024", "02/14/2024") == [datetime(2024, 2, 13), None]
    assert "'02/14/2024', in row 2" in column.warnings


@pytest.mark.parametrize(
    ("cell", "given"),
    [
        ("02/01/2024", "%m/%d/%Y"),
        ("01/02/2024 00:00", "%d/%m/%Y"),
        ("02.01.2024", "%m.%d.%Y"),
        ("20240201", "%Y%m%d"),
        ("1706745600", "%s"),
    ],
)
def test_date_format(column, cell, given):
    assert column(cell, cell, date_format=given) == [datetime(2024, 2, 1)] * 2


def test_a_date_format_that_fits_nothing_is_reported(column):
    column("1", date_format="%Y-%j")
    assert "No column fits --date-format" in column.warnings


def test_repeats_gaps_and_one_step_back_are_learned_in_file_order(column):
    hours = [1, 1, 2, 9, 8, 10]
    assert [t.hour for t in column(*(f"2024-01-31 {h:02}:00" for h in hours))] == hours
    assert column.warnings == ""
    assert "steps back 1 time." in column.notes


def test_newest_first_is_said(column):
    column("2024-01-31", "2024-01-30", "2024-01-30", "2024-01-29")
    assert "'x' runs newest first" in column.warnings


def test_newest_first_is_said_of_numbers_only_if_they_are_named_as_times(read):
    warnings = read("Timestamp,fuel,y\n1706745660,9,1\n1706745600,8,1\n").warnings
    assert "'Timestamp' runs newest first" in warnings
    assert "fuel" not in warnings


def test_accents_have_one_spelling(column):
    assert column("caf\u00e9", " cafe\u0301 ") == ["caf\u00e9"] * 2
