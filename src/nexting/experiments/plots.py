"""A sweep's figures. Each function gives a Matplotlib figure, or None with nothing to show.

Given a `Suite`, they have panels for each of its first tasks. Bands are 95% intervals for a mean.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from nexting.experiments import panels
from nexting.experiments.panels import CROSS_NOTE, Curve, style_of
from nexting.experiments.results import Results
from nexting.experiments.scores import Scores
from nexting.experiments.statistics import interval
from nexting.experiments.suites import Suite
from nexting.reports import figures

MOST_TASKS = 12
BURN_IN: dict[str, Any] = {"color": figures.MUTED, "linestyle": (0, (1, 2))}
LEVEL = {"linestyle": "--"}


def learning_curves(results: Results | Suite) -> Figure:
    """Each method's best setting, on the seeds that score it."""
    parts = _parts(results)
    figure, grid = panels.new_panels(len(parts))
    for axes, (task, part) in zip(grid, parts.items(), strict=True):
        curves, marks = [], part.protocol.marks
        for number, best in enumerate(part.winners):
            y = interval(part.curves[best, part.picked_on :])
            if diverged := _count_diverged(part, best):
                y.low[:] = np.nan  # its band would cover the others
            curves.append(Curve(marks, y, style_of(number), sets_limits=not diverged))
        panels.fit_axis(axes, curves, part.measure.is_reward)
        panels.draw(axes, curves)
        if part.protocol.burn_in:
            axes.axvline(part.protocol.burn_in, linewidth=1, **BURN_IN)
        seeds = len(part.seeds) - part.picked_on
        title = f"Mean of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed"
        _label(axes, part.measure.along, part.measure.title, task or title)
        figures.count_along(axes, part.protocol.steps)
    names = list(part.methods) if task else [part.describe(best) for best in part.winners]
    key = []
    for number, name in enumerate(names):
        count = sum(_count_diverged(each, each.winners[number]) for each in parts.values())
        key.append((f"{name}: {count} diverged" if count else name, style_of(number)))
    panels.add_key(figure, key + [("End of burn-in", BURN_IN)] * bool(part.protocol.burn_in))
    return _finished(figure, results)


def sensitivity(results: Scores | Suite) -> Figure | None:
    """A panel for each varied setting, with a line for each method, whose others are at their best.

    A method that does not vary the setting is a dashed line at the level of its best.
    """
    parts = _parts(results)
    first = next(iter(parts.values()))
    names = list(dict.fromkeys(name for m in first.methods for name in _panel_names(first, m)))
    if not names:
        return None
    has_rows = len(parts) > 1 and len(names) > 1
    figure, grid = panels.new_panels(len(parts) * len(names), len(names) * has_rows)
    for row, (task, part) in enumerate(parts.items()):
        own = dict(zip(names, grid[row * len(names) :], strict=False))
        lines = {name: _sensitivities(axes, part, name) for name, axes in own.items()}
        every = [curve for curves in lines.values() for curve in curves]
        for name, axes in own.items():
            panels.fit_axis(axes, every, part.measure.is_reward, widest=1e3)
            panels.draw(axes, lines[name])
            note = CROSS_NOTE if panels.mark_diverged(axes, lines[name]) else ""
            _label(axes, name, part.measure.title, task, note)
    key = [
        (method, style_of(k, marked=True) if first.varied(method) else style_of(k) | LEVEL)
        for k, method in enumerate(first.methods)
    ]
    panels.add_key(figure, key)
    return _finished(figure, results)


def _panel_names(results: Scores, method: str) -> dict[str, str]:
    """Each varied setting, by its panel. An inner rule's step size joins the other methods'."""
    names = results.varied(method)
    return {
        name if (inner := name.removeprefix("rule.")) in names else inner: name for name in names
    }


def _sensitivities(axes: Axes, results: Scores, panel: str) -> list[Curve]:
    lines = [
        _through(results, best, [_panel_names(results, method).get(panel, "")])
        for method, best in zip(results.methods, results.winners, strict=True)
    ]
    values = [value for line in lines if len(line) > 1 for (value,) in line]
    x, curves = panels.place(axes, values or [None]), []
    for number, (line, best) in enumerate(zip(lines, results.winners, strict=True)):
        points = [(min(x.values()), best), (max(x.values()), best)]
        style = style_of(number) | LEVEL
        if len(line) > 1:
            points = sorted((x[value], setting) for (value,), setting in line.items())
            style = style_of(number, marked=True)
        places, settings = map(list, zip(*points, strict=True))
        curves.append(Curve(places, interval(results.losses[settings], axis=1), style))
    return curves


def heat_maps(results: Scores | Suite) -> Figure | None:
    """The mean over a method's first two varied settings, with any others at their best."""
    cells = [
        (task, part, method, best)
        for task, part in _parts(results).items()
        for method, best in zip(part.methods, part.winners, strict=True)
        if len(part.varied(method)) > 1
    ]
    if not cells:
        return None
    figure, grid = panels.new_panels(len(cells))
    for axes, (task, part, method, best) in zip(grid, cells, strict=True):
        names = part.varied(method)[:2]
        settings = _through(part, best, names)
        rows, columns = (panels.ordered(values) for values in zip(*settings, strict=True))
        means = np.full((len(rows), len(columns)), np.nan)
        for (row, column), setting in settings.items():
            cell = rows.index(row), columns.index(column)
            means[cell] = part.losses[setting].mean()
            if np.isnan(means[cell]):
                axes.plot(*cell[::-1], "x", color=figures.INK, markersize=4)
        colors = colormaps["viridis_r" if part.measure.is_reward else "viridis"]
        mesh = axes.pcolormesh(
            range(len(columns)),
            range(len(rows)),
            means,
            cmap=colors.with_extremes(bad="#EEEEEE"),
            norm=LogNorm() if panels.spans(means) else Normalize(),
            edgecolors="face",  # or a PDF viewer shows seams
            linewidth=0.2,
        )
        bar = figure.colorbar(mesh, ax=axes)
        bar.set_label(part.measure.title, fontsize=figures.FONT_SIZE)
        bar.ax.tick_params(labelsize=figures.FONT_SIZE - 1)
        axes.set_xticks(*panels.ticks(columns), rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(*panels.ticks(rows))
        axes.grid(False)
        _label(axes, names[1], names[0], task, method, CROSS_NOTE if axes.lines else "")
    return _finished(figure, results)


def step_size_histories(results: Results | Suite) -> Figure | None:
    """The watched weights' step sizes under each method's best setting."""
    cells = [
        (task, part, best)
        for task, part in _parts(results).items()
        for best in part.winners
        if np.isfinite(part.step_sizes[best]).any()
    ]
    if not cells:
        return None
    figure, grid = panels.new_panels(len(cells))
    for axes, (task, part, best) in zip(grid, cells, strict=True):
        histories = np.moveaxis(part.step_sizes[best, part.picked_on :], 2, 0)
        marks = part.protocol.marks
        curves = [Curve(marks, interval(h), style_of(k)) for k, h in enumerate(histories)]
        panels.fit_axis(axes, curves)
        panels.draw(axes, curves)
        note = f"{count} diverged" if (count := _count_diverged(part, best)) else ""
        _label(axes, part.measure.along, "Step size", task, part.describe(best), note)
        figures.count_along(axes, part.protocol.steps)
    panels.add_key(
        figure, [(f"Weight {w}", style_of(k)) for k, w in enumerate(part.protocol.watch)]
    )
    return _finished(figure, results)


def by_task(results: Results | Suite) -> Figure | None:
    """Each method on each task: with its best setting for that task, and with one for them all."""
    if not isinstance(results, Suite):
        return None
    across, table = results.across, results.tasks
    # Tasks that differ in one setting lie along its axis, and share their units.
    along = table[:, -1]
    is_series = table.width == 2 and along.drop_nulls().n_unique() == len(table)
    is_series &= len({(type(each.protocol.task), each.measure) for each in across.tasks}) == 1
    values = (along if is_series else table["task"]).to_list()
    scores = (results.losses if is_series else across.relative)[..., across.picked_on :]
    figure, (axes,) = panels.new_panels(1)
    x = np.array([*map(panels.place(axes, values).get, values)])
    order, curves = np.argsort(x), []
    for number, shared in enumerate(across.winners):
        own = np.array([each.winners[number] for each in across.tasks])
        style = style_of(number, marked=True)
        curves.append(Curve(x[order], interval(scores[order, own[order]], axis=1), style))
        if (own != shared).any():
            y = interval(scores[order, shared], axis=1)
            curves.append(Curve(x[order], y, style | LEVEL | {"markerfacecolor": "white"}))
    panels.fit_axis(axes, curves, across.measure.is_reward, widest=1e6)
    panels.draw(axes, curves)
    note = CROSS_NOTE if panels.mark_diverged(axes, curves) else ""
    if is_series:
        _label(axes, along.name.removeprefix("task."), across.tasks[0].measure.title, note)
    else:
        _label(axes, "", across.measure.title, note)
    key = [(method, style_of(k, marked=True)) for k, method in enumerate(across.methods)]
    if len(curves) > len(key):
        ink = {"color": figures.MUTED}
        key += [("Tuned by task", ink), ("One setting for all", ink | LEVEL)]
    panels.add_key(figure, key)
    return figures.keep_text_plain(figure)


def _parts(results: Any) -> dict[str, Any]:
    return (
        dict(islice(results.items(), MOST_TASKS)) if isinstance(results, Suite) else {"": results}
    )


def _finished(figure: Figure, results: Any) -> Figure:
    if isinstance(results, Suite) and len(results) > MOST_TASKS:
        figure.suptitle(f"The first {MOST_TASKS} of {len(results):,} tasks", size=figures.FONT_SIZE)
    return figures.keep_text_plain(figure)


def _label(axes: Axes, x: str, y: str, *titles: str) -> None:
    inches = axes.get_position().width * axes.figure.get_figwidth()  # type: ignore[union-attr]
    title = "\n".join(figures.wrapped(each, inches) for each in titles if each)
    figures.label(axes, x, y)
    axes.set_title(title, loc="left", size=figures.FONT_SIZE, color=figures.INK)


def _through(results: Scores, best: int, free: Sequence[str]) -> dict[tuple[Any, ...], int]:
    """The settings that differ from `best` in the `free` names alone, by their values of those.

    A name that either lacks does not count, and of several with the same values the best stands.
    """
    chosen = results.candidates[best]
    names = set(results.varied(chosen.method)).difference(free)
    fixed = {name: value for name, value in chosen.settings.items() if name in names}
    found: dict[tuple[Any, ...], list[int]] = {}
    for setting in results.methods[chosen.method]:
        values = results.candidates[setting].settings
        if all(values.get(name, value) == value for name, value in fixed.items()):
            found.setdefault(tuple(values.get(name) for name in free), []).append(setting)
    return {key: results.pick(settings) for key, settings in found.items()}


def _count_diverged(results: Scores, setting: int) -> int:
    return int(np.isnan(results.losses[setting, results.picked_on :]).sum())
