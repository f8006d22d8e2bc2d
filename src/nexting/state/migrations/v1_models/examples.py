"""From format 1: a model's recent rows, and those that wait for their labels."""

from typing import Any

import numpy as np

from nexting.state.codec import Node
from nexting.state.migrations.v1_models.old import (
    HEAD,
    LAGS,
    OWN_INPUTS,
    OldModel,
    checked,
    node,
    records,
)

LABEL, SERIES = 2, 3  # among the inputs


def buffer(old: OldModel, written: int) -> Node:
    """The journal's rows serve the search. They have no baseline, and so no weight."""
    lines = old.parts["journal"]["lines"]
    checked(lines, 4096 * old.is_default, HEAD + min(len(old.kinds), 64) + 1)
    inputs = _inputs_of(old, np.roll(lines[:, :-1], -written * (written > 4096), axis=0))
    if old.is_default:
        inputs[:, LABEL], inputs[:, SERIES] = (
            np.roll(lines[:, -1], -written * (written > 4096)),
            0,
        )
    encoding = records(0, input=0, is_indicator=False, value=0.0, owner=0, center=0.0, gain=0.0)
    return node(
        "ReplayBuffer",
        limit=16_384 * old.is_default,
        count=min(written, len(lines)),
        latest=min(written, len(lines)) - 1,
        inputs=inputs,
        baselines=np.zeros((len(lines), 1), np.float32),
        targets=np.zeros(len(lines)),
        weights=np.zeros(len(lines)),
        encoding=encoding,
        edges=np.zeros((0, 255)),
    )


def slots(old: OldModel) -> Node:
    examples = old.parts["examples"]
    notes, count = examples["notes"], len(examples["notes"])
    rows = checked(examples["rows"], count, HEAD + len(old.kinds))
    offset = notes["offset"] if old.has_fit else np.full(count, old.past["offset"])
    start, unit, mean = notes["start"], notes["unit"], notes["mean"]
    with np.errstate(all="ignore"):
        shift = 0.0 if old.is_binary else np.nan_to_num((start - old.level["center"]) / unit)
    origins = records(
        count,
        series=0,
        tick=np.nan_to_num(rows[:, 0]).astype(np.int64) + old.horizon,
        steps=(np.arange(count) <= old.layout["rows"]).astype(np.int64),
        updates=-1,
        token_count=0,
        time=np.nan,
        offset=offset,
        start=start,
        unit=unit,
        center=notes["center"],
        shift=shift,
        gain=1.0,
        spread=notes["spread"],
    )
    first = 1 / (1 + np.exp(-notes["center"])) if old.is_binary else np.zeros(count)
    votes = [first, *notes["votes"].T[: 6 if old.is_default else 1], mean]
    votes += [
        mean + notes["gap"].clip(-1e5, 1e5),
        mean + notes["share"] * notes["gap"],
    ] * old.has_fit
    return node(
        "Slots",
        origins=origins,
        rows=rows,
        features=examples["features"],
        inputs=_inputs_of(old, rows),
        tokens=np.zeros((count, 0), np.int64),
        token_columns=np.zeros((count, 0), np.int64),
        lags=(notes["lags"] - offset[:, None])[:, [0] + [1] * (LAGS - 1)],
        votes=np.stack(votes, axis=1)[:, :, None],
    )


def _inputs_of(old: OldModel, rows: Any) -> Any:
    inputs = np.full((len(rows), len(old.roles)), np.nan)
    if old.is_default:
        inputs[:, :HEAD], inputs[:, len(OWN_INPUTS) :] = (rows[:, :HEAD], rows[:, HEAD : HEAD + 64])
    return inputs
