"""Sutton and Barto (2018), Figure 12.10: Sarsa(λ)'s early learning on Mountain Car.

The book's right-hand panel is Figure 10.4.
"""

from functools import partial

from nexting.experiments.recipes import Recipe
from nexting.experiments.replications.car import EarlyLearning, sarsa
from nexting.experiments.replications.figure10_4 import STEP_SIZES, n_step
from nexting.experiments.replications.results import Check, Replication
from nexting.rules.td import TD

TRACE_DECAYS = 0, 0.68, 0.84, 0.92, 0.96, 0.98, 0.99
ALPHAS = 0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6
EXPECTED = {0.68: 203, 0.92: 183}  # at α = 1.2/8, from 15 to 20 runs


def replacing(trace_decay: float, step_size: float) -> Recipe:
    return sarsa(TD(step_size, trace_decay, replacing=True))


def replicate(seeds: int = 30) -> Replication:
    methods = {f"λ = {decay}": (partial(replacing, decay), ALPHAS) for decay in TRACE_DECAYS}
    found = EarlyLearning(methods, 50, seeds)
    best_n = EarlyLearning({"4": (partial(n_step, 4), STEP_SIZES[4])}, 50, seeds).least("4")
    checks = []
    for decay, steps in EXPECTED.items():
        ours = found.at(f"λ = {decay}", 1.2)
        checks.append(Check.near(f"λ = {decay}, α = 1.2/8", ours, steps, 10, "reference"))
        checks.append(Check.below("It beats the best n-step Sarsa", ours, best_n, "claim"))
    plate = found.plate("figure12.10", "Sarsa(λ) with replacing traces", (170, 300))
    return Replication("Sutton and Barto (2018), Figure 12.10", [plate], checks)
