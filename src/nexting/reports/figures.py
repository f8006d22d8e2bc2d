"""One print-quality look for every figure.

Everything goes through Matplotlib's objects, never pyplot, so drawing changes nothing
for the caller and needs no display. No text is parsed as mathematics: write α and 10⁻³ as such.
"""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from nexting.reports.saving import rendered

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its pale yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
INK = "#222222"
MUTED = "#777777"  # for reference lines and notes
FONT_SIZE = 9
PANEL_INCHES = (4.6, 3.3)

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class ShownFigure(Figure):
    """A notebook shows it as a cell's value, though pyplot has not been set up."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return rendered(keep_text_plain(self), "png", 200), {
            "width": int(100 * self.get_figwidth())
        }


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    panel: tuple[float, float] = PANEL_INCHES,
    share_x: bool = False,
    share_y: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure and its styled panels in reading order, each `panel` inches wide and high."""
    figure = ShownFigure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=share_x, sharey=share_y, squeeze=False)
    for axes in grid.flat:
        axes.set_prop_cycle(color=COLORS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set(color=INK, linewidth=0.7)
        axes.tick_params(which="both", colors=INK, labelsize=FONT_SIZE - 1, width=0.7)
        axes.grid(color="#E6E6E6", linewidth=0.5)
        axes.set_axisbelow(True)
    return figure, list(grid.flat)


def label(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Name a panel and its axes."""
    axes.set_xlabel(x, fontsize=FONT_SIZE, color=INK)
    axes.set_ylabel(y, fontsize=FONT_SIZE, color=INK)
    axes.set_title(title, fontsize=FONT_SIZE + 1, color=INK, loc="left")


def legend(axes: Axes, where: str = "best", columns: int = 1) -> Legend:
    """A frameless key, at one of Matplotlib's locations or "outside", to the right."""
    if where == "outside":
        key = axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=FONT_SIZE - 1)
    else:
        key = axes.legend(loc=where, ncols=columns, fontsize=FONT_SIZE - 1)  # type: ignore[call-overload]
    key.set_frame_on(False)
    return key


def wrapped(text: str, inches: float) -> str:
    """Broken into lines of about that width, between settings where it can be."""
    joined = text.replace(" = ", "\u00a0=\u00a0")
    return textwrap.fill(joined, int(inches * 135 / FONT_SIZE)).replace("\u00a0=\u00a0", " = ")


def count_along(axes: Axes, last: int) -> None:
    """An x axis of steps from 0, with commas for thousands."""
    axes.set_xlim(0, last)
    axes.locator_params(axis="x", nbins=5 if last < 10**6 else 3, integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")


def band(
    axes: Axes, x: ArrayLike, mean: ArrayLike, low: ArrayLike, high: ArrayLike, **style: Any
) -> None:
    """A line with a shaded interval around it. `style` holds the line's label, marker and so on."""
    (line,) = axes.plot(x, mean, linewidth=1.4, markersize=3.5)
    line.set(**style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def save(figure: Figure, path: str | Path) -> Path:
    """Write the figure at 300 dots an inch, in the format that the path's suffix names."""
    Path(path).write_bytes(
        rendered(keep_text_plain(figure), Path(path).suffix[1:].lower() or "png")
    )
    return Path(path)


def keep_text_plain(figure: Figure) -> Figure:
    """Stop Matplotlib from reading `$x$` as mathematics. `save` does this itself."""
    for axes in figure.axes:
        for axis in axes.xaxis, axes.yaxis:
            if type(axis.get_major_locator()) is LogLocator:
                _plain_log_ticks(axis)
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    return figure


def _plain_log_ticks(axis: Axis) -> None:
    """Matplotlib's own labels for a logarithmic axis are mathematics, so replace them."""
    low, high = sorted(axis.get_view_interval())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))
    axis.set_minor_formatter(NullFormatter())


def _short(value: float) -> str:
    if 1e-3 <= value < 1e4:
        return f"{value:g}"
    mantissa, exponent = f"{value:.0e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if mantissa == "1" else f"{mantissa}×{power}"
