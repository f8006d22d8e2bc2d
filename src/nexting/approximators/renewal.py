"""Renewing hidden units: what a way of doing it is, and how it runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nexting.compiler.arithmetic import Node, Tape, total
from nexting.compiler.jit import inline
from nexting.compiler.native import call
from nexting.compiler.plans import plan
from nexting.compiler.program import Program
from nexting.compiler.simd import copy
from nexting.compiler.sparse import Floats
from nexting.compiler.step import compile_program, padded
from nexting.compiler.structs import Struct
from nexting.errors import InputError, whole
from nexting.rules.settings import CheckedSettings, check_values, require_fields
from nexting.rules.tracing import recorded, requested
from nexting.state import array

# What an update may ask for besides t, the number of updates before this one.
MEASURES = (
    "activation",  # the unit's output, for the example that was just learned
    "outgoing",  # Σ|w| over the weights that lead from it
    "incoming",  # and over those that lead into it
    "age",  # its number of updates, this one included
)
ACTIVATION, OUTGOING, INCOMING, AGE, UTILITY = range(len(MEASURES) + 1)


@dataclass(frozen=True)
class Renewal(CheckedSettings):
    """A way to score hidden units, so that the least useful ones are replaced.

    A subclass is the arithmetic for one unit, as a `Rule` is for one weight. `initial` gives a
    unit's state, a NamedTuple whose first field is `utility`. `update(self, s, ...)` returns the
    next state. It can ask for `activation`, `outgoing`, `incoming`, `age` and `t`, and `total`
    sums over the layer.

    Args:
        replacement_rate: ρ, the share of a layer's mature units to replace after each update.
        maturity: A unit is mature once it has had more updates than this.

    >>> Unit = collections.namedtuple("Unit", "utility")
    >>> class OldestFirst(nx.Renewal):
    ...     def initial(self):
    ...         return Unit(0.0)
    ...     def update(self, s, age):
    ...         return Unit(-age)
    >>> model = nx.Linear(nx.LMS(), nx.MLP(1, (4,), renewal=OldestFirst(0.125, maturity=0)))
    >>> predictions = model.learn_many([[1.0]] * 100, [1.0] * 100)
    >>> np.sort(model.unit_state[0]["age"])
    array([0., 2., 4., 6.])
    """

    replacement_rate: float = 1e-4
    maturity: int = 100

    update: ClassVar[Callable[..., Any]]
    starts_at_median: ClassVar[bool] = False  # whether a new unit takes its layer's median utility

    def __post_init__(self) -> None:
        check_values(self)
        whole("maturity", self.maturity, 0)
        if tuple in map(type, vars(self).values()):
            raise InputError(f"Each of {type(self).__name__}'s settings must be one number.")

    def initial(self) -> Any:
        raise InputError(f"{type(self).__name__} needs an `initial` method.")


def renewal_of(setting: Any, default: type[Renewal]) -> Renewal | None:
    """What an architecture's `renewal` stands for."""
    if isinstance(setting, Renewal):
        return setting
    if isinstance(setting, bool) or not isinstance(setting, Real):
        raise InputError(f"renewal must be a rate or a nx.Renewal, not {setting!r:.60}.")
    return default(float(setting)) if setting else None


def trace_renewal(renewal: Renewal) -> tuple[Program, Floats, Any, set[str]]:
    """Its program, that one's constants, a new unit's state, and what its update asks for.

    The fields are `MEASURES` and then the state. The shared number is the replacements due.
    """
    require_fields(renewal)
    tape, initial = Tape(), renewal.initial()
    if getattr(initial, "_fields", ())[:1] != ("utility",) or not hasattr(renewal, "update"):
        raise InputError(
            f"{type(renewal).__name__} needs an `update` method, and an `initial` that "
            "returns a NamedTuple whose first field is `utility`."
        )
    rows = [tape.leaf("field", row) for row in range(UTILITY + len(initial))]
    rows[AGE] += 1
    offered = {name: Node("field", (), row) for row, name in enumerate(MEASURES)}
    given = requested(renewal.update, tape, offered | {"t": Node("signal", (), "t")})
    given |= {"age": rows[AGE]} if "age" in given else {}
    new = recorded(renewal.update, tape, type(initial)(*rows[UTILITY:]), given)
    with tape.recording():
        mature = total(rows[AGE] > renewal.maturity)
    due = tape.leaf("shared", 0) + renewal.replacement_rate * mature
    program = Program.of(tape, [*rows[:UTILITY], *new.values()], [due], signals=("t",))
    return program, np.array(tape.constants), initial, set(given)


class Tester(Struct):
    """One layer's units, with a row for each of `MEASURES` and then for each field of the state."""

    size: int
    maturity: int
    address: int
    starts_at_median: bool
    reads_outgoing: bool
    reads_incoming: bool
    settings: Floats = array("settings")  # the first is how many replacements are due
    initial: Floats = array("fields")
    rows: Floats = array("rows", "padded size")

    def __init__(self, renewal: Renewal, size: int) -> None:
        program, constants, initial, asked = trace_renewal(renewal)
        self.size, self.names, self.maturity = size, initial._fields, renewal.maturity
        self.starts_at_median = renewal.starts_at_median
        self.reads_outgoing, self.reads_incoming = "outgoing" in asked, "incoming" in asked
        self.address, self.settings = compile_program(program).address, np.r_[0.0, constants]
        self.initial, self.rows = np.array(initial, np.float64), padded(plan(program).rows, size)
        self.rows[UTILITY : UTILITY + len(initial), :size] = self.initial[:, None]

    @inline
    def update(self, t: int) -> int:
        """Score the units by the measures in `rows`. Returns how many replacements are due."""
        rows = self.rows
        call(
            self.address, (0, self.settings, rows, rows.shape[1], self.size, 0, 0, rows, 0, 1.0 * t)
        )
        if self.starts_at_median and self.settings[0] >= 1:
            copy(rows[ACTIVATION], rows[UTILITY])  # that row is free until the next update
            self.initial[0] = _median(rows[ACTIVATION, : self.size])
        return min(int(self.settings[0]), self.size)

    @inline
    def replace(self) -> int:
        """The least useful mature unit, now started afresh; or -1 if there is none."""
        rows, chosen, least = self.rows, -1, math.inf
        for i in range(self.size):
            if rows[UTILITY, i] < least and rows[AGE, i] > self.maturity:
                chosen, least = i, rows[UTILITY, i]
        if chosen >= 0:
            self.settings[0] -= 1
            rows[AGE, chosen] = 0
            for field in range(self.initial.size):
                rows[UTILITY + field, chosen] = self.initial[field]
        return chosen

    def fields(self) -> dict[str, Floats]:
        rows = enumerate(("age", *self.names), AGE)
        return {name: self.rows[k, : self.size] for k, name in rows} | {"_due": self.settings[:1]}


@inline
def _median(values: Floats) -> float:
    """The middle value, or the upper of two, by Hoare's selection. It reorders them."""
    low, high, middle = 0, values.size, values.size // 2
    while True:
        pivot, below, equal = values[(low + high) // 2], low, 0
        for i in range(low, high):  # with no branch to mispredict
            value = values[i]
            values[i], values[below] = values[below], value
            below, equal = below + (value < pivot), equal + (value == pivot)
        if middle < below:
            high = below
        elif middle < below + equal or pivot != pivot:
            return float(pivot)
        else:
            low = below
            for i in range(below, high):
                value = values[i]
                values[i], values[low] = values[low], value
                low += value == pivot


class NoTesters(Struct):
    """Stands in for `Testers` where nothing is renewed, so that none of it is compiled."""

    if TYPE_CHECKING:
        layers = [Tester(Renewal(), 0)]

    def __init__(self) -> None:
        self.layers = []

    @inline
    def renew(self, f: Any, w: Floats, rules: Any, t: int) -> None:
        pass


class Testers(NoTesters):
    layers: list[Tester]

    def __init__(self, layers: list[Tester]) -> None:
        self.layers = layers

    @inline
    def renew(self, f: Any, w: Floats, rules: Any, t: int) -> None:
        """After update t of the approximator f: score its units, and replace any that are due."""
        for k in range(len(self.layers)):
            f.measure(k, w, f.scratch[0], self.layers[k])
            for _ in range(self.layers[k].update(t)):
                unit = self.layers[k].replace()
                if unit >= 0:
                    f.renew(k, unit, rules, t)


@inline
def reset(rules: Any, i: int, w: float) -> None:
    """Make weight i a new one for every rule that trains it: a list, and a range within it."""
    states, first, end = rules
    for k in range(first, end):
        states[k].reset(i, w)
