"""A rule with its state for some weights, as one object that kernels can step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.native import call
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import after, padded
from nexting.compiler.structs import Struct
from nexting.rules.compiled import CompiledRule, compile_rule
from nexting.rules.contract import MatrixRule, Rule
from nexting.rules.signals import Signals
from nexting.rules.tracing import UPDATED
from nexting.state import array, require_shape
from nexting.state.shapes import Sizes

TOO_LARGE = 1e100  # weights that add up to this have diverged
NO_GROUPS = np.zeros(0, np.int64)


def restore(owner: str, views: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    """Copy saved arrays into the views of the same names. A ValueError says if they do not fit."""
    if views.keys() != saved.keys():
        raise ValueError(f"{owner} was saved with the fields {[*saved]}, but now has {[*views]}")
    for name, view in views.items():
        require_shape(f"{owner}'s {name}", saved[name], view.shape, view.dtype)
        view[...] = saved[name]


class AnyRuleState(Struct):
    """`rows` has a padded row for each of the rule's fields, w first, and then any matrix.

    It is saved by the fields' names, whatever layout the compiler chooses.
    """

    width: int
    updates: int
    matrix_at: int  # the matrix's first row
    has_matrix: bool
    compiled: CompiledRule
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
        options = {"supervised": supervised, "has_groups": groups.size > 0, "lazy": lazy}
        self.compiled = compiled = compile_rule(rule, width, dtype=dtype.name, **options)
        self.rule, self.width, self.groups, self.signals = rule, width, groups, Signals()
        self.supervised, self.has_matrix = supervised, isinstance(rule, MatrixRule)
        self.names, self.matrix_at = compiled.names, len(compiled.names)
        self.rows = padded(compiled.height, width, dtype=dtype)
        self.settings = compiled.settings.copy()
        self._fill()

    def _fill(self) -> None:
        initial = self.compiled.initial
        for row, values in enumerate(initial[: len(initial) - self.has_matrix]):
            if values.size > 1 or values[0]:  # zeros take no memory until they are written
                self.rows[row, : self.width] = values
        if self.has_matrix:
            np.fill_diagonal(self.rows[self.matrix_at :], initial[-1])

    def restart(self) -> None:
        """Forget all that it has learned."""
        self.rows[:], self.settings[:], self.updates = 0, self.compiled.settings, 0
        self._fill()

    @inline
    def step(self, x: Floats, error: float, curvature: float) -> float:
        """One supervised update. Returns Σ|w|, from which the caller can tell divergence."""
        self.count(error, curvature)
        return self.apply(self.rows, self.width, x, x, after(x))

    @inline
    def count(self, error: float, curvature: float) -> None:
        """Set the signals for a supervised update, which `apply` is to make."""
        signals = self.signals
        signals.curvature, signals.t, self.updates = curvature, self.updates, self.updates + 1
        signals.error = error  # last, so that `apply` need not read it back

    @inline
    def apply(self, rows: Floats, n: int, x: Floats, next_x: Floats, upcoming: int) -> float:
        """Run the rule by `signals` on the first n columns of `rows`, or of a table like it.

        Meanwhile n numbers are fetched into the cache from the address `upcoming`.
        """
        given = self.signals, self.settings, rows, rows.shape[1], n, x, next_x
        return call(self.compiled.address, (*given, upcoming, self.groups, self.signals.error))

    @inline
    def reset(self, i: int, w: float) -> None:
        """Make weight i a new one, with this value."""
        rows, initial = self.rows, self.compiled.initial
        column = min(i, initial.shape[1] - 1)
        for row in range(self.matrix_at):
            rows[row, i] = initial[row, column] if row else w
        for j in range(self.width if self.has_matrix else 0):
            entry = initial[-1, column] if i == j else 0.0
            rows[self.matrix_at + i, j] = rows[self.matrix_at + j, i] = entry

    @inline
    def clear_traces(self, first: int, end: int) -> None:
        """Those of the weights in these columns."""
        for row in self.compiled.traces:
            self.rows[row, first:end] = 0.0

    def fields(self) -> dict[str, Floats]:
        """A view of each field and shared number by name, and of the `_matrix` if there is one."""
        views = {name: self.rows[row, : self.width] for row, name in enumerate(self.names)}
        views |= {name: self.settings[k, ...] for k, name in enumerate(self.compiled.shared)}
        if self.has_matrix:
            views["_matrix"] = self.rows[self.matrix_at :, : self.width]
        return views

    def copied(self, order: Any) -> dict[str, Floats]:
        """A copy of `fields`, with the weights taken in this order."""
        return {k: np.array(v[order] if v.ndim == 1 else v) for k, v in self.fields().items()}

    def current(self, order: Any) -> dict[str, Floats]:
        """Likewise, after any decay that weights have missed while they were skipped."""
        fields = self.copied(order)
        if (updated := fields.pop(UPDATED, None)) is not None:
            for name, rate in self.compiled.inactive.decays.items():
                fields[name] *= rate ** (self.updates - updated)
        return fields

    def step_sizes(self, order: Any) -> Floats:
        """For a matrix rule, the matrix's diagonal."""
        if self.has_matrix:
            return np.diagonal(self.fields()["_matrix"]).copy()
        sizes = self.rule.step_sizes_of(self.current(order), self.updates)
        return np.full(self.width, sizes, np.float64)

    def lazy(self) -> Self:
        """This state, in a form whose inactive weights can be skipped though they decay."""
        if not self.compiled.inactive.decays or UPDATED in self.names:
            return self
        lazy = type(self)(self.rule, self.width, self.supervised, self.groups, lazy=True)
        lazy.updates, updated = self.updates, np.full(self.width, float(self.updates))
        restore("A lazy state", lazy.fields(), self.fields() | {UPDATED: updated})
        return lazy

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
        return {"rule": self.rule, "updates": self.updates, "fields": self.copied(slice(None))}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        AnyRuleState.__init__(self, saved["rule"], len(saved["fields"]["w"]))
        self.updates = saved["updates"]
        restore(type(self.rule).__name__, self.fields(), saved["fields"])


class RuleState(AnyRuleState):
    """For weights and inputs in float64."""

    rows: Floats = array("rule rows", "padded width")


class RuleState32(AnyRuleState):
    """For weights and inputs in float32, which move through memory twice as fast."""

    rows: Floats = array("rule rows", "padded width", dtype=np.float32)
