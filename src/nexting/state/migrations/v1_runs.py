"""From format 1: the runs of `learn` and `anticipate`."""

from functools import partial
from typing import Any

from nexting.state.codec import Node


def _table_run(tag: str, fields: dict[str, Any]) -> Node:
    fields["schema"] = fields.pop("knowledge")
    fields["tracks_relevance"] = fields.pop("keeps_course")
    return Node(tag, fields)


MIGRATION = {
    "Knowledge": partial(Node, "Schema"),
    "Learning": partial(_table_run, "Learning"),
    "Anticipation": partial(_table_run, "Anticipation"),
}
