"""An analyst fed from logs, with its outputs and its saved state kept in step."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nexting.cowrie.analyst import Analyst, Predictions
from nexting.cowrie.events import NAMES, parse, texts
from nexting.cowrie.generated import generate
from nexting.cowrie.kinds import IDS
from nexting.cowrie.logs import NO_EVENTS, Logs, Place
from nexting.cowrie.merging import Batch
from nexting.cowrie.report import report
from nexting.cowrie.summary import summary
from nexting.errors import InputError, StateError
from nexting.rules import named
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.paths import check_paths
from nexting.runs.predictions import FileEnd, PredictionFile
from nexting.state import Saveable, replace_file

GENERATED_BATCH = 4096
LINES_TO_GIVE_UP = 10_000  # if none of them is an event


@dataclass(frozen=True)
class Request:
    """The command's arguments. A setting left as None is the saved one, or else the default."""

    logs: Sequence[Path] = ()
    outcome: str | None = None
    rule: str | None = None
    threshold: float | None = None
    predictions: Path | None = None
    alerts: Path | None = None
    report: Path | None = None
    state: Path | None = None
    follow: bool = False

    def outputs(self) -> dict[str, Path | None]:
        names = "predictions", "alerts", "report", "state"
        return {f"--{name}": getattr(self, name) for name in names}


class HoneypotRun(Saveable):
    """What `--state` holds."""

    def __init__(self, analyst: Analyst, generated: bool) -> None:
        self.analyst = analyst
        self.generated = generated
        self.place = Place()
        self.generated_lines = 0
        self.written: list[FileEnd | None] = [None, None]  # of the predictions and the alerts

    def describe(self) -> dict[str, Any]:
        return {"generated": self.generated, **summary(self.analyst)}

    def relevance(self) -> dict[str, float]:
        return self.analyst.relevance()


def analyse(
    request: Request, show: Callable[[int, float | None], None]
) -> tuple[dict[str, Any], int]:
    """Do what the command asks. Returns the summary and the exit status."""
    if request.follow and not request.logs:
        raise InputError("--follow needs a log to follow.")
    check_paths([path for path in request.logs if not path.is_dir()], request.outputs())
    with Checkpoint(request.state) as checkpoint:
        run, resumed = _start(request, checkpoint)
        lasting = request.follow or request.state is not None
        logs = Logs(request.logs, run.place, checkpoint.stop, rotations=lasting)
        check_paths([file.path for file in logs.files], request.outputs())
        before = run.analyst.tracker.count("events")
        with (
            PredictionFile(request.predictions, resumed, run.written[0]) as predictions,
            PredictionFile(request.alerts, resumed, run.written[1]) as alerts,
            closing(logs.read(request.follow) if request.logs else _generated(run)) as batches,
        ):
            feed = _Feed(request, run, logs, checkpoint, predictions, alerts)
            feed.consume(batches, show)
        result = {**feed.describe(), "new_events": run.analyst.tracker.count("events") - before}
        return result, checkpoint.exit_status


def _start(request: Request, checkpoint: Checkpoint) -> tuple[HoneypotRun, bool]:
    rule = named(request.rule) if request.rule else None
    run = checkpoint.load(HoneypotRun, rules=[type(rule)] if rule else [])
    resumed = run is not None
    run = run or HoneypotRun(Analyst(request.outcome or "command", rule), not request.logs)
    outcome = run.analyst.tracker.outcome.name
    began = "the generated log" if run.generated else "real logs"
    for differs, setting in [
        (request.outcome not in (None, outcome), f"--outcome {outcome}"),
        (rule not in (None, run.analyst.rule), "another rule"),
        (run.generated == bool(request.logs), began),
    ]:
        if differs:
            raise StateError(f"{request.state} was begun with {setting}. Name another --state.")
    if request.threshold is not None:
        run.analyst.threshold = request.threshold
    return run, resumed


def _generated(run: HoneypotRun) -> Generator[Batch]:
    lines = islice(generate(), run.generated_lines, None)
    while (events := parse(b"".join(islice(lines, GENERATED_BATCH)))).size:
        run.generated_lines += len(events)
        yield Batch(events)


@dataclass
class _Feed:
    request: Request
    run: HoneypotRun
    logs: Logs
    checkpoint: Checkpoint
    predictions: PredictionFile
    alerts: PredictionFile
    unfinished: int = 0

    def consume(self, batches: Iterator[Batch], show: Callable[[int, float | None], None]) -> None:
        self._write(self.run.analyst.learn(parse(b"")))  # the header
        self._save()  # so that a run killed at once still knows where its logs began
        changed = False
        while (batch := self._next(batches)) is not None:
            if batch.events.size:
                self._write(self.run.analyst.learn(batch.events))
                changed = True
            for mark in batch.marks:
                self.run.place.bookmarks.advance(mark)
            self.unfinished += batch.unfinished
            self._check_for_events(LINES_TO_GIVE_UP)
            show(self.run.analyst.tracker.count("events"), None)
            if changed and self.checkpoint.due():
                self._save(with_report=self.request.follow)
                changed = False
        self._check_for_events(1)
        self._save(with_report=True)

    def _next(self, batches: Iterator[Batch]) -> Batch | None:
        try:
            return next(batches, None)
        except (InputError, OSError):
            self._save()  # a later file's fault takes nothing from what has been learned
            raise

    def _check_for_events(self, malformed: int) -> None:
        tracker = self.run.analyst.tracker
        if not tracker.count("events") and tracker.malformed >= malformed:
            raise InputError(NO_EVENTS)

    def _write(self, predictions: Predictions) -> None:
        if self.request.predictions:
            self.predictions.write(_table(predictions))
        if self.request.alerts:
            lines = (f"{json.dumps(alert)}\n" for alert in predictions.alerts.worded())
            self.alerts.write_lines("".join(lines).encode())

    def _save(self, with_report: bool = False) -> None:
        if self.request.state:
            # What came down a pipe will not come again, so its lines are never cut back.
            again = not self.logs.pipes
            self.run.written = [
                f.sync() if again else None for f in (self.predictions, self.alerts)
            ]
        self.checkpoint.save(self.run)
        if with_report and self.request.report:
            page = report(self.run.analyst, self.describe())
            replace_file(self.request.report, [page.encode()])

    def describe(self) -> dict[str, Any]:
        described = self.run.describe()
        described["skipped"]["malformed_lines"] += self.unfinished
        own = {path.resolve() for path in self.request.outputs().values() if path}
        passed_over = {
            str(p): why for p, why in self.logs.passed_over.items() if p.resolve() not in own
        }
        return {**described, "files_passed_over": passed_over}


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
