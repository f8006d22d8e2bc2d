"""A run that 0.1.0 saved goes on where it was, and reads its columns as it did."""

import gzip
import io
from pathlib import Path

import pytest
from command_helpers import nexting
from saved_states import FOLDER, HALF, log, table
from table_helpers import write

from nexting.state.codec import decode, encode


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def released(kind):
    return gzip.decompress((FOLDER / "1" / f"{kind}.gz").read_bytes())


def resume(command, text, state):
    write(Path("state"), state)
    return nexting(command, write(Path("input"), text), "--state=state", "--json").json


@pytest.mark.parametrize("first", [0, 50, HALF], ids=["grown", "slid", "next"])
@pytest.mark.parametrize("command", ["learn", "anticipate"])
def test_only_new_rows_are_learned(command, first):
    header, *rows = table(HALF + 20).splitlines(keepends=True)
    summary = resume(command, "".join([header, *rows[first:]]), released(f"command-{command}"))
    assert (summary["rows"], summary["new_rows"]) == (HALF + 20, 20)


def test_only_new_events_are_learned():
    assert resume("cowrie", log(HALF + 20), released("command-cowrie"))["new_events"] == 80


@pytest.mark.parametrize("words", [("True", "FALSE", "false", "true"), ("5 kW", "7 kW", "9 kW")])
def test_words_that_are_now_numbers_stay_categories(words):
    _, tree = decode(io.BytesIO(released("command-learn")), "state")
    tree.fields["knowledge"].fields["columns"]["kind"].fields["seen"] = (("text", words[0]),)
    text = "kind,y\n" + "".join(f"{word},1\n" for word in words)
    summary = resume("learn", text, b"".join(encode(tree, version=1)))
    assert summary["columns"]["kind"] == {"kind": "text", "missing": 0}
