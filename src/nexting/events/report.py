"""The HTML report of an event log. It opens on what to look at now."""

from typing import Any

from nexting.events import summary
from nexting.events.alerts import Alert
from nexting.events.analyst import Analyst
from nexting.events.profile import duration
from nexting.events.tactics import in_sentences
from nexting.reports import sections
from nexting.reports.page import notes, page, section, table

ALERTS_SHOWN, ADDRESSES_SHOWN = 8, 3


def report(analyst: Analyst, result: dict[str, Any]) -> str:
    sessions, newcomers = analyst.scorecard.sessions, analyst.scorecard.newcomers
    within = analyst.profile.within
    unit, which = ("event", "Predictions") if within else ("session", "First predictions")
    relevance = sections.relevance_section(sessions, unit, "Which signs matter")
    relevance.append(notes(in_sentences(result)))
    if (values := summary.values_table(result))[1]:
        relevance.append(table(*values))
    latest = [_told(alert) for alert in analyst.alerts.latest[::-1][:ALERTS_SHOWN]]
    parts = [
        section(
            "Look at these now",
            "An address scores its risk for each alert and 1 for each escalation. Scores halve"
            " in a day.",
            *([table(*summary.watch_table(result))] if result["watch_list"] else []),
        ),
        section("The latest alerts", "", notes(latest or ["None yet."])),
        relevance,
        section(
            "How good the alerts are",
            "Precision is the share of alerted sessions that escalated, and recall the share of"
            " escalations that had an alert first.",
            table(*summary.alerts_table(result)),
            sections.headline(sessions, unit),
        ),
        sections.predictions_section(sessions, unit, f"{which} against the truth"),
        sections.loss_section(sessions, unit, "Log loss against the base rate"),
        sections.calibration_section(sessions, unit),
        section(
            "First-seen addresses",
            "The same for the first session of each address, which has no past of its own.",
            sections.headline(newcomers, unit),
        ),
        sections.loss_section(newcomers, unit, "Log loss, first-seen addresses"),
        sections.calibration_section(newcomers, unit, "Calibration, first-seen addresses"),
        section(
            "As a session unfolds",
            "The risk is predicted again after each event.",
            table(*summary.events_table(result)),
        ),
        section("Totals, and what was left out", "", notes(summary.remarks(result))),
    ]
    verb = analyst.profile.verb
    title = (
        f"Who will {verb} within {duration(within)}?" if within else f"Which sessions will {verb}?"
    )
    return page(title, " ".join(summary.overview(result)), parts)


def _told(alert: Alert) -> str:
    addresses, more = (
        alert["addresses"][:ADDRESSES_SHOWN],
        len(alert["addresses"]) - ADDRESSES_SHOWN,
    )
    who = ", ".join(addresses) + (f" and {more:,} more" if more > 0 else "")
    risk = (
        [f"{alert['prediction']:.0%}"]
        if alert["type"] in ("risk", "campaign") and alert["prediction"]
        else []
    )
    head = ", ".join(
        [alert["timestamp"][:19].replace("T", " "), who or "a change of tactics", *risk]
    )
    return f"{head}: {('; ' if who else ' ').join(alert['reasons'])}"
