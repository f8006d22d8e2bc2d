"""A run's results, as data for `--json` and as sentences and tables for people."""

from typing import Any

from nexting.events.analyst import Analyst
from nexting.events.profile import Match, duration
from nexting.events.scorecard import BASELINE
from nexting.events.tactics import changes
from nexting.reports.recorder import MODEL, Recorder
from nexting.reports.timeline import NAMES_IN_A_SNAPSHOT
from nexting.tables import names

Listing = tuple[list[str], list[list[Any]]]

GENERATED = (
    "This log is generated, not real. Its intruders share a banner at first, and midway they "
    "disguise it and move to one network."
)
SIGNS_SHOWN, SIGNS_LISTED, WATCHED_LISTED = 5, 50, 10


def summary(analyst: Analyst) -> dict[str, Any]:
    tracker, scores, profile = analyst.tracker, analyst.scorecard, analyst.profile
    relevance = dict(list(analyst.relevance().items())[:SIGNS_LISTED])
    kinds = list(analyst.names.kinds.values())
    later = scores.later_predictions(kinds)
    baseline = {"rule": profile.baseline_name, **scores.rule(1, scores.compared)}
    return {
        "outcome": profile.name,
        "verb": profile.verb,
        "within": profile.within or None,
        "rule": None if analyst.rule is None else repr(analyst.rule),
        "events": tracker.events,
        "sessions": {
            "seen": tracker.begun,
            "labelled": tracker.labelled,
            "escalated": tracker.escalated,
            "open": int((~tracker.sessions["decided"]).sum()),
            "expired": tracker.expired,
        },
        "skipped": {
            "malformed_lines": analyst.malformed,
            "unknown_events": analyst.keyless,
            "events_of_no_session": tracker.orphans,
        },
        "unlearned_predictions": tracker.unlearned,
        "first_predictions": _accuracy(scores.sessions),
        "first_seen_addresses": _accuracy(scores.newcomers),
        "later_predictions": {
            k: means | {"words": profile.in_words(k)} for k, means in later.items()
        },
        "alerts": {
            "threshold": analyst.threshold,
            "raised": scores.raised,
            **scores.rule(0, tracker.escalated),
            "lines": dict(analyst.alerts.counts),
        },
        "baseline": baseline if profile.baseline_name else None,
        "watch_list": analyst.alerts.watch_list.ranked(tracker.now, WATCHED_LISTED),
        "relevance": relevance,
        "values": analyst.wording.drivers(list(relevance)[:SIGNS_SHOWN]),
        **changes(_ends(scores.sessions)),
        "warnings": _warnings(analyst),
    }


def _accuracy(recorder: Recorder) -> dict[str, Any]:
    losses = recorder.mean_losses()
    return {
        "sessions": recorder.scored,
        "log_loss": losses[MODEL],
        "base_rate_log_loss": losses[BASELINE],
        "calibration": recorder.calibration(),
    }


def _ends(recorder: Recorder) -> dict[str, list[float]]:
    """Each sign's mean relevance in the first and the last third of the run."""
    rows = recorder.relevance.rows
    early = max(1, sum(row <= rows[-1] / 3 for row in rows))
    late = max(1, sum(row >= 2 * rows[-1] / 3 for row in rows))
    shares = recorder.relevance.leading(NAMES_IN_A_SNAPSHOT)
    return {n: [float(s[:early].mean()), float(s[-late:].mean())] for n, s in shares.items()}


def _warnings(analyst: Analyst) -> list[str]:
    """A log has no header, so a name or a value is known to be mistyped only by its absence."""
    profile, tracker, found = analyst.profile, analyst.tracker, analyst.names.fields.values()
    if not tracker.events or analyst.inherited:
        return []
    matches: list[Match] = [*profile.outcome, *profile.end, *profile.baseline]
    wanted = [*(match.field for match in matches), profile.address, *profile.show, *profile.drop]
    wanted += () if profile.live_name else profile.key
    warnings = [
        str(names.unknown(name, found, "the log"))
        for name in dict.fromkeys(filter(None, wanted))
        if not any(f"{names.fold(each)}.".startswith(f"{names.fold(name)}.") for each in found)
    ]
    if profile.within and tracker.expired:
        warnings.append(
            f"More than {tracker.most_open:,} keys were active at once, so {tracker.expired:,} "
            "were taken as a no before their time. Give a shorter --within."
        )
    if analyst.late:
        warnings.append(
            f"Time ran back by over {duration(profile.slack)} at {analyst.late:,} of the events. "
            "They were taken as they came, so outcomes may have been missed. Sort the log by "
            "time, or name its parts as separate files."
        )
    if profile.live_name:
        return warnings
    if not tracker.escalated:
        warnings.append(
            f"No event with {profile.name} came after another of the same {profile.key[-1]}, "
            "so there was nothing to learn. Check --outcome and --key."
        )
    elif tracker.escalated == tracker.labelled and profile.end:
        warnings.append("No session has ended without the outcome. Check --end, or give --within.")
    return warnings


def overview(result: dict[str, Any]) -> list[str]:
    """What was read, in sentences."""
    sessions, within = result["sessions"], result["within"]
    silence = f", each of which ends after {duration(within)} of silence" if within else ""
    lines = [GENERATED] if result["generated"] else []
    lines.append(
        f"{result['events']:,} events in {sessions['seen']:,} sessions{silence}. Of the "
        f"{sessions['labelled']:,} that were predicted and are over, {sessions['escalated']:,} "
        f"went on to {result['verb']}."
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
    if kinds := ", ".join(f"{kind} {n:,}" for kind, n in alerts["lines"].items() if n):
        lines.append(f"Lines to read: {sum(alerts['lines'].values()):,} ({kinds}).")
    if sessions["open"] or sessions["expired"]:
        lines.append(
            f"With no outcome: {sessions['open']:,} open, {sessions['expired']:,} expired."
        )
    if unlearned := result["unlearned_predictions"]:
        lines.append(
            f"So many predictions waited at once that {unlearned:,} were not learned from."
        )
    words = {"unknown_events": "events with no key"}
    skipped = [
        f"{words.get(k, k.replace('_', ' '))}: {n:,}" for k, n in result["skipped"].items() if n
    ]
    if skipped:
        lines.append(f"Skipped {'; '.join(skipped)}.")
    passed_over = [
        f"Passed over {path}: {why}" for path, why in result["files_passed_over"].items()
    ]
    return lines + passed_over + [f"Warning: {warning}" for warning in result["warnings"]]


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.0%}"


def alerts_table(result: dict[str, Any]) -> Listing:
    rules = {f"risk over {result['alerts']['threshold']:g}": result["alerts"]}
    if baseline := result["baseline"]:
        rules[f"every {baseline['rule']}"] = baseline
    rows = [
        [
            name,
            rule["escalated"] + rule["false"],
            *(_share(rule[key]) for key in ("precision", "recall")),
            None if rule["lead_seconds"] is None else duration(rule["lead_seconds"]),
        ]
        for name, rule in rules.items()
    ]
    return ["Alert on", "Sessions", "Precision", "Recall", "Median lead"], rows


def watch_table(result: dict[str, Any]) -> Listing:
    rows = [
        [
            line["address"],
            f"{line['score']:.2f}",
            *(line[key] for key in ("alerts", "escalations")),
            line["last_seen"][:16].replace("T", " "),
        ]
        for line in result["watch_list"]
    ]
    return ["Watch", "Score", "Alerts", "Escalations", "Last seen, UTC"], rows


def signs_table(result: dict[str, Any]) -> Listing:
    rows = [[name, _share(share)] for name, share in result["relevance"].items() if share >= 0.01]
    return ["Signs that matter now", "Share"], rows[:SIGNS_SHOWN]


def values_table(result: dict[str, Any]) -> Listing:
    rows = [
        [value["value"], value["sessions"], _share(value["rate"])]
        for name, values in result["values"].items()
        if result["relevance"][name] >= 0.05
        for value in values
    ]
    return ["Values that drive them", "Recent sessions", "Escalated"], rows


def accuracy_table(result: dict[str, Any]) -> Listing:
    groups = {"all addresses": "first_predictions", "first-seen addresses": "first_seen_addresses"}
    keys = "sessions", "log_loss", "base_rate_log_loss"
    rows = [[name, *(result[group][key] for key in keys)] for name, group in groups.items()]
    what = ["Every prediction", "Events"] if result["within"] else ["First prediction", "Sessions"]
    return [*what, "Log loss", "Base rate's"], rows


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
    outcomes, unit = ["Predicted", "Happened"], "Events" if result["within"] else "Sessions"
    return ["Calibration", unit, *outcomes, "First-seen", *outcomes], rows


def events_table(result: dict[str, Any]) -> Listing:
    rows = [
        [
            means["words"],
            means["events"],
            *(f"{means[key]:.1%}" for key in ("predicted", "observed")),
            *(means[key] for key in ("log_loss", "first_prediction_log_loss")),
        ]
        for means in result["later_predictions"].values()
    ]
    return ["After", "Events", "Predicted", "Happened", "Log loss", "First prediction's"], rows
