"""What the ready-made models are made of. A saved model holds its own, so these may change.

A member that a model lacks joins it with no vote: when it is loaded, or when its data first calls
for that member.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from nexting.approximators.mlp import MLP
from nexting.errors import InputError
from nexting.models.encoding.encoder import Encoder
from nexting.models.heads.head import Head
from nexting.models.members.grouped_kalman import GroupedKalman
from nexting.models.members.kalman import KalmanFilters
from nexting.models.members.least_squares import LeastSquares
from nexting.models.members.linear import LinearMember
from nexting.models.members.member import Member
from nexting.models.members.neighbours import Neighbours
from nexting.models.members.network import NetworkMember
from nexting.models.members.seasonal import SeasonalSmoothing
from nexting.models.members.softmax import Softmax
from nexting.models.members.transitions import Transitions
from nexting.models.members.trees import Trees
from nexting.models.members.words import Words
from nexting.models.vote import Voting
from nexting.rules.adam import Adam
from nexting.rules.autok1 import AutoK1
from nexting.rules.compiled import compile_rule
from nexting.rules.contract import Rule, require_supervised
from nexting.rules.diagonal_kalman import DiagonalKalman
from nexting.rules.kalman import Kalman

LAGS = 5
TREND_RATES = (0.25, 0.06, 0.015)
SEARCHED_CONTEXTS = 6
REPLAYED_ROWS = 16_384
ACTIVE_FEATURES = 32
WIDE = 192  # columns: near the most that the replay buffer has room for
LATER = Voting(0.001, caution=15.0, sparsity=0.15)
STAGES = {  # in order
    "linear": Voting(0.004, caution=10.0, evidence=5.0, tolerance=1.0, is_relative=False),
    "plain": Voting(0.001, sparsity=0.3),
    "words": LATER,
    "nonlinear": LATER,
    "last": LATER,
}

REPLAYED_STEPS = 16_384
FORECASTING_STAGES = {
    "pooled": Voting(0.0),
    "own": Voting(0.0),
    "nonlinear": Voting(1e-4, caution=100.0, evidence=1e9, is_relative=False),
}

Entry = tuple[str, str, Callable[[], Member]]  # the stage, the member's name, and how to make it


def members(head: Head, encoder: Encoder, history: bool) -> Iterator[Entry]:
    is_number, has_classes = head.has_dispersion, head.outputs > 1
    if not has_classes:
        yield from linear_members(is_number)
    elif encoder.columns > WIDE:
        yield "linear", Softmax.title, partial(Softmax, DiagonalKalman(1e-5, 0.02))
    if is_number:
        yield "plain", LeastSquares.title, partial(LeastSquares, most_columns=256)
    if is_number and history and encoder.clock.step:
        yield "plain", SeasonalSmoothing.title, partial(SeasonalSmoothing, encoder)
    if encoder.tokens.any():
        yield "words", Words.title, partial(Words, DiagonalKalman(1e-5, 0.05 if is_number else 0.5))
    yield "nonlinear", NetworkMember.title, network
    yield "nonlinear", Trees.title, partial(trees, head)
    yield "nonlinear", Neighbours.title, partial(neighbours, head)
    if has_classes and history:
        yield "last", Transitions.title, Transitions


def _mlp() -> MLP:
    return MLP(1, (64, 64), activation="swish", layer_norm=False, precision="float32")


def network() -> Member:
    rule = Adam(0.004, square_decay=0.99)
    return NetworkMember(_mlp(), rule, 1 / 6, early_steps=2.0, decay=100.0)


def trees(head: Head) -> Member:
    if head.outputs == 1 and not head.has_dispersion:  # a label of two tells least
        return Trees(256, steps=1 / 256, early_steps=0.35, step_size=0.2, penalty=6.0)
    penalty = 30.0 if head.has_dispersion else 1.0
    return Trees(256, steps=1 / 256, early_steps=0.25, step_size=0.3, penalty=penalty)


def neighbours(head: Head) -> Member:
    if head.outputs > 1:
        return Neighbours(REPLAYED_ROWS, sharpness=10.0, prior=0.05, step_size=0.3)
    return Neighbours(4096, sharpness=3.0, prior=1.0, step_size=0.1)


def forecasting_members() -> Iterator[tuple[str, Member]]:
    yield "pooled", GroupedKalman("pooled Kalman", Kalman(0.0, 5.0, 0.02), is_by_series=False)
    yield "own", GroupedKalman("each series' Kalman", Kalman(1e-7, 4.0, 0.003), is_by_series=True)
    rule = Adam(0.003, square_decay=0.99)
    for member in (
        NetworkMember(
            _mlp(),
            rule,
            1 / 8,
            early_steps=4.0,
            decay=500.0,
            least_decay=0.1,
            gain=1.0,
            averaging=0.02,
        ),
        Trees(128, steps=1 / 512, early_steps=0.1, step_size=0.15, penalty=100.0, huber=2.0),
    ):
        member.standing.trial = 0  # one series' luck says nothing of the next
        yield "nonlinear", member


def linear_members(is_number: bool) -> Iterator[Entry]:
    drifts, variance = ((1e-9, 3e-6, 2e-4), 0.03) if is_number else ((1e-6, 2e-5, 3e-3), 0.04)
    names = "steady Kalman", "drifting Kalman", "quick Kalman"
    filters = partial(KalmanFilters, dict(zip(names, drifts, strict=True)), variance)
    yield "linear", KalmanFilters.title, partial(filters, ACTIVE_FEATURES)
    broad = DiagonalKalman(1e-8, 0.003) if is_number else DiagonalKalman(1e-5, 0.02)
    for name, rule, sees_levels in [
        ("AutoK1 on the columns", AutoK1(), True),
        ("diagonal Kalman on the columns", DiagonalKalman(broad.drift, 0.2), True),
        ("diagonal Kalman on everything", broad, False),
    ]:
        yield "linear", name, partial(LinearMember, name, rule, sees_levels)


def check_rule(rule: Any) -> None:
    name = type(rule).__name__
    if not isinstance(rule, Rule):
        raise InputError(f"rule must be a supervised rule such as nx.IDBD(), not {rule!r:.60}.")
    if any(isinstance(setting, tuple) for setting in vars(rule).values()):
        raise InputError(f"This model builds its own features, so give {name} single numbers.")
    require_supervised(rule, compile_rule(rule, 1).reads)
