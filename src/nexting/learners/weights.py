"""A rule's state for every weight: in the engine's layout while it runs, by name when saved."""

from typing import Any

import numpy as np

from nexting.approximators.mlp import MLP
from nexting.approximators.network import Network
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import padded
from nexting.errors import DivergenceError, InputError, NextingError, StateError
from nexting.learners.inputs import Features, Inputs
from nexting.learners.loops.supervised import (
    INPUT_SIZE,
    LOGISTIC,
    UPDATES,
    predict_rows,
    sparse_workspace,
)
from nexting.rules.compiled import compile_rule
from nexting.rules.contract import MatrixRule, Rule, require_supervised
from nexting.rules.state import TOO_LARGE
from nexting.rules.steps import step_of
from nexting.state import Saveable


class Weights(Saveable):
    """The weights of `copies` predictions, which share a rule and features."""

    def __init__(
        self,
        rule: Rule,
        features: Features,
        copies: int = 1,
        logistic: bool = False,
        supervised: bool = True,
    ) -> None:
        self.rule, self.features, self.inputs = rule, features, Inputs(features)
        self.width, self.supervised = self.inputs.width, supervised
        self.address, settings, fresh, self.names, self.rows, self.reads = step_of(
            rule, self.width, supervised
        )
        self.control = np.array([*settings, self.inputs.row_size, self.rows, logistic, 0])
        self.network = None
        if isinstance(features, MLP):
            if (features.outputs, features.precision) != (1, "float64"):
                raise InputError("This learner takes a network with one output, in float64.")
            network = Network(features)
            self.network = network, network.scratch(), padded(2, self.width), np.ones(2)
            fresh[0, : self.width] = features.initial_weights()
        can_skip, decays, *_ = compile_rule(rule, self.width, supervised=supervised).inactive
        if self.network is not None or decays or not can_skip:
            self.inputs.layout = "dense"
        self.states = fresh[None]
        if copies > 1:
            self.states = padded(copies, *fresh.shape)
            self.states[:] = fresh
        self.state = self.states[0]
        # Which feature each column holds, once sparse traces have moved the live ones to the front.
        self.order: Indices | None = None
        self._table: Any = None

    @property
    def updates(self) -> int:
        return int(self.control[UPDATES])

    @property
    def has_diverged(self) -> bool:
        return bool(self.control[INPUT_SIZE] < 0)

    def require_stable(self) -> None:
        if self.has_diverged:
            raise self.failure()

    def require_supervised(self) -> None:
        name = type(self.rule).__name__
        require_supervised(self.rule, self.reads)
        if self.control[LOGISTIC] and isinstance(self.rule, MatrixRule):
            raise InputError(f"{name} is for squared loss. For logistic loss try Autostep or K1.")

    def work(self, rows: Any) -> Any:
        """The workspace that supervised kernels need for rows in this layout."""
        if not isinstance(rows, tuple):
            return self.network
        if self._table is None:
            self._table = sparse_workspace(self.state)
        return self._table

    def predict_many(self, X: Any, out: Floats) -> None:
        predict_rows(self.control, self.state, self.work(X), X, out.reshape(-1))

    def row(self, row: int) -> Floats:
        """A copy of one row of every prediction's state, in the order of the features."""
        if self.order is None:
            return self.states[:, row, : self.width].copy()
        values = np.empty((len(self.states), self.width))
        values[:, self.order] = self.states[:, row, : self.width]
        return values

    def step_sizes(self) -> Floats:
        """For a matrix rule, the matrix's diagonal."""
        if isinstance(self.rule, MatrixRule):
            return np.diagonal(self.states[:, len(self.names) :], axis1=1, axis2=2).copy()
        rule = self.rule.with_arrays()
        s = type(rule.initial())(*map(self.row, range(len(self.names))))
        return np.full(s.w.shape, rule.step_sizes(s, self.updates), np.float64)

    def failure(self) -> NextingError:
        """Why a kernel gave NaN for valid input."""
        with np.errstate(all="ignore"):
            if not self.has_diverged and np.abs(self.states[:, 0]).sum(axis=1).max() < TOO_LARGE:
                return InputError("The prediction overflowed: the inputs are too large.")
        self.control[INPUT_SIZE] = -1  # kernels now refuse every row
        return DivergenceError(
            f"{type(self.rule).__name__} diverged at step {self.updates:,}. {self.rule.remedy} "
            "Autostep and nx.Regressor need no tuning.",
            self.updates,
        )

    def __getstate__(self) -> dict[str, Any]:
        saved = {name: self.row(row) for row, name in enumerate(self.names)}
        if isinstance(self.rule, MatrixRule):
            saved["_matrix"] = self.states[:, len(self.names) :, : self.width].copy()
        return {
            "rule": self.rule,
            "features": self.features,
            "logistic": bool(self.control[LOGISTIC]),
            "supervised": self.supervised,
            "updates": self.updates,
            "has_diverged": self.has_diverged,
            "order": self.order,
            "fields": saved,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        fields = saved["fields"]
        Weights.__init__(
            self,
            saved["rule"],
            saved["features"],
            len(fields["w"]),
            saved["logistic"],
            saved["supervised"],
        )
        if set(self.names) != fields.keys() - {"_matrix"}:
            raise StateError(
                f"{type(self.rule).__name__} was saved with the fields {list(fields)}, "
                f"but now has {list(self.names)}."
            )
        self.control[UPDATES], self.order = saved["updates"], saved["order"]
        if saved["has_diverged"]:
            self.control[INPUT_SIZE] = -1
        for row, name in enumerate(self.names):
            self.states[:, row, : self.width] = fields[name]
        if "_matrix" in fields:
            self.states[:, len(self.names) :, : self.width] = fields["_matrix"]
        if self.order is not None:
            self.states[:, :, : self.width] = self.states[:, :, self.order]
