"""UPGD: gradient descent that shields useful weights, and shakes the others.

Elsayed and Mahmood (2024), in the first-order form of their code, with a global scale. A weight's
utility is how much the loss would rise if the weight were 0.
"""

from dataclasses import dataclass
from typing import NamedTuple

from nexting.compiler.arithmetic import exp, largest, normal, where
from nexting.rules.contract import Rule


class Weight(NamedTuple):
    w: float
    u: float  # the utility's running mean


@dataclass(frozen=True)
class UPGD(Rule):
    """Utility-based perturbed gradient descent, which keeps a network able to learn.

    Args:
        step_size: α.
        utility_decay: β.
        perturbation: σ, the standard deviation of the noise that is added to each gradient.
        weight_decay: Each update shrinks every weight by this times α.
        seed: For the noise.

    >>> model = nx.Linear(nx.UPGD(step_size=0.1), nx.MLP(1, hidden=(8,)))
    >>> predictions = model.learn_many([[-1.0], [1.0]] * 100, [2.0, 3.0] * 100)
    >>> predictions[-2:].round(1)
    array([2., 3.])

    Elsayed and Mahmood (2024), "Addressing loss of plasticity and catastrophic forgetting in
    continual learning".
    """

    step_size: float = 0.01
    utility_decay: float = 0.999
    perturbation: float = 0.001
    weight_decay: float = 0.001
    seed: int = 0

    def initial(self) -> Weight:
        return Weight(w=0.0, u=0.0)

    def update(self, s: Weight, x: float, error: float, t: float) -> Weight:
        alpha, beta, g = self.step_size, self.utility_decay, -error * x
        u = beta * s.u - (1 - beta) * g * s.w
        scale = where(largest(u) != 0, 1 / (largest(u) * (1 - beta ** (t + 1))), 0)
        U = 1 / (1 + exp(-u * scale))
        noise = self.perturbation * normal(t, self.seed)
        return Weight((1 - alpha * self.weight_decay) * s.w - 2 * alpha * (g + noise) * (1 - U), u)
