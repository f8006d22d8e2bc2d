"""Sutton and Barto (2018), Figure 10.2: semi-gradient Sarsa's learning curves on Mountain Car."""

import numpy as np

from nexting.experiments.replications.car import TILINGS, lengths, sarsa
from nexting.experiments.replications.curves import curve_table, draw_curves
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.reports import figures
from nexting.rules.td import TD

EPISODES = 500
# Steps per episode over the first 50 and the last 100, from 15 to 20 runs.
EXPECTED = {0.1: (569, 137), 0.2: (408, 127), 0.5: (284, 118)}


def replicate(seeds: int = 100) -> Replication:
    steps = lengths([sarsa(TD(alpha / TILINGS)) for alpha in EXPECTED], EPISODES, seeds)
    curves, checks = {}, []
    for (alpha, (early, late)), runs in zip(EXPECTED.items(), steps, strict=True):
        curves[name := f"α = {alpha}/{TILINGS}"] = interval(runs)
        checks += [
            Check.near(f"{name}, episodes 1 to 50", runs[:, :50].mean(), early, 15, "reference"),
            Check.near(f"{name}, episodes 401 to 500", runs[:, 400:].mean(), late, 6, "reference"),
        ]
    (figure, (axes,)), episodes = figures.new_figure(), np.arange(1, EPISODES + 1)
    draw_curves(axes, episodes, curves)
    axes.set(xlim=(0, EPISODES), yscale="log", ylim=(100, 1000))
    figures.label(axes, "Episode", "Steps per episode", "Semi-gradient Sarsa")
    figures.legend(axes, "upper right")
    plate = Plate("figure10.2", figure, curve_table("episode", episodes, "steps", curves))
    return Replication("Sutton and Barto (2018), Figure 10.2", [plate], checks)
