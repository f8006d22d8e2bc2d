"""From format 1: the ready-made models and `Standardizer`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nexting.state.codec import Node
from nexting.state.migrations.v1_models.encoder import encoder
from nexting.state.migrations.v1_models.examples import buffer, slots
from nexting.state.migrations.v1_models.heads import number_head, probability_head
from nexting.state.migrations.v1_models.members import stages
from nexting.state.migrations.v1_models.old import (
    Fields,
    OldModel,
    checked,
    moments,
    node,
    only_record,
)


def _standardizer(fields: Fields) -> Node:
    table = moments(fields["moments"])
    return Node("Standardizer", fields | {"moments": table, "features": table.size})


def _anticipator(fields: Fields) -> Node:
    fields["groups"] = fields.pop("outlooks")
    return Node("Anticipator", fields)


def _model(tag: str, fields: Fields) -> Node:
    old = fields.pop("forecaster").fields
    kinds: dict[Any, tuple[str, ...]] = {}
    for name, kind in old["columns"]:
        kinds[name] = (*kinds.get(name, ()), kind)
    reader = node(
        "ColumnReader",
        categories=frozenset(),
        reads_words=old["rule"] is None,
        verbatim=frozenset(name for name in kinds if "category" in kinds[name]),
        kinds=kinds,
        coded={},
        is_day_first={},
    )
    series = node("SeriesIndex", names=(), numbers={})
    predictor = _predictor(OldModel(old, fields["history"], fields["horizon"]))
    return Node(tag, fields | {"series": series, "reader": reader, "predictor": predictor})


def _predictor(old: OldModel) -> Node:
    parts, updates, columns = old.parts, int(old.vote["updates"]), len(old.kinds)
    written, due = checked(parts["journal"]["counts"], 2, dtype=np.int64).tolist()
    _, means, savings = checked(parts["relevance"]["tally"], 3, columns + 1)
    relevance = node(
        "Relevance",
        count=updates,
        loss=savings[-1],
        means=np.r_[0, 0, means[:-1]],
        savings=np.r_[0, 0, savings[:-1]],
        joint_savings=np.full(3, savings[:-1].clip(0).sum()),
    )
    return node(
        "Predictor",
        horizon=old.horizon,
        missing_targets=only_record(parts["status"])["missing_targets"],
        mean_weight=1.0,
        search_at=due + updates - written if old.is_default else 1 << 62,
        rule=old.fields["rule"],
        time=None,
        uses_history=old.history,
        columns=old.fields["columns"],
        encoder=encoder(old),
        head=probability_head(old) if old.is_binary else number_head(old),
        ensemble=node("Ensemble", updates=updates, stages=stages(old), buffer=buffer(old, written)),
        slots=slots(old),
        relevance=relevance,
    )


MIGRATION: dict[str, Callable[[Fields], Node]] = {
    "Anticipator": _anticipator,
    "Outlook": partial(Node, "ComingAverages"),
    "Standardizer": _standardizer,
    "Regressor": partial(_model, "Regressor"),
    "Classifier": partial(_model, "Classifier"),
}
