"""Sutton and Barto (2018), Figure 9.8: feature width shapes early learning, and hardly the end.

The book gives no sizes. The domain, the wave and the widths are Shangtong Zhang's choices.
"""

from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from nexting.compiler.sparse import Floats
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.features.fields import CoarseCoding
from nexting.learners.linear import Linear
from nexting.reports.figures import FONT_SIZE, INK, MUTED, new_figure
from nexting.rules.nlms import NLMS

WIDTHS = {"Narrow": 0.2, "Medium": 0.4, "Broad": 1.0}
EXAMPLES = (10, 40, 160, 640, 2560, 10240)
GRID = (np.arange(400) + 0.5) / 200
# RMS errors for each width and their tolerance, from three runs, which differ widely at first.
EXPECTED = {10: ((0.58, 0.49, 0.35), 0.08), 10240: ((0.12, 0.14, 0.09), 0.02)}


def replicate(runs: int = 30) -> Replication:
    fits = np.array([[_fits(width, seed) for width in WIDTHS.values()] for seed in range(runs)])
    errors = np.sqrt(np.square(fits - _wave(GRID)).mean(axis=-1)).mean(axis=0)
    checks = [
        Check.near(f"{name} features, error after {count}", ours, value, tolerance, "reference")
        for count, (values, tolerance) in EXPECTED.items()
        for name, ours, value in zip(WIDTHS, errors[:, EXAMPLES.index(count)], values, strict=True)
    ]
    early, late = np.ptp(errors[:, [0, -1]], axis=0)
    checks.append(Check.below("Width matters less at the end than at first", late, early, "claim"))
    width, examples, x = np.meshgrid(list(WIDTHS.values()), EXAMPLES, GRID, indexing="ij")
    columns = {
        "width": width.ravel(),
        "examples": examples.ravel(),
        "x": x.ravel(),
        "target": _wave(x.ravel()),
        "approximation": fits[0].ravel(),
    }
    plate = Plate("figure9.8", _draw(fits[0]), columns)
    return Replication("Sutton and Barto (2018), Figure 9.8", [plate], checks)


def _wave(x: Floats) -> Floats:
    return np.where((x > 0.5) & (x < 1.5), 1.0, 0.0)


def _fits(width: float, seed: int) -> Floats:
    """The learned function on the grid, after each number of examples."""
    intervals = CoarseCoding(np.linspace(width / 2, 2 - width / 2, 50), radius=width / 2)
    # For binary features, this is the book's step size: 0.2 over the number that are present.
    learner = Linear(NLMS(step_size=0.2, regularization=1e-12), intervals)
    x = np.random.default_rng(seed).uniform(0, 2, EXAMPLES[-1])
    fits = []
    for start, stop in pairwise([0, *EXAMPLES]):
        learner.learn_many(x[start:stop, None], _wave(x[start:stop]))
        fits.append(learner.predict_many(GRID[:, None]))
    return np.array(fits)


def _draw(fits: Floats) -> Figure:
    figure, panels = new_figure(len(EXAMPLES), len(WIDTHS), panel=(2.0, 0.72))
    for axes, (row, column) in zip(panels, np.ndindex(len(EXAMPLES), len(WIDTHS)), strict=True):
        axes.plot(GRID, _wave(GRID), color=MUTED, linewidth=0.7, linestyle="--")
        axes.plot(GRID, fits[column, row], linewidth=1.2)
        axes.set(xlim=(0, 2), ylim=(-0.3, 1.3), xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
    for axes, count in zip(panels[:: len(WIDTHS)], EXAMPLES, strict=True):
        axes.set_ylabel(f"{count:,}", fontsize=FONT_SIZE, rotation=0, ha="right", va="center")
    for top, bottom, (name, width) in zip(panels, panels[-3:], WIDTHS.items(), strict=False):
        top.set_title(f"{name} features", fontsize=FONT_SIZE + 1, color=INK)
        bottom.plot([1 - width / 2, 1 + width / 2], [-0.25, -0.25], color=INK, linewidth=2)
        bottom.set_xlabel(f"Feature width {width:g}", fontsize=FONT_SIZE, color=INK)
    figure.supylabel("Examples", fontsize=FONT_SIZE, color=INK)
    return figure
