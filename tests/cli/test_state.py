"""`--state`: a resumed run is the unbroken run, however the first one ended."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from command_helpers import line_count, nexting, process, saved, stream, wait_for
from table_helpers import piped, write

import nexting as nx
from nexting.runs import checkpoint
from nexting.runs.checkpoint import Checkpoint

LEARN = "learn", "--target=y"
KEEP = "--state=state", "--predictions=out.csv"
OUT = Path("out.csv")

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unbroken(frame, command=LEARN):
    result = nexting(*command, saved(frame, "whole.csv"), "--predictions=-")
    assert result.status == 0, result.err
    return result.out


@pytest.mark.parametrize(
    "command",
    [
        LEARN,
        (*LEARN, "--horizon=3", "--rule=k1", "--cross=x,kind"),
        ("learn", "--target=kind"),
        ("anticipate", "--timescale=5"),
    ],
    ids=" ".join,
)
def test_a_grown_file_resumes_to_the_unbroken_predictions_summary_and_report(command):
    frame, flags = stream(500), ("--json", "--report=page.html")
    expected = nexting(*command, saved(frame, "in.csv"), *flags).json
    page = Path("page.html").read_text()
    for rows, new in (1, 1), (130, 129), (130, 0), (500, 370):
        summary = nexting(*command, saved(frame[:rows], "in.csv"), *KEEP, *flags).json
        assert summary["new_rows"] == new
    assert summary == expected | {"new_rows": 370}
    assert OUT.read_text() == unbroken(frame, command)
    assert Path("page.html").read_text() == page


def test_a_new_predictions_file_gets_only_the_new_rows():
    frame = stream()
    nexting(*LEARN, saved(frame[:200], "a.csv"), *KEEP)
    header, *lines = unbroken(frame).splitlines()
    for expected in lines[200:], []:
        name = f"{len(expected)}.csv"
        nexting(
            "learn", "a.csv", saved(frame[200:], "b.csv"), "--state=state", "--predictions", name
        )
        assert Path(name).read_text().splitlines() == [header, *expected]
    assert line_count(OUT) == 201


def test_predictions_written_after_the_last_save_are_not_repeated():
    frame = stream()
    nexting(*LEARN, saved(frame[:100], "in.csv"), *KEEP)
    shutil.copy("state", "last save")
    nexting(*LEARN, saved(frame[:200], "in.csv"), *KEEP)
    # As a kill leaves them: an older state, and predictions that end in the middle of a line.
    shutil.copy("last save", "state")
    write(OUT, OUT.read_bytes()[:-9])
    nexting(*LEARN, saved(frame, "in.csv"), *KEEP)
    assert OUT.read_text() == unbroken(frame)


def test_predictions_for_a_pipe_are_never_cut_since_its_rows_do_not_come_again():
    for part in range(3):
        with piped(stream(10, part).write_csv()) as pipe:
            nexting(*LEARN, pipe, *KEEP)
        shutil.copy(*(("last save", "state") if part else ("state", "last save")))
    assert line_count(OUT) == 31


def test_bad_input_on_a_pipe_keeps_what_was_learned():
    with piped(stream(50).write_csv() + '1,"a') as pipe:
        assert nexting(*LEARN, pipe, *KEEP).refused("not closed")
    assert nexting("inspect", "state", "--json").json["rows"] == 50 == line_count(OUT) - 1


def test_another_file_is_never_overwritten_or_added_to_on_resuming():
    nexting(*LEARN, saved(stream(9), "in.csv"), "--state=state")
    write(OUT, "my notes\n")
    assert nexting(*LEARN, saved(stream(), "in.csv"), *KEEP).refused("another name")
    assert OUT.read_text() == "my notes\n"


@pytest.mark.parametrize(
    "flags", ["--target=x", "--horizon=2", "--task=classification", "--rule=IDBD", "--no-history"]
)
def test_a_flag_that_contradicts_the_state_is_refused(flags):
    nexting(*LEARN, saved(stream(9), "in.csv"), *KEEP)
    before = Path("state").read_bytes()
    assert nexting("learn", "in.csv", flags, *KEEP).refused(flags.replace("=", " "))
    assert nexting("anticipate", "in.csv", "--timescale=4", *KEEP).refused("cannot resume")
    assert Path("state").read_bytes() == before


def test_flags_are_remembered_and_a_date_format_can_be_given_later():
    path = write(Path("in.csv"), "day,id,y\n01/02/2024,1,5\n")
    assert "--date-format" in nexting(*LEARN, path, "--drop=id", "--missing=9", *KEEP).out
    write(path, path.read_text() + "02/02/2024,2,9\n")
    summary = nexting("learn", path, "--date-format=%m/%d/%Y", "--json", *KEEP).json
    assert summary["columns"] == {
        "y": {"kind": "number", "missing": 1},
        "day": {"kind": "date", "missing": 0, "formats": ["%m/%d/%Y"]},
    }


def test_a_late_target_is_learned_and_adds_no_row_or_line():
    frame = stream()
    gappy = frame.with_columns(y=pl.when(pl.int_range(300) != 100).then("y"))
    assert nexting(*LEARN, saved(gappy, "in.csv"), *KEEP, "--json").json["targets"] == 299
    summary = nexting(*LEARN, saved(frame, "in.csv"), *KEEP, "--json").json
    assert (summary["rows"], summary["targets"], line_count(OUT)) == (300, 300, 301)
    assert summary["columns"]["y"]["missing"] == 0


def test_a_state_holds_no_cell_of_text():
    text = "note,x,y\n" + "".join(f"secret {i % 3},{i or 'classified'},{i}\n" for i in range(9))
    result = nexting(*LEARN, write(Path("in.csv"), text + "confidential,1,"), *KEEP)
    assert "The first is 'classified', in row 1." in result.out
    assert not re.search(b"secret|classified|confidential", Path("state").read_bytes())
    assert "The first is in row 1." in nexting("inspect", "state").out


@posix_only
def test_a_follower_killed_just_after_a_rotation_loses_and_repeats_nothing():
    frame, log = stream(200), Path("in.csv")
    with process(*LEARN, saved(frame[:100], log), "--follow", *KEEP):
        wait_for(lambda: line_count(OUT) == 101)
        saved(frame[:150], log).rename("in.csv.1")
        saved(frame[150:170], log)
        wait_for(lambda: line_count(OUT) == 171)
    assert nexting(*LEARN, saved(frame[150:], log), *KEEP).status == 0
    assert OUT.read_text() == unbroken(frame)


def test_the_model_in_a_state_goes_on_in_python():
    frame = stream()
    nexting(*LEARN, saved(frame, "in.csv"), *KEEP)
    model = nx.Regressor()
    model.learn_many(frame.drop("y"), frame["y"])
    assert nx.load("state").model.predict({"x": 1.0}) == model.predict({"x": 1.0})


@posix_only
def test_follow_saves_while_it_waits_and_ends_well_on_ctrl_c(monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_SECONDS", 0.3)
    frame, save, saves = stream(), Checkpoint.save, []

    def then_grow_or_stop(self, run):
        save(self, run)
        saves.append(nx.load("state").schema.rows)
        if saves == [0, 100]:
            with Path("in.csv").open("a") as file:
                file.write(frame[100:].write_csv(include_header=False) + "0.5,a,1,2")
        elif saves == [0, 100, 300]:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Checkpoint, "save", then_grow_or_stop)
    summary = nexting(*LEARN, saved(frame[:100], "in.csv"), "--follow", "--json", *KEEP).json
    assert (summary["rows"], summary["interrupted"]) == (300, True)
    assert OUT.read_text() == unbroken(frame)


@posix_only
def test_a_live_pipe_is_answered_row_by_row_holds_the_lock_and_saves_on_sigterm():
    frame = stream(20)
    expected = unbroken(frame).splitlines(keepends=True)
    header, *rows = frame.write_csv().splitlines(keepends=True)
    with process(*LEARN, "-", "--state=state", "--predictions=-") as child:
        child.stdin.write(header + rows[0])
        assert [child.stdout.readline() for _ in range(2)] == expected[:2]
        for row, line in zip(rows[1:10], expected[2:], strict=False):
            child.stdin.write(row)
            assert child.stdout.readline() == line
        assert nexting(*LEARN, "whole.csv", *KEEP).refused("in use by another")
        child.terminate()
        assert child.wait() == 143
        assert "10 rows, until stopped" in child.stderr.read()
    rest = nexting(*LEARN, saved(frame[10:], "rest.csv"), "--state=state", "--predictions=-")
    assert rest.out.splitlines(keepends=True)[1:] == expected[11:]


@posix_only
def test_after_a_kill_the_lock_is_free_and_no_prediction_is_lost_or_doubled():
    frame = stream()
    nexting(*LEARN, saved(frame[:100], "in.csv"), "--state=state")
    with process(*LEARN, saved(frame[:200], "in.csv"), "--follow", *KEEP):
        wait_for(lambda: line_count(OUT) == 101)
    assert nexting(*LEARN, saved(frame, "in.csv"), *KEEP).status == 0
    assert OUT.read_text().splitlines()[1:] == unbroken(frame).splitlines()[101:]


@posix_only
def test_a_reader_that_leaves_ends_the_run_quietly():
    with process("learn", "--predictions=-") as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(), child.stderr.read()) == (141, "")


def test_a_mistyped_target_fails_while_the_pipe_is_still_open(monkeypatch):
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end) as pipe, os.fdopen(writing_end, "w") as writer:
        print(stream(150).write_csv(), file=writer, flush=True)
        monkeypatch.setattr("sys.stdin", pipe)
        assert nexting("learn", "-", "--target=z").refused("no column 'z'")


def test_ctrl_c_does_not_wait_for_a_file_s_first_block(monkeypatch):
    finished = []

    def compile_at_length(run, *rows):
        signal.raise_signal(signal.SIGINT)
        finished.append(rows)

    monkeypatch.setattr("nexting.runs.learning.Learning._learn", compile_at_length)
    result = nexting("learn", saved(stream(), "in.csv"), "--target=y", "--state=run.nx")
    assert (result.status, finished, Path("run.nx").exists()) == (130, [], False)


INTERRUPTED_IMPORT = """
import signal, sys
class Interrupt:
    def find_spec(self, name, *_):
        if name == LIBRARY:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupt())
from nexting.cli import main
main()
"""


@posix_only
@pytest.mark.parametrize("library", ["typer", "numpy", "numba", "polars"])
def test_ctrl_c_during_start_up_leaves_no_traceback(library):
    script = INTERRUPTED_IMPORT.replace("LIBRARY", repr(library))
    done = subprocess.run([sys.executable, "-c", script, "learn"], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (130, b"")
