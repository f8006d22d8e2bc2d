"""From format 1: a model's features."""

import numpy as np

from nexting.state.codec import Node
from nexting.state.migrations.v1_models.old import (
    HEAD,
    LAGS,
    OWN_INPUTS,
    OldModel,
    checked,
    moments,
    node,
    records,
)

TREND_RATES = 0.25, 0.06, 0.015
MOVEMENTS = "is_numeric missing last labelled trend usual seen level_power step_power change_power"
MOVEMENTS += " departure_power change_gain departure_gain"


def encoder(old: OldModel) -> Node:
    layout, signals, rows = old.layout, old.assembly["signals"], int(old.layout["rows"])
    memory = dict(
        zip(MOVEMENTS.split(), checked(signals["memory"], 13, len(old.kinds)), strict=True)
    )
    memory |= {name: memory[name][None] for name in ("last", "labelled", "trend", "usual")}
    memory["is_numeric"] = memory["is_numeric"] != 0
    history = node(
        "History",
        is_used=old.history,
        trend_rates=np.array(TREND_RATES),
        lags=checked(old.past["lags"], LAGS)[None],
        trends=old.past["trends"][None],
        levels=old.level,
        changes=old.change,
        lowest=np.array([old.past["lowest"]]),
        unknown=np.zeros(1, np.int64),
    )
    clock = node(
        "SeriesClock",
        intervals=np.zeros(32),
        is_open=np.zeros(2016, bool),
        times=np.full(1, np.nan),
        ticks=np.array([rows]),
    )
    places = np.r_[0, np.ones(len(OWN_INPUTS) - 1, np.int64), HEAD : HEAD + 64][: len(old.roles)]
    roles, owners = np.array(old.roles, np.int64), old.parts["relevance"]["owners"]
    inputs = records(
        places.size,
        place=places,
        owner=places.clip(1),
        role=roles,
        is_feature=False,
        period=0.0,
        width=0.0,
    )
    first = {kind: HEAD + j for j, kind in reversed(list(enumerate(old.kinds)))}
    return node(
        "Encoder",
        **{
            name: layout[name]
            for name in ("history_at", "movements_at", "contexts_at", "context_width")
        },
        rows=rows,
        is_rich=old.is_default,
        movement_count=layout["movements"],
        searched=old.fields["searched"],
        adoptions=old.fields["adoptions"],
        time_place=first.get("timestamp", -1),
        time_of_day_place=first.get("time of day", -1),
        history=history,
        movements=node("Movements", moments=moments(signals["moments"]), **memory),
        contexts=_contexts(old),
        clock=clock,
        owners=checked(owners, len(owners), 2, dtype=np.int64) + HEAD,
        inputs=inputs,
        tokens=np.zeros(len(old.kinds), np.int64),
    )


def _contexts(old: OldModel) -> Node:
    kept = old.assembly["contexts"]
    defined = kept["definitions"]
    recent = {name: defined[name] for name in ("surprise", "targets", "levels")}
    return node(
        "Contexts",
        least_rate=kept["least_rate"],
        filled=checked(kept["filled"], 1, dtype=np.int64)[0],
        definitions=defined["parts"],
        salts=defined["salt"],
        recent=records(len(defined), **recent)[None],
        table=kept["table"],
    )
