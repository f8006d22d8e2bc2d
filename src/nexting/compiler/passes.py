"""Emits a program as SIMD passes over the weights, as its plan lays them out."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from numba import types

from nexting.compiler.arithmetic import GROUPS
from nexting.compiler.lanes import INT64, Lanes, loop
from nexting.compiler.plans import plan
from nexting.compiler.program import REDUCTIONS, Program


class Arguments(NamedTuple):
    """Those of a compiled program: two counts, addresses, and one float."""

    signals: Any  # float64, in the program's order
    settings: Any  # float64: the shared numbers, and then the constants
    state: Any
    stride: Any  # from one row of the state to the next
    n: Any  # how many weights take part
    first_input: Any
    second_input: Any
    upcoming: Any  # n numbers are fetched into the cache from here, which need not be valid
    groups: Any  # from `step.group_table`
    first_signal: Any  # which is most often waited for, and so does not go through memory


KINDS = (*[types.int64] * (len(Arguments._fields) - 1), types.float64)


class Reduction:
    """A sum or a maximum, in two parts that take turns, so that no block waits for the last."""

    def __init__(self, lanes: Lanes, op: str) -> None:
        self.lanes = lanes
        self.combine: Any = lanes.add if op == "sum" else lanes.maximum
        self.neutral = 0.0 if op == "sum" else -math.inf
        self.parts = [lanes.accumulator(self.neutral) for _ in range(2)]

    def add(self, i: Any, added: Callable[[Any], Any]) -> None:
        """For the block at i. `added` gives a part with that block's terms in it."""
        builder = self.lanes.builder
        older, newer = map(builder.load, self.parts)
        for value, part in zip((newer, added(older)), self.parts, strict=True):
            builder.store(value, part)

    def result(self, scalars: Lanes) -> Any:
        whole = self.combine(*map(self.lanes.builder.load, self.parts))
        return scalars.splat(self.lanes.reduce(whole, self.combine))


class Passes:
    """Emits one update. What all weights share is computed once, and always in float64."""

    reduction = Reduction

    def __init__(self, builder: Any, program: Program, dtype: Any, given: Arguments) -> None:
        self.builder, self.program, self.given, self.plan = builder, program, given, plan(program)
        self.lanes, self.scalars = Lanes(builder, dtype), Lanes(builder, count=1)
        self.common: dict[int, Any] = {}
        self.size = self.lanes.accumulator()  # Σ|w|

    def emit(self) -> Any:
        """Returns Σ|w| for the first field, from which the caller can tell divergence."""
        nodes, scalars = self.program.nodes, self.scalars
        for number, summed in enumerate(self.plan.rounds):
            self._emit_common()
            common = {k: self.spread(value) for k, value in self.common.items()}
            totals = [self.reduction(self.lanes, nodes[k].op) for k in summed]
            self.each_block(partial(self._emit_block, number, common, totals))
            for k, total in zip(summed, totals, strict=True):
                if self.program.varies[k]:
                    self._emit_group_sums(self._row(self.plan.kept[k][1]), str(nodes[k].source))
                else:
                    self.common[k] = total.result(scalars)
        for place, k in enumerate(self.program.shared):
            scalars.store(self.common[k], *self.number_at(self.given.settings, place))
        return self.finish(self.builder.load(self.size))

    # These say that the lanes hold neighbouring weights of one run.

    def each_block(self, body: Callable[[Any, Any], None]) -> None:
        self.lanes.each_block(self.given.n, body)

    def spread(self, common: Any) -> Any:
        return self.lanes.splat(self.lanes.first(common))

    def weights_at(self, i: Any) -> Any:
        return self.lanes.positions(i)

    def signal(self, place: int) -> Any:
        if place == 0:
            return self.scalars.splat(self.given.first_signal)
        return self.scalars.load(*self.number_at(self.given.signals, place))

    def look_ahead(self, i: Any) -> None:
        self.lanes.prefetch(self.lanes.pointer(self.given.upcoming), i)

    def finish(self, sizes: Any) -> Any:
        return self.lanes.reduce(sizes)

    def number_at(self, address: Any, place: int) -> tuple[Any, Any]:
        return self.scalars.pointer(address), INT64(place * self.scalars.count)

    def _emit_common(self) -> None:
        program = self.program
        for k, (op, args, source) in enumerate(program.nodes):
            ready = op not in REDUCTIONS and all(arg in self.common for arg in args)
            if k in self.common or program.varies[k] or not ready:
                continue
            if op == "signal":
                self.common[k] = self.signal(program.signals.index(str(source)))
            elif op in ("shared", "constant"):
                place = int(source) + len(program.shared) * (op == "constant")
                self.common[k] = self.scalars.load(*self.number_at(self.given.settings, place))
            else:
                self.common[k] = self._operation(self.scalars, k, self.common.__getitem__)

    def _operation(self, lanes: Lanes, k: int, value: Callable[[int], Any]) -> Any:
        op, args, _ = self.program.nodes[k]
        if (place := self.plan.fused.get(k)) is None:
            return getattr(lanes, op)(*map(value, args))
        (a, b), c = map(value, self.program.nodes[args[place]].args), value(args[1 - place])
        if op == "subtract":
            a, c = (lanes.negative(a), c) if place else (a, lanes.negative(c))
        return lanes.multiply_add(a, b, c)

    def _row(self, row: int) -> Any:
        return self.lanes.pointer(self.given.state, self.builder.mul(self.given.stride, INT64(row)))

    def _emit_block(self, number: int, common: Any, totals: list[Any], i: Any, mask: Any) -> None:
        """Rows of state are padded to whole blocks, so only inputs are loaded with the mask."""
        lanes, program = self.lanes, self.program
        known = dict(common)

        def value(k: int) -> Any:
            if k not in known:
                stored_by, row = self.plan.kept.get(k, (len(self.plan.rounds), 0))
                known[k] = lanes.load(self._row(row), i) if stored_by < number else compute(k)
                if stored_by == number:
                    lanes.store(known[k], self._row(row), i)
            return known[k]

        def compute(k: int) -> Any:
            op, args, source = program.nodes[k]
            if op == "input":
                inputs = self.given.first_input, self.given.second_input
                return lanes.load(lanes.pointer(inputs[program.inputs.index(str(source))]), i, mask)
            if op in ("field", "vector"):
                return lanes.load(
                    self._row(int(source) + len(program.results) * (op == "vector")), i
                )
            if op == "uniform":
                return lanes.uniform(self.weights_at(i), *(self.common[arg] for arg in args))
            return self._operation(lanes, k, value)

        # No weight past the end has an input or a trace, so none is active.
        active = mask if program.active is None else value(program.active)

        def if_active(new: Any, old: Any) -> Any:
            return new if active is None else lanes.where(active, new, old)

        def term(k: int, neutral: float) -> Any:
            return if_active(value(program.nodes[k].args[0]), lanes.constant(neutral))

        def added(k: int, total: Reduction, part: Any) -> Any:
            if k not in self.plan.fused:
                return total.combine(part, term(k, total.neutral))
            factors = program.nodes[program.nodes[k].args[0]].args
            return if_active(lanes.multiply_add(*map(value, factors), part), part)

        if summed := self.plan.rounds[number]:
            for k, total in zip(summed, totals, strict=True):
                if program.varies[k]:
                    lanes.store(term(k, 0.0), self._row(self.plan.kept[k][1]), i)
                else:
                    total.add(i, partial(added, k, total))
            return
        if mask is None:
            self.look_ahead(i)
        results = [  # every load comes before any store
            if_active(value(k), lanes.load(self._row(row), i))
            for row, k in enumerate(program.results)
        ]
        for row in program.changed:
            lanes.store(results[row], self._row(row), i)
        lanes.accumulate(self.size, lanes.abs(results[0]))

    def _emit_group_sums(self, terms: Any, over: str) -> None:
        """Replace each term by the sum over its group, which may lie in several runs."""
        lanes, b, sums = self.lanes, self.builder, self._row(self.plan.rows - 1)
        table = b.inttoptr(self.given.groups, INT64.as_pointer())

        def word(k: Any, offset: int) -> Any:
            return b.load(b.gep(table, [b.add(k, INT64(offset))]))

        def add(run: Any, size: Any, place: Any) -> None:
            total = lanes.accumulator()
            lanes.each_block(
                size, lambda i, mask: lanes.accumulate(total, lanes.load(run, i, mask))
            )
            b.store(
                b.fadd(b.load(place), b.fptrunc(lanes.reduce(b.load(total)), lanes.element)), place
            )

        def spread(run: Any, size: Any, place: Any) -> None:
            lanes.each_block(size, partial(lanes.store, lanes.splat(b.load(place)), run))

        first, end = (word(INT64(GROUPS.index(over)), offset) for offset in (0, 1))
        for visit in lambda _, __, place: b.store(lanes.element(0), place), add, spread:
            with loop(b, first, end, 3) as k:
                visit(b.gep(terms, [word(k, 0)]), word(k, 1), b.gep(sums, [word(k, 2)]))
