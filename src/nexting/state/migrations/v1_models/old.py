"""A model as format 1 kept it, and the helpers that read its arrays."""

from typing import Any

import numpy as np

from nexting.state.codec import Node
from nexting.state.shapes import require_shape

Fields = dict[str, Any]

LAGS, HEAD = 5, 2  # a row starts with the tick and the last target
STATISTICS = "count mean variance center scale low high age restarts"
HIDDEN, NUMBER, CATEGORY, PAST = range(4)
OWN_INPUTS = [HIDDEN] * 4 + [NUMBER] + [PAST] * 6


class OldModel:
    def __init__(self, fields: Fields, history: bool, horizon: int) -> None:
        self.fields, self.history, self.horizon = fields, history, horizon
        self.parts = parts = fields["parts"]
        self.assembly, self.mixture = parts["assembly"], parts["mixture"]
        self.layout = only_record(self.assembly["layout"])
        self.vote = only_record(self.mixture["vote"])
        self.past = only_record(self.assembly["history"]["past"])
        self.level, self.change = moments(self.assembly["history"]["moments"])[:, None]
        self.is_binary, self.is_default = fields["binary"], fields["rule"] is None
        self.has_fit = self.is_default and not self.is_binary
        self.kinds = [kind for _, kind in fields["columns"]]
        roles = [{"number": NUMBER, "category": CATEGORY}.get(kind, HIDDEN) for kind in self.kinds]
        self.roles = [*OWN_INPUTS, *roles[:64]] * self.is_default


def node(tag: str, /, **fields: Any) -> Node:
    return Node(tag, fields)


def records(count: int, /, **fields: Any) -> Any:
    """A table with these columns: of whole numbers or truths if given so, and else of floats."""
    dtype = np.dtype([(name, np.asarray(value).dtype) for name, value in fields.items()])
    table = np.zeros(count, dtype)
    for name, value in fields.items():
        table[name] = value
    return table


def checked(array: Any, *shape: int, dtype: Any = float) -> Any:
    require_shape("An array", array, shape, dtype)
    return array


def only_record(table: Any) -> Fields:
    """The fields of a table that has one record."""
    checked(table, 1, dtype=table.dtype)
    return {name: table[0][name] for name in table.dtype.names}


def moments(rows: Any) -> Any:
    names = STATISTICS.split()
    return records(rows.shape[1], **dict(zip(names, checked(rows, 9, rows.shape[1]), strict=True)))
