"""From format 1: `Linear`, `ValueFunction` and `Horde`."""

from functools import partial
from typing import Any

import numpy as np

from nexting.state.codec import Node
from nexting.state.shapes import require_shape

SWIFT_TRACES = ("z", "z_bar", "p", "u")


def _weights(fields: dict[str, Any]) -> Node:
    """Each field had a row for each prediction. The order of the columns moves to `_traces`."""
    stacks = fields.pop("fields")
    fields["rules"] = [
        dict(zip(stacks, rows, strict=True)) for rows in zip(*stacks.values(), strict=True)
    ]
    fields["approximators"] = []
    if (fields["rule"].tag, fields["rule"].own) == ("SwiftTD", False):
        for own in fields["rules"]:
            # D was kept in every weight, and was up to date in those that had a trace.
            require_shape("SwiftTD's D", own["D"], own["w"].shape)
            has_trace = np.any([own[name] != 0 for name in SWIFT_TRACES], axis=0)
            own["D"] = np.array(own["D"][has_trace.argmax()])
    return Node("Weights", fields)


def _traces(fields: dict[str, Any]) -> dict[str, Any]:
    core, life, previous = fields["core"].fields, fields["life"], fields["previous"]
    method = {"has_begun": fields["has_begun"]}
    if life is not None:
        order = core["order"]
        require_shape("The order of the columns", order, np.shape(previous)[:1], np.int64)
        method |= {"live": order[: len(life)], "life": life}
        previous = previous[np.argsort(order)]
    arrays = {name: fields[name] for name in ("last_discounts", "last_values")}
    return {
        "core": fields["core"],
        "method": method | {"last_step": arrays | {"previous": previous[None]}},
    }


def _returns(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(fields["waiting"], tuple):
        names = "starts", "indices", "values", "width"
        fields["waiting"] = dict(zip(names, fields["waiting"], strict=True))
    return {"core": fields.pop("core"), "method": fields}


def _learner(tag: str, fields: dict[str, Any]) -> Node:
    fields |= fields.pop("method", {})
    core = fields["core"] = fields["core"].fields
    rule = fields["rule"]
    if (rule.tag, rule.own, core["rule"].tag) == ("TD", False, "LMS"):  # which stood in for TD(0)
        core["rule"] = rule
        core["rules"][0]["z"] = np.zeros_like(core["rules"][0]["w"])
    core["supervised"] = "method" not in fields or "n" in fields["method"]
    return Node(tag, fields)


MIGRATION: dict[str, Any] = {
    "Weights": _weights,
    "Traces": _traces,
    "Returns": _returns,
    **{tag: partial(_learner, tag) for tag in ("Linear", "ValueFunction", "Horde")},
}
