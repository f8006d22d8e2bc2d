"""Sutton and Barto (2018), Figure 9.2: where TD(0) settles, and how soon n-step TD learns."""

from itertools import product

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from nexting.compiler.sparse import Floats
from nexting.experiments.executors import in_threads
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.replications.walk import (
    STATES,
    WALK,
    draw_true_values,
    root_errors,
    weights_along,
    weights_by_episode,
)
from nexting.features.tiles import StateAggregation
from nexting.reports.figures import COLORS, label, legend, new_figure
from nexting.rules.lms import LMS
from nexting.rules.returns import NStepTD
from nexting.rules.td import TD
from nexting.tasks.blocks import Transitions

STEP_SIZES = np.array([0.001, 0.01, 0.02, 0.03, 0.05, 0.075, *np.arange(2, 21) / 20])
EPISODES = 10
# The least error for each n, from 300 runs. A hundred runs have a standard error of about 0.006.
LEAST_ERRORS = {
    **{1: 0.352, 2: 0.306, 4: 0.288, 8: 0.299, 16: 0.330},
    **{32: 0.378, 64: 0.428, 128: 0.465, 256: 0.479, 512: 0.481},
}


def replicate(episodes: int = 100_000, runs: int = 100) -> Replication:
    left, right = _settling(episodes), _early_learning(runs)
    title = "Sutton and Barto (2018), Figure 9.2"
    return Replication(title, [left[0], right[0]], [*left[1], *right[1]])


def _settling(episodes: int) -> tuple[Plate, list[Check]]:
    groups = StateAggregation(0, 1, groups=10)
    # The book gives no step size. This one settles within its 100,000 episodes.
    ((weights,),) = weights_by_episode([(TD(2e-4), groups)], [episodes], seed=0)
    fixed_point, X = WALK.td_fixed_point(groups), WALK.feature_matrix(groups)
    settled, reached = root_errors(np.array([fixed_point, weights]), groups)
    gap = max(abs(weights - fixed_point))
    checks = [
        Check.near("√VE of the TD fixed point", settled, 0.1167, 0.0001, "reference"),
        Check.near("TD(0)'s √VE", reached, 0.114, 0.01, "reference"),
        Check.near("Largest gap to the fixed point", gap, 0, 0.03, "exact"),
    ]
    figure, (axes,) = new_figure()
    draw_true_values(axes, "Semi-gradient TD(0) with state aggregation")
    axes.plot(STATES, X @ weights, linewidth=1.6, label="TD(0) estimate")
    axes.plot(STATES, X @ fixed_point, "--", color=COLORS[1], linewidth=0.9, label="TD fixed point")
    legend(axes, "upper left")
    columns = {
        "state": STATES,
        "true_value": WALK.true_values,
        "td": X @ weights,
        "fixed_point": X @ fixed_point,
    }
    return Plate("figure9.2-left", figure, columns), checks


def _early_learning(runs: int) -> tuple[Plate, list[Check]]:
    errors = n_step_errors(list(LEAST_ERRORS), STEP_SIZES, runs)
    least = dict(zip(LEAST_ERRORS, errors.min(axis=1), strict=True))
    checks = [
        Check.near(f"Least error for n = {n}", least[n], expected, 0.02, "reference")
        for n, expected in LEAST_ERRORS.items()
    ]
    checks.append(Check.near("The best n", min(least, key=least.__getitem__), 4, 0, "reference"))
    figure, (axes,) = new_figure(panel=(5.4, 3.3))
    _draw_errors(axes, errors)
    columns = {
        "n": np.repeat(list(LEAST_ERRORS), len(STEP_SIZES)),
        "step_size": np.tile(STEP_SIZES, len(LEAST_ERRORS)),
        "rms_error": errors.ravel(),
    }
    return Plate("figure9.2-right", figure, columns), checks


def n_step_errors(ns: list[int], step_sizes: Floats, runs: int) -> Floats:
    """For each n and step size, the unweighted RMS error over the first episodes, with 20 groups.

    The runs take turns at episodes, and the run's number is a second input that selects its own 20
    weights. They share nothing, so one learner and ten calls do the work of a hundred of each.
    """
    path = WALK.episodes(EPISODES * runs, seed=0)
    run = (np.cumsum(path.discounts == 0) - 1) % runs
    X = np.column_stack([WALK.feature_matrix()[path.states], run])
    arrivals, ends = Transitions(X, path.rewards, path.discounts), path.boundaries[runs::runs]
    groups = StateAggregation([0, 0], [1, runs], groups=[20, runs])
    values = WALK.true_values.reshape(20, -1)
    means, spread = values.mean(axis=1), values.var(axis=1).mean()

    def error(setting: tuple[int, float]) -> float:
        weights = weights_along((NStepTD(setting[0], LMS(setting[1])), groups), arrivals, ends)
        return float(np.sqrt(spread + np.square(weights.reshape(-1, 20) - means).mean(1)).mean())

    return np.reshape(in_threads(error, product(ns, step_sizes.tolist())), (len(ns), -1))


def _draw_errors(axes: Axes, errors: Floats) -> None:
    colors = colormaps["turbo"](np.linspace(0.04, 0.98, len(errors))) * [0.88, 0.88, 0.88, 1]
    for n, curve, color in zip(LEAST_ERRORS, errors, colors, strict=True):
        best = {"marker": "o", "markersize": 3.5, "markevery": [curve.argmin()]}
        axes.plot(STEP_SIZES, curve, color=color, linewidth=1.3, label=f"n = {n}")[0].set(**best)
    axes.set(xlim=(0, 1), ylim=(0.25, 0.55))
    label(axes, "Step size α", f"RMS error over the first {EPISODES} episodes", "n-step TD")
    legend(axes, "outside")
