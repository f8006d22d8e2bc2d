"""Running a command on the driver, and the summary of a run on a table."""

import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from typer import Exit

from nexting.cli.compiling import compiling
from nexting.cli.terminal import (
    figure,
    progress,
    say,
    say_json,
    say_table,
    say_wrapped,
    warn,
)
from nexting.reports.markup import shorten

if TYPE_CHECKING:
    from nexting.runs.driver import Request
    from nexting.runs.run import Files

COLUMNS_SHOWN = 8
CONFUSIONS_SHOWN = 5
WARNINGS_SHOWN = 12
RANGES_SHOWN = 8
STEP_FIGURES = {"mae": "nexting", "naive_mae": "seasonal naive", "coverage": "in the 90% interval"}
HEADINGS = {
    "rmse": "RMS error",
    "log_loss": "log loss",
    "recent_rmse": "in the last tenth",
    "recent_log_loss": "in the last tenth",
    "accuracy": "accuracy",
    "recent_accuracy": "in the last tenth",
}


def run_and_summarise(
    request: "Request",
    files: "Files",
    as_json: bool,
    preface: str = "",
    say_result: Callable[[Mapping[str, Any]], None] | None = None,
    unit: str = "rows",
    has_members: bool = False,
) -> None:
    """Drive a run, print its summary, and leave with its exit status."""
    from nexting.runs.driver import drive
    from nexting.runs.paths import is_standard_output

    streaming = any(map(is_standard_output, files.streamed.values()))
    is_hidden = streaming and sys.stdout.isatty()
    with progress(unit, is_hidden) as show, compiling(streaming and as_json, has_members):
        summary, exit_status = drive(request, files, show)
    with redirect_stdout(sys.stderr if streaming else sys.stdout):
        if as_json:
            say_json(summary)
            for warning in [] if streaming else summary.get("warnings", [])[:WARNINGS_SHOWN]:
                warn(f"Warning: {warning}")
        else:
            if preface:
                say_wrapped(preface)
                say()
            (say_result or say_summary)(summary)
    raise Exit(exit_status)


def say_summary(summary: Mapping[str, Any]) -> None:
    say_wrapped(summary["headline"])
    say(_rows(summary))
    if "errors" in summary and summary["scored"]:
        _say_errors(summary)
    if any(each["forecasts"] for each in summary.get("by_step", ())):
        _say_steps(summary["by_step"], summary["model"])
    if summary.get("timescales"):
        _say_anticipation(summary)
    say_relevance(summary.get("relevance", {}))
    say()
    say("Inferred")
    for note in summary["notes"]:
        say_wrapped(note, indent="  ")
    warnings = summary["warnings"]
    for warning in warnings[:WARNINGS_SHOWN]:
        say()
        say_wrapped(f"Warning: {warning}")
    if len(warnings) > WARNINGS_SHOWN:
        say(f"There are {len(warnings) - WARNINGS_SHOWN:,} more warnings, which --json lists.")


def _rows(summary: Mapping[str, Any]) -> str:
    rows, new = summary["rows"], summary.get("new_rows", summary["rows"])
    parts = [f"{rows:,} row{'s' * (rows != 1)}"]
    left_out = summary.get("left_out_rows", 0)
    if new + left_out != rows:
        parts.append(f"{new:,} of them new")
    if left_out:
        parts.append(f"{left_out:,} not learned")
    if repeated := summary.get("repeated_rows"):
        parts.append(f"leaving out {repeated:,} that had been read in another file")
    if untaught := rows - summary.get("targets", rows):
        parts.append(f"{untaught:,} with no target")
    return ", ".join(parts) + (", until stopped." if summary.get("interrupted") else ".")


def _say_errors(summary: Mapping[str, Any]) -> None:
    errors = summary["errors"]
    measures = list(errors["nexting"])
    say()
    say_table(
        ["", *(HEADINGS[measure] for measure in measures)],
        [[name, *figures.values()] for name, figures in errors.items()],
    )
    if "coverage" in summary:
        level = f"{100 * summary.get('level', 0.9):.6g}%"
        say(f"  The {level} intervals held the target in {summary['coverage']:.1%} of rows.")
    if "auc" in summary:
        auc, precision, recall = (figure(summary[name]) for name in ("auc", "precision", "recall"))
        say(f"  AUC {auc}. From a probability of 0.5: precision {precision}, recall {recall}.")
    if confusions := summary.get("confusions", [])[:CONFUSIONS_SHOWN]:
        say()
        rows = [
            [*(shorten(c[n], 40) for n in ("actual", "predicted")), c["rows"]] for c in confusions
        ]
        say_table(["Commonest confusions", "taken for", "rows"], rows)


def _say_steps(by_step: list[dict[str, Any]], overall: Mapping[str, Any]) -> None:
    """Up to some ranges of steps, and then all of them."""
    width, rows = -(-len(by_step) // RANGES_SHOWN), []
    for first in range(0, len(by_step), width):
        some = [each for each in by_step[first : first + width] if each["forecasts"]]
        if count := sum(each["forecasts"] for each in some):
            means = [sum(s[name] * s["forecasts"] for s in some) / count for name in STEP_FIGURES]
            rows.append([" to ".join(dict.fromkeys(str(some[k]["step"]) for k in (0, -1))), *means])
    rows += [["all", *(overall[name] for name in STEP_FIGURES)]] * (len(rows) > 1)
    say()
    say("Mean absolute error of its own past forecasts")
    say_table(
        ["steps ahead", *STEP_FIGURES.values()], [[*row[:-1], f"{row[-1]:.0%}"] for row in rows]
    )


def _say_anticipation(summary: Mapping[str, Any]) -> None:
    timescales, signals = summary["timescales"], summary["signals"]
    shown = list(signals)[: 3 * COLUMNS_SHOWN]
    rows = [[name, *(signals[name][n]["ratio"] for n in timescales)] for name in shown]
    more = len(signals) - len(shown)
    say()
    say("Squared error against the realised average, over that of the current reading")
    say_table(
        ["timescale", *timescales],
        [
            *rows,
            *([[f"({more:,} more)", *[""] * len(timescales)]] if more else []),
            ["geometric mean", *(scores["ratio"] for scores in timescales.values())],
            ["in the second half", *(scores["recent_ratio"] for scores in timescales.values())],
        ],
    )


def say_relevance(shares: Mapping[str, float]) -> None:
    ranked = sorted(shares.items(), key=lambda item: -item[1])[:COLUMNS_SHOWN]
    if rows := [[name, f"{share:.0%}"] for name, share in ranked if share >= 0.005]:
        say()
        say_table(["What matters now", "share"], rows)
