"""A rule with its state for some weights, as one object that kernels can step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.native import call
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import after, padded
from nexting.compiler.structs import Struct
from nexting.rules.compiled import compile_rule
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.signals import Signals
from nexting.state import array, require_shape
from nexting.state.shapes import Sizes

TOO_LARGE = 1e100  # weights that add up to this have diverged
NO_GROUPS = np.zeros(0, np.int64)


class AnyRuleState(Struct):
    """`rows` has a padded row for each of the rule's fields, w first, and then any matrix.

    It is saved by the fields' names, whatever layout the compiler chooses.
    """

    width: int
    updates: int
    address: int
    matrix_at: int  # the matrix's first row
    signals: Signals
    settings: Floats = array("rule settings")
    groups: Indices = array("rule groups", dtype=np.int64)
    if TYPE_CHECKING:
        rows = np.zeros(0)

    def __init__(
        self,
        rule: Rule,
        width: int,
        supervised: bool = True,
        groups: Indices = NO_GROUPS,
        lazy: bool = False,
    ) -> None:
        """`groups` is a `group_table`. `tracing.trace` describes `supervised` and `lazy`."""
        dtype = self.arrays["rows"].dtype
        self.compiled = compiled = compile_rule(
            rule,
            width,
            supervised=supervised,
            dtype=dtype.name,
            has_groups=groups.size > 0,
            lazy=lazy,
        )
        self.rule, self.width, self.groups, self.signals = rule, width, groups, Signals()
        self.address, self.settings = compiled.address, compiled.settings.copy()
        self.names, self.matrix_at = compiled.names, len(compiled.names)
        self.rows = padded(compiled.height, width, dtype=dtype)
        for row, values in enumerate(compiled.initial):
            if type(values) is not float or values:  # zeros take no memory until they are written
                self.rows[row, :width] = values
        if isinstance(rule, MatrixRule):
            np.fill_diagonal(self.rows[self.matrix_at :], rule.diagonal())

    @inline
    def step(self, x: Floats, error: float, curvature: float) -> float:
        """One supervised update. Returns Σ|w|, from which the caller can tell divergence."""
        signals = self.signals
        signals.error, signals.curvature, signals.t = error, curvature, self.updates
        self.updates += 1
        return self.apply(self.rows, self.width, x, x, after(x))

    @inline
    def apply(self, rows: Floats, n: int, x: Floats, next_x: Floats, upcoming: int) -> float:
        """Run the rule by `signals` on the first n columns of `rows`, or of a table like it.

        Meanwhile n numbers are fetched into the cache from the address `upcoming`.
        """
        given = self.signals, self.settings, rows, rows.shape[1], n, x, next_x
        return call(self.address, (*given, upcoming, self.groups))

    def fields(self) -> dict[str, Floats]:
        """A view of each field and shared number by name, and of the `_matrix` if there is one."""
        views = {name: self.rows[row, : self.width] for row, name in enumerate(self.names)}
        views |= {name: self.settings[k, ...] for k, name in enumerate(self.compiled.shared)}
        if isinstance(self.rule, MatrixRule):
            views["_matrix"] = self.rows[self.matrix_at :, : self.width]
        return views

    def set_fields(self, saved: Mapping[str, Any]) -> None:
        """Take on values like those of `fields`, or raise a ValueError."""
        name = type(self.rule).__name__
        if (fields := self.fields()).keys() != saved.keys():
            raise ValueError(
                f"{name} was saved with the fields {[*saved]}, but now has {[*fields]}"
            )
        for field, values in fields.items():
            require_shape(f"{name}'s {field}", saved[field], values.shape, values.dtype)
            values[...] = saved[field]

    def widened(self, width: int, places: Indices) -> Self:
        """With these weights moved to `places`, among fresh ones."""
        wider, old = type(self)(self.rule, width), self.fields()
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
        AnyRuleState.__init__(self, saved["rule"], len(saved["fields"]["w"]))
        self.updates = saved["updates"]
        self.set_fields(saved["fields"])


class RuleState(AnyRuleState):
    """For weights and inputs in float64."""

    rows: Floats = array("rule rows", "padded width")


class RuleState32(AnyRuleState):
    """For weights and inputs in float32, which move through memory twice as fast."""

    rows: Floats = array("rule rows", "padded width", dtype=np.float32)
