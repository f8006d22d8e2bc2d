"""Named curves with their intervals, as a panel of a figure and as the data behind it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nexting.experiments.statistics import Interval
from nexting.reports.figures import band


def draw_curves(
    axes: Axes, x: Any, curves: Mapping[str, Interval], ceiling: float = np.inf, **style: str
) -> None:
    """A curve ends where its interval passes `ceiling`, as it does once runs become unstable."""
    for name, curve in curves.items():
        shown = np.logical_and.accumulate(curve.high < ceiling)
        band(axes, np.asarray(x)[shown], *(part[shown] for part in curve), label=name, **style)


def curve_table(
    x_name: str, x: Any, y_name: str, curves: Mapping[str, Interval], **constants: Any
) -> dict[str, Any]:
    """A line for each point of each curve. `constants` are further columns, with one value each."""
    mean, low, high = np.hstack(list(curves.values()))
    columns = {name: np.full(mean.size, value) for name, value in constants.items()}
    columns |= {"method": np.repeat(list(curves), len(x)), x_name: np.tile(x, len(curves))}
    return columns | {y_name: mean, "low": low, "high": high}


def stacked(tables: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
