"""The ready-made model for a numeric target."""

from typing import Any

from nexting.compiler.sparse import Floats
from nexting.models.encoding.frames import read_row, read_table
from nexting.models.heads.intervals import blend_for
from nexting.models.heads.number import NumberHead
from nexting.models.model import Model


class Regressor(Model[float]):
    """Predicts a number from a stream of rows, with nothing to tune.

    Rows may hold numbers, text and times, in any units, and may gain, lose or miss columns.

    Args:
        history: False is for independent rows: no lags, changes or cycles.
        horizon: Forecast the target this many steps ahead.
        rule: One rule, such as `nx.IDBD()`, in place of all the members.
        max_waiting: Keys that may wait for a label. Beyond it the oldest is dropped.
        categories: Columns whose values are categories, even if they are numbers.
        series: The column, or columns, that tell several series apart.
        time: The column of times, or of a whole-number index. By default, one that holds dates.

    >>> model = nx.Regressor()
    >>> for t in range(200):
    ...     _ = model.learn({"price": t % 7}, 50 - 3 * (t % 7))
    >>> round(model.predict({"price": 4}))
    38

    Its members vote by stacking: Breiman (1996), "Stacked regressions".
    """

    def _new_head(self) -> NumberHead:
        return NumberHead()

    def predict_interval(self, x: Any, level: float = 0.9) -> tuple[float, float]:
        """Bounds that hold the target in this share of rows. They widen and narrow with drift."""
        with self.lock.mutex:
            _, lower, upper = self._ask(x, read_row, blend_for(level))[1].out[0].tolist()
        return lower, upper

    def learn_many_with_intervals(self, X: Any, y: Any, level: float = 0.9) -> Floats:
        """As `learn_many`, with three columns: the prediction, and its lower and upper bounds."""
        with self.lock.writing():
            return self._learn(X, read_table, y, None, blend_for(level))
