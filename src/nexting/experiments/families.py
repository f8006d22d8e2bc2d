"""Candidates whose rules are one program with other numbers, and so can step together."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.experiments.candidates import Candidate
from nexting.experiments.lessons import Encoding
from nexting.rules.tracing import Traced


class Family:
    """Its arrays have a first axis of settings. `numbers` are their places among the candidates."""

    def __init__(
        self,
        numbers: Sequence[int],
        candidates: Sequence[Candidate],
        traced: Sequence[Traced],
        width: int,
        initial_weights: Any,
    ) -> None:
        self.numbers, self.candidates, self.width = list(numbers), candidates, width
        self.traced, self.initial_weights = traced, initial_weights
        self.program, self.encoding = traced[0].program, Encoding.of(candidates[0])
        self.names = [*traced[0].fields, *traced[0].shared]

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def constants(self) -> Floats:
        return np.array([each.constants for each in self.traced])

    @cached_property
    def vectors(self) -> Floats:
        """Settings × the settings that have a value for each weight × weights."""
        return np.array([each.vectors for each in self.traced])

    @cached_property
    def shared(self) -> Floats:
        """The first values of the numbers that all weights share."""
        return np.array([[*each.shared.values()] for each in self.traced], np.float64)

    @cached_property
    def fields(self) -> Floats:
        """The first state: settings × fields × weights."""
        fields = np.empty((len(self), len(self.traced[0].fields), self.width))
        for own, each in zip(fields, self.traced, strict=True):
            for row, value in enumerate(each.fields.values()):
                own[row] = value
        if self.initial_weights is not None:
            fields[:, 0] = self.initial_weights
        return fields

    def step_sizes(self, parts: Sequence[Floats], t: int) -> Floats:
        """Given each field as settings × seeds × weights, and then each shared number likewise."""
        state, shape = dict(zip(self.names, parts, strict=True)), parts[0].shape
        if type(self.candidates[0].rule).__module__.startswith("nexting."):  # all at once
            fields = {name: np.ascontiguousarray(values) for name, values in state.items()}
            with np.errstate(all="ignore"):  # some runs may have diverged
                return np.broadcast_to(self._all_rules.step_sizes(self._record(**fields), t), shape)
        sizes, shared = np.empty(shape), self.traced[0].shared
        for run in np.ndindex(shape[:2]):
            own = {k: v[run][0] if k in shared else v[run].copy() for k, v in state.items()}
            sizes[run] = self.candidates[run[0]].rule.step_sizes_of(own, t)
        return sizes

    @cached_property
    def _record(self) -> Any:
        return type(self.candidates[0].rule.with_arrays().initial())

    @cached_property
    def _all_rules(self) -> Any:
        """One rule, whose numbers are arrays of settings × 1 × weights."""
        rules = [candidate.rule for candidate in self.candidates]
        twin = copy.copy(rules[0])
        for name, value in vars(twin).items():
            if isinstance(value, int | float | tuple):
                values = np.broadcast_arrays(*(np.atleast_2d(vars(each)[name]) for each in rules))
                vars(twin)[name] = np.array(values)
        return twin
