"""Sutton (1992b), "Gain adaptation beats least squares?": tracking weights that take a random walk.

The numbers checked are references from an independent run of the same equations, not the paper's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nexting.compiler.sparse import Floats
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.experiments.sweeps import sweep
from nexting.reports import figures
from nexting.rules import IDBD, K1, LMS, NLMS, RLS, Autostep, Kalman
from nexting.tasks import RandomWalkWeights

TASK = RandomWalkWeights()
TRUE_DRIFT: Any = 1.0 * (np.arange(TASK.inputs) < TASK.relevant)


class Method(NamedTuple):
    rule: Callable[[float], Any]
    setting: str
    values: list[float]
    reference: tuple[float, float]  # a value of the setting, and the error there


METHODS = {
    "LMS": Method(LMS, "α", [0.01, 0.02, 0.03, 0.045, 0.06, 0.07], (0.045, 10.7)),
    "NLMS": Method(lambda mu: NLMS(mu, 1.0), "μ", [0.25, 0.5, 0.75, 1, 1.25, 1.5], (1, 10.2)),
    "RLS": Method(RLS, "f", [0.7, 0.8, 0.85, 0.9, 0.95, 0.98], (0.9, 9.4)),
    "Least squares": Method(Kalman, "q", [0.001, 0.004, 0.016, 0.06, 0.25, 1], (0.25, 8.66)),
    "Autostep": Method(
        lambda mu: Autostep(0.1, mu), "μ", [0.001, 0.003, 0.01, 0.03, 0.1], (0.01, 8.63)
    ),
    "IDBD": Method(
        lambda theta: IDBD(0.05, theta), "θ", [1e-5, 3e-5, 1e-4, 3e-4, 1e-3], (1e-3, 6.36)
    ),
    "K1": Method(lambda theta: K1(1.0, theta), "θ", [1e-5, 3e-5, 1e-4, 3e-4, 1e-3], (1e-3, 5.40)),
    "Kalman": Method(
        lambda rho: Kalman((1 - rho) * TRUE_DRIFT + rho),
        "ρ",
        [0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1],
        (0, 4.77),
    ),
}


def replicate(seeds: int = 20) -> Replication:
    rules = {name: [method.rule(v) for v in method.values] for name, method in METHODS.items()}
    results = sweep(TASK, rules, steps=30_000, burn_in=20_000, seeds=seeds)
    roots = np.sqrt(results.losses)
    errors = {name: roots[rows] for name, rows in results.methods.items()}

    least = {name: float(np.nanmin(error.mean(axis=1))) for name, error in errors.items()}
    wrong_prior = errors["Kalman"][METHODS["Kalman"].values.index(0.4)].mean()
    checks = [_against_reference(name, error) for name, error in errors.items()]
    for name in "IDBD", "K1":
        checks += [
            Check.below(
                f"{name} beats least squares", least[name], least["Least squares"], "claim"
            ),
            Check.below(f"{name} beats Kalman with ρ = 0.4", least[name], wrong_prior, "claim"),
        ]

    columns: dict[str, Any] = {
        "method": [name for name, method in METHODS.items() for _ in method.values],
        "setting": [method.setting for method in METHODS.values() for _ in method.values],
        "value": [value for method in METHODS.values() for value in method.values],
    } | dict(zip(("rms_error", "low", "high"), interval(roots, axis=1), strict=True))
    columns["diverged"] = np.isnan(roots).sum(axis=1)
    plate = Plate("tracking", _draw(errors), columns)
    return Replication("Sutton (1992b): gain adaptation and least squares", [plate], checks)


def _against_reference(name: str, errors: Floats) -> Check:
    """IDBD's reference is at a θ where about half of all runs diverge, so say how many did."""
    _, setting, values, (value, expected) = METHODS[name]
    runs = errors[values.index(value)]
    quantity = f"Median RMS error of {name}, {setting} = {value:g}"
    if diverged := np.isnan(runs).sum():
        quantity += f", less {diverged} of {runs.size} diverged"
    return Check.near(quantity, np.nanmedian(runs), expected, round(expected / 30, 1), "reference")


def _draw(errors: dict[str, Floats]) -> Figure:
    figure, panels = figures.new_figure(2, 4, panel=(2.3, 2.4), share_y=True)
    titles = {"Least squares": "Least squares, Q = qI", "Kalman": "Kalman, (1 − ρ)Q + ρI"}
    for place, (axes, (name, method)) in enumerate(zip(panels, METHODS.items(), strict=True)):
        figures.band(axes, method.values, *interval(errors[name], axis=1), marker="o", label="Ours")
        for value, runs in zip(method.values, errors[name], strict=True):
            if diverged := np.isnan(runs).sum():
                note = f"{diverged} of {runs.size}\ndiverged"
                axes.text(value, 10, note, ha="right", color=figures.MUTED, size=7)
        axes.plot(*method.reference, "D", color=figures.COLORS[1], mfc="none", label="Reference")
        if 0 < 20 * method.values[0] < method.values[-1]:
            axes.set_xscale("log")
        y = "" if place % 4 else "Root mean squared error"
        figures.label(axes, method.setting, y, titles.get(name, name))
    panels[0].set_ylim(0, 18)
    figures.legend(panels[0], "lower left")
    return figure
