"""Mahmood et al. (2012) claim that one meta step size serves Autostep on problems of every scale.

This tests that claim on this project's own choice of problems, and is not the paper's experiment.
Errors are relative to that of LMS at its best step size for the same problem.
"""

from typing import Any

import numpy as np

from nexting.experiments.candidates import grid
from nexting.experiments.replications.curves import curve_table, draw_curves, stacked
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.experiments.sweeps import sweep
from nexting.reports import figures
from nexting.rules import IDBD, LMS, Autostep
from nexting.tasks import RandomWalkWeights, SignFlips

TASKS: dict[str, Any] = {f"Flips of ±{size:g}": SignFlips(size=size) for size in (0.01, 1.0, 100.0)}
TASKS |= {f"Drift of {drift:g}": RandomWalkWeights(drift=drift) for drift in (0.1, 1.0, 10.0)}
META_STEP_SIZES = 10.0 ** np.arange(-9, 3.5, 0.5)
DEFAULT = int(np.isclose(META_STEP_SIZES, Autostep.meta_step_size).argmax())
RULES = {
    "LMS": grid(LMS, step_size=np.geomspace(0.005, 0.08, 13)),
    "IDBD": grid(IDBD, step_size=0.05, meta_step_size=META_STEP_SIZES),
    "Autostep": grid(Autostep, meta_step_size=META_STEP_SIZES),
}


def replicate(seeds: int = 10) -> Replication:
    relative: dict[str, dict[str, np.ndarray]] = {"IDBD": {}, "Autostep": {}}
    for name, task in TASKS.items():
        results = sweep(task, RULES, steps=30_000, burn_in=20_000, seeds=seeds)
        tuned = np.nanmin(results.losses[results.methods["LMS"]].mean(axis=1))
        for method, by_task in relative.items():
            by_task[name] = results.losses[results.methods[method]] / tuned

    figure, panels = figures.new_figure(columns=2, panel=(4.2, 3.2), share_x=True, share_y=True)
    tables = []
    for axes, (method, by_task) in zip(panels, relative.items(), strict=True):
        curves = {name: interval(errors, axis=1) for name, errors in by_task.items()}
        draw_curves(axes, META_STEP_SIZES, curves, 2, marker="o")
        axes.axhline(1, color=figures.MUTED, linestyle=":")
        axes.set(xscale="log", ylim=(0, 2))
        y = "Error over that of tuned LMS" if method == "IDBD" else ""
        figures.label(axes, "Meta step size", y, method)
        tables.append(curve_table("meta_step_size", META_STEP_SIZES, "error", curves, rule=method))
    figures.legend(panels[1], "outside")

    # By task and then meta step size. A setting that diverged is as bad as can be.
    idbd, autostep = (
        np.nan_to_num(np.mean(list(by_task.values()), axis=2), nan=np.inf)
        for by_task in relative.values()
    )
    worst, decades = autostep[:, DEFAULT].max(), np.log10(META_STEP_SIZES)
    moved = [np.ptp(decades[errors.argmin(axis=1)]) for errors in (idbd, autostep)]
    checks = [
        Check.below("Autostep's default beats tuned LMS on every problem", worst, 1, "claim"),
        Check.below(
            "No θ does as well for IDBD on every one", worst, idbd.max(axis=0).min(), "claim"
        ),
        Check.near("Decades over which IDBD's best θ moves", moved[0], 8, 0.1, "exact"),
        Check.below("Decades over which Autostep's best μ moves", moved[1], 1.1, "claim"),
        Check.near(
            "Autostep's change from ±0.01 to ±100", np.ptp(autostep[:3, DEFAULT]), 0, 1e-9, "exact"
        ),
    ]
    title = "Autostep on problems of every scale, after Mahmood et al. (2012)"
    return Replication(title, [Plate("scales", figure, stacked(tables))], checks)
