"""SwiftTD: true online TD(λ) with learned step sizes, a bound on their sum, and a decay past it.

Javed, Sharifnassab and Sutton (2024), "SwiftTD: a fast and robust algorithm for temporal
difference learning". It matches the authors' dense code, except that the floor on the step size
works, and that the reset reaches only weights with an input, as in their sparse code.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.compiler.arithmetic import exp, log, maximum, minimum, total, where
from nexting.rules.contract import Rule, skips_inactive


class Weight(NamedTuple):
    w: float
    beta: float
    z: float  # the eligibility trace, with the step size folded in
    z_bar: float
    p: float
    u: float  # what the last input added to z
    h: float
    h_next: float
    D: float  # how far the last update moved the last value


@dataclass(frozen=True)
class SwiftTD(Rule):
    """For many sparse features, with step sizes that are learned and cannot overshoot.

    Args:
        step_size: The initial α.
        meta_step_size: θ.
        trace_decay: λ.
        max_rate: η, the bound on Σαx².
        step_size_decay: ε, by which step sizes shrink past that bound.
        min_step_size: The least that α can be.

    >>> value = nx.ValueFunction(nx.SwiftTD(), features=1)
    >>> values = value.step_many([[1.0]] * 1000, [1.0] * 1000, discounts=0.5)
    >>> round(value.predict([1.0]), 1)
    2.0

    Javed, Sharifnassab and Sutton (2024), "SwiftTD: a fast and robust algorithm for temporal
    difference learning".
    """

    step_size: float = 0.01
    meta_step_size: float = 0.001
    trace_decay: float = 0.9
    max_rate: float = 0.1
    step_size_decay: float = 0.999
    min_step_size: float = 1e-10

    traces: ClassVar[tuple[str, ...]] = ("z", "z_bar", "p", "u")
    shared: ClassVar[tuple[str, ...]] = ("D",)

    def initial(self) -> Weight:
        return Weight(0.0, log(self.step_size), *[0.0] * 7)

    @skips_inactive
    def update(
        self,
        s: Weight,
        next_x: float,
        reward: float,
        discount: float,
        next_value: float,
        old_value: float,
    ) -> Weight:
        # Learn from the transition that has just finished.
        delta = reward + discount * next_value - old_value
        change = delta * s.z - s.D * s.u
        beta = s.beta + self.meta_step_size * (delta - s.D) * s.p * exp(-s.beta)
        beta = minimum(maximum(beta, log(self.min_step_size)), log(self.max_rate))
        h = s.h_next + delta * s.z_bar - s.D * s.u
        # These traces serve the next call, so the arriving discount is the one that decays them.
        z, z_bar, p = (discount * self.trace_decay * trace for trace in (s.z, s.z_bar, s.p))

        # Register the new features.
        x, alpha = next_x, exp(beta)
        D, tau, T = total(change * x), total(alpha * x * x), total(z * x)
        u = where(tau > self.max_rate, self.max_rate / tau, 1) * alpha * x
        z = z + u * (1 - T)
        p = p + s.h * x
        z_bar = z_bar + u * (1 - T - z_bar * x)
        h_next = h - s.h * x * (z - u) - h * u * x

        # A lone step size at its ceiling is not past the bound, however exp rounds.
        reset = (tau > self.max_rate * (1 + 1e-6)) & (x != 0)
        h, h_next, z_bar = (where(reset, 0, kept) for kept in (h, h_next, z_bar))
        beta = where(reset, beta + x * x * log(self.step_size_decay), beta)
        return Weight(s.w + change, beta, z, z_bar, p, u, h, h_next, D)
