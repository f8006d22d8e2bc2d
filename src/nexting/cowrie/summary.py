"""A run's results, as data for `--json` and as sentences and tables for people."""

from typing import Any

from nexting.cowrie.analyst import Analyst
from nexting.cowrie.kinds import OUTCOMES, WORDS
from nexting.cowrie.scorecard import BASELINE
from nexting.cowrie.signs import SIGNS
from nexting.reports.recorder import MODEL, Recorder

Listing = tuple[list[str], list[list[Any]]]

GENERATED = (
    "This log is generated, not real. Its intruders share a banner at first, and midway they "
    "disguise it and move to one network."
)
CHANGES_SHOWN = 3
LEAST_CHANGE = 0.05  # of relevance


def summary(analyst: Analyst) -> dict[str, Any]:
    tracker, scores = analyst.tracker, analyst.scorecard
    return {
        "outcome": tracker.outcome.name,
        "rule": None if analyst.rule is None else repr(analyst.rule),
        "events": tracker.count("events"),
        "sessions": {
            "seen": tracker.count("begun"),
            "labelled": tracker.count("labelled"),
            "escalated": tracker.count("escalated"),
            "open": int((~tracker.sessions["decided"]).sum()),
            "expired": tracker.count("expired"),
        },
        "skipped": {
            "malformed_lines": tracker.malformed,
            "unknown_events": tracker.unknown,
            "events_of_no_session": tracker.count("orphans"),
        },
        "first_predictions": _accuracy(scores.sessions),
        "first_seen_addresses": _accuracy(scores.newcomers),
        "later_predictions": scores.later_predictions(),
        "alerts": {
            "threshold": analyst.threshold,
            "raised": scores.alerts,
            "escalated": scores.true_alerts,
            "false": scores.false_alerts,
        },
        "relevance": analyst.relevance(),
        **_changes(scores.sessions),
    }


def _accuracy(recorder: Recorder) -> dict[str, Any]:
    losses = recorder.mean_losses()
    return {
        "sessions": recorder.scored,
        "log_loss": losses[MODEL],
        "base_rate_log_loss": losses[BASELINE],
        "calibration": recorder.calibration(),
    }


def _changes(recorder: Recorder) -> dict[str, dict[str, list[float]]]:
    """The signs whose mean relevance differs most between the first and last thirds of the run."""
    third = max(1, len(recorder.relevance.rows) // 3)
    shares = recorder.relevance.leading(len(SIGNS))
    ends = {n: [float(s[:third].mean()), float(s[-third:].mean())] for n, s in shares.items()}

    def most(direction: int) -> dict[str, list[float]]:
        change = {name: direction * (now - then) for name, (then, now) in ends.items()}
        largest = sorted(change, key=lambda name: -change[name])[:CHANGES_SHOWN]
        return {name: ends[name] for name in largest if change[name] >= LEAST_CHANGE}

    return {"rose": most(+1), "fell": most(-1)}


def overview(result: dict[str, Any]) -> list[str]:
    """What was read, in sentences."""
    sessions, verb = result["sessions"], OUTCOMES[result["outcome"]].verb
    lines = [GENERATED] if result["generated"] else []
    lines.append(
        f"{result['events']:,} events in {sessions['seen']:,} sessions. Of the "
        f"{sessions['labelled']:,} that were predicted and are over, {sessions['escalated']:,} "
        f"went on to {verb}."
    )
    return lines


def remarks(result: dict[str, Any]) -> list[str]:
    """Alerts, and all that was left out, in sentences."""
    alerts, sessions = result["alerts"], result["sessions"]
    lines = [
        f"At a threshold of {alerts['threshold']:g}, {alerts['raised']:,} sessions raised an "
        f"alert: {alerts['escalated']:,} then escalated and {alerts['false']:,} did not. "
        f"{sessions['escalated'] - alerts['escalated']:,} escalated without one."
    ]
    if sessions["open"] or sessions["expired"]:
        lines.append(
            f"With no outcome: {sessions['open']:,} open, {sessions['expired']:,} expired."
        )
    skipped = [f"{name.replace('_', ' ')}: {n:,}" for name, n in result["skipped"].items() if n]
    if skipped:
        lines.append(f"Skipped {'; '.join(skipped)}.")
    return lines + [
        f"Passed over {path}: {why}" for path, why in result["files_passed_over"].items()
    ]


def changes(result: dict[str, Any]) -> list[str]:
    """Which signs rose and fell, in sentences."""
    return [
        f"{way.capitalize()}: "
        + ", ".join(f"{name} ({a:.0%} to {b:.0%})" for name, (a, b) in result[way].items())
        + "."
        for way in ("rose", "fell")
        if result[way]
    ]


def accuracy_table(result: dict[str, Any]) -> Listing:
    groups = {"all sessions": "first_predictions", "first-seen addresses": "first_seen_addresses"}
    keys = "sessions", "log_loss", "base_rate_log_loss"
    rows = [[name, *(result[group][key] for key in keys)] for name, group in groups.items()]
    return ["First prediction", "Sessions", "Log loss", "Base rate's"], rows


def calibration_table(result: dict[str, Any]) -> Listing:
    """For all sessions, and beside it for first-seen addresses."""
    new = {cell["from"]: cell for cell in result["first_seen_addresses"]["calibration"]}

    def cells(cell: dict[str, float] | None) -> list[Any]:
        if cell is None:
            return [0, None, None]
        return [cell["count"], f"{cell['predicted']:.1%}", f"{cell['observed']:.1%}"]

    rows = [
        [f"{cell['from']:.0%} to {cell['to']:.0%}", *cells(cell), *cells(new.get(cell["from"]))]
        for cell in result["first_predictions"]["calibration"]
    ]
    outcomes = ["Predicted", "Happened"]
    return ["Calibration", "Sessions", *outcomes, "First-seen", *outcomes], rows


def events_table(result: dict[str, Any]) -> Listing:
    rows = [
        [
            WORDS[kind],
            means["events"],
            *(f"{means[key]:.1%}" for key in ("predicted", "observed")),
            *(means[key] for key in ("log_loss", "first_prediction_log_loss")),
        ]
        for kind, means in result["later_predictions"].items()
    ]
    return ["After", "Events", "Predicted", "Happened", "Log loss", "First prediction's"], rows
