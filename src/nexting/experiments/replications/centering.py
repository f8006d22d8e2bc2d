"""Naik, Wan, Tomar and Sutton (2024): reward centering, on a walk of seven states.

Each method is scored against the values that it aims at, which without centering are larger by
r̄/(1 - γ). The authors' step size shrinks by 0.99999 a step, and this one falls as far in all.
"""

from typing import Any

import numpy as np

from nexting.experiments.candidates import grid
from nexting.experiments.replications.curves import (
    curve_table,
    draw_curves,
    stacked,
)
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import Interval, interval
from nexting.experiments.sweeps import sweep
from nexting.learners.value import ValueFunction
from nexting.reports import figures
from nexting.rules import TD, DifferentialTD
from nexting.tasks import ContinuingWalk, MarkovRewardProcess

STEPS, POINTS, DISCOUNTS = 50_000, 50, (0.9, 0.99)
SCHEDULE: dict[str, Any] = {"step_size": 0.04, "halve_after": STEPS / (0.99999**-STEPS - 1)}
RATIOS = [1 / 640, 1 / 160, 1 / 40, 1 / 10]
# The centered values of the first and the last state.
EXACT = {1.0: (-0.625, 3.875), 0.9: (-0.379, 3.642)}


def learning_curves(discount: float, seeds: int) -> dict[str, Interval]:
    """√VE by step, each method at its best η."""
    walk, plain = ContinuingWalk(discount), grid(TD, **SCHEDULE)
    dynamics = walk.dynamics
    oracle = MarkovRewardProcess(
        dynamics.P, dynamics.rewards - walk.average_reward, discount, dynamics.start
    )
    simple, value_based = (
        grid(DifferentialTD, step_size_ratio=RATIOS, value_based=flag, **SCHEDULE)
        for flag in (False, True)
    )
    methods = {
        "No centering": (ContinuingWalk(discount, centered=False), plain),
        "Simple": (walk, simple),
        "Value-based": (walk, value_based),
        "Told the average": (oracle, plain),
    }
    curves = {}
    for name, (task, rules) in methods.items():
        errors = np.sqrt(sweep(task, rules, steps=STEPS, seeds=seeds, points=POINTS).curves)
        curves[name] = interval(errors[errors.mean(axis=(1, 2)).argmin()])
    return curves


def learned_average(seed: int) -> float:
    value = ValueFunction(DifferentialTD(step_size_ratio=RATIOS[1], **SCHEDULE), 7)
    value.step_many(*ContinuingWalk(1.0).sample(8 * STEPS, seed))
    return float(value.rule_state["average_reward"])


def replicate(seeds: int = 50) -> Replication:
    learned = sum(map(learned_average, range(10))) / 10
    checks = [
        Check.near("The average reward", ContinuingWalk().average_reward, 0.25, 1e-9, "exact"),
        Check.near("Differential TD's estimate of it", learned, 0.25, 0.01, "exact"),
    ]
    for discount, values in EXACT.items():
        ends = zip(
            ("first", "last"), ContinuingWalk(discount).true_values[[0, -1]], values, strict=True
        )
        checks += [
            Check.near(f"γ = {discount:g}: the {end} centered value", ours, value, 0.0005, "exact")
            for end, ours, value in ends
        ]
    (figure, panels), tables, gains = figures.new_figure(columns=2, panel=(3.8, 3.2)), [], []
    marks = np.arange(1, POINTS + 1) * STEPS // POINTS
    for axes, discount in zip(panels, DISCOUNTS, strict=True):
        curves = learning_curves(discount, seeds)
        plain, simple, value_based, _ = (curve.mean.mean() for curve in curves.values())
        gains.append(plain / value_based)
        if discount == DISCOUNTS[-1]:
            checks.append(Check.below("γ = 0.99: simple centering helps", simple, plain, "claim"))
            checks.append(
                Check.below("γ = 0.99: value-based does too", value_based, plain, "claim")
            )
        draw_curves(axes, marks, curves)
        figures.count_along(axes, STEPS)
        axes.set_yscale("log")
        figures.label(axes, "Steps", "Root value error, √VE", f"γ = {discount:g}")
        tables.append(curve_table("step", marks, "root_value_error", curves, discount=discount))
    checks.append(Check.below("The gain is smaller at γ = 0.9", gains[0], gains[1], "claim"))
    figures.legend(panels[0], "upper right")
    title = "Naik et al. (2024): reward centering"
    return Replication(title, [Plate("centering", figure, stacked(tables))], checks)
