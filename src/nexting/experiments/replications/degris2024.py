"""Degris et al. (2024), "Step-size optimization for continual learning".

The paper's comparisons are checked as claims. The numbers are references from an independent run
of the same equations, or exact, and not the paper's.
"""

from typing import Any

import numpy as np

from nexting.experiments.candidates import grid
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.replications.rmsprop import RMSProp
from nexting.experiments.statistics import interval
from nexting.experiments.sweeps import sweep
from nexting.reports import figures
from nexting.rules import IDBD, LMS, Adam, Autostep
from nexting.tasks import NoisyRateTracking, SignFlips

PERIODS = 20


def replicate(seeds: int = 6) -> Replication:
    parts = _weight_flipping(seeds), _rate_tracking(seeds), _scale(seeds)
    checks = [check for _, some in parts for check in some]
    title = "Degris et al. (2024): optimising step sizes against normalising them"
    return Replication(title, [plate for plate, _ in parts], checks)


def _weight_flipping(seeds: int) -> tuple[Plate, list[Check]]:
    """Normalising cannot tell the weights that change from those that do not."""
    task = SignFlips()
    flips: Any = np.arange(task.inputs) < task.relevant
    rules = {
        "SGD": grid(LMS, step_size=[0.02, 0.025, 0.03, 0.035, 0.04, 0.05]),
        "RMSProp": grid(RMSProp, step_size=[0.03, 0.045, 0.06, 0.08], square_decay=[0.99, 0.999]),
        "Adam": grid(Adam, step_size=[0.015, 0.03, 0.06], mean_decay=[0.1, 0.5, 0.9]),
        # A larger θ is usually a little better, but wrecks a few runs of this length.
        "IDBD": grid(IDBD, step_size=0.05, meta_step_size=[0.001, 0.002, 0.005, 0.0075]),
        "Oracle SGD": [LMS(step_size=alpha * flips) for alpha in (0.11, 0.13, 0.15)],
    }
    best = sweep(task, rules, steps=200_000, seeds=seeds).best()
    error = dict(zip(rules, best["loss"], strict=True))

    figure, (axes,) = figures.new_figure(panel=(5.2, 3.2))
    reach = best["high"] - best["loss"]
    bars = axes.bar(list(rules), best["loss"], 0.6, yerr=reach, color=figures.COLORS[:5], capsize=2)
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=figures.FONT_SIZE - 1)
    axes.grid(False, axis="x")
    axes.margins(y=0.1)
    figures.label(axes, y="Mean squared error", title="Weight flipping, each at its best setting")

    sgd, idbd = error["SGD"], error["IDBD"]
    return Plate("weight_flipping", figure, best.drop("setting").to_dict()), [
        Check.near("Flipping: error of SGD", sgd, 3.39, 0.1, "reference"),
        Check.near("Flipping: error of the oracle", error["Oracle SGD"], 1.37, 0.05, "reference"),
        Check.below("Flipping: SGD beats RMSProp", sgd, error["RMSProp"], "claim"),
        Check.below("Flipping: SGD beats Adam", sgd, error["Adam"], "claim"),
        Check.below("Flipping: IDBD beats SGD", idbd, sgd, "claim"),
    ]


def _rate_tracking(seeds: int) -> tuple[Plate, list[Check]]:
    """More drift calls for a larger step, but makes gradients larger, which shrinks RMSProp's."""
    task = NoisyRateTracking()
    rules: dict[str, Any] = {
        "IDBD": IDBD(step_size=0.5, meta_step_size=0.001),
        "Autostep": Autostep(),
        "RMSProp": RMSProp(step_size=1.5),
    }
    fixed = grid(LMS, step_size=[0.7, 0.75, 0.8, 0.85])
    steps, points = PERIODS * task.period, PERIODS * 10
    results = sweep(
        task, rules | {"SGD": fixed}, steps=steps, seeds=seeds, points=points, watch=[0]
    )
    best = np.array([task.best_step_sizes(PERIODS, seed) for seed in results.seeds])
    alphas = dict(zip(rules, results.step_sizes[..., 0], strict=False))
    # Each period's second half, by when a step size has had time to settle.
    settled = {
        name: a.reshape(seeds, PERIODS, -1)[..., 5:].mean(axis=2) for name, a in alphas.items()
    }

    columns = {"step": results.protocol.marks, "best": best[0].repeat(10)}
    columns |= {name: alphas[name][0] for name in ("IDBD", "RMSProp")}
    figure, (axes,) = figures.new_figure(panel=(6.6, 3.2))
    edges = np.arange(PERIODS + 1) * task.period
    axes.stairs(
        best[0], edges, baseline=None, color=figures.INK, lw=0.9, label="Best, α*", zorder=3
    )
    for name, color in zip(("IDBD", "RMSProp"), figures.COLORS, strict=False):
        axes.plot(columns["step"], columns[name], color=color, lw=1.2, label=name)
    axes.set(xlim=(0, steps), ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    figures.label(axes, "Step", "Step size", "Noisy rate tracking, one run")
    figures.legend(axes, "outside")

    idbd, autostep, _, *sgd = results.losses.mean(axis=1) / np.mean(1 / (1 - best))
    distance = abs(settled["IDBD"] - best).mean()
    correlation = np.corrcoef(settled["RMSProp"].ravel(), best.ravel())[0, 1]
    return Plate("rate_tracking", figure, columns), [
        Check.near("Tracking: IDBD's error over the optimum", idbd, 4.96 / 4.93, 0.01, "reference"),
        Check.near(
            "Tracking: the best fixed α's, likewise", min(sgd), 5.10 / 4.93, 0.02, "reference"
        ),
        # Its reference, 1.028, is one run, at the 98th percentile of ours: so check the order.
        Check.below("Tracking: Autostep beats the best fixed α", autostep, min(sgd), "reference"),
        Check.near("Tracking: IDBD's mean distance from α*", distance, 0, 0.05, "claim"),
        Check.below("Tracking: RMSProp's correlation with α*", correlation, 0, "claim"),
    ]


def _scale(seeds: int) -> tuple[Plate, list[Check]]:
    """θ has units of 1/target², so its best value moves with the size of the weights."""
    thetas, sizes = np.logspace(-7, 1, 17), (0.1, 1.0, 10.0)
    rules = grid(IDBD, step_size=0.05, meta_step_size=thetas)
    figure, (axes,) = figures.new_figure(panel=(5.2, 3.2))
    means = []
    for size in sizes:
        losses = sweep(SignFlips(size=size), rules, steps=50_000, seeds=seeds).losses
        error = interval(losses / size**2, axis=1)
        stable = error.mean < SignFlips.relevant  # better than predicting zero
        figures.band(
            axes,
            thetas[stable],
            *(part[stable] for part in error),
            marker="o",
            label=f"Weights of ±{size:g}",
        )
        means.append(error.mean)
    axes.set(xscale="log", ylim=(0, 4.5))
    title = "IDBD by scale; a line ends where runs become unstable"
    figures.label(axes, "Meta step size θ", "Mean squared error / weight²", title)
    figures.legend(axes, "lower left")

    # The paper says five orders of magnitude. The algebra gives exactly four.
    orders = np.log10(thetas[np.nanargmin(means[0])] / thetas[np.nanargmin(means[-1])])
    columns = {
        "weight": np.repeat(sizes, thetas.size),
        "meta_step_size": np.tile(thetas, len(sizes)),
        "scaled_loss": np.concatenate(means),
    }
    check = Check.near("Scale: decades that the best θ moves, ±0.1 to ±10", orders, 4, 0.1, "exact")
    return Plate("scale", figure, columns), [check]
