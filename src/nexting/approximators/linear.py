"""w·x, whose gradient is x itself."""

from functools import cache

from nexting.approximators.base import Approximator
from nexting.compiler.jit import inline
from nexting.compiler.rows import Row, inner
from nexting.compiler.sparse import Floats, Indices
from nexting.state import array


class LinearFunction(Approximator):
    """For dense and sparse rows of any width. It holds nothing, so all learners share one."""

    scratch: Floats = array(2, "scratch")
    gradients: Floats = array(2, "gradient")

    def __init__(self) -> None:
        super().__init__(outputs=1, scratch=0, width=0)

    @inline
    def forward(self, w: Floats, state: Row, scratch: Floats, outputs: Floats, t: int) -> None:
        outputs[0] = inner(state, w)

    @inline
    def block_value(self, w: Floats, first: int, indices: Indices, values: Floats) -> float:
        """For a sparse row whose features are numbered from `first`."""
        return float(inner((indices, values), w[first:]))

    @inline
    def gradient(
        self, w: Floats, state: Row, scratch: Floats, slopes: Floats, buffer: Floats
    ) -> Row:
        """Its callers have one output, and so a slope of 1."""
        return state


linear_function = cache(LinearFunction)
