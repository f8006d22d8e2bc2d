"""One of an agent's learned functions: its action values, its critic or its actor."""

from dataclasses import replace
from typing import Any

import numpy as np

from nexting.approximators.base import Architecture
from nexting.approximators.projection import Projected
from nexting.compiler.sparse import Floats
from nexting.control.heads import Blocks, DenseBlocks, Heads, NetworkHeads, SparseBlocks
from nexting.errors import InputError, whole
from nexting.learners.choice import ValueRule, for_sparse_rows, method_for, restored
from nexting.learners.inputs import Features, Inputs
from nexting.learners.inspection import Inspectable
from nexting.learners.returns import Returns
from nexting.learners.traces import Traces
from nexting.learners.weights import Weights
from nexting.locks import ReadWriteLock
from nexting.rules.contract import Rule
from nexting.rules.state import restore


class LearnedFunction(Inspectable):
    """It shows `weights`, `step_sizes` and `rule_state`: if linear, with a row for each output."""

    method: Returns | Traces
    heads: Heads
    shape, record_every = (), None

    def __init__(
        self,
        rule: ValueRule,
        features: Features,
        outputs: int,
        access: ReadWriteLock,
        is_actor: bool = False,
    ) -> None:
        self.rule, self.outputs, self.access = rule, outputs, access
        self.is_linear = not isinstance(features, Architecture)
        if isinstance(features, Architecture):
            features = Projected(replace(features, outputs=outputs))
        else:
            width = Inputs(features).width
            rule, features = _for_each_block(rule, width, outputs), width * outputs
        if is_actor:
            self._adopt(Traces(Weights([rule], features, supervised=False)))  # type: ignore[list-item]
        else:
            self._adopt(method_for(rule, features))

    def _adopt(self, method: Returns | Traces, entries: int = 0) -> None:
        self.method, self.core, self.inputs = method, method.core, method.core.inputs
        if not self.is_linear:
            self.heads = NetworkHeads(method, self.outputs)
        elif self.inputs.layout == "sparse":
            self.heads = SparseBlocks(method, self.outputs, entries)
        else:
            self.heads = DenseBlocks(method, self.outputs)

    def take_sparse_rows(self, entries: int) -> None:
        """Make room for so many entries, if its rule can skip the other weights."""
        old: Any = self.heads
        is_sparse = self.inputs.layout == "sparse"
        if self.inputs.layout == "dense" or (is_sparse and entries <= old.values.size):
            return
        kept = np.arange(old.count) if is_sparse else np.flatnonzero(old.values)
        method = self.method if is_sparse else for_sparse_rows(self.method)
        if isinstance(method, Returns):
            method.grow(entries)
        self._adopt(method, max(entries, kept.size))
        last = {"outputs": old.outputs, "indices": old.indices[kept], "values": old.values[kept]}
        self._go_on_from(last)

    def grow(self) -> None:
        """Make room for another state, if the method keeps them."""
        if self.method.is_full():
            self.method.grow(self.heads.values.size if isinstance(self.heads, SparseBlocks) else 0)

    def _go_on_from(self, last: dict[str, Any]) -> None:
        heads = self.heads
        if isinstance(heads, SparseBlocks):
            heads.count = len(last["indices"])
        restore("The last state", heads.fields(), last)
        if isinstance(heads, Blocks) and heads.count:
            whole("A feature of the last state", last["indices"].min(), 0)
            whole("A feature of the last state", last["indices"].max(), 0, heads.block - 1)

    @Inspectable.weights.setter  # type: ignore[attr-defined, untyped-decorator]
    def weights(self, values: Any) -> None:
        with self.access.writing():
            Inspectable.weights.fset(self, values)  # type: ignore[attr-defined]
            if isinstance(self.heads, NetworkHeads):
                self.heads.projection.is_ahead = False

    def _shown(self, stack: Floats) -> Floats:
        is_stacked = self.is_linear and self.outputs > 1 and stack.shape[1:] == (self.core.width,)
        return stack.reshape(self.outputs, -1) if is_stacked else stack[0]

    def saved(self) -> dict[str, Any]:
        last = {name: view.copy() for name, view in self.heads.fields().items()}
        fields = self.core.__getstate__()
        return {"core": fields, "method": self.method.__getstate__(), "last": last}

    def restore(self, saved: dict[str, Any]) -> None:
        """Take on what `saved` gave, in a function that was made with the same settings."""
        core = Weights.__new__(Weights)
        made = {name: getattr(self.core, name) for name in ("rule", "features", "supervised")}
        core.__setstate__(saved["core"] | made)
        method, last = restored(core, saved["method"]), saved["last"]
        if isinstance(method, Returns) != isinstance(self.method, Returns):
            raise ValueError("An agent's method does not suit its rule")
        entries = len(last.get("indices", ()))
        if isinstance(method, Returns):
            method.grow(entries)
        self._adopt(method, entries)
        self._go_on_from(last)


def _for_each_block(rule: Any, width: int, outputs: int) -> Any:
    """The rule, with any setting that has a value for each feature repeated for each output."""
    if isinstance(rule, ValueRule) and not isinstance(rule, Rule):
        return replace(rule, rule=_for_each_block(rule.rule, width, outputs))
    if not isinstance(rule, Rule):
        raise InputError(f"Expected a rule, such as nx.TD(), not {rule!r:.60}.")
    each = {k: v * outputs for k, v in vars(rule).items() if type(v) is tuple and len(v) == width}
    return replace(rule, **each) if each else rule
