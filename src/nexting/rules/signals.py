"""What a rule's `update` may ask for, by naming it as a parameter."""

from nexting.compiler.structs import Struct

# These differ between weights.
INPUTS = (
    "x",  # ∂prediction/∂weight, in the example or the state being left
    "next_x",  # the same in the state arrived at
)


class Signals(Struct):
    """These are the same for all weights. The defaults describe a supervised example."""

    error: float  # target - prediction, or the TD error δ
    curvature: float = 1.0  # the loss's second derivative: 1 if squared, p(1 - p) if logistic
    t: float  # the number of updates before this one
    ratio: float = 1.0  # ρ = π/b, for the action that left x
    previous_discount: float  # γ, which arrived with x and decays a trace
    discount: float  # γ', which arrived with next_x
    reward: float
    value: float  # the prediction for x
    next_value: float  # and for next_x
    old_value: float  # the prediction for x from before the previous update


SIGNALS = tuple(Signals._layout.fields)
DEFAULTS = Signals().__getstate__()
SUPERVISED = frozenset({"x", "error", "curvature", "t", "ratio", "previous_discount"})
