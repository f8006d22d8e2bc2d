"""A file, a pipe and a resumed run give the same rows and findings, in blocks of any size."""

import csv
import io
import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from table_helpers import Resumed, piped, rows_of, write

from nexting.errors import InputError
from nexting.tables.descriptions import describe_columns, warnings
from nexting.tables.options import ReadOptions
from nexting.tables.reader import TableReader

OPTIONS = ReadOptions(target="y", missing=("-200",))
FAMILIES = [
    ["1", "2", "0.5", "-3e2", " 7 ", "-200", "1.234"],
    ["1,5", "2", "-200,0", "1,234", "0,125"],
    ["a", "b", "é", "two\nlines", 'say "x"', "a,b;c"],
    # No date that could be either way round: a file is read ahead to settle those.
    ["21/02/2024", "13/02/2024", "02/14/2024", "23/04/2024 10:00"],
    ["2024-01-31", "2024-02-01 10:00:00", "2024-02-01T10:00:00.5+01:00"],
    ["10:00", "18.00.00", "10.03.04"],
]
GAPS = ["", "NA", "nan", "inf"]
ANYTHING = st.sampled_from([cell for family in (*FAMILIES, GAPS) for cell in family])


@st.composite
def tables(draw):
    """The records of a file, as text. Each column is mostly of one family."""
    families = draw(st.lists(st.sampled_from(FAMILIES), min_size=1, max_size=3))
    cells = [st.one_of(st.sampled_from(f), st.sampled_from(f + GAPS), ANYTHING) for f in families]
    rows = draw(st.lists(st.tuples(*cells), min_size=2, max_size=12))
    header = [*"abc"[: len(families)], "y"]
    rows = [[*row, str(number)] for number, row in enumerate(rows)]
    separator = draw(st.sampled_from([",", ";", "\t", "JSON"]))
    if separator == "JSON":
        typed = {"1": 1, "2": 2, "0.5": 0.5, "-200": -200, "NA": None, "a": True, "b": [1]}
        pairs = (zip(header, row, strict=True) for row in rows)
        objects = ({name: typed.get(cell, cell) for name, cell in row if cell} for row in pairs)
        return [json.dumps(row) + "\n" for row in objects]
    end = draw(st.sampled_from(["\n", "\r\n"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    records = []
    for row in header, *rows:
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerow(row)
        records.append(text.getvalue() + end * draw(st.sampled_from([0, 0, 0, 1])))
    return records


def outcome(readers_and_rows):
    try:
        reader, rows = readers_and_rows()
    except InputError as error:
        return str(error)
    return rows, describe_columns(reader.schema), sorted(warnings(reader.schema, OPTIONS, {}))


def unbroken(path, block_bytes=None):
    reader = TableReader(OPTIONS, block_bytes=block_bytes)
    return reader, rows_of(reader.read([path]))


def resumed(folder, first_part, whole, block_bytes):
    """Read a file, let it grow, and read on."""
    run = Resumed(block_bytes, missing=OPTIONS.missing)
    for text in first_part, whole, whole:
        run.read(write(folder / "growing", text))
    return run, run.rows


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(tables(), st.integers(1, 200), st.integers(1, 200), st.data())
def test_file_pipe_and_resumed_agree(records, pipe_block, resumed_block, data):
    whole = "".join(records)
    first_part = "".join(records[: data.draw(st.integers(1, len(records)))])
    if data.draw(st.booleans()):
        first_part = first_part.rstrip("\r\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = outcome(lambda: unbroken(write(folder / "whole", whole)))
        with piped(whole) as pipe:
            assert outcome(lambda: unbroken(pipe, pipe_block)) == expected
        assert outcome(lambda: resumed(folder, first_part, whole, resumed_block)) == expected
    if not isinstance(expected, str):
        assert [row["y"] for row in expected[0]] == list(range(len(records) - (whole[0] != "{")))
