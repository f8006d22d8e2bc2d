"""What the figures on Mountain Car share. As in the book, step sizes are shown times 8."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.experiments.recipes import Recipe, Sarsa
from nexting.experiments.replications.curves import curve_table, draw_curves, stacked
from nexting.experiments.replications.results import Plate
from nexting.experiments.statistics import Interval, interval
from nexting.experiments.sweeps import sweep
from nexting.features.tiles import TileCoding
from nexting.reports import figures
from nexting.tasks.mountain_car import MountainCar

CAR, TILINGS = MountainCar(), 8
TILES = TileCoding(CAR.low, CAR.high, tiles=8, tilings=TILINGS)

Method = tuple[Callable[[float], Recipe], Sequence[float]]  # by step size, and the step sizes


def sarsa(rule: Any, clearing: bool = False) -> Recipe:
    """Weights of zero are optimistic, so it explores with an ε of 0."""
    recipe: Recipe = Sarsa(rule, epsilon=0.0, clearing=clearing)
    return recipe


def lengths(agents: Sequence[Recipe], episodes: int, seeds: int) -> Floats:
    """Agents × seeds × episodes. NaN marks divergence."""
    options = {"features": TILES, "episodes": episodes, "points": episodes, "seeds": seeds}
    return -sweep(CAR, agents, **options).curves


class EarlyLearning:
    """Steps per episode over the first episodes, for each method and each of its step sizes."""

    def __init__(self, methods: Mapping[str, Method], episodes: int, seeds: int) -> None:
        self.episodes, self.alphas = episodes, {name: [*m[1]] for name, m in methods.items()}
        agents = [make(alpha / TILINGS) for make, alphas in methods.values() for alpha in alphas]
        cuts = np.cumsum([len(alphas) for alphas in self.alphas.values()])[:-1]
        parts = np.split(lengths(agents, episodes, seeds).mean(axis=2), cuts)
        self.curves: dict[str, Interval] = {
            name: interval(part, axis=1) for name, part in zip(methods, parts, strict=True)
        }

    def at(self, name: str, alpha: float) -> float:
        return float(self.curves[name].mean[self.alphas[name].index(alpha)])

    def least(self, name: str) -> float:
        return float(np.nanmin(self.curves[name].mean))

    def plate(self, name: str, title: str, limits: tuple[float, float]) -> Plate:
        (figure, (axes,)), tables = figures.new_figure(panel=(5.6, 3.3)), []
        for method, curve in self.curves.items():
            draw_curves(axes, self.alphas[method], {method: curve}, marker="o")
            tables.append(curve_table("step_size", self.alphas[method], "steps", {method: curve}))
        axes.set(xlim=(0, None), ylim=limits)
        y = f"Steps per episode, over the first {self.episodes}"
        figures.label(axes, f"α × {TILINGS} tilings", y, title)
        figures.legend(axes, "outside")
        return Plate(name, figure, stacked(tables))
