"""Members in stages. The vote of each stage is the baseline of the next."""

from collections.abc import Callable, Iterator
from typing import Any

from nexting.compiler.scans import flat_rows
from nexting.compiler.simd import combine, dot, local
from nexting.compiler.structs import Struct, virtual
from nexting.models.encoding.replay_buffer import FIRST_FIT, ReplayBuffer
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.models.stage import Stage
from nexting.models.vote import Voting

STARTLING_ROWS = 64


class Ensemble(Struct):
    updates: int
    is_due: bool  # whether a member or the buffer has something for Python to do
    follows: bool  # whether any member does
    first_error: float  # of the first stage, on the last example
    stages: list[Stage]
    buffer: ReplayBuffer

    def __init__(self, buffer: ReplayBuffer) -> None:
        self.buffer, self.stages = buffer, []

    def members(self) -> Iterator[Member]:
        return (member for stage in self.stages for member in stage.members)

    def add(self, member: Member, name: str, voting: Voting, order: list[str]) -> list[int]:
        """To the stage of that name. Returns the old voter that each voter now starts as."""
        sources = list(range(self.number_voters()))
        if name not in (stage.name for stage in self.stages):
            earlier = [s for s in self.stages if order.index(s.name) < order.index(name)]
            later = self.stages[len(earlier) :]
            baseline = later[0].first if later else sources[-1]
            self.stages = [*earlier, Stage(name, voting), *later]
            sources.insert(baseline, baseline)
            self.number_voters()
        stage = next(stage for stage in self.stages if stage.name == name)
        end = stage.first + stage.vote.shares.size
        sources[end:end] = [sources[stage.first]] * member.casts
        stage.members = [*stage.members, member]
        stage.vote.add(member.casts)
        self.buffer.is_encoding |= member.replays
        self.number_voters()
        return sources

    def number_voters(self) -> int:
        """Give each stage and member its place. Returns the number of votes in an example."""
        place, self.follows = 0, any(member.follows for member in self.members())
        for stage in self.stages:
            stage.first, place = place, place + 1
            stage.replays = any(member.replays for member in stage.members)
            for member in stage.members:
                member.place, place = place, place + member.casts
        return place + 1

    def maintain(self, inputs: Any, resize: Callable[[str, int], None]) -> None:
        """Do what has fallen due. `inputs` describes them, and `resize` grows the whole model."""
        buffer, awake = self.buffer, [m for m in self.members() if not m.standing.is_asleep]
        self.is_due = False
        for stage in self.stages:
            stage.is_due = False
        replaying = [member for member in awake if member.replays]
        stale = [m.standing.evidence_rows for m in replaying if m.standing.has_seen_change()]
        standings = [member.standing for member in self.members() if member.replays]
        if any(s.is_startled for s in standings) and all(s.is_idle() for s in standings):
            stale.append(STARTLING_ROWS)  # the older ones had nothing to teach
        for standing in standings:
            standing.is_startled = False
        if stale:
            buffer.forget(max(min(stale), FIRST_FIT))
            for member in replaying:
                member.standing.start_again()
        if buffer.is_full():
            resize("capacity", min(2 * buffer.count, buffer.limit))
        buffer.is_encoding = bool(replaying)
        if buffer.is_stale() or (any(m.is_due for m in replaying) and buffer.age >= FIRST_FIT):
            if new := buffer.new_encodings(inputs):
                resize("encoded", buffer.encoding.size + len(new))
                buffer.encoding[-len(new) :] = new
            buffer.fit()
            for member in replaying:
                member.refit(forget=bool(stale))
        for member in self.members():
            if member.is_due:
                member.is_due = False
                member.maintain()

    def shares(self) -> dict[str, float]:
        """Each member's share of the final vote. One that is asleep only repeats its baseline."""
        shares: dict[str, float] = {}
        left = 1.0
        for stage in reversed(self.stages):
            names = [name for member in stage.members for name in member.vote_names()]
            own = left * stage.vote.shares[1:]
            own *= [not m.standing.is_asleep for m in stage.members for _ in range(m.casts)]
            shares = dict(zip(names, own.tolist(), strict=True)) | shares
            left = max(left - float(own.sum()), 0.0)
        return shares

    @virtual
    def predict(self, head: Head, example: Example, in_full: bool) -> None:
        """Set all the votes. Unless `in_full`, the costly members that replay are not asked."""
        example.updates = self.updates if in_full else -1
        for s in range(len(self.stages)):
            stage = self.stages[s]
            stage.predict(head, self.buffer, example, in_full or not stage.replays)

    @virtual
    def rescore(self, head: Head, example: Example) -> None:
        """For a late label: members learn from what they would say now, on the old baselines."""
        for s in range(len(self.stages)):
            if self.stages[s].is_awake():
                self.stages[s].score(head, self.buffer, example)

    @virtual
    def learn(self, head: Head, example: Example) -> None:
        """One step of every member that is awake. The example's scores must be current."""
        self.updates += 1
        buffer, error = self.buffer, 0.0
        for s in range(len(self.stages)):
            stage = self.stages[s]
            stage.weigh(head, example) if s == 0 else self.stages[s - 1].weigh(head, example)
            example.error, error = error, stage.judge(head, example)
            self.first_error = error if s == 0 else self.first_error
            if stage.replays or stage.is_awake():
                stage.set_baseline(head, example)
            if stage.replays and not (example.is_glitch or example.has_jumped):
                buffer.record(example)
                self.is_due |= buffer.is_full() or buffer.is_stale()
            elif stage.replays:
                continue
            for m in range(len(stage.members)):
                member = stage.members[m]
                if not member.standing.is_asleep:
                    member.learn(example, flat_rows(example.scores, member.place, member.casts))
                    self.is_due |= member.is_due
            stage.rest(head)
            self.is_due |= stage.is_due

    @virtual
    def follow(self, example: Example) -> None:
        for s in range(len(self.stages)):
            members = self.stages[s].members
            for m in range(len(members)):
                if members[m].follows:
                    members[m].follow(example)

    @virtual
    def explain(self, head: Head, example: Example, output: int) -> None:
        """Put what lay behind an output's score in the example's `scratch` and `parts`."""
        example.scratch[:], example.parts[:] = 0.0, 0.0
        shares, left = local(len(example.votes), example.x), 1.0
        for s in range(len(self.stages) - 1, -1, -1):
            stage = self.stages[s]
            if not stage.is_awake():
                continue
            stage.set_baseline(head, example)
            combine(shares, left, stage.vote.shares, 0.0, stage.vote.shares)
            left = shares[0]
            for m in range(len(stage.members)):
                member = stage.members[m]
                own = shares[member.place - stage.first :][: member.casts]
                if member.standing.is_asleep:
                    left += own[0]
                elif dot(own, own) > 1e-6:
                    left += member.explain(
                        example, flat_rows(example.scores, member.place, member.casts), output, own
                    )
