"""Ghiassian and Sutton (2021): five off-policy rules on the Collision task.

The numbers are references from an independent run of the same equations, not the paper's.
"""

from itertools import product

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import DivergenceError
from nexting.experiments.executors import in_threads
from nexting.experiments.replications.curves import curve_table, draw_curves, stacked
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.learners.value import ValueFunction
from nexting.reports import figures
from nexting.rules import GTD2, TD, TDC, TDRC, EmphaticTD
from nexting.tasks import Collision

STEPS, MEASURED_EVERY = 20_000, 50
RULES = {"TD": TD, "TDC": TDC, "GTD2": GTD2, "TDRC": TDRC, "Emphatic TD": EmphaticTD}
STEP_SIZES = 2.0 ** np.arange(-11, -3)
# For each λ: each rule's mean √VE over a run at its best step size, and the tolerance.
REFERENCES = {
    0.0: ((0.32, 0.34, 0.34, 0.32, 0.12), 0.06),
    0.9: ((0.098, 0.097, 0.105, 0.097, 0.092), 0.015),
}


def mean_errors(seed: int) -> Floats:
    """One run's mean √VE, by λ, rule and step size. Each run has its own features."""
    task = Collision(seed)
    states, block = task.feature_matrix(), task.sample(STEPS, seed)
    # Every so often all the states come by, only to be predicted.
    places = np.arange(MEASURED_EVERY // 2, STEPS, MEASURED_EVERY).repeat(len(states))
    X = np.insert(block.X, places, np.resize(states, (places.size, task.width)), axis=0)
    rewards, discounts, ratios = (np.insert(signal, places, 0) for signal in block[1:])
    asked = np.insert(np.zeros(STEPS, bool), places, True)

    def error(trace_decay: float, kind: type, alpha: float) -> float:
        value = ValueFunction(kind(alpha, trace_decay), task.width)
        try:
            values = value.step_many(X, rewards, discounts, asked, ratios=ratios)
        except DivergenceError:
            return np.nan
        return float(np.sqrt(task.value_error(values[asked].reshape(-1, len(states)))).mean())

    errors = [error(*case) for case in product(REFERENCES, RULES.values(), STEP_SIZES)]
    return np.reshape(errors, (len(REFERENCES), len(RULES), -1))


def replicate(runs: int = 50) -> Replication:
    errors = np.stack(in_threads(mean_errors, range(runs)), axis=2)
    at_first = np.sqrt(Collision().value_error(np.zeros(8)))
    checks, tables = [Check.near("√VE at the start", at_first, 0.689, 0.0005, "exact")], []
    figure, panels = figures.new_figure(columns=2, panel=(3.8, 3.2), share_y=True)
    for axes, by_rule, (decay, (values, tolerance)) in zip(
        panels, errors, REFERENCES.items(), strict=True
    ):
        curves = dict(zip(RULES, map(interval, by_rule), strict=True))
        best = [np.nanmin(curve.mean) for curve in curves.values()]
        checks += [
            Check.near(f"λ = {decay:g}: {name}'s mean √VE", ours, value, tolerance, "reference")
            for name, ours, value in zip(RULES, best, values, strict=True)
        ]
        checks.append(
            Check.below(f"λ = {decay:g}: emphatic TD is best", best[-1], min(best[:-1]), "claim")
        )
        draw_curves(axes, STEP_SIZES, curves, 0.75, marker="o")
        axes.set(xscale="log", ylim=(0, 0.75))
        figures.label(axes, "Step size α", "" if decay else "Mean √VE over a run", f"λ = {decay:g}")
        tables.append(
            curve_table("step_size", STEP_SIZES, "root_value_error", curves, trace_decay=decay)
        )
    figures.legend(panels[1], "upper center")
    title = "Ghiassian and Sutton (2021): the Collision task"
    return Replication(title, [Plate("collision", figure, stacked(tables))], checks)
