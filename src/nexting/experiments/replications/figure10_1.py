"""Sutton and Barto (2018), Figure 10.1: the cost to go on Mountain Car, as it is learned.

The book's surfaces are maps here. It gives no step size, and its data came from Sarsa(λ).
"""

from itertools import product

import numpy as np

from nexting.control.action_values import Sarsa
from nexting.experiments.replications.car import CAR, TILES, TILINGS
from nexting.experiments.replications.curves import stacked
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.training import evaluate, train
from nexting.reports import figures
from nexting.rules.td import TD

SIDE, FIRST_STEPS, EPISODES = 48, 428, (12, 104, 1000, 9000)


def replicate() -> Replication:
    agent = Sarsa(TD(0.1 / TILINGS, 0.9, replacing=True), TILES, CAR.actions, epsilon=0.0)
    positions, velocities = np.linspace(CAR.low, CAR.high, SIDE).T
    states = np.array(list(product(positions, velocities)))
    train(CAR, agent, FIRST_STEPS, progress=False)
    costs = {f"Step {FIRST_STEPS}": -agent.action_values(states).max(axis=1)}
    for seed, more in enumerate(np.diff(EPISODES, prepend=0).tolist(), 1):
        train(CAR, agent, episodes=more, seed=seed, progress=False)
        costs[f"Episode {EPISODES[seed - 1]:,}"] = -agent.action_values(states).max(axis=1)

    first, *_, last = costs.values()
    starts = np.column_stack([np.linspace(-0.6, -0.4, 21), np.zeros(21)])
    expected = -agent.action_values(starts).max(axis=1).mean()
    taken = evaluate(CAR, agent, 100_000, episodes=200, progress=False).lengths.mean()
    position, velocity = states[last.argmax()]
    checks = [
        Check.below("The share of states with a cost at first", np.mean(first > 0), 0.5, "claim"),
        Check.near("The start's cost to go, beside the steps taken", expected, taken, 5, "exact"),
        Check.near("The costliest position is the valley", position, -np.pi / 6, 0.2, "claim"),
        Check.near("And the costliest velocity is rest", velocity, 0, 0.02, "claim"),
    ]
    figure, panels = figures.new_figure(2, 3, panel=(3.0, 2.4))
    panels.pop().set_axis_off()
    for axes, (title, cost) in zip(panels, costs.items(), strict=True):
        mesh = axes.pcolormesh(positions, velocities, cost.reshape(SIDE, SIDE).T, rasterized=True)
        figure.colorbar(mesh).ax.tick_params(labelsize=figures.FONT_SIZE - 1)
        figures.label(axes, "Position", "Velocity", title)
    place = {"position": states[:, 0], "velocity": states[:, 1]}
    tables = [{"after": [k] * len(v)} | place | {"cost_to_go": v} for k, v in costs.items()]
    plate = Plate("figure10.1", figure, stacked(tables))
    return Replication("Sutton and Barto (2018), Figure 10.1", [plate], checks)
