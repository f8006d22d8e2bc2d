"""What a head does. It is a generalised linear model's link and loss, and the target's units."""

from typing import Any

from nexting.compiler.jit import inline
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.models.encoding.contexts import Contexts
from nexting.models.encoding.history import History
from nexting.models.example import Example

HUBER = 4.0  # errors count in full up to this many times the usual error


class Head(Struct):
    """Arrays of scores or means are flat, with `outputs` numbers for each example."""

    outputs: int = 1
    labels: int = 0
    is_full: bool = False  # it needs more outputs
    has_dispersion: bool = False  # whether the noise must be estimated, as the mean does not say
    moderation: float = 0.0  # a score of variance v counts for 1/√(1 + moderation × v) of itself
    score_per_unit: float = 1.0  # how far a score moves for each unit of the mean, at most
    pace: float = 1.0  # how much a label tells: less than 1 where one outcome is rare

    # How many features each context gives, with the target's history and without.
    context_widths = 0, 0
    least_context_rate = 0.03

    @virtual
    def locate(self, history: History, example: Example) -> None:
        """Set the example's units, and its first vote: that of a model which knows no column."""

    @virtual
    def encode(
        self, history: History, contexts: Contexts, c: int, i: int, example: Example, out: Floats
    ) -> None:
        """The features of context c, whose key has entry i."""

    @virtual
    def link(self, scores: Floats, means: Floats) -> None:
        """The mean at each score."""

    @virtual
    def unlink(self, means: Floats, scores: Floats) -> None:
        """The score at each mean."""

    @virtual
    def differentiate(self, targets: Floats, means: Floats, curvatures: Floats) -> None:
        """Turn means into errors, the loss's slopes downhill, and give its curvatures."""

    @virtual
    def absorb(self, history: History, example: Example, label: float) -> None:
        """Set the example's `y`, `target` and `is_glitch`, and add it to the history."""

    @virtual
    def weigh(self, example: Example, recent_power: float, usual_power: float) -> None:
        """Set the example's `limit` and `precision`, from the mean squares of past errors."""
        example.limit = example.precision = 1.0

    @inline
    def error(self, example: Example, voter: int) -> float:
        """The target less a vote. For classes, that is the label's chance taken from 1."""
        votes = example.votes[voter]
        return float(
            example.target - votes[0] if votes.size == 1 else 1 - votes[int(example.target)]
        )

    @virtual
    def compare(self, example: Example, first: int, residuals: Floats) -> None:
        """For the votes from `first` on, residuals whose squares approximate the loss.

        The vote after those is their weighted mean.
        """

    @virtual
    def review(self, history: History, example: Example) -> None:
        """Learn from the final prediction's error."""

    @virtual
    def report(self, history: History, example: Example, blend: Floats, out: Floats) -> None:
        """The prediction as a user gets it. `blend` asks for an interval."""

    @virtual
    def weigh_parts(self, example: Example, parts: Floats) -> float:
        """Turn each part of the target's score into the loss that it saved. Returns the loss."""
        return 0.0

    @inline
    def slope(self, score: float, example: Example) -> tuple[float, float]:
        """The error and the curvature at one score, for a head with one output."""
        given = local(4, example.x)
        given[0], given[1] = score, example.target
        self.link(given[:1], given[2:3])
        self.differentiate(given[1:2], given[2:3], given[3:])
        return given[2], given[3]

    def describe(self) -> dict[str, Any]:
        return {"targets": self.labels, "wild_targets": 0}
