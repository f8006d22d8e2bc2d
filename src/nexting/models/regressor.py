"""The ready-made model for a numeric target."""

from typing import Any

from nexting.compiler.sparse import Floats
from nexting.models.encoding.columns import read_row
from nexting.models.intervals import blend_for
from nexting.models.model import NO_LABEL, PREDICT, Model


class Regressor(Model):
    """Predicts a number from a stream of rows, with nothing to tune.

    Rows may hold numbers, text and times, in any units, and may gain, lose or miss columns.
    """

    binary = False

    def predict_interval(self, x: Any, level: float = 0.9) -> tuple[float, float]:
        """Bounds that hold the target in this share of rows. They widen and narrow with drift."""
        out = self._run((PREDICT, NO_LABEL), read_row(x, self.array_names), blend_for(level))
        _, lower, upper = out[0].tolist()
        return lower, upper

    def learn_many_with_intervals(self, X: Any, y: Any, level: float = 0.9) -> Floats:
        """As `learn_many`, with three columns: the prediction, and its lower and upper bounds."""
        return self._learn_many(X, y, blend_for(level))
