"""`nexting cowrie` on generated logs, against `json.loads` and River's logistic regression."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from io import StringIO
from pathlib import Path

from benchmarks.harness import Comparison, Side, best

SESSIONS = 30_000
OUTPUTS = "predictions", "alerts", "report"
NO_SIGNS = {"eventid", "timestamp", "session", "message"}
PEAK = """
import resource, sys, nexting.cli
assert nexting.cli.run(sys.argv[1:]) == 0
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


@contextmanager
def generated_log(sessions: int, distinct: bool = False, new_names: bool = False) -> Iterator[Path]:
    from nexting.events.generated import generate

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cowrie.json")
        with path.open("wb") as file:
            for k, line in enumerate(generate(sessions, distinct=distinct)):
                file.write(b'{"field %d": 1, %s' % (k, line[1:]) if new_names else line)
        yield path


def flags(log: Path, outputs: Sequence[str]) -> list[str]:
    return [f"--{name}={log.with_name(name)}" for name in outputs]


def ours(distinct: bool, outputs: Sequence[str]) -> float:
    """The whole command but its start-up."""
    from nexting.cli import run

    with generated_log(SESSIONS, distinct) as log, redirect_stdout(StringIO()):
        arguments = ["cowrie", str(log), *flags(log, outputs)]
        return best(lambda: run(arguments), log.read_bytes().count(b"\n"), repeats=3)


def river(distinct: bool, later: bool) -> float:
    with generated_log(SESSIONS, distinct) as log:
        return best(lambda: with_river(log, later), log.read_bytes().count(b"\n"), repeats=1)


def with_river(log: Path, later: bool) -> None:
    """Every field and the address's past, one-hot. It checks, bounds, scores and writes nothing."""
    from river.linear_model import LogisticRegression

    first, second, sessions, visitors = LogisticRegression(), LogisticRegression(), {}, {}
    for line in log.open("rb"):
        event = json.loads(line)
        kind = event["eventid"]
        if kind == "cowrie.session.connect":
            time = datetime.fromisoformat(event["timestamp"]).timestamp()
            past = visitors.setdefault(event["src_ip"], Past())
            sessions[event["session"]] = Session(event, past, time, time - past.time)
            past.visits, past.time = past.visits + 1, time
        elif (session := sessions.get(event["session"])) is None:
            continue
        elif kind == "cowrie.client.version":
            session.banner = event["version"]
            session.x = session.signs()
            session.risk = first.predict_proba_one(session.x)[True]
        elif kind in ("cowrie.command.input", "cowrie.session.closed"):
            y, past = kind == "cowrie.command.input", sessions.pop(event["session"]).past
            first.learn_one(session.x, y)
            for x in session.steps:
                second.learn_one(x, y)
            past.endings = (*past.endings[-3:], y or session.previous)
        else:
            if later:
                session.steps.append(session.state(event))
                second.predict_proba_one(session.steps[-1])
            if "password" in event:
                session.past.tried = session.past.tried[1], (event["username"], event["password"])
            session.previous = kind


def fields(event: dict) -> dict:
    kind = event["eventid"]
    return {f"{kind}{name}={value}": 1.0 for name, value in event.items() if name not in NO_SIGNS}


class Past:
    visits, time, endings, tried = 0, 0.0, (None,), (None, (None, None))


class Session:
    def __init__(self, connect: dict, past: Past, time: float, pause: float) -> None:
        self.connect, self.past, self.time, self.pause = connect, past, time, pause
        self.banner, self.previous, self.steps, self.x, self.risk = "", "", [], {}, 0.5

    def signs(self) -> dict:
        address, past = self.connect["src_ip"], self.past
        pause, last = int(self.pause).bit_length() // 2, past.endings[-1]
        crossed = past.visits, past.endings, past.tried[1][0]
        values = (
            *(address, address.rsplit(".", 1)[0], address.rsplit(".", 2)[0], self.banner),
            *((self.connect["sensor"], self.connect["dst_port"]), int(self.time // 3600) % 24),
            *(pause, last, (pause, last), past.tried, *crossed),
            *((self.banner, value) for value in crossed),
        )
        return {f"{i}={value}": 1.0 for i, value in enumerate(values)} | fields(self.connect)

    def state(self, event: dict) -> dict:
        kind, place = event["eventid"], len(self.steps)
        values = "", self.previous, place, self.banner, (self.banner, place), self.past.endings[-1]
        x = {f"{kind}{i}={value}": 1.0 for i, value in enumerate(values)} | fields(event)
        x["risk"] = x[kind] = math.log(self.risk / (1 - self.risk)) / 2
        return x


def peak_memory(sessions: int, new_names: bool = False) -> float:
    """Megabytes, with the compiled code already cached."""
    for count in 100, sessions:
        with generated_log(count, True, new_names) as log:
            command = [sys.executable, "-c", PEAK, "cowrie", str(log), *flags(log, OUTPUTS)]
            done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(done.stdout.splitlines()[-1])


def against_river(work: str, distinct=False, outputs=(), later=True, target=None):
    peer = Side(river, (distinct, later), name="json.loads and River")
    return Comparison(work, Side(ours, (distinct, outputs)), peer, target)


COMPARISONS = [
    against_river("An event, for the summary alone", target=2),
    against_river("An event, with --predictions", outputs=("predictions",), target=2),
    against_river("An event, every address new", distinct=True, target=2),
    against_river("An event, writing predictions, alerts and the report", outputs=OUTPUTS),
    against_river("An event, the peer making first predictions only", later=False),
    *(
        Comparison(f"Peak memory, {n:,} distinct addresses", Side(peak_memory, (n,)), unit="MB")
        for n in (100_000, 1_000_000)
    ),
    *(
        Comparison(
            f"Peak memory, {n:,} sessions of new field names",
            Side(peak_memory, (n, True)),
            unit="MB",
        )
        for n in (30_000, 300_000)
    ),
]
