"""Many value predictions from one stream. Sutton et al. (2011); Modayil et al. (2014)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.learners.choice import traces_for
from nexting.learners.inputs import Features, floats
from nexting.learners.value import ValueLearner
from nexting.learners.weights import Weights
from nexting.rules.compiled import needs_only_targets
from nexting.rules.contract import Rule
from nexting.rules.returns import MonteCarlo, NStepTD

SHORT_STEP = 1 << 21  # numbers in a step that is not worth sharing among threads


class Horde(ValueLearner):
    """Many value predictions over the same features, each with its own signal, discount and ratio.

    Args:
        rule: One rule for all, or a list of one kind with a rule for each, such as its own λ.
        features: A width, a feature map or a network. Each prediction has its own weights, unless
            the network has an output for each: then they share all but its last layer.
        predictions: How many there are, if neither the rules nor the network's outputs say so.
        record_every: Keep a `history`, with a snapshot after every so many steps.

    >>> horde = nx.Horde([nx.TD(0.1), nx.TD(0.1, trace_decay=0.9)], features=1)
    >>> values = horde.step_many([[1.0]] * 500, [[1.0, 3.0]] * 500, discounts=[0.5, 0.0])
    >>> horde.predict([1.0]).round(3)
    array([2., 3.])

    Sutton, Modayil, Delp, Degris, Pilarski, White and Precup (2011), "Horde: a scalable real-time
    architecture for learning knowledge from unsupervised sensorimotor interaction".
    """

    is_stacked = True

    def __init__(
        self,
        rule: Rule | Sequence[Rule],
        features: Features,
        predictions: int | None = None,
        record_every: int | None = None,
    ) -> None:
        is_listed, outputs = isinstance(rule, list | tuple), getattr(features, "outputs", 1)
        rules: Any = tuple(rule) if isinstance(rule, list | tuple) else (rule,)
        if predictions is None and (is_listed or outputs > 1):
            predictions = len(rules) if is_listed else outputs
        count = whole("predictions", predictions)
        if outputs not in (1, count) or (is_listed and len(rules) != count):
            given = f"{outputs} outputs" if outputs not in (1, count) else f"{len(rules)} rules"
            raise InputError(f"There are {count} predictions, but {given}.")
        if len(set(map(type, rules))) > 1:
            raise InputError("A Horde's rules may differ in their settings, but not in their kind.")
        if isinstance(rules[0], MonteCarlo | NStepTD):
            raise InputError("A Horde learns at every step, so it takes a rule such as nx.TD().")
        if outputs > 1 and rules.count(rules[0]) == len(rules) and needs_only_targets(rules[0]):
            core = Weights(rules[0], features)
        else:
            core = Weights(rules if is_listed else rule, features, count, supervised=False)
        super().__init__(rules if is_listed else rule, core, record_every)
        self.method = traces_for(core)

    def step(self, x: Any, signals: Any, discounts: Any, ratios: Any = 1.0) -> Floats:
        """As `ValueFunction.step`, with a signal for each prediction.

        `discounts` and `ratios` are each one number, or one for each prediction.
        """
        given = floats(signals, "signals"), floats(discounts, "discounts"), floats(ratios, "ratios")
        if given[0].shape != self.shape or {given[1].shape, given[2].shape} - {(), self.shape}:
            self._signals(None, *given)
        if self.core.size > SHORT_STEP:
            one_row = [each[None] if each.ndim else each for each in given]
            return self._step_many(self.inputs.check(x), *one_row).reshape(self.shape)
        with self.access.writing():
            self._convert_and_step(x, [each.reshape(-1) for each in given])
            if self.record_every:
                self._record(1)
            return self.method.values.copy()

    def step_many(self, X: Any, signals: Any, discounts: Any, ratios: Any = 1.0) -> Floats:
        """`step` for each row of X and of `signals`.

        `discounts` and `ratios` are like `signals`, or one row, one column or one number. A flat
        list of ratios may also have one for each row.
        """
        batch, ratios = self.inputs.unchecked(X), floats(ratios, "ratios")
        if ratios.shape == batch.shape[:1]:
            if ratios.shape == self.shape and np.ptp(ratios):
                raise InputError(
                    "These ratios could be for the rows or for the predictions. "
                    "Give them as one column, or as one row."
                )
            ratios = ratios[:, None]
        return self._step_many(batch, signals, discounts, ratios)
