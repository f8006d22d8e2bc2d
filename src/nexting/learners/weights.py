"""Approximators, with the rules' states that hold and train their weights."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from nexting.approximators.base import Approximator, Architecture
from nexting.approximators.linear import linear_function
from nexting.approximators.network import NO_DROPOUT
from nexting.compiler.generic import Generic
from nexting.compiler.jit import inline
from nexting.compiler.rows import Row, by_layout, for_prediction, is_valid
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats
from nexting.compiler.step import aligned, group_table
from nexting.errors import DivergenceError, InputError, NextingError, whole
from nexting.learners.inputs import Features, Inputs
from nexting.learners.packing import Packing
from nexting.rules.contract import Rule, require_supervised
from nexting.rules.state import NO_GROUPS, TOO_LARGE, AnyRuleState, RuleState, RuleState32, restore
from nexting.rules.tracing import UPDATED
from nexting.state import array
from nexting.state.shapes import Sizes

_no_packing = cache(lambda: Packing(0, 0))


class Weights(Generic):
    """The weights behind one or more predictions, which share their features.

    There is a state for each of `copies` of the rule, or for each rule in a list. Each has its own
    approximator, unless that has several outputs: then there is one, whose weights the first holds.
    """

    approximators: list[Approximator]
    rules: list[AnyRuleState]
    packing: Packing
    logistic: bool
    row_size: int  # or -1 once it has diverged, so that kernels refuse every row
    largest_square: float  # of a row's length
    largest_target: float
    outputs: Floats = array("predictions")  # scratch, like the next two
    slopes: Floats = array("outputs")
    memory: Floats = array("recurrent state")

    def __init__(
        self,
        rule: Rule | Sequence[Rule],
        features: Features,
        copies: int = 1,
        logistic: bool = False,
        supervised: bool = True,
    ) -> None:
        self.rule, self.features, self.inputs = rule, features, (inputs := Inputs(features))
        self.logistic, self.supervised, self.packing = logistic, supervised, _no_packing()
        self.width, self.row_size = inputs.width, inputs.row_size
        self.largest_square, self.largest_target = inputs.largest**2, inputs.largest_target
        rules: Any = rule if isinstance(rule, list | tuple) else [rule] * copies
        if isinstance(features, Architecture):
            kind = RuleState32 if inputs.precision == "float32" else RuleState
            groups, initial = group_table(features.groups()), features.initial_weights()
            self.rules = [kind(each, self.width, supervised, groups) for each in rules]
            count = len(rules) if features.outputs == 1 else 1
            self.approximators = [features.approximator() for _ in range(count)]
            for state in self.rules[:count]:
                state.rows[0, : self.width] = initial
        else:
            self.rules = [RuleState(each, self.width, supervised, NO_GROUPS) for each in rules]
            self.approximators = [linear_function()] * len(rules)
        can_skip = all(state.compiled.inactive.can_be_skipped for state in self.rules)
        if isinstance(features, Architecture) or not can_skip:
            inputs.layout = "dense"
        f = self.approximators[0]
        self.outputs, self.slopes = aligned(max(len(rules), f.outputs)), np.ones(f.outputs)
        self.memory = np.zeros(f.memory.size)
        self.size = len(rules) * self.rules[0].rows.size  # the numbers that a dense step touches
        self.specialize()

    @inline
    def accepts(self, x: Row) -> bool:
        return is_valid(x, self.row_size, self.largest_square)

    @inline
    def link(self, output: float) -> tuple[float, float]:
        """The prediction, and the curvature of the loss there."""
        if not self.logistic:
            return output, 1.0
        p = 1 / (1 + math.exp(-output))
        return p, p * (1 - p)

    @inline
    def predict(self, k: int, x: Row, memory: Floats, scratch: Floats, out: Floats) -> None:
        """Approximator k's predictions, from out[k] on. Only the last three arguments change."""
        f, w = self.approximators[k], self.rules[k].rows[0]
        f.forward(w, f.advance(w, x, memory), scratch, out[k:], NO_DROPOUT)
        for output in range(k, k + f.outputs):
            out[output] = self.link(out[output])[0]

    @inline
    def peek(self, x: Row, out: Floats) -> None:
        """Every prediction, in the approximators' own scratch, and so for one thread at a time."""
        for k in range(len(self.approximators)):
            f = self.approximators[k]
            copy(self.memory, f.memory)
            self.predict(k, x, self.memory, f.scratch[1], out)

    @inline
    def learn(self, state: Row, target: float) -> float:
        """Teach the one output. Returns its prediction from before, or NaN on divergence."""
        return _learn(state, self, target)

    @inline
    def learn_outputs(self, state: Row, targets: Floats, ratios: Any) -> bool:
        """Teach all of one approximator's outputs in one update. False on divergence.

        It leaves the predictions from before in `outputs`. The rule sees a single prediction: the
        outputs' component along their errors. So its error times its x is the gradient of the
        whole loss, in which `ratios` weight the outputs.
        """
        f, rule, slopes = self.approximators[0], self.rules[0], self.slopes
        f.forward(rule.rows[0], state, f.scratch[0], slopes, NO_DROPOUT)
        for k in range(f.outputs):
            self.outputs[k] = self.link(slopes[k])[0]
        if f.has_dropout:
            f.forward(rule.rows[0], state, f.scratch[0], slopes, rule.updates)
        square = weighted = 0.0
        for k in range(f.outputs):
            prediction, curvature = self.link(slopes[k])
            slopes[k] = for_prediction(ratios, k) * (targets[k] - prediction)
            square, weighted = square + slopes[k] ** 2, weighted + slopes[k] ** 2 * curvature
        error = math.sqrt(square)
        for k in range(f.outputs if square else 0):
            slopes[k] /= error
        return self.descend(state, error, weighted / square if square else 1.0)

    @inline
    def descend(self, state: Row, error: float, curvature: float) -> bool:
        """After a forward pass: one supervised update along `slopes`. False on divergence."""
        f, rule = self.approximators[0], self.rules[0]
        gradient = f.gradient(rule.rows[0], state, f.scratch[0], self.slopes, f.gradients[0])
        is_stable = rule.step(gradient, error, curvature) < TOO_LARGE
        self.renew(0, 1)
        return is_stable

    @inline
    def renew(self, k: int, end: int) -> None:
        """After rules k to end - 1 have updated approximator k."""
        f, rule = self.approximators[k], self.rules[k]
        f.testers.renew(f, rule.rows[0], (self.rules, k, end), rule.updates - 1)

    @property
    def updates(self) -> int:
        return self.rules[0].updates

    @property
    def columns(self) -> Any:
        """What puts the rules' columns in the order of the features."""
        return getattr(self.approximators[0], "columns", slice(None))

    def accept_sparse_rows(self) -> None:
        """Make room to pack them, and let any field that decays be left behind."""
        if self.packing is not _no_packing():
            return
        self.rules = [state.lazy() for state in self.rules]
        self.packing = Packing(len(self.rules[0].rows) * self.supervised, self.width)

    def restart(self) -> None:
        """Put a linear function back as it began, which is quicker than making another."""
        self.row_size = self.inputs.row_size
        for state in self.rules:
            state.restart()

    def require_stable(self) -> None:
        if self.row_size < 0:
            raise self.failure()

    def require_supervised(self) -> None:
        (state,) = self.rules
        require_supervised(state.rule, state.compiled.reads)
        if self.logistic and state.has_matrix:
            name = type(state.rule).__name__
            raise InputError(f"{name} is for squared loss. For logistic loss try Autostep or K1.")

    def failure(self) -> NextingError:
        """Why a kernel gave NaN for valid input."""
        with np.errstate(all="ignore"):
            if self.row_size >= 0 and np.abs(self.values()).sum(axis=1).max() < TOO_LARGE:
                return InputError("The prediction overflowed: the inputs are too large.")
        self.row_size, rule = -1, self.rules[0].rule
        step = max(state.updates for state in self.rules)
        return DivergenceError(
            f"{type(rule).__name__} diverged at step {step:,}. {rule.remedy} "
            "Autostep and nx.Regressor need no tuning.",
            step,
        )

    def values(self) -> Floats:
        """A copy of each approximator's weights."""
        held = self.rules[: len(self.approximators)]
        return np.array([state.rows[0, : self.width][self.columns] for state in held], np.float64)

    def set_values(self, values: Floats) -> None:
        for state, own in zip(self.rules, values, strict=False):
            state.rows[0, : self.width][self.columns] = own

    def check_shapes(self, given: Sizes | None = None) -> Sizes:
        return {}  # they were checked field by field

    def __getstate__(self) -> dict[str, Any]:
        own = [f.fields() for f in self.approximators]
        return {
            "rule": self.rule,
            "features": self.features,
            "logistic": self.logistic,
            "supervised": self.supervised,
            "updates": self.updates,
            "has_diverged": self.row_size < 0,
            "rules": [state.copied(self.columns) for state in self.rules],
            "approximators": [{name: view.copy() for name, view in f.items()} for f in own if f],
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        copies = whole("The number of rules", len(saved["rules"]))
        Weights.__init__(
            self, saved["rule"], saved["features"], copies, saved["logistic"], saved["supervised"]
        )
        if any(UPDATED in fields for fields in saved["rules"]):
            self.accept_sparse_rows()
        for state, fields in zip(self.rules, saved["rules"], strict=True):
            restore(type(state.rule).__name__, state.fields(), fields)
            state.updates = saved["updates"]
        own = [fields for f in self.approximators if (fields := f.fields())]
        for views, fields in zip(own, saved["approximators"], strict=True):
            restore(type(self.features).__name__, views, fields)
        if saved["has_diverged"]:
            self.row_size = -1


def _learn_dense(state: Row, core: Weights, target: float) -> float:
    f, rule, outputs = core.approximators[0], core.rules[0], core.outputs
    f.forward(rule.rows[0], state, f.scratch[0], outputs, NO_DROPOUT)
    before, curvature = core.link(outputs[0])
    prediction = before
    if f.has_dropout:
        f.forward(rule.rows[0], state, f.scratch[0], outputs, rule.updates)
        prediction, curvature = core.link(outputs[0])
    return before if core.descend(state, target - prediction, curvature) else math.nan


def _learn_sparse(state: Row, core: Weights, target: float) -> float:
    """Only a linear function takes sparse rows. Its weights are read once, as they are packed."""
    rule = core.rules[0]
    x, output = core.packing.pack(rule, state)
    prediction, curvature = core.link(output)
    rule.count(target - prediction, curvature)
    return prediction if core.packing.apply(rule, x) < TOO_LARGE else math.nan


_learn: Callable[..., float] = by_layout(_learn_dense, _learn_sparse)
