"""The summary of a run of `learn`: its scores, and in words what it found."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nexting.models.encoding.calendar import DAY, HOUR, WEEK
from nexting.runs.target import Problem
from nexting.tables.descriptions import counted
from nexting.tables.names import listed, quoted

if TYPE_CHECKING:
    from nexting.runs.learning import Learning

UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60.0, "second": 1.0}


def summary_of(run: "Learning", table: dict[str, Any]) -> dict[str, Any]:
    """`table` is what any run says of its table."""
    labels, has_classes = run.labels, run.task == Problem.MULTICLASS
    return {
        "headline": _headline(run),
        "task": run.task,
        "target": run.target,
        **({"positive": labels.positive, "negative": labels.negative} if labels else {}),
        "horizon": run.horizon,
        "rule": run.rule and type(run.rule).__name__,
        "series": list(run.series),
        "time": run.time,
        "level": run.level,
        **run.scores.describe(run.model.classes if has_classes else ()),
        "relevance": run.relevance(),
        "reproduced_by": list(dict.fromkeys(run.leaks.leaks() + run.lookups.leaks())),
        **table,
        "notes": [*table["notes"], *_notes(run, table["model"])],
        "warnings": [*table["warnings"], *_warnings(run)],
    }


def step_in_words(clock: Any, steps: int = 1) -> str:
    """So many of a clock's steps, or rows if it has none."""
    if not (clock.step and clock.is_dated):
        return counted(steps, "step" if clock.step else "row")
    if clock.months:
        months = steps * clock.months
        return counted(months, "month") if clock.months % 12 else counted(months // 12, "year")
    unit = next((unit for unit, size in UNITS.items() if clock.step % size == 0), "")
    seconds = steps * clock.step
    return counted(round(seconds / UNITS[unit]), unit) if unit else f"{seconds:.3g} seconds"


def time_note(name: str, clock: Any, parts: tuple[str, ...] = ()) -> str:
    """`parts` are the columns of a time that is split."""
    step = step_in_words(clock) if clock.is_dated else f"{clock.step:.6g}"
    return f"The time is {listed(parts or [name])}{' together' * bool(parts)}, in steps of {step}."


def series_note(names: tuple[str, ...], count: int) -> str:
    if count == 1:
        return f"One series so far. A new value in {listed(names)} will begin another."
    return (
        f"{count:,} series, told apart by {listed(names)}, each with its own history and baselines."
    )


def _headline(run: "Learning") -> str:
    subject = quoted(run.target) if run.target else "the target"
    if run.labels:
        positive, negative = run.labels.positive, run.labels.negative
        outcome = quoted(positive) if positive else f"not {quoted(negative or '0')}"
        subject = f"the probability that {subject} is {outcome}"
    elif run.task == Problem.MULTICLASS:
        subject = f"which of {len(run.model.classes):,} classes {subject} is"
    ahead = ""
    if run.horizon and run.model:
        ahead = f", {step_in_words(run.model.predictor.encoder.clock, run.horizon)} ahead"
    by = f", by {type(run.rule).__name__}" if run.rule else ""
    return f"{(run.task or 'regression').capitalize()}: predicting {subject}{ahead}{by}."


def _notes(run: "Learning", model: dict[str, Any]) -> Iterator[str]:
    if not run.model:
        return
    if run.task == Problem.MULTICLASS and run.model.classes:
        yield f"Classes: {listed([*map(str, run.model.classes)])}."
    if run.shuffles:
        yield (
            f"The rows are sorted by {quoted(run.sorted_by)} and have no time, so they were "
            "learned in a random order, with no history. If they are a stream, pass --keep-order."
        )
    if run.series:
        yield series_note(run.series, len(run.model.series))
    clock = run.model.predictor.encoder.clock
    if run.time and run.history and clock.step:
        yield time_note(run.time, clock)
    if curves := model["curves"]:
        yield f"The strongest curves: {listed([*map(str, curves)])}."
    if pairs := [" × ".join(quoted(str(name)) for name in pair) for pair in model["interactions"]]:
        yield f"The strongest interactions: {'; '.join(pairs)}."
    if patterns := model.get("contexts"):
        yield f"Patterns in use: {'; '.join(patterns)}."


def _warnings(run: "Learning") -> Iterator[str]:
    target, rows = quoted(run.target), run.schema.rows
    if run.learns and rows and not run.scores.targets:
        yield f"No row has a value for {target}, so nothing was learned."
    elif run.learns and rows and run.horizon and not run.scores.recorder.scored:
        yield f"--horizon {run.horizon} reaches past the last row, so nothing was learned."
    elif run.learns and run.labels and run.labels.given and not run.labels.positives:
        yield f"{target} has never been {quoted(run.labels.positive or '')}. Check --positive."
    if run.sorted_by and not run.shuffles:
        yield (
            f"The rows are sorted by {quoted(run.sorted_by)}. Unless that is their order in time, "
            "the scores are too good and the model fits only the last rows: shuffle them and start "
            "again. If it is, pass --keep-order."
        )
    if run.missed_series:
        yield (
            f"The rows look like several series, told apart by {listed(run.missed_series)}, but "
            "the first rows did not, so all were learned as one. Start again with "
            f"{flags('--series', run.missed_series)}."
        )
    parts, lookups = (
        [name for name in detector.leaks() if name not in run.options.drop]
        for detector in (run.leaks, run.lookups)
    )
    for leaks in filter(None, (parts, [name for name in lookups if name not in parts])):
        yield (
            f"{target} is reproduced exactly by {listed(leaks)}. If a row's target is wanted "
            f"before those are known, leave them out with {flags('--drop', leaks)}."
        )


def flags(flag: str, names: list[str] | tuple[str, ...]) -> str:
    return " ".join(f"{flag} {shlex.quote(name)}" for name in names)
