"""Turns a program into SIMD passes over the weights: one for each round of sums, then the update.

Only the last pass writes state. What an earlier pass needs too is computed twice, which is quicker
than storing it, unless it is costly: those values wait in spare rows below the rule's own.
"""

from functools import cache, partial
from typing import Any, NamedTuple

from nexting.compiler.lanes import INT64, Lanes, constant
from nexting.compiler.program import Program

COSTLY = ("exp", "log", "sqrt", "divide")


class Plan(NamedTuple):
    rounds: list[list[int]]  # the sums that each pass adds up; the last pass has none
    kept: dict[int, tuple[int, int]]  # for a costly node: the pass that stores it, and its row
    rows: int  # fields, then settings with a value for each weight, then spare rows


@cache
def plan(program: Program) -> Plan:
    nodes = program.nodes
    depth: list[int] = []  # how many rounds of sums come before a node is known
    for op, args, _ in nodes:
        depth.append(max((depth[arg] for arg in args), default=0) + (op == "sum"))
    sums = [k for k, node in enumerate(nodes) if node.op == "sum"]
    rounds = [[k for k in sums if depth[k] == r + 1] for r in range(max(depth) + 1)]

    first_row = len(program.results) + sum(node.op == "vector" for node in nodes)
    first_use: dict[int, int] = {}
    kept: dict[int, tuple[int, int]] = {}
    for number, summed in enumerate(rounds):
        waiting, seen = [nodes[k].args[0] for k in summed] or list(program.results), set()
        while waiting:
            if (k := waiting.pop()) in seen or not program.varies[k]:
                continue
            seen.add(k)
            if nodes[k].op in COSTLY and first_use.setdefault(k, number) < number:
                kept.setdefault(k, (first_use[k], first_row + len(kept)))
            else:
                waiting += nodes[k].args
    return Plan(rounds, kept, first_row + len(kept))


class Passes:
    """Emits one update. `given` has a step's arguments by name, as LLVM values."""

    def __init__(self, builder: Any, program: Program, given: dict[str, Any]) -> None:
        self.builder, self.program, self.given = builder, program, given
        self.lanes, self.plan = Lanes(builder, fuse=True), plan(program)
        self.shared: dict[int, Any] = {}  # the values that are the same for every weight

    def emit(self) -> Any:
        """Returns Σ|w|, from which the caller can tell divergence."""
        lanes, builder = self.lanes, self.builder
        for number, summed in enumerate(self.plan.rounds):
            self._emit_shared()
            totals = [lanes.accumulator() for _ in range(len(summed) or 1)]
            lanes.each_block(self.given["n"], partial(self._emit_block, number, totals))
            sums = [lanes.sum(builder.load(total)) for total in totals]
            self.shared.update(zip(summed, sums, strict=False))
        return lanes.first(sums[0])

    def _emit_shared(self) -> None:
        for k, (op, args, source) in enumerate(self.program.nodes):
            ready = op != "sum" and all(arg in self.shared for arg in args)
            if k in self.shared or self.program.varies[k] or not ready:
                continue
            if op == "constant":
                address = self.builder.gep(self.given["settings"], [INT64(source)])
                self.shared[k] = self.lanes.splat(self.builder.load(address))
            elif op == "signal":
                self.shared[k] = self.lanes.splat(self.given[str(source)])
            else:
                self.shared[k] = getattr(self.lanes, op)(*(self.shared[arg] for arg in args))

    def _row(self, row: Any) -> Any:
        offset = self.builder.mul(self.given["stride"], INT64(row))
        return self.builder.gep(self.given["state"], [offset])

    def _emit_block(self, number: int, totals: list[Any], i: Any, mask: Any) -> None:
        """Rows of state are padded to whole blocks, so only inputs need the mask."""
        lanes, program, known = self.lanes, self.program, dict(self.shared)

        def value(k: int) -> Any:
            if k in known:
                return known[k]
            op, args, source = program.nodes[k]
            stored_by, row = self.plan.kept.get(k, (len(self.plan.rounds), 0))
            if stored_by < number:
                known[k] = lanes.load(self._row(row), i)
            elif op == "input":
                known[k] = lanes.load(self.given[str(source)], i, mask)
            elif op in ("field", "vector"):
                above = len(program.results) if op == "vector" else 0
                known[k] = lanes.load(self._row(above + int(source)), i)
            else:
                known[k] = getattr(lanes, op)(*map(value, args))
            if stored_by == number:
                lanes.store(known[k], self._row(row), i)
            return known[k]

        if summed := self.plan.rounds[number]:
            for k, total in zip(summed, totals, strict=True):
                term = value(program.nodes[k].args[0])
                lanes.accumulate(total, lanes.where(value(program.active), term, constant(0.0)))
            return
        if mask is None:
            lanes.prefetch(self.given["upcoming"], i)
        results = [value(k) for k in program.results]  # every load comes before any store
        for row, (k, result) in enumerate(zip(program.results, results, strict=True)):
            if program.nodes[k].op != "field":
                lanes.store(result, self._row(row), i)
        lanes.accumulate(totals[0], lanes.abs(results[0]))
