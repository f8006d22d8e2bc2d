"""What cells mean: numbers, missing marks, strays, dates, and the order of rows."""

from datetime import datetime, time, timedelta

import pytest
from table_helpers import Resumed, write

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
        ".",
        "?",
    )
    for separator in ",;":
        assert column(*cells, missing=("-200",), separator=separator) == [1.5] + [None] * 12
        assert column.warnings == ""
        assert "Missing cells: 12," in column.notes
    assert column("a", "unknown", missing=("unknown",)) == ["a", None]


@pytest.mark.parametrize(("filler", "value"), [("", None), ("7", 7)])
def test_a_fraction_after_400_000_rows(tmp_path, filler, value):
    path = write(tmp_path / "late.csv", "x,y\n" + f"{filler},1\n" * 400_000 + "0.4,1\n")
    *_, last = TableReader(ReadOptions(target="y")).read([path])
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


def test_a_later_cell_with_both_marks_settles_the_earlier_ones(read):
    assert read(table_of(["1.824", "1.467,3"], ",")).column("x") == [1824, 1467.3]


def test_three_digits_after_a_mark_follow_the_column(column):
    assert column("12,5", "1,234", "1.234", separator=";") == [12.5, 1.234, 1234]
    assert column("12,5", "1.234") == [12.5, 1234]
    assert column("12.5", "1,234", "1.234", separator=";") == [12.5, 1234, 1.234]
    assert column.warnings == ""


@pytest.mark.parametrize("block_bytes", [None, 1])
def test_whole_thousands_follow_the_decimal_commas_beside_them(read, block_bytes):
    table = read("x;y\n11,3;1.465\n9,5;987\n", block_bytes=block_bytes)
    assert table.column("y") == [1465, 987]
    assert table.warnings == ""


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.2K", "3M", "950", "$1.5B"], [1200, 3e6, 950, 1.5e9]),
        (["1013.5 hPa", "990hPa"], [1013.5, 990]),
        (["5 kW", "500 W", "1.5 MW", "7", "3 kg"], [5, 0.5, 1500, 7, None]),
        (["True", "false", "TRUE", "NA"], [1, 0, 1, None]),
    ],
)
def test_numbers_with_suffixes_units_or_truth_values(column, cells, values):
    assert column(*cells) == values


def test_any_word_is_a_unit_if_many_numbers_share_it(read):
    assert read(table_of(f"{n} crates" for n in range(20))).column("x") == list(range(20))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}{seat}" for row in range(1, 9) for seat in "BACDEK"],
        ["1M", "3M", "6M", "1Y", "5Y"],
        ["36 months", "60 months"],
        ["true", "false", "maybe"],
        ["10001", "02134", "94110"],
    ],
    ids=["seats", "tenors", "terms", "answers", "postcodes"],
)
def test_words_and_codes_that_look_like_numbers_are_text(read, cells):
    assert read(table_of(cells, ",")).column("x") == cells


def test_a_target_keeps_its_spelling_and_may_be_padded_with_zeros(read):
    assert read("y\nTrue\nFALSE\n").column("y") == ["True", "FALSE"]
    assert read("y\n007\n120\n").column("y") == [7, 120]


def test_a_run_can_pin_columns_as_text_or_as_the_time(read):
    text = "Shop,n,k,y\n1,0,1700000000,2.0\n1.0,1,1700000007,NA\n"
    first, second = read(text, series=("shop",), time="n", text=("y",)).rows
    assert (first, second["shop"]) == ({"shop": "1", "n": 0, "k": 1.7e9, "y": "2.0"}, "1.0")
    assert read(text, time="k").column("k")[0] == datetime(2023, 11, 14, 22, 13, 20)
    assert read("land,y\nNA,1\n", series=("land",)).column("land") == ["NA"]
    with pytest.raises(InputError, match="'n' cannot be the time: it holds 'soon'"):
        read("n,y\nsoon,1\n", time="n")


@pytest.mark.parametrize("mark", ["-200", "9999", "-999.9"])
def test_a_number_that_may_mark_a_missing_value_is_named_with_its_flag(column, mark):
    cells = "1.5", mark, "7", "3", mark
    column(*cells)
    assert f"--missing {mark}." in column.warnings
    column(*cells, missing=(mark,))
    assert column.warnings == ""


def test_a_round_number_among_its_like_is_no_mark(column):
    column("-200", "-150", "40", "-200", "999", "999", "850")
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
        '""2024-01-31T18:05:00Z""',
        "31.01.2024 18:05 - 31.01.2024 18:20 (CET)",
        "2024-01-31T18:05Z/2024-01-31T19:05Z",
        "Wed, 31 Jan 2024 18:05:00 GMT",
        "[31/Jan/2024:18:05:00 -0700]",
        "20240131T180500Z",
    ],
)
def test_timestamps_as_people_write_them(column, cell):
    assert column(cell, cell) == [datetime(2024, 1, 31, 18, 5)] * 2


@pytest.mark.parametrize(
    "cell", ["2024-04", "2024M04", "04/2024", "Apr 2024", "2024-Q2", "Q2 2024", "2024-W14"]
)
def test_a_period_is_dated_by_its_start(column, cell):
    assert column(cell, cell) == [datetime(2024, 4, 1)] * 2


def test_one_column_may_mix_ways_of_writing_a_time(column):
    cells = "2024-01-31", "2024-01-31 01:00", "2024-01-31T02:00:00.25Z", "2024-02-30"
    hours = [datetime(2024, 1, 31, hour) for hour in range(3)]
    assert column(*cells) == [*hours[:2], hours[2].replace(microsecond=250_000), None]
    assert "'2024-02-30', in row 4" in column.warnings


def test_times_of_day(column):
    assert column("18.00.00", "10.03.04", "7:30") == [time(18), time(10, 3, 4), time(7, 30)]


@pytest.mark.parametrize(("settling", "month"), [("13/02/2024", 3), ("02/13/2024", 1)])
def test_a_later_date_in_a_file_settles_the_order_of_all(column, settling, month):
    first, settled, later = column("01/02/2024", settling, "01/03/2024")
    assert (first.month, settled, later.month) == (min(month, 2), datetime(2024, 2, 13), month)
    assert "--date-format" not in column.warnings


@pytest.mark.parametrize("written", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize(
    "times",
    [
        [datetime(2024, 3, 1) + timedelta(hours=5 * step) for step in range(20)],
        [datetime(2022 + month // 12, 1 + month % 12, 1) for month in range(20)],
    ],
    ids=["hours", "months"],
)
def test_even_steps_settle_the_order_too(column, times, written):
    assert column(*(moment.strftime(written) for moment in times)) == times
    assert f"were read as {written}" in column.notes


def test_rows_that_come_before_the_order_is_settled_have_their_time_of_day(tmp_path):
    run = Resumed()
    for cells in ["01/02/2024 9:30"], ["01/02/2024 9:30", "13/02/2024 9:30"]:
        run.read(write(tmp_path / "log", table_of(cells)))
    assert [row["x"] for row in run.rows] == [time(9, 30), datetime(2024, 2, 13, 9, 30)]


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


def test_accents_have_one_spelling(column):
    assert column("caf\u00e9", " cafe\u0301 ") == ["caf\u00e9"] * 2
