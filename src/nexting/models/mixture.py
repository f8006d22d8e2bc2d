"""Several rules that learn side by side, and a vote among them weighted by recent loss.

No one rule suits every stream. Kalman filters cope with correlated features, each at its own rate
of drift; per-weight rules take any number of features, and find the few whose weights move.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.features.scaling import clip
from nexting.models.seats import EMPTY, JUDGE, VECTORS, Seats, gather, hold_contest, note_error
from nexting.rules.steps import run_step

MOST_MEMBERS = 6
LOSS_RATE = 0.004
SHARPNESS = 16  # a share is (best loss / own loss) to this power
RECENT_RATE = 0.15
HUBER = 4.0  # errors count in full up to this many times the usual error
LEAST_NOISE = 0.02
LONGEST_INPUT = 16.0  # a lone rule's steps are cut as if x·x and y² were at most this
CONTEST_EVERY = 8
LEFT_BEHIND = 1.5
DRIFT_ROW = 2  # of a Kalman filter's state
LARGEST_LOGIT = 12.0
DIVERGED = 1e8  # features and targets are of about unit size, so no sound weights add up to this

MEMBER = np.dtype(
    [
        ("address", "i8"),
        ("rows", "i8"),  # of its state
        ("reach", "i8"),  # how many of the first features, or seats, it sees
        ("matrix", "i8"),
        ("centered", "i8"),  # it starts from the target's centre, and not from its last value
        ("loss", "f8"),
        ("share", "f8"),
    ],
)
VOTE = np.dtype(
    [
        ("binary", "i8"),
        ("updates", "i8"),
        ("recent_power", "f8"),
        ("usual_power", "f8"),
        ("variance", "f8"),  # of a newly seated weight
    ],
)


class Mixture(NamedTuple):
    """The members are the seated filters, slowest first, and then the others."""

    vote: Any
    members: Any
    settings: Floats
    filters: Floats
    others: Floats
    scratch: Floats  # a number for each feature


@inline
def cast_votes(mixture: Mixture, seats: Seats, x: Floats, note: Any) -> float:
    """Note each member's prediction, and return their weighted mean.

    The note's `center` is where a member with no other knowledge would point.
    """
    seated, binary, mean = len(mixture.filters), mixture.vote[0]["binary"], 0.0
    gather(seats, x, 1.0)
    for m in range(mixture.members.size):
        member, damping = mixture.members[m], 1.0
        z = note["center"] if binary or member["centered"] else 0.0
        if m >= seated:
            z += dot(mixture.others[m - seated, 0], x[: member["reach"]])
        else:
            z += dot(mixture.filters[m, 0], seats.values)
            if binary:
                damping = _moderation(mixture.filters[m, VECTORS:], seats.values)
        guess = 1 / (1 + math.exp(-clip(damping * z, LARGEST_LOGIT))) if binary else z
        note["votes"][m], note["dampings"][m] = guess, damping
        mean += member["share"] * guess
    return mean


@inline
def _moderation(P: Floats, x: Floats) -> float:
    """The factor on log odds that allows for their own variance, x'Px (the probit approximation).

    Without it, a filter that has seen one label for long is both unsure and extreme, and blows up.
    """
    variance = 0.0
    for i in range(x.size):
        variance += x[i] * dot(P[i], x)
    return 1 / math.sqrt(1 + math.pi / 8 * max(variance, 0.0))


@inline
def error_limit(vote: Any) -> float:
    power = max(vote["recent_power"], vote["usual_power"])
    return 1.0 if vote["binary"] else HUBER * math.sqrt(power)


@inline
def judge(mixture: Mixture, votes: Floats, y: float, error: float) -> None:
    """Score the votes as they were cast, and share out the next vote."""
    vote, members = mixture.vote[0], mixture.members
    vote["updates"] += 1
    limit, rate, best = 2 * error_limit(vote), max(2 / (vote["updates"] + 8), LOSS_RATE), np.inf
    for m in range(members.size):
        miss = clip(y - votes[m], limit)
        loss = -math.log(1 - abs(miss)) if vote["binary"] else miss * miss
        members[m]["loss"] += rate * (loss + 1e-30 - members[m]["loss"])
        best = min(best, members[m]["loss"])
    total = 0.0
    for m in range(members.size):
        members[m]["share"] = (best / members[m]["loss"]) ** SHARPNESS
        total += members[m]["share"]
    for m in range(members.size):
        members[m]["share"] *= 1 / total
    power = error * error + 1e-12
    vote["recent_power"] += RECENT_RATE * (power - vote["recent_power"])
    vote["usual_power"] += rate * (power - vote["usual_power"])


@inline
def teach(mixture: Mixture, seats: Seats, x: Floats, note: Any, y: float) -> bool:
    """One step of every member. False if one of them has diverged.

    An example is given a weight by scaling its inputs and its error, which suits any rule.
    """
    vote, seated, sound = mixture.vote[0], len(mixture.filters), True
    limit, trust, t = error_limit(vote), _trust(vote, x, y, seated), vote["updates"] - 1.0
    for m in range(mixture.members.size):
        member, guess = mixture.members[m], note["votes"][m]
        error, curvature = y - guess, guess * (1 - guess) if vote["binary"] else 1.0
        if vote["binary"] and member["matrix"] and not seated:
            # Newton's step in log odds is error / curvature, which has no bound when a rule is
            # sure and wrong. The seated filters are moderated, and never that sure.
            curvature = max(curvature, abs(error))
        root = math.sqrt(trust * (limit / abs(error) if abs(error) > limit else 1.0))
        fold = math.sqrt(curvature) if member["matrix"] else 1.0  # these take no curvature
        error, factor = error * root / fold, root * fold * note["dampings"][m]
        if m < seated:
            inputs, state = seats.values, mixture.filters[m]
            gather(seats, x, factor)
        else:
            inputs, state = mixture.scratch, mixture.others[m - seated]
            combine(inputs, factor, x, 0.0, x[: member["reach"]])
        address, settings = member["address"], mixture.settings[m]
        size = run_step(address, settings, state, inputs, member["reach"], error, curvature, t)
        sound &= size < DIVERGED
    if seated:
        note_error(seats, x, clip(y - note["votes"][JUDGE], limit))
        if vote["updates"] % CONTEST_EVERY == 0:
            hold_contest(seats, mixture.filters, vote["variance"])
            _catch_up(mixture.filters, mixture.members)
    return sound


@inline
def _trust(vote: Any, x: Floats, y: float, seated: int) -> float:
    """An example's weight: for filters the precision of recent targets, which they need to know."""
    if not seated:
        return 1 / max(1.0, max(dot(x, x), y * y) / LONGEST_INPUT)
    noise = (2 * vote["recent_power"] + vote["usual_power"]) / 3
    return 1.0 if vote["binary"] else float(1 / (noise + LEAST_NOISE))


@inline
def _catch_up(filters: Floats, members: Any) -> None:
    """A filter left far behind by a change takes over the next faster one's beliefs."""
    for m in range(len(filters) - 1):
        if members[m]["loss"] > LEFT_BEHIND * members[m + 1]["loss"]:
            members[m]["loss"] = members[m + 1]["loss"]
            for row in range(filters.shape[1]):
                if row != DRIFT_ROW:
                    combine(filters[m, row], 0.0, filters[m, row], 1.0, filters[m + 1, row])


@inline
def write_terms(mixture: Mixture, seats: Seats, x: Floats) -> None:
    """Put in the scratch what each feature adds to the vote, or to its log odds."""
    seated, terms, holders = len(mixture.filters), mixture.scratch, seats.holders
    combine(terms, 0.0, x, 0.0, x)
    for m in range(mixture.members.size):
        share, reach = mixture.members[m]["share"], mixture.members[m]["reach"]
        if m >= seated:
            combine(terms, 1.0, terms, share, mixture.others[m - seated, 0][:reach])
            continue
        for i in range(reach):
            if holders[i] != EMPTY:
                terms[holders[i]] += share * mixture.filters[m, 0, i]
    for i in range(x.size):
        terms[i] *= x[i]
