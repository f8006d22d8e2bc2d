import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from events.honeypot_logs import command, generated, honeypot, learn, parse, saved, visit, write

from nexting.events.cowrie import Cowrie
from nexting.events.logs import EventFormat
from nexting.sources.following import Follower
from nexting.sources.logs import LogReader
from nexting.sources.position import Position
from nexting.state import load

# Saving at every turn, so that a kill finds a state in mid-run, and may fall within a save.
FOLLOWER = """
import nexting.runs.checkpoint as checkpoint, nexting.cli
checkpoint.SAVE_SECONDS = checkpoint.WORK_FOR_EACH_SAVE = 0
nexting.cli.main()
"""


def append(path, lines):
    with path.open("ab") as file:
        file.writelines(lines)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def following(*paths):
    """The events that a follower has read so far."""
    stop, events = threading.Event(), []

    def read():
        reader = LogReader(
            paths, EventFormat(Cowrie.of()), Follower(Position(), stop), rotations=True
        )
        for batch in reader.read(follow=True):
            events.extend([] if batch.is_empty else batch.records.records["time"])

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield events
    finally:
        stop.set()
        thread.join()


def test_a_follower_loses_nothing_to_rotation_or_truncation(tmp_path):
    lines, log = generated(), tmp_path / "cowrie.json"
    with following(write(log, lines[:100])) as events:
        wait_until(lambda: len(events) == 100)
        append(log, lines[100:150])  # then two rotations in quick succession
        log.rename(tmp_path / "cowrie.json.2026-01-01")
        write(tmp_path / "cowrie.json.2026-01-02", lines[150:200])
        write(log, lines[200:400])
        wait_until(lambda: len(events) >= 400)
        write(tmp_path / "cowrie.json.1", lines[200:450])  # copied with a tail not yet read
        write(log, lines[450:460])
        wait_until(lambda: len(events) >= 460)
    assert events == parse(b"".join(lines[:460])).records["time"].tolist()


def test_every_sensor_is_followed(tmp_path):
    quiet = write(tmp_path / "quiet.json", visit(0))
    busy = write(tmp_path / "busy.json", visit(5))
    with following(tmp_path) as events:
        wait_until(lambda: len(events) == 4)
        append(busy, visit(10))
        wait_until(lambda: len(events) == 6)
        append(quiet, visit(20))
        wait_until(lambda: len(events) == 8)
    assert events == sorted(events)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_follower_killed_during_rotation_reaches_the_unbroken_state(tmp_path):
    def outputs(run):
        return [f"--{name}={tmp_path / run}.{name}" for name in ("state", "predictions", "alerts")]

    @contextmanager
    def follower():
        arguments = [sys.executable, "-c", FOLLOWER, "cowrie", log, "--follow", *outputs("broken")]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    def wait_for_predictions(process, events):
        count = len(learn(honeypot(), lines[:events]).risks)
        path = tmp_path / "broken.predictions"
        wait_until(
            lambda: process.poll() or (path.exists() and path.read_text().count("\n") > count)
        )
        assert process.poll() is None

    lines, log = generated(), tmp_path / "cowrie.json"
    command(write(tmp_path / "whole", lines), *outputs("unbroken"))
    write(log, lines[:150])
    with follower() as process:
        wait_for_predictions(process, 150)
        append(log, [*lines[150:250], lines[250][:40]])
        wait_for_predictions(process, 250)
        append(log, [lines[250][40:], *lines[251:300]])
        log.rename(tmp_path / "cowrie.json.2026-01-01")
    assert load(tmp_path / "broken.state").analyst.tracker.sessions.size  # open at the kill
    append(tmp_path / "cowrie.json.2026-01-01", lines[300:320])
    write(log, lines[320:500])
    with follower() as process:
        wait_for_predictions(process, 500)
        log.rename(tmp_path / "cowrie.json.2026-01-02")
        last = [*lines[500:], *visit(20_000)]  # ends on a prediction, which can be waited for
        write(log, last)
        lines = [*lines[:500], *last]
        wait_for_predictions(process, len(lines))
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0

    command(write(tmp_path / "whole", lines), *outputs("unbroken"))
    for name in "predictions", "alerts":
        broken, unbroken = (tmp_path / f"{run}.{name}" for run in ("broken", "unbroken"))
        assert broken.read_text() == unbroken.read_text()
    broken, unbroken = (load(tmp_path / f"{run}.state").analyst for run in ("broken", "unbroken"))
    assert saved(broken, tmp_path) == saved(unbroken, tmp_path)
