"""What the figures on the 1000-state random walk share."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nexting.compiler.sparse import Floats, Indices
from nexting.experiments.executors import in_threads
from nexting.experiments.replications.curves import curve_table
from nexting.experiments.replications.results import Check
from nexting.experiments.statistics import Interval, interval
from nexting.features.base import FeatureMap
from nexting.learners.value import ValueFunction
from nexting.reports.figures import INK, label
from nexting.tasks.blocks import Transitions
from nexting.tasks.walks import RandomWalk

WALK = RandomWalk()
STATES = np.arange(1, WALK.states + 1)
ROOT_VE = "Root value error, √VE"

Method = tuple[Any, FeatureMap]  # a rule and its features


def weights_along(method: Method, arrivals: Transitions, ends: Indices) -> Floats:
    """The weights of a fresh learner just after each of the rows `ends`."""
    value, weights = ValueFunction(*method), []
    for start, stop in pairwise([0, *(ends + 1)]):
        value.step_many(*(part[start:stop] for part in arrivals))
        weights.append(value.weights)
    return np.array(weights)


def weights_by_episode(
    methods: Sequence[Method], episodes: Sequence[int] | Indices, seed: int
) -> list[Floats]:
    """Each method's weights after each number of `episodes`, all on the same experience."""
    path = WALK.episodes(int(episodes[-1]), seed)
    arrivals = Transitions(WALK.feature_matrix()[path.states], path.rewards, path.discounts)
    ends = path.boundaries[episodes]
    return [weights_along(method, arrivals, ends) for method in methods]


def root_errors(weights: Floats, features: FeatureMap) -> Any:
    """√VE of each row of weights."""
    return np.sqrt(WALK.value_error(weights @ WALK.feature_matrix(features).T))


def learning_curves(
    methods: Mapping[str, Method], episodes: Indices, runs: int
) -> dict[str, Interval]:
    """Each method's √VE after each number of `episodes`: the mean of the runs, and its interval."""
    chosen = list(methods.values())
    by_run = in_threads(lambda seed: weights_by_episode(chosen, episodes, seed), range(runs))
    return {
        name: interval(root_errors(np.array(weights), methods[name][1]))
        for name, weights in zip(methods, zip(*by_run, strict=True), strict=True)
    }


def curve_columns(episodes: Indices, curves: Mapping[str, Interval]) -> dict[str, ArrayLike]:
    return curve_table("episode", episodes, "root_value_error", curves)


def curve_checks(
    name: str, episodes: Indices, errors: Floats, expected: Mapping[int, float], tolerance: float
) -> list[Check]:
    """A learning curve against the reference values at those episodes that it reaches."""
    ours = dict(zip(episodes.tolist(), errors, strict=True))
    return [
        Check.near(f"{name}, √VE at episode {at}", ours[at], value, tolerance, "reference")
        for at, value in expected.items()
        if at in ours
    ]


def draw_true_values(axes: Axes, title: str) -> None:
    axes.plot(STATES, WALK.true_values, color=INK, linewidth=1.0, label="True value")
    axes.set(xlim=(1, 1000), ylim=(-1, 1), xticks=[1, 250, 500, 750, 1000])
    axes.set_yticks([-1, -0.5, 0, 0.5, 1])
    label(axes, "State", "Value", title)
