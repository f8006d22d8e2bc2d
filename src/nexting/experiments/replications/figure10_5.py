"""Sutton and Barto (2018), Figure 10.5: differential Sarsa on the access-control queue.

The book reports an R̄ of about 2.31, but a run's last R̄ varies by ±0.18. So the check is on the
reward that is earned. The figure is the mean of the runs, and the book's is one run.
"""

from itertools import product

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.control.action_values import Sarsa
from nexting.experiments.executors import in_threads
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.training import train
from nexting.reports import figures
from nexting.rules.differential_td import DifferentialTD
from nexting.tasks.access_control import AccessControl

QUEUE, STEPS = AccessControl(), 2_000_000
PLACES, FREE = range(len(QUEUE.priorities)), range(QUEUE.servers + 1)
STATES = np.array([(free, place) for place, free in product(PLACES, FREE)])


def learn(seed: int) -> tuple[float, Floats]:
    """The reward per step over the second half, and q by priority, free servers and action."""
    agent = Sarsa(DifferentialTD(0.01, step_size_ratio=1), QUEUE.table, 2, epsilon=0.1, seed=seed)
    rewards = train(QUEUE, agent, STEPS, seed=seed, progress=False).rewards
    return rewards[STEPS // 2 :].mean(), agent.action_values(STATES).reshape(len(PLACES), -1, 2)


def replicate(seeds: int = 10) -> Replication:
    rates, values = zip(*in_threads(learn, range(seeds)), strict=True)
    q = np.mean(values, axis=0)
    accepts, best = q[..., 1] > q[..., 0], q.max(axis=2)
    accepts[:, 0] = False  # with no server free, both actions reject
    usual = accepts[:, 1:6].mean(axis=1)  # more servers are too seldom free to learn much about
    checks = [
        Check.near("The reward per step", float(np.mean(rates)), 2.639, 0.006, "reference"),
        Check.near("Priority 1 is accepted, with 1 to 5 free", usual[0], 0, 0, "exact"),
        Check.near("Servers that priority 2 needs free", accepts[1].argmax(), 4, 1, "exact"),
        Check.near("Priorities 4 and 8 are accepted", usual[2:].mean(), 1, 0, "exact"),
    ]
    figure, (policy, curves) = figures.new_figure(columns=2, panel=(3.8, 3.0))
    for place, priority in enumerate(QUEUE.priorities):
        (line,) = curves.plot(FREE, best[place], linewidth=1.4, label=f"Priority {priority}")
        for accepted, marker in (True, "o"), (False, "x"):
            free = [k for k in FREE[1:] if accepts[place, k] == accepted]
            policy.plot(free, [place] * len(free), marker, color=line.get_color())
    policy.set_yticks(PLACES, map(str, QUEUE.priorities))
    policy.set(ylim=(len(PLACES) - 0.5, -0.5), xticks=FREE[1:])
    figures.label(policy, "Free servers", "Priority", "Policy: ● accept, × reject")
    figures.label(curves, "Free servers", "Differential value of the best action", "Values")
    figures.legend(curves, "lower right")
    columns = {
        "priority": np.repeat(QUEUE.priorities, len(FREE)),
        "free_servers": STATES[:, 0],
        "accepts": accepts.ravel(),
        "value": best.ravel(),
    }
    plate = Plate("figure10.5", figure, columns)
    return Replication("Sutton and Barto (2018), Figure 10.5", [plate], checks)
