"""Small logs, and a way to run the command on them."""

import csv
import json
from contextlib import redirect_stdout
from functools import cache
from io import StringIO

from nexting.cli import run
from nexting.events import logs
from nexting.events.analyst import Analyst
from nexting.events.cowrie import Cowrie
from nexting.events.generated import START, generate
from nexting.events.records import EventReader
from nexting.events.times import timestamp


@cache
def generated(sessions=150, seed=0):
    return tuple(generate(sessions, seed))


def line(kind, second, session="s", src_ip="240.0.0.1", **fields):
    event = {"eventid": f"cowrie.{kind}", "timestamp": timestamp(START + second)}
    return json.dumps({**event, "session": session, "src_ip": src_ip, **fields}).encode() + b"\n"


def visit(second, *kinds, banner="SSH-2.0-Go", **fields):
    """A session's connection and banner, then an event of each kind, a second apart."""
    start = [("session.connect", {"protocol": "ssh"}), ("client.version", {"version": banner})]
    events = [*start, *((kind, {}) for kind in kinds)]
    return [line(kind, second + i, **own, **fields) for i, (kind, own) in enumerate(events)]


def honeypot(outcome="command", rule=None, **given):
    return Analyst(Cowrie.of(escalation=outcome, **given), rule)


def parse(text, profile=None):
    return logs.parse(EventReader(profile or Cowrie.of()), text)


def learn(analyst, lines):
    return analyst.learn(parse(b"".join(lines), analyst.profile))


def write(path, lines):
    path.write_bytes(b"".join(lines))
    return path


def command(*arguments, name="cowrie"):
    """The summary of a run that succeeds."""
    with redirect_stdout(StringIO()) as output:
        assert run([name, "--json", *map(str, arguments)]) == 0
    return json.loads(output.getvalue())


def predictions(folder, *arguments, name="cowrie"):
    path = folder / "predictions.csv"
    command(*arguments, "--predictions", path, name=name)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def saved(learner, folder):
    """The whole of a learner's state, as bytes."""
    learner.save(folder / "whole.state")
    return (folder / "whole.state").read_bytes()
