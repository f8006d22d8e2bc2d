"""`nexting events` and `nexting cowrie`: predict which sessions of a log will escalate."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise
from nexting.cli.terminal import say, say_table

if TYPE_CHECKING:
    from nexting.events.profile import Profile

WATCHED_SHOWN = 5


def _repeatable(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


@dataclass(frozen=True)
class AnalystFlags:
    within: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="Predict whether the outcome follows each event within such as 15m or 1h.",
        ),
    ] = None
    show: Annotated[
        list[str] | None,
        _repeatable("FIELD", "Show and store this field's values, and not only their digests."),
    ] = None
    alerts: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="Write alerts, with reasons, as JSON Lines; - is standard output."
        ),
    ] = None
    threshold: Annotated[
        float | None,
        Option(
            metavar="RISK", help="Alert when a session's risk first passes this.  [default: 0.5]"
        ),
    ] = None
    every_alert: Annotated[
        bool, Option("--every-alert", help="A line for each such session, and no other lines.")
    ] = False
    watch_list: Annotated[
        Path | None, Option(metavar="PATH", help="Write a ranked list of addresses as CSV.")
    ] = None
    rule: options.Rule = None


def events(
    logs: Annotated[
        list[Path],
        Argument(metavar="LOG...", help="JSON Lines or tables: files, folders, or - for a pipe."),
    ],
    key: Annotated[
        list[str] | None,
        _repeatable("FIELD", "What to predict for, such as a session or an address."),
    ] = None,
    time: Annotated[str | None, Option(metavar="FIELD", help="Each event's time.")] = None,
    outcome: Annotated[
        list[str] | None, _repeatable("FIELD=VALUE", "The event to predict; * is any value.")
    ] = None,
    end: Annotated[
        list[str] | None, _repeatable("FIELD=VALUE", "The event that ends a key with no outcome.")
    ] = None,
    address: Annotated[
        str | None,
        Option(metavar="FIELD", help="Whose past counts.  [default: such as src_ip, or the key]"),
    ] = None,
    baseline: Annotated[
        list[str] | None, _repeatable("FIELD=VALUE", "Compare with alerting on every such event.")
    ] = None,
    *,
    analyst: AnalystFlags,
    flags: options.RunFlags,
    table: options.TableFlags,
) -> None:
    """Predict an outcome for each key of any event log, and find which fields tell.

    \b
    nexting events eve.json --key src_ip --time timestamp --outcome event_type=alert --within 1h
    nexting events log.csv --key session --time time --outcome type=sudo --end type=logout
    """
    from nexting.events.profile import Match, Profile

    matches = {"outcome": outcome, "end": end, "baseline": baseline}
    given: dict[str, Any] = {
        "key": tuple(dict.fromkeys(key or ())),
        "time": time,
        "address": address,
    }
    for name, texts in matches.items():
        given[name] = tuple(Match.parse(text, f"--{name}") for text in texts or ())
    _run(Profile, given, logs, analyst, flags, table)


def cowrie(
    logs: Annotated[
        list[Path] | None,
        Argument(
            metavar="[LOG]...",
            help="Cowrie's JSON logs: files in any order, gzip, folders, or - for a pipe. "
            "With none, a generated log.",
        ),
    ] = None,
    outcome: Annotated[
        Literal["command", "transfer", "proxy"] | None,
        Option(help="What counts as escalation.  [default: command]"),
    ] = None,
    drop: Annotated[list[str] | None, _repeatable("FIELD", "Ignore a field.")] = None,
    *,
    analyst: AnalystFlags,
    flags: options.RunFlags,
) -> None:
    """Predict which sessions of a Cowrie honeypot will escalate, and learn which signs tell."""
    from nexting.events.cowrie import Cowrie

    _run(Cowrie, {"escalation": outcome}, logs or [], analyst, flags, options.TableFlags(drop))


def _run(
    kind: type["Profile"],
    given: dict[str, Any],
    logs: list[Path],
    analyst: AnalystFlags,
    flags: options.RunFlags,
    table: options.TableFlags,
) -> None:
    if analyst.threshold is not None and not 0 <= analyst.threshold <= 1:
        raise BadParameter("it is a probability, from 0 to 1.", param_hint="--threshold")
    from nexting.events.profile import parse_duration
    from nexting.events.run import EventRequest

    given |= {"show": tuple(analyst.show or ()), "drop": tuple(table.drop or ())}
    given |= {} if analyst.within is None else {"within": parse_duration(analyst.within)}
    outputs = {"alerts": analyst.alerts, "watch_list": analyst.watch_list}
    files = flags.files(logs, **outputs, encoding=table.encoding, takes_folders=True)
    settings = analyst.rule, analyst.threshold, analyst.every_alert, table.options()
    request = EventRequest(kind, given, *settings)
    run_and_summarise(request, files, flags.as_json, say_result=_say_summary, unit="events")


def _say_summary(result: Any) -> None:
    from nexting.events import summary
    from nexting.events.tactics import in_sentences

    for line in summary.overview(result):
        say(line)
    if result["new_events"] < result["events"]:
        say(f"{result['new_events']:,} of those events are new in this run.")
    for header, rows in (
        summary.accuracy_table(result),
        summary.calibration_table(result),
        summary.events_table(result),
        summary.alerts_table(result),
        summary.signs_table(result),
        summary.values_table(result),
        summary.watch_table(result | {"watch_list": result["watch_list"][:WATCHED_SHOWN]}),
    ):
        if rows:
            say()
            say_table(header, rows)
    say()
    for line in [*in_sentences(result), *summary.remarks(result)]:
        say(line)
