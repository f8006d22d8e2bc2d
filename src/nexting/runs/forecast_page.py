"""The HTML report of `forecast`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl

from nexting.models.encoding.columns import seconds_of
from nexting.models.forecasting.frames import RESULTS
from nexting.reports.axes import Axis
from nexting.reports.charts import line_chart, prediction_chart
from nexting.reports.markup import percent
from nexting.reports.page import Cell, figures, section, table
from nexting.runs.pages import table_page

if TYPE_CHECKING:
    from nexting.runs.forecasting import Forecasting

SERIES_DRAWN, STEPS_LISTED = 4, 24
NAIVE = "seasonal naive"


def forecast_page(run: "Forecasting", summary: Mapping[str, Any]) -> str:
    parts = list(_sections(run, summary)) if len(run.ahead) else []
    return table_page(f"Forecasting {summary['target']}", summary, parts)


def _sections(run: "Forecasting", summary: Mapping[str, Any]) -> Iterator[Element]:
    found = summary["model"]
    tiles: dict[str, Cell] = {"Series": found["series"], "Steps": run.steps}
    if found["forecasts"]:
        tiles["Mean absolute error"], tiles[NAIVE.capitalize()] = (
            found["mae"],
            found["naive_mae"],
        )
        tiles["In the 90% interval"] = percent(found["coverage"])
    yield figures(tiles)
    yield _coming(run)
    if found["forecasts"] and run.steps > 1:
        yield _by_step(summary["by_step"])
    if found["series"] > 1 and (extremes := found["best_series"] + found["worst_series"]):
        header = [", ".join(run.model.format.series.names), "Forecasts", "nexting", NAIVE, "Ratio"]
        lines = [
            [
                _name(s["series"]),
                s["forecasts"],
                s["mae"],
                s["naive_mae"],
                f"{s['mae'] / s['naive_mae']:.3g}×",
            ]
            for s in extremes
        ]
        note = "The mean absolute error of each one's past forecasts."
        yield section("The best and worst series", note, table(header, lines))


def _coming(run: "Forecasting") -> Element:
    form, steps = run.model.format, run.steps
    sizes = run.ahead["prediction"].abs().to_numpy().reshape(-1, steps).sum(axis=1)
    content = [
        _chart(run, series) for series in np.argsort(-sizes, kind="stable")[:SERIES_DRAWN].tolist()
    ]
    if form.count == 1:
        lines = run.lines().drop(form.series.names)
        lines = lines.cast(dict.fromkeys(lines.columns[: -len(RESULTS)], pl.String))  # not 2,024
        content.append(table(lines.columns, lines.rows(), STEPS_LISTED))
    note = f"These are the {SERIES_DRAWN} largest series." if form.count > SERIES_DRAWN else ""
    return section("What comes next", note, *content)


def _chart(run: "Forecasting", series: int) -> Element:
    form, ahead = run.model.format, run.ahead[series * run.steps : (series + 1) * run.steps]
    times, truth = run.model.core.panel.latest(
        series, max(3 * run.steps, 36, 2 * run.model.core.panel.short_lag)
    )
    is_timed = bool(run.model.core.panel.clock.step) and ahead[form.time].null_count() == 0
    x = np.arange(1.0 - len(truth), 1 + run.steps)
    if is_timed:
        later = ahead[form.time].to_numpy()
        x = np.r_[times, seconds_of(later) if form.is_dated else later]
    forecasts = np.vstack(
        [np.full((len(truth), 3), np.nan), ahead["prediction", "lower", "upper"].to_numpy()]
    )
    across = Axis.of_times(x[0], x[-1], is_timed and bool(form.is_dated))
    caption = f"{', '.join(form.series.names)} {_name(form.labels[series])}" if form.labels else ""
    truth, interval = np.r_[truth, np.full(run.steps, np.nan)], f"{100 * run.level:.6g}% interval"
    return prediction_chart(
        x, truth, forecasts, across, caption or (form.time if is_timed else "Step"), interval
    )


def _by_step(by_step: list[dict[str, Any]]) -> Element:
    steps, ours, naive = (
        np.array([each[name] for each in by_step], float) for name in ("step", "mae", "naive_mae")
    )
    across, up = Axis(1, len(steps), whole=True), Axis.from_zero(np.r_[ours, naive])
    chart = line_chart(steps, {"nexting": ours, NAIVE: naive}, across, up, "Steps ahead")
    note = "The mean absolute error of past forecasts, each made before its truth was learned."
    return section("Error by step", note, chart)


def _name(label: Any) -> str:
    return ", ".join("(blank)" if cell is None else str(cell) for cell in label)
