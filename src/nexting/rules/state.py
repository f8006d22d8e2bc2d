"""A rule with its state for some weights, as one object that kernels can step."""

from typing import Any

import numpy as np

from nexting.compiler.contract import MatrixRule, Rule
from nexting.compiler.jit import inline
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import run_step, step_of
from nexting.compiler.structs import Struct
from nexting.state import array, require_shape
from nexting.state.shapes import Sizes


class RuleState(Struct):
    """`rows` has a padded row for each of the rule's fields, w first, and then any matrix.

    It is saved by the fields' names, whatever layout the compiler chooses.
    """

    width: int
    updates: int
    address: int
    matrix_at: int  # the matrix's first row
    settings: Floats = array("rule settings")
    rows: Floats = array("rule rows", "padded width")

    def __init__(self, rule: Rule, width: int) -> None:
        self.rule, self.width = rule, width
        self.address, self.settings, self.rows, self.names, *_ = step_of(rule, width)
        self.matrix_at = len(self.names)

    @inline
    def step(self, x: Floats, error: float, curvature: float) -> float:
        """One supervised update. Returns Σ|w|, from which the caller can tell divergence."""
        t, self.updates = self.updates, self.updates + 1
        return run_step(self.address, self.settings, self.rows, x, self.width, error, curvature, t)

    def fields(self) -> dict[str, Floats]:
        """A view of each field by name, and of the `_matrix` if there is one."""
        views = {name: self.rows[row, : self.width] for row, name in enumerate(self.names)}
        if isinstance(self.rule, MatrixRule):
            views["_matrix"] = self.rows[self.matrix_at :, : self.width]
        return views

    def widened(self, width: int, places: Indices) -> "RuleState":
        """With these weights moved to `places`, among fresh ones."""
        wider, old = RuleState(self.rule, width), self.fields()
        wider.updates = self.updates
        for name, values in wider.fields().items():
            values[np.ix_(*[places] * values.ndim)] = old[name]
        return wider

    def check_shapes(self, given: Sizes | None = None) -> Sizes:
        return {}  # they were checked field by field

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: values.copy() for name, values in self.fields().items()}
        return {"rule": self.rule, "updates": self.updates, "fields": fields}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        RuleState.__init__(self, saved["rule"], len(saved["fields"]["w"]))
        self.updates, name = saved["updates"], type(self.rule).__name__
        if (fields := self.fields()).keys() != saved["fields"].keys():
            raise ValueError(
                f"{name} was saved with the fields {[*saved['fields']]}, but now has {[*fields]}"
            )
        for field, values in fields.items():
            require_shape(f"{name}'s {field}", saved["fields"][field], values.shape)
            values[...] = saved["fields"][field]
