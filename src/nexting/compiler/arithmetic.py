"""The arithmetic that rules are written in.

A rule's `update` is called once, on `Symbol`s, which record what is done to them. Each back end
then runs that record. On plain numbers and NumPy arrays the same functions simply compute.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from nexting.errors import InputError


class Node(NamedTuple):
    """One recorded operation. `args` number earlier nodes; `source` says what a leaf reads."""

    op: str
    args: tuple[int, ...] = ()
    source: int | str = ""


COMPARISONS = ("less", "less_equal", "equal", "not_equal")
TRUTHS = (*COMPARISONS, "logical_and", "logical_or", "logical_not")

UFUNCS = (
    *TRUTHS, "add", "subtract", "multiply", "divide", "negative", "abs", "floor", "exp", "log",
    "sqrt", "maximum", "minimum",
)  # fmt: skip
GROUPS = ("unit", "layer")  # what a sum can be over, besides all the weights

_RECORDING: ContextVar["Tape | None"] = ContextVar("recording", default=None)


class Tape:
    """The operations so far. Numbers are kept apart, so all settings share one compiled form."""

    def __init__(self, has_groups: bool = False) -> None:
        self.has_groups = has_groups  # if not, all the weights are one unit and one layer
        self.nodes: dict[Node, int] = {}
        self.constants: list[float] = []
        self.vectors: list[np.ndarray] = []  # settings with one value for each weight

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _RECORDING.set(self)
        try:
            yield
        finally:
            _RECORDING.reset(token)

    def add(self, node: Node) -> "Symbol":
        return Symbol(self, self.nodes.setdefault(node, len(self.nodes)), node.op in TRUTHS)

    def leaf(self, op: str, source: int | str) -> Any:
        return self.add(Node(op, (), source))

    def number(self, value: Any) -> "Symbol":
        if isinstance(value, Symbol):
            return self.apply("where", value, 1.0, 0.0) if value.is_truth else value
        if type(value) not in (int, float) and np.ndim(value):
            self.vectors.append(np.asarray(value, np.float64))
            return self.add(Node("vector", source=len(self.vectors) - 1))
        self.constants.append(float(value))
        return self.add(Node("constant", source=len(self.constants) - 1))

    def truth(self, value: Any) -> "Symbol":
        is_truth = isinstance(value, Symbol) and value.is_truth
        return cast(Symbol, value) if is_truth else self.apply("not_equal", value, 0.0)

    def apply(self, op: str, *args: Any, source: str = "") -> "Symbol":
        truths = len(args) if op.startswith("logical") else op == "where"
        symbols = [*map(self.truth, args[:truths]), *map(self.number, args[truths:])]
        return self.add(Node(op, tuple([symbol.index for symbol in symbols]), source))


def _operator(op: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Symbol", *other: Any) -> "Symbol":
        return self.tape.apply(op, *other, self) if reflected else self.tape.apply(op, self, *other)

    return method


class Symbol:
    """Stands for a number that is known only when the rule runs."""

    def __init__(self, tape: Tape, index: int, is_truth: bool) -> None:
        self.tape, self.index, self.is_truth = tape, index, is_truth

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", reflected=True)
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")
    __invert__, __neg__, __abs__ = _operator("logical_not"), _operator("negative"), _operator("abs")

    def __pow__(self, power: Any) -> Any:
        if isinstance(power, int | float) and power in range(-16, 17):
            whole = int(power)
            return 1 / self**-whole if whole < 0 else self * self ** (whole - 1) if whole else 1.0
        return _power(self, power)

    def __rpow__(self, base: Any) -> Any:
        return _power(base, self)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        """NumPy's functions of one weight, and its operators with an array on the left."""
        name = {"absolute": "abs"}.get(ufunc.__name__, ufunc.__name__)
        if name == "power" and method == "__call__":
            return self ** args[1] if args[0] is self else _power(*args)
        if name.startswith("greater"):
            name, args = name.replace("greater", "less"), args[::-1]
        if method != "__call__" or options or name not in UFUNCS:
            self._refuse()
        return self.tape.apply(name, *args)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "A rule's update runs on many weights at once, so it cannot use `if`, `and`, `max`, "
            "`min`, `math` or NumPy's sums on their values. Use where, &, maximum, minimum, "
            "total, exp, log and sqrt from nexting.rules."
        )

    __bool__ = __float__ = __array__ = __array_function__ = __matmul__ = _refuse


def _apply(op: str, *args: Any) -> float:
    for arg in args:
        if isinstance(arg, Symbol):
            return cast(float, arg.tape.apply(op, *args))
    with np.errstate(all="ignore"):
        return cast(float, getattr(np, op)(*args)[()])


def exp(x: float) -> float:
    return _apply("exp", x)


def log(x: float) -> float:
    return _apply("log", x)


def sqrt(x: float) -> float:
    return _apply("sqrt", x)


def where(condition: bool, if_true: float, if_false: float) -> float:
    """One of two values. Both are computed, and the other one may be infinite or NaN."""
    return _apply("where", condition, if_true, if_false)


def maximum(a: float, b: float) -> float:
    return _apply("maximum", a, b)


def minimum(a: float, b: float) -> float:
    return _apply("minimum", a, b)


def _power(base: Any, exponent: Any) -> float:
    """With the right sign for a base below zero, and 0⁰ = 1."""
    size = where(exponent == 0, 1, exp(log(abs(base)) * exponent))
    odd = exponent - 2 * np.floor(exponent / 2)
    return where(base < 0, where(odd == 0, size, where(odd == 1, -size, math.nan)), size)


def total(x: float, over: str | None = None) -> float:
    """Σ over all the weights, or `over` those of a weight's own "unit" or "layer".

    A unit's weights are those that lead into it, with its bias. A linear model is one unit.
    """
    if over not in (None, *GROUPS):
        raise InputError(f'A total can be over "unit" or "layer", not {over!r}.')
    if not (tape := _RECORDING.get()):
        return _apply("sum", x)
    # Even a constant is added once for each weight.
    return cast(float, tape.apply("sum", x, source=over if over and tape.has_groups else ""))


def largest(x: float) -> float:
    """The maximum over all the weights."""
    tape = _RECORDING.get()
    return cast(float, tape.apply("max", x)) if tape else _apply("max", x)


def normal(t: float, seed: float = 0) -> float:
    """For each weight, its own N(0, 1) number, which the whole numbers t and `seed` fix."""
    tape: Any = _RECORDING.get()
    u, v = (tape.apply("uniform", t, 2 * seed + k) for k in (0, 1))
    angle, sine = math.pi * (v - 0.5), 0.0
    for n in range(11, 0, -2):  # Taylor's series
        sine = (-1) ** (n // 2) / math.factorial(n) + sine * angle * angle
    return sqrt(-2 * log(u)) * sine * cast(float, angle)  # Box and Muller
