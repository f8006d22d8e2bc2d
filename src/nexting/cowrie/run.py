"""The run of `nexting cowrie`: an analyst fed from logs."""

import json
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from nexting.cowrie.analyst import Analyst, Predictions
from nexting.cowrie.events import NAMES, parse, texts
from nexting.cowrie.generated import generate
from nexting.cowrie.kinds import IDS
from nexting.cowrie.logs import NO_EVENTS, CowrieFormat
from nexting.cowrie.report import report
from nexting.cowrie.summary import summary
from nexting.errors import InputError, StateError
from nexting.rules import named
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.paths import check_paths
from nexting.runs.run import ALERTS, PREDICTIONS, Files, Outputs, Run
from nexting.sources.following import Follower
from nexting.sources.logs import LogBatch, LogReader

GENERATED_BATCH = 4096
LONGEST_LINE = 4 << 20
LINES_TO_GIVE_UP = 10_000  # if none of them is an event


@dataclass(frozen=True)
class CowrieRequest:
    """The command's flags. One that is left as None is the saved one, or else the default."""

    outcome: str | None = None
    rule: str | None = None
    threshold: float | None = None

    def open(self, checkpoint: Checkpoint, files: Files) -> "HoneypotRun":
        if files.follow and not files.inputs:
            raise InputError("--follow needs a log to follow.")
        rule = named(self.rule) if self.rule else None
        run = checkpoint.load(HoneypotRun, rules=[type(rule)] if rule else [])
        run = run or HoneypotRun(Analyst(self.outcome or "command", rule), not files.inputs)
        outcome = run.analyst.tracker.outcome.name
        began = "the generated log" if run.generated else "real logs"
        for differs, setting in [
            (self.outcome not in (None, outcome), f"--outcome {outcome}"),
            (rule not in (None, run.analyst.rule), "another rule"),
            (run.generated == bool(files.inputs), began),
        ]:
            if differs:
                raise StateError(f"{files.state} was begun with {setting}. Name another --state.")
        if self.threshold is not None:
            run.analyst.threshold = self.threshold
        return run


class HoneypotRun(Run):
    def __init__(self, analyst: Analyst, generated: bool) -> None:
        super().__init__()
        self.analyst = analyst
        self.generated = generated

    @property
    def rows(self) -> int:
        return self.analyst.tracker.count("events")

    def reader(self, files: Files, stop: Event) -> "_Reader":
        return _Reader(self, files, stop)

    def learn(self, batch: LogBatch) -> Outputs:
        outputs = {} if batch.is_empty else _outputs(self.analyst.learn(batch.records))
        self._require_events(LINES_TO_GIVE_UP)
        return outputs if self.rows else {}

    def headers(self) -> Outputs:
        return _outputs(self.analyst.learn(parse(b"")))

    def finish(self) -> Outputs:
        self._require_events(1)
        return self.headers()

    def _require_events(self, malformed: int) -> None:
        if not self.rows and self.analyst.tracker.malformed >= malformed:
            raise InputError(NO_EVENTS)

    def describe(self) -> dict[str, Any]:
        return {"generated": self.generated, **summary(self.analyst)}

    def relevance(self) -> dict[str, float]:
        return self.analyst.relevance()

    def page(self, summary: Mapping[str, Any]) -> str:
        return report(self.analyst, dict(summary))


class _Reader:
    def __init__(self, run: HoneypotRun, files: Files, stop: Event) -> None:
        self.files, self.form, self.done = files, CowrieFormat(), run.rows
        self.follower = Follower(run.position, stop, longest_line=LONGEST_LINE, skip_long=True)
        paths = [Path(name) for name in files.inputs]
        self.logs = logs = LogReader(paths, self.form, self.follower, files.is_lasting)
        check_paths([file.path for file in logs.files], files.outputs)
        if logs.folders and not (logs.files or logs.pipes):
            why = "".join(
                f" Passed over {p}: {why}" for p, why in self.follower.passed_over.items()
            )
            raise InputError(
                f"There is no Cowrie log in {logs.folders[0]}. Look for {self.form.live_name}.{why}"
            )

    def batches(self) -> Generator[LogBatch]:
        if self.files.inputs:
            with closing(self.logs.read(self.files.follow)) as batches:
                yield from batches
            return
        lines = islice(generate(), self.done, None)
        while (events := parse(b"".join(islice(lines, GENERATED_BATCH)))).size:
            yield LogBatch(events)

    def summary(self, run: HoneypotRun, new: int) -> dict[str, Any]:
        described = run.describe()
        described["skipped"]["malformed_lines"] += len(self.form.unfinished)
        own = {path.resolve() for path in self.files.outputs.values() if path}
        passed_over = dict(self.follower.passed_over).items()
        others = {str(path): why for path, why in passed_over if path.resolve() not in own}
        return {**described, "files_passed_over": others, "new_events": new}


def _outputs(predictions: Predictions) -> Outputs:
    return {PREDICTIONS: partial(_table, predictions), ALERTS: partial(_alert_lines, predictions)}


def _alert_lines(predictions: Predictions) -> bytes:
    return "".join(f"{json.dumps(alert)}\n" for alert in predictions.alerts.worded()).encode()


def _table(predictions: Predictions) -> pl.DataFrame:
    events = predictions.events
    microseconds = (events["time"] * 1e6).round().astype(np.int64)
    return pl.DataFrame(
        [
            pl.Series("timestamp", microseconds).cast(pl.Datetime("us", "UTC")),
            *(pl.Series(name, texts(events["text"][name]), pl.String) for name in NAMES),
            pl.Series("event", IDS).gather(events["kind"]),
            pl.Series("prediction", predictions.risks),
        ]
    )
