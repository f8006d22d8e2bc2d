"""From format 1: what a model knew of its target."""

import numpy as np

from nexting.state.codec import Node
from nexting.state.migrations.v1_models.old import OldModel, node, only_record, records


def probability_head(old: OldModel) -> Node:
    labels, ones = float(old.layout["labels"]), old.layout["ones"]
    totals = {"series_ones": np.array([ones]), "series_totals": np.array([labels])}
    return node("ProbabilityHead", labels=int(labels), ones=ones, total=labels, **totals)


def number_head(old: OldModel) -> Node:
    past, calibration = old.past, only_record(old.parts["calibration"])
    (least, greatest), touches = past["bounds"], past["touches"]
    series = records(
        1,
        offset=past["offset"],
        jump=past["shift"],
        **{name: past[name] for name in ("farthest", "suspect", "run")},
        least=least,
        least_touches=touches[0],
        greatest=greatest,
        greatest_touches=touches[1],
        origin=0.0,
        scale=0.0,
        prediction=np.nan,
        error=0.0,
    )
    intervals = node(
        "Intervals",
        spreads=np.array([calibration["spread"]]),
        errors=np.array([calibration["errors"]]),
        multipliers=calibration["multipliers"][None],
        factors=np.ones((2, 25)),
        counts=np.zeros((2, 25)),
    )
    counts = {"labels": old.layout["labels"], "glitches": past["glitches"]}
    return node(
        "NumberHead", **counts, agreement=1.0, power=1.0, series=series, intervals=intervals
    )
