"""Stacking (Breiman 1996), online: the convex weights that would lately have given least loss.

It keeps the running mean of each product of two voters' residuals, which makes the loss a quadratic
in the shares. Each label moves some share between the pair of voters where that gains most, as in
Platt's (1998) sequential minimal optimisation. Voters that err differently then share the vote.
"""

import math
from dataclasses import dataclass

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot, local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.features.scaling import clip
from nexting.state import array

WIDEST = 8.0  # times a vote's tolerance, for any one voter's residual
RECENT_RATE, LEAD_RATE, SCALE_RATE = 0.03, 0.0125, 0.002
CLEAR_LEAD = 0.08  # of the loss
USELESS_VOTES = 50
LEAST_MOVE = 1e-5
HASTE = 0.05  # the rate at which an outdated record is forgotten


@dataclass(frozen=True)
class Voting:
    """How a vote is shared out. With a `rate` of 0 it never changes."""

    rate: float  # the least at which it forgets
    caution: float = 0.0  # shares are held back as if by so many labels that showed no difference
    sparsity: float = 0.0  # standard errors by which a voter must improve on the best one
    evidence: float = 20.0  # the χ² of a voter's lead at which the record is outdated
    tolerance: float = 8.0  # errors count in full up to this many times the stage's limit
    is_relative: bool = True  # whether they count by their size beside recent ones


class Vote(Struct):
    """The first voter is the baseline, which has the whole vote until others earn some."""

    rate: float
    caution: float
    sparsity: float
    evidence: float
    tolerance: float
    is_relative: bool
    count: float  # of labels, each by how much it tells
    noise: float  # 1 over the number of labels that the products stand for
    scale: float = 1.0  # the usual squared residual
    recent_loss: float
    shares: Floats = array("candidates")
    leads: Floats = array("candidates")  # each voter's recent gain over the vote,
    scatters: Floats = array("candidates")  # and that sum's variance
    products: Floats = array("candidates", "candidates")

    def __init__(self, voting: Voting) -> None:
        for name, setting in vars(voting).items():
            setattr(self, name, setting)
        self.allocate(candidates=1)
        self.shares[0] = 1.0

    def add(self, voters: int) -> None:
        """Newcomers, with no share. Their record is the baseline's, and a few useless votes."""
        old = self.shares.size
        like = np.r_[np.arange(old), np.zeros(voters, np.int64)]
        products = self.products[np.ix_(like, like)]
        products[old:, old:] += np.eye(voters) * USELESS_VOTES * self.noise * products[0, 0]
        self.resize("candidates", like.size)
        self.products = products

    @inline
    def temper(self, residuals: Floats, limit: float) -> None:
        """A large error counts for less, and most so if every voter made it."""
        least, widest = math.inf, self.tolerance * limit
        for residual in residuals:
            least = min(least, abs(residual))
        factor = min(1.0, widest / (least + 1e-300))
        for m in range(residuals.size):
            residuals[m] = clip(factor * residuals[m], WIDEST * widest)
        if self.is_relative:  # or the errors of a change that has passed would rule for long
            loss, scale = dot(self.shares, residuals) ** 2 + 1e-24, self.scale
            combine(residuals, 1 / math.sqrt(max(scale, loss / 400)), residuals, 0.0, residuals)
            rate = min(SCALE_RATE * max(self.recent_loss, 1 / (self.recent_loss + 1e-9)), HASTE)
            self.scale += max(2 / (self.count + 2), rate) * (loss - scale)

    @inline
    def is_outdated(self, residuals: Floats, weight: float) -> bool:
        """Whether one voter has lately done better than the vote, by far more than chance."""
        residual, leads, scatters = dot(self.shares, residuals), self.leads, self.scatters
        loss = residual * residual
        self.recent_loss += RECENT_RATE * (loss - self.recent_loss)
        is_outdated, unit = False, weight / (self.recent_loss + 1e-300)
        for m in range(residuals.size):
            gain = (loss - residuals[m] ** 2) * unit
            # Skewed noise favours one voter for long runs, so it counts at its long-run size.
            usual = self.is_relative * (2 * (residual - residuals[m]) * unit) ** 2
            leads[m] = (1 - LEAD_RATE) * leads[m] + gain
            scatters[m] = (1 - LEAD_RATE) ** 2 * scatters[m] + max(gain * gain, usual)
            is_clear = leads[m] * LEAD_RATE > CLEAR_LEAD
            is_outdated |= is_clear & (leads[m] ** 2 > self.evidence * scatters[m])
        return is_outdated

    @inline
    def learn(self, residuals: Floats, weight: float, pace: float) -> None:
        shares, products, n = self.shares, self.products, residuals.size
        haste = min(HASTE * weight, 1.0) * self.is_outdated(residuals, weight)
        weight = weight * pace + 1e-12
        self.count += weight
        rate = min(weight * max(self.rate, 3 / (self.count + 3)), 1.0)
        self.noise = (1 - rate) ** 2 * self.noise + rate * rate / weight
        rate, self.noise = max(rate, haste), max(self.noise, haste / 8)
        slopes, penalties, loss, best = local(n, shares), local(n, shares), 0.0, 0
        for m in range(n):
            combine(products[m], 1 - rate, products[m], rate * residuals[m], residuals)
            slopes[m] = dot(products[m], shares)
            loss += shares[m] * slopes[m]
            best = m if products[m, m] < products[best, best] * (1 - 1e-9) else best
        better, worse, tie = 0, -1, 1e-9 * loss  # so that rounding decides nothing
        for m in range(n):
            penalties[m] = self.caution * self.noise * min(self.distance(m, 0), loss)
            slopes[m] += penalties[m] * shares[m]
            if self.sparsity:
                error = math.sqrt(self.noise * loss * max(self.distance(m, best) - tie, 0.0))
                slopes[m] += self.sparsity * error
            better = m if slopes[m] < slopes[better] - tie else better
            worse = m if shares[m] > 0 and (worse < 0 or slopes[m] > slopes[worse] + tie) else worse
        curvature = self.distance(better, worse) + penalties[better] + penalties[worse]
        moved = (slopes[worse] - slopes[better]) / (curvature + 1e-6 * loss + 1e-300)
        if moved > LEAST_MOVE:
            moved = moved if moved < shares[worse] - LEAST_MOVE else shares[worse]
            shares[better] += moved
            shares[worse] -= moved

    @inline
    def distance(self, a: int, b: int) -> float:
        """The mean square of the difference between two voters."""
        return float(self.products[a, a] - 2 * self.products[a, b] + self.products[b, b])
