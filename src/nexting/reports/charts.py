"""Charts for a page: shapes in inline SVG, and labels in HTML so that they keep their size."""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.reports.axes import Axis
from nexting.reports.markup import shorten, tag

SIDE = 1000  # of the square in which shapes are drawn; the browser stretches it to fit
LONGEST_NAME = 120


def line_chart(
    x: Floats, lines: Mapping[str, Floats], across: Axis, up: Axis, caption: str, dots: bool = False
) -> Element:
    """One line for each name, with a gap wherever its value is unknown. The first is on top."""
    style, left = "dots" if dots else "line", across.fraction(x)
    paths = [
        tag("path", d=_path(left, up.fraction(y), not dots), class_=f"{style} series{i}")
        for i, y in enumerate(lines.values())
    ]
    legend = [tag("span", name, class_=f"key series{i}") for i, name in enumerate(lines)]
    return _figure(paths[::-1], across, up, caption, legend)


def prediction_chart(
    x: Floats, truth: Floats, forecasts: Floats, across: Axis, caption: str, interval: str
) -> Element:
    """`forecasts` has a prediction and its bounds for each x, or NaN. `interval` names the band."""
    prediction, lower, upper = forecasts.T
    # The first intervals are very wide, and may run off the chart.
    bounds = [
        np.quantile(known, q)
        for q, side in ((0.1, lower), (0.9, upper))
        if len(known := side[np.isfinite(side)])
    ]
    up, left = Axis.around(np.concatenate([truth, prediction, bounds])), across.fraction(x)
    shapes = [
        tag("path", d=_band(left, up.fraction(lower), up.fraction(upper)), class_="band series0"),
        tag("path", d=_path(left, up.fraction(truth)), class_="line truth"),
        tag("path", d=_path(left, up.fraction(prediction)), class_="line series0"),
    ]
    keys = {"prediction": "series0", interval: "wide series0", "truth": "truth"}
    legend = [tag("span", name, class_=f"key {style}") for name, style in keys.items()]
    return _figure(shapes, across, up, shorten(caption, LONGEST_NAME), legend)


def calibration_chart(bins: Sequence[Mapping[str, float]]) -> Element:
    """Observed frequency against predicted probability. A dot grows with its count."""
    dots = [
        tag(
            "path",
            d=_path(np.array([cell["predicted"]]), np.array([cell["observed"]])),
            class_="dot series0",
            stroke_width=5 + 3 * np.log10(cell["count"]),
        )
        for cell in bins
    ]
    diagonal = tag("path", d=_path(np.arange(2.0), np.arange(2.0)), class_="line series1")
    unit = Axis(0.0, 1.0, label="{:.0%}".format)
    legend = [
        tag("span", "how often it happened", class_="key series0"),
        tag("span", "perfect calibration", class_="key series1"),
    ]
    return _figure([diagonal, *dots], unit, unit, "Predicted probability", legend)


def share_chart(x: Floats, shares: Mapping[str, Floats], across: Axis, caption: str) -> Element:
    """A strip for each name, showing its share over time. All strips have the same scale."""
    up = Axis(0.0, max(float(history.max()) for history in shares.values()))
    edges = across.fraction(np.concatenate([x[:1], x, x[-1:]]))
    cells = []
    for name, history in shares.items():
        area = tag("path", d=_path(edges, up.fraction(np.pad(history, 1))), class_="area series0")
        cells += [
            tag("span", shorten(name, LONGEST_NAME), class_="name"),
            _canvas([*_grid(across, None), area], f"The share of {shorten(name, LONGEST_NAME)}"),
            tag("span", f"{history[-1]:.0%}", class_="now"),
        ]
    footer = tag("div", _labels(across, "left"), tag("figcaption", caption), class_="footer")
    return tag("figure", *cells, footer, class_="shares")


def _figure(
    shapes: list[Element], across: Axis, up: Axis, caption: str, legend: list[Element]
) -> Element:
    return tag(
        "figure",
        tag("div", *legend, class_="legend"),
        _labels(up, "bottom"),
        _canvas([*_grid(across, up), *shapes], caption),
        _labels(across, "left"),
        tag("figcaption", caption),
        class_="chart",
    )


def _canvas(shapes: list[Element], description: str) -> Element:
    box = f"0 0 {SIDE} {SIDE}"
    return tag(
        "svg", *shapes, viewBox=box, preserveAspectRatio="none", role="img", aria_label=description
    )


def _grid(across: Axis, up: Axis | None) -> list[Element]:
    moves = [f"M{at * SIDE:.0f} 0V{SIDE}" for at, _ in across.ticks()]
    moves += [f"M0 {(1 - at) * SIDE:.0f}H{SIDE}" for at, _ in (up.ticks() if up else [])]
    return [tag("path", d="".join(moves), class_="grid")]


def _labels(axis: Axis, side: str) -> Element:
    labels = (tag("span", text, style=f"{side}:{at:.1%}") for at, text in axis.ticks())
    return tag("div", *labels, class_=f"ticks from-{side}")


def _band(x: Floats, lower: Floats, upper: Floats) -> str:
    """An outline for each run of known bounds: along the upper, and back along the lower."""
    known = np.flatnonzero(~np.isnan(lower + upper))
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []
    outlines = (
        _path(np.r_[x[run], x[run][::-1]], np.r_[upper[run], lower[run][::-1]]) for run in runs
    )
    return "".join(f"{outline}Z" for outline in outlines)


def _path(x: Floats, y: Floats, join: bool = True) -> str:
    """Join points given as fractions of the axes. One with no known neighbour shows as a dot."""
    moves, joined = [], False
    for left, height in zip(x.tolist(), y.tolist(), strict=True):
        known = height == height
        if known:
            point = f"{left * SIDE:.1f} {(1 - height) * SIDE:.0f}"
            moves.append(f"L{point}" if joined else f"M{point}h.01")
        joined = known and join
    return "".join(moves)
