"""The state of a session after each later event, as sparse features for a value function."""

from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.cowrie.events import DETAILS
from nexting.models.encoding.crosses import crossed

STEPS_LEARNED = 24  # of a session's events, so that an endless one costs no more than any other
PARTS = 8 + DETAILS  # of a step
PLACE = 2  # the part that counts the steps before it
ACTIVE = PARTS + 3  # features in a state
ROLES = np.array(
    [*range(PARTS - DETAILS), *[PARTS] * DETAILS, -1, -2, -3]
)  # details come in any order
QUICK = 3.0  # the value of the bias and of the event's kind, which have the furthest to move
LEAST_RISK = 1e-4


@inline
def write_step(session: Any, event: Any, step: Indices) -> None:
    """The kind of event, and then each thing that it is crossed with, or -1."""
    place = min(session["steps"], STEPS_LEARNED)
    for i, value in enumerate(
        (
            event["kind"],
            session["previous"],
            place,
            session["banner"],
            crossed(session["banner"], place),
            session["client"],
            session["address"],
            event["all_details"],
        )
    ):
        step[i] = value
    for i in range(DETAILS):
        step[PARTS - DETAILS + i] = event["details"][i]


def features(steps: Indices, first_risks: Floats, width: int) -> tuple[Indices, Floats]:
    """Each step's `ACTIVE` indices and values: its parts, the first risk, and a bias.

    The first risk, as log odds, has a weight for this kind of event and a weight for all kinds.
    """
    keys, values = np.zeros((len(steps), ACTIVE), np.int64), np.ones((len(steps), ACTIVE))
    keys[:, :PARTS], keys[:, PARTS] = crossed(steps, steps[:, :1]), steps[:, 0]
    values[:, :PARTS] = steps >= 0
    values[:, PARTS] = values[:, PARTS + 1] = log_odds(first_risks) / 2
    values[:, 0] = values[:, -1] = QUICK
    return crossed(keys + 1, ROLES) % width, values


def log_odds(risks: Floats) -> Floats:
    risks = risks.clip(LEAST_RISK, 1 - LEAST_RISK)
    return np.log(risks / (1 - risks))
