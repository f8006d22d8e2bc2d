"""The standard sections of a report, drawn from a `Recorder`. `unit` says what a row is."""

from xml.etree.ElementTree import Element

import numpy as np

from nexting.reports.axes import Axis
from nexting.reports.charts import calibration_chart, line_chart, share_chart
from nexting.reports.dates import date_marks
from nexting.reports.markup import tag
from nexting.reports.page import Cell, figures, section, table
from nexting.reports.recorder import RECENT_ROWS, Recorder

MEASURES = {"squared": "RMS error", "log": "log loss", "wrong": "accuracy"}
LOSS_POINTS = 64
LEAST_ROWS_IN_A_POINT = 10
SHARES_SHOWN = 12

CaptionedAxis = tuple[Axis, str]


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
    return figures(headline_figures(recorder, unit))


def headline_figures(recorder: Recorder, unit: str = "row") -> dict[str, Cell]:
    """In the measure that the terminal prints: the model's, and then each baseline's."""
    model, *others = recorder.measured(recorder.losses.overall()).tolist()
    measure = MEASURES[recorder.loss]
    values: dict[str, Cell] = {f"{unit.capitalize()}s scored": recorder.scored}
    values[measure[0].upper() + measure[1:]] = model
    for name, other in zip(recorder.predictors[1:], others, strict=True):
        values[f"By {name}"] = other
    return values


def means_chart(recorder: Recorder, axis: CaptionedAxis) -> tuple[float, Element]:
    """Predictions and truths over all rows, and how many rows each point is the mean of."""
    # Single zeros and ones say little; their rate over a stretch can be held against a probability.
    rows, means = recorder.values.means(
        _points(recorder) if recorder.loss == "log" else RECENT_ROWS
    )
    lines = {"prediction": means[1], "truth": means[0]}
    chart = line_chart(rows, lines, axis[0], Axis.around(means), axis[1])
    return recorder.rows / max(len(rows), 1), chart


def predictions_section(
    recorder: Recorder, unit: str = "row", title: str = "Predictions against the truth"
) -> Element:
    span, chart = means_chart(recorder, rows_axis(recorder, unit))
    charts = [chart]
    note = "Each prediction was made before its truth was known."
    if span > 1:
        truth, predictions = recorder.recent
        note += (
            f" The first chart shows means of about {span:,.0f} {unit}s;"
            f" the second shows the last {len(truth)} one by one."
        )
        rows = np.arange(recorder.rows - len(truth), recorder.rows, dtype=np.float64) + 1
        lines = {"prediction": predictions, "truth": truth}
        across = Axis(rows[0], rows[-1], whole=True)
        up = Axis.around(recorder.recent)
        charts.append(
            line_chart(rows, lines, across, up, unit.capitalize(), dots=recorder.loss == "log")
        )
    return section(title, note, *charts)


def loss_section(
    recorder: Recorder,
    unit: str = "row",
    title: str = "Error over time",
    axis: CaptionedAxis | None = None,
) -> Element:
    rows, means = recorder.losses.means(_points(recorder))
    across, caption = axis or rows_axis(recorder, unit)
    means, is_accuracy = recorder.measured(means), recorder.loss == "wrong"
    up = Axis(0.0, 1.0) if is_accuracy else Axis.from_zero(means)
    lines = dict(zip(recorder.predictors, means, strict=True))
    note = (
        f"The {MEASURES[recorder.loss]} over stretches of about"
        f" {recorder.rows / max(1, len(rows)):,.0f} {unit}s"
        f"{', on a logarithmic scale' if up.logarithmic else ''}."
        f" {'Higher' if is_accuracy else 'Lower'} is better."
    )
    return section(title, note, line_chart(rows, lines, across, up, caption))


def relevance_section(
    recorder: Recorder,
    unit: str = "row",
    title: str = "Relevance over time",
    axis: CaptionedAxis | None = None,
) -> Element:
    shares = recorder.relevance.leading(SHARES_SHOWN)
    if not shares:
        return section(title, "Nothing has lowered the error yet.")
    rows = np.array(recorder.relevance.rows, dtype=np.float64)
    note = (
        "Each one's share of the error that the model was removing, with the latest at the right."
    )
    return section(title, note, share_chart(rows, shares, *(axis or rows_axis(recorder, unit))))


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


def rows_axis(
    recorder: Recorder, unit: str = "row", is_dated: bool = True, zone: str = " (UTC)"
) -> CaptionedAxis:
    """Rows evenly spaced, and marked by their dates if those were recorded and go forwards."""
    last = max(1, recorder.rows)
    rows, (times,) = recorder.times.means()
    rows, times = rows[np.isfinite(times)], times[np.isfinite(times)]
    latest = np.maximum.accumulate(times)
    if not (is_dated and len(times) and np.max(latest - times) < np.ptp(times) / 20):
        return Axis(0, last, whole=True), unit.capitalize()
    marks: list[tuple[float, str]] = []
    for time, label in date_marks(latest[0], latest[-1]):
        row = float(np.interp(time, latest, rows))
        if not marks or row - marks[-1][0] > last / 12:  # as dates crowd in a gap
            marks.append((row, label))
    return Axis(
        0, last, whole=True, marks=tuple(marks)
    ), f"{unit.capitalize()}s in order, by time{zone}"
