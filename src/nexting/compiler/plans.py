"""How a program is split into passes: one for each round of sums, and then the update.

Only the last pass writes state. What an earlier pass needs too is computed twice, which is quicker
than storing it, unless it is costly: those values wait in spare rows below the program's own.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

from nexting.compiler.program import REDUCTIONS, Program

COSTLY = ("exp", "log", "sqrt", "divide")


class Plan(NamedTuple):
    rounds: list[list[int]]  # the reductions that each pass makes; the last pass has none
    kept: dict[int, tuple[int, int]]  # for a costly node: the pass that stores it, and its row
    rows: int  # fields, then settings with a value for each weight, then spare rows
    fused: dict[int, int]  # for an addition or a sum: which argument is a product to round with it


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
    rows = first_row + len(kept) + bool(grouped)  # the last is for groups' sums
    return Plan(rounds, kept, rows, _fused(program))


def _fused(program: Program) -> dict[int, int]:
    """A product that nothing else uses joins its addition, unless it is outside that one's loop."""
    nodes, varies, fused = program.nodes, program.varies, {}
    uses = Counter([*program.results, *program.shared, program.active])
    for k in reversed(range(len(nodes))):
        uses.update(nodes[k].args if uses[k] or nodes[k].op in REDUCTIONS else ())
    for k, (op, args, source) in enumerate(nodes):
        if op in ("add", "subtract") or (op == "sum" and not source):
            for place, arg in reversed(list(enumerate(args))):
                is_beside = varies[arg] == (varies[k] or op == "sum")
                if nodes[arg].op == "multiply" and uses[arg] == 1 and is_beside:
                    fused[k] = place
    return fused
