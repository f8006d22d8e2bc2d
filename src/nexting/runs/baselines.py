"""What could be said of each series with no model: its last value, and its usual one."""

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Floats, Indices
from nexting.state import Saveable, array


class Baselines(Saveable):
    """The usual value is the running mean, or else the commonest class."""

    lasts: Floats = array("series", fill=np.nan)
    totals: Floats = array("series")  # or with classes, the commonest
    counts: Floats = array("series")
    by_class: Floats = array("series", "classes")

    def __init__(self) -> None:
        self.classes = 0  # that there is room for
        self.allocate(series=1)

    def predict(
        self, y: Floats, series: Indices, prior: float, classes: int, sees_own: bool
    ) -> Floats:
        """A row of the two for each target, from those before it, or with `sees_own` from it too.

        A mean starts from `prior` examples of a half, which keeps a rate off 0 and 1.
        """
        self.make_room_for(series=int(series.max(initial=0)) + 1, classes=classes)
        self.classes = self.by_class.shape[1]
        out, y = np.empty((len(y), 2)), np.array(y)
        state = self.lasts, self.totals, self.counts, self.by_class
        _predict(*state, y, series, prior, int(sees_own), out)
        return out


@kernel
def _predict(
    lasts: Floats,
    totals: Floats,
    counts: Floats,
    by_class: Floats,
    y: Floats,
    series: Indices,
    prior: float,
    moment: int,
    out: Floats,
) -> None:
    has_classes = by_class.shape[1] > 0
    for t in range(len(y)):
        s = series[t]
        for is_after in range(2):
            if is_after and y[t] == y[t]:
                lasts[s] = y[t]
                counts[s] += 1
                if has_classes:
                    by_class[s, int(y[t])] += 1
                    commonest = min(max(int(totals[s]), 0), by_class.shape[1] - 1)
                    if by_class[s, int(y[t])] > by_class[s, commonest]:
                        totals[s] = y[t]
                else:
                    totals[s] += y[t]
            if is_after == moment:
                mean = (totals[s] + prior / 2) / (counts[s] + prior)
                out[t, 0], out[t, 1] = lasts[s], totals[s] if has_classes else mean
