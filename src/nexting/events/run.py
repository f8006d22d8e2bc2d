"""The run of `nexting events` and `nexting cowrie`: an analyst fed from logs."""

import json
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from nexting.errors import InputError, StateError
from nexting.events.alerts import Alert, own_names
from nexting.events.analyst import Analyst, Predictions
from nexting.events.cowrie import Cowrie
from nexting.events.generated import generate
from nexting.events.logs import EventFormat, parse
from nexting.events.profile import Profile, duration
from nexting.events.records import EventReader
from nexting.events.report import report
from nexting.events.summary import summary
from nexting.events.watch_list import COLUMNS
from nexting.rules import named
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.paths import check_paths
from nexting.runs.run import ALERTS, PREDICTIONS, Files, Outputs, Run
from nexting.sources.following import Follower
from nexting.sources.logs import LogBatch, LogReader
from nexting.tables import names
from nexting.tables.options import ReadOptions

GENERATED_BATCH = 4096
LONGEST_LINE = 4 << 20
LINES_TO_GIVE_UP = 10_000  # if none of them is an event


@dataclass(frozen=True)
class EventRequest:
    """The command's flags. One that is not given is the saved one, or else the default."""

    kind: type[Profile]
    given: dict[str, Any]  # fields of the profile
    rule: str | None = None
    threshold: float | None = None
    every_alert: bool = False
    options: ReadOptions | None = None

    def open(self, checkpoint: Checkpoint, files: Files) -> "EventRun":
        if files.follow and not files.inputs:
            raise InputError("--follow needs a log to follow.")
        rule = named(self.rule) if self.rule else None
        given = {name: value for name, value in self.given.items() if value}
        run = checkpoint.load(EventRun, rules=[type(rule)] if rule else [])
        run = run or EventRun(Analyst(self.kind.of(**given), rule), not files.inputs)
        analyst, saved = run.analyst, run.analyst.profile
        changeable = {name: given.pop(name) for name in ("show", "drop") if name in given}
        for differs, setting in [
            (type(saved) is not self.kind, "the other of `nexting events` and `nexting cowrie`"),
            *((v != getattr(saved, name, None), _flag(saved, name)) for name, v in given.items()),
            (rule not in (None, analyst.rule), "another rule"),
            (
                run.generated == bool(files.inputs),
                "the generated log" if run.generated else "real logs",
            ),
        ]:
            if differs:
                raise StateError(f"{files.state} was begun with {setting}. Name another --state.")
        if set(saved.show) - set(changeable.get("show", saved.show)):
            analyst.tracker.maker.texts[:] = 0
        analyst.profile = replace(saved, **changeable)
        analyst.alerts.is_grouping = not self.every_alert
        if self.threshold is not None:
            analyst.threshold = self.threshold
        if self.options and self.options != ReadOptions():
            run.options = self.options
        return run


def _flag(profile: Profile, name: str) -> str:
    flag, value = "--" + name.replace("escalation", "outcome"), getattr(profile, name, None)
    if not value:
        return f"no {flag}"
    values = value if isinstance(value, tuple) else [duration(value) if name == "within" else value]
    return " ".join(f"{flag} {each}" for each in values)


class EventRun(Run):
    def __init__(self, analyst: Analyst, generated: bool) -> None:
        super().__init__()
        self.analyst, self.generated = analyst, generated
        self.options: ReadOptions | None = None

    @property
    def rows(self) -> int:
        return self.analyst.tracker.events

    def reader(self, files: Files, stop: Event) -> "_Reader":
        return _Reader(self, files, stop)

    def learn(self, batch: LogBatch) -> Outputs:
        outputs = {} if batch.is_empty else self._outputs(self.analyst.learn(batch.records))
        self._require_events(LINES_TO_GIVE_UP)
        return outputs if self.rows else {}

    def headers(self) -> Outputs:
        events = parse(EventReader(self.analyst.profile), b"")
        return self._outputs(Predictions(events, np.zeros(0), []))

    def finish(self) -> Outputs:
        self._require_events(1)
        return {**self.headers(), ALERTS: partial(_alert_lines, self.analyst.alerts.flush())}

    def _require_events(self, skipped: int) -> None:
        analyst, profile = self.analyst, self.analyst.profile
        if self.rows or analyst.malformed + analyst.keyless < skipped:
            return
        found = analyst.names.fields.values()
        for wanted in (profile.time, *profile.key) if found and not profile.live_name else ():
            names.find(wanted, found, "the log")
        raise InputError(profile.no_events())

    def describe(self) -> dict[str, Any]:
        return {"generated": self.generated, **summary(self.analyst)}

    def relevance(self) -> dict[str, float]:
        return self.analyst.relevance()

    def page(self, summary: Mapping[str, Any]) -> str:
        return report(self.analyst, dict(summary))

    def watch_list(self) -> pl.DataFrame:
        lines = self.analyst.alerts.watch_list.ranked(self.analyst.tracker.now)
        return pl.DataFrame(lines, COLUMNS, infer_schema_length=None)

    def _outputs(self, predictions: Predictions) -> Outputs:
        return {
            PREDICTIONS: partial(_table, predictions, self.analyst.profile),
            ALERTS: partial(_alert_lines, predictions.alerts),
        }


class _Reader:
    def __init__(self, run: EventRun, files: Files, stop: Event) -> None:
        options, profile = run.options or ReadOptions(), run.analyst.profile
        self.files, self.form, self.done = files, EventFormat(profile, options), run.rows
        self.follower = Follower(
            run.position,
            stop,
            files.encoding,
            options.sheet,
            longest_line=LONGEST_LINE,
            skip_long=True,
        )
        paths = [Path(name) for name in files.inputs]
        self.logs = logs = LogReader(paths, self.form, self.follower, files.is_lasting)
        check_paths([file.path for file in logs.files], files.outputs)
        if logs.folders and not (logs.files or logs.pipes):
            passed_over = self.follower.passed_over.items()
            advice = f" Look for {profile.live_name}." if profile.live_name else ""
            advice += "".join(f" Passed over {path}: {why}" for path, why in passed_over)
            raise InputError(f"There is no {profile.what} log in {logs.folders[0]}.{advice}")

    def batches(self) -> Generator[LogBatch]:
        if self.files.inputs:
            with closing(self.logs.read(self.files.follow)) as batches:
                yield from batches
            return
        lines = islice(generate(), self.done, None)
        while events := parse(self.form.reader, b"".join(islice(lines, GENERATED_BATCH))):
            yield LogBatch(events)

    def summary(self, run: EventRun, new: int) -> dict[str, Any]:
        described = run.describe()
        described["skipped"]["malformed_lines"] += len(self.form.unfinished)
        own = {path.resolve() for path in self.files.outputs.values() if path}
        passed_over = dict(self.follower.passed_over).items()
        others = {str(path): why for path, why in passed_over if path.resolve() not in own}
        return {**described, "files_passed_over": others, "new_events": new}


def _alert_lines(alerts: list[Alert]) -> bytes:
    return "".join(f"{json.dumps(alert)}\n" for alert in alerts).encode()


def _table(predictions: Predictions, profile: Profile) -> pl.DataFrame:
    events, is_cowrie = predictions.events, isinstance(profile, Cowrie)
    microseconds = (events.records["time"] * 1e6).round().astype(np.int64)
    labels = own_names(profile.labels, [profile.time, "prediction"])
    texts = {name: events.shown(i) for i, name in enumerate(labels, 2)}
    texts |= {"event": events.shown(0)} if is_cowrie else {}
    return pl.DataFrame(
        [
            pl.Series(profile.time, microseconds).cast(pl.Datetime("us", "UTC")),
            *(pl.Series(name, column, pl.String) for name, column in texts.items()),
            pl.Series("prediction", predictions.risks),
        ]
    )
