"""Sutton and Barto (2018), Figure 9.1: gradient Monte Carlo with ten groups of states."""

import numpy as np
from matplotlib.figure import Figure

from nexting.compiler.sparse import Floats
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.replications.walk import (
    STATES,
    WALK,
    draw_true_values,
    root_errors,
    weights_by_episode,
)
from nexting.features.tiles import StateAggregation
from nexting.reports.figures import FONT_SIZE, MUTED, legend, new_figure
from nexting.rules.lms import LMS
from nexting.rules.returns import MonteCarlo

GROUPS = StateAggregation(0, 1, groups=10)
SHADE = "#B0B0B0"


def replicate(episodes: int = 100_000) -> Replication:
    ((weights,),) = weights_by_episode([(MonteCarlo(LMS(2e-5)), GROUPS)], [episodes], seed=0)
    best, X = WALK.best_weights(GROUPS), WALK.feature_matrix(GROUPS)
    percent = 100 * WALK.distribution
    checks = [
        Check.near("Time in state 500, %", percent[499], 1.37, 0.005, "published"),
        Check.near("Time in state 450, %", percent[449], 0.17, 0.005, "published"),
        Check.near("Time in state 1, %", percent[0], 0.0147, 0.00005, "published"),
        Check.near("Least possible √VE", root_errors(best, GROUPS), 0.0544, 0.0001, "reference"),
        Check.near("Monte Carlo's √VE", root_errors(weights, GROUPS), 0.056, 0.01, "reference"),
        Check.near("Largest gap to the best weights", max(abs(weights - best)), 0, 0.06, "exact"),
    ]
    columns = {
        "state": STATES,
        "true_value": WALK.true_values,
        "monte_carlo": X @ weights,
        "best_possible": X @ best,
        "distribution": WALK.distribution,
    }
    plate = Plate("figure9.1", _draw(X @ weights), columns)
    return Replication("Sutton and Barto (2018), Figure 9.1", [plate], checks)


def _draw(estimates: Floats) -> Figure:
    figure, (axes,) = new_figure(panel=(5.6, 3.5))
    draw_true_values(axes, "Gradient Monte Carlo with state aggregation")
    axes.plot(STATES, estimates, linewidth=1.4, label="Monte Carlo estimate")
    shares = axes.twinx()
    # The distribution is the backdrop, so the values are drawn over it.
    axes.set(zorder=1, facecolor="none")
    axes.grid(False)  # it would hide the start state's spike
    shares.fill_between(STATES, WALK.distribution, step="mid", color=SHADE, linewidth=0.9)
    axes.fill_between([], np.empty(0), color=SHADE, label="State distribution μ")
    shares.set(ylim=(0, 0.016), yticks=[0, 0.004, 0.008, 0.012, 0.016])
    shares.set_ylabel("Share of time, μ", fontsize=FONT_SIZE, color=MUTED)
    shares.tick_params(colors=MUTED, labelsize=FONT_SIZE - 1, width=0.7)
    shares.spines[["top", "left", "bottom"]].set_visible(False)
    shares.spines["right"].set(color=MUTED, linewidth=0.7)
    legend(axes, "upper left")
    return figure
