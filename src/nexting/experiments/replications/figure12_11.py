"""Sutton and Barto (2018), Figure 12.11: kinds of Sarsa(λ) on Mountain Car.

The book plots reward, which is minus the steps.
"""

from nexting.experiments.replications.car import EarlyLearning, Method, sarsa
from nexting.experiments.replications.results import Check, Replication
from nexting.rules.td import TD
from nexting.rules.true_online_td import TrueOnlineTD

DECAY, ALPHAS = 0.9, [k / 5 for k in range(1, 10)]
METHODS: dict[str, Method] = {
    "True online": (lambda alpha: sarsa(TrueOnlineTD(alpha, DECAY)), ALPHAS),
    "Replacing": (lambda alpha: sarsa(TD(alpha, DECAY, replacing=True)), ALPHAS),
    "Replacing and clearing": (lambda alpha: sarsa(TD(alpha, DECAY, replacing=True), True), ALPHAS),
    "Accumulating": (lambda alpha: sarsa(TD(alpha, DECAY)), [0.1, 0.2, 0.3, 0.4]),
}
# At each one's best α, and how far off that may be: it is from 15 to 20 runs, and the last from 4.
EXPECTED = (256, 12), (265, 12), (303, 12), (347, 30)


def replicate(seeds: int = 100) -> Replication:
    found = EarlyLearning(METHODS, 20, seeds)
    least = [found.least(name) for name in METHODS]
    checks = [
        Check.near(f"{name}, at its best α", ours, *expected, "reference")
        for name, ours, expected in zip(METHODS, least, EXPECTED, strict=True)
    ]
    checks.append(Check.below("True online is the best", least[0], min(least[1:]), "claim"))
    plate = found.plate("figure12.11", f"Sarsa(λ) with λ = {DECAY}", (230, 550))
    return Replication("Sutton and Barto (2018), Figure 12.11", [plate], checks)
