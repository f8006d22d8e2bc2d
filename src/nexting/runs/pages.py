"""What the HTML reports on a table share, and that of `anticipate`."""

from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.reports.axes import Axis
from nexting.reports.charts import line_chart
from nexting.reports.page import Cell, figures, notes, page, section, table
from nexting.runs.averages import geometric_mean, ratios, realised

RATIO = "Squared error against the realised average, over that of the current reading."


def anticipation_page(
    summary: Mapping[str, Any], latest: Floats, sums_then: Mapping[int, Floats]
) -> str:
    """`latest` is rows × signals × (the reading, then a prediction for each timescale)."""
    scales, rows = list(summary["timescales"]), summary["rows"]
    tiles: dict[str, Cell] = {"Rows": rows, "Signals": len(summary["signals"])}
    for scale, scores in summary["timescales"].items():
        known = np.isfinite(scores["ratio"])
        tiles[f"Error at timescale {scale}"] = f"{scores['ratio']:.2g}×" if known else None
    ratio_rows = [
        [name, *(s[n]["ratio"] for n in scales)] for name, s in summary["signals"].items()
    ]
    across = Axis(0, max(1, rows), whole=True)
    results = [
        figures(tiles),
        *_signal_sections(summary, latest),
        _ratio_section(scales, sums_then, across),
        section("Each signal", RATIO, table(["Timescale", *scales], ratio_rows, limit=200)),
    ]
    return table_page("Anticipating signals", summary, results)


def _signal_sections(summary: Mapping[str, Any], latest: Floats) -> Iterator[Element]:
    """The signals that are anticipated best, typically and worst, at each timescale."""
    names = list(summary["signals"])[: latest.shape[1]]
    by_signal = [[s["ratio"] for s in summary["signals"][name].values()] for name in names]
    means = geometric_mean(np.array(by_signal), axis=1)
    moving = np.nansum(np.abs(np.diff(latest[:, :, 0], axis=0)), axis=0) > 0
    ranked = [index for index in np.argsort(means).tolist() if moving[index]]
    chosen = {"worst": -1, "in the middle": len(ranked) // 2, "best": 0} if ranked else {}
    places = {ranked[rank]: place for place, rank in chosen.items()}
    rows = np.arange(summary["rows"] - len(latest), summary["rows"]) + 1.0
    for index in sorted(places, key=ranked.index):
        readings, *predictions = latest[:, index].T
        charts = []
        for scale, predicted in list(zip(summary["timescales"], predictions, strict=True))[:3]:
            truth = realised(readings, float(scale))
            lines = {"prediction": predicted, "realised average": truth, "reading": readings}
            up, across = (
                Axis.around(np.array([predicted, readings])),
                Axis(rows[0], rows[-1], whole=True),
            )
            charts.append(line_chart(rows, lines, across, up, f"Row; timescale {scale}"))
        standing = f"Of the signals, this one ranks {places[index]}. " if len(ranked) > 1 else ""
        yield section(names[index], f"{standing}The last {len(rows):,} rows.", *charts)


def _ratio_section(scales: list[str], sums_then: Mapping[int, Floats], across: Axis) -> Element:
    rows = list(sums_then)
    if not rows:
        return section("Error over time", "There are too few rows yet.")
    stretches = np.diff([sums_then[row] for row in rows], axis=0, prepend=0)
    means = geometric_mean(ratios(stretches), axis=1).T
    lines = {f"timescale {n}": line for n, line in zip(scales[:3], means, strict=False)}
    chart = line_chart(np.array(rows, np.float64), lines, across, Axis.from_zero(means), "Row")
    return section("Error over time", f"{RATIO} Geometric means over the signals.", chart)


def table_page(title: str, summary: Mapping[str, Any], results: list[Element]) -> str:
    """A run's results, between its warnings and what it inferred."""
    warnings = [section("Warnings", "", notes(summary["warnings"]))] if summary["warnings"] else []
    columns = [[name, c["kind"], c["missing"]] for name, c in summary["columns"].items()]
    listing = table(["Column", "Kind", "Missing cells"], columns)
    inferred = section("What was inferred", "", notes(summary["notes"]), listing)
    lead = f"{summary['headline']} {summary['rows']:,} rows."
    return page(title, lead, [*warnings, *results, inferred])
