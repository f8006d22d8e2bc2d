"""`nexting cowrie`: predict which honeypot sessions will escalate."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise
from nexting.cli.terminal import say, say_table

SIGNS_SHOWN = 5

Logs = Annotated[
    list[Path] | None,
    Argument(
        metavar="[LOG]...",
        help="Cowrie's JSON logs: files in any order, gzip, folders, or - for a pipe. "
        "With none, a generated log.",
    ),
]
Outcome = Annotated[
    Literal["command", "transfer", "proxy"] | None,
    Option(help="What counts as escalation.  [default: command]"),
]
Alerts = Annotated[
    Path | None,
    Option(metavar="PATH", help="Write alerts, with reasons, as JSON Lines; - is standard output."),
]
Threshold = Annotated[
    float | None,
    Option(metavar="RISK", help="Alert when a session's risk first passes this.  [default: 0.5]"),
]


def cowrie(
    logs: Logs = None,
    outcome: Outcome = None,
    alerts: Alerts = None,
    threshold: Threshold = None,
    rule: options.Rule = None,
    *,
    flags: options.RunFlags,
) -> None:
    """Predict which sessions of a Cowrie honeypot will escalate, and learn which signs tell."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise BadParameter("it is a probability, from 0 to 1.", param_hint="--threshold")
    from nexting.cowrie.run import CowrieRequest

    files = flags.files(logs or [], alerts=alerts, takes_folders=True)
    request = CowrieRequest(outcome, rule, threshold)
    run_and_summarise(request, files, flags.as_json, say_result=_say_summary, unit="events")


def _say_summary(result: Any) -> None:
    from nexting.cowrie import summary

    for line in summary.overview(result):
        say(line)
    if result["new_events"] < result["events"]:
        say(f"{result['new_events']:,} of those events are new in this run.")
    signs = [[name, f"{share:.0%}"] for name, share in result["relevance"].items() if share >= 0.01]
    for header, rows in (
        summary.accuracy_table(result),
        summary.calibration_table(result),
        summary.events_table(result),
        (["Signs that matter now", "Share"], signs[:SIGNS_SHOWN]),
    ):
        if rows:
            say()
            say_table(header, rows)
    say()
    for line in [*summary.changes(result), *summary.remarks(result)]:
        say(line)
