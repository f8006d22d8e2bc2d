"""Dohare et al. (2024): backprop loses plasticity on slowly-changing regression, and its cure.

The published numbers are read from the plot in the authors' repository, of 100 runs. Their loss is
the squared error with no half, so each of their step sizes is doubled here for LMS.
"""

import math
from dataclasses import replace

from nexting.approximators.mlp import MLP
from nexting.experiments.candidates import Candidate
from nexting.experiments.replications.curves import curve_table, draw_curves
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.experiments.sweeps import sweep
from nexting.features.construction import Identity
from nexting.reports import figures
from nexting.rules import LMS, UPGD, Adam
from nexting.tasks import SlowlyChangingRegression

TASK, STEPS, POINTS = SlowlyChangingRegression(), 1_000_000, 10
NETWORK = MLP(TASK.inputs, (5,), layer_norm=False, activation="relu", gain=math.sqrt(6))
RENEWED = replace(NETWORK, renewal=1e-4)
METHODS = {
    "Backprop": (LMS(0.02), NETWORK),
    "Continual backprop": (LMS(0.02), RENEWED),
    "Linear": (LMS(0.02), Identity(TASK.inputs, bias=True)),
    "Adam": (Adam(0.01), NETWORK),
    "Adam, renewed": (Adam(0.01), RENEWED),
    "UPGD": (UPGD(0.02, perturbation=0.005), NETWORK),
}


def replicate(seeds: int = 30) -> Replication:
    candidates = [Candidate(name, *method) for name, method in METHODS.items()]
    results = sweep(TASK, candidates, steps=STEPS, seeds=seeds, points=POINTS)
    curves = dict(zip(METHODS, map(interval, results.curves), strict=True))
    early = {name: curve.mean[0] for name, curve in curves.items()}
    late = {name: curve.mean[POINTS // 2 :].mean() for name, curve in curves.items()}
    cured, plain = late["Continual backprop"], late["Backprop"]
    checks = [
        Check.near("Backprop's late error", plain, 1.27, 0.15, "published"),
        Check.near("The linear model's", late["Linear"], 0.88, 0.1, "published"),
        Check.near("Adam's", late["Adam"], 1.39, 0.2, "reference"),
        Check.near("Continual backprop's", cured, 0.54, 0.06, "reference"),
        Check.below(
            "Backprop starts better than linear", early["Backprop"], early["Linear"], "claim"
        ),
        Check.below("Backprop ends worse than linear", late["Linear"], plain, "claim"),
        Check.below("Adam ends worse than linear", late["Linear"], late["Adam"], "claim"),
        Check.below("Continual backprop over backprop", cured / plain, 0.65, "reference"),
        Check.near(
            "Continual backprop stays flat", cured, early["Continual backprop"], 0.05, "claim"
        ),
        Check.below("Renewal cures Adam too", late["Adam, renewed"], late["Linear"], "claim"),
        Check.below("UPGD beats backprop", late["UPGD"], plain, "reference"),
    ]

    marks, (figure, (axes,)) = results.protocol.marks, figures.new_figure(panel=(6.4, 3.4))
    draw_curves(axes, marks - STEPS // POINTS // 2, curves)
    figures.count_along(axes, STEPS)
    axes.set_ylim(0, None)
    figures.label(axes, "Examples", "Mean squared error", "Slowly-changing regression")
    figures.legend(axes, "outside")
    plate = Plate("plasticity", figure, curve_table("examples", marks, "error", curves))
    return Replication("Dohare et al. (2024): loss of plasticity", [plate], checks)
