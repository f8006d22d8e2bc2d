"""Panels, axes and keys for a sweep's figures."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nexting.compiler.sparse import Floats
from nexting.experiments.candidates import shown
from nexting.experiments.statistics import Interval
from nexting.reports import figures

MOST_TICKS = 12
MARKERS = "osD^vP<>h"
LOG_RATIO = 20  # values that are this far apart get a logarithmic axis
CROSS_NOTE = "× a run diverged"  # in a title, since a cross in a key would pass for a result


class Curve(NamedTuple):
    x: Any
    y: Interval
    style: dict[str, Any]
    sets_limits: bool = True


def style_of(number: int, marked: bool = False) -> dict[str, Any]:
    """A method looks the same in every figure. Markers tell methods apart in grey print too."""
    turn, color = divmod(number, len(figures.COLORS))
    style = {"color": figures.COLORS[color], "linestyle": ("-", "-.", ":")[turn % 3]}
    return style | {"marker": MARKERS[number % len(MARKERS)]} if marked else style


def new_panels(count: int, columns: int = 0) -> tuple[Figure, list[Axes]]:
    """Two panels fill a page's width, so that its text prints at the size that it is drawn."""
    columns = columns or -(-count // -(-count // 3))
    size = (5.0, 3.3) if count == 1 else (3.4, 2.7)
    figure, grid = figures.new_figure(-(-count // columns), columns, panel=size)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def draw(axes: Axes, curves: Sequence[Curve]) -> None:
    """After `fit_axis`: lines, with bands that end at the axis's limits."""
    bottom, top = axes.get_ylim()
    for x, (mean, low, high), style, _ in curves:
        figures.band(axes, x, mean, low.clip(bottom, top), high.clip(bottom, top), **style)


def fit_axis(
    axes: Axes, curves: Sequence[Curve], is_reward: bool = False, widest: float = 1e9
) -> None:
    """Take in every band, but for one so wide that it would flatten the lines.

    The top of a logarithmic axis is at most `widest` times the least mean.
    """
    fitted = [curve.y for curve in curves if curve.sets_limits] or [curve.y for curve in curves]
    y = Interval(*np.hstack(fitted))
    means = y.mean[np.isfinite(y.mean)]
    if not means.any():
        axes.set_ylim(0, 1)
        return
    lowest, highest = np.fmin.reduce([*y.low, *means]), np.fmax.reduce([*y.high, *means])
    least, most = means.min(), means.max()
    if not is_reward and spans(means):
        axes.set_yscale("log")
        axes.set_ylim(max(lowest, least / 4) / 1.2, min(highest, 4 * most, widest * least) * 1.2)
        return
    reach = 2 * abs(means).max()
    bottom, top = max(lowest, least - reach), min(highest, most + reach)
    margin = 0.06 * (abs(top) if math.isclose(bottom, top) else top - bottom)
    starts_at_zero = not is_reward and bottom - margin < top / 3
    axes.set_ylim(0 if starts_at_zero else bottom - margin, top + margin)


def mark_diverged(axes: Axes, curves: Sequence[Curve]) -> bool:
    """Crosses along the top, in a row for each curve that has any. Returns whether one has."""
    marked = [curve for curve in curves if np.isnan(curve.y.mean).any()]
    for row, (x, y, style, _) in enumerate(marked):
        places = np.asarray(x)[np.isnan(y.mean)]
        heights, top = np.full(places.size, 0.97 - 0.04 * (row % 8)), axes.get_xaxis_transform()
        axes.plot(places, heights, "x", color=style["color"], markersize=5, transform=top)
    return bool(marked)


def add_key(figure: Figure, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """Below all the panels, in as many columns as fit. The figure grows to make room."""
    longest = max(len(label) for label, _ in entries)
    columns = min(len(entries), max(1, int(figure.get_figwidth() / (0.7 + 0.07 * longest))))
    lines = [Line2D([], [], linewidth=1.4, markersize=3.5, **style) for _, style in entries]
    options: Any = {"ncols": columns, "frameon": False, "fontsize": figures.FONT_SIZE - 1}
    key = figure.legend(lines, [""] * len(lines), loc="outside lower center", **options)
    for text, (label, _) in zip(key.get_texts(), entries, strict=True):
        text.set_text(figures.wrapped(label, figure.get_figwidth() - 0.7))
    tallest = sum(text.get_text().count("\n") + 1 for text in key.get_texts()) / columns
    figure.set_figheight(figure.get_figheight() + 0.17 * np.ceil(tallest) + 0.1)


def ordered(values: Sequence[Any]) -> list[Any]:
    return sorted(set(values)) if _numeric(values) else list(dict.fromkeys(values))


def place(axes: Axes, values: Sequence[Any]) -> dict[Any, float]:
    """Where each of a setting's values goes along the x axis: at itself, or evenly if it cannot."""
    values = ordered(values)
    if _numeric(values) and np.isfinite(values).all():
        numbers = np.array(values, np.float64)
        if numbers[0] > 0 and _is_geometric(numbers):
            axes.set_xscale("log")
            if len(values) <= MOST_TICKS // 2 and _unevenness(np.log(numbers)) < 2.5:
                axes.set_xticks(numbers, [shown(value) for value in values])
                axes.set_xticks([], minor=True)
        elif all(isinstance(value, int) for value in values):
            axes.locator_params(axis="x", integer=True)
        if numbers[0] or not spans(numbers[1:]):  # 0 has no place on a logarithmic axis
            return {value: float(value) for value in values}
    places, labels = ticks(values)
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(places, labels, **slant if len(labels) * max(map(len, labels)) > 40 else {})
    axes.set_xlim(-0.4, len(values) - 0.6)
    return {value: float(k) for k, value in enumerate(values)}


def ticks(values: Sequence[Any]) -> tuple[range, list[str]]:
    places = range(0, len(values), -(-len(values) // MOST_TICKS))
    return places, [shown(values[place]) for place in places]


def spans(values: Floats, ratio: float = LOG_RATIO) -> bool:
    """Whether values are positive and far enough apart for a logarithmic axis."""
    known = values[np.isfinite(values)]
    return known.size > 0 and bool(0 < ratio * known.min() <= known.max())


def _is_geometric(values: Floats) -> bool:
    """Whether rising values lie more evenly on a logarithmic axis."""
    if spans(values) or not (values.size > 2 and spans(values, 4)):
        return spans(values)
    return _unevenness(np.log(values)) < _unevenness(values)


def _unevenness(values: Floats) -> float:
    return float(np.diff(values).max() / np.diff(values).min())


def _numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
