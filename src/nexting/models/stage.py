"""One stage of an ensemble: members that see a baseline, and vote beside it."""

import math

from nexting.compiler.jit import inline
from nexting.compiler.scans import flat_rows
from nexting.compiler.simd import combine, dot, local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip, is_known
from nexting.models.encoding.replay_buffer import BASELINE, MOVE, ReplayBuffer, rounded
from nexting.models.example import Example, copy
from nexting.models.heads.head import HUBER, Head
from nexting.models.members.member import Member
from nexting.models.vote import Vote, Voting

RECENT_RATE, USUAL_RATE = 0.15, 0.004
LEAST_PACE = 0.1
SURPRISE = 1.5  # a rise of the error's power by this factor cuts a nap short
LOG_LOSS_PER_SQUARE = 7.0  # about twice the log loss, over the squared error


class Stage(Struct):
    first: int  # the baseline's place among the example's votes. The members' follow.
    replays: bool
    recent_power: float = 1.0  # of the vote's error
    usual_power: float = 1.0
    calm_power: float = 1.0  # the same, over a much longer time
    is_due: bool  # whether a member has changed in a way that Python must see to
    members: list[Member]
    vote: Vote

    def __init__(self, name: str, voting: Voting) -> None:
        self.name, self.members, self.vote = name, [], Vote(voting)

    def _restore(self) -> None:
        if self.vote.shares.size != 1 + sum(member.casts for member in self.members):
            raise ValueError(f"the {self.name} stage's vote does not fit its members")

    @inline
    def is_awake(self) -> bool:
        is_awake = False
        for m in range(len(self.members)):
            is_awake |= not self.members[m].standing.is_asleep
        return is_awake

    @inline
    def set_baseline(self, head: Head, example: Example) -> None:
        head.unlink(example.votes[self.first], example.baseline)
        if self.replays and head.outputs == 1:
            example.inputs[MOVE] = rounded(example.gain * example.baseline[0])
            example.inputs[BASELINE] = rounded(example.shift + example.gain * example.baseline[0])

    @virtual
    def score(self, head: Head, buffer: ReplayBuffer, example: Example) -> None:
        """Have each member score the example. One that is asleep goes by the baseline."""
        self.set_baseline(head, example)
        if self.replays and buffer.is_encoding:
            buffer.encode(example.inputs, example)
        for m in range(len(self.members)):
            member = self.members[m]
            for k in range(member.casts):
                copy(example.scores[member.place + k], example.baseline)
            if not member.standing.is_asleep and example.unit > 0:
                member.predict(example, flat_rows(example.scores, member.place, member.casts))
                for voter in range(member.place, member.place + member.casts):
                    if not is_known(dot(example.scores[voter], example.scores[voter])):
                        copy(example.scores[voter], example.baseline)  # or no share would be safe

    @inline
    def predict(self, head: Head, buffer: ReplayBuffer, example: Example, is_asked: bool) -> None:
        votes, shares, first = example.votes, self.vote.shares, self.first
        if not (is_asked and self.is_awake()):
            for voter in range(first + 1, first + shares.size + 1):
                copy(votes[voter], votes[first])
            return
        self.score(head, buffer, example)
        cast = shares.size - 1
        head.link(flat_rows(example.scores, first + 1, cast), flat_rows(votes, first + 1, cast))
        result = votes[first + shares.size]
        combine(result, shares[0], votes[first], 0.0, votes[first])
        for m in range(1, shares.size):
            combine(result, 1.0, result, shares[m], votes[first + m])

    @inline
    def weigh(self, head: Head, example: Example) -> None:
        """Tell the example how noisy this stage's errors are."""
        head.weigh(example, self.recent_power, self.usual_power)

    @inline
    def judge(self, head: Head, example: Example) -> float:
        """Share out the next vote by the votes as they were cast. Returns the stage's error."""
        vote, residuals = self.vote, local(self.vote.shares.size, example.x)
        error = head.error(example, self.first + residuals.size)
        limit = HUBER * math.sqrt(max(self.recent_power, self.usual_power))
        limit = limit if head.has_dispersion else HUBER
        if vote.rate and self.is_awake() and not example.is_glitch:
            head.compare(example, self.first, residuals)
            vote.temper(residuals, limit)
            self.account(head, example, residuals, error)
            vote.learn(residuals, example.weight, head.pace)
        rate = max(2 / (head.labels + 8), USUAL_RATE)
        power = (clip(error, limit) if head.has_dispersion else error) ** 2 + 1e-12
        self.recent_power += RECENT_RATE * (power - self.recent_power)
        self.usual_power += rate * (power - self.usual_power)
        self.calm_power += max(2 / (head.labels + 8), USUAL_RATE / 16) * (power - self.calm_power)
        return error

    @inline
    def account(self, head: Head, example: Example, residuals: Floats, error: float) -> None:
        """What each member that may sleep has saved, and whether the buffer has gone stale."""
        shares, pace, weight = self.vote.shares, max(head.pace, LEAST_PACE), example.weight
        residual = dot(shares, residuals)
        loss = residual**2 if head.has_dispersion else LOG_LOSS_PER_SQUARE * error**2
        for m in range(len(self.members)):
            member, standing = self.members[m], self.members[m].standing
            if standing.trial and not standing.is_asleep:
                own = member.place - self.first
                without = residual + shares[own] * (residuals[0] - residuals[own])
                standing.account(weight * (without**2 - residual**2), weight * loss, pace)
                if member.replays:
                    errors = head.error(example, member.place), head.error(example, self.first)
                    self.is_due |= standing.is_stale(
                        weight * errors[0] ** 2, weight * errors[1] ** 2, head.pace
                    )

    @inline
    def rest(self, head: Head) -> None:
        """A member that falls asleep leaves its share to the baseline."""
        shares, is_surprised = self.vote.shares, self.usual_power > SURPRISE * self.calm_power
        for m in range(len(self.members)):
            standing, own = self.members[m].standing, self.members[m].place - self.first
            if standing.trial and standing.rest(max(head.pace, LEAST_PACE), is_surprised):
                shares[0], shares[own] = shares[0] + shares[own], 0.0
                self.members[m].is_due = self.is_due = True
