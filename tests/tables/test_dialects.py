"""However a table is written, it reads as the clean file does."""

import bz2
import gzip
import io
import json
import lzma
from datetime import datetime

import polars as pl
import pytest
from table_helpers import Table, piped, write

from nexting.errors import InputError
from nexting.sources.lines import LONGEST_LINE
from nexting.tables import json_lines, names

CLEAN = "x,kind,y\n1.5,a,0\n-2.25,b,10\n3,a,7.125\n"
ROWS = [
    {"x": 1.5, "kind": "a", "y": 0.0},
    {"x": -2.25, "kind": "b", "y": 10.0},
    {"x": 3.0, "kind": "a", "y": 7.125},
]
HEADER, *BODY = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " ").replace("\n", " \n"),
    "aligned": lines("    x kind     y", "  1.5    a     0", "-2.25    b    10", "3\ta\t7.125"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lines(HEADER, '"1,5",a,0', '"-2,25",b,"10,0"', '3,a,"7,125"'),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "no last line end": CLEAN.strip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:13].encode()) + gzip.compress(CLEAN[13:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bzip2 at level 1": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "space after separators": lines("x, kind, y", '1.5, "a", 0', "-2.25, b, 10", "3, a, 7.125"),
    "a cell with a space": CLEAN.replace(",0\n", ",0 \n"),
    "title": lines("Readings of y by kind", "", CLEAN),
    "padded title": lines("y,,", ",,", CLEAN),
    "export details": lines("Station,7", "Rows,3", CLEAN),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "blank rows": lines(HEADER, "", BODY[0], "   ", ",,", BODY[1], ' ,"", ', BODY[2], ",,", ""),
    "unnamed trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator below the header": lines(HEADER, *(line + "," for line in BODY)),
    "R row names": lines('"x","kind","y"', *(f'"{i}",{line}' for i, line in enumerate(BODY))),
    "pandas index": lines("," + HEADER, *(f"{i},{line}" for i, line in enumerate(BODY))),
    "header repeated": lines(HEADER, BODY[0], HEADER, *BODY[1:]),
    "units": lines(HEADER, "°C,,W", *BODY),
    "a unit of 1": lines("x,kind,y,", "m/s,,s,1", *(f"{line}," for line in BODY)),
    "no units": lines(HEADER, "-,,-", *BODY),
    "a logger's units": lines(HEADER, "[m],state,[s]", "", "Avg,Smp,Avg", *BODY),
    "header over three rows": lines(HEADER, "Gauge 1,,Gauge 2", "Avg,,Max", *BODY),
    "commented header": lines("# y, by the hour", "# " + HEADER, *BODY),
    "commented header and spaces": "# " + CLEAN.replace(",", " "),
    "Zeek": lines(
        "#separator \\x09", "#path,y", f"#fields,{HEADER}", "#types,a,b,c", *BODY, "#close,now"
    ).replace(",", "\t"),
    "comments among the rows": lines(HEADER, BODY[0], "# moved, at noon", *BODY[1:]),
    "ARFF": lines(
        "% readings",
        "@RELATION r",
        *("@attribute x real", "@attribute 'kind' {a, b}", "@ATTRIBUTE y\tNUMERIC"),
        *("@data", "% first", "1.5,'a',0", *BODY[1:]),
    ),
    "JSON Lines": lines(*map(json.dumps, ROWS)),
    "JSON Lines in a fence": lines("```json", "// readings", *map(json.dumps, ROWS), "```"),
    "Parquet": parquet(pl.DataFrame(ROWS)),
}


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(read, variant, target):
    table = read(VARIANTS[variant], target=target)
    assert table.rows == ROWS
    assert table.warnings == ""


@pytest.mark.parametrize(
    "variant", sorted(VARIANTS.keys() - {"Parquet", "header over three rows", "a unit of 1"})
)
def test_a_variant_reads_the_same_from_a_pipe_a_byte_at_a_time(variant):
    with piped(VARIANTS[variant]) as path:
        assert Table(path, block_bytes=1).rows == ROWS


@pytest.mark.parametrize("block_bytes", [None, 1, 7])
def test_quotes_may_hold_line_breaks_separators_and_quotes(read, block_bytes):
    text = 'note,y\r\n"two\r\nlines",1\r\n"a, ""b""",2\r\n5" pipe,3\r\n7" pipe,4\r\n'
    table = read(text, block_bytes=block_bytes)
    assert table.column("note") == ["two\nlines", 'a, "b"', '5" pipe', '7" pipe']
    assert table.column("y") == [1, 2, 3, 4]


@pytest.mark.parametrize("rest", ["c,3\nd,4\n", 'c,3\n"d,4\ne,5\n'])
def test_a_stray_quote_never_swallows_rows(read, rest):
    with pytest.raises(InputError, match="quote that opens on line 3 "):
        read('note,y\na,1\n"b,2\n' + rest)


@pytest.mark.parametrize("block_bytes", [None, 5])
def test_two_lone_quotes_far_apart_are_named(read, block_bytes):
    text = lines("y,note", "0,a", '1,"', *(f"{i},b" for i in range(50)), '2,"', "3,c")
    with pytest.raises(InputError, match=r"opens on line 3 .* another on line 54,"):
        read(text, block_bytes=block_bytes)


@pytest.mark.parametrize("block_bytes", [None, 5])
def test_between_tabs_a_quote_may_be_text_or_may_hold_a_line_break(read, block_bytes):
    text = 'y\tnote\n1\thi\n2\t"Sale now\n3\tend"\n4\t"two\nlines"\n5\t"x" y\n6\t"bye\n'
    notes = ["hi", '"Sale now', 'end"', "two\nlines", '"x" y', '"bye']
    assert read(text, block_bytes=block_bytes).column("note") == notes


def test_ragged_rows_are_counted_and_never_shifted(read):
    table = read("a,b,y\n1,2,3\n4,5\n1,234.5,6,7\n8,9,10\n")
    assert table.column("y") == [3, None, None, 10]
    assert table.column("a") == [1, 4, None, 8]
    assert "1 row had too few fields" in table.warnings
    assert "The first is line 4" in table.warnings


@pytest.mark.parametrize("block_bytes", [None, 1])
@pytest.mark.parametrize(
    "text",
    [
        "day,y\n2024-01-30,1\n2024-01-31,2\nTotal,3\n",
        "id;y\n1;1\n2;2\nSumme:;3",
        "site,day,y\na,2024-01-30,1\nb,2024-01-31,2\nGrand Total,,3\n",
        "day,site,y\n2024-01-30,a,1\n2024-01-31,b,2\n,Total 2024,3\n",
        "site,y\na,1\nb,2\nTotal,3\n\n",
        "site,y\na,1\nb,2\nTotal,3\nAverage,1.5\n",
        "day,y\n2024-01-30,1\n2024-01-31,2\nSource: our own meters,\n",
    ],
)
def test_a_row_of_totals_is_not_learned(read, text, block_bytes):
    table = read(text, block_bytes=block_bytes)
    assert table.column("y") == [1, 2]
    assert "1 row held totals" in table.warnings


def test_totals_and_units_may_be_categories(read):
    assert read("sex,y\nMale,1\nTotal,3\n").column("y") == [1, 3]
    assert read("unit,y\nkg,1\nkm,3\n").column("y") == [1, 3]
    assert read("unit,y\nkg,yes\nkm,no\n").column("y") == ["yes", "no"]


def test_a_cell_may_start_as_a_comment_does(read):
    assert read("tag,y\n# one,1\n# two,2\n").column("tag") == ["# one", "# two"]
    assert read("tag,y\na,no\n# two,yes\n").column("tag") == ["a", "# two"]


def test_a_single_column(read):
    assert read("Sales figures\ny\n1,5\n2,25\n").column("y") == [1.5, 2.25]
    assert read("level\n1\n2\n", target=None).column("level") == [1, 2]


def test_unnamed_dates_are_kept_and_repeated_names_told_apart(read):
    assert read(",a,a,y\n2024-01-31,1,2,3\n").rows == [
        {"column 1": datetime(2024, 1, 31), "a": 1, "a (3)": 2, "y": 3}
    ]


def test_the_target_is_found_in_another_case_or_with_spaces(read):
    assert read("x, Power Use \n1,2\n", target="power  use").rows == [{"x": 1, "power  use": 2}]
    assert read("y,Y\n1,2\n", target="Y").rows == [{"y": 1, "Y": 2}]


@pytest.mark.parametrize("header", ["Use,USE", "use,use"])
def test_a_target_that_fits_two_columns_is_refused(read, header):
    with pytest.raises(InputError, match="fits several columns"):
        read(header + "\n1,2\n", target="use")


@pytest.mark.parametrize("text", ["Title\nhour,power,wind\n1,2,3\n", '{"hour": 1, "power": 2}\n'])
def test_an_unknown_target_lists_the_nearest_names(read, text):
    with pytest.raises(InputError, match=r"no column 'powr'.*nearest names are 'power', 'hour'"):
        read(text, target="powr")


def test_drop_leaves_columns_out_and_refuses_mistakes(read):
    assert read(CLEAN, drop=("KIND", "x")).rows == [{"y": row["y"]} for row in ROWS]
    with pytest.raises(InputError, match="no column 'knd'"):
        read(CLEAN, drop=("knd",))
    with pytest.raises(InputError, match="cannot be given to --drop"):
        read(CLEAN, drop=("y",))


@pytest.mark.parametrize("target", ["2", None])
@pytest.mark.parametrize("separator", ", ")
def test_with_no_header_columns_go_by_position(read, target, separator):
    text = lines("7,31.5,a", "2,28,b", "1,2,a").replace(",", separator)
    table = read(text, target=target)
    assert (table.column("2"), table.column("3")) == ([31.5, 28, 2], ["a", "b", "a"])


@pytest.mark.parametrize("target", ["y", "a", "28"])
def test_with_no_header_no_cell_passes_for_a_name(read, target):
    with pytest.raises(InputError, match=r"has no header.* from 1 to 3"):
        read(lines("7,31.5,a", "2,28,b", "1,2,a"), target=target)


@pytest.mark.parametrize(("header", "target"), [("0,1,2", "2"), ("n,2019,2020", "2020")])
def test_numbers_that_count_are_a_header(read, header, target):
    assert read(lines("1,2,3", "5,6,8"), target="2").column("2") == [2, 6]
    assert read(lines(header, "5,6,8", "7,1,9"), target=target).column(target) == [8, 9]


def test_files_are_read_in_order_and_columns_known_by_name(tmp_path):
    texts = ["Wind,y\n1,2\n", "", "Y;new;WIND\n3;a;4\n", '{"y": 5, "Wind": 6}\n']
    table = Table([write(tmp_path / f"{9 - i}", text) for i, text in enumerate(texts)])
    assert table.rows == [{"Wind": 1, "y": 2}, {"Wind": 4, "y": 3, "new": "a"}, {"Wind": 6, "y": 5}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("block_bytes", [None, 3])
def test_another_encoding_is_read_only_when_named(read, encoding, block_bytes):
    content = "town,y\nOslo,1\nMalmö,2\n".encode(encoding)
    table = read(content, encoding=encoding, block_bytes=block_bytes)
    assert table.column("town") == ["Oslo", "Malmö"]
    with pytest.raises(InputError, match="--encoding"):
        read(content, block_bytes=block_bytes)


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(read, encoding):
    with pytest.raises(InputError, match="not a known encoding"):
        read(CLEAN, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VARIANTS["gzip"][:-9], "truncated or damaged"),
        (VARIANTS["Parquet"][:-9], "cannot be read as Parquet"),
        (b"PK\x03\x04" + bytes(40), "cannot be read as a workbook"),
        (VARIANTS["bzip2"][:30] + bytes(40), "table is truncated or damaged"),
        (b"SQLite format 3\0" + bytes(99), "is a SQLite database"),
        (gzip.compress(b"-1 1:0.1 3:1\n+1 2:-0.2 3:1\n"), "is in LIBSVM's format"),
        ("@relation r\n@attribute y numeric\n@data\n{0 1}\n", "is sparse ARFF"),
        ('{"y": 1}\n{"y": \n{"y": 3}\n', "Line 2 .* is not a JSON object"),
        (json.dumps(ROWS, indent=2), "Line 1 .* opens a JSON array"),
        ('[{"y": 1}, {"y": 2}]', "Line 1 .* opens a JSON array"),
        ('{"y": 1, "a": "\\ud800"}\n', "half of a character"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,  # gzip's hold the time
)
def test_a_damaged_file_is_named_as_such(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_json_keys_come_and_go_and_nest(read):
    text = '{"a": 1}\n\n{"y": "2", "gps": {"at": [3, 4]}, "on": true}\n{"y": 5, "a": null}\n{"y": 6'
    table = read(text)
    assert table.rows == [{"a": 1}, {"y": 2, "gps.at.0": 3, "gps.at.1": 4, "on": 1}, {"y": 5}]
    assert "Line 5" in table.warnings


def test_parquet_keeps_every_value_and_row(read):
    frame = pl.DataFrame(
        {
            "y": [0.1 + 0.2, None],
            "at": pl.Series([datetime(2024, 1, 2, 3, 4, 5, 6), None]).dt.replace_time_zone("UTC"),
            "gps": [{"lat": 1e-300}, None],
            "tags": [["a"], None],
        }
    )
    first, second = read(parquet(frame), drop=("tags",)).rows
    assert first == {"y": 0.1 + 0.2, "at": datetime(2024, 1, 2, 3, 4, 5, 6), "gps.lat": 1e-300}
    assert second == {}


def nested(depth):
    return '{"y": 1, "a":' + "[" * (depth - 1) + "1" + "]" * (depth - 1) + "}\n"


def test_each_limit_is_refused_by_name(read):
    assert len(read(nested(json_lines.DEEPEST)).rows) == 1
    wide = range(names.MOST_COLUMNS)
    beyond = {
        "32 levels": [nested(json_lines.DEEPEST + 1), nested(100_000)],
        "20,000 columns": [
            lines("y," + ",".join(f"c{i}" for i in wide), "1," * len(wide) + "1"),
            json.dumps({"y": 1} | {f"c{i}": 1 for i in wide}),
        ],
        "16,777,216 bytes": ["x,y\n1," + "2" * LONGEST_LINE + "\n"],
    }
    for limit, texts in beyond.items():
        for text in texts:
            with pytest.raises(InputError, match=f"limit of {limit}"):
                read(text)


def test_zeek_logs_of_two_kinds_in_one_file_are_refused(tmp_path):
    log = "#separator \\x09\n#fields\tx\ty\n1\t2\n3\t4\n#close\tnow\n"
    (tmp_path / "same").write_text(log + log)
    (tmp_path / "mixed").write_text(log + log.replace("\tx", "\tpassword"))
    assert len(Table(tmp_path / "same").rows) == 4
    with pytest.raises(InputError, match="Line 7 names other columns"):
        Table(tmp_path / "mixed")
