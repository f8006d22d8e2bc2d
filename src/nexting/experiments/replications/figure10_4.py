"""Sutton and Barto (2018), Figure 10.4: n-step Sarsa's early learning on Mountain Car."""

from functools import partial

from nexting.experiments.recipes import Recipe
from nexting.experiments.replications.car import EarlyLearning, sarsa
from nexting.experiments.replications.results import Check, Replication
from nexting.rules.lms import LMS
from nexting.rules.returns import NStepTD

# As in the book, each curve stops before its runs become unstable.
STEP_SIZES = {
    1: (0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6),
    2: (0.3, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6),
    4: (0.2, 0.3, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4),
    8: (0.2, 0.3, 0.4, 0.6, 0.8, 1.0),
    16: (0.1, 0.2, 0.3, 0.4, 0.6),
}
# By n and α, from 15 to 20 runs.
EXPECTED = {(1, 0.4): 308, (2, 0.4): 267, (4, 0.4): 237, (8, 0.4): 229, (16, 0.4): 244}
EXPECTED |= {(1, 1.0): 236, (2, 1.0): 228, (4, 1.0): 223, (1, 1.4): 229, (2, 1.4): 229}


def n_step(n: int, step_size: float) -> Recipe:
    return sarsa(NStepTD(n, LMS(step_size)))


def replicate(seeds: int = 100) -> Replication:
    methods = {f"n = {n}": (partial(n_step, n), alphas) for n, alphas in STEP_SIZES.items()}
    found = EarlyLearning(methods, 50, seeds)
    checks = [
        Check.near(f"n = {n}, α = {alpha}/8", found.at(f"n = {n}", alpha), steps, 10, "reference")
        for (n, alpha), steps in EXPECTED.items()
    ]
    best = min(STEP_SIZES, key=lambda n: found.least(f"n = {n}"))
    checks.append(Check.near("The best n", best, 4, 0, "published"))
    plate = found.plate("figure10.4", "n-step Sarsa", (210, 310))
    return Replication("Sutton and Barto (2018), Figure 10.4", [plate], checks)
