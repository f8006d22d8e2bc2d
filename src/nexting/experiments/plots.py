"""A sweep's figures. Each function gives a Matplotlib figure, or None with nothing to show."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from nexting.compiler.sparse import Floats
from nexting.experiments.results import Results, shown
from nexting.experiments.statistics import interval
from nexting.reports import figures
from nexting.tasks.base import ValueTask

MOST_TICKS = 12
CROSS_NOTE = " (× a run diverged)"  # in a title, since a cross in a key would pass for a result


def learning_curves(results: Results) -> Figure:
    """Each method's best setting on the seeds that score it, with 95% bands for the mean."""
    figure, (axes,) = figures.new_figure(panel=(6.4, 3.8))
    curves = interval(results.curves[results.winners, results.picked_on :], axis=1)
    diverged = np.isnan(results.losses[results.winners, results.picked_on :]).any(axis=1)
    curves.low[diverged] = np.nan  # its band would cover the others
    for row, setting in enumerate(results.winners):
        name = results.describe(setting) + _divergence_note(results, setting)
        figures.band(axes, results.protocol.marks, *(part[row] for part in curves), label=name)
    if results.protocol.burn_in:
        axes.axvline(results.protocol.burn_in, color=figures.MUTED, ls=":", label="End of burn-in")
    _scale_losses(axes, curves.mean if diverged.all() else curves.mean[~diverged])
    seeds = len(results.seeds) - results.picked_on
    title = f"Mean of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed"
    figures.label(axes, "Step", _loss_name(results), title)
    key = figure.legend(loc="outside lower left", frameon=False, fontsize=figures.FONT_SIZE - 1)
    figure.set_figheight(figure.get_figheight() + 0.18 * len(key.get_texts()))
    return figures.keep_text_plain(figure)


def sensitivity(results: Results) -> Figure | None:
    """The loss against each varied setting, with the method's others at their best values."""
    panels = [(best, name) for best in results.winners for name in _varied(results, best)]
    if not panels:
        return None
    figure, grid = _panels(len(panels), share_y=True)
    means = []
    for axes, (best, name) in zip(grid, panels, strict=True):
        settings = _through(results, best, [name])
        values = _ordered([value for (value,) in settings])
        loss = interval(results.losses[[settings[value,] for value in values]], axis=1)
        x = _place(axes, values)
        figures.band(axes, x, *loss, marker="o")
        if (diverged := np.isnan(loss.mean)).any():
            top = axes.get_xaxis_transform()
            crosses = x[diverged], np.full(diverged.sum(), 0.97)
            axes.plot(*crosses, "x", transform=top)
        title = results.candidates[best].method + CROSS_NOTE * bool(diverged.any())
        figures.label(axes, name, _loss_name(results), title)
        means.append(loss.mean)
    _scale_losses(grid[0], np.concatenate(means))
    return figures.keep_text_plain(figure)


def heat_maps(results: Results) -> Figure | None:
    """The mean loss over a method's first two varied settings, with any others at their best."""
    winners = [best for best in results.winners if len(_varied(results, best)) > 1]
    if not winners:
        return None
    figure, grid = _panels(len(winners))
    for axes, best in zip(grid, winners, strict=True):
        names = _varied(results, best)[:2]
        settings = _through(results, best, names)
        rows, columns = (_ordered(values) for values in zip(*settings, strict=True))
        means = np.full((len(rows), len(columns)), np.nan)
        for (row, column), setting in settings.items():
            cell = rows.index(row), columns.index(column)
            means[cell] = results.losses[setting].mean()
            if np.isnan(means[cell]):
                axes.plot(*cell[::-1], "x", color=figures.INK, markersize=4)
        norm = LogNorm() if _spans(means, 20) else Normalize()
        colors = colormaps["viridis"].with_extremes(bad="#EEEEEE")
        image = axes.imshow(means, cmap=colors, norm=norm, origin="lower", aspect="auto")
        bar = figure.colorbar(image, ax=axes)
        bar.set_label(_loss_name(results), fontsize=figures.FONT_SIZE)
        bar.ax.tick_params(labelsize=figures.FONT_SIZE - 1)
        axes.set_xticks(*_ticks(columns), rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(*_ticks(rows))
        axes.grid(False)
        note = CROSS_NOTE if axes.lines else ""
        figures.label(axes, names[1], names[0], results.candidates[best].method + note)
    return figures.keep_text_plain(figure)


def step_size_histories(results: Results) -> Figure | None:
    """The watched weights' step sizes under each method's best setting, with 95% bands."""
    winners = [best for best in results.winners if np.isfinite(results.step_sizes[best]).any()]
    if not winners:
        return None
    figure, grid = _panels(len(winners))
    for axes, best in zip(grid, winners, strict=True):
        history = interval(results.step_sizes[best, results.picked_on :])
        for column, weight in enumerate(results.protocol.watch):
            parts = (part[:, column] for part in history)
            figures.band(axes, results.protocol.marks, *parts, label=f"Weight {weight}")
        if _spans(history.mean, 100):
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
        title = results.describe(best).replace(" (", "\n(", 1) + _divergence_note(results, best)
        figures.label(axes, "Step", "Step size", title)
        figures.legend(axes, columns=1 + len(results.protocol.watch) // 6)
    return figures.keep_text_plain(figure)


def _panels(count: int, share_y: bool = False) -> tuple[Figure, list[Axes]]:
    rows = -(-count // 3)
    figure, grid = figures.new_figure(rows, -(-count // rows), panel=(3.9, 3.1), share_y=share_y)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def _varied(results: Results, setting: int) -> list[str]:
    return results.varied(results.candidates[setting].method)


def _through(results: Results, best: int, free: Sequence[str]) -> dict[tuple[Any, ...], int]:
    """The settings that differ from `best` in the `free` names alone, by their values of those."""
    chosen = results.candidates[best]
    fixed = [name for name in _varied(results, best) if name not in free]
    found = {}
    for setting in results.methods[chosen.method]:
        values = results.candidates[setting].settings
        if all(values.get(name) == chosen.settings.get(name) for name in fixed):
            found[tuple(values.get(name) for name in free)] = setting
    return found


def _numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def _ordered(values: Sequence[Any]) -> list[Any]:
    return sorted(set(values)) if _numeric(values) else list(dict.fromkeys(values))


def _place(axes: Axes, values: Sequence[Any]) -> Floats:
    """Where a setting's values go along the x axis: at themselves, or evenly if not numbers."""
    if not _numeric(values) or not np.isfinite(values).all():
        axes.set_xticks(*_ticks(values))
        return np.arange(len(values), dtype=np.float64)
    if _spans(np.array(values), 20):
        axes.set_xscale("log")
    return np.array(values, dtype=np.float64)


def _ticks(values: Sequence[Any]) -> tuple[range, list[str]]:
    places = range(0, len(values), -(-len(values) // MOST_TICKS))
    return places, [shown(values[place]) for place in places]


def _spans(values: Floats, ratio: float) -> bool:
    """Whether values are positive and far enough apart for a logarithmic axis."""
    known = values[np.isfinite(values)]
    return known.size > 0 and bool(0 < ratio * known.min() <= known.max())


def _scale_losses(axes: Axes, means: Floats) -> None:
    """Fit the axis to the means, so that one wild setting's band does not flatten the others."""
    known = means[np.isfinite(means)]
    if _spans(known, 20):
        axes.set_yscale("log")
        axes.set_ylim(known.min() / 1.5, min(known.max() * 2, known.min() * 1e9))
    elif known.any():
        axes.set_ylim(0, 1.2 * known.max())


def _divergence_note(results: Results, setting: int) -> str:
    diverged = np.isnan(results.losses[setting, results.picked_on :]).sum()
    return f": {diverged} diverged" if diverged else ""


def _loss_name(results: Results) -> str:
    if isinstance(results.protocol.task, ValueTask):
        return "Mean squared value error"
    return "Log loss" if results.protocol.loss == "logistic" else "Mean squared error"
