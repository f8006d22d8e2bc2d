"""What a rule does to a weight that has no input, found by algebra on its recorded update.

Sparse rows may skip such a weight only if that is known to change nothing. Each value is
simplified to a product of a known number and some unknowns, which is enough to tell.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.arithmetic import UFUNCS, Node, Tape
from nexting.compiler.program import REDUCTIONS


class Product(NamedTuple):
    coefficient: Any  # a number, or one for each weight
    unknowns: tuple[int, ...] = ()

    @property
    def is_zero(self) -> bool:
        value = self.coefficient
        return not (value.any() if type(value) is np.ndarray else value)

    @property
    def key(self) -> tuple[Any, tuple[int, ...]]:
        value = self.coefficient
        is_plain = isinstance(value, float) and value == value
        return value if is_plain else np.asarray(value, float).tobytes(), self.unknowns


ZERO = Product(0.0)


class Fading(NamedTuple):
    """A step shrinks a trace by at least `rate`, times the discount and ratio where marked."""

    rate: float
    by_discount: bool
    by_ratio: bool


class Algebra:
    """Simplifies a tape's nodes. Equal expressions get the same unknown, in any of its calls."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.unknowns: dict[Any, int] = {}

    def simplified(self, zeros: Collection[int] = ()) -> list[Product]:
        """Each node's value, when the leaves numbered in `zeros` are 0."""
        values: list[Product] = []
        with np.errstate(all="ignore"):
            for k, node in enumerate(self.tape.nodes):
                args = [values[arg] for arg in node.args]
                value = ZERO if k in zeros else self._known(node, args) or self.unknown(node, args)
                values.append(ZERO if value.is_zero else value)
        return values

    def unknown(self, node: Node, args: Sequence[Product] = ()) -> Product:
        key = node.op, node.source, *(arg.key for arg in args)
        return Product(1.0, (self.unknowns.setdefault(key, len(self.unknowns)),))

    def _known(self, node: Node, args: list[Product]) -> Product | None:
        match node.op, args:
            case "constant", _:
                return Product(self.tape.constants[int(node.source)])
            case "vector", _:
                return Product(self.tape.vectors[int(node.source)])
            case "multiply" | "divide" | "logical_and", [a, b] if a.is_zero:
                return ZERO
            case "multiply" | "logical_and", [a, b] if b.is_zero:
                return ZERO
            case "multiply", [a, b]:
                return Product(
                    a.coefficient * b.coefficient, tuple(sorted(a.unknowns + b.unknowns))
                )
            case "divide", [a, b] if not b.unknowns:
                return Product(np.divide(a.coefficient, b.coefficient), a.unknowns)
            case "negative", [a]:
                return Product(-a.coefficient, a.unknowns)
            case "add" | "subtract", [a, b] if a.is_zero or b.is_zero or a.unknowns == b.unknowns:
                both = getattr(np, node.op)(a.coefficient, b.coefficient)
                return Product(both, a.unknowns or b.unknowns)
            case "where", [condition, a, b] if condition.is_zero or a.key == b.key:
                return b
            case "where", [condition, a, b] if condition.key == Product(1.0).key:
                return a
            case op, _ if op in UFUNCS and not any(arg.unknowns for arg in args):
                return Product(1.0 * getattr(np, op)(*(arg.coefficient for arg in args)))
        return None


class Inactive(NamedTuple):
    can_be_skipped: bool
    decays: dict[str, Any]  # fields that are multiplied by a fixed number, and so can catch up
    fading: Fading
    keeps_traces: bool  # whether anything depends on the old traces, or their discount


def analyze(tape: Tape, old: dict[str, int], new: dict[str, int], traces: Collection[str]) -> Any:
    """`old` and `new` give the nodes of each field's value before and after the update."""
    algebra, nodes = Algebra(tape), list(tape.nodes)
    inputs = {k for k, node in enumerate(nodes) if node.op == "input"}
    by_weight = [name for name, k in old.items() if nodes[k].op == "field"]
    old_traces = {old[name] for name in traces}
    own_traces = [name for name in traces if name in by_weight]

    idle = algebra.simplified(inputs | {old[name] for name in own_traces})
    decays, can_be_skipped = {}, True
    for name in by_weight:
        before, after = idle[old[name]], idle[new[name]]
        if after.key != before.key:
            decays[name] = after.coefficient
            # Predictions read w, so it cannot be left behind.
            is_decay = after.is_zero or after.unknowns == before.unknowns
            can_be_skipped &= is_decay and name != "w" and name not in traces
    for op, args, source in nodes:
        if op in REDUCTIONS:
            can_be_skipped &= op == "sum" and not source and idle[args[0]].is_zero

    fading, without_input = (
        Fading(0.0, True, True),
        algebra.simplified(inputs) if own_traces else [],
    )
    for name in own_traces:
        one = _fading(algebra, without_input[old[name]], without_input[new[name]])
        fading = Fading(max(fading.rate, one.rate), *map(min, fading[1:], one[1:]))

    carried = {k for k, node in enumerate(nodes) if node.source == "previous_discount"}
    keeps_traces = bool(old_traces or carried)
    if keeps_traces:
        usual, cleared = algebra.simplified(), algebra.simplified(old_traces | carried)
        keeps_traces = any(usual[k].key != cleared[k].key for k in new.values())
    return Inactive(can_be_skipped, decays if can_be_skipped else {}, fading, keeps_traces)


def _fading(algebra: Algebra, before: Product, after: Product) -> Fading:
    if after.is_zero:
        return Fading(0.0, True, True)
    previous_discount, discount, ratio = (
        algebra.unknown(Node("signal", (), name)).unknowns
        for name in ("previous_discount", "discount", "ratio")
    )
    for by_discount in (), previous_discount, discount:
        for by_ratio in (), ratio:
            if after.unknowns == tuple(sorted(before.unknowns + by_discount + by_ratio)):
                rate = float(np.abs(after.coefficient).max())
                return Fading(rate, bool(by_discount), bool(by_ratio))
    return Fading(1.0, False, False)  # nothing is known, so the trace is never dropped
