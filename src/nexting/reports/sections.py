"""The standard sections of a report, drawn from a `Recorder`. `unit` says what a row is."""

from datetime import UTC, datetime
from xml.etree.ElementTree import Element

import numpy as np

from nexting.reports.axes import Axis
from nexting.reports.charts import calibration_chart, line_chart, share_chart
from nexting.reports.markup import tag
from nexting.reports.page import Cell, figures, section, table
from nexting.reports.recorder import MODEL, RECENT_ROWS, Recorder

LOSS_NAMES = {"squared": "mean squared error", "log": "log loss", "wrong": "share of wrong labels"}
LOSS_POINTS = 64
LEAST_ROWS_IN_A_POINT = 10
SHARES_SHOWN = 12
DAY = 86_400


def standard_sections(recorder: Recorder, unit: str = "row") -> list[Element]:
    """Everything that the recorder holds."""
    return [
        headline(recorder, unit),
        predictions_section(recorder, unit),
        loss_section(recorder, unit),
        relevance_section(recorder, unit),
        *([calibration_section(recorder, unit)] if recorder.loss == "log" else []),
    ]


def headline(recorder: Recorder, unit: str = "row") -> Element:
    losses = recorder.mean_losses()
    values: dict[str, Cell] = {f"{unit.capitalize()}s scored": recorder.scored}
    values[LOSS_NAMES[recorder.loss].capitalize()] = model = losses.pop(MODEL)
    for name, loss in losses.items():
        values[f"Against the {name}"] = f"{model / loss:.3g}×" if loss and model else None
    return figures(values)


def predictions_section(
    recorder: Recorder, unit: str = "row", title: str = "Predictions against the truth"
) -> Element:
    probabilities = recorder.loss == "log"
    # Single zeros and ones say little; their rate over a stretch can be held against a probability.
    points = _points(recorder) if probabilities else RECENT_ROWS
    rows, means = recorder.values.means(points)
    across, caption = _rows_axis(recorder, unit)
    lines = {"prediction": means[1], "truth": means[0]}
    charts = [line_chart(rows, lines, across, Axis.around(means), caption)]
    note = "Each prediction was made before its truth was known."
    if len(rows) < recorder.rows:
        truth, predictions = recorder.recent
        note += (
            f" The first chart shows means of about {recorder.rows / len(rows):,.0f} {unit}s;"
            f" the second shows the last {len(truth)} one by one."
        )
        rows = np.arange(recorder.rows - len(truth), recorder.rows, dtype=np.float64) + 1
        lines = {"prediction": predictions, "truth": truth}
        across = Axis(rows[0], rows[-1], whole=True)
        up = Axis.around(recorder.recent)
        charts.append(line_chart(rows, lines, across, up, unit.capitalize(), dots=probabilities))
    return section(title, note, *charts)


def loss_section(recorder: Recorder, unit: str = "row", title: str = "Error over time") -> Element:
    rows, means = recorder.losses.means(_points(recorder))
    across, caption = _rows_axis(recorder, unit)
    up = Axis.from_zero(means)
    lines = dict(zip(recorder.predictors, means, strict=True))
    note = (
        f"The {LOSS_NAMES[recorder.loss]} over stretches of about"
        f" {recorder.rows / max(1, len(rows)):,.0f} {unit}s"
        f"{', on a logarithmic scale' if up.logarithmic else ''}. Lower is better."
    )
    return section(title, note, line_chart(rows, lines, across, up, caption))


def relevance_section(
    recorder: Recorder, unit: str = "row", title: str = "Relevance over time"
) -> Element:
    shares = recorder.relevance.leading(SHARES_SHOWN)
    if not shares:
        return section(title, "Nothing has lowered the error yet.")
    rows = np.array(recorder.relevance.rows, dtype=np.float64)
    note = (
        "Each one's share of the error that the model was removing, with the latest at the right."
    )
    return section(title, note, share_chart(rows, shares, *_rows_axis(recorder, unit)))


def calibration_section(
    recorder: Recorder, unit: str = "row", title: str = "Calibration"
) -> Element:
    bins = recorder.calibration()
    rows: list[list[Cell]] = [
        [
            f"{cell['from']:.0%} to {cell['to']:.0%}",
            cell["count"],
            f"{cell['predicted']:.1%}",
            f"{cell['observed']:.1%}",
        ]
        for cell in bins
    ]
    listing = table(["Probability", f"{unit.capitalize()}s", "Predicted", "Happened"], rows)
    note = f"Of the {unit}s given a probability of 30%, about 30% should come true."
    return section(title, note, tag("div", calibration_chart(bins), listing, class_="pair"))


def _points(recorder: Recorder) -> int:
    return int(np.clip(recorder.rows // LEAST_ROWS_IN_A_POINT, 1, LOSS_POINTS))


def _rows_axis(recorder: Recorder, unit: str) -> tuple[Axis, str]:
    """Rows evenly spaced, labelled by their times if those were recorded; and its caption."""
    last = max(1, recorder.rows)
    rows, (times,) = recorder.times.means()
    known = np.isfinite(times)
    if not known.any():
        return Axis(0, last, whole=True), unit.capitalize()
    rows, times = rows[known], times[known]
    days = np.ptp(times) / DAY
    pattern = "%Y-%m-%d" if days > 20 else "%d %b %H:%M" if days > 0.05 else "%H:%M:%S"

    def label(row: float) -> str:
        return datetime.fromtimestamp(np.interp(row, rows, times), UTC).strftime(pattern)

    return Axis(0, last, whole=True, label=label), f"{unit.capitalize()}s in order, by time (UTC)"
