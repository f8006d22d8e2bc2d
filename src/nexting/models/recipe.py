"""The rules that the ready-made models are made of, and how they become a `Mixture`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.errors import InputError
from nexting.models.mixture import MEMBER, VOTE, Mixture
from nexting.models.seats import SEATS, Seats, vacate
from nexting.rules.autok1 import AutoK1
from nexting.rules.contract import MatrixRule, Rule, require_supervised
from nexting.rules.diagonal_kalman import DiagonalKalman
from nexting.rules.kalman import Kalman
from nexting.rules.steps import step_of


class Member(NamedTuple):
    name: str
    rule: Rule
    sees: str  # "seats", "levels" or "all"


def _members(drifts: Sequence[float], variance: float, broad: DiagonalKalman) -> list[Member]:
    """The bias, in the first seat, drifts fastest: the commonest change is one of level."""
    steady, drifting, quick = (
        Kalman(drift=(BIAS_DRIFT * drift, *[drift] * (SEATS - 1)), variance=variance)  # type: ignore[arg-type]
        for drift in drifts
    )
    return [
        Member("steady Kalman", steady, "seats"),
        Member("drifting Kalman", drifting, "seats"),
        Member("quick Kalman", quick, "seats"),
        Member("AutoK1 on the columns", AutoK1(), "levels"),
        Member("diagonal Kalman on the columns", DiagonalKalman(broad.drift, 0.2), "levels"),
        Member("diagonal Kalman on everything", broad, "all"),
    ]


BIAS_DRIFT = 10
REGRESSOR = _members((1e-9, 3e-6, 2e-4), 0.03, DiagonalKalman(drift=1e-8, variance=0.003))
CLASSIFIER = _members((1e-6, 2e-5, 3e-3), 0.04, DiagonalKalman(drift=1e-5, variance=0.02))


def recipe(binary: bool, rule: Rule | None) -> list[Member]:
    if rule is None:
        return CLASSIFIER if binary else REGRESSOR
    return [Member(type(rule).__name__, rule, "all")]


def check_rule(rule: Any) -> None:
    name = type(rule).__name__
    if not isinstance(rule, Rule):
        raise InputError(f"rule must be a supervised rule such as nx.IDBD(), not {rule!r:.60}.")
    if any(isinstance(setting, tuple) for setting in vars(rule).values()):
        raise InputError(f"This model builds its own features, so give {name} single numbers.")
    require_supervised(rule, step_of(rule, 1).reads)


class Knowledge(NamedTuple):
    """What a mixture has learned, apart from the engine's layout and this process's addresses."""

    vote: Any
    losses: Floats
    shares: Floats
    states: list[Floats]


def knowledge_of(mixture: Mixture) -> Knowledge:
    members, seated = mixture.members, len(mixture.filters)
    widths = [SEATS] * seated + [mixture.scratch.size] * len(mixture.others)
    states = zip([*mixture.filters, *mixture.others], members["rows"], widths, strict=True)
    kept = [state[:rows, :width].copy() for state, rows, width in states]
    return Knowledge(mixture.vote, members["loss"].copy(), members["share"].copy(), kept)


def build(binary: bool, rule: Rule | None, levels: int, width: int) -> Mixture:
    """A mixture that knows nothing, over `width` features of which the first are `levels`."""
    parts = recipe(binary, rule)
    steps = [step_of(part.rule, SEATS if part.sees == "seats" else width) for part in parts]
    members = np.zeros(len(parts), MEMBER)
    settings = np.zeros((len(parts), max(step.settings.size for step in steps)))
    for m, (part, step) in enumerate(zip(parts, steps, strict=True)):
        reach = {"seats": SEATS, "levels": levels, "all": width}[part.sees]
        kind = isinstance(part.rule, MatrixRule), part.sees == "levels"
        members[m] = step.address, step.rows, reach, *kind, 1.0, 1 / len(parts)
        settings[m, : step.settings.size] = step.settings
    vote = np.array([(binary, 0, 1.0, 1.0, getattr(parts[0].rule, "variance", 0.0))], VOTE)
    states, seated = [step.state for step in steps], sum(part.sees == "seats" for part in parts)
    filters, others = _stacked(states[:seated]), _stacked(states[seated:])
    return Mixture(vote, members, settings, filters, others, np.zeros(width))


def instil(mixture: Mixture, knowledge: Knowledge, moved: Indices) -> None:
    """Give a new mixture an old one's knowledge, whose features are now at `moved`."""
    members, seated = mixture.members, len(mixture.filters)
    mixture.vote[:] = knowledge.vote
    members["loss"], members["share"] = knowledge.losses, knowledge.shares
    for state, old in zip(mixture.filters, knowledge.states, strict=False):
        state[: len(old), :SEATS] = old
    for m, (state, old) in enumerate(zip(mixture.others, knowledge.states[seated:], strict=True)):
        vectors = len(old) - moved.size * members["matrix"][seated + m]
        rows = np.concatenate([np.arange(vectors), vectors + moved])[: len(old)]
        state[rows[:, None], moved] = old


def unlearn(mixture: Mixture, seats: Seats, features: slice) -> None:
    """Start afresh on features that are about to mean something else."""
    binary, variance = mixture.vote[0]["binary"], mixture.vote[0]["variance"]
    fresh = np.array(recipe(binary, None)[-1].rule.initial())
    mixture.others[-1, : fresh.size, features] = fresh[:, None]
    for seat in seats.held_by(features):
        vacate(mixture.filters, int(seat), variance)


def _stacked(states: Sequence[Floats]) -> Floats:
    if not states:
        return np.zeros((0, 0, 0))
    stack = padded(len(states), max(map(len, states)), states[0].shape[1])
    for m, state in enumerate(states):
        stack[m, : len(state), : state.shape[1]] = state
    return stack
