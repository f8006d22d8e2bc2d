"""Trace conditioning (Rafiee et al. 2022), learned by trace units (Elelimy et al. 2024).

The numbers are references from an independent run of the same equations, not either paper's.
"""

import numpy as np

from nexting.approximators.trace_units import TraceUnits
from nexting.experiments.candidates import Candidate
from nexting.experiments.replications.curves import curve_table, draw_curves
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.experiments.sweeps import sweep
from nexting.features.construction import Identity
from nexting.learners.value import ValueFunction
from nexting.reports import figures
from nexting.rules import Adam
from nexting.tasks import TraceConditioning
from nexting.tasks.blocks import returns_of
from nexting.tasks.conditioning import CUE, OUTCOME

TASK, STEPS, SCORED, POINTS = TraceConditioning(), 300_000, 100_000, 30
RULE, UNITS = Adam(0.001, trace_decay=0.9), TraceUnits(TASK.width, 16)
CANDIDATES = [
    Candidate("16 trace units", RULE, UNITS),
    Candidate("The same, λ = 0", Adam(0.001), UNITS),
    Candidate("Linear, no memory", RULE, Identity(TASK.width, bias=True)),
]


def replicate(seeds: int = 10) -> Replication:
    results = sweep(
        TASK, CANDIDATES, steps=STEPS, burn_in=STEPS - SCORED, seeds=seeds, points=POINTS
    )
    units, one_step, _ = results.losses.mean(axis=1)
    X, rewards, discounts = TASK.sample(STEPS)
    returns, inputs = returns_of(rewards, discounts), np.c_[X, np.ones(STEPS)]
    linear = np.mean((inputs @ np.linalg.lstsq(inputs, returns)[0] - returns) ** 2)
    checks = [
        Check.near("The best constant's error", returns.var(), 0.149, 0.003, "reference"),
        Check.near("The best linear function's", linear, 0.128, 0.003, "reference"),
        Check.near("Trace units'", units, 0.02, 0.006, "reference"),
        Check.near("Trace units' with λ = 0", one_step, 0.03, 0.012, "reference"),
    ]

    figure, (axes,) = figures.new_figure(panel=(5.2, 3.2))
    curves = {c.method: interval(runs) for c, runs in zip(CANDIDATES, results.curves, strict=True)}
    draw_curves(axes, results.protocol.marks, curves)
    figures.count_along(axes, STEPS)
    axes.set_ylim(0, None)
    figures.label(axes, "Steps", "Mean squared error of the return", "Trace conditioning")
    figures.legend(axes, "center right")
    plates = [
        Plate("learning", figure, curve_table("step", results.protocol.marks, "error", curves))
    ]

    predictions = ValueFunction(RULE, UNITS).step_many(X, rewards, discounts)
    onset = np.flatnonzero(np.diff(X[:, CUE]) > 0)[-3] + 1
    steps = np.arange(-10, 30)
    shown = {
        "cue": X[:, CUE],
        "outcome": X[:, OUTCOME],
        "return": returns,
        "prediction": predictions,
    }
    trial = {name: values[onset + steps] for name, values in shown.items()}
    figure, (axes,) = figures.new_figure(panel=(5.2, 3.2))
    for name, color in ("cue", figures.COLORS[4]), ("outcome", figures.COLORS[2]):
        axes.bar(steps, trial[name], 1, color=color, alpha=0.35, label=name.title())
    axes.plot(steps, trial["return"], color=figures.INK, linewidth=1.0, label="Return")
    axes.plot(
        steps, trial["prediction"], color=figures.COLORS[0], linewidth=1.6, label="Prediction"
    )
    figures.label(axes, "Steps from the cue's onset", "", "One trial, late in a run")
    figures.legend(axes, "upper right")
    plates.append(Plate("trial", figure, {"step": steps} | trial))
    return Replication("Trace conditioning with trace units", plates, checks)
