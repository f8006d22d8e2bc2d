"""Turns a program into SIMD passes over the weights: one for each round of sums, then the update.

Only the last pass writes state. What an earlier pass needs too is computed twice, which is quicker
than storing it, unless it is costly: those values wait in spare rows below the program's own.
"""

import math
from functools import cache, partial
from typing import Any, NamedTuple

from numba import types

from nexting.compiler.arithmetic import GROUPS
from nexting.compiler.lanes import INT64, Lanes, loop
from nexting.compiler.program import REDUCTIONS, Program

COSTLY = ("exp", "log", "sqrt", "divide")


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


class Plan(NamedTuple):
    rounds: list[list[int]]  # the reductions that each pass makes; the last pass has none
    kept: dict[int, tuple[int, int]]  # for a costly node: the pass that stores it, and its row
    rows: int  # fields, then settings with a value for each weight, then spare rows


@cache
def plan(program: Program) -> Plan:
    nodes = program.nodes
    depth: list[int] = []  # how many rounds of sums come before a node is known
    for op, args, _ in nodes:
        depth.append(max((depth[arg] for arg in args), default=0) + (op in REDUCTIONS))
    sums = [k for k, node in enumerate(nodes) if node.op in REDUCTIONS]
    rounds = [[k for k in sums if depth[k] == r + 1] for r in range(max(depth) + 1)]

    first_row = len(program.results) + sum(node.op == "vector" for node in nodes)
    grouped = [k for k in sums if program.varies[k]]
    kept = {k: (depth[k] - 1, first_row + place) for place, k in enumerate(grouped)}
    first_use: dict[int, int] = {}
    for number, summed in enumerate(rounds):
        waiting, seen = [nodes[k].args[0] for k in summed] or list(program.results), set(grouped)
        while waiting:
            if (k := waiting.pop()) in seen or not program.varies[k]:
                continue
            seen.add(k)
            if nodes[k].op in COSTLY and first_use.setdefault(k, number) < number:
                kept.setdefault(k, (first_use[k], first_row + len(kept)))
            else:
                waiting += nodes[k].args
    return Plan(rounds, kept, first_row + len(kept) + bool(grouped))  # the last for groups' sums


class Reduction:
    """A sum or a maximum, in two parts that take turns, so that no block waits for the last."""

    def __init__(self, lanes: Lanes, op: str) -> None:
        self.lanes = lanes
        self.combine, self.neutral = (lanes.add, 0.0) if op == "sum" else (lanes.maximum, -math.inf)
        self.parts = [lanes.accumulator(self.neutral) for _ in range(2)]

    def add(self, term: Any) -> None:
        builder = self.lanes.builder
        older, newer = map(builder.load, self.parts)
        for value, part in zip((newer, self.combine(older, term)), self.parts, strict=True):
            builder.store(value, part)

    def result(self) -> Any:
        whole = self.combine(*map(self.lanes.builder.load, self.parts))
        return self.lanes.reduce(whole, self.combine)


class Passes:
    """Emits one update. What all weights share is computed once, and always in float64."""

    def __init__(self, builder: Any, program: Program, dtype: Any, given: Arguments) -> None:
        self.builder, self.program, self.given, self.plan = builder, program, given, plan(program)
        self.lanes = Lanes(builder, dtype, fuse=True)
        self.scalars = Lanes(builder, fuse=True, count=1)
        self.common: dict[int, Any] = {}
        self.size = self.lanes.accumulator()  # Σ|w|

    def emit(self) -> Any:
        """Returns Σ|w| for the first field, from which the caller can tell divergence."""
        lanes, nodes = self.lanes, self.program.nodes
        for number, summed in enumerate(self.plan.rounds):
            self._emit_common()
            common = {k: lanes.splat(lanes.first(value)) for k, value in self.common.items()}
            totals = [Reduction(lanes, nodes[k].op) for k in summed]
            lanes.each_block(self.given.n, partial(self._emit_block, number, common, totals))
            for k, total in zip(summed, totals, strict=True):
                if self.program.varies[k]:
                    self._emit_group_sums(self._row(self.plan.kept[k][1]), str(nodes[k].source))
                else:
                    self.common[k] = self.scalars.splat(total.result())
        for place, k in enumerate(self.program.shared):
            self.scalars.store(
                self.common[k], self.scalars.pointer(self.given.settings), INT64(place)
            )
        return lanes.reduce(self.builder.load(self.size))

    def _emit_common(self) -> None:
        program, scalars, given = self.program, self.scalars, self.given
        for k, (op, args, source) in enumerate(program.nodes):
            ready = op not in REDUCTIONS and all(arg in self.common for arg in args)
            if k in self.common or program.varies[k] or not ready:
                continue
            if op == "signal" and source == program.signals[0]:
                self.common[k] = scalars.splat(given.first_signal)
            elif op == "signal":
                place = program.signals.index(str(source))
                self.common[k] = scalars.load(scalars.pointer(given.signals), INT64(place))
            elif op in ("shared", "constant"):
                place = int(source) + len(program.shared) * (op == "constant")
                self.common[k] = scalars.load(scalars.pointer(given.settings), INT64(place))
            else:
                self.common[k] = getattr(scalars, op)(*(self.common[arg] for arg in args))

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
                return lanes.uniform(i, *(lanes.first(self.common[arg]) for arg in args))
            return getattr(lanes, op)(*map(value, args))

        # No weight past the end has an input or a trace, so none is active.
        active = mask if program.active is None else value(program.active)

        def if_active(new: Any, old: Any) -> Any:
            return new if active is None else lanes.where(active, new, old)

        if summed := self.plan.rounds[number]:
            for k, total in zip(summed, totals, strict=True):
                term = if_active(value(program.nodes[k].args[0]), lanes.constant(total.neutral))
                if program.varies[k]:
                    lanes.store(term, self._row(self.plan.kept[k][1]), i)
                else:
                    total.add(term)
            return
        if mask is None:
            lanes.prefetch(lanes.pointer(self.given.upcoming), i)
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
